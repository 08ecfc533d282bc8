//! A post-rule on its own examples, as they are written: they may be plans that the search never makes.

use weir_optimizer::{Optimizer, validate};
use weir_plan::examples::{apply_once, settings_and_plan};
use weir_plan::runtime::RuleInfo;
use weir_plan::sample::{SampleCatalog, SampleEvaluator};
use weir_plan::{Arena, Cx, Lenience, Node, Query, Rel, describe, parse};

use crate::volatility::misuse;

/// What a step breaks that was whole before it.
fn damage<'a>(cx: &Cx<'a>, before: Rel<'a>, after: Rel<'a>) -> Option<String> {
    let first = |cols: weir_plan::Cols<'a>| cols.iter().next().map(|col| cx.column_name(col));
    if let Some(name) = first(after.outer().minus(cx, before.outer())) {
        Some(format!("it reads `{name}`, which nothing gives"))
    } else if let Some(name) = first(before.cols().minus(cx, after.cols())) {
        Some(format!("it no longer gives `{name}`"))
    } else if let Some(problem) = misuse(cx, Node::Rel(before), Node::Rel(after)) {
        Some(problem.to_owned())
    } else {
        validate(cx, before).ok()?;
        validate(cx, after).err().map(|error| error.to_string())
    }
}

/// The first example that the rule turns into a plan that cannot run, with both plans.
pub fn broken_example(
    optimizer: &Optimizer,
    rule: &'static RuleInfo,
    lenience: Lenience,
) -> Option<String> {
    rule.examples.iter().find_map(|example| {
        let (changes, text) = settings_and_plan(example.before).ok()?;
        let (arena, catalog) = (Arena::default(), SampleCatalog::default());
        let mut optimizer = optimizer.clone();
        changes.iter().try_for_each(|(name, value)| optimizer.set(name, value)).ok()?;
        let cx = Cx::new(&arena, &SampleEvaluator, optimizer.settings());
        cx.query.set(Query::on(2, 2));
        cx.watch.start(rule.name);
        cx.watch.lenience.set(lenience);
        let before = parse::<Rel>(&cx, &catalog, text).ok().filter(|it| it.op().is_physical())?;
        let after = apply_once(&cx, &optimizer.rule_sets(), rule, before)?;
        let problem = damage(&cx, before, after)?;
        let [before, after] =
            [before, after].map(|plan| describe(&cx, plan, |_| String::new()).join("\n    "));
        Some(format!(
            "Without the rule:\n    {before}\nWith it:\n    {after}\n  is wrong: {problem}\n"
        ))
    })
}
