//! Checks the final plan. The executor believes what it is given, so a fault here would be a wrong answer.

use foldhash::HashSet;
use weir_plan::{
    Col, Cols, Cx, Dist, Expr, ExprOp, HashJoin, Leaf, Limit, Output, Rel, RelOp, Step, TableScan,
    Type, Walk,
};

use crate::properties::{Delivered, Layout, only_logical};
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

/// Whether the plan is one scan under operators that treat its streams apart.
fn scans_one_table(rel: Rel) -> bool {
    match (rel.op(), rel.inputs()) {
        (RelOp::TableScan(_), _) => true,
        (RelOp::Exchange(_) | RelOp::Limit(_), _) => false,
        (_, [only]) => scans_one_table(*only),
        _ => false,
    }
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
            None if !self.inputs_are_placed(rel, &inputs) || !self.inputs_suit(rel, &inputs) => {
                Err(invalid(rel, "does not get its input placed or ordered as it needs"))
            }
            None => Ok(Delivered::by(cx, rel.op(), &inputs)),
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
        let keys = weir_rules::compiled::final_cols(self.cx, rel);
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
            RelOp::Union(union) => union.sources.iter().all(|cols| alike(cols, union.cols)),
            RelOp::Recursive(recursive) => {
                alike(recursive.seeds, recursive.cols) && alike(recursive.grown, recursive.cols)
            }
            _ => true,
        }
    }

    /// Whether each input has the distribution that `placement.rules` states.
    fn inputs_are_placed(&self, rel: Rel<'a>, inputs: &[Delivered<'a>]) -> bool {
        let cx = self.cx;
        (0..).zip(inputs).all(|(position, input)| {
            match weir_rules::compiled::input_placement(cx, rel, position) {
                // The two sides of a join are checked together.
                Dist::Any | Dist::Parent | Dist::Paired(_) => true,
                Dist::Grouped(keys) if keys.is_empty() => input.is_placed(cx, Dist::Gather),
                dist => input.is_placed(cx, dist),
            }
        })
    }

    /// Whether the inputs are in the order that an operator needs, and placed to suit each other.
    #[deny(clippy::wildcard_enum_match_arm)]
    fn inputs_suit(&self, rel: Rel<'a>, inputs: &[Delivered<'a>]) -> bool {
        let cx = self.cx;
        let on_cluster = cx.query.get().nodes > 1;
        let none_broadcast = inputs.iter().all(|input| input.layout != Layout::Broadcast);
        let shares_table = |kind, left: Delivered<'a>, right: Delivered<'a>| {
            let pads_right = !weir_rules::compiled::left_driven(cx, kind);
            let everywhere = right.layout == Layout::Broadcast && !(pads_right && on_cluster);
            everywhere && left.is_placed(cx, Dist::Any)
                || left.layout == Layout::Single && right.layout == Layout::Single
        };
        let joins = |join: HashJoin<'a>| {
            if join.broadcast {
                shares_table(join.kind, inputs[0], inputs[1])
            } else {
                inputs[0].pairs_with(inputs[1], join.keys, join.null_safe)
            }
        };
        let all_placed = |dist| inputs.iter().all(|input| input.is_placed(cx, dist));
        match *rel.op() {
            RelOp::Output(Output { order, .. }) | RelOp::Limit(Limit { order, .. }) => {
                inputs[0].order.starts_with(order)
            }
            RelOp::Sort(sort) => sort.step != Step::Final || inputs[0].order.starts_with(sort.keys),
            RelOp::Union(union) if union.gathered => all_placed(Dist::Gather),
            RelOp::Union(_) if on_cluster => all_placed(Dist::RoundRobin),
            RelOp::With(_) if on_cluster => inputs[0].layout == Layout::Single,
            RelOp::SortAgg(aggregate) => {
                let sorted = inputs[0].order.iter().take(aggregate.keys.len()).map(|key| key.col);
                !aggregate.keys.is_empty() && Cols::of(cx, cx.collect(sorted)) == aggregate.keys
            }
            RelOp::PerBucket(_) => {
                matches!(inputs[0].layout, Layout::Hashed(Some(_), _)) && scans_one_table(rel)
            }
            RelOp::Window(window) => {
                let given = inputs[0].order;
                let (grouping, rest) = given.split_at(window.partition.len().min(given.len()));
                let order = window.order.iter().filter(|key| !window.partition.contains(key.col));
                window.partition.iter().all(|col| grouping.iter().any(|key| key.col == col))
                    && order.enumerate().all(|(at, key)| rest.get(at) == Some(key))
            }
            RelOp::HashJoin(join) => joins(join),
            op @ RelOp::MergeJoin(join) => {
                let (lefts, rights): (Vec<_>, Vec<_>) = join.keys.iter().copied().unzip();
                let is_sorted = |(side, cols): (&Delivered, Vec<Col>)| {
                    side.order.starts_with(weir_rules::compiled::ascending(cx, cx.list(&cols)))
                };
                inputs.iter().zip([lefts, rights]).all(is_sorted)
                    && op.as_keyed_join().is_some_and(joins)
            }
            RelOp::NestedLoopJoin(join) => shares_table(join.kind, inputs[0], inputs[1]),
            RelOp::Recursive(_) => inputs.iter().all(|input| input.layout == Layout::Single),
            // These may stand between a broadcast and its join.
            RelOp::Project(_) | RelOp::Decode(_) | RelOp::BuildFilter(_) => true,
            RelOp::Union(_)
            | RelOp::With(_)
            | RelOp::HashAgg(_)
            | RelOp::Exchange(_)
            | RelOp::Filter(_)
            | RelOp::ProbeFilter(_)
            | RelOp::Shortlist(_)
            | RelOp::Repeat(_)
            | RelOp::Unnest(_)
            | RelOp::Chosen(_) => none_broadcast,
            RelOp::TableScan(_)
            | RelOp::Values(_)
            | RelOp::CteScan(_)
            | RelOp::WorkTable(_)
            | RelOp::Received(_) => true,
            RelOp::Needs(_) | only_logical!() => false,
        }
    }
}
