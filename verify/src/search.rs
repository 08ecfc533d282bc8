//! Looks for a counterexample to one rule, building on the plans that come nearest to one.

use fastrand::Rng;
use weir_plan::Lenience;
use weir_plan::runtime::{Guard, RuleInfo, Stage};

use crate::case::Case;
use crate::trial::{Judge, Verdict};
use crate::{Finding, Verifier, mutate, shapes, shrink};

/// The cases that may be tried for each one in which the rule is to fire.
const PATIENCE: usize = 12;
/// And those that may be tried before it has fired at all.
const LONGEST_SEARCH: usize = 4000;
/// A rule without examples starts afresh this often, or all its plans would vary the first that fired.
const FIRINGS_PER_START: usize = 10;

impl Verifier {
    /// With a `dropped` guard, only the plans that it would have stopped count.
    pub(crate) fn search(
        &self,
        rule: &'static RuleInfo,
        dropped: Option<&'static Guard>,
    ) -> Finding {
        let lenience = Lenience { prefers: true, dropped };
        let judge = Judge::new(&self.optimizer, rule, lenience);
        let mut finding =
            Finding { rule, tried: 0, fired: 0, counterexample: None, refused_by: Vec::new() };
        let mut rng =
            Rng::with_seed(rule.name.bytes().fold(self.effort.seed, |seed, byte| {
                seed.wrapping_mul(31).wrapping_add(byte.into())
            }));
        let own = self.examples.iter().filter(|(name, _)| *name == rule.key);
        let mut pool: Vec<_> = own.map(|(_, text)| text.clone()).collect();
        let examples = pool.len();
        let mut nearest = 0;
        let mut fired_before = 0;
        let wanted = self.effort.firings * if dropped.is_some() { 10 } else { 1 };
        let most = |fired| if fired == 0 { LONGEST_SEARCH } else { wanted * PATIENCE };
        while finding.fired < wanted && finding.tried < most(finding.fired) {
            if examples == 0 && finding.fired == fired_before + FIRINGS_PER_START {
                pool = Vec::new();
                nearest = 0;
                fired_before = finding.fired;
            }
            let is_seeking = finding.fired == fired_before;
            let database = &self.databases[rng.usize(..self.databases.len())];
            // Its own examples come first. Other rules' lead to shapes that only the optimizer makes.
            let mut text = match finding.tried {
                at if at < 3 * examples => pool[at % examples].clone(),
                _ if pool.is_empty()
                    || rng.usize(..).is_multiple_of(if is_seeking { 2 } else { 8 }) =>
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
                    leads_on |=
                        progress > nearest || progress == nearest && is_seeking && progress > 0;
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
        if finding.counterexample.is_none() && !self.optimizer.is_rewrite(rule) {
            finding.counterexample = shapes::broken_example(&self.optimizer, rule, lenience);
        }
        finding
    }
}
