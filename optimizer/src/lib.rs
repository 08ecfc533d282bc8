//! Weir's optimizer: rewrite phases, a Cascades search, post-rules and validation.
//!
//! It is also the one dependency of a crate of your own rules:
//!
//! ```
//! use weir_optimizer::{Optimizer, plan::sample::SampleCatalog};
//!
//! let mut optimizer = Optimizer::default();
//! optimizer.set("disable_rules", "PushFilterIntoScan")?;
//! let query = "Output [d.k] [] (Filter [1 + 1 < d.x] (Scan d))";
//! assert_eq!(
//!     optimizer.optimize_text(&SampleCatalog::default(), query)?,
//!     "Output [d.k] [] (Filter [d.x > 2] (TableScan d [d.k, d.x] [] [] None false))"
//! );
//! # Ok::<(), weir_optimizer::Error>(())
//! ```

mod error;
mod examples;
mod explain;
mod placements;
mod properties;
mod registry;
mod search;
mod trace;
mod validate;

use std::cell::RefCell;
use std::time::{Duration, Instant};

pub use error::Error;
pub use examples::{check_examples, check_examples_with};
pub use explain::explain;
pub use placements::Placements;
pub use registry::Optimizer;
pub use search::{CostModel, Weighed};
pub use trace::{Alternative, Choice, Report, Step, Trace};
pub use validate::validate;
pub use weir_plan as plan;
pub use weir_rules_runtime::{Application, RuleCount};

use weir_plan::sample::SampleEvaluator;
use weir_plan::{Arena, Catalog, Cx, JoinKind, Query, Rel, RelOp, search_limits};
pub use weir_rules::rules;
use weir_rules_runtime::deeper;

type ActiveRules<'a, 'c> = weir_rules_runtime::ActiveRules<'a, 'c, weir_plan::Algebra, Trace<'a>>;

/// The plan that was chosen.
pub struct Optimized<'a> {
    /// A tree of physical operators.
    pub plan: Rel<'a>,
    /// Its cost before the post-rules.
    pub cost: f64,
    /// Whether the search stopped exploring at its time or size limit.
    pub cut_short: bool,
}

impl Optimizer {
    /// Turns a logical plan under an `Output` into the best physical one. `cx` must be this
    /// optimizer's [`context`](Self::context).
    pub fn optimize<'a>(&self, cx: &Cx<'a>, plan: Rel<'a>) -> Result<Optimized<'a>, Error> {
        self.run(cx, plan, None)
    }

    /// [`optimize`](Self::optimize), with a record of all that happens. The search prunes nothing.
    pub fn trace<'a>(
        &self,
        cx: &Cx<'a>,
        plan: Rel<'a>,
        trace: Trace<'a>,
    ) -> (Result<Optimized<'a>, Error>, Trace<'a>) {
        trace.start(cx);
        let trace = RefCell::new(trace);
        (self.run(cx, plan, Some(&trace)), trace.into_inner())
    }

    fn run<'a>(
        &self,
        cx: &Cx<'a>,
        plan: Rel<'a>,
        trace: Option<&RefCell<Trace<'a>>>,
    ) -> Result<Optimized<'a>, Error> {
        let timeout = Duration::from_millis(search_limits(cx).milliseconds as u64);
        let deadline = Instant::now().checked_add(timeout);
        let (before, after) = self.rewriter.phases();
        let rules_for = |plan| {
            cx.query.set(Query { joins: inner_joins(plan), ..cx.query.get() });
            self.rewriter.active_rules(cx, trace)
        };
        let run_phases = |rules: &mut ActiveRules<'a, '_>, phases, plan: Rel<'a>| {
            let result = rules.run_phases(phases, plan.into());
            // What follows from a failed look-up is not worth reporting.
            cx.take_failure().map_or(Ok(()), |failure| Err(Error::Function(failure)))?;
            Ok::<Rel, Error>(result?.try_into().unwrap_or(plan))
        };
        let plan = run_phases(&mut rules_for(plan), before, plan)?;
        let mut rules = rules_for(plan);
        let mut best = search::run(&mut rules, self.cost_model.as_deref(), plan, deadline)?;
        best.plan = run_phases(&mut rules, after, best.plan)?;
        validate(cx, best.plan).map(|()| best)
    }

    /// Optimizes a plan in plan notation for one node with two streams, with no executor. For tests.
    pub fn optimize_text(&self, catalog: &dyn Catalog, plan: &str) -> Result<String, Error> {
        let arena = Arena::default();
        let cx = self.context(&arena, &SampleEvaluator);
        cx.query.set(Query::on(1, 2));
        cx.add_views_of(catalog)?;
        let best = self.optimize(&cx, weir_plan::parse(&cx, catalog, plan)?)?;
        Ok(weir_plan::print(&cx, best.plan))
    }
}

fn inner_joins(plan: Rel) -> i64 {
    let is_inner =
        |rel: &Rel| matches!(rel.op(), RelOp::Join(join) if join.kind == JoinKind::Inner);
    plan.nodes().filter(is_inner).count() as i64
}
