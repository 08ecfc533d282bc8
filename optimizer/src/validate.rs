//! Checks the final plan. The executor believes what it is given, so a fault here would be a wrong answer.

use foldhash::HashSet;
use weir_plan::{
    Col, Cx, Delivered, Dist, Expr, ExprOp, Frame, FrameEnd, FrameUnit, Leaf, Rel, RelOp,
    TableScan, Type, Walk, Window, input_order, input_placement, inputs_suit, is_placed,
};

use crate::properties::delivered;
use crate::{Error, deeper};

/// Checks that a physical plan can run: its columns, their types, and where each input's rows are.
pub fn validate<'a>(cx: &Cx<'a>, plan: Rel<'a>) -> Result<(), Error> {
    let mut validator = Validator { cx, defined: HashSet::default(), typed: HashSet::default() };
    validator.node(plan)?;
    match plan.outer().union(cx, plan.shared()).iter().next() {
        Some(col) => {
            Err(invalid(plan, format!("reads `{}`, which nothing defines", cx.column_name(col))))
        }
        None => Ok(()),
    }
}

fn invalid(rel: Rel, problem: impl Into<String>) -> Error {
    Error::Invalid { operator: rel.op().name(), problem: problem.into() }
}

fn is_own(rel: Rel) -> bool {
    match rel.op() {
        RelOp::HashJoin(join) => join.packed,
        RelOp::HashAgg(aggregate) => aggregate.packed,
        RelOp::Sort(sort) => sort.packed,
        RelOp::Window(window) => window.batched,
        _ => false,
    }
}

struct Validator<'a, 'c> {
    cx: &'c Cx<'a>,
    defined: HashSet<Col>,
    typed: HashSet<Expr<'a>>,
}

impl<'a> Validator<'a, '_> {
    fn node(&mut self, rel: Rel<'a>) -> Result<Delivered<'a>, Error> {
        let cx = self.cx;
        if !rel.op().is_physical() || matches!(rel.op(), RelOp::Needs(_)) {
            return Err(invalid(rel, "cannot run"));
        }
        let inputs: Vec<_> = rel
            .inputs()
            .iter()
            .map(|input| deeper(|| self.node(*input)))
            .collect::<Result<_, _>>()?;
        if let Some(col) = rel.outer().iter().find(|col| cx.column_type(*col) != Type::Token) {
            return Err(invalid(
                rel,
                format!("reads `{}`, which no input gives", cx.column_name(col)),
            ));
        }
        let mut problem = None;
        rel.op().walk(false, &mut |leaf| match leaf {
            Leaf::Defines(col) if !self.defined.insert(col) => {
                problem = Some(format!("defines `{}` again", cx.column_name(col)))
            }
            Leaf::Expr(expr) if !self.well_typed(expr) => {
                problem = Some(format!("mixes types in `{}`", weir_plan::print(cx, expr)))
            }
            _ => {}
        });
        match problem {
            Some(problem) => Err(invalid(rel, problem)),
            None if !self.columns_agree(rel) => Err(invalid(rel, "has a column of the wrong type")),
            None if !self.sees_final_values(rel) => {
                Err(invalid(rel, "tests or limits rows before they are merged"))
            }
            None if is_own(rel) && !weir_rules::compiled::suits_own(cx, rel) => {
                Err(invalid(rel, "cannot run packed or batched"))
            }
            None if !self.inputs_are_placed(rel, &inputs)
                || !inputs_suit(cx, rel, cx.list(&inputs)) =>
            {
                Err(invalid(rel, "does not get its input placed or ordered as it needs"))
            }
            None => Ok(delivered(cx, rel, inputs)),
        }
    }

    fn well_typed(&mut self, expr: Expr<'a>) -> bool {
        if expr.size() == 1 || !self.typed.insert(expr) {
            return true;
        }
        let all = |exprs: &[Expr], ty| exprs.iter().all(|expr| expr.ty() == ty);
        let mut agrees = match *expr.op() {
            ExprOp::Compare(compare) => compare.a.ty() == compare.b.ty(),
            ExprOp::And(weir_plan::And { args }) | ExprOp::Or(weir_plan::Or { args }) => {
                all(args, Type::Bool)
            }
            ExprOp::Not(not) => not.arg.ty() == Type::Bool,
            ExprOp::InList(list) => all(list.items, list.arg.ty()),
            ExprOp::Pick(pick) => pick.index.ty() == Type::Int(32) && all(pick.items, expr.ty()),
            ExprOp::Coalesce(coalesce) => all(coalesce.args, expr.ty()),
            ExprOp::Case(case) => case
                .whens
                .iter()
                .all(|when| when.test.ty() == Type::Bool && when.then.ty() == case.otherwise.ty()),
            ExprOp::Call(call) => {
                call.args.iter().map(|arg| arg.ty()).eq(call.func.0.params.iter().copied())
            }
            _ => true,
        };
        expr.op().walk(false, &mut |leaf| {
            if let Leaf::Expr(input) = leaf {
                agrees &= deeper(|| self.well_typed(input));
            }
        });
        agrees
    }

    fn sees_final_values(&self, rel: Rel<'a>) -> bool {
        let RelOp::TableScan(scan @ TableScan { merging: true, .. }) = *rel.op() else {
            return true;
        };
        let keys = weir_plan::final_cols(self.cx, rel);
        scan.limit.is_none()
            && scan.preds.iter().all(|pred| pred.cols().subset(keys))
            && scan.probes.iter().all(|probe| keys.contains(probe.col))
    }

    fn columns_agree(&self, rel: Rel<'a>) -> bool {
        let ty = |col: &Col| self.cx.column_type(*col);
        let are_tests = |preds: &[Expr]| preds.iter().all(|pred| pred.ty() == Type::Bool);
        let alike = |a: &[Col], b: &[Col]| a.iter().map(ty).eq(b.iter().map(ty));
        match *rel.op() {
            RelOp::Project(project) => project.defs.iter().all(|def| ty(&def.col) == def.expr.ty()),
            RelOp::Filter(filter) => are_tests(filter.preds),
            RelOp::TableScan(scan) => are_tests(scan.preds),
            RelOp::NestedLoopJoin(join) => are_tests(join.on),
            op if let Some(join) = op.as_keyed_join() => {
                join.keys.iter().all(|(a, b)| ty(a) == ty(b)) && are_tests(join.rest)
            }
            RelOp::Window(window) => window
                .calls
                .iter()
                .flat_map(|call| call.func.0.frame)
                .all(|frame| self.frame_suits(frame, window)),
            RelOp::Union(union) => union.sources.iter().all(|cols| alike(cols, union.cols)),
            RelOp::Recursive(recursive) => {
                alike(recursive.seeds, recursive.cols) && alike(recursive.grown, recursive.cols)
            }
            _ => true,
        }
    }

    /// An offset in values is added to the window's one sort key.
    fn frame_suits(&self, frame: Frame, window: Window) -> bool {
        [frame.start, frame.end].into_iter().all(|end| match (end, window.order) {
            _ if frame.unit != FrameUnit::Range => true,
            (FrameEnd::Unbounded | FrameEnd::CurrentRow, _) => true,
            (FrameEnd::Preceding(offset) | FrameEnd::Following(offset), [key]) => {
                match self.cx.column_type(key.col) {
                    Type::Date | Type::Timestamp(_) | Type::Other(_) => {
                        matches!(offset.ty(), Type::Other(_))
                    }
                    ty => offset.ty() == ty,
                }
            }
            _ => false,
        })
    }

    /// Whether each input has the distribution and the order that the operator states.
    fn inputs_are_placed(&self, rel: Rel<'a>, inputs: &[Delivered<'a>]) -> bool {
        let cx = self.cx;
        (0..).zip(inputs).all(|(position, input)| {
            let is_in_place = match input_placement(cx, rel, position) {
                // The two sides of a join are checked together.
                Dist::Any | Dist::Parent | Dist::Paired(_) => true,
                Dist::Grouped(keys) if keys.is_empty() => is_placed(cx, input.layout, Dist::Gather),
                dist => is_placed(cx, input.layout, dist),
            };
            is_in_place && input.order.starts_with(input_order(cx, rel, position))
        })
    }
}
