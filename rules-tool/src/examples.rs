//! The mistakes in examples that show without compiling the rules. `cargo test` runs them.

use weir_optimizer::Optimizer;
use weir_plan::examples::{is_sql, layout, settings_and_plan};
use weir_plan::sample::{SampleCatalog, SampleEvaluator};
use weir_plan::{Arena, Node, parse};
use weir_rules_dsl::Span;
use weir_rules_dsl::ir::{Outcome, Program};
use weir_rules_runtime::SettingError;
use weir_sql::example::SqlExample;

/// The examples in one file that cannot be read, each with the reason.
pub fn misreadings(program: &Program, file: usize) -> Vec<(Span, String)> {
    let rules = program.rules.values().filter(|rule| rule.header.span.file == file);
    let optimizer = Optimizer::default();
    let mut found = Vec::new();
    for (rule, example) in rules.flat_map(|rule| rule.examples.iter().map(move |it| (rule, it))) {
        let is_weirs = program.searched().is_some() && program.nodes[rule.sort.0].header.layer <= 1;
        let before = read(program, is_weirs.then_some(&optimizer), &example.before.it);
        found.extend(before.err().map(|message| (example.before.span, message)));
        // A result may name columns that only the rule makes, so only its operators are checked.
        if let Outcome::Gives(after) = &example.outcome {
            found.extend(known_operators(program, &after.it).err().map(|it| (after.span, it)));
        }
    }
    found
}

/// The words outside quotes.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let unquoted = text.split(['\'', '"']).step_by(2);
    unquoted.flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && c != '_'))
}

/// Checks the name that starts the text, and each that starts a parenthesis after a space.
fn known_operators(program: &Program, text: &str) -> Result<(), String> {
    let unquoted = text.split('\'').step_by(2).collect::<String>();
    let parts = unquoted.split_whitespace().enumerate();
    let starts =
        parts.filter_map(|(at, part)| part.strip_prefix('(').or((at == 0).then_some(part)));
    let variants = || (0..program.types.len()).flat_map(|named| program.variants(named));
    let operators = || program.operators.values().map(|operator| &*operator.header.name);
    for name in starts.filter_map(|start| words(start).next()) {
        let is_operator_like =
            name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
        if is_operator_like
            && !matches!(name, "None" | "Some")
            && !operators().chain(variants().map(|it| &*it.name)).any(|known| known == name)
        {
            return Err(SettingError::unknown("operator", name, operators()).to_string());
        }
    }
    Ok(())
}

/// Reads the left side of an example. `optimizer` is there if the plan type is Weir's.
fn read(program: &Program, optimizer: Option<&Optimizer>, example: &str) -> Result<(), String> {
    let (changes, text) = settings_and_plan(example)?;
    if let Some((name, _)) = changes.iter().find(|it| !program.settings.contains_key(it.0)) {
        let known = program.settings.keys().map(String::as_str);
        return Err(SettingError::unknown("setting", name, known).to_string());
    }
    let Some(optimizer) = optimizer else { return known_operators(program, text) };
    let (arena, catalog) = (Arena::default(), SampleCatalog::default());
    let sql =
        is_sql(text).then(|| SqlExample::parse(text)).transpose().map_err(|error| error.message)?;
    let declared = sql.as_ref().map(SqlExample::catalog);
    let cx = optimizer.context(&arena, &SampleEvaluator);
    cx.query.set(layout(&cx));
    if let Some((sql, declared)) = sql.as_ref().zip(declared.as_ref()) {
        return sql.bind(&cx, declared).map(drop).map_err(|error| error.message);
    }
    known_operators(program, text)?;
    // Operators and tables of the crate's own are known only once it is compiled.

    let is_own_operator = |word| program.operators.get(word).is_some_and(|it| it.header.layer > 1);
    let names: Vec<_> = words(text).filter(|word| !word.is_empty()).collect();
    let reads_own_table = names.windows(2).any(|pair| {
        matches!(pair[0], "Scan" | "TableScan")
            && parse::<Node>(&cx, &catalog, &format!("Scan {}", pair[1])).is_err()
    });
    if reads_own_table || words(text).any(is_own_operator) {
        return Ok(());
    }
    let cx = optimizer.context(&arena, &SampleEvaluator);
    parse::<Node>(&cx, &catalog, text).map(drop).map_err(|error| error.0)
}
