//! Sorts.

use std::sync::Arc;

use datafusion::common::{Result, internal_err};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use weir_plan::{Cols, Step};

use super::{Lowered, Lowering, gathered};
use crate::operators::{self, Plan};

impl<'a> Lowering<'a, '_> {
    pub(super) fn sort(&mut self, sort: weir_plan::Sort<'a>, needed: Cols<'a>) -> Result<Lowered> {
        let (input, limit) =
            (self.narrow(sort.input, needed)?, sort.limit.map(|limit| limit as usize));
        let Some(ordering) = LexOrdering::new(input.ordering(sort.keys)?) else {
            return internal_err!("a sort has no key");
        };
        input.with(|input| {
            let (keeps_none, limit) = (limit == Some(0), limit.map(|rows| rows.max(1)));
            let sorted: Plan = match sort.step {
                Step::Final => {
                    Arc::new(SortPreservingMergeExec::new(ordering, input).with_fetch(limit))
                        as Plan
                }
                step if sort.packed => operators::sort(
                    ordering,
                    if step == Step::Single { gathered(input) } else { input },
                ),
                Step::Single => {
                    Arc::new(SortExec::new(ordering, gathered(input)).with_fetch(limit))
                }
                _ => Arc::new(
                    SortExec::new(ordering, input)
                        .with_preserve_partitioning(true)
                        .with_fetch(limit),
                ),
            };
            // DataFusion's sort panics if it is itself to keep no rows.
            Ok(if keeps_none { Arc::new(LocalLimitExec::new(sorted, 0)) } else { sorted })
        })
    }
}
