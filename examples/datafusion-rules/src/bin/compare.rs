//! Times each phase beside the rule of DataFusion's that it replaces, on the plans that this rule
//! meets while the queries of `queries.sql` are optimized.

use std::time::Instant;

use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{Optimizer, OptimizerContext};
use datafusion::prelude::SessionContext;
use datafusion_rules::{RULES, Rule, replacing};

const ROUNDS: usize = 200;

/// Microseconds for a plan under each of two lists of rules: the best of rounds that take turns.
fn times(
    lists: [&[Rule]; 2],
    plans: &[LogicalPlan],
    config: &OptimizerContext,
) -> Result<[f64; 2]> {
    let mut best = [f64::MAX; 2];
    for _ in 0..ROUNDS {
        for (rules, best) in lists.iter().zip(&mut best) {
            let optimizer = Optimizer::with_rules(rules.to_vec());
            let start = Instant::now();
            for plan in plans {
                optimizer.optimize(plan.clone(), config, |_, _| {})?;
            }
            *best = best.min(start.elapsed().as_secs_f64() * 1e6 / plans.len() as f64);
        }
    }
    Ok(best)
}

fn report(name: &str, [stock, ours]: [f64; 2]) {
    println!("{name:26} DataFusion {stock:7.2} µs   rules {ours:7.2} µs   {:.2}x", ours / stock);
}

#[tokio::main]
async fn main() -> Result<()> {
    let context = SessionContext::new();
    let state = context.state();
    let mut plans = Vec::new();
    for sql in include_str!("../../queries.sql").lines() {
        let plan = context.sql(sql).await?.into_unoptimized_plan();
        if sql.starts_with("SELECT") {
            plans.push(state.analyzer().execute_and_check(
                plan,
                state.config_options(),
                |_, _| {},
            )?);
        }
    }
    let stock = Optimizer::new().rules;
    let ours = replacing(&stock)?;
    let one_pass = OptimizerContext::new().with_max_passes(1);
    for phase in RULES.phases {
        let Some(at) = stock.iter().position(|rule| rule.name() == phase.name) else { continue };
        let earlier = Optimizer::with_rules(stock[..at].to_vec());
        let met = plans.iter().map(|plan| earlier.optimize(plan.clone(), &one_pass, |_, _| {}));
        let met = met.collect::<Result<Vec<_>>>()?;
        report(phase.name, times([&stock[at..=at], &ours[at..=at]], &met, &one_pass)?);
    }
    report("the whole optimizer", times([&stock, &ours], &plans, &OptimizerContext::new())?);
    Ok(())
}
