//! AND, OR, COALESCE and CASE, whose operands can fail only for the rows that those before leave open.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{and_kleene, is_null, not, or_kleene};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprRef};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use itertools::Itertools;

use super::select::select;
use crate::batch::true_rows;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LazyKind {
    And,
    /// An AND for which NULL is as good as FALSE.
    Filter,
    Or,
    Coalesce,
    /// Its operands are the last resort, and then each test and result. They must be cheap.
    Case,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Lazy {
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
    let mut open = BooleanBuffer::new_set(batch.num_rows());
    let mut branches = Vec::new();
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

/// The values for the `open` rows, and anything for the others.
fn for_rows(arg: &PhysicalExprRef, batch: &RecordBatch, open: &BooleanArray) -> Result<ArrayRef> {
    // A column or constant cannot fail, and is cheaper whole than picked out and put back.
    let trivial = arg.children().is_empty() && !arg.is_volatile_node();
    let values = if trivial { arg.evaluate(batch) } else { arg.evaluate_selection(batch, open) };
    values?.into_array(batch.num_rows())
}

fn coalesce(args: &[PhysicalExprRef], batch: &RecordBatch) -> Result<ArrayRef> {
    let mut result = args[0].evaluate(batch)?.into_array(batch.num_rows())?;
    for arg in &args[1..] {
        let open = is_null(&result)?;
        if !open.has_true() {
            break;
        }
        result = select(open.values(), &for_rows(arg, batch, &open)?, &result)?;
    }
    Ok(result)
}

impl Lazy {
    /// The operands have no order, so one that fails is tried again after the others, which may
    /// decide the row that it failed for.
    fn connected(&self, batch: &RecordBatch) -> Result<ArrayRef> {
        let is_or = self.kind == LazyKind::Or;
        let mut open = BooleanArray::new(BooleanBuffer::new_set(batch.num_rows()), None);
        let mut result = if is_or { not(&open)? } else { open.clone() };
        let mut waiting: VecDeque<_> = self.args.iter().collect();
        let mut failed_in_a_row = 0;
        while let Some(arg) = waiting.pop_front().filter(|_| open.has_true()) {
            let next = match for_rows(arg, batch, &open) {
                Ok(next) => next,
                Err(_) if failed_in_a_row < waiting.len() && !is_volatile(arg) => {
                    failed_in_a_row += 1;
                    waiting.push_back(arg);
                    continue;
                }
                Err(error) => return Err(error),
            };
            failed_in_a_row = 0;
            let combine = if is_or { or_kleene } else { and_kleene };
            result = combine(&result, next.as_boolean())?;
            let undecided = match self.kind {
                LazyKind::Or => !&true_rows(&result),
                LazyKind::Filter => true_rows(&result),
                _ => !&true_rows(&not(&result)?),
            };
            open = BooleanArray::new(undecided, None);
        }
        Ok(Arc::new(result))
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
        let values = match self.kind {
            LazyKind::Case => case(&self.args, batch),
            LazyKind::Coalesce => coalesce(&self.args, batch),
            LazyKind::And | LazyKind::Filter | LazyKind::Or => self.connected(batch),
        };
        values.map(ColumnarValue::Array)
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
