//! Finds unsound rules. It varies a rule's examples until they match its pattern in many ways, runs
//! each plan over small random tables, and compares the rows with those of a plain evaluator.
//!
//! In a crate of your own rules, the test is one line: `weir_verify::verify_rules(&RULES)`.

mod case;
mod mutate;
mod queries;
mod reading;
mod reference;
mod seeds;
mod shrink;
mod tables;
mod trial;
mod volatility;

use std::sync::atomic::{AtomicUsize, Ordering};

use case::Case;
use fastrand::Rng;
pub use queries::{Compared, Comparison};
use tables::Database;
use trial::{Judge, Verdict};
use weir_executor::datafusion::error::Result;
use weir_optimizer::Optimizer;
use weir_plan::Lenience;
use weir_plan::runtime::{Guard, RuleInfo, RuleSet, Stage};

/// The sets of tables that cases are spread over.
const DATABASES: usize = 12;
/// The cases that may be tried for each one in which the rule is to fire.
const PATIENCE: usize = 12;
/// And those that may be tried before it has fired at all.
const LONGEST_SEARCH: usize = 4000;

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
        Self { firings: 40, seed: 0 }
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
    /// Whether it fired, and was never wrong.
    pub fn passed(&self) -> bool {
        self.fired > 0 && self.counterexample.is_none()
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self { tried, fired, .. }, RuleInfo { name, file, line, .. }) = (self, self.rule);
        match &self.counterexample {
            Some(example) => write!(f, "UNSOUND      {name} ({file}:{line})\n\n{example}"),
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

/// `work` for each item, on all cores, with room for deep plans.
fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|at| *at < items.len());
    let share = || std::iter::from_fn(take).map(|at| (at, work(&items[at]))).collect::<Vec<_>>();
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let start = |_| {
            let thread = std::thread::Builder::new().stack_size(weir_executor::STACK_BYTES);
            thread.spawn_scoped(scope, share).expect("a thread can be started")
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores).map(start).collect();
        let results = threads.into_iter().map(|thread| thread.join());
        results.flat_map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

impl Verifier {
    /// Makes the tables.
    pub fn new(optimizer: Optimizer, effort: Effort) -> Result<Self> {
        let mut rng = Rng::with_seed(effort.seed);
        let rows: Vec<_> = (0..DATABASES).map(|_| tables::random_rows(&mut rng)).collect();
        let databases = in_parallel(&rows, |rows| Database::new(rows.clone()));
        let (databases, examples) =
            (databases.into_iter().collect::<Result<_>>()?, seeds::examples(&optimizer));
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

    fn search(&self, rule: &'static RuleInfo, dropped: Option<&'static Guard>) -> Finding {
        let judge = Judge::new(&self.optimizer, rule, Lenience { prefers: true, dropped });
        let mut finding =
            Finding { rule, tried: 0, fired: 0, counterexample: None, refused_by: Vec::new() };
        let mut rng =
            Rng::with_seed(rule.name.bytes().fold(self.effort.seed, |seed, byte| {
                seed.wrapping_mul(31).wrapping_add(byte.into())
            }));
        let own = self.examples.iter().filter(|(name, _)| *name == rule.name);
        let mut pool: Vec<_> = own.map(|(_, text)| text.clone()).collect();
        let (examples, mut nearest) = (pool.len(), 0);
        let wanted = self.effort.firings * if dropped.is_some() { 10 } else { 1 };
        let most = |fired| if fired == 0 { LONGEST_SEARCH } else { wanted * PATIENCE };
        while finding.fired < wanted && finding.tried < most(finding.fired) {
            let database = &self.databases[rng.usize(..self.databases.len())];
            // Its own examples come first. Other rules' lead to shapes that only the optimizer makes.
            let mut text = match finding.tried {
                at if at < 3 * examples => pool[at % examples].clone(),
                _ if pool.is_empty()
                    || rng.usize(..) % if finding.fired == 0 { 2 } else { 8 } == 0 =>
                {
                    self.examples[rng.usize(..self.examples.len())].1.clone()
                }
                _ if examples > 0 && rng.bool() => pool[rng.usize(..examples)].clone(),
                _ => pool[rng.usize(..pool.len())].clone(),
            };
            if finding.tried >= 3 * examples {
                text = mutate::varied(&text, &self.optimizer, database, &mut rng);
            }
            finding.tried += 1;
            let Some(mut case) = Case::complete(&text, database, &mut rng) else { continue };
            // Tree rules that come first may take away all that this one would match.
            if !self.optimizer.is_rewrite(rule) && rng.bool() {
                let others = self
                    .optimizer
                    .rules()
                    .filter(|it| matches!(it.stage, Stage::Phase(_)) && it.name != rule.name);
                case.off = others.filter(|_| rng.usize(..3) == 0).map(|it| it.name).collect();
            }
            let (verdict, refused_by) = judge.judge(&case, database);
            let meets_dropped = dropped.is_none_or(|guard| refused_by.contains(&guard));
            let mut leads_on = dropped.is_some() && meets_dropped;
            for guard in refused_by {
                if !finding.refused_by.contains(&guard) {
                    finding.refused_by.push(guard);
                    leads_on = true;
                }
            }
            match verdict {
                Verdict::Idle(progress) => {
                    leads_on |= progress > nearest
                        || progress == nearest && finding.fired == 0 && progress > 0;
                    nearest = nearest.max(progress);
                }
                Verdict::Right if meets_dropped => {
                    (finding.fired, leads_on) = (finding.fired + 1, true)
                }
                Verdict::Right | Verdict::Unknown => {}
                Verdict::Wrong(fault) => {
                    finding.fired += 1;
                    finding.counterexample = Some(match dropped {
                        Some(_) => fault.to_string(),
                        None => shrink::smallest(&judge, case, database, fault),
                    });
                    break;
                }
            }
            if leads_on && text.len() < mutate::LONGEST_PLAN {
                pool.push(text);
            }
        }
        finding
    }
}

/// Verifies the rules of a crate.
///
/// # Panics
/// If one is unsound or never fires, with its counterexample.
pub fn verify_rules(rules: &'static RuleSet) {
    let optimizer = Optimizer::default().with_rules(rules).expect("the rules register");
    let verifier = Verifier::new(optimizer, Effort::default()).expect("the tables can be made");
    let findings = verifier.verify(&rules.rules.iter().collect::<Vec<_>>(), |it| println!("{it}"));
    let failures: Vec<_> =
        findings.iter().filter(|it| !it.passed()).map(Finding::to_string).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
