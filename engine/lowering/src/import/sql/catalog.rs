//! The binder's questions about tables.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::catalog::TableFunctionArgs;
use datafusion::common::{Result, ScalarValue, internal_datafusion_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr as df;
use datafusion::logical_expr::{LogicalPlan, TableSource};
use itertools::Itertools;
use weir_plan::Expr;
use weir_sql::build::Rows;
use weir_sql::{Catalog, Found, Table, TableName, refuse};

use super::engine::{SqlEngine, TableCall};
use super::error::binding_error;
use super::query::Resolved;

impl<'a> SqlEngine<'a, '_> {
    fn scan(&self, source: &Arc<dyn TableSource>, keys: &[Vec<usize>]) -> Result<Table<'a>> {
        let cx = self.cx;
        let mut importer = self.importer.borrow_mut();
        let table = (importer.tables)(source)
            .ok_or_else(|| internal_datafusion_err!("a table was not looked up"))?;
        let schema = source.schema();
        let (rel, cols) = importer.table_scan(table, schema.fields());
        self.scanned.borrow_mut().push((cols, schema));
        Ok(Table {
            rows: Rows::new(rel),
            columns: cols.iter().map(|col| (cx.column_name(*col), *col)).collect(),
            keys: keys.iter().map(|key| key.iter().map(|at| cols[*at]).collect()).collect(),
        })
    }

    fn imported(&self, plan: &LogicalPlan) -> Result<Table<'a>> {
        let relation = self.importer.borrow_mut().whole(plan)?;
        let names = plan.schema().fields().iter().map(|field| self.cx.text(field.name()));
        Ok(Table {
            columns: names.zip(relation.scope.cols()).collect(),
            rows: relation.rows,
            keys: Vec::new(),
        })
    }

    /// A call is made once, when the statement is checked, so that its table can be looked up like any other.
    fn called(&self, name: &str, args: &[Expr<'a>]) -> Result<Option<Table<'a>>> {
        let Some(state) = self.functions.session.as_any().downcast_ref::<SessionState>() else {
            return Ok(None);
        };
        let Some(function) = state.table_functions().get(name) else { return Ok(None) };
        let argument = |arg: &Expr<'a>| match self.functions.constant(self.cx, *arg)? {
            // The forms that DataFusion's own table functions take.
            value if let DataType::Timestamp(_, zone) = value.data_type() => {
                value.cast_to(&DataType::Timestamp(TimeUnit::Nanosecond, zone))
            }
            value if value.data_type().is_signed_integer() => value.cast_to(&DataType::Int64),
            ScalarValue::Utf8View(text) => Ok(ScalarValue::Utf8(text)),
            value => Ok(value),
        };
        let args: Vec<_> = args.iter().map(argument).try_collect()?;
        let source = match self
            .query
            .notes
            .tables
            .iter()
            .find(|call| call.name == name && call.args == args)
        {
            Some(known) => known.source.clone(),
            None => {
                let exprs = args.iter().cloned().map(df::lit).collect_vec();
                provider_as_source(
                    function
                        .create_table_provider_with_args(TableFunctionArgs::new(&exprs, state))?,
                )
            }
        };
        if let Some(plan) = source.get_logical_plan() {
            self.notes.borrow_mut().plans.push(plan.clone().into_owned());
        }
        self.notes.borrow_mut().tables.push(TableCall {
            name: name.to_owned(),
            args,
            source: source.clone(),
        });
        source
            .get_logical_plan()
            .map_or_else(|| self.scan(&source, &[]), |plan| self.imported(&plan))
            .map(Some)
    }
}

impl<'a> Catalog<'a> for SqlEngine<'a, '_> {
    fn table(&self, name: &TableName) -> weir_sql::Result<Found<'a, '_>> {
        let found = match self.query.tables.get(name) {
            Some(Resolved::Table(source, keys)) => self.scan(source, keys).map(Found::Table),
            Some(Resolved::Part(plan)) => self.imported(plan).map(Found::Table),
            Some(Resolved::Planned(plan)) => self.imported(plan).map(Found::Planned),
            Some(Resolved::View(view, names)) => Ok(Found::View(view, names)),
            Some(Resolved::Missing(reason)) => return refuse!("{reason}"),
            None => return refuse!("there is no table `{}`", name.parts.join(".")),
        };
        found.map_err(binding_error)
    }

    fn table_function(&self, name: &str, args: &[Expr<'a>]) -> weir_sql::Result<Option<Table<'a>>> {
        self.called(name, args).map_err(binding_error)
    }

    fn changed_table(&self) -> weir_sql::Result<Table<'a>> {
        match self.query.target.as_ref().and_then(|target| target.rows.as_ref()) {
            Some(rows) => self.imported(rows).map_err(binding_error),
            None => refuse!("only a stored table can be changed"),
        }
    }

    fn default_value(
        &self,
        rows: &mut Rows<'a>,
        column: usize,
    ) -> weir_sql::Result<Option<Expr<'a>>> {
        let default =
            self.query.target.as_ref().and_then(|it| {
                it.source.as_ref()?.get_column_default(it.schema.field(column).name())
            });
        default
            .map(|default| self.importer.borrow_mut().standalone(rows, default))
            .transpose()
            .map_err(binding_error)
    }
}
