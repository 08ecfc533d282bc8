//! The tests that a scan makes: on the range of a row group, on a dictionary, or on rows.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::PhysicalExprRef;
use itertools::Itertools;
use weir_kernels::batch::{batch, reinterpreted, true_rows};
use weir_kernels::operators::{RuntimeFilter, TopNThreshold};

use super::column::Decoded;
use super::rle::pack;

/// A comparison with a constant, which can rule out a row group by its range.
pub type Bound = (Operator, ScalarValue);

pub struct Test {
    /// The positions, among the scan's columns, of those in `schema`.
    pub columns: Vec<usize>,
    pub schema: SchemaRef,
    pub expr: PhysicalExprRef,
    pub bounds: Vec<Bound>,
    /// The runtime filter that it probes, if it is such a test. Those may be left out.
    pub keys: Option<Arc<RuntimeFilter>>,
    /// The threshold that it applies, if it is such a test.
    pub threshold: Option<Arc<TopNThreshold>>,
    /// It can fail or is volatile, so it runs last, and on rows rather than on a dictionary.
    pub risky: bool,
}

/// The columns of a file as those of its table.
pub(super) fn typed(
    schema: &SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let columns = columns
        .into_iter()
        .zip(schema.fields())
        .map(|(column, field)| reinterpreted(column, field.data_type()));
    batch(schema, columns.try_collect()?, rows)
}

impl Test {
    fn holds(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<BooleanBuffer> {
        let truths = self.expr.evaluate(&typed(&self.schema, columns, rows)?)?.into_array(rows)?;
        Ok(true_rows(truths.as_boolean()))
    }

    /// Whether the least and greatest value of its column show that no row passes.
    pub(super) fn excludes(&self, least: &ScalarValue, greatest: &ScalarValue) -> bool {
        // A range says nothing of NaN.
        if least.is_null()
            || greatest.is_null()
            || least.data_type().is_floating()
            || least.data_type() != *self.schema.field(0).data_type()
        {
            return false;
        }
        let keys = self.keys.as_ref().and_then(|keys| keys.range(&least.data_type()));
        keys.is_some_and(|(low, high)| *greatest < low || *least > high)
            || self.bounds.iter().any(|(op, value)| match op {
                Operator::Eq => value < least || value > greatest,
                Operator::Lt => least >= value,
                Operator::LtEq => least > value,
                Operator::Gt => greatest <= value,
                Operator::GtEq => greatest < value,
                _ => false,
            })
    }
}

/// What one stream has learned about a test.
pub(super) struct Trial {
    pub test: usize,
    pub seen: f64,
    pub passed: f64,
    /// Its verdict on each entry of this row group's dictionary, and on NULL. `None` if it failed there.
    pub verdicts: Option<Option<(Vec<bool>, bool)>>,
}

impl Trial {
    pub fn share(&self) -> f64 {
        if self.seen == 0.0 { 0.0 } else { self.passed / self.seen }
    }

    pub fn run(
        &mut self,
        test: &Test,
        mut columns: Vec<Decoded>,
        rows: usize,
        group_rows: usize,
    ) -> Result<BooleanBuffer> {
        if let [Decoded::Coded(dictionary, codes)] = &mut columns[..]
            && !test.risky
            && (self.verdicts.is_some() || dictionary.len() * 2 <= group_rows)
        {
            let on_dictionary = || {
                let on_null =
                    test.holds(vec![new_null_array(dictionary.data_type(), 1)], 1).ok()?;
                Some((
                    test.holds(vec![dictionary.clone()], dictionary.len()).ok()?.iter().collect(),
                    on_null.value(0),
                ))
            };
            if let Some((verdicts, on_null)) = self.verdicts.get_or_insert_with(on_dictionary) {
                let verdicts: &[bool] = verdicts;
                let all: &[u32] = codes.values();
                let passes = pack(all, |code| verdicts[code as usize]);
                return Ok(codes.nulls().map_or(passes.clone(), |nulls| {
                    if *on_null { &passes | &!nulls.inner() } else { &passes & nulls.inner() }
                }));
            }
        }
        test.holds(columns.into_iter().map(Decoded::into_array).try_collect()?, rows)
    }
}
