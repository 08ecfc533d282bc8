//! Plans made by hand, over a session's tables and functions: what a verifier needs of the executor.

use std::cell::RefCell;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, ScalarValue, internal_datafusion_err};
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::WindowFrame;
use foldhash::HashMap;
use itertools::Itertools;
use weir_lowering::functions::{Callable, Functions, placeholder_aggregate};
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
        let bench = Bench { workbench: self, functions, assumed: Default::default() };
        Ok(work(&Cx::new(&arena, &bench.functions, settings), &bench))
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
        let operators = Lowering::new(cx, &self.functions, &self.workbench.sources)
            .output(plan, (0..).map(|at| format!("c{at}")))?;
        let tasks = self.workbench.tasks.clone();
        self.literals(cx, &datafusion::physical_plan::collect(operators, tasks).await?)
    }

    /// An aggregate of these lists of arguments, taken in order.
    pub fn aggregate<'a>(&self, cx: &Cx<'a>, func: Func<'a>, rows: &Rows<'a>) -> Result<Expr<'a>> {
        let func = match self.functions.callable(func) {
            Callable::Window { .. } => self.functions.by_name(cx, func.name(), func.0.params)?,
            _ => func,
        };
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

    /// An aggregate as a window function with SQL's default frame. Another function stays as it is.
    pub fn windowed<'a>(&self, cx: &Cx<'a>, func: Func<'a>, ordered: bool) -> Result<Func<'a>> {
        let Callable::Aggregate { udf, .. } = self.functions.callable(func) else {
            return Ok(func);
        };
        let frame = WindowFrame::new(ordered.then_some(false));
        self.functions.window(cx, &udf.into(), func.0.params, frame, false)
    }
}
