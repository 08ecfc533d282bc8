//! Rules on DataFusion's own `LogicalPlan` and `Expr`. Each phase becomes an `OptimizerRule`, and a
//! session needs nothing else of Weir.

mod expr;
mod opaque;
mod plan;

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
pub use opaque::{Like, LikeExpr, Name};
use opaque::{names, position, same_schema};
use weir_rules_runtime::{Arena, Error, Rewriter, Tree};

weir_rules_runtime::rules!(pub "rules");

thread_local! {
    /// A rule is called for each node, and a new arena would cost more than the matching.
    static ARENA: Cell<Arena> = Cell::default();
}

/// One phase of some rules, as a rule of DataFusion's. DataFusion walks the plan and its subqueries.
pub struct PhaseRule {
    rewriter: Rewriter<compiled::Algebra>,
    phase: usize,
    order: ApplyOrder,
}

fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

impl PhaseRule {
    pub fn new(
        rewriter: Rewriter<compiled::Algebra>,
        phase: &str,
        order: ApplyOrder,
    ) -> Result<Self> {
        let found = rewriter.phases().0.iter().position(|it| it.info.name == phase);
        let phase = found.ok_or_else(|| plan_datafusion_err!("there is no phase `{phase}`"))?;
        Ok(Self { rewriter, phase, order })
    }

    fn rewritten(&self, arena: &Arena, plan: &LogicalPlan) -> Result<Option<Arc<LogicalPlan>>> {
        let cx = self.rewriter.context(arena);
        let root: compiled::Plan = Tree::new(&cx, plan::top(arena, plan));
        let phase = &self.rewriter.phases().0[self.phase];
        let result = self.rewriter.rewrite_root(&cx, phase, root).map_err(external)?;
        result.map(Tree::to_source).transpose()
    }
}

impl fmt::Debug for PhaseRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl OptimizerRule for PhaseRule {
    fn name(&self) -> &str {
        self.rewriter.phases().0[self.phase].info.name
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(self.order)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let mut arena = ARENA.take();
        let result = self.rewritten(&arena, &plan);
        arena.reset();
        ARENA.set(arena);
        Ok(match result? {
            Some(new) => Transformed::yes(Arc::unwrap_or_clone(new)),
            None => Transformed::no(plan),
        })
    }
}

pub type Rule = Arc<dyn OptimizerRule + Send + Sync>;

/// DataFusion's rules, with each that has a phase of its name here replaced by that phase.
pub fn replacing(rules: &[Rule]) -> Result<Vec<Rule>> {
    let rewriter = Rewriter::new(&RULES).map_err(external)?;
    let replaced = |rule: &Rule| -> Option<Rule> {
        Some(Arc::new(PhaseRule::new(rewriter.clone(), rule.name(), rule.apply_order()?).ok()?))
    };
    Ok(rules.iter().map(|rule| replaced(rule).unwrap_or_else(|| rule.clone())).collect())
}
