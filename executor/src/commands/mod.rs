//! The statements that change or show stored tables. Each is one transaction.

mod alter;
mod change;
mod create;
mod keys;
mod layout;
mod load;
mod rows;
mod show;
mod write;

use std::sync::Arc;

use datafusion::common::{Result, TableReference, internal_err, plan_datafusion_err, plan_err};
use datafusion::datasource::source_as_provider;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{
    CreateMemoryTable, CreateView, DdlStatement, DropTable, DropView, LogicalPlan,
};
use datafusion::physical_plan::execute_stream;
use weir_kernels::operator::Plan;
use weir_lowering::import::planning_error;
use weir_sql::TableName;
use weir_sql::sqlparser::ast::ObjectName;
use weir_storage::{Draft, Handle, StoredTable, Transaction};

pub(crate) use self::rows::Context;
pub(crate) use self::show::text_rows;
use crate::binding;
use crate::grammar::Command;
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
    /// DataFusion is to run this plan.
    Delegated(Box<LogicalPlan>),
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
    pub async fn run(&self, command: Command, sql: &str, context: &Context) -> Result<Outcome> {
        let delegated = |plan| Outcome::Delegated(Box::new(plan));
        match command {
            Command::Create(table, clauses) => {
                return self.create(*table, *clauses, sql, context).await;
            }
            Command::CreateView(view, names) => {
                return self.create_view(*view, names, sql, context).await;
            }
            Command::Insert(mut insert) => {
                let partitions = std::mem::take(&mut insert.partitions);
                let insert = self.insertion(*insert, context).await?;
                match source_as_provider(&insert.target)?.downcast_ref::<Handle>() {
                    Some(table) => self.insert_rows(table, &insert, &partitions).await?,
                    None if partitions.is_empty() => {
                        return Ok(delegated(LogicalPlan::Dml(insert)));
                    }
                    None => {
                        return plan_err!(
                            "PARTITION takes a stored table, which `{}` is not",
                            insert.table_name
                        );
                    }
                }
            }
            Command::Change(name, partitions, change) => {
                let table = binding::provider(self.state, &self.reference(name)?).await?;
                let Some(table) = table.downcast_ref::<Handle>() else {
                    return Ok(Outcome::Elsewhere);
                };
                self.change_rows(table, *change, &partitions, context).await?
            }
            Command::Explain { prefix, inner } => {
                return self.explanation(&prefix, *inner, context).await.map(delegated);
            }
            Command::Query(_) | Command::CopyTo { .. } => {
                return self.plan_of(command, context).await.map(delegated);
            }
            Command::Prepare { .. } | Command::Execute { .. } | Command::Deallocate(_) => {
                return internal_err!("the session keeps prepared statements");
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
        }
        Ok(Outcome::Done(None))
    }

    /// Runs a statement that DataFusion has bound.
    pub async fn run_bound(&self, plan: &LogicalPlan) -> Result<Outcome> {
        let stored = |name| {
            self.own_name(name).filter(|name| self.namespace.store.snapshot().contains_key(*name))
        };
        match plan {
            // Weir parses these itself, unless they have a form that it does not know.
            LogicalPlan::Ddl(
                DdlStatement::CreateMemoryTable(CreateMemoryTable { name, .. })
                | DdlStatement::CreateView(CreateView { name, .. }),
            ) if self.own_name(name).is_some() => {
                return plan_err!("this form of CREATE is not supported");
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

            _ => return Ok(Outcome::Elsewhere),
        }
        Ok(Outcome::Done(None))
    }

    fn reference(&self, name: ObjectName) -> Result<TableReference> {
        binding::reference(
            &TableName::of(&name, &[], &binding::options(self.state)).map_err(planning_error)?,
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
