//! Runs the examples written under rules.

use std::path::Path;

use indexmap::IndexMap;

use crate::runtime::{
    Binder, Carried, ContextInfo, Example, Matcher, Outcome, RuleInfo, RuleSet, Stage,
};
use crate::sample::{SampleCatalog, SampleEvaluator};
use crate::{Arena, Catalog, Cx, Expr, Query, Rel, Settings, parse, print};

/// Set this variable to write each example's actual result into its file.
pub const BLESS: &str = "WEIR_BLESS";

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

/// What a rule makes of an example, and the guards that failed on the way.
pub type Observed = Result<(Option<String>, Vec<&'static str>), String>;

/// [`check_with`], with a way to run the examples that are SQL.
pub fn check_all(
    sets: &[&RuleSet],
    catalog: &dyn Catalog,
    run_sql: &dyn Fn(&RuleInfo, &str) -> Observed,
) {
    let Some(set) = sets.last() else { return };
    let mut failures = Vec::new();
    let mut edits = IndexMap::<_, Vec<_>>::new();
    for rule in set.rules {
        for example in rule.examples {
            let observed = if is_sql(example.before) {
                run_sql(rule, example.before)
            } else {
                run(sets, rule, example, catalog)
            };
            let problem = match (observed, &example.outcome) {
                (Err(error), _) => error,
                (Ok((_, refused)), Outcome::Stops(guard)) if !refused.contains(guard) => {
                    format!("`{guard}` did not stop it")
                }
                (Ok((Some(result), _)), Outcome::Stops(guard))
                    if matches!(rule.stage, Stage::Phase(_)) =>
                {
                    format!("`{guard}` failed, but it still gave\n  {result}")
                }
                (Ok((None, refused)), Outcome::Gives { .. }) => match refused.last() {
                    Some(guard) => format!("`{guard}` stopped it"),
                    None => "it did not match, or changed nothing".to_owned(),
                },
                (Ok((Some(result), _)), Outcome::Gives { text, bytes })
                    if !result.split_whitespace().eq(text.split_whitespace()) =>
                {
                    if std::env::var_os(BLESS).is_some() {
                        edits.entry(rule.file).or_default().push((bytes.clone(), result));
                        continue;
                    }
                    format!(
                        "expected\n  {text}\nbut it gave\n  {result}\n(run with {BLESS}=1 to accept that)"
                    )
                }
                _ => continue,
            };
            failures.push(format!("{}:{}: {}: {problem}", rule.file, example.line, rule.name));
        }
    }
    for (file, mut edits) in edits {
        let mut text = set
            .sources
            .iter()
            .find(|(path, _)| *path == file)
            .map_or("", |(_, text)| text)
            .to_owned();
        edits.sort_by_key(|(bytes, _)| std::cmp::Reverse(bytes.start));
        for (bytes, result) in edits {
            text.replace_range(
                bytes,
                &format!("\"{}\"", result.replace('\\', "\\\\").replace('"', "\\\"")),
            );
        }
        let path = Path::new(set.folder).join(file);
        failures.extend(std::fs::write(path, text).err().map(|error| format!("{file}: {error}")));
    }
    assert!(
        failures.is_empty(),
        "{} examples failed:\n\n{}\n",
        failures.len(),
        failures.join("\n\n")
    );
}

/// The nodes and streams that examples are planned for. With two nodes, rules about the network have
/// something to show.
pub fn layout(cx: &Cx) -> Query {
    Query::on(Some(cx.setting("planned_nodes", 0)).filter(|nodes| *nodes > 0).unwrap_or(2), 2)
}

fn run(sets: &[&RuleSet], rule: &RuleInfo, example: &Example, catalog: &dyn Catalog) -> Observed {
    let arena = Arena::default();
    let mut settings = Settings::default();
    sets.iter().for_each(|set| settings.declare(set.settings));
    let (changes, before) = settings_and_plan(example.before)?;
    for (name, value) in changes {
        settings.set(name, value).map_err(|error| error.to_string())?;
    }
    let cx = Cx::new(&arena, &SampleEvaluator, &settings);
    cx.query.set(layout(&cx));
    cx.add_views_of(catalog).map_err(|error| error.to_string())?;
    cx.watch.start(rule.name);
    let mut trial = Trial::new(&cx, sets, rule).ok_or("the rule is in no set")?;
    let result = if is_plan(before) {
        let result = trial.plan(parse(&cx, catalog, before).map_err(|error| error.to_string())?);
        let offers: Vec<_> =
            trial.binder.offers.iter().map(|(_, offer)| print(&cx, *offer)).collect();
        if offers.is_empty() { print(&cx, result) } else { offers.join(" | ") }
    } else {
        print(&cx, trial.expr(parse(&cx, catalog, before).map_err(|error| error.to_string())?))
    };
    let refused = cx.watch.refusals.take().iter().map(|refusal| refusal.guard.name).collect();
    cx.take_failure().map_or(Ok((trial.fired.then_some(result), refused)), Err)
}

/// Names of settings, each with a value.
pub type Changes<'t> = Vec<(&'t str, &'t str)>;

/// The settings that an example starts with, and the rest of it.
pub fn settings_and_plan(example: &str) -> Result<(Changes<'_>, &str), &'static str> {
    let mut changes = Vec::new();
    let mut rest = example.trim_start();
    while let Some((setting, after)) = rest.strip_prefix("SET ").and_then(|it| it.split_once(';')) {
        let (name, value) = setting.split_once('=').ok_or("SET takes `name = value;`")?;
        changes.push((name.trim(), value.trim()));
        rest = after.trim_start();
    }
    Ok((changes, rest))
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
    let first = text.split(' ').next().unwrap_or_default();
    first.starts_with(char::is_uppercase)
        && first.chars().all(char::is_alphabetic)
        && first.contains(char::is_lowercase)
}

/// A plan after a tree rule has fired once, at the first node from the top where it can.
pub fn apply_once<'a>(
    cx: &Cx<'a>,
    sets: &[&RuleSet],
    rule: &RuleInfo,
    plan: Rel<'a>,
) -> Option<Rel<'a>> {
    Some(Trial::new(cx, sets, rule)?.plan(plan)).filter(|result| *result != plan)
}

/// Applies one rule, once, at the first node from the top where it fires.
struct Trial<'a, 'c> {
    binder: Binder<'a, 'c>,
    set: &'c RuleSet,
    rule: &'c RuleInfo,
    context: Option<ContextInfo>,
    fired: bool,
}

impl<'a, 'c> Trial<'a, 'c> {
    fn new(cx: &'c Cx<'a>, sets: &[&'c RuleSet], rule: &'c RuleInfo) -> Option<Self> {
        let is_it = |other: &RuleInfo| other.name == rule.name;
        let set = sets.iter().find(|set| set.rules.iter().any(is_it))?;
        let mut phases = sets.iter().flat_map(|set| set.phases);
        let phase = phases.find(|phase| rule.stage == Stage::Phase(phase.name));
        let budgets = set.rules.iter().map(|other| if is_it(other) { u32::MAX } else { 0 });
        let binder = Binder::new(cx, budgets.collect());
        Some(Self { binder, set, rule, context: phase.and_then(|it| it.context), fired: false })
    }

    fn plan(&mut self, plan: Rel<'a>) -> Rel<'a> {
        let cx = self.binder.cx;
        self.rel(plan, self.context.map_or(Carried::Nothing, |context| (context.start)(cx, plan)))
    }

    fn attempt<T>(&mut self, run: impl Fn(Matcher, &mut Binder<'a, '_>) -> Option<T>) -> Option<T> {
        let mut matchers = self
            .set
            .matchers
            .iter()
            .filter(|matcher| matcher.stage == self.rule.stage && !self.fired);
        let result = matchers.find_map(|matcher| run(matcher.run, &mut self.binder));
        self.fired |= result.is_some() || !self.binder.offers.is_empty();
        result
    }

    fn rel(&mut self, rel: Rel<'a>, context: Carried<'a>) -> Rel<'a> {
        let cx = self.binder.cx;
        self.binder.context = context;
        let result =
            self.attempt(
                |matcher, binder| {
                    if let Matcher::Rel(run) = matcher { run(binder, rel) } else { None }
                },
            );
        if result.is_some() || !matches!(self.rule.stage, Stage::Phase(_)) {
            return result.unwrap_or(rel);
        }
        let mut positions = 0..;
        rel.map_exprs(cx, |expr| self.expr(expr)).map_inputs(cx, |input| {
            let position = positions.next().unwrap_or(0);
            self.rel(
                input,
                self.context.map_or(context, |info| (info.step)(cx, context, rel, input, position)),
            )
        })
    }

    fn expr(&mut self, expr: Expr<'a>) -> Expr<'a> {
        let result =
            self.attempt(
                |matcher, binder| {
                    if let Matcher::Expr(run) = matcher { run(binder, expr) } else { None }
                },
            );
        result.unwrap_or_else(|| expr.map_inputs(self.binder.cx, |input| self.expr(input)))
    }
}
