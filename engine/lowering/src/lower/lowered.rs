//! An operator that has been lowered, with where its columns are.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::physical_expr::{PhysicalExprRef, PhysicalSortExpr, expressions};
use itertools::Itertools;
use weir_kernels::operator::Plan;
use weir_kernels::operators::projected;
use weir_plan::{Col, Cols, Key};

/// A DataFusion operator, and which of Weir's columns it gives.
pub struct Lowered {
    /// The operator. Each of its partitions is one stream.
    pub plan: Plan,
    /// The column at each position of its output. A partial aggregate's state may take several.
    pub cols: Vec<Col>,
}

impl Lowered {
    pub(super) fn at(&self, position: usize) -> (PhysicalExprRef, String) {
        let name = self.plan.properties().eq_properties.schema().field(position).name();
        (Arc::new(expressions::Column::new(name, position)), name.clone())
    }

    pub(super) fn positions(&self, col: Col) -> impl Iterator<Item = usize> + '_ {
        self.cols.iter().positions(move |other| *other == col)
    }

    /// The expression that reads a column of its output.
    pub fn column(&self, col: Col) -> Result<PhysicalExprRef> {
        self.position(col).map(|at| self.at(at).0)
    }

    /// The position of a column in its output.
    pub fn position(&self, col: Col) -> Result<usize> {
        self.positions(col)
            .next()
            .ok_or_else(|| internal_datafusion_err!("{col:?} was not carried this far"))
    }

    pub(super) fn kept(&self, needed: Cols) -> Vec<usize> {
        self.cols.iter().positions(|col| needed.contains(*col)).collect()
    }

    pub(super) fn selected(self, positions: &[usize]) -> Result<Self> {
        if positions.iter().copied().eq(0..self.cols.len()) {
            return Ok(self);
        }
        let plan = projected(positions.iter().map(|&at| self.at(at)), self.plan.clone())?;
        Ok(Self { plan, cols: positions.iter().map(|&at| self.cols[at]).collect() })
    }

    /// Exactly these columns, in this order.
    pub fn arranged(self, cols: impl IntoIterator<Item = Col>) -> Result<Self> {
        let positions = cols.into_iter().flat_map(|col| self.positions(col)).collect_vec();
        self.selected(&positions)
    }

    /// Sort keys, as DataFusion has them.
    pub fn ordering(&self, keys: &[Key]) -> Result<Vec<PhysicalSortExpr>> {
        keys.iter()
            .map(|key| {
                Ok(PhysicalSortExpr::new(
                    self.column(key.col)?,
                    SortOptions::new(key.descending, key.nulls_first),
                ))
            })
            .collect()
    }

    /// An operator over this one that gives the same columns.
    pub fn with(self, plan: impl FnOnce(Plan) -> Result<Plan>) -> Result<Self> {
        Ok(Self { plan: plan(self.plan)?, cols: self.cols })
    }
}
