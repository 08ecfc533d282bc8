//! The registered rule sets: their phases in order, their settings, and which rules are on.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::{
    Algebra, Error, Matcher, PhaseInfo, RuleInfo, RuleSet, Setting, SettingError, SettingInfo,
    Settings, Stage,
};

/// What post phases follow.
const SEARCH: &str = "search";
const DISABLE_RULES: &str = "disable_rules";

static OWN_SETTINGS: [SettingInfo; 1] = [SettingInfo {
    name: DISABLE_RULES,
    key: DISABLE_RULES,
    docs: "Rules that never fire, by name, with commas between.",
    default: Setting::Str(Cow::Borrowed("")),
    choices: &[],
}];

/// Rules and settings, ready to rewrite any number of trees.
pub struct Rewriter<A: Algebra> {
    pub(crate) sets: Vec<Registered<A>>,
    settings: Settings,
    /// The phases before the search, then those after it.
    phases: Vec<Phase<A>>,
    early_phases: usize,
    pub(crate) transforms: Matchers<A>,
    pub(crate) implementations: Matchers<A>,
}

pub(crate) struct Registered<A: Algebra> {
    pub set: &'static RuleSet<A>,
    pub budgets: Vec<u32>,
    /// The rules that have a `#[when]`.
    pub gated: Vec<usize>,
}

/// For each kind of node, the matchers of one stage in the order tried, each with its set's position.
pub(crate) type Matchers<A> = Vec<Vec<(usize, Matcher<A>)>>;

/// One pass over a tree.
pub struct Phase<A: Algebra> {
    /// The phase that holds the rules, which a rerun shares with it.
    pub info: &'static PhaseInfo<A>,
    /// Its bit in `settled`; none past the 64th phase.
    pub(crate) bit: u64,
    pub(crate) matchers: Matchers<A>,
    /// A bit for each kind of node that its rules are for.
    pub(crate) kinds: u64,
    /// The bits of the operators at which its rules may fire.
    pub(crate) tops: u64,
    /// Its rules: the position of each one's set, and its id there.
    pub(crate) rules: Vec<(usize, usize)>,
}

impl<A: Algebra> Default for Rewriter<A> {
    /// No rules.
    fn default() -> Self {
        let mut settings = Settings::default();
        settings.declare(&OWN_SETTINGS);
        let (sets, phases, early_phases, transforms, implementations) = Default::default();
        Self { sets, settings, phases, early_phases, transforms, implementations }
    }
}

impl<A: Algebra> Clone for Rewriter<A> {
    fn clone(&self) -> Self {
        let set = |it: &Registered<A>| Registered {
            budgets: it.budgets.clone(),
            gated: it.gated.clone(),
            ..*it
        };
        let phase =
            |it: &Phase<A>| Phase { matchers: it.matchers.clone(), rules: it.rules.clone(), ..*it };
        Self {
            sets: self.sets.iter().map(set).collect(),
            settings: self.settings.clone(),
            phases: self.phases.iter().map(phase).collect(),
            early_phases: self.early_phases,
            transforms: self.transforms.clone(),
            implementations: self.implementations.clone(),
        }
    }
}

impl<A: Algebra> Rewriter<A> {
    /// The rules of one crate.
    pub fn new(set: &'static RuleSet<A>) -> Result<Self, Error> {
        Self::default().with_rules(set)
    }

    /// Adds the rules, phases and settings of a crate. A new phase runs directly after the one that
    /// it names, or first of all if it names none.
    pub fn with_rules(mut self, set: &'static RuleSet<A>) -> Result<Self, Error> {
        let known: HashSet<_> = self.rules().map(|rule| rule.key).collect();
        if let Some(rule) = set.rules.iter().find(|rule| known.contains(rule.key)) {
            return Err(Error::Registration(format!("there is already a rule `{}`", rule.name)));
        }
        self.settings.declare(set.settings);
        let gated = (0..set.rules.len()).filter(|&id| set.rules[id].when.is_some()).collect();
        let budgets = set.rules.iter().map(|rule| rule.budget).collect();
        self.sets.push(Registered { set, budgets, gated });
        self.transforms = self.matchers(Stage::Transform);
        self.implementations = self.matchers(Stage::Implement);
        self.phases.clear();
        self.schedule(None)?;
        self.early_phases = self.phases.len();
        self.schedule(Some(SEARCH))?;

        let is_known =
            |name: &&str| *name == SEARCH || self.declared().any(|phase| phase.name == *name);
        let homes = set.matchers.iter().filter_map(|matcher| matcher.stage.phase());
        let missing =
            homes.chain(set.phases.iter().filter_map(|it| it.after)).find(|it| !is_known(it));
        match missing {
            Some(name) => Err(Error::Registration(format!("the phase `{name}` is not registered"))),
            None => Ok(self),
        }
    }

    fn declared(&self) -> impl Iterator<Item = &'static PhaseInfo<A>> + '_ {
        self.sets.iter().rev().flat_map(|registered| registered.set.phases)
    }

    fn schedule(&mut self, after: Option<&str>) -> Result<(), Error> {
        for phase in self.declared().filter(|phase| phase.after == after).collect::<Vec<_>>() {
            let name = phase.reruns.unwrap_or(phase.name);
            let named: Vec<_> =
                self.declared().enumerate().filter(|(_, it)| it.name == name).collect();
            let [(at, info)] = named[..] else {
                return Err(Error::Registration(format!(
                    "there must be exactly one phase `{name}`"
                )));
            };
            let stage = Stage::Phase(info.name);
            let sets = self.sets.iter().enumerate();
            let all = sets.flat_map(|(at, it)| (0..it.set.rules.len()).map(move |id| (at, id)));
            let rules =
                all.filter(|&(at, id)| self.sets[at].set.rules[id].stage == stage).collect();
            let matchers = self.matchers(stage);
            let kinds =
                (0..).zip(&matchers).map(|(kind, all)| u64::from(!all.is_empty()) << kind).sum();
            let bit = 1u64.checked_shl(at as u32).unwrap_or(0);
            let all_matchers = self.sets.iter().flat_map(|it| it.set.matchers);
            let tops = all_matchers.filter(|it| it.stage == stage).fold(0, |all, it| all | it.tops);
            self.phases.push(Phase { info, bit, matchers, kinds, tops, rules });
            self.schedule(Some(phase.name))?;
        }
        Ok(())
    }

    fn matchers(&self, stage: Stage) -> Matchers<A> {
        let sets = self.sets.iter().enumerate();
        let mut all: Vec<_> =
            sets.flat_map(|(at, it)| it.set.matchers.iter().map(move |info| (at, info))).collect();
        all.retain(|(_, info)| info.stage == stage);
        all.sort_by_key(|(_, info)| !info.early);
        let of_kind = |kind| {
            all.iter()
                .filter(|(_, info)| info.kind == kind)
                .map(|(at, info)| (*at, info.run))
                .collect()
        };
        (0..A::IN_PARTS.len()).map(of_kind).collect()
    }

    /// Every registered rule.
    pub fn rules(&self) -> impl DoubleEndedIterator<Item = &'static RuleInfo<A>> + '_ {
        self.sets.iter().flat_map(|registered| registered.set.rules)
    }

    /// The rule of a name, in any letter case. Of two with one name, it is the later crate's.
    pub fn rule(&self, name: &str) -> Result<&'static RuleInfo<A>, Error> {
        let unknown = || SettingError::unknown("rule", name, self.rules().map(|rule| rule.name));
        Ok(self.rules().rfind(|rule| rule.name.eq_ignore_ascii_case(name)).ok_or_else(unknown)?)
    }

    /// The rule sets, in the order of their registration.
    pub fn rule_sets(&self) -> Vec<&'static RuleSet<A>> {
        self.sets.iter().map(|registered| registered.set).collect()
    }

    /// The current settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Changes a setting. `disable_rules` takes the names of rules to turn off.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        if name.eq_ignore_ascii_case(DISABLE_RULES) {
            let names = value.split([',', ' ']).filter(|name| !name.is_empty());
            let off: Vec<_> =
                names.map(|name| Ok(self.rule(name)?.key)).collect::<Result<_, Error>>()?;
            self.enable(|rule| !off.contains(&rule.key));
        }
        Ok(self.settings.set(name, value)?)
    }

    /// The same rewriter with only one rule on.
    pub fn only(mut self, rule: &str) -> Result<Self, Error> {
        let key = self.rule(rule)?.key;
        self.enable(|rule| rule.key == key);
        Ok(self)
    }

    fn enable(&mut self, is_on: impl Fn(&RuleInfo<A>) -> bool) {
        for Registered { set, budgets, .. } in &mut self.sets {
            *budgets =
                set.rules.iter().map(|rule| if is_on(rule) { rule.budget } else { 0 }).collect();
        }
    }

    /// The phases before the search, and those after it.
    pub fn phases(&self) -> (&[Phase<A>], &[Phase<A>]) {
        self.phases.split_at(self.early_phases)
    }
}
