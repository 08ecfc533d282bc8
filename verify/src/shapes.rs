//! A post-rule on its own examples, as they are written: they may be plans that the search never makes.

use weir_optimizer::{Optimizer, validate};
use weir_plan::examples::{apply_once, settings_and_plan};
use weir_plan::host::AnyNode;
use weir_plan::runtime::RuleInfo;
use weir_plan::sample::{SampleCatalog, SampleEvaluator};
use weir_plan::{Arena, Col, Cx, Lenience, Node, Query, Rel, RelOp, describe, parse};

use crate::volatility::misuse;

/// What is wrong with a step whatever the rows are: it reads a stray column, or mistreats a volatile call.
pub fn flaw<'a>(cx: &Cx<'a>, before: Rel<'a>, after: Rel<'a>) -> Option<String> {
    match after.outer().minus(cx, before.outer()).iter().next() {
        Some(col) => Some(format!("it reads `{}`, which nothing gives", cx.column_name(col))),
        None if let Some(problem) = Node::Rel(after).flaw(cx, before.into()) => {
            Some(format!("it {problem}"))
        }
        None => misuse(cx, Node::Rel(before), Node::Rel(after)).map(str::to_owned),
    }
}

fn builds_filter(rel: Rel, id: Col) -> bool {
    matches!(rel.op(), RelOp::BuildFilter(filter) if filter.id == id)
        || rel.inputs().iter().any(|input| builds_filter(*input, id))
}

/// What a step breaks that was whole before it.
fn damage<'a>(cx: &Cx<'a>, before: Rel<'a>, after: Rel<'a>) -> Option<String> {
    // The id of a runtime filter is no column of the result, and goes when the filter does.
    let lost =
        before.cols().minus(cx, after.cols()).iter().find(|col| !builds_filter(before, *col));
    let lost = lost.map(|col| format!("it no longer gives `{}`", cx.column_name(col)));
    flaw(cx, before, after).or(lost).or_else(|| {
        validate(cx, before).ok()?;
        validate(cx, after).err().map(|error| error.to_string())
    })
}

/// The first example that the rule turns into a plan that cannot run, with both plans.
pub fn broken_example(
    optimizer: &Optimizer,
    rule: &'static RuleInfo,
    lenience: Lenience,
) -> Option<String> {
    rule.examples.iter().find_map(|example| {
        let (changes, text) = settings_and_plan(example.before).ok()?;
        let arena = Arena::default();
        let catalog = SampleCatalog::default();
        let mut optimizer = optimizer.clone();
        changes.iter().try_for_each(|(name, value)| optimizer.set(name, value)).ok()?;
        let cx = optimizer.context(&arena, &SampleEvaluator);
        cx.query.set(Query::on(2, 2));
        cx.watch.start(rule.key);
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
