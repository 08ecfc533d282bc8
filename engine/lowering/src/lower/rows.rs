//! Operators that make rows: from constants, for each grouping set, or from lists.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::physical_plan::unnest::{ListUnnest, UnnestExec};
use itertools::Itertools;
use weir_kernels::batch::batch;
use weir_kernels::operators;
use weir_plan::{Col, Cols};

use super::Lowering;
use super::lowered::Lowered;
use crate::functions::Callable;

impl<'a> Lowering<'a, '_> {
    pub(super) fn values(&self, values: weir_plan::Values<'a>) -> Result<Lowered> {
        let schema = self.schema(values.cols);
        let mut batches = Vec::new();
        if !values.rows.is_empty() {
            let column = |at: usize| {
                let cells: Vec<_> = values
                    .rows
                    .iter()
                    .map(|row| self.functions.constant(self.cx, row[at]))
                    .try_collect()?;
                ScalarValue::iter_to_array(cells)
            };
            batches.push(batch(
                &schema,
                (0..values.cols.len()).map(column).try_collect()?,
                values.rows.len(),
            )?);
        }
        Ok(Lowered {
            plan: MemorySourceConfig::try_new_exec(&[batches], schema, None)?,
            cols: values.cols.to_vec(),
        })
    }

    pub(super) fn repeat(
        &mut self,
        repeat: weir_plan::Repeat<'a>,
        needed: Cols<'a>,
        below: Cols<'a>,
    ) -> Result<Lowered> {
        let cx = self.cx;
        let input = self.lower(repeat.input, below)?;
        let kept = input.kept(needed);
        let scalars = self.scalars(&input);
        let set = |set: &weir_plan::Grouping<'a>| {
            let null = |key: &weir_plan::Def<'a>| cx.literal(weir_plan::Value::Null, key.expr.ty());
            let keys = repeat
                .keys
                .iter()
                .map(|key| if set.keys.contains(key.col) { key.expr } else { null(key) });
            let added = keys
                .chain([cx.literal(weir_plan::Value::Int(set.id), cx.column_type(repeat.id))])
                .map(|expr| scalars.expr(expr));
            kept.iter().map(|&at| Ok(input.at(at).0)).chain(added).collect::<Result<Vec<_>>>()
        };
        let added = repeat.keys.iter().map(|key| key.col).chain([repeat.id]).collect_vec();
        let (schema, cols) = self.extended(&input, &kept, &added);
        Ok(Lowered {
            plan: operators::repeat(
                repeat.sets.iter().map(set).try_collect()?,
                schema,
                input.plan.clone(),
            ),
            cols,
        })
    }

    /// The schema and columns of some positions of an input, followed by new columns.
    pub(super) fn extended(
        &self,
        input: &Lowered,
        kept: &[usize],
        added: &[Col],
    ) -> (SchemaRef, Vec<Col>) {
        let schema = input.plan.schema();
        let fields = kept
            .iter()
            .map(|&at| schema.field(at).clone())
            .chain(added.iter().map(|col| self.field(*col)));
        (
            Arc::new(Schema::new(fields.collect_vec())),
            kept.iter().map(|&at| input.cols[at]).chain(added.iter().copied()).collect(),
        )
    }

    pub(super) fn unnest(
        &mut self,
        unnest: weir_plan::Unnest<'a>,
        needed: Cols<'a>,
        below: Cols<'a>,
    ) -> Result<Lowered> {
        let Callable::Unnest { depths, options } = self.functions.callable(unnest.func) else {
            return internal_err!("not an unnest");
        };
        let input = self.lower(unnest.input, below)?;
        let kept = input.kept(needed);
        let (schema, cols) = self.extended(&input, &kept, unnest.cols);
        let positions = kept
            .iter()
            .copied()
            .chain(unnest.args.iter().flat_map(|arg| input.positions(*arg).take(1)))
            .collect_vec();
        let lists = (kept.len()..).zip(&depths).filter_map(|(at, depth)| {
            Some(ListUnnest { index_in_input_schema: at, depth: (*depth)? })
        });
        let structs =
            (kept.len()..).zip(&depths).filter(|(_, depth)| depth.is_none()).map(|(at, _)| at);
        let plan = UnnestExec::new(
            input.selected(&positions)?.plan,
            lists.collect(),
            structs.collect(),
            schema,
            options,
        )?;
        Ok(Lowered { plan: Arc::new(plan), cols })
    }
}
