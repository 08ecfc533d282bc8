//! The statements that change or show stored tables. Each is one transaction.

mod alter;
mod change;
mod create;
mod keys;
mod layout;
mod load;
mod show;
mod write;

use std::sync::Arc;

use datafusion::common::{Result, TableReference, internal_err, plan_datafusion_err, plan_err};
use datafusion::datasource::source_as_provider;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{DdlStatement, DropTable, DropView, LogicalPlan};
use datafusion::physical_plan::execute_stream;
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast::ObjectName;
use weir_kernels::operator::Plan;
use weir_storage::{Draft, Handle, StoredTable, Transaction};

pub(crate) use self::show::text_rows;
use crate::grammar::{Clauses, Command};
use crate::namespace::Namespace;
use crate::planner::Planner;

pub(crate) struct Commands<'s> {
    pub state: &'s SessionState,
    pub planner: &'s Planner,
    pub namespace: &'s Namespace,
    pub tasks: &'s Arc<TaskContext>,
}

pub(crate) enum Outcome {
    /// With the rows to show, if any.
    Done(Option<Plan>),
    /// It is about something that is not stored, and nothing was done.
    Elsewhere,
}

fn kind_of(table: &StoredTable) -> &'static str {
    match &table.entry.definition.view {
        None => "table",
        Some(view) if view.materialized => "materialized view",
        Some(_) => "view",
    }
}

/// A draft of something stored, which must be of this kind.
fn draft_of(transaction: &Transaction, name: &str, kind: &str) -> Result<Draft> {
    let table = transaction.table(name)?;
    if kind_of(table) != kind {
        return plan_err!("`{name}` is a {}, not a {kind}", kind_of(table));
    }
    table.draft()
}

impl Commands<'_> {
    pub async fn run(&self, command: Command, sql: &str) -> Result<Outcome> {
        match command {
            Command::Create(statement, clauses) => {
                match self.state.statement_to_plan(*statement).await? {
                    LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => {
                        return self.create(&table, *clauses, sql).await;
                    }
                    _ => return Ok(Outcome::Elsewhere),
                }
            }
            Command::Insert(statement, partitions) => {
                let LogicalPlan::Dml(insert) = self.state.statement_to_plan(*statement).await?
                else {
                    return internal_err!("an INSERT was bound as another statement");
                };
                let target = source_as_provider(&insert.target)?;
                let Some(table) = target.downcast_ref::<Handle>() else {
                    return plan_err!(
                        "PARTITION takes a stored table, which `{}` is not",
                        insert.table_name
                    );
                };
                self.change_rows(table, &insert, &partitions).await?
            }
            Command::Alter(name, change) => self.alter(&self.stored_name(name)?, change).await?,
            Command::Truncate(name, partitions) => {
                self.truncate(&self.stored_name(name)?, &partitions).await?
            }
            Command::DropMaterialized { name, if_exists } => {
                let name = self.stored_name(name)?;
                if !if_exists || self.namespace.store.snapshot().contains_key(&name) {
                    self.drop(&name, "materialized view").await?;
                }
            }
            Command::Refresh(name) => self.refresh(&self.stored_name(name)?).await?,
            Command::Load(load) => self.load(&self.stored_name(load.table.clone())?, &load).await?,
            Command::Show(what) => return self.show(what).await,
            Command::Sql(_) => return Ok(Outcome::Elsewhere),
        }
        Ok(Outcome::Done(None))
    }

    /// Runs a statement that DataFusion has bound.
    pub async fn run_bound(&self, plan: &LogicalPlan, sql: &str) -> Result<Outcome> {
        let stored = |name| {
            self.own_name(name).filter(|name| self.namespace.store.snapshot().contains_key(*name))
        };
        match plan {
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => {
                return self.create(table, Clauses::default(), sql).await;
            }
            LogicalPlan::Ddl(DdlStatement::CreateView(view)) => {
                return self.create_view(view, sql).await;
            }
            LogicalPlan::Ddl(DdlStatement::DropTable(DropTable { name, .. }))
                if let Some(name) = stored(name) =>
            {
                self.drop(name, "table").await?
            }
            LogicalPlan::Ddl(DdlStatement::DropView(DropView { name, .. }))
                if let Some(name) = stored(name) =>
            {
                self.drop(name, "view").await?
            }
            // DataFusion would drop this error, and say that there is no such table.
            LogicalPlan::Ddl(DdlStatement::DropTable(DropTable { name, .. }))
                if self.own_name(name).is_some_and(|name| self.namespace.is_data_file(name)) =>
            {
                return plan_err!(
                    "`{name}` is a file in the data folder, which DROP does not delete"
                );
            }
            LogicalPlan::Dml(change)
                if let Some(table) =
                    source_as_provider(&change.target)?.downcast_ref::<Handle>() =>
            {
                self.change_rows(table, change, &[]).await?
            }
            _ => return Ok(Outcome::Elsewhere),
        }
        Ok(Outcome::Done(None))
    }

    fn reference(&self, name: ObjectName) -> Result<TableReference> {
        object_name_to_table_reference(
            name,
            self.state.config_options().sql_parser.enable_ident_normalization,
        )
    }

    /// The bare name, if it is in the schema that has the stored tables.
    fn own_name<'n>(&self, name: &'n TableReference) -> Option<&'n str> {
        let schema = self.state.schema_for_ref(name.clone()).ok()?;
        schema.downcast_ref::<Namespace>().map(|_| name.table())
    }

    fn stored_name(&self, name: ObjectName) -> Result<String> {
        let name = self.reference(name)?;
        self.own_name(&name).map(str::to_owned).ok_or_else(|| not_storable(&name))
    }

    async fn begin(&self) -> Result<Transaction> {
        self.namespace.store.begin(self.state.config().target_partitions().max(1)).await
    }

    async fn query(&self, query: &LogicalPlan) -> Result<SendableRecordBatchStream> {
        execute_stream(self.planner.plan(self.state, query, None).await?, self.tasks.clone())
    }
}

fn not_storable(name: &TableReference) -> datafusion::common::DataFusionError {
    plan_datafusion_err!("`{name}` cannot be stored: stored tables have a name without a schema")
}
