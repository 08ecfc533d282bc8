//! A sign of life on a terminal, while a statement takes long.

use std::fmt::Write;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use weir_executor::{Prepared, Progress};

/// A quicker statement shows nothing.
const QUIET: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// It leaves the screen when dropped.
pub struct Indicator(Option<ProgressBar>);

fn style(progress: Option<Progress>) -> ProgressStyle {
    let status = move |state: &ProgressState, line: &mut dyn Write| {
        if state.elapsed() >= QUIET {
            let read = progress.as_ref().map_or(0, Progress::rows_read) as u64;
            _ = write!(line, "running for {:.1} s", state.elapsed().as_secs_f64());
            _ = (read > 0).then(|| write!(line, ", {} rows from scans", HumanCount(read)));
        }
    };
    let style = ProgressStyle::with_template("{status}");
    style.unwrap_or_else(|_| ProgressStyle::default_spinner()).with_key("status", status)
}

impl Indicator {
    pub fn start() -> Self {
        Self(std::io::stderr().is_terminal().then(|| {
            let bar = ProgressBar::new_spinner().with_style(style(None));
            bar.enable_steady_tick(TICK);
            bar.with_finish(ProgressFinish::AndClear)
        }))
    }

    pub fn follow(&self, statement: &Prepared) {
        self.0.iter().for_each(|bar| bar.set_style(style(Some(statement.progress()))));
    }

    /// Rows are about to be written, perhaps to the same screen.
    pub fn make_way(&mut self) {
        self.0.take_if(|_| std::io::stdout().is_terminal());
    }
}
