//! Finds unsound rules. It varies a rule's examples until they match its pattern in many ways, runs
//! each plan over small random tables, and compares the rows with those of a plain evaluator.
//!
//! In a crate of your own rules, the test is one line: `weir_verify::verify_rules(&RULES)`.

mod added;
mod case;
mod mutate;
mod parallel;
mod queries;
mod reading;
mod reference;
mod search;
mod seeds;
mod shapes;
mod shrink;
mod tables;
mod trial;
mod volatility;

use fastrand::Rng;
use parallel::in_parallel;
pub use queries::{Compared, Comparison};
pub use tables::Setup;
use tables::{Additions, Database};
use weir_executor::datafusion::error::Result;
use weir_executor::datafusion::prelude::SessionContext;
use weir_optimizer::Optimizer;
use weir_plan::runtime::{Guard, RuleInfo, RuleSet};

/// The sets of tables that cases are spread over.
const DATABASES: usize = 12;

/// How hard to look.
#[derive(Clone, Copy)]
pub struct Effort {
    /// The plans on which each rule should fire.
    pub firings: usize,
    /// The same seed gives the same plans and tables.
    pub seed: u64,
}

impl Default for Effort {
    fn default() -> Self {
        Self { firings: 100, seed: 0 }
    }
}

/// What the verifier found for one rule.
pub struct Finding {
    /// The rule.
    pub rule: &'static RuleInfo,
    /// The plans that it was tried on.
    pub tried: usize,
    /// Those in which it fired, and whose rows were compared.
    pub fired: usize,
    /// The smallest plan and tables for which it was wrong, with both results.
    pub counterexample: Option<String>,
    refused_by: Vec<&'static Guard>,
}

impl Finding {
    /// Whether it was never wrong, and fired unless it is [`beyond_reach`](Self::beyond_reach).
    pub fn passed(&self) -> bool {
        (self.fired > 0 || self.beyond_reach()) && self.counterexample.is_none()
    }

    /// Whether each of its examples has one of DataFusion's extension nodes, whose meaning only
    /// their planner knows.
    pub fn beyond_reach(&self) -> bool {
        let has_extension =
            |text: &str| text.split([' ', '\n', '(']).any(|word| word == "Extension");
        let examples = self.rule.examples;
        !examples.is_empty() && examples.iter().all(|example| has_extension(example.before))
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { tried, fired, .. } = self;
        let RuleInfo { name, file, line, .. } = self.rule;
        match &self.counterexample {
            Some(example) => write!(f, "UNSOUND      {name} ({file}:{line})\n\n{example}"),
            None if *fired == 0 && self.beyond_reach() => {
                write!(f, "skipped      {name}: the rows of an extension node are not known")
            }
            None if *fired == 0 => write!(
                f,
                "NEVER FIRED  {name} ({file}:{line}) in {tried} plans: give it an example that can run"
            ),
            None => write!(f, "ok           {name} fired in {fired} of {tried} plans"),
        }
    }
}

/// The rules of an optimizer, and tables to try them on.
pub struct Verifier {
    optimizer: Optimizer,
    effort: Effort,
    databases: Vec<Database>,
    /// The logical form of every rule's examples.
    examples: Vec<(&'static str, String)>,
}

impl Verifier {
    /// Makes the tables.
    pub fn new(optimizer: Optimizer, effort: Effort) -> Result<Self> {
        Self::with_setup(optimizer, effort, std::sync::Arc::new(|_| Ok(())))
    }

    /// [`new`](Self::new), with a program's own functions, tables and operators.
    pub fn with_setup(optimizer: Optimizer, effort: Effort, setup: Setup) -> Result<Self> {
        let mut rng = Rng::with_seed(effort.seed);
        let seeds = seeds::Seeds::of(&optimizer);
        let context = SessionContext::new();
        setup(&context)?;
        let mut tables = context.state().schema_for_ref("")?.table_names();
        tables.retain(|table| seeds.scans(table));
        let additions = Additions { setup, tables };
        let seeds::Seeds { examples, declared } = seeds;
        let rows: Vec<_> =
            (0..DATABASES).map(|_| tables::random_rows(&declared, &mut rng)).collect();
        let databases = in_parallel(&rows, |rows| {
            Database::new(declared.clone(), rows.clone(), additions.clone())
        });
        let databases = databases.into_iter().collect::<Result<_>>()?;
        Ok(Self { optimizer, effort, databases, examples })
    }

    /// Verifies these rules, and shows each finding to `report` as it is made.
    pub fn verify(
        &self,
        rules: &[&'static RuleInfo],
        report: impl Fn(&Finding) + Sync,
    ) -> Vec<Finding> {
        in_parallel(rules, |rule| {
            let finding = self.search(rule, None);
            report(&finding);
            finding
        })
    }

    /// Verifies the rules of some crates.
    ///
    /// # Panics
    /// If one is unsound or never fires, with its counterexample.
    pub fn assert_sound(&self, sets: &[&'static RuleSet]) {
        let rules: Vec<_> = sets.iter().flat_map(|set| set.rules).collect();
        let findings = self.verify(&rules, |it| println!("{it}"));
        let failures: Vec<_> =
            findings.iter().filter(|it| !it.passed()).map(Finding::to_string).collect();
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }

    /// Checks the verifier: for each `require`, whether a rule is found unsound without it.
    /// `findings` say which rules meet which guards.
    pub fn drop_guards(&self, findings: &[Finding]) -> Vec<(&'static Guard, bool)> {
        let sets = self.optimizer.rule_sets();
        let guards: Vec<_> =
            sets.iter().flat_map(|it| it.guards).filter(|it| it.required).collect();
        in_parallel(&guards, |&guard| {
            let above =
                self.optimizer.rules().filter(|it| it.file == guard.file && it.line <= guard.line);
            let home = above.max_by_key(|it| it.line).map(|it| it.name);
            let mut users = findings
                .iter()
                .filter(|it| it.refused_by.contains(&guard) || Some(it.rule.name) == home);
            (guard, users.any(|it| self.search(it.rule, Some(guard)).counterexample.is_some()))
        })
    }
}

/// Verifies the rules of a crate.
///
/// # Panics
/// If one is unsound or never fires, with its counterexample.
pub fn verify_rules(rules: &'static RuleSet) {
    let optimizer = Optimizer::default().with_rules(rules).expect("the rules register");
    Verifier::new(optimizer, Effort::default())
        .expect("the tables can be made")
        .assert_sound(&[rules]);
}
