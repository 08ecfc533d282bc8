//! An optimizer: its rule sets, its settings, and its own cost model and estimator if it has any.

use std::sync::Arc;

use weir_plan::runtime::{RuleInfo, RuleSet, Stage};
use weir_plan::{Algebra, Arena, Cx, Estimator, Evaluator, OperatorInfo, Settings};
use weir_rules_runtime::Rewriter;

use crate::{CostModel, Error};

/// Rules and settings, ready to plan any number of queries.
#[derive(Clone)]
pub struct Optimizer {
    pub(crate) rewriter: Rewriter<Algebra>,
    operators: Vec<OperatorInfo>,
    pub(crate) cost_model: Option<Arc<dyn CostModel>>,
    estimator: Option<Arc<dyn Estimator>>,
}

impl Default for Optimizer {
    /// The built-in rules.
    fn default() -> Self {
        Self::empty().with_rules(&weir_rules::RULES).expect("the built-in rules register")
    }
}

impl Optimizer {
    /// The search and Weir's operators, with no rule and no phase.
    pub fn empty() -> Self {
        let rewriter = Rewriter::new(&weir_plan::RULES).expect("the plan's settings register");
        Self { rewriter, operators: Vec::new(), cost_model: None, estimator: None }
    }

    /// Adds the rules, phases, settings and operators of a crate. A new phase runs directly after the
    /// one that it names, or first of all if it names none.
    pub fn with_rules(mut self, set: &'static RuleSet) -> Result<Self, Error> {
        let is_known = |new: &&OperatorInfo| self.operators.iter().any(|old| old.key == new.key);
        if let Some(operator) = set.operators.iter().find(is_known) {
            return Err(Error::Registration(format!(
                "there is already an operator `{}`",
                operator.name
            )));
        }
        self.operators.extend(set.operators);
        Ok(Self { rewriter: self.rewriter.with_rules(set)?, ..self })
    }

    /// Has the search take its costs from a model of your own.
    pub fn with_cost_model(self, model: impl CostModel + 'static) -> Self {
        Self { cost_model: Some(Arc::new(model)), ..self }
    }

    /// Has rules and the search take their estimates of rows from an estimator of your own.
    pub fn with_estimator(self, estimator: impl Estimator + 'static) -> Self {
        Self { estimator: Some(Arc::new(estimator)), ..self }
    }

    /// A context for one query, with this optimizer's settings, operators and estimator.
    pub fn context<'a>(&'a self, arena: &'a Arena, evaluator: &'a dyn Evaluator) -> Cx<'a> {
        let mut cx = Cx::new(arena, evaluator, self.settings());
        cx.operators = &self.operators;
        cx.estimator = self.estimator.as_deref().map(|it| it as _);
        cx
    }

    /// Every registered rule.
    pub fn rules(&self) -> impl Iterator<Item = &'static RuleInfo> + '_ {
        self.rewriter.rules()
    }

    /// The rule of a name, in any letter case. Of two with one name, it is the later crate's.
    pub fn rule(&self, name: &str) -> Result<&'static RuleInfo, Error> {
        Ok(self.rewriter.rule(name)?)
    }

    /// The rule sets, in the order in which they were added.
    pub fn rule_sets(&self) -> Vec<&'static RuleSet> {
        self.rewriter.rule_sets().split_off(1)
    }

    /// Whether a rule runs before the search.
    pub fn is_rewrite(&self, rule: &RuleInfo) -> bool {
        self.rewriter.phases().0.iter().any(|phase| rule.stage == Stage::Phase(phase.info.name))
    }

    /// The current settings.
    pub fn settings(&self) -> &Settings {
        self.rewriter.settings()
    }

    /// Changes a setting, as `SET name = value` does.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        Ok(self.rewriter.set(name, value)?)
    }
}
