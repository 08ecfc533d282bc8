//! `weir sql` on a terminal, which the `script` of util-linux supplies.
#![cfg(target_os = "linux")]

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

struct Terminal(Child);

impl Terminal {
    fn open(cache: &Path, flags: &str) -> Self {
        let shell = format!("stty cols 100 rows 30; exec \"$WEIR\" sql {flags}");
        let mut command = Command::new("timeout");
        command.args(["120", "script", "-qec", &shell, "/dev/null"]);
        command
            .env("WEIR", env!("CARGO_BIN_EXE_weir"))
            .env("WEIR_CACHE", cache)
            .env("TERM", "xterm");
        let mut terminal =
            Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        terminal.press("", &["weir> "]);
        terminal
    }

    /// Types some keys, and waits until each text has been shown in turn.
    #[track_caller]
    fn press(&mut self, keys: &str, texts: &[&str]) {
        self.0.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
        for text in texts {
            let mut shown = Vec::new();
            let mut byte = [0];
            while !shown.ends_with(text.as_bytes()) {
                let read = self.0.stdout.as_mut().unwrap().read_exact(&mut byte);
                assert!(read.is_ok(), "no `{text}` in {}", String::from_utf8_lossy(&shown));
                shown.extend(byte);
            }
        }
    }

    fn leave(mut self, keys: &str) {
        self.press(keys, &[]);
        assert!(self.0.wait().unwrap().success());
    }
}

#[test]
fn statements_span_lines_are_timed_and_are_remembered() {
    let cache = tempfile::tempdir().unwrap();
    let mut terminal = Terminal::open(cache.path(), "");
    terminal.press("SELECT nowhere;\r", &["error: ", "^^^^^^^", "weir> "]);
    terminal.press("SELECT 600 *\r", &["  ... "]);
    terminal.press("7;\r", &["| 4200 ", "plan ", "weir> "]);
    terminal.leave("\x04");
    let mut terminal = Terminal::open(cache.path(), "");
    terminal.press("\x1b[A\r", &["| 4200 ", "weir> "]);
    terminal.leave("quit\r");
}

#[test]
fn long_work_shows_progress_and_ctrl_c_ends_only_the_statement() {
    let cache = tempfile::tempdir().unwrap();
    let endless = "SELECT count(*) AS n FROM t a, t b, t c WHERE a.x + b.x + c.x + random() < 0;\r";
    for flags in ["--threads 1", "--nodes 2"] {
        let mut terminal = Terminal::open(cache.path(), flags);
        terminal
            .press("CREATE TABLE t AS SELECT value AS x FROM range(3000);\r", &["plan ", "weir> "]);
        for statement in [endless, &format!("CREATE TABLE u AS {endless}")] {
            terminal.press(statement, &["running for"]);
            terminal.press("\x03", &["cancelled", "weir> "]);
        }
        terminal.press(
            "CREATE TABLE u AS SELECT max(x) AS x FROM t; SELECT x FROM u;\r",
            &["| 2999 ", "weir> "],
        );
        terminal.leave("\x04");
    }
}
