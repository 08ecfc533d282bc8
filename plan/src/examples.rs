//! Runs the examples written under rules, on sample tables.

use weir_rules_runtime::examples as generic;
pub use weir_rules_runtime::examples::{BLESS, Changes, Observed, settings_and_plan};

use crate::runtime::{RuleInfo, RuleSet};
use crate::sample::{SampleCatalog, SampleEvaluator};
use crate::{Arena, Catalog, Cx, Node, OperatorInfo, Query, Rel, Settings, parse, print};

/// Checks the examples of the last rule set, which may use the phases of those before it.
///
/// # Panics
/// If any fails, with all the failures.
pub fn check(sets: &[&RuleSet]) {
    check_with(sets, &SampleCatalog::default());
}

/// [`check`] with tables of your own.
pub fn check_with(sets: &[&RuleSet], catalog: &dyn Catalog) {
    check_all(sets, catalog, &|_, _| {
        Err("an example in SQL is run by `weir_optimizer::check_examples`".to_owned())
    });
}

/// [`check_with`], with a way to run the examples that are SQL.
pub fn check_all(
    sets: &[&RuleSet],
    catalog: &dyn Catalog,
    run_sql: &dyn Fn(&RuleInfo, &str) -> Observed,
) {
    let Some(set) = sets.last() else { return };
    let sets = [&[&crate::RULES], sets].concat();
    let operators: Vec<_> = sets.iter().flat_map(|set| set.operators).copied().collect();
    let run = |rule: &RuleInfo, example: &str| {
        if is_sql(example) {
            return run_sql(rule, example);
        }
        let (settings, text) = generic::settings_for(&sets, example)?;
        let arena = Arena::default();
        let cx = context(&arena, &settings, &operators);
        cx.add_views_of(catalog).map_err(|error| error.0)?;
        generic::observe(&cx, &sets, rule, parse(&cx, catalog, text).map_err(|error| error.0)?)
    };
    let respell = |text: &str| {
        let (arena, settings) = Default::default();
        let cx = context(&arena, &settings, &operators);
        Some(print(&cx, parse::<Node>(&cx, catalog, text).ok()?))
    };
    generic::check_by(set, &run, &respell);
}

fn context<'a>(arena: &'a Arena, settings: &'a Settings, operators: &'a [OperatorInfo]) -> Cx<'a> {
    let mut cx = Cx::new(arena, &SampleEvaluator, settings);
    cx.operators = operators;
    cx.query.set(layout(&cx));
    cx
}

/// The nodes and streams that examples are planned for. With two nodes, rules about the network have
/// something to show.
pub fn layout(cx: &Cx) -> Query {
    Query::on(Some(cx.setting("planned_nodes", 0)).filter(|nodes| *nodes > 0).unwrap_or(2), 2)
}

/// Whether an example is SQL, rather than notation. `With` and `Values` in that spelling are operators.
pub fn is_sql(example: &str) -> bool {
    let text = settings_and_plan(example).map_or(example, |(_, text)| text);
    let first = text.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let starts_sql =
        ["create", "from", "select", "values", "with"].contains(&first.to_lowercase().as_str());
    starts_sql && !["Values", "With"].contains(&first)
}

/// Whether notation is of a plan, rather than an expression.
pub fn is_plan(text: &str) -> bool {
    let first = text.split_whitespace().next().unwrap_or_default();
    first.starts_with(char::is_uppercase)
        && first.chars().all(|c| c.is_alphanumeric() || c == '_')
        && first.contains(char::is_lowercase)
}

/// A plan after a tree rule has fired once, at the first node from the top where it can.
pub fn apply_once<'a>(
    cx: &Cx<'a>,
    sets: &[&RuleSet],
    rule: &RuleInfo,
    plan: Rel<'a>,
) -> Option<Rel<'a>> {
    generic::apply_once(cx, sets, rule, plan.into())?.try_into().ok()
}
