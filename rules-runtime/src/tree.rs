//! The nodes that [`rules!`](crate::rules) generates, and views of Rust values as such nodes.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::fmt;

use crate::{Algebra, Arena, Context, Notation, Parsed, Printer, Reader, Walk, deeper};

/// The enum of the operators of one kind of node.
pub trait Operators<'a>:
    Walk<'a, Self::Algebra> + Notation<'a, Self::Algebra> + fmt::Debug + 'a
{
    /// The plan type that it is part of.
    type Algebra: Algebra<Cx<'a> = Context<'a>, Node<'a> = Self::Any, Leaf<'a> = Self::Any>;
    /// A node of any kind of that type.
    type Any: Copy + From<Tree<'a, Self>> + TryInto<Tree<'a, Self>>;
}

/// Says how the values of a Rust type that exists already appear to rules.
pub trait Describe<'a>: Operators<'a> {
    /// The Rust type.
    type Source: Any + Clone;
    /// Why an operator cannot become one.
    type Error;

    /// The top operator of a value. [`Tree::of`] gives the nodes below it.
    fn view(arena: &'a Arena, source: &'a Self::Source) -> Self;

    /// The value for an operator that a rule made. [`Tree::to_source`] gives those below it.
    fn build(self) -> Result<Self::Source, Self::Error>;
}

/// A node with its inputs. Two are equal when they are the same tree.
pub struct Tree<'a, Op>(&'a Stored<'a, Op>);

struct Stored<'a, Op> {
    op: OnceCell<Op>,
    source: Option<Source<'a, Op>>,
    settled: Cell<u64>,
}

/// A Rust value, which is looked at only once a rule asks for its operator.
struct Source<'a, Op> {
    arena: &'a Arena,
    value: &'a dyn Any,
    view: fn(&'a Arena, &'a dyn Any) -> Op,
}

impl<'a, Op> Tree<'a, Op> {
    /// The node for an operator.
    #[inline]
    pub fn new(cx: &Context<'a>, op: impl Into<Op>) -> Self {
        Self(cx.arena.bump().alloc(Stored {
            op: op.into().into(),
            source: None,
            settled: 0.into(),
        }))
    }

    /// The operator.
    #[inline]
    pub fn op(self) -> &'a Op {
        self.0.op.get_or_init(|| {
            let source = self.0.source.as_ref().expect("a node has an operator or a source");
            (source.view)(source.arena, source.value)
        })
    }

    /// What tells it from every other node of the arena, even an equal one.
    #[doc(hidden)]
    pub fn address(self) -> usize {
        std::ptr::from_ref(self.0).addr()
    }

    /// One bit for each phase that has nothing left to do in the tree.
    #[doc(hidden)]
    pub fn settled(self) -> &'a Cell<u64> {
        &self.0.settled
    }
}

impl<'a, Op: Describe<'a>> Tree<'a, Op> {
    /// A Rust value as a node. Nothing is copied.
    pub fn of(arena: &'a Arena, value: &'a Op::Source) -> Self {
        let view = |arena, value: &'a dyn Any| {
            Op::view(arena, value.downcast_ref().expect("it was stored with this type"))
        };
        let source = Some(Source { arena, value, view });
        Self(arena.bump().alloc(Stored { op: OnceCell::new(), source, settled: 0.into() }))
    }

    /// The value that it is a view of. None if a rule made or changed it.
    pub fn source(self) -> Option<&'a Op::Source> {
        self.0.source.as_ref()?.value.downcast_ref()
    }

    /// The tree as a Rust value. What no rule changed is cloned.
    pub fn to_source(self) -> Result<Op::Source, Op::Error> {
        deeper(|| self.source().map_or_else(|| self.op().build(), |value| Ok(value.clone())))
    }
}

impl<'a, Op: Operators<'a>> Tree<'a, Op> {
    /// The same operator with its inputs changed, or else its parts of other kinds.
    #[doc(hidden)]
    #[inline]
    pub fn map_below(
        self,
        cx: &Context<'a>,
        inputs: bool,
        mut change: impl FnMut(Op::Any) -> Op::Any,
    ) -> Self
    where
        Op::Any: PartialEq,
    {
        let op = self.op().rebuild(cx, &mut |below: Op::Any| {
            let is_input = TryInto::<Self>::try_into(below).is_ok();
            if is_input == inputs { change(below) } else { below }
        });
        if op == *self.op() { self } else { Self::new(cx, op) }
    }
}

/// A node that the functions for any node can take apart.
pub trait Nested<'a>: Copy + 'a {
    /// The nodes of its own kind directly below it.
    fn inputs(self, cx: &Context<'a>) -> &'a [Self];

    /// The same operator over other inputs.
    fn map_inputs(self, cx: &Context<'a>, change: &dyn Fn(Self) -> Self) -> Self;
}

impl<'a, Op: Operators<'a, Any: PartialEq>> Nested<'a> for Tree<'a, Op> {
    fn inputs(self, cx: &Context<'a>) -> &'a [Self] {
        let mut found = Vec::new();
        self.op().walk(false, &mut |below: Op::Any| found.extend(TryInto::<Self>::try_into(below)));
        cx.list(&found)
    }

    fn map_inputs(self, cx: &Context<'a>, change: &dyn Fn(Self) -> Self) -> Self {
        self.map_below(cx, true, |input| {
            input.try_into().map_or(input, |it| deeper(|| change(it)).into())
        })
    }
}

impl<'a, Op: Operators<'a>> Walk<'a, Op::Algebra> for Tree<'a, Op> {
    #[inline]
    fn walk(self, _: bool, visit: &mut impl FnMut(Op::Any)) {
        visit(self.into());
    }

    #[inline]
    fn rebuild(self, _: &Context<'a>, change: &mut impl FnMut(Op::Any) -> Op::Any) -> Self {
        change(self.into()).try_into().unwrap_or(self)
    }
}

impl<'a, Op: Operators<'a>> Notation<'a, Op::Algebra> for Tree<'a, Op> {
    fn write(self, out: &mut Printer<'a, '_, Op::Algebra>) {
        out.operator(*self.op());
    }

    fn read(from: &mut Reader<'a, '_, Op::Algebra>) -> Parsed<Self> {
        from.operator::<Op>().map(|op| Self::new(from.cx, op))
    }
}

impl<Op> Clone for Tree<'_, Op> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Op> Copy for Tree<'_, Op> {}

impl<Op: PartialEq> PartialEq for Tree<'_, Op> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0) || deeper(|| self.op() == other.op())
    }
}

impl<Op: fmt::Debug> fmt::Debug for Tree<'_, Op> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        deeper(|| self.op().fmt(f))
    }
}
