//! Window functions for the forms that DataFusion's refuse. Each holds its whole partition.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use datafusion::arrow::compute::{filter, interleave, partition};
use datafusion::arrow::datatypes::{Field, FieldRef, Int64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{PartitionEvaluator, Signature, Volatility, WindowUDFImpl};
use datafusion::physical_plan::udaf::AggregateFunctionExpr;
use itertools::Itertools;

static ANY: LazyLock<Signature> = LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));

/// `lag` or `lead` of a value, a BIGINT offset and a default of the value's type, which may all be columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shift {
    /// Whether it is `lead`.
    pub forward: bool,
}

impl WindowUDFImpl for Shift {
    fn name(&self) -> &str {
        if self.forward { "lead_by_column" } else { "lag_by_column" }
    }

    fn signature(&self) -> &Signature {
        &ANY
    }

    fn partition_evaluator(
        &self,
        _: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(*self))
    }

    fn field(&self, args: WindowUDFFieldArgs) -> Result<FieldRef> {
        Ok(Field::new(args.name(), args.input_fields()[0].data_type().clone(), true).into())
    }
}

impl PartitionEvaluator for Shift {
    fn evaluate_all(&mut self, args: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let null = datafusion::arrow::array::new_null_array(args[0].data_type(), 1);
        // The position of each result among the values, the defaults and the NULL.
        let source = |(row, offset): (usize, Option<i64>)| {
            let Some(offset) = offset else { return (2, 0) };
            let step = if self.forward { offset } else { offset.saturating_neg() };
            row.checked_add_signed(step as isize)
                .filter(|other| *other < rows)
                .map_or((1, row), |other| (0, other))
        };
        let sources =
            args[1].as_primitive::<Int64Type>().iter().enumerate().map(source).collect_vec();
        Ok(interleave(&[&args[0], &args[2], &null], &sources)?)
    }
}

/// The rows that are left out of each frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Excluded {
    /// The current row.
    pub own: bool,
    /// The other rows that tie with it.
    pub peers: bool,
}

/// Any aggregate over any frame, computed anew for each row. After the aggregate's own arguments
/// comes one that says whether a row counts.
#[derive(Clone, Debug)]
pub struct Reframed {
    pub call: Arc<AggregateFunctionExpr>,
    pub excluded: Excluded,
}

impl PartialEq for Reframed {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.call, &other.call) && self.excluded == other.excluded
    }
}

impl Eq for Reframed {}

impl std::hash::Hash for Reframed {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.call).hash(state);
    }
}

impl WindowUDFImpl for Reframed {
    fn name(&self) -> &str {
        "reframed"
    }

    fn signature(&self) -> &Signature {
        &ANY
    }

    fn partition_evaluator(
        &self,
        args: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(Frames {
            function: self.clone(),
            args: args.input_exprs().len(),
            row: 0,
            ties: Vec::new(),
        }))
    }

    fn field(&self, args: WindowUDFFieldArgs) -> Result<FieldRef> {
        Ok(Field::new(args.name(), self.call.field().data_type().clone(), true).into())
    }
}

#[derive(Debug)]
struct Frames {
    function: Reframed,
    args: usize,
    /// DataFusion asks for the rows of a partition in turn, and does not say which it is at.
    row: usize,
    /// The runs of rows that tie, from the current row's on, with that one last.
    ties: Vec<Range<usize>>,
}

impl PartitionEvaluator for Frames {
    fn uses_window_frame(&self) -> bool {
        true
    }

    /// The sort keys come after the arguments.
    fn evaluate(&mut self, columns: &[ArrayRef], frame: &Range<usize>) -> Result<ScalarValue> {
        let (args, keys) = columns.split_at(self.args);
        let (values, counts) = args.split_at(self.args - 1);
        let row = self.row;
        self.row += 1;
        if row == 0 {
            let whole = 0..counts[0].len();
            self.ties = if keys.is_empty() { vec![whole] } else { partition(keys)?.ranges() };
            self.ties.reverse();
        }
        self.ties.pop_if(|ties| ties.end <= row);
        let ties = self.ties.last().cloned().unwrap_or_default();
        let Excluded { own, peers } = self.function.excluded;
        let counts = counts[0].as_boolean();
        let is_kept = |other: usize| {
            let is_excluded = if other == row { own } else { peers && ties.contains(&other) };
            !is_excluded && counts.is_valid(other) && counts.value(other)
        };
        let frame = frame.start..frame.end.max(frame.start);
        let kept: BooleanArray = frame.clone().map(is_kept).collect_vec().into();
        let mut accumulator = self.function.call.create_accumulator()?;
        if kept.true_count() > 0 {
            let values: Vec<_> = values
                .iter()
                .map(|column| filter(&column.slice(frame.start, frame.len()), &kept))
                .try_collect()?;
            accumulator.update_batch(&values)?;
        }
        accumulator.evaluate()
    }
}
