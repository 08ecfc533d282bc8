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

use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{
    CreateMemoryTable, CreateView, DdlStatement, DropTable, DropView, LogicalPlan,
};
use datafusion::physical_plan::execute_stream;
use weir_kernels::operator::Plan;

use weir_sql::sqlparser::ast::ObjectName;
use weir_storage::{Draft, Handle, StoredTable, Transaction};

pub(crate) use self::show::text_rows;
use crate::binding;
use crate::grammar::{Clauses, Command, Statement};
use crate::namespace::Namespace;
use crate::planner::Planner;
use crate::statements::Text;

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
    async fn run_rows(&self, statement: Statement, text: &Text<'_>) -> Result<Outcome> {
        let delegated = |plan| Outcome::Delegated(Box::new(plan));
        match statement {
            Statement::Into(table) => return self.create(*table, Clauses::default(), text).await,
            // The grammar of stored tables has taken each form that is supported.
            Statement::CreateAs { .. } => return Ok(Outcome::Elsewhere),
            Statement::CreateView(view, names) => {
                return self.create_view(*view, names, text).await;
            }
            Statement::Insert(mut insert) => {
                let table =
                    binding::provider(self.state, &self.reference(insert.table.clone())?).await?;
                let Some(table) = table.downcast_ref::<Handle>() else {
                    return text.plan(Statement::Insert(insert)).await.map(delegated);
                };
                let partitions = std::mem::take(&mut insert.partitions);
                self.insert_rows(table, &text.insertion(*insert).await?, &partitions).await?
            }
            Statement::Change(name, partitions, change) => {
                let table = binding::provider(self.state, &self.reference(name.clone())?).await?;
                let Some(table) = table.downcast_ref::<Handle>() else {
                    return text
                        .plan(Statement::Change(name, partitions, change))
                        .await
                        .map(delegated);
                };
                self.change_rows(table, *change, &partitions, text).await?
            }
            Statement::Explain { .. } | Statement::Query(_) | Statement::CopyTo { .. } => {
                return text.plan(statement).await.map(delegated);
            }
            Statement::Prepare { .. } | Statement::Execute { .. } | Statement::Deallocate(_) => {
                return internal_err!("the session keeps prepared statements");
            }
        }
        Ok(Outcome::Done(None))
    }

    pub async fn run(&self, command: Command, text: &Text<'_>) -> Result<Outcome> {
        match command {
            Command::Rows(statement) => return self.run_rows(statement, text).await,
            Command::Create(table, clauses) => return self.create(*table, *clauses, text).await,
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
        binding::reference_to(self.state, &name)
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

    pub async fn query(&self, query: &LogicalPlan) -> Result<SendableRecordBatchStream> {
        execute_stream(self.planner.plan(self.state, query, None).await?, self.tasks.clone())
    }
}

fn not_storable(name: &TableReference) -> datafusion::common::DataFusionError {
    plan_datafusion_err!("`{name}` cannot be stored: stored tables have a name without a schema")
}
