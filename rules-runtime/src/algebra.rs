//! What the run time needs to know of a plan type. [`rules!`](crate::rules) writes it, unless the
//! nodes are marked `#[custom_handle]`.

use std::cell::Cell;

use crate::{Context, Notation, print};

/// A plan type: all the kinds of node that some rules work on.
pub trait Algebra: Sized + 'static {
    /// The first argument of its functions.
    type Cx<'a>: Host<'a>;
    /// A node of any kind.
    type Node<'a>: AnyNode<'a, Self>;
    /// What a [`Walk`](crate::Walk) finds.
    type Leaf<'a>: Copy;
    /// What its printer keeps between values.
    type Writing<'a>: Default;
    /// What its parser keeps between values.
    type Reading<'a>;
    /// What it must know of an operator that a later crate adds.
    type Added: Sync;
    /// For each kind of node, a bit for each kind that can lie in its parts, at any depth.
    const IN_PARTS: &'static [u64];
}

/// A context that holds a [`Context`].
pub trait Host<'a>: 'a {
    /// The part that all plan types have.
    fn context(&self) -> &Context<'a>;

    /// Whether rewriting is to stop. It is asked very often.
    fn is_interrupted(&self) -> bool {
        false
    }
}

/// A node of any kind. Its *inputs* are the nodes of its own kind directly below it, and its
/// *parts* those of other kinds.
pub trait AnyNode<'a, A: Algebra<Node<'a> = Self>>:
    Copy + PartialEq + Notation<'a, A> + 'a
{
    /// The position of its kind among those declared.
    fn kind(self) -> usize;

    /// One bit for each phase that has nothing left to do in the tree.
    fn settled(self) -> &'a Cell<u64>;

    /// The bit of its operator, which others may share. With all bits set, it may be any operator.
    fn top_bit(self) -> u64;

    /// At least the bits of its operator and of those in its inputs, at any depth.
    #[inline]
    fn all_bits(self) -> u64 {
        u64::MAX
    }

    /// The same operator over other inputs.
    fn map_inputs(self, cx: &A::Cx<'a>, change: impl FnMut(Self) -> Self) -> Self;

    /// The same operator with other parts.
    fn map_parts(self, cx: &A::Cx<'a>, change: impl FnMut(Self) -> Self) -> Self;

    /// The number of its inputs.
    fn input_count(self, cx: &A::Cx<'a>) -> usize {
        let mut count = 0;
        self.map_inputs(cx, |input| {
            count += 1;
            input
        });
        count
    }

    /// About how many nodes there are to rewrite in the tree.
    fn weight(self, cx: &A::Cx<'a>) -> u64 {
        let mut total = 1u64;
        let mut add = |below: Self| {
            total = total.saturating_add(crate::deeper(|| below.weight(cx)));
            below
        };
        self.map_inputs(cx, &mut add).map_parts(cx, &mut add);
        total
    }

    /// Why this result of a rule cannot stand where `_old` did.
    fn flaw(self, _cx: &A::Cx<'a>, _old: Self) -> Option<String> {
        None
    }

    /// Learns that it has taken the place of another node.
    fn succeed(self, _old: Self) {}

    /// The lines that show it in an explanation.
    fn shown(self, cx: &A::Cx<'a>) -> Vec<String> {
        vec![print::<A>(cx, self)]
    }

    /// The lines that show what changed since `old`, each starting with `-`, `+` or a space.
    fn diff(self, cx: &A::Cx<'a>, old: Self) -> Vec<String> {
        vec![format!("- {}", print::<A>(cx, old)), format!("+ {}", print::<A>(cx, self))]
    }
}
