//! Plans made by hand, over a session's tables and functions: what a verifier needs of the executor.

use std::cell::RefCell;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, ScalarValue, internal_datafusion_err};
use datafusion::execution::{SessionState, TaskContext};

use foldhash::HashMap;
use itertools::Itertools;
use weir_lowering::added::Operators;
use weir_lowering::functions::{Functions, placeholder_aggregate};
use weir_lowering::lower::Lowering;
use weir_lowering::source::Source;
use weir_plan::{Arena, Catalog, Cx, Expr, Func, Rel, Settings, Table, TableFacts, Type};

/// Some small tables, as they were when [`Session::workbench`](crate::Session::workbench) made it.
pub struct Workbench {
    pub(crate) state: SessionState,
    pub(crate) tasks: Arc<TaskContext>,
    pub(crate) sources: Vec<Arc<Source>>,
    /// The rows of each source.
    pub(crate) contents: Vec<Vec<RecordBatch>>,
}

/// A workbench within one query. As a catalog, it lets plan notation name the tables.
pub struct Bench<'w> {
    workbench: &'w Workbench,
    functions: Functions<'w>,
    /// The operators of other crates that it can run.
    pub operators: Arc<Operators>,
    /// The types of columns that no table has, for reading notation.
    pub assumed: RefCell<HashMap<String, Type>>,
}

/// Each value is a literal.
pub type Rows<'a> = Vec<Vec<Expr<'a>>>;

impl Workbench {
    /// Does some work with a new context, whose functions are the real ones.
    pub fn with<T>(
        &self,
        settings: &Settings,
        work: impl for<'a> FnOnce(&Cx<'a>, &'a Bench<'a>) -> T,
    ) -> Result<T> {
        let arena = Arena::default();
        let functions = Functions::new(&self.state)?;
        let operators = Operators::of(&self.state);
        let bench = Bench { workbench: self, functions, operators, assumed: Default::default() };
        let mut cx = Cx::new(&arena, &bench.functions, settings);
        cx.operators = bench.operators.infos();
        Ok(work(&cx, &bench))
    }
}

impl Catalog for Bench<'_> {
    fn table(&self, name: &str) -> Option<(Table<'_>, Vec<Type>)> {
        let source = self.workbench.sources.iter().find(|source| source.name() == name)?;
        let types = source.schema.fields().iter().map(|it| self.functions.ty(it.data_type()));
        Some((source.table(), types.collect()))
    }

    fn type_of(&self, column: &str) -> Option<Type> {
        self.assumed.borrow().get(column.split('#').next()?).copied()
    }
}

impl Bench<'_> {
    fn literals<'a>(&self, cx: &Cx<'a>, batches: &[RecordBatch]) -> Result<Rows<'a>> {
        let rows =
            batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |at| (batch, at)));
        rows.map(|(batch, at)| {
            let values = batch.columns().iter().map(|it| ScalarValue::try_from_array(it, at));
            values.map_ok(|value| self.functions.literal(cx, &value)).collect()
        })
        .collect()
    }

    /// All the rows of a table.
    pub fn rows_of<'a>(&self, cx: &Cx<'a>, table: Table) -> Result<Rows<'a>> {
        let at = self.workbench.sources.iter().position(|source| source.table() == table);
        let at = at.ok_or_else(|| internal_datafusion_err!("{table:?} is not on the bench"))?;
        self.literals(cx, &self.workbench.contents[at])
    }

    /// The rows of a physical plan under an `Output`.
    pub async fn run<'a>(&self, cx: &Cx<'a>, plan: Rel<'a>) -> Result<Rows<'a>> {
        let mut lowering = Lowering::new(cx, &self.functions, &self.workbench.sources);
        let operators = lowering.output(plan, (0..).map(|at| format!("c{at}")))?;
        for scan in lowering.pending {
            scan.plan(&self.workbench.state).await?;
        }
        let tasks = self.workbench.tasks.clone();
        self.literals(cx, &datafusion::physical_plan::collect(operators, tasks).await?)
    }

    /// An aggregate of these lists of arguments, taken in order.
    pub fn aggregate<'a>(&self, cx: &Cx<'a>, func: Func<'a>, rows: &Rows<'a>) -> Result<Expr<'a>> {
        let plain = cx.evaluator.with_frame(cx, func, None);
        let func = plain.map_err(|error| internal_datafusion_err!("{error}"))?;
        let mut state =
            placeholder_aggregate(&self.functions, func, false, &[])?.create_accumulator()?;
        for row in rows {
            let args = row.iter().map(|arg| self.functions.constant(cx, *arg)?.to_array());
            if row.is_empty() {
                state.update_batch(&[ScalarValue::from(true).to_array()?])?
            } else {
                state.update_batch(&args.collect::<Result<Vec<_>>>()?)?
            }
        }
        Ok(self.functions.literal(cx, &state.evaluate()?))
    }
}
