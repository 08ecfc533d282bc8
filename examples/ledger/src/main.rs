//! The `weir` command with a table `ledger`, which answers some aggregates by itself.

mod ledger;

use std::sync::Arc;

use compiled::LedgerTotals;
use ledger::Ledger;
use weir::datafusion::arrow::array::RecordBatch;
use weir::datafusion::arrow::compute::cast;
use weir::datafusion::datasource::memory::MemorySourceConfig;
use weir::datafusion::error::Result;
use weir::plan::{Cx, Table};
use weir::{Lowered, Operator, Program, Site};

weir::rules!("rules");

fn ledger_of(table: Table<'_>) -> Option<&Ledger> {
    table.0.provider()?.downcast_ref()
}

fn is_ledger(_: &Cx, table: Table) -> bool {
    ledger_of(table).is_some()
}

struct ReadTotals;

impl Operator for ReadTotals {
    type Node<'a> = LedgerTotals<'a>;

    fn execute<'a>(&self, node: LedgerTotals<'a>, site: &mut Site<'a, '_, '_>) -> Result<Lowered> {
        let totals = &ledger_of(node.table).expect("the rule requires a ledger").totals;
        let cols: Vec<_> = node.cols.iter().map(|slot| slot.col).collect();
        let schema = site.schema(&cols);
        let columns = node
            .cols
            .iter()
            .zip(schema.fields())
            .map(|(slot, field)| cast(totals.column(slot.index as usize), field.data_type()));
        let rows = RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?;
        Ok(Lowered { plan: MemorySourceConfig::try_new_exec(&[vec![rows]], schema, None)?, cols })
    }
}

fn program() -> Result<Program> {
    let entries: Vec<_> = (0..100).map(|entry| (entry % 3, entry * 10)).collect();
    let ledger = Arc::new(Ledger::new(&entries)?);
    Ok(Program::default().rules(&RULES).operator(ReadTotals).table("ledger", ledger))
}

fn main() -> Result<()> {
    program()?.main()
}

#[test]
fn examples() {
    use weir::plan::Type;
    use weir::plan::sample::{SampleCatalog, SampleTable};

    let ledger = SampleTable::new("ledger", 1_000_000)
        .column("account", Type::Int(64), 1000, 0.0)
        .column("cents", Type::Int(64), 100_000, 0.0)
        .provided_by(Ledger::new(&[]).unwrap());
    let mut catalog = SampleCatalog::default();
    catalog.0.push(ledger);
    weir::check_examples_with(&RULES, &catalog);
}

#[test]
fn the_rule_is_sound() {
    program().unwrap().verify();
}
