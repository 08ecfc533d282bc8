//! Plan notation: `Join Left [a.x = b.x] (Scan a) (Scan b)`. An operator is followed by its fields
//! in the order of its declaration, and expressions are written as in SQL.

mod expressions;
mod frames;
mod records;
mod scalar;
mod values;

use indexmap::{IndexMap, IndexSet};
use similar::{ChangeTag, TextDiff};
use weir_rules_runtime::{Notation, NotationError, Parsed};

use crate::runtime::{Printer, Reader};
use crate::{Algebra, Catalog, Col, Cx, Rel, Table};

/// What the printer keeps between values.
#[derive(Default)]
pub struct Writing<'a> {
    /// The table whose slots come next.
    table: Option<Table<'a>>,
    /// Whether the window whose calls come next has an order.
    is_ordered: bool,
    namesakes: IndexMap<&'a str, IndexSet<Col>>,
}

/// What the reader keeps between values.
pub struct Reading<'a> {
    catalog: &'a dyn Catalog,
    /// The table whose slots come next.
    table: Option<Table<'a>>,
    columns: IndexMap<&'a str, Col>,
}

/// A plan, an expression or any part of one, on one line.
pub fn print<'a>(cx: &Cx<'a>, value: impl Notation<'a, Algebra>) -> String {
    weir_rules_runtime::print::<Algebra>(cx, value)
}

/// Reads what [`print`] writes. A column that no table has is an `Int(64)` until it is defined.
pub fn parse<'a, T: Notation<'a, Algebra>>(
    cx: &Cx<'a>,
    catalog: &'a dyn Catalog,
    text: &str,
) -> Parsed<T> {
    Reader::new(cx, Reading { catalog, table: None, columns: IndexMap::new() }, text).whole()
}

/// A change to a plan, each line starting with `-`, `+` or a space. Inputs that stay are cut to a line.
pub(crate) fn diff<'a>(cx: &Cx<'a>, before: Rel<'a>, after: Rel<'a>) -> Vec<String> {
    let [old, new] = [before, after].map(|plan| plan.nodes().collect::<IndexSet<_>>());
    let changed = |rel| !(old.contains(&rel) && new.contains(&rel));
    let [before, after] = [before, after].map(|plan| outline(cx, plan, changed));
    // A node that only moves up or down is no change, so depth is left out of the comparison.
    let [old, new] = [&before, &after]
        .map(|lines| lines.iter().map(|line| line.trim_start()).collect::<Vec<_>>());
    let changes = TextDiff::from_slices(&old, &new);
    let line = |change: similar::Change<&str>| match (change.tag(), change.new_index()) {
        (ChangeTag::Equal, Some(at)) => format!("  {}", after[at]),
        (_, Some(at)) => format!("+ {}", after[at]),
        (_, None) => format!("- {}", before[change.old_index().unwrap_or(0)]),
    };
    changes.iter_all_changes().map(line).collect()
}

/// A plan as an indented tree, one operator to a line, each followed by what `note` says of it.
pub fn describe<'a>(
    cx: &Cx<'a>,
    plan: Rel<'a>,
    note: impl FnMut(Rel<'a>) -> String,
) -> Vec<String> {
    tree(cx, plan, note, |_| true)
}

/// The same tree, without the inputs of the operators that `opens` refuses.
pub fn outline<'a>(cx: &Cx<'a>, plan: Rel<'a>, opens: impl Fn(Rel<'a>) -> bool) -> Vec<String> {
    let cut = |rel: Rel<'a>| if opens(rel) || rel.inputs().is_empty() { "" } else { " ..." };
    tree(cx, plan, |rel| cut(rel).to_owned(), &opens)
}

/// One operator, without its inputs.
pub fn summary<'a>(cx: &Cx<'a>, rel: Rel<'a>) -> String {
    tree(cx, rel, |_| String::new(), |_| false).concat()
}

fn tree<'a>(
    cx: &Cx<'a>,
    plan: Rel<'a>,
    mut note: impl FnMut(Rel<'a>) -> String,
    opens: impl Fn(Rel<'a>) -> bool,
) -> Vec<String> {
    let mut printer = Printer::new(cx, true);
    let mut lines = Vec::new();
    let mut open = vec![(plan, 0)];
    while let Some((rel, depth)) = open.pop() {
        printer.value(*rel.op());
        lines.push(format!("{}{}{}", "  ".repeat(depth), printer.take(), note(rel)));
        if opens(rel) {
            open.extend(rel.inputs().iter().rev().map(|input| (*input, depth + 1)));
        }
    }
    lines
}
