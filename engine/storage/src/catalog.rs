//! The SQLite file that lists the tables. A change to it is what commits a statement.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::common::{Result, exec_datafusion_err};
use rusqlite::{Connection, TransactionBehavior};
use twox_hash::XxHash64;
use weir_formats::version::Version;

use crate::files::{Runs, step_done};
use crate::table::{Snapshot, StoredTable};

/// The version of the catalog, the runs and the bucket hash. Format 2 is this one without checksums,
/// and format 1 also lacks masks.
const FORMAT: i32 = 4;
const FIRST_FORMAT_WITH_CHECKSUMS: i32 = 3;
/// A table of its own, so that a row that is lost from either shows.
const CREATE_CHECKSUMS: &str =
    "CREATE TABLE IF NOT EXISTS checksums (name TEXT PRIMARY KEY, checksum INTEGER NOT NULL)";
const APPLICATION: i32 = i32::from_be_bytes(*b"Weir");

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

pub(crate) struct Catalog {
    path: PathBuf,
    connection: Connection,
    durable: bool,
    /// The file as it was when last read or written. Another may have been restored in its place.
    file: Version,
    runs: Arc<Runs>,
    tables: Arc<Snapshot>,
    /// SQLite's count of other connections' commits when `tables` was read.
    seen: Option<i64>,
}

/// A row of `tables`.
struct Row {
    name: String,
    version: i64,
    schema: Vec<u8>,
    entry: String,
    profile: String,
}

impl Row {
    fn of(table: &StoredTable) -> Outcome<Self> {
        Ok(Self {
            name: table.name.clone(),
            version: table.version as i64,
            schema: written_schema(&table.schema)?,
            entry: serde_json::to_string(&table.entry)?,
            profile: table.profile_text.to_string(),
        })
    }

    fn read(connection: &Connection, name: &str, version: i64) -> Outcome<Self> {
        let query = "SELECT schema, entry, profile FROM tables WHERE name = ?";
        let (schema, entry, profile) = connection.query_row(query, [name], |row| row.try_into())?;
        Ok(Self { name: name.to_owned(), version, schema, entry, profile })
    }

    fn write(&self, connection: &Connection) -> Outcome<()> {
        let Self { name, version, schema, entry, profile } = self;
        let values = (name, version, schema, entry, profile);
        connection.execute("INSERT OR REPLACE INTO tables VALUES (?, ?, ?, ?, ?)", values)?;
        let checksum = (name, self.checksum());
        connection.execute("INSERT OR REPLACE INTO checksums VALUES (?, ?)", checksum)?;
        Ok(())
    }

    fn checksum(&self) -> i64 {
        let parts =
            [self.name.as_bytes(), &self.schema, self.entry.as_bytes(), self.profile.as_bytes()];
        parts.into_iter().fold(self.version as u64, XxHash64::oneshot) as i64
    }

    fn into_table(self, runs: Arc<Runs>) -> Outcome<StoredTable> {
        let schema = read_schema(&self.schema)?;
        let entry = serde_json::from_str(&self.entry)?;
        Ok(StoredTable::new(
            self.name,
            self.version as u64,
            schema,
            entry,
            self.profile.into(),
            runs,
        ))
    }
}

/// The checksum of each table's row. None for a format that has none.
fn checksums(connection: &Connection) -> Outcome<Option<HashMap<String, i64>>> {
    let format: i32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format < FIRST_FORMAT_WITH_CHECKSUMS && !connection.table_exists(None, "checksums")? {
        return Ok(None);
    }
    let mut all = connection.prepare("SELECT name, checksum FROM checksums")?;
    Ok(Some(all.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?))
}

/// As an Arrow IPC stream with no rows.
pub fn written_schema(schema: &Schema) -> Result<Vec<u8>> {
    Ok(StreamWriter::try_new(Vec::new(), schema)?.into_inner()?)
}

pub fn read_schema(bytes: &[u8]) -> Result<SchemaRef> {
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
            // An empty catalog would hide that their tables are lost.
            if has_runs() {
                return Err("the catalog is missing or empty, but the folder `runs` is not".into());
            }
            first.execute_batch(&format!(
                "PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT};
                 CREATE TABLE tables (name TEXT PRIMARY KEY, version INTEGER NOT NULL, schema BLOB NOT NULL, entry TEXT NOT NULL, profile TEXT NOT NULL);
                 CREATE INDEX versions ON tables (name, version);
                 {CREATE_CHECKSUMS}"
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
        Ok(Self {
            path: path.to_owned(),
            connection,
            durable,
            file: Version::of(path.to_owned())?,
            runs,
            tables: Arc::default(),
            seen: None,
        })
    }

    /// All that is committed, in the file that is at the catalog's path now.
    pub fn read(&mut self) -> Result<Arc<Snapshot>> {
        let file = Version::of(self.path.clone())?;
        // A connection would go on reading a file that was moved away, or its pages of one overwritten.
        if file != self.file {
            self.connection = named(&self.path, connect(&self.path, self.durable, || true))?;
            self.file = file;
            self.seen = None;
        }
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
        let moment = self.connection.transaction()?;
        let checksums = checksums(&moment)?;
        let mut tables = Snapshot::new();
        let mut versions = moment.prepare("SELECT name, version FROM tables")?;
        for listed in versions.query_map([], |row| <(String, i64)>::try_from(row))? {
            let (name, version) = listed?;
            let known = self.tables.get(&name).filter(|known| known.version == version as u64);
            let table = match known {
                Some(known) => known.clone(),
                None => {
                    let row = Row::read(&moment, &name, version)?;
                    if checksums.as_ref().is_some_and(|all| all.get(&name) != Some(&row.checksum()))
                    {
                        return Err(format!("the file is damaged at the entry for `{name}`").into());
                    }
                    Arc::new(row.into_table(self.runs.clone())?)
                }
            };
            tables.insert(name, table);
        }
        if let Some(lost) = checksums.iter().flatten().find(|it| !tables.contains_key(it.0)) {
            return Err(format!("the file is damaged: it has no entry for `{}`", lost.0).into());
        }
        self.tables = Arc::new(tables);
        self.seen = Some(commits);
        Ok(())
    }

    /// Makes these the tables, in place of those `before`. The caller has the turn to write.
    pub fn write(&mut self, before: &Snapshot, tables: Arc<Snapshot>) -> Result<()> {
        let version = |table: &Arc<StoredTable>| table.version;
        if !self.read()?.values().map(version).eq(before.values().map(version)) {
            return Err(self.file.error("the file was replaced while the statement ran"));
        }
        let outcome = self.replace(&tables);
        if let Ok(file) = Version::of(self.path.clone())
            && file.is_same_file(&self.file)
        {
            self.file = file;
        }
        match outcome {
            Ok(()) => self.tables = tables,
            Err(_) => self.seen = None,
        }
        named(&self.path, outcome)
    }

    fn replace(&mut self, tables: &Snapshot) -> Outcome<()> {
        let change = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let upgrades = !change.table_exists(None, "checksums")?;
        if upgrades {
            change.execute(CREATE_CHECKSUMS, [])?;
        }
        change.pragma_update(None, "user_version", FORMAT)?;
        for gone in self.tables.keys().filter(|name| !tables.contains_key(*name)) {
            change.execute("DELETE FROM tables WHERE name = ?", [gone])?;
            change.execute("DELETE FROM checksums WHERE name = ?", [gone])?;
            step_done();
        }
        for (name, table) in tables {
            if upgrades || self.tables.get(name).is_none_or(|known| known.version != table.version)
            {
                Row::of(table)?.write(&change)?;
                step_done();
            }
        }
        Ok(change.commit()?)
    }
}
