//! The examples under rules, as logical plans to start from.

use itertools::Itertools;
use weir_optimizer::Optimizer;
use weir_plan::examples::{is_plan, is_sql, settings_and_plan};
use weir_plan::sample::{SampleCatalog, SampleEvaluator};
use weir_plan::{
    Aggregate, Arena, Catalog, Compare, Comparison, Cx, Filter, Join, Rel, RelOp, Scan, Step,
    parse, print,
};
use weir_sql::example::{Declared, SqlExample};

/// The sample table `t`, which is made only if an example reads it.
const TYPED_TABLE: &str = "CREATE TABLE t (k BIGINT NOT NULL, day DATE, price DECIMAL(10, 2), ratio DOUBLE, flag BOOLEAN); FROM t";

/// What the search starts from.
#[derive(Default)]
pub struct Seeds {
    /// Each example with the name of its rule.
    pub examples: Vec<(&'static str, String)>,
    /// The tables that examples declare, each under a name of its own.
    pub declared: Vec<Declared>,
}

impl Seeds {
    pub fn of(optimizer: &Optimizer) -> Self {
        let mut seeds = Self::default();
        for rule in optimizer.rules() {
            for example in rule.examples {
                let Ok((_, text)) = settings_and_plan(example.before) else { continue };
                let settings = &example.before[..example.before.len() - text.len()];
                let plan = if is_sql(text) {
                    seeds.of_sql(optimizer, text)
                } else {
                    of_notation(optimizer, text)
                };
                seeds.examples.extend(plan.map(|plan| (rule.key, format!("{settings}{plan}"))));
            }
        }
        if seeds.scans("t") {
            seeds
                .declared
                .extend(SqlExample::parse(TYPED_TABLE).into_iter().flat_map(|it| it.tables));
        }
        seeds
    }

    /// Whether an example reads the table of this name.
    pub fn scans(&self, table: &str) -> bool {
        let words = |text: &str| {
            text.split([' ', '\n', '(', ')'])
                .filter(|word| !word.is_empty())
                .tuple_windows()
                .any(|(word, name)| word == "Scan" && name == table)
        };
        self.examples.iter().any(|(_, text)| words(text))
    }

    fn of_sql(&mut self, optimizer: &Optimizer, text: &str) -> Option<String> {
        let mut example = SqlExample::parse(text).ok()?;
        for table in &mut example.tables {
            let is_taken = |table: &Declared| {
                SampleCatalog::default().table(&table.name).is_some()
                    || self.declared.iter().any(|other| other.name == table.name && other != table)
            };
            while is_taken(table) {
                table.name.push('_');
            }
            if !self.declared.contains(table) {
                self.declared.push(table.clone());
            }
        }
        let catalog = example.catalog();
        let arena = Arena::default();
        let cx = optimizer.context(&arena, &SampleEvaluator);
        Some(print(&cx, example.bind(&cx, &catalog).ok()?))
    }
}

fn of_notation(optimizer: &Optimizer, text: &str) -> Option<String> {
    let catalog = SampleCatalog::default();
    let arena = Arena::default();
    let cx = optimizer.context(&arena, &SampleEvaluator);
    let text = text.lines().map(str::trim).join(" ");
    Some(if is_plan(&text) {
        // One that does not parse here may read a table of the program's own.
        parse(&cx, &catalog, &text).map_or(text, |plan| print(&cx, logical(&cx, plan)))
    } else if text.contains("t.") {
        format!("Project [r := {text}] (Scan t)")
    } else if text.contains("b.") {
        format!("Project [r := {text}] (Join Inner [] (Scan a) (Scan b))")
    } else {
        format!("Project [r := {text}] (Scan a)")
    })
}

/// A logical plan from which the optimizer might make this one.
fn logical<'a>(cx: &Cx<'a>, rel: Rel<'a>) -> Rel<'a> {
    let rel = rel.map_inputs(cx, |input| logical(cx, input));
    let grouped =
        |keys, aggs, input| cx.rel(Aggregate { step: Step::Single, keys, aggs, input, by: None });
    match *rel.op() {
        RelOp::With(it) => cx.rel(weir_plan::With { optional: false, ..it }),
        RelOp::Either(it) => it.inlined,
        RelOp::PerRow(it) => {
            cx.rel(weir_plan::PerRow { domain: grouped(it.keys, &[], it.domain), ..it })
        }
        op if op.is_logical() => rel,
        RelOp::TableScan(it) => {
            let scan = Scan { table: it.table, cols: it.cols, partitions: None, buckets: None };
            cx.rel(Filter { preds: it.preds, input: cx.rel(scan) })
        }
        RelOp::HashAgg(it)
            if matches!(it.input.op(), RelOp::Aggregate(_)) && it.step != Step::Single =>
        {
            it.input
        }
        RelOp::HashAgg(it) => grouped(it.keys, it.aggs, it.input),
        RelOp::SortAgg(it) => grouped(it.keys, it.aggs, it.input),
        RelOp::NestedLoopJoin(it) => {
            cx.rel(Join { kind: it.kind, on: it.on, left: it.left, right: it.right, hint: None })
        }
        op if let (Some(keyed), Some((kind, left, right))) = (op.as_keyed_join(), op.as_join()) => {
            let equal = |&(a, b): &(_, _)| {
                cx.expr(Compare { op: Comparison::Eq, a: cx.read(a), b: cx.read(b) })
            };
            let on = cx.collect(keyed.keys.iter().map(equal).chain(keyed.rest.iter().copied()));
            cx.rel(Join { kind, on, left, right, hint: None })
        }
        _ => rel.inputs().first().copied().unwrap_or(rel),
    }
}
