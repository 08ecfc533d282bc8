//! AND, OR, COALESCE and CASE, whose operands can fail only for the rows that those before leave open.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{and_kleene, is_null, or_kleene};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprRef};
use itertools::Itertools;

use super::select::select;
use super::true_rows;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LazyKind {
    And,
    Or,
    Coalesce,
    /// Its operands are the last resort, and then each test and result. They must be cheap.
    Case,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Lazy {
    pub kind: LazyKind,
    pub args: Vec<PhysicalExprRef>,
}

impl fmt::Display for Lazy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({})", self.kind, self.args.iter().join(", "))
    }
}

/// Computing all rows costs less than picking some out, so only an overflow makes it do that.
fn case(args: &[PhysicalExprRef], batch: &RecordBatch) -> Result<ArrayRef> {
    let values = |arg: &PhysicalExprRef, rows: &BooleanBuffer| {
        let only_those = |_| arg.evaluate_selection(batch, &BooleanArray::new(rows.clone(), None));
        arg.evaluate(batch).or_else(only_those)?.into_array(batch.num_rows())
    };
    let (mut open, mut branches) = (BooleanBuffer::new_set(batch.num_rows()), Vec::new());
    for [test, then] in args[1..].as_chunks().0 {
        let taken = &true_rows(values(test, &open)?.as_boolean()) & &open;
        if taken.count_set_bits() > 0 {
            open = &open & &!&taken;
            branches.push((values(then, &taken)?, taken));
        }
    }
    branches
        .iter()
        .try_fold(values(&args[0], &open)?, |rest, (then, taken)| select(taken, then, &rest))
}

impl PhysicalExpr for Lazy {
    fn data_type(&self, schema: &Schema) -> Result<DataType> {
        self.args[0].data_type(schema)
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        if self.kind == LazyKind::Case {
            return case(&self.args, batch).map(ColumnarValue::Array);
        }
        let mut result = self.args[0].evaluate(batch)?.into_array(batch.num_rows())?;
        for arg in &self.args[1..] {
            let open = match self.kind {
                LazyKind::Coalesce => is_null(&result)?,
                _ => {
                    let truths = result.as_boolean();
                    let undecided = if self.kind == LazyKind::And {
                        truths.values().clone()
                    } else {
                        !truths.values()
                    };
                    BooleanArray::new(
                        truths
                            .nulls()
                            .map_or(undecided.clone(), |nulls| &undecided | &!nulls.inner()),
                        None,
                    )
                }
            };
            if !open.has_true() {
                break;
            }
            // A column or constant cannot fail, and is cheaper whole than picked out and put back.
            let trivial = arg.children().is_empty() && !arg.is_volatile_node();
            let next =
                if trivial { arg.evaluate(batch)? } else { arg.evaluate_selection(batch, &open)? };
            result = match (self.kind, next) {
                (LazyKind::Coalesce, next) => {
                    select(open.values(), &next.into_array(batch.num_rows())?, &result)?
                }
                (kind, next) => {
                    let combine = if kind == LazyKind::And { and_kleene } else { or_kleene };
                    Arc::new(combine(
                        result.as_boolean(),
                        next.into_array(batch.num_rows())?.as_boolean(),
                    )?)
                }
            };
        }
        Ok(ColumnarValue::Array(result))
    }

    fn children(&self) -> Vec<&PhysicalExprRef> {
        self.args.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, args: Vec<PhysicalExprRef>) -> Result<PhysicalExprRef> {
        Ok(Arc::new(Self { kind: self.kind, args }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
