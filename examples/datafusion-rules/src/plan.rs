//! `LogicalPlan` as rules see it, and back.

use std::sync::Arc;

use datafusion::common::{DataFusionError, JoinType, Result, plan_err};
use datafusion::logical_expr::{
    self as df, Expr, FetchType, GroupingSet, LogicalPlan, SkipType, lit,
};
use weir_rules_runtime::{Arena, Describe, Tree};

use crate::Like;
use crate::compiled::{
    Aggregate, EmptyRelation, Filter, Join, JoinKind, Limit, OtherPlan, OtherRowwise, Plan, PlanOp,
    Projection, Sort, SubqueryAlias, TableScan, Union,
};

const JOIN_KINDS: [(JoinType, JoinKind); 10] = [
    (JoinType::Inner, JoinKind::Inner),
    (JoinType::Left, JoinKind::Left),
    (JoinType::Right, JoinKind::Right),
    (JoinType::Full, JoinKind::Full),
    (JoinType::LeftSemi, JoinKind::LeftSemi),
    (JoinType::RightSemi, JoinKind::RightSemi),
    (JoinType::LeftAnti, JoinKind::LeftAnti),
    (JoinType::RightAnti, JoinKind::RightAnti),
    (JoinType::LeftMark, JoinKind::LeftMark),
    (JoinType::RightMark, JoinKind::RightMark),
];

fn has_grand_total(keys: &[Expr]) -> bool {
    match keys.first() {
        Some(Expr::GroupingSet(GroupingSet::GroupingSets(sets))) => sets.iter().any(Vec::is_empty),
        Some(Expr::GroupingSet(_)) | None => true,
        Some(_) => false,
    }
}

/// The top operator of a plan.
pub fn top<'a>(arena: &'a Arena, plan: &'a LogicalPlan) -> PlanOp<'a> {
    let of = |input| Tree::of(arena, input);
    let like = Like(plan);
    let rows = |count: Option<usize>| count.map(|count| count as i64);
    match plan {
        LogicalPlan::Filter(it) => {
            Filter { predicate: Tree::of(arena, &it.predicate), input: of(&it.input) }.into()
        }
        LogicalPlan::Limit(it) => match (it.get_skip_type(), it.get_fetch_type()) {
            (Ok(SkipType::Literal(skip)), Ok(FetchType::Literal(fetch))) => {
                Limit { skip: skip as i64, fetch: rows(fetch), input: of(&it.input) }.into()
            }
            _ => OtherRowwise { input: of(&it.input), like }.into(),
        },
        LogicalPlan::Projection(it) => {
            let exprs = arena.collect(it.expr.iter().map(|expr| Tree::of(arena, expr)));
            Projection { exprs, input: of(&it.input), like }.into()
        }
        LogicalPlan::Sort(it) => Sort { fetch: rows(it.fetch), input: of(&it.input), like }.into(),
        LogicalPlan::SubqueryAlias(it) => SubqueryAlias { input: of(&it.input), like }.into(),
        LogicalPlan::Window(df::Window { input, .. })
        | LogicalPlan::Repartition(df::Repartition { input, .. }) => {
            OtherRowwise { input: of(input), like }.into()
        }
        LogicalPlan::Aggregate(it) => {
            Aggregate { grand_total: has_grand_total(&it.group_expr), input: of(&it.input), like }
                .into()
        }
        LogicalPlan::Join(it)
            if let Some(&(_, kind)) = JOIN_KINDS.iter().find(|pair| pair.0 == it.join_type) =>
        {
            let cross = kind == JoinKind::Inner && it.on.is_empty() && it.filter.is_none();
            Join { kind, left: of(&it.left), right: of(&it.right), like, cross }.into()
        }
        LogicalPlan::Union(it) => {
            Union { inputs: arena.collect(it.inputs.iter().map(of)), like }.into()
        }
        LogicalPlan::TableScan(it) => TableScan { fetch: rows(it.fetch), like }.into(),
        LogicalPlan::EmptyRelation(it) => {
            EmptyRelation { one_row: it.produce_one_row, like }.into()
        }
        _ => {
            let inputs = plan
                .inputs()
                .into_iter()
                .map(|input| Tree::of(arena, arena.keep(Arc::new(input.clone()))));
            let takes_limit =
                matches!(plan, LogicalPlan::Extension(it) if it.node.supports_limit_pushdown());
            OtherPlan { inputs: arena.collect(inputs), like, takes_limit }.into()
        }
    }
}

/// A node that is like another, but for its inputs.
fn with_inputs(Like(like): Like, inputs: &[Plan]) -> Result<LogicalPlan> {
    let inputs = inputs.iter().map(|input| input.to_source().map(Arc::unwrap_or_clone));
    like.with_new_exprs(like.expressions(), inputs.collect::<Result<_>>()?)
}

impl<'a> Describe<'a> for PlanOp<'a> {
    type Source = Arc<LogicalPlan>;
    type Error = DataFusionError;

    fn view(arena: &'a Arena, plan: &'a Arc<LogicalPlan>) -> Self {
        top(arena, plan)
    }

    fn build(self) -> Result<Arc<LogicalPlan>> {
        let schema = |like: Like| like.0.schema().clone();
        let rows = |count: Option<i64>| count.map(|count| count as usize);
        Ok(Arc::new(match self {
            Self::Filter(it) => LogicalPlan::Filter(df::Filter::try_new(
                it.predicate.to_source()?,
                it.input.to_source()?,
            )?),
            Self::Limit(Limit { skip, fetch, input }) => LogicalPlan::Limit(df::Limit {
                skip: Some(Box::new(lit(skip))),
                fetch: fetch.map(|fetch| Box::new(lit(fetch))),
                input: input.to_source()?,
            }),
            Self::Projection(Projection { exprs, input, like }) => {
                let exprs = exprs.iter().map(|expr| expr.to_source()).collect::<Result<_>>()?;
                LogicalPlan::Projection(df::Projection::try_new_with_schema(
                    exprs,
                    input.to_source()?,
                    schema(like),
                )?)
            }
            Self::Sort(Sort { fetch, input, like: Like(LogicalPlan::Sort(like)) }) => {
                LogicalPlan::Sort(df::Sort {
                    fetch: rows(fetch),
                    input: input.to_source()?,
                    ..like.clone()
                })
            }
            Self::SubqueryAlias(SubqueryAlias {
                input,
                like: Like(LogicalPlan::SubqueryAlias(like)),
            }) => {
                let mut alias = like.clone();
                alias.input = input.to_source()?;
                LogicalPlan::SubqueryAlias(alias)
            }
            Self::Join(Join { kind, left, right, like: Like(LogicalPlan::Join(like)), .. })
                if let Some(&(join_type, _)) = JOIN_KINDS.iter().find(|pair| pair.1 == kind) =>
            {
                let (left, right) = (left.to_source()?, right.to_source()?);
                LogicalPlan::Join(df::Join { join_type, left, right, ..like.clone() })
            }
            Self::Union(Union { inputs, like }) => {
                let inputs = inputs.iter().map(|input| input.to_source()).collect::<Result<_>>()?;
                LogicalPlan::Union(df::Union { inputs, schema: schema(like) })
            }
            Self::TableScan(TableScan { fetch, like: Like(LogicalPlan::TableScan(like)) }) => {
                LogicalPlan::TableScan(df::TableScan { fetch: rows(fetch), ..like.clone() })
            }
            Self::EmptyRelation(EmptyRelation { one_row, like }) => {
                LogicalPlan::EmptyRelation(df::EmptyRelation {
                    produce_one_row: one_row,
                    schema: schema(like),
                })
            }
            Self::OtherRowwise(OtherRowwise { input, like })
            | Self::Aggregate(Aggregate { input, like, .. }) => with_inputs(like, &[input])?,
            Self::OtherPlan(OtherPlan { inputs, like, .. }) => with_inputs(like, inputs)?,
            Self::Sort(_) | Self::SubqueryAlias(_) | Self::Join(_) | Self::TableScan(_) => {
                return plan_err!("a rule gave an operator the `like` of another");
            }
        }))
    }
}
