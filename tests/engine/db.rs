//! A session for tests that read as scripts.

use std::path::Path;

use tokio::runtime::Runtime;
use weir_executor::{Credentials, Member, Session, SessionOptions};

pub struct Db {
    pub session: Session,
    runtime: Runtime,
}

impl Db {
    pub fn with(options: SessionOptions) -> Self {
        Self {
            session: Session::new(SessionOptions {
                threads: options.threads.or(Some(2)),
                ..options
            })
            .unwrap(),
            runtime: crate::runtime(),
        }
    }

    /// With temporary tables, after these statements.
    pub fn after(script: &str) -> Self {
        let mut db = Self::with(SessionOptions::default());
        db.run(script);
        db
    }

    pub fn at(folder: &Path) -> Self {
        Self::with(SessionOptions { db: Some(folder.to_owned()), ..Default::default() })
    }

    pub fn over(data: &Path) -> Self {
        Self::with(SessionOptions { data: Some(data.to_owned()), ..Default::default() })
    }

    pub fn connect(&mut self, workers: &[Member], credentials: Credentials) -> Result<(), String> {
        self.runtime
            .block_on(self.session.connect(workers, credentials))
            .map_err(|error| error.to_string())
    }

    pub fn attempt(&mut self, sql: &str) -> Result<String, String> {
        self.runtime.block_on(crate::rows(&mut self.session, sql))
    }

    /// The rows of the last of some statements, with ` | ` between them.
    #[track_caller]
    pub fn run(&mut self, script: &str) -> String {
        let mut last = String::new();
        for sql in script
            .split(";\n")
            .flat_map(|part| part.split("; "))
            .filter(|sql| !sql.trim().is_empty())
        {
            match self.attempt(sql) {
                Ok(rows) => last = rows.replace('\n', " | "),
                Err(error) => panic!("{sql}: {error}"),
            }
        }
        last
    }

    #[track_caller]
    pub fn fails(&mut self, sql: &str, cause: &str) {
        let outcome = self.attempt(sql);
        assert!(
            outcome.as_ref().is_err_and(|error| error.contains(cause)),
            "{sql}: wanted `{cause}`, got {outcome:?}"
        );
    }

    /// EXPLAIN without its estimates.
    #[track_caller]
    pub fn plan(&mut self, query: &str) -> String {
        let plan = self.attempt(&format!("EXPLAIN {query}")).unwrap();
        regex::Regex::new(r"  \(\d+ rows\)")
            .unwrap()
            .replace_all(plan.trim_start_matches("physical_plan "), "")
            .into_owned()
    }

    #[track_caller]
    pub fn shows(&mut self, query: &str, part: &str) {
        let plan = self.plan(query);
        assert!(plan.contains(part), "{query}: no `{part}` in\n{plan}");
    }

    #[track_caller]
    pub fn lacks(&mut self, query: &str, part: &str) {
        let plan = self.plan(query);
        assert!(!plan.contains(part), "{query}: `{part}` is in\n{plan}");
    }
}
