//! Handles to interned nodes.

use std::cell::Cell;
use std::{fmt, hash};

use crate::walk::{inputs as changing_inputs, scalars};
use crate::{Col, Cols, Cx, ExprOp, Leaf, RelOp, Type, Walk};

pub(crate) struct RelNode<'a> {
    pub op: RelOp<'a>,
    pub id: u32,
    pub size: u32,
    pub inputs: &'a [Rel<'a>],
    /// Set once: the operator states its columns when its node is there to be asked.
    pub cols: Cell<Cols<'a>>,
    /// The bit of each operator in the tree, by which a phase skips what it has no rule for.
    pub operators: u64,
    /// A column that one operator of the tree gets from two places.
    pub defined_twice: Option<Col>,
    pub uses: Cols<'a>,
    pub outer: Cols<'a>,
    pub shared: Cols<'a>,
    pub volatile: bool,
    pub fallible: Cell<bool>,
    pub rows: Cell<Option<f64>>,
    /// For a physical node, the logical one whose estimates it shares.
    pub logical: Cell<Option<Rel<'a>>>,
    pub members: Cell<&'a [Rel<'a>]>,
    pub settled: Cell<u64>,
}

pub(crate) struct ExprNode<'a> {
    pub op: ExprOp<'a>,
    pub id: u32,
    pub size: u32,
    pub ty: Type,
    pub cols: Cols<'a>,
    pub volatile: bool,
    pub fallible: Cell<bool>,
    pub bounds: Cell<Option<&'a crate::overflow::Bounds>>,
    pub settled: Cell<u64>,
}

/// A relation: an operator over its inputs. In the memo it also stands for its group.
#[derive(Clone, Copy)]
pub struct Rel<'a>(pub(crate) &'a RelNode<'a>);

/// A scalar expression.
#[derive(Clone, Copy)]
pub struct Expr<'a>(pub(crate) &'a ExprNode<'a>);

macro_rules! handle {
    ($name:ident, $op:ident) => {
        impl<'a> $name<'a> {
            /// The operator.
            #[inline]
            pub fn op(self) -> &'a $op<'a> {
                &self.0.op
            }

            /// Its number, counted from zero in order of creation.
            pub fn id(self) -> usize {
                self.0.id as usize
            }

            /// The number of nodes in the tree.
            pub fn size(self) -> u32 {
                self.0.size
            }

            /// Whether anything in the tree may differ between two evaluations.
            pub fn volatile(self) -> bool {
                self.0.volatile
            }

            /// Whether anything in the tree can raise an error.
            pub fn fallible(self) -> bool {
                self.0.fallible.get()
            }

            /// What tells it from every other node.
            #[doc(hidden)]
            pub fn address(self) -> usize {
                std::ptr::from_ref(self.0).addr()
            }
        }

        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.0.id == other.0.id
            }
        }

        impl Eq for $name<'_> {}

        impl hash::Hash for $name<'_> {
            fn hash<H: hash::Hasher>(&self, state: &mut H) {
                self.0.id.hash(state);
            }
        }

        impl fmt::Debug for $name<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.op.fmt(f)
            }
        }
    };
}

handle!(Rel, RelOp);
handle!(Expr, ExprOp);

impl<'a> Rel<'a> {
    /// The node for an operator.
    pub fn new(cx: &Cx<'a>, op: impl Into<RelOp<'a>>) -> Self {
        cx.rel(op)
    }
    /// Its inputs, in field order.
    pub fn inputs(self) -> &'a [Rel<'a>] {
        self.0.inputs
    }

    /// This node and all below it, each before its inputs.
    pub fn nodes(self) -> impl Iterator<Item = Rel<'a>> {
        let mut open = vec![self];
        std::iter::from_fn(move || open.pop().inspect(|rel| open.extend(rel.inputs().iter().rev())))
    }

    /// The columns that it gives.
    #[inline]
    pub fn cols(self) -> Cols<'a> {
        self.0.cols.get()
    }

    /// The columns that its own fields read.
    pub fn uses(self) -> Cols<'a> {
        self.0.uses
    }

    /// The columns that the tree reads from an enclosing query.
    pub fn outer(self) -> Cols<'a> {
        self.0.outer
    }

    /// The ids and columns that the tree reads of CTEs defined above it.
    pub fn shared(self) -> Cols<'a> {
        self.0.shared
    }

    /// The columns that it uses, and those that one input reads of another.
    pub fn reads(self, cx: &Cx<'a>) -> Cols<'a> {
        let crossing = match self.op() {
            RelOp::With(with) => with.body.shared(),
            RelOp::Apply(_) | RelOp::Quantify(_) | RelOp::PerRow(_) => self.inputs()[1].outer(),
            _ => Cols::default(),
        };
        self.uses().union(cx, crossing)
    }

    /// The columns that its own fields make.
    pub fn defines(self, cx: &Cx<'a>) -> Cols<'a> {
        let mut made = Vec::new();
        self.op().walk(false, &mut |leaf| {
            if let Leaf::Defines(col) = leaf {
                made.push(col);
            }
        });
        Cols::of(cx, &made)
    }

    /// The estimated number of rows.
    pub fn rows(self, cx: &Cx<'a>) -> f64 {
        let known = self.0.rows.get().inspect(|rows| {
            if rows.is_nan() {
                cx.fail(format!("the estimate of `{}` depends on itself", self.op().name()));
            }
        });
        known.map(|rows| rows.max(1.0)).unwrap_or_else(|| {
            // No estimate is NaN, so that marks one that is being computed.
            self.0.rows.set(Some(f64::NAN));
            let rows = self
                .0
                .logical
                .get()
                .map_or_else(|| crate::estimate::rows_of(cx, self), |logical| logical.rows(cx));
            self.0.rows.set(Some(rows));
            rows
        })
    }

    /// Gives this node the estimates of one that has the same rows. Only the optimizer calls this.
    #[doc(hidden)]
    pub fn estimate_as(self, other: Rel<'a>) {
        let logical = other.0.logical.get().unwrap_or(other);
        // An older node that is logical too may lie below `logical`, whose estimates then come from it.
        let may_be_below = self.op().is_logical() && self.id() < logical.id();
        if logical != self && !may_be_below && self.0.logical.get().is_none() {
            self.0.logical.set(Some(logical));
        }
    }

    /// The node whose estimates it has: for a physical one, its group in the search.
    pub fn estimated_as(self) -> Rel<'a> {
        self.0.logical.get().unwrap_or(self)
    }

    /// Whether [`estimate_as`](Self::estimate_as) gave it another's estimates.
    pub fn has_borrowed_estimates(self) -> bool {
        self.0.logical.get().is_some()
    }

    /// The same operator over other inputs.
    pub fn map_inputs(self, cx: &Cx<'a>, mut change: impl FnMut(Rel<'a>) -> Rel<'a>) -> Self {
        let inputs = self.inputs();
        let Some((at, new)) = inputs
            .iter()
            .map(|&input| change(input))
            .enumerate()
            .find(|(at, new)| *new != inputs[*at])
        else {
            return self;
        };
        let mut changed = inputs[..at].iter().copied().chain([new]);
        cx.rel(self.op().rebuild(
            cx,
            &mut changing_inputs(|input| changed.next().unwrap_or_else(|| change(input))),
        ))
    }

    /// The same operator with its own expressions changed.
    pub fn map_exprs(self, cx: &Cx<'a>, change: impl FnMut(Expr<'a>) -> Expr<'a>) -> Self {
        let op = self.op().rebuild(cx, &mut scalars(change));
        if op == *self.op() { self } else { cx.rel(op) }
    }

    /// The logical expressions of its group; outside the memo, only itself.
    pub fn members(self) -> impl Iterator<Item = Rel<'a>> {
        let members = self.0.members.get();
        members.iter().copied().chain(members.is_empty().then_some(self))
    }

    /// Whether it stands for a group of the memo.
    pub fn is_group(self) -> bool {
        !self.0.members.get().is_empty()
    }

    /// Makes this node stand for a group with these logical expressions. Only the memo calls this.
    #[doc(hidden)]
    pub fn set_members(self, members: &'a [Rel<'a>]) {
        self.0.members.set(members);
    }
}

impl<'a> Expr<'a> {
    /// The node for an operator.
    pub fn new(cx: &Cx<'a>, op: impl Into<ExprOp<'a>>) -> Self {
        cx.expr(op)
    }
    /// Its type.
    pub fn ty(self) -> Type {
        self.0.ty
    }

    /// The columns that it reads.
    pub fn cols(self) -> Cols<'a> {
        self.0.cols
    }

    /// The column, if that is all it is.
    pub fn as_column(self) -> Option<Col> {
        if let ExprOp::Column(column) = self.op() { Some(column.col) } else { None }
    }

    /// The same operator over other operands.
    pub fn map_inputs(self, cx: &Cx<'a>, change: impl FnMut(Expr<'a>) -> Expr<'a>) -> Self {
        let op = self.op().rebuild(cx, &mut scalars(change));
        if op == *self.op() { self } else { cx.expr(op) }
    }
}
