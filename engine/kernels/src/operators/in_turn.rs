//! Runs the streams of its input one after another, so that only one holds memory at a time.

use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt};

use crate::batch::Batches;
use crate::operator::{Operator, Plan, Run, plan, unordered};

struct InTurn(Vec<Vec<usize>>);

impl Operator for InTurn {
    fn name(&self) -> &'static str {
        "PerBucketExec"
    }

    fn run(&self, Run { inputs, stream, context, .. }: Run) -> Result<Batches> {
        let input = inputs[0].clone();
        Ok(futures::stream::iter(self.0[stream].clone())
            .map(move |part| input.execute(part, context.clone()))
            .try_flatten()
            .boxed())
    }
}

/// Each stream gives the streams of the input that are listed for it, starting one when the last has ended.
pub fn in_turn(input: Plan, lists: Vec<Vec<usize>>) -> Plan {
    let properties = unordered(input.schema(), lists.len());
    plan(InTurn(lists), vec![input], properties)
}
