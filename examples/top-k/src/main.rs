//! The `weir` command with two operators more. `rules/top_k.rules` declares them.

mod heaps;

use std::sync::Arc;

use compiled::{HeapTopK, TopK};
use heaps::HeapsExec;
use weir::datafusion::error::Result;
use weir::{Lowered, Operator, Program, Reference, Row, Site};

weir::rules!("rules");

struct RunTopK;

impl Operator for RunTopK {
    type Node<'a> = HeapTopK<'a>;

    fn execute<'a>(&self, node: HeapTopK<'a>, site: &mut Site<'a, '_, '_>) -> Result<Lowered> {
        let input = site.input(node.input)?;
        let partition =
            node.partition.iter().map(|col| input.position(col)).collect::<Result<_>>()?;
        let order = input.ordering(node.order)?;
        let cols = [&input.cols[..], &[node.rank]].concat();
        let heaps =
            HeapsExec::new(input.plan, partition, order, node.rows as usize, site.schema(&cols));
        Ok(Lowered { plan: Arc::new(heaps), cols })
    }
}

struct MeaningOfTopK;

impl Operator for MeaningOfTopK {
    type Node<'a> = TopK<'a>;

    fn meaning<'a>(&self, node: TopK<'a>, plain: &mut dyn Reference<'a>) -> Result<Vec<Row<'a>>> {
        let rows = plain.rows(node.input)?;
        let mut kept = Vec::new();
        for group in plain.groups(rows, node.partition)? {
            for (rank, mut row) in (1..=node.rows).zip(plain.sorted(group, node.order)?) {
                let cx = plain.cx();
                row.insert(node.rank, compiled::from_whole(cx, rank, cx.column_type(node.rank)));
                kept.push(row);
            }
        }
        Ok(kept)
    }
}

fn program() -> Program {
    Program::default().rules(&RULES).operator(RunTopK).operator(MeaningOfTopK)
}

fn main() {
    program().main()
}

#[test]
fn examples() {
    weir::check_examples(&RULES);
}

#[test]
fn the_rules_are_sound() {
    program().verify();
}
