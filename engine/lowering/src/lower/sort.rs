//! Sorts, and the shortlists below them.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::{Result, internal_err};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use weir_kernels::operator::Plan;
use weir_kernels::operators;
use weir_kernels::operators::TopNThreshold;
use weir_plan::{Cols, Shortlist, Step};

use super::lowered::Lowered;
use super::{Lowering, gathered};

impl<'a> Lowering<'a, '_> {
    pub(super) fn sort(&mut self, sort: weir_plan::Sort<'a>, needed: Cols<'a>) -> Result<Lowered> {
        let input = self.narrow(sort.input, needed)?;
        let limit = sort.limit.map(|limit| limit as usize);
        let Some(ordering) = LexOrdering::new(input.ordering(sort.keys)?) else {
            return internal_err!("a sort has no key");
        };
        // DataFusion's top-N drops rows by a comparison in which a NULL within a list is least.
        let is_nested = |key: &weir_plan::Key| self.field(key.col).data_type().is_nested();
        let sorts_all = !sort.packed && sort.keys.iter().any(is_nested);
        input.with(|input| {
            let limit = limit.map(|rows| rows.max(1)).filter(|_| !sorts_all);
            let sorted: Plan = match sort.step {
                Step::Final => {
                    Arc::new(SortPreservingMergeExec::new(ordering, input).with_fetch(limit))
                        as Plan
                }
                step if sort.packed => operators::sort(
                    ordering,
                    limit,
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
            // DataFusion's sort panics if it is itself to keep no rows, and Weir's may give too many.
            Ok(match sort.limit.filter(|rows| *rows == 0 || sort.packed || sorts_all) {
                Some(rows) => Arc::new(LocalLimitExec::new(sorted, rows as usize)),
                None => sorted,
            })
        })
    }

    pub(super) fn shortlist(&mut self, list: Shortlist<'a>, needed: Cols<'a>) -> Result<Lowered> {
        let order = SortOptions::new(list.key.descending, list.key.nulls_first);
        let threshold = Arc::new(TopNThreshold::new(order));
        self.thresholds.insert(list.id, threshold.clone());
        let input = self.narrow(list.input, needed)?;
        let operator = operators::Shortlist {
            partition: list
                .partition
                .iter()
                .map(|col| input.position(col))
                .collect::<Result<_>>()?,
            key: input.position(list.key.col)?,
            rows: list.rows as usize,
            threshold,
        };
        input.with(|input| Ok(operators::shortlist(operator, input)))
    }
}
