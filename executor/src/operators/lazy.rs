//! AND, OR and COALESCE that evaluate an operand only for the rows that those before it leave open.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{and_kleene, is_null, kernels::zip::zip, or_kleene};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprRef};
use itertools::Itertools;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LazyKind {
    And,
    Or,
    Coalesce,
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

impl PhysicalExpr for Lazy {
    fn data_type(&self, schema: &Schema) -> Result<DataType> {
        self.args[0].data_type(schema)
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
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
                (LazyKind::Coalesce, ColumnarValue::Scalar(value)) => {
                    zip(&open, &value.to_scalar()?, &result)?
                }
                (LazyKind::Coalesce, ColumnarValue::Array(values)) => zip(&open, &values, &result)?,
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
