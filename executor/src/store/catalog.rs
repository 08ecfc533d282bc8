//! The SQLite file that lists the tables. A change to it is what commits a statement.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::arrow::ipc::{reader::StreamReader, writer::StreamWriter};
use datafusion::common::{Result, exec_datafusion_err};
use rusqlite::{Connection, TransactionBehavior};

use super::folder::Runs;
use super::{Snapshot, StoredTable, step_done};

/// The version of the catalog, the runs and the bucket hash. Format 1 is this one without masks.
const FORMAT: i32 = 2;
const APPLICATION: i32 = i32::from_be_bytes(*b"Weir");

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

pub(super) struct Catalog {
    path: PathBuf,
    connection: Connection,
    runs: Arc<Runs>,
    tables: Arc<Snapshot>,
    /// SQLite's count of other connections' commits when `tables` was read.
    seen: Option<i64>,
}

/// As an Arrow IPC stream with no rows.
pub(crate) fn written_schema(schema: &Schema) -> Result<Vec<u8>> {
    Ok(StreamWriter::try_new(Vec::new(), schema)?.into_inner()?)
}

pub(crate) fn read_schema(bytes: &[u8]) -> Result<SchemaRef> {
    Ok(StreamReader::try_new(bytes, None)?.schema())
}

fn named<T>(path: &Path, outcome: Outcome<T>) -> Result<T> {
    outcome.map_err(|error| exec_datafusion_err!("{}: {error}", path.display()))
}

fn connect(path: &Path, durable: bool, has_runs: impl Fn() -> bool) -> Outcome<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(600))?;
    connection.execute_batch(if durable {
        "PRAGMA synchronous = EXTRA"
    } else {
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY"
    })?;
    let header = |connection: &Connection| {
        let all = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        connection.query_row(all, [], |row| <(i32, i32, i32)>::try_from(row))
    };
    if header(&connection)? == (0, 0, 0) {
        let first = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if header(&first)? == (0, 0, 0) {
            // A new catalog would have the next write delete them all.
            if has_runs() {
                return Err("the catalog is missing or empty, but the folder `runs` is not".into());
            }
            first.execute_batch(&format!(
                "PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT};
                 CREATE TABLE tables (name TEXT PRIMARY KEY, version INTEGER NOT NULL, schema BLOB NOT NULL, entry TEXT NOT NULL, profile TEXT NOT NULL);
                 CREATE INDEX versions ON tables (name, version)"
            ))?;
        }
        first.commit()?;
    }
    match header(&connection)? {
        (APPLICATION, 1..=FORMAT, _) => Ok(connection),
        (APPLICATION, other, _) => Err(format!(
            "it has format {other}, and this Weir reads up to format {FORMAT}: use a newer Weir"
        )
        .into()),
        _ => Err("it is not a Weir catalog".into()),
    }
}

impl Catalog {
    pub fn open(
        path: &Path,
        runs: Arc<Runs>,
        durable: bool,
        has_runs: impl Fn() -> bool,
    ) -> Result<Self> {
        let connection = named(path, connect(path, durable, has_runs))?;
        Ok(Self { path: path.to_owned(), connection, runs, tables: Arc::default(), seen: None })
    }

    /// All that is committed.
    pub fn read(&mut self) -> Result<Arc<Snapshot>> {
        let outcome = self.refresh();
        named(&self.path, outcome).map(|()| self.tables.clone())
    }

    fn refresh(&mut self) -> Outcome<()> {
        let commits = self
            .connection
            .prepare_cached("PRAGMA data_version")?
            .query_row([], |row| row.get(0))?;
        if self.seen == Some(commits) {
            return Ok(());
        }
        let (moment, mut tables) = (self.connection.transaction()?, Snapshot::new());
        for row in moment
            .prepare("SELECT name, version FROM tables")?
            .query_map([], |row| <(String, i64)>::try_from(row))?
        {
            let (name, version) = row?;
            let table = match self.tables.get(&name).filter(|known| known.version == version as u64)
            {
                Some(known) => known.clone(),
                None => {
                    let one = "SELECT schema, entry, profile FROM tables WHERE name = ?";
                    let (schema, entry, profile) = moment.query_row(one, [&name], |row| {
                        <(Vec<u8>, String, String)>::try_from(row)
                    })?;
                    let schema = read_schema(&schema)?;
                    Arc::new(StoredTable::new(
                        name.clone(),
                        version as u64,
                        schema,
                        serde_json::from_str(&entry)?,
                        profile.into(),
                        self.runs.clone(),
                    ))
                }
            };
            tables.insert(name, table);
        }
        (self.tables, self.seen) = (Arc::new(tables), Some(commits));
        Ok(())
    }

    /// Makes these the tables. The caller has the turn to write, and has read the catalog since.
    pub fn write(&mut self, tables: Arc<Snapshot>) -> Result<()> {
        let outcome = self.replace(&tables);
        match outcome {
            Ok(()) => self.tables = tables,
            Err(_) => self.seen = None,
        }
        named(&self.path, outcome)
    }

    fn replace(&mut self, tables: &Snapshot) -> Outcome<()> {
        let change = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        change.pragma_update(None, "user_version", FORMAT)?;
        for gone in self.tables.keys().filter(|name| !tables.contains_key(*name)) {
            change.execute("DELETE FROM tables WHERE name = ?", [gone])?;
            step_done();
        }
        for (name, table) in tables {
            if self.tables.get(name).is_none_or(|known| known.version != table.version) {
                let schema = written_schema(&table.schema)?;
                let row = (
                    name,
                    table.version as i64,
                    schema,
                    serde_json::to_string(&table.entry)?,
                    &*table.profile_text,
                );
                change.execute("INSERT OR REPLACE INTO tables VALUES (?, ?, ?, ?, ?)", row)?;
                step_done();
            }
        }
        Ok(change.commit()?)
    }
}
