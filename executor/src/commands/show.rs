//! The SHOW statements about tables.

use std::sync::Arc;
use weir_sql::quoted;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::catalog::SchemaProvider;
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::sql::sqlparser::keywords::RESERVED_FOR_COLUMN_ALIAS;
use datafusion::sql::sqlparser::tokenizer::Token;
use itertools::Itertools;
use weir_kernels::operator::Plan;
use weir_lowering::placement::replicas;
use weir_storage::{Draft, Edge, Partition, Partitioning, StoredTable, groups};

use super::{Commands, Outcome, kind_of};
use crate::grammar::Show;
use crate::planner::QueryTables;
use crate::stored::{default_text, view_text};

pub(crate) fn text_rows<const N: usize>(names: [&str; N], rows: &[[String; N]]) -> Result<Plan> {
    let column = |at: usize| {
        Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row[at]))) as ArrayRef
    };
    let batch = RecordBatch::try_from_iter(names.into_iter().zip((0..N).map(column)))?;
    let schema = batch.schema();
    Ok(MemorySourceConfig::try_new_exec(&[vec![batch]], schema, None)?)
}

/// A name as SQL must have it.
fn identifier(name: &str) -> String {
    let reserved = matches!(Token::make_keyword(name), Token::Word(word) if RESERVED_FOR_COLUMN_ALIAS.contains(&word.keyword))
        || ["", "constraint", "primary", "unique", "foreign", "check", "if"].contains(&name);
    if reserved {
        format!("\"{name}\"")
    } else {
        datafusion::common::utils::quote_identifier(name).into_owned()
    }
}

fn column_list(table: &Draft, columns: &[usize]) -> String {
    format!("({})", columns.iter().map(|at| identifier(table.schema.field(*at).name())).join(", "))
}

fn range(table: &Draft, partition: &Partition) -> String {
    let end = |end: &Option<Edge>, open: &str| {
        end.as_ref().map_or(open.to_owned(), |end| quoted(&end.show(&table.partition_type()), '\''))
    };
    if partition.only_null {
        "NULL".to_owned()
    } else {
        format!("[({}), ({}))", end(&partition.low, "MINVALUE"), end(&partition.high, "MAXVALUE"))
    }
}

/// The rows of the fullest bucket over those of the average one.
fn skew(members: &[&StoredTable], buckets: usize) -> f64 {
    let mut rows = vec![0; buckets];
    members.iter().flat_map(|table| table.runs()).for_each(|run| rows[run.bucket] += run.rows);
    (rows.iter().max().map_or(0, |most| most * buckets as u64) as f64
        / rows.iter().sum::<u64>().max(1) as f64)
        .max(1.0)
}

/// Each node with the buckets that prefer it.
fn placement(group: &str, buckets: usize, copies: usize, nodes: &[String]) -> String {
    let held = (0..buckets)
        .flat_map(|bucket| {
            replicas(group, bucket, copies, nodes).into_iter().map(move |node| (node, bucket))
        })
        .into_group_map();
    nodes
        .iter()
        .enumerate()
        .map(|(at, node)| format!("{node}: [{}]", held.get(&at).into_iter().flatten().join(", ")))
        .join("; ")
}

impl Commands<'_> {
    pub(super) async fn show(&self, what: Show) -> Result<Outcome> {
        let tables = self.namespace.store.snapshot();
        let rows = match what {
            Show::Tables => {
                let row = |name: String| match tables.get(&name) {
                    Some(table) if table.is_plain_view() => {
                        [name, "view".to_owned(), String::new()]
                    }
                    Some(table) => [name, kind_of(table).to_owned(), table.rows().to_string()],
                    None => [name, "external".to_owned(), String::new()],
                };
                text_rows(
                    ["name", "kind", "stored_rows"],
                    &self.namespace.table_names().into_iter().map(row).collect_vec(),
                )
            }
            Show::Views => {
                let mut rows = Vec::new();
                for table in tables.values() {
                    let Some(view) =
                        table.entry.definition.view.as_ref().filter(|view| view.materialized)
                    else {
                        continue;
                    };
                    let fresh = self
                        .planner
                        .if_fresh(self.namespace, self.state, table, &mut QueryTables::default())
                        .await
                        .is_some();
                    rows.push([
                        table.name.clone(),
                        fresh.to_string(),
                        table.rows().to_string(),
                        view_text(self.state, view).await?,
                    ]);
                }
                text_rows(["name", "fresh", "stored_rows", "definition"], &rows)
            }
            Show::Groups => {
                let mut rows = Vec::new();
                let nodes = match self.planner.workers().await? {
                    Some(names) => names,
                    None => vec!["local".to_owned()],
                };
                for (name, members) in groups(&tables) {
                    let first = members[0].draft()?;
                    let buckets = first.definition.buckets;
                    let replicas = first.definition.replicas();
                    rows.push([
                        name.to_owned(),
                        members.iter().map(|table| &table.name).join(", "),
                        buckets.to_string(),
                        replicas.to_string(),
                        first
                            .definition
                            .bucket_columns
                            .iter()
                            .map(|at| first.type_name(*at))
                            .join(", "),
                        format!("{:.2}", skew(&members, buckets)),
                        placement(name, buckets, replicas, &nodes),
                    ]);
                }
                text_rows(
                    [
                        "GroupName",
                        "TableNames",
                        "BucketsNum",
                        "ReplicationNum",
                        "DistCols",
                        "BucketSkew",
                        "Placement",
                    ],
                    &rows,
                )
            }
            Show::Partitions(name) => {
                let name = self.stored_name(name)?;
                let table = tables
                    .get(&name)
                    .ok_or_else(|| plan_datafusion_err!("there is no stored table `{name}`"))?
                    .draft()?;
                let row = |it: &Partition| {
                    [
                        it.name.clone(),
                        range(&table, it),
                        it.buckets.to_string(),
                        it.runs.len().to_string(),
                        it.rows().to_string(),
                    ]
                };
                text_rows(
                    ["name", "range", "buckets", "runs", "stored_rows"],
                    &table.partitions.iter().map(row).collect_vec(),
                )
            }
            Show::Create(name) => {
                let Some(table) =
                    self.own_name(&self.reference(name)?).and_then(|name| tables.get(name))
                else {
                    return Ok(Outcome::Elsewhere);
                };
                let sql = match &table.entry.definition.view {
                    Some(view) => view_text(self.state, view).await?,
                    None => self.create_statement(&table.draft()?)?,
                };
                text_rows(["name", "definition"], &[[table.name.clone(), sql]])
            }
        };
        rows.map(|rows| Outcome::Done(Some(rows)))
    }

    /// A statement that makes an empty table like this one.
    fn create_statement(&self, table: &Draft) -> Result<String> {
        let definition = &table.definition;
        let mut elements = Vec::new();
        let comment = |text: &Option<String>| {
            text.as_deref().map(|text| format!("COMMENT {}", quoted(text, '\'')))
        };
        for (at, (field, column)) in
            table.schema.fields().iter().zip(&definition.columns).enumerate()
        {
            let options = [
                column.merge.as_deref().map(str::to_uppercase),
                (!field.is_nullable()).then(|| "NOT NULL".to_owned()),
                default_text(column)?.map(|value| format!("DEFAULT {value}")),
                comment(&column.comment),
            ];
            elements.push(
                [identifier(field.name()), table.type_name(at)]
                    .into_iter()
                    .chain(options.into_iter().flatten())
                    .join(" "),
            );
        }
        elements.extend(
            definition.unique_keys.iter().map(|key| format!("UNIQUE {}", column_list(table, key))),
        );
        for key in &definition.foreign_keys {
            let parent = self
                .namespace
                .store
                .snapshot()
                .get(&key.parent)
                .map(|parent| parent.draft())
                .transpose()?;
            let referred = parent.map(|parent| column_list(&parent, &key.key)).unwrap_or_default();
            elements.push(format!(
                "FOREIGN KEY {} REFERENCES {} {referred}",
                column_list(table, &key.columns),
                identifier(&key.parent)
            ));
        }
        let block = |items: Vec<String>| {
            format!("({}\n)", items.iter().map(|item| format!("\n  {item}")).join(","))
        };
        let partitioned = |Partitioning { column, unit }| match (
            unit,
            identifier(table.schema.field(column).name()),
        ) {
            (Some(unit), column) => format!(
                "PARTITION BY date_trunc('{}', {column})",
                format!("{unit:?}").to_lowercase()
            ),
            (None, column) => {
                let ranges = table.partitions.iter().map(|it| {
                    format!("PARTITION {} VALUES {}", identifier(&it.name), range(table, it))
                });
                format!("PARTITION BY RANGE ({column}) {}", block(ranges.collect()))
            }
        };

        let properties = definition
            .properties
            .iter()
            .map(|(name, value)| format!("{} = {}", quoted(name, '"'), quoted(value, '"')))
            .collect_vec();
        let clauses = [
            Some(format!("CREATE TABLE {} {}", identifier(&table.name), block(elements))),
            (!definition.key.is_empty()).then(|| {
                format!(
                    "{} KEY {}",
                    if definition.aggregate { "AGGREGATE" } else { "DUPLICATE" },
                    column_list(table, &definition.key)
                )
            }),
            comment(&definition.comment),
            definition.partitioning.map(partitioned),
            (!definition.bucket_columns.is_empty()).then(|| {
                format!(
                    "DISTRIBUTED BY HASH {} BUCKETS {}",
                    column_list(table, &definition.bucket_columns),
                    definition.buckets
                )
            }),
            (!properties.is_empty()).then(|| format!("PROPERTIES {}", block(properties))),
        ];
        Ok(clauses.into_iter().flatten().join("\n"))
    }
}
