//! The registered rule sets: their phases in order, their settings, and which rules are on.

use weir_plan::runtime::{Matcher, PhaseInfo, RuleInfo, RuleSet, Stage};
use weir_plan::{SettingError, Settings};

use crate::Error;
use crate::settings::{DECLARED, DISABLE_RULES};

const SEARCH: &str = "search";

/// Rules and settings, ready to plan any number of queries.
#[derive(Clone)]
pub struct Optimizer {
    pub(crate) sets: Vec<Registered>,
    settings: Settings,
    /// The rewrite phases, then the post phases.
    phases: Vec<Phase>,
    rewrite_phases: usize,
    pub(crate) transforms: Matchers,
    pub(crate) implementations: Matchers,
}

#[derive(Clone)]
pub(crate) struct Registered {
    pub set: &'static RuleSet,
    pub budgets: Vec<u32>,
    /// The rules that have a `#[when]`.
    pub gated: Vec<usize>,
}

/// The matchers of one stage in the order tried, each with the position of its set.
#[derive(Clone, Default)]
pub(crate) struct Matchers(pub Vec<(usize, Matcher)>);

#[derive(Clone)]
pub(crate) struct Phase {
    /// The phase that holds the rules, which a rerun shares with it.
    pub info: &'static PhaseInfo,
    /// Its bit in `settled`; none past the 64th phase.
    pub bit: u64,
    pub matchers: Matchers,
    /// Its rules: the position of each one's set, and its id there.
    pub rules: Vec<(usize, usize)>,
}

impl Default for Optimizer {
    /// The built-in rules.
    fn default() -> Self {
        let mut settings = Settings::default();
        settings.declare(DECLARED);
        let (transforms, implementations) = Default::default();
        let none = Self {
            sets: Vec::new(),
            settings,
            phases: Vec::new(),
            rewrite_phases: 0,
            transforms,
            implementations,
        };
        none.with_rules(&weir_rules::RULES).expect("the built-in rules register")
    }
}

impl Optimizer {
    /// Adds the rules, phases and settings of a crate. A new phase runs directly after the one that
    /// it names, or first of all if it names none.
    pub fn with_rules(mut self, set: &'static RuleSet) -> Result<Self, Error> {
        let known: std::collections::HashSet<_> = self.rules().map(|rule| rule.name).collect();
        if let Some(rule) = set.rules.iter().find(|rule| known.contains(rule.name)) {
            return Err(Error::Registration(format!("there is already a rule `{}`", rule.name)));
        }
        self.settings.declare(set.settings);
        let gated = (0..set.rules.len()).filter(|&id| set.rules[id].when.is_some()).collect();
        self.sets.push(Registered {
            set,
            budgets: set.rules.iter().map(|rule| rule.budget).collect(),
            gated,
        });
        self.transforms = self.matchers(Stage::Transform);
        self.implementations = self.matchers(Stage::Implement);
        self.phases.clear();
        self.schedule(None)?;
        self.rewrite_phases = self.phases.len();
        self.schedule(Some(SEARCH))?;
        if self.declared().count() == self.phases.len() {
            Ok(self)
        } else {
            Err(Error::Registration("they follow a phase that is not registered".to_owned()))
        }
    }

    fn declared(&self) -> impl Iterator<Item = &'static PhaseInfo> + '_ {
        self.sets.iter().rev().flat_map(|registered| registered.set.phases)
    }

    fn schedule(&mut self, after: Option<&str>) -> Result<(), Error> {
        for phase in self.declared().filter(|phase| phase.after == after).collect::<Vec<_>>() {
            let name = phase.reruns.unwrap_or(phase.name);
            let mut named = self.declared().enumerate().filter(|(_, other)| other.name == name);
            let (Some((at, info)), None) = (named.next(), named.next()) else {
                return Err(Error::Registration(format!(
                    "there must be exactly one phase `{name}`"
                )));
            };
            let bit = 1u64.checked_shl(at as u32).unwrap_or(0);
            drop(named);
            let stage = Stage::Phase(info.name);
            let all = self
                .sets
                .iter()
                .enumerate()
                .flat_map(|(at, it)| (0..it.set.rules.len()).map(move |id| (at, id)));
            let rules =
                all.filter(|&(at, id)| self.sets[at].set.rules[id].stage == stage).collect();
            self.phases.push(Phase { info, bit, matchers: self.matchers(stage), rules });
            self.schedule(Some(phase.name))?;
        }
        Ok(())
    }

    fn matchers(&self, stage: Stage) -> Matchers {
        let sets = self.sets.iter().enumerate();
        let mut all: Vec<_> =
            sets.flat_map(|(at, it)| it.set.matchers.iter().map(move |info| (at, info))).collect();
        all.retain(|(_, info)| info.stage == stage);
        all.sort_by_key(|(_, info)| !info.early);
        Matchers(all.into_iter().map(|(at, info)| (at, info.run)).collect())
    }

    /// Every registered rule.
    pub fn rules(&self) -> impl Iterator<Item = &'static RuleInfo> + '_ {
        self.sets.iter().flat_map(|registered| registered.set.rules)
    }

    /// The rule of a name, in any letter case.
    pub fn rule(&self, name: &str) -> Result<&'static RuleInfo, Error> {
        let unknown = || SettingError::unknown("rule", name, self.rules().map(|rule| rule.name));
        Ok(self.rules().find(|rule| rule.name.eq_ignore_ascii_case(name)).ok_or_else(unknown)?)
    }

    /// The built-in rule set, and then those added.
    pub fn rule_sets(&self) -> Vec<&'static RuleSet> {
        self.sets.iter().map(|registered| registered.set).collect()
    }

    /// Whether a rule runs before the search.
    pub fn is_rewrite(&self, rule: &RuleInfo) -> bool {
        self.phases().0.iter().any(|phase| rule.stage == Stage::Phase(phase.info.name))
    }

    /// The current settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Changes a setting, as `SET name = value` does.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        if name.eq_ignore_ascii_case(DISABLE_RULES) {
            let off: Vec<_> = value.split([',', ' ']).filter(|name| !name.is_empty()).collect();
            off.iter().try_for_each(|name| self.rule(name).map(drop))?;
            for Registered { set, budgets, .. } in &mut self.sets {
                let budget = |rule: &RuleInfo| {
                    if off.iter().any(|name| rule.name.eq_ignore_ascii_case(name)) {
                        0
                    } else {
                        rule.budget
                    }
                };
                *budgets = set.rules.iter().map(budget).collect();
            }
        }
        Ok(self.settings.set(name, value)?)
    }

    pub(crate) fn phases(&self) -> (&[Phase], &[Phase]) {
        self.phases.split_at(self.rewrite_phases)
    }
}
