//! The properties that each node gets when it is made.

use crate::node::{ExprNode, RelNode};
use crate::overflow::{call_can_fail, cast_can_fail};
use crate::{
    Col, Cols, Cx, Expr, ExprOp, HashJoin, JoinKind, Leaf, MergeJoin, Rel, RelOp, Type, Walk,
};

/// Whether the operator itself can fail. Finding out may make other expressions.
pub(crate) fn can_fail<'a>(cx: &Cx<'a>, op: ExprOp<'a>) -> bool {
    match op {
        ExprOp::Call(call) => call_can_fail(cx, call),
        ExprOp::Cast(cast) => cast_can_fail(cx, cast),
        _ => false,
    }
}

pub(crate) fn expr<'a>(cx: &Cx<'a>, op: ExprOp<'a>, id: u32, fallible: bool) -> Expr<'a> {
    let volatile = matches!(op, ExprOp::Call(call) if call.func.0.volatile);
    let ty = match op {
        ExprOp::Column(column) => cx.column_type(column.col),
        ExprOp::Literal(literal) => literal.ty,
        ExprOp::Case(case) => case.whens.first().map_or(case.otherwise, |when| when.then).ty(),
        ExprOp::Coalesce(coalesce) => coalesce.args.first().map_or(Type::Null, |arg| arg.ty()),
        ExprOp::Pick(pick) => pick.items.first().map_or(Type::Null, |item| item.ty()),
        ExprOp::Cast(cast) => cast.to,
        ExprOp::Call(call) => call.func.0.result,
        _ => Type::Bool,
    };
    let mut node = ExprNode {
        op,
        id,
        size: 1,
        ty,
        cols: Cols::default(),
        volatile,
        fallible: fallible.into(),
        bounds: None.into(),
        settled: 0.into(),
    };
    op.walk(false, &mut |leaf| match leaf {
        Leaf::Reads(col) => node.cols = Cols::of(cx, &[col]),
        Leaf::Expr(input) => {
            node.size = node.size.saturating_add(input.size());
            node.cols = node.cols.union(cx, input.cols());
            node.volatile |= input.volatile();
            *node.fallible.get_mut() |= input.fallible();
        }
        Leaf::Rel(_) | Leaf::Defines(_) => {}
    });
    Expr(cx.arena.bump().alloc(node))
}

/// The parts of the operator whose node is being made. It is kept only for its room.
#[derive(Default)]
pub(crate) struct Leaves<'a> {
    inputs: Vec<Rel<'a>>,
    read: Vec<Col>,
    made: Vec<Col>,
}

pub(crate) fn rel<'a>(cx: &Cx<'a>, op: RelOp<'a>, id: u32) -> Rel<'a> {
    let mut leaves = cx.leaves.borrow_mut();
    let Leaves { inputs, read, made } = &mut *leaves;
    inputs.clear();
    read.clear();
    made.clear();
    let mut uses = Cols::default();
    let mut volatile = false;
    let mut fallible = false;
    op.walk(false, &mut |leaf| match leaf {
        Leaf::Rel(input) => inputs.push(input),
        Leaf::Reads(col) => read.push(col),
        Leaf::Defines(col) => made.push(col),
        Leaf::Expr(expr) => {
            uses = uses.union(cx, expr.cols());
            volatile |= expr.volatile();
            fallible |= expr.fallible();
        }
    });
    let uses = uses.union(cx, Cols::of(cx, read));
    let made_in_order = &made[..];
    let made = Cols::of(cx, made_in_order);
    let inputs = cx.list(inputs);
    let across = |property: fn(Rel<'a>) -> Cols<'a>| match inputs {
        [only] => property(*only),
        all => Cols::union_of(cx, all.iter().map(move |input| property(*input))),
    };
    let below = across(Rel::cols);
    let defined_twice = inputs.iter().find_map(|input| input.0.defined_twice).or_else(|| {
        let is_sound = made.len() == made_in_order.len() && made.disjoint(below);
        let is_repeat = |at: &usize| {
            made_in_order[..*at].contains(&made_in_order[*at]) || below.contains(made_in_order[*at])
        };
        if is_sound {
            None
        } else {
            (0..made_in_order.len()).find(is_repeat).map(|at| made_in_order[at])
        }
    });
    drop(leaves);
    let (outer, shared) = match op {
        RelOp::CteScan(_) => (Cols::default(), uses),
        RelOp::Chosen(_) => (across(Rel::outer), across(Rel::shared)),
        RelOp::Either(_) => (across(Rel::outer), across(Rel::shared).union(cx, uses)),
        RelOp::With(with) => {
            (across(Rel::outer), across(Rel::shared).minus(cx, made).minus(cx, with.def.cols()))
        }
        _ => (
            uses.union(cx, across(Rel::outer)).minus(cx, below).minus(cx, made),
            across(Rel::shared),
        ),
    };
    let node = RelNode {
        op,
        id,
        size: inputs.iter().fold(1, |size, input| input.size().saturating_add(size)),
        inputs,
        cols: Default::default(),
        operators: inputs.iter().fold(op.bit(), |all, input| all | input.0.operators),
        defined_twice,
        uses,
        outer,
        shared,
        volatile: volatile || inputs.iter().any(|input| input.volatile()),
        fallible: (fallible || inputs.iter().any(|input| input.fallible())).into(),
        rows: None.into(),
        logical: None.into(),
        members: Default::default(),
        settled: 0.into(),
    };
    let rel = Rel(cx.arena.bump().alloc(node));
    rel.0.cols.set(crate::columns(cx, rel, made));
    rel.0.fallible.update(|below| below || crate::fails(cx, rel));
    rel
}

impl<'a> RelOp<'a> {
    /// The kind, left and right of any operator that joins.
    pub fn as_join(&self) -> Option<(JoinKind, Rel<'a>, Rel<'a>)> {
        match *self {
            RelOp::Join(join) => Some((join.kind, join.left, join.right)),
            RelOp::Apply(join) => Some((join.kind, join.left, join.right)),
            RelOp::MatchCopies(join) => Some((join.kind, join.left, join.right)),
            RelOp::HashJoin(join) => Some((join.kind, join.left, join.right)),
            RelOp::MergeJoin(join) => Some((join.kind, join.left, join.right)),
            RelOp::NestedLoopJoin(join) => Some((join.kind, join.left, join.right)),
            _ => None,
        }
    }
}

impl<'a> RelOp<'a> {
    /// A hash join, or the one that matches the same rows as this merge join.
    pub fn as_keyed_join(&self) -> Option<HashJoin<'a>> {
        match *self {
            RelOp::HashJoin(join) => Some(join),
            RelOp::MergeJoin(MergeJoin { kind, broadcast, keys, null_safe, rest, left, right }) => {
                Some(HashJoin {
                    kind,
                    broadcast,
                    keys,
                    null_safe,
                    rest,
                    left,
                    right,
                    local_shuffle: false,
                    packed: false,
                    bands: &[],
                })
            }
            _ => None,
        }
    }
}

impl Expr<'_> {
    /// The two columns of `a = b`.
    pub fn as_equality(self) -> Option<(Col, Col)> {
        match self.op() {
            ExprOp::Compare(compare) if compare.op == crate::Comparison::Eq => {
                compare.a.as_column().zip(compare.b.as_column())
            }
            _ => None,
        }
    }
}
