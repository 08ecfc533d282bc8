//! Unique and foreign keys. Rules rely on them, so every write that could break one checks it.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::{Column, JoinType, Result, exec_err, plan_err};
use datafusion::functions_aggregate::count::count_all;
use datafusion::logical_expr as df;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use futures::TryStreamExt;
use itertools::Itertools;
use weir_formats::parquet::plain_scan;
use weir_storage::{BadRow, Draft, ForeignKey, Run, Schedule, Snapshot, StoredTable, Transaction};

use super::write::{Origin, refusal};
use super::{Commands, draft_of, layout};
use crate::grammar::Clauses;

/// The foreign keys that refer to a table, each with its own.
pub(super) fn referrers<'t>(
    tables: &'t Snapshot,
    parent: &str,
) -> impl Iterator<Item = (&'t StoredTable, &'t ForeignKey)> {
    let keys = tables.values().flat_map(|child| {
        child.entry.definition.foreign_keys.iter().map(move |key| (&**child, key))
    });
    keys.filter(move |(_, key)| key.parent == parent)
}

fn check_keeps_rows(parent: &Draft) -> Result<()> {
    match Schedule::of(&parent.definition, &parent.schema)?.and_then(|schedule| schedule.start) {
        Some(_) => {
            plan_err!("a foreign key cannot refer to `{}`, whose partitions expire", parent.name)
        }
        None => Ok(()),
    }
}

/// Refuses to let the clock drop rows that others refer to.
pub(super) fn check_lasting(tables: &Snapshot, table: &Draft) -> Result<()> {
    referrers(tables, &table.name).next().map_or(Ok(()), |_| check_keeps_rows(table))
}

/// The values of a key that have no NULL, in some runs.
struct Values {
    rows: LogicalPlanBuilder,
    columns: Vec<Column>,
}

impl Values {
    fn of<'r>(
        transaction: &Transaction,
        name: &str,
        schema: &SchemaRef,
        runs: impl IntoIterator<Item = &'r Run>,
        key: &[usize],
    ) -> Result<Self> {
        let opened: Vec<_> = runs.into_iter().map(|run| transaction.open(run)).try_collect()?;
        let groups = opened.iter().flat_map(|groups| groups.iter().cloned()).collect();
        let columns =
            key.iter().map(|at| Column::new(Some(name), schema.field(*at).name())).collect_vec();
        let values = columns.iter().cloned().map(Expr::from);
        let rows = plain_scan(name.into(), schema.clone(), groups)?.project(values.clone())?;
        Ok(Self {
            rows: values.map(Expr::is_not_null).try_fold(rows, LogicalPlanBuilder::filter)?,
            columns,
        })
    }

    fn repeated(&self) -> Result<LogicalPlanBuilder> {
        let values = self.columns.iter().cloned().map(Expr::from);
        let copies = "copies of the key";
        self.rows
            .clone()
            .aggregate(values.clone(), [count_all().alias(copies)])?
            .filter(df::ident(copies).gt(df::lit(1)))?
            .project(values)
    }

    fn joined(&self, kind: JoinType, other: Self) -> Result<LogicalPlanBuilder> {
        self.rows.clone().join(
            other.rows.build()?,
            kind,
            (self.columns.clone(), other.columns),
            None,
        )
    }
}

fn shown(values: &RecordBatch) -> String {
    values
        .columns()
        .iter()
        .map(|value| format!("`{}`", array_value_to_string(value, 0).unwrap_or_default()))
        .join(", ")
}

impl Commands<'_> {
    pub(super) fn declare_keys(
        &self,
        transaction: &Transaction,
        table: &mut Draft,
        clauses: &Clauses,
    ) -> Result<()> {
        table.definition.unique_keys =
            clauses.unique_keys.iter().map(|key| layout::positions(table, key)).try_collect()?;
        for (columns, parent, key) in &clauses.foreign_keys {
            let name = self.stored_name(parent.clone())?;
            let other =
                (name != table.name).then(|| draft_of(transaction, &name, "table")).transpose()?;
            let parent = other.as_ref().unwrap_or(table);
            let columns = layout::positions(table, columns)?;
            let mut unique = parent
                .definition
                .unique_keys
                .iter()
                .chain(parent.definition.aggregate.then_some(&parent.definition.key));
            let key = if key.is_empty() {
                unique.clone().next().cloned().unwrap_or_default()
            } else {
                layout::positions(parent, key)?
            };
            let types = |table: &Draft, columns: &[usize]| {
                columns.iter().map(|at| table.schema.field(*at).data_type().clone()).collect_vec()
            };
            let in_sql = |table: &Draft, columns: &[usize]| {
                columns.iter().map(|at| table.type_name(*at)).join(", ")
            };
            if !unique.any(|it| it.iter().sorted().eq(key.iter().sorted())) {
                return plan_err!(
                    "a foreign key must refer to a primary or unique key of `{name}`"
                );
            } else if types(table, &columns) != types(parent, &key) {
                return plan_err!(
                    "a foreign key of ({}) cannot refer to a key of ({})",
                    in_sql(table, &columns),
                    in_sql(parent, &key)
                );
            }
            check_keeps_rows(parent)?;
            table.definition.foreign_keys.push(ForeignKey { columns, parent: name, key });
        }
        Ok(())
    }

    async fn first_row(&self, rows: LogicalPlanBuilder) -> Result<Option<RecordBatch>> {
        let batches: Vec<_> =
            self.query(&rows.limit(0, Some(1))?.build()?).await?.try_collect().await?;
        Ok(batches.into_iter().find(|batch| batch.num_rows() > 0))
    }

    /// Checks the keys of a table to which these runs have just been added.
    pub(super) async fn check_added(
        &self,
        transaction: &Transaction,
        table: &Draft,
        added: &[Run],
        origin: &dyn Origin,
    ) -> Result<()> {
        if added.is_empty() {
            return Ok(());
        }
        let all = || table.partitions.iter().flat_map(|partition| &partition.runs);
        let (new, mut checks) =
            (|key| Values::of(transaction, "new", &table.schema, added, key), Vec::new());
        for key in &table.definition.unique_keys {
            let files: foldhash::HashSet<_> = added.iter().map(|run| run.file).collect();
            let old = Values::of(
                transaction,
                "old",
                &table.schema,
                all().filter(|run| !files.contains(&run.file)),
                key,
            )?;
            let problem = "would be in the unique key twice".to_owned();
            checks.push((key, new(key)?.repeated()?, problem.clone()));
            checks.push((key, new(key)?.joined(JoinType::LeftSemi, old)?, problem));
        }
        for ForeignKey { columns, parent, key } in &table.definition.foreign_keys {
            let parents = match transaction.tables.get(parent).filter(|_| *parent != table.name) {
                Some(other) => Values::of(transaction, "parent", &other.schema, other.runs(), key)?,
                None => Values::of(transaction, "parent", &table.schema, all(), key)?,
            };
            checks.push((
                columns,
                new(columns)?.joined(JoinType::LeftAnti, parents)?,
                format!("breaks a foreign key: it is not in `{parent}`"),
            ));
        }
        for (columns, offenders, problem) in checks {
            let Some(values) = self.first_row(offenders).await? else { continue };
            let problem = format!("{} {problem}", shown(&values));
            return match origin.find(columns, &values) {
                Some(row) => Err(refusal(
                    origin,
                    &table.schema,
                    BadRow { row, columns: columns.clone(), problem },
                )),
                None => exec_err!(
                    "in `{}` ({}), {problem}",
                    table.name,
                    columns.iter().map(|at| table.schema.field(*at).name()).join(", ")
                ),
            };
        }
        Ok(())
    }

    /// Checks the foreign keys that refer to a table from which rows have gone.
    pub(super) async fn check_referrers(
        &self,
        transaction: &Transaction,
        name: &str,
    ) -> Result<()> {
        let parent = transaction.table(name)?;
        for (child, key) in referrers(&transaction.tables, name).collect_vec() {
            let parents =
                Values::of(transaction, "parent", &parent.schema, parent.runs(), &key.key)?;
            let orphans =
                Values::of(transaction, "child", &child.schema, child.runs(), &key.columns)?
                    .joined(JoinType::LeftAnti, parents)?;
            if let Some(values) = self.first_row(orphans).await? {
                return exec_err!(
                    "{} cannot go from `{name}`: a foreign key of `{}` refers to it",
                    shown(&values),
                    child.name
                );
            }
        }
        Ok(())
    }
}
