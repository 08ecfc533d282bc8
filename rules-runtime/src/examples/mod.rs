//! Runs the examples written under rules.

mod trial;

use std::ops::Range;
use std::path::Path;

use indexmap::IndexMap;
pub use trial::{apply_once, observe};

use crate::{Algebra, Arena, Context, Outcome, RuleInfo, RuleSet, Settings, Stage, parse, print};

/// Set this variable to write each example's actual result into its file.
pub const BLESS: &str = "WEIR_BLESS";

/// What a rule makes of an example, and the guards that failed on the way.
pub type Observed = Result<(Option<String>, Vec<&'static str>), String>;

/// Names of settings, each with a value.
pub type Changes<'t> = Vec<(&'t str, &'t str)>;

/// Checks the examples of the last rule set, which may use the phases of those before it.
///
/// # Panics
/// If any fails, with all the failures.
pub fn check<A>(sets: &[&RuleSet<A>])
where
    A: for<'a> Algebra<Cx<'a> = Context<'a>, Reading<'a> = ()>,
{
    let run = |rule: &RuleInfo<A>, example: &str| {
        let (settings, text) = settings_for(sets, example)?;
        let arena = Arena::default();
        let cx = Context::new(&arena, &settings);
        observe(&cx, sets, rule, parse::<A, _>(&cx, text).map_err(|error| error.0)?)
    };
    let respell = |text: &str| {
        let (arena, settings) = Default::default();
        let cx = Context::new(&arena, &settings);
        Some(print::<A>(&cx, parse::<A, A::Node<'_>>(&cx, text).ok()?))
    };
    sets.last().into_iter().for_each(|set| check_by(set, &run, &respell));
}

/// [`check`], with your own way to `run` an example's left side. `respell` gives an expected result
/// as `run` would print it.
pub fn check_by<A: Algebra>(
    set: &RuleSet<A>,
    run: &dyn Fn(&RuleInfo<A>, &str) -> Observed,
    respell: &dyn Fn(&str) -> Option<String>,
) {
    let mut failures = Vec::new();
    let mut edits = IndexMap::<_, Vec<_>>::new();
    for rule in set.rules {
        for example in rule.examples {
            let problem = match (run(rule, example.before), &example.outcome) {
                (Err(error), _) => {
                    error.replacen(&format!("{} ({}:{})", rule.name, rule.file, rule.line), "it", 1)
                }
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
                    if !says(text, &result, respell) =>
                {
                    if std::env::var_os(BLESS).is_some() {
                        edits.entry(rule.file).or_default().push((bytes.clone(), result));
                        continue;
                    }
                    let text = one_line(text);
                    format!(
                        "expected\n  {text}\nbut it gave\n  {result}\n(run with {BLESS}=1 to accept that)"
                    )
                }
                _ => continue,
            };
            failures.push(format!("{}:{}: {}: {problem}", rule.file, example.line, rule.name));
        }
    }
    failures.extend(edits.into_iter().filter_map(|(file, edits)| bless(set, file, edits).err()));
    assert!(
        failures.is_empty(),
        "{} examples failed:\n\n{}\n",
        failures.len(),
        failures.join("\n\n")
    );
}

/// The text with each line break, and the indentation around it, as one space.
fn one_line(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Whether the expected alternatives are those given, in any spelling.
fn says(expected: &str, given: &str, respell: &dyn Fn(&str) -> Option<String>) -> bool {
    let expected = one_line(expected);
    let respelled = expected.split(" | ").map(respell);
    expected.split_whitespace().eq(given.split_whitespace())
        || respelled
            .eq(given.split(" | ").map(|it| Some(respell(it).unwrap_or_else(|| it.to_owned()))))
}

fn bless<A: Algebra>(
    set: &RuleSet<A>,
    file: &str,
    mut edits: Vec<(Range<usize>, String)>,
) -> Result<(), String> {
    let source = set.sources.iter().find(|(path, _)| *path == file);
    let mut text = source.map_or("", |(_, text)| text).to_owned();
    edits.sort_by_key(|(bytes, _)| std::cmp::Reverse(bytes.start));
    for (bytes, result) in edits {
        text.replace_range(
            bytes,
            &format!("\"{}\"", result.replace('\\', "\\\\").replace('"', "\\\"")),
        );
    }
    std::fs::write(Path::new(set.folder).join(file), text)
        .map_err(|error| format!("{file}: {error}"))
}

/// The settings that an example starts with, and the rest of it.
pub fn settings_and_plan(example: &str) -> Result<(Changes<'_>, &str), &'static str> {
    let mut changes = Vec::new();
    let mut rest = example.trim_start();
    while let Some(after) =
        rest.strip_prefix("SET").filter(|it| it.starts_with(char::is_whitespace))
        && let Some((setting, after)) = after.split_once(';')
    {
        let (name, value) = setting.split_once('=').ok_or("SET takes `name = value;`")?;
        changes.push((name.trim(), value.trim()));
        rest = after.trim_start();
    }
    Ok((changes, rest))
}

/// The settings of some rule sets as an example changes them, and the rest of the example.
pub fn settings_for<'t, A: Algebra>(
    sets: &[&RuleSet<A>],
    example: &'t str,
) -> Result<(Settings, &'t str), String> {
    let mut settings = Settings::default();
    sets.iter().for_each(|set| settings.declare(set.settings));
    let (changes, rest) = settings_and_plan(example)?;
    for (name, value) in changes {
        settings.set(name, value).map_err(|error| error.to_string())?;
    }
    Ok((settings, rest))
}
