//! Answers from DuckDB's command.

use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use super::{Answer, answer};

const MARK: &str = "--- next ---\n";
const LIKE_WEIR: &str =
    "SET threads = 1; SET default_null_order = 'nulls_last_on_asc_first_on_desc';";

/// For each query its rows, unless DuckDB refuses it.
pub fn answers(program: &Path, setup: &str, queries: &[String]) -> io::Result<Vec<Option<Answer>>> {
    let mut script = tempfile::tempfile()?;
    writeln!(script, ".bail off\n{LIKE_WEIR} {setup}")?;
    for query in queries {
        // DuckDB 1.5 makes those columns NULL in the total of no rows.
        if query.contains(super::grammar::CORRELATED_TOTAL) {
            write!(script, ".print {MARK}")?;
            continue;
        }

        // An empty result has no header, so a row of NULLs tells it from a refusal.
        writeln!(
            script,
            ".print {MARK}select 1, * from ({query}) union all by name select 0 as ended;"
        )?;
    }
    script.rewind()?;
    let output = Command::new(program)
        .args(["-batch", "-list", "-noheader", "-nullvalue", "NULL", "-no-init"])
        .stdin(script)
        .stderr(Stdio::null())
        .output()
        .map_err(|error| io::Error::other(format!("{}: {error}", program.display())))?;
    let rows = |part: &str| {
        let rows = part.lines().filter_map(|line| line.strip_prefix("1|")?.strip_suffix("|NULL"));
        part.lines()
            .any(|line| line.ends_with("|0") && line.starts_with("NULL|"))
            .then(|| answer(rows.map(|row| row.split('|'))))
    };
    let text = String::from_utf8_lossy(&output.stdout);
    let given = text.split(MARK).skip(1).map(rows);
    Ok(given.chain(std::iter::repeat(None)).take(queries.len()).collect())
}
