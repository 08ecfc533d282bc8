//! `weir why` and `weir trace`, which plan the queries that `weir sql` would run.

mod page;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use weir_executor::optimizer::RuleCount;
use weir_executor::{Inquiry, Session, Traced};

use crate::say;
use crate::sql::Sql;

#[derive(Args)]
pub struct Why {
    /// The rule to account for.
    rule: String,
    #[command(flatten)]
    pub sql: Sql,
}

#[derive(Args)]
pub struct Trace {
    /// Run the queries too, and write a page that steps through their rewrites.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Show each group of the memo, with its winner for each required property.
    #[arg(long)]
    memo: bool,
    /// Show only the totals over all the queries, and the rules that never fired.
    #[arg(long, conflicts_with_all = ["html", "memo"])]
    coverage: bool,
    #[command(flatten)]
    pub sql: Sql,
}

const NO_QUERY: &str = "there was no query among the statements";

impl Why {
    pub async fn run(&self) -> Result<()> {
        let rule = self.sql.engine.program.optimizer()?.rule(&self.rule)?;
        let inquiry = Inquiry { rule: Some(rule.name.to_owned()), run: false };
        let mut queries = 0;
        let explain = async |session: &mut Session, statement: &str| {
            let Some(traced) = session.trace(statement, &inquiry).await? else { return Ok(()) };
            queries += 1;
            say(&traced.why)?;
            traced.failure.map_or(Ok(()), |failure| bail!(failure))
        };
        self.sql.for_each(explain).await?;
        ensure!(queries > 0, NO_QUERY);
        Ok(())
    }
}

impl Trace {
    pub async fn run(&self) -> Result<()> {
        let inquiry = Inquiry { rule: None, run: self.html.is_some() };
        let mut totals = BTreeMap::<_, RuleCount>::new();
        let mut pages = Vec::new();
        let trace = async |session: &mut Session, statement: &str| {
            let Some(traced) = session.trace(statement, &inquiry).await? else { return Ok(()) };
            for (rule, count) in &traced.report.counts {
                let total = totals.entry(*rule).or_default();
                total.matched += count.matched;
                total.fired += count.fired;
                total.time += count.time;
            }
            if self.html.is_some() {
                pages.push(page::query(statement, &traced));
            }
            self.show(&traced)?;
            traced.failure.map_or(Ok(()), |failure| bail!(failure))
        };
        let outcome = self.sql.for_each(trace).await;
        if let Some(path) = self.html.as_ref().filter(|_| !pages.is_empty()) {
            std::fs::write(path, page::whole(pages)).with_context(|| path.display().to_string())?;
            return outcome;
        }
        outcome?;
        ensure!(!totals.is_empty(), NO_QUERY);
        self.summarize(&totals)
    }

    fn show(&self, traced: &Traced) -> Result<()> {
        if !self.coverage && self.html.is_none() {
            say(format!("Imported:\n{}\n", traced.imported))?;
            for (at, step) in traced.report.applications.iter().enumerate() {
                say(format!(
                    "{}. {} ({})\n{}\n",
                    at + 1,
                    step.rule,
                    step.stage,
                    step.diff.join("\n")
                ))?;
            }
            let plan =
                traced.plan.iter().map(|it| format!("{}  ({:.0} rows)\n", it.text, it.estimated));
            say(format!("Chosen:\n{}", plan.collect::<String>()))?;
        }
        if self.memo {
            say(&traced.report.remarks)?;
            say(format!("The memo, with * on what the plan is made of:\n{}", traced.report.memo))?;
        }
        Ok(())
    }

    fn summarize(&self, totals: &BTreeMap<&str, RuleCount>) -> Result<()> {
        let mut rows: Vec<_> = totals.iter().collect();
        rows.sort_by_key(|(_, count)| std::cmp::Reverse(count.time));
        say(format!("{:32}{:>9}{:>9}{:>10}", "Rule", "Matched", "Fired", "ms"))?;
        for (rule, RuleCount { matched, fired, time }) in rows {
            say(format!("{rule:32}{matched:>9}{fired:>9}{:>10.3}", time.as_secs_f64() * 1e3))?;
        }
        if self.coverage {
            let optimizer = self.sql.engine.program.optimizer()?;
            let is_idle = |name: &&str| totals.get(name).is_none_or(|count| count.fired == 0);
            let idle: Vec<_> = optimizer.rules().map(|rule| rule.key).filter(is_idle).collect();
            let all = optimizer.rules().count();
            say(format!("\nNever fired, {} of {all}:\n  {}", idle.len(), idle.join("\n  ")))?;
        }
        Ok(())
    }
}
