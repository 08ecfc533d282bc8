//! `weir verify`.

use anyhow::{Result, ensure};
use clap::Args;
use weir_verify::{Compared, Comparison, Effort};

use crate::Program;

#[derive(Args)]
pub struct Verify {
    /// The rules to verify [default: all].
    #[arg(value_name = "RULE")]
    rules: Vec<String>,
    /// The plans on which each rule should fire.
    #[arg(long, value_name = "N", default_value_t = Effort::default().firings as u32, value_parser = clap::value_parser!(u32).range(1..))]
    firings: u32,
    /// Another seed gives other plans and tables.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Then check the verifier: drop each `require` in turn, and list those whose loss goes unseen.
    #[arg(long, conflicts_with = "rules")]
    drop_guards: bool,
    /// Instead, run this many random queries with other rules, plans, threads and workers, and compare the rows.
    #[arg(long, value_name = "N", conflicts_with_all = ["rules", "drop_guards", "firings"])]
    queries: Option<usize>,
    /// DuckDB's command, to compare those with too.
    #[arg(long, value_name = "PROGRAM", requires = "queries")]
    duckdb: Option<std::path::PathBuf>,
}

impl Verify {
    pub fn run(&self, program: &Program) -> Result<()> {
        let optimizer = program.optimizer()?;
        if let Some(queries) = self.queries {
            let comparison =
                Comparison { optimizer, seed: self.seed, queries, duckdb: self.duckdb.clone() };
            let Compared { answered, with_duckdb, faults } =
                comparison.run(|fault| _ = crate::say(fault))?;
            crate::say(format!(
                "{answered} of {queries} queries gave rows, and {with_duckdb} did in DuckDB too."
            ))?;
            ensure!(faults == 0, "{faults} of them showed a fault");
            return Ok(());
        }
        let rules: Vec<_> = if self.rules.is_empty() {
            // A program's own rules come before the built-in ones.
            optimizer.rule_sets().into_iter().rev().flat_map(|set| set.rules).collect()
        } else {
            self.rules.iter().map(|name| optimizer.rule(name)).collect::<Result<_, _>>()?
        };
        let effort = Effort { firings: self.firings as usize, seed: self.seed };
        let verifier = program.verifier(effort)?;
        let findings = verifier.verify(&rules, |finding| _ = crate::say(finding));
        let failed = findings.iter().filter(|finding| !finding.passed()).count();
        ensure!(failed == 0, "{failed} of {} rules failed", rules.len());
        if self.drop_guards {
            let guards = verifier.drop_guards(&findings);
            let missed: Vec<_> = guards.iter().filter(|(_, caught)| !caught).collect();
            missed.iter().try_for_each(|(guard, _)| crate::say(format!("not caught   {guard}")))?;
            let caught = guards.len() - missed.len();
            crate::say(format!("Caught {caught} of {} dropped guards.", guards.len()))?;
        }
        Ok(())
    }
}
