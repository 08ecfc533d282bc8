//! Makes a counterexample as small as it will go.

use itertools::Itertools;
use regex::Regex;
use weir_plan::{Settings, print};

use crate::case::Case;
use crate::reading::read;
use crate::tables::{Database, definitions};
use crate::trial::{Fault, Judge, Verdict};

/// The cases that lack one operator, one item of a list or one setting.
fn smaller(case: &Case, database: &Database) -> Vec<Case> {
    let without_operator = database.workbench.with(&Settings::default(), |cx, bench| {
        let plan = read(cx, bench, &case.plan)?;
        let whole = print(cx, plan);
        let below = plan.nodes().skip(1);
        let pairs = below.flat_map(|rel| rel.inputs().iter().map(move |input| (rel, *input)));
        Some(
            pairs
                .map(|(rel, input)| whole.replacen(&print(cx, rel), &print(cx, input), 1))
                .collect_vec(),
        )
    });
    let item = Regex::new(r"\[([^\[\],]+(?:, )?)|(, [^\[\],]+)").expect("it is valid");
    let items = item.captures_iter(&case.plan).filter_map(|found| found.get(1).or(found.get(2)));
    let without_item =
        items.map(|it| format!("{}{}", &case.plan[..it.start()], &case.plan[it.end()..]));
    let plans = without_operator.ok().flatten().into_iter().flatten().chain(without_item);
    let plans = plans.filter(|plan| plan.len() < case.plan.len() && !plan.starts_with("Output []"));
    let settings = (0..case.settings.len()).map(|at| {
        let mut case = case.clone();
        case.settings.remove(at);
        case
    });
    let rules = (0..case.off.len())
        .map(|at| Case { off: [&case.off[..at], &case.off[at + 1..]].concat(), ..case.clone() });
    let alone = (case.nodes > 1).then(|| Case { nodes: 1, ..case.clone() });
    rules
        .chain(plans.map(|plan| Case { plan, ..case.clone() }))
        .chain(settings)
        .chain(alone)
        .collect()
}

/// The tables, plans and results, once nothing more can be left out.
pub fn smallest(judge: &Judge, mut case: Case, database: &Database, mut fault: Fault) -> String {
    let wrong = |case: &Case, database: &Database| match judge.judge(case, database).0 {
        Verdict::Wrong(fault) => Some(fault),
        _ => None,
    };
    let step = |case: &Case| {
        smaller(case, database).into_iter().find_map(|case| Some((wrong(&case, database)?, case)))
    };
    while let Some(found) = step(&case) {
        (fault, case) = found;
    }
    let scanned = |table: &str| {
        case.plan.split([' ', '(', ')']).tuple_windows().any(|(a, b)| a == "Scan" && b == table)
    };
    let is_used = |table: &str| scanned(table) || table == "f" && scanned("e");
    let mut rows = database.rows.iter().filter(|row| is_used(&row.0)).cloned().collect_vec();
    for at in (0..rows.len()).rev() {
        let fewer = [&rows[..at], &rows[at + 1..]].concat();
        if let Some(found) =
            Database::new(database.declared.clone(), fewer.clone(), database.additions.clone())
                .ok()
                .and_then(|it| wrong(&case, &it))
        {
            rows = fewer;
            fault = found;
        }
    }
    let mut text = String::new();
    for (table, definition) in
        definitions(&database.declared).into_iter().filter(|(table, _)| is_used(table))
    {
        text += &format!("{definition};\n");
        let values = rows.iter().filter(|row| row.0 == table).map(|row| &row.1).join(", ");
        if !values.is_empty() {
            text += &format!("INSERT INTO {table} VALUES {values};\n");
        }
    }
    let settings =
        case.settings.iter().map(|(name, value)| format!("SET {name} = {value}; ")).join("");
    if !case.off.is_empty() {
        text += &format!("SET disable_rules = '{}';\n", case.off.join(","));
    }
    format!(
        "{text}example \"{settings}{}\"\nNodes: {}. Streams on each: {}.\n{fault}",
        case.plan, case.nodes, case.streams
    )
}
