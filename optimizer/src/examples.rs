//! Runs the examples under rules. One that is SQL goes through the whole optimizer.

use weir_plan::examples::{Observed, check_all, layout, settings_and_plan};
use weir_plan::runtime::{RuleInfo, RuleSet, Stage};
use weir_plan::sample::{SampleCatalog, SampleEvaluator};
use weir_plan::{Arena, Catalog, print};
use weir_sql::example::SqlExample;

use crate::{Optimizer, Trace};

/// Runs the examples under the rules of a crate, and panics with those that fail.
pub fn check_examples(rules: &'static RuleSet) {
    check_examples_with(rules, &SampleCatalog::default());
}

/// [`check_examples`], with tables of your own for the examples in plan notation.
pub fn check_examples_with(rules: &'static RuleSet, catalog: &dyn Catalog) {
    let mut optimizer = Optimizer::default();
    if !std::ptr::eq(rules, &weir_rules::RULES) {
        optimizer = optimizer.with_rules(rules).unwrap_or_else(|error| panic!("{error}"));
    }
    check_all(&optimizer.rule_sets(), catalog, &|rule, text| {
        run_sql(optimizer.clone(), rule, text)
    });
}

/// What the rule gives the first time that it fires.
fn run_sql(mut optimizer: Optimizer, rule: &RuleInfo, text: &str) -> Observed {
    let rule = optimizer.rule(rule.name).map_err(|error| error.to_string())?;
    let (changes, sql) = settings_and_plan(text)?;
    for (name, value) in changes {
        optimizer.set(name, value).map_err(|error| error.to_string())?;
    }
    let example = SqlExample::parse(sql).map_err(|error| error.message)?;
    let catalog = example.catalog();
    let arena = Arena::default();
    let cx = optimizer.context(&arena, &SampleEvaluator);
    cx.query.set(layout(&cx));
    cx.add_views_of(&catalog).map_err(|error| error.to_string())?;
    let plan = example.bind(&cx, &catalog).map_err(|error| error.message)?;
    let (outcome, trace) = optimizer.trace(&cx, plan, Trace::of(rule));
    let best = outcome.map_err(|error| error.to_string())?;

    let refused: Vec<_> =
        cx.watch.refusals.borrow().iter().map(|refusal| refusal.guard.name).collect();
    let Some(first) = trace.own_steps().next() else {
        return if refused.is_empty() {
            Err(trace.why(&cx, Some(best.plan)))
        } else {
            Ok((None, refused))
        };
    };
    // A rule of the memo may offer several alternatives at once.
    let most = if matches!(rule.stage, Stage::Phase(_)) { 1 } else { usize::MAX };
    let steps = trace.own_steps().take_while(|step| step.before == first.before).take(most);
    let results: Vec<_> = steps.map(|step| print(&cx, step.after)).collect();
    Ok((Some(results.join(" | ")), refused))
}
