//! Random changes to a plan in notation. One that makes nonsense is dropped when the plan is read.

use std::sync::LazyLock;

use fastrand::Rng;
use itertools::Itertools;
use regex::Regex;
use weir_optimizer::Optimizer;
use weir_plan::examples::settings_and_plan;
use weir_plan::{Cols, Cx, Expr, Rel, RelOp, Setting, Type, print};
use weir_plan::{expr_inputs, rel_exprs};

use crate::reading::read;
use crate::tables::{COLUMNS, Database, NAMES, NUMBERS, WORDS};

/// A longer plan is not varied further.
pub const LONGEST_PLAN: usize = 400;

const COMPARISONS: &[&str] = &["=", "=", "=", "<>", "<", "<=", ">", ">=", "<=>", "<!>"];
const JOINS: &[&str] = &["Inner", "Left", "Right", "Full", "Semi", "Anti"];
const AGGREGATES: &[&str] = &["count", "sum", "min", "max", "avg", "median"];
/// Words that can stand for each other.
const FAMILIES: &[&[&str]] = &[
    COMPARISONS,
    JOINS,
    AGGREGATES,
    &["Eq", "Ne", "Lt", "Le", "Gt", "Ge"],
    &["AND", "OR"],
    &["TRUE", "FALSE", "NULL"],
    &["+", "-", "*", "/"],
    &["CAST", "TRY_CAST"],
];

static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"'[^']*'|Int\(\d+\)|Float\(\d+\)|[\w.#]+|:=|[<>=!]+|[-+*/]").unwrap()
});

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> Option<T> {
    rng.choice(items).cloned()
}

/// A text in the form of an example, after up to three changes.
pub fn varied(text: &str, optimizer: &Optimizer, database: &Database, rng: &mut Rng) -> String {
    let plan = settings_and_plan(text).map_or(text, |(_, plan)| plan);
    let mut settings = text[..text.len() - plan.len()].to_owned();
    let mut plan = plan.to_owned();
    for _ in 0..[0, 1, 1, 1, 1, 2, 2, 3][rng.usize(..8)] {
        let changed = match rng.usize(..10) {
            0 => {
                settings += &setting(optimizer, rng).unwrap_or_default();
                None
            }
            1..5 => respelled(&plan, rng),
            _ => database
                .workbench
                .with(optimizer.settings(), |cx, bench| {
                    Writer { cx, rng }.reshaped(read(cx, bench, &plan)?)
                })
                .unwrap_or_default(),
        };
        plan = changed.unwrap_or(plan);
    }
    settings + &plan
}

fn setting(optimizer: &Optimizer, rng: &mut Rng) -> Option<String> {
    let declared = optimizer.rule_sets().into_iter().flat_map(|set| set.settings).collect_vec();
    let info = pick(rng, &declared)?;
    let value = match info.default {
        Setting::Bool(default) => (!default).to_string(),
        Setting::Int(_) | Setting::Float(_) => rng.usize(0..5).to_string(),
        _ => pick(rng, info.choices)?.to_owned(),
    };
    Some(format!("SET {} = {value}; ", info.name))
}

/// One word becomes another of its kind, or one table another.
fn respelled(plan: &str, rng: &mut Rng) -> Option<String> {
    let words = WORD.find_iter(plan).collect_vec();
    let is_column = |word: &str| word.split_once('.').is_some_and(|it| NAMES.contains(&it.0));
    (0..words.len()).find_map(|_| {
        let found = pick(rng, &words)?;
        let new = match found.as_str() {
            table if NAMES.contains(&table) => {
                let other = pick(rng, &NAMES).filter(|it| !plan.contains(&format!("Scan {it}")))?;
                let plan = plan.replace(&format!("Scan {table}"), &format!("Scan {other}"));
                let renamed = WORD.replace_all(&plan, |word: &regex::Captures| {
                    let column = word[0].strip_prefix(table).filter(|rest| rest.starts_with('.'));
                    column.map_or(word[0].to_owned(), |rest| format!("{other}{rest}"))
                });
                return Some(renamed.into_owned());
            }
            column if is_column(column) => {
                let other = pick(rng, &words).map(|it| it.as_str()).filter(|it| is_column(it));
                format!("{}.{}", &other.unwrap_or(column)[..1], pick(rng, &COLUMNS)?)
            }
            number if number.parse::<i64>().is_ok() => pick(rng, &NUMBERS)?.to_string(),
            word => {
                let family = FAMILIES.iter().find(|family| family.contains(&word))?;
                pick(rng, family)?.to_owned()
            }
        };
        Some(format!("{}{new}{}", &plan[..found.start()], &plan[found.end()..]))
    })
}

/// Writes new parts of a plan, over the columns that are in reach.
struct Writer<'a, 'c> {
    cx: &'c Cx<'a>,
    rng: &'c mut Rng,
}

impl<'a> Writer<'a, '_> {
    fn column(&mut self, cols: Cols<'a>, fits: fn(Type) -> bool) -> Option<String> {
        let cols = cols.iter().filter(|col| fits(self.cx.column_type(*col))).collect_vec();
        Some(print(self.cx, pick(self.rng, &cols)?))
    }

    fn number_column(&mut self, cols: Cols<'a>) -> Option<String> {
        self.column(cols, |ty| matches!(ty, Type::Int(_)))
    }

    fn any_column(&mut self, cols: Cols<'a>) -> Option<String> {
        self.column(cols, |ty| ty != Type::Token)
    }

    fn name(&mut self) -> String {
        format!("t{}", self.rng.usize(..1000))
    }

    fn number(&mut self, cols: Cols<'a>) -> Option<String> {
        let col = self.number_column(cols)?;
        let constant = pick(self.rng, &NUMBERS)?;
        Some(match self.rng.usize(..16) {
            0..3 => constant.to_string(),
            3 => format!("COALESCE({col}, {constant})"),
            4 => format!("({col} + {})", self.number(cols)?),
            5 => format!("(10 / {col})"),
            6 => format!("CASE WHEN {} THEN {col} ELSE {constant} END", self.test(cols)?),
            7 => format!("({col} + CAST(random() AS Int(64)))"),
            _ => col,
        })
    }

    fn test(&mut self, cols: Cols<'a>) -> Option<String> {
        let op = pick(self.rng, COMPARISONS)?;
        let constant = pick(self.rng, &NUMBERS)?;
        Some(match self.rng.usize(..16) {
            0 | 1 => format!("({} IS NULL)", self.any_column(cols)?),
            2 => format!("(NOT {})", self.test(cols)?),
            3 => format!("({} OR {})", self.test(cols)?, self.test(cols)?),
            4 => format!("({} AND {})", self.test(cols)?, self.test(cols)?),
            5 => format!("({} IN ({constant}, {}))", self.number(cols)?, self.number(cols)?),
            6 => {
                let text = self.column(cols, |ty| matches!(ty, Type::Text(_)))?;
                format!("({text} {op} {})", pick(self.rng, &WORDS)?)
            }
            7 if let Some(mark) = self.column(cols, |ty| ty == Type::Bool) => mark,
            7..12 => format!("({} {op} {constant})", self.number(cols)?),
            _ => format!("({} {op} {})", self.number_column(cols)?, self.number(cols)?),
        })
    }

    fn call(&mut self, cols: Cols<'a>) -> Option<String> {
        let name = self.name();
        let func = pick(self.rng, AGGREGATES)?;
        Some(match self.rng.usize(..10) {
            0 => format!("{name} := count()"),
            3 => format!(
                "{name} := count(DISTINCT {}, {})",
                self.any_column(cols)?,
                self.any_column(cols)?
            ),
            4 => {
                let col = self.number_column(cols)?;
                format!(
                    "{name} := {}({col}) ORDER [{col}]",
                    pick(self.rng, &["first_value", "last_value"])?
                )
            }
            1 => format!("{name} := {func}(DISTINCT {})", self.number_column(cols)?),
            2 => format!("{name} := {func}({}) WHERE {}", self.number(cols)?, self.test(cols)?),
            _ => format!("{name} := {func}({})", self.number(cols)?),
        })
    }

    /// A new operator above `rel`. Only at the top may it hide columns.
    fn wrapped(&mut self, rel: Rel<'a>, whole: &str, reach: Cols<'a>, top: bool) -> Option<String> {
        let cols = rel.cols();
        let inner = print(self.cx, rel);
        let table = pick(self.rng, &NAMES).filter(|it| !whole.contains(&format!("Scan {it}")));
        let key = self.any_column(cols)?;
        Some(match self.rng.usize(..if top { 12 } else { 10 }) {
            0..3 => format!("Filter [{}] ({inner})", self.test(reach)?),
            3 => {
                let skip = self.rng.usize(..2);
                let fetch = self.rng.usize(..4);
                format!(
                    "Limit {skip} {fetch} [{}] ({inner})",
                    if self.rng.bool() { &key } else { "" }
                )
            }
            4 => format!("Project [{} := {}] ({inner})", self.name(), self.number(reach)?),
            5 => {
                let mentioned = |col: &String| top || whole.replacen(&inner, "", 1).contains(col);
                let keys = cols.iter().map(|col| print(self.cx, col)).filter(mentioned).join(", ");
                Some(format!("Aggregate Single [{keys}] [] ({inner})"))
                    .filter(|_| !keys.is_empty())?
            }
            6 => format!("Window [{key}] [] [{}] ({inner})", self.call(cols)?),
            7..10 => {
                let table = table?;
                let kind = pick(self.rng, JOINS)?;
                let on = format!(
                    "{} = {table}.{}",
                    self.number_column(cols)?,
                    pick(self.rng, &COLUMNS[..3])?
                );
                format!("Join {kind} [{on}] ({inner}) (Scan {table})")
            }
            _ => {
                let keys = if self.rng.usize(..4) == 0 { "" } else { &key };
                format!("Aggregate Single [{keys}] [{}] ({inner})", self.call(cols)?)
            }
        })
    }

    fn parts(&self, expr: Expr<'a>) -> Vec<Expr<'a>> {
        let inputs = expr_inputs(self.cx, expr).iter().flat_map(|input| self.parts(*input));
        [expr].into_iter().chain(inputs).collect()
    }

    /// `rel` with one more item in a list of its own, or a new expression.
    fn refilled(&mut self, rel: Rel<'a>, reach: Cols<'a>) -> Option<String> {
        let text = print(self.cx, rel);
        let added = |nth: usize, item: String| {
            let at = text.match_indices('[').nth(nth)?.0 + 1;
            let comma = if text[at..].starts_with(']') { "" } else { ", " };
            Some(format!("{}{item}{comma}{}", &text[..at], &text[at..]))
        };
        match (*rel.op(), self.rng.usize(..3)) {
            (RelOp::Filter(_) | RelOp::Join(_) | RelOp::Apply(_), 0) => added(0, self.test(reach)?),
            (RelOp::Aggregate(_), 1) => added(1, self.call(reach)?),
            (RelOp::Aggregate(_) | RelOp::Window(_), 0)
            | (RelOp::Limit(_) | RelOp::Output(_), _) => {
                added(0, self.any_column(rel.inputs()[0].cols())?)
            }
            (RelOp::Window(it), 1) => added(1, self.any_column(it.input.cols())?),
            _ => {
                let all =
                    rel_exprs(self.cx, rel).iter().flat_map(|it| self.parts(*it)).collect_vec();
                let old = pick(self.rng, &all)?;
                let new =
                    if old.ty() == Type::Bool { self.test(reach) } else { self.number(reach) };
                let old = print(self.cx, old);
                let new = new?;
                // The same change in every place keeps what a rule needs to be equal.
                Some(text.replacen(&old, &new, if self.rng.bool() { 1 } else { 2 }))
            }
        }
    }

    fn reshaped(&mut self, plan: Rel<'a>) -> Option<String> {
        let cx = self.cx;
        let whole = print(self.cx, plan);
        let all = plan.nodes().collect_vec();
        (0..4).find_map(|_| {
            let rel = pick(self.rng, &all)?;
            let given = Cols::union_of(cx, rel.inputs().iter().map(|input| input.cols()));
            let new = match self.rng.usize(..8) {
                0 => print(cx, pick(self.rng, rel.inputs())?),
                1..4 if !matches!(rel.op(), RelOp::Output(_)) => {
                    self.wrapped(rel, &whole, rel.cols().union(cx, rel.outer()), rel == plan)?
                }
                _ => self.refilled(rel, given.union(cx, rel.outer()))?,
            };
            Some(whole.replacen(&print(cx, rel), &new, 1))
        })
    }
}
