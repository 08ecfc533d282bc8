//! What a crate adds to the command.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::error::Result;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::prelude::SessionContext;
use weir_executor::optimizer::plan::runtime::RuleSet;
use weir_executor::optimizer::{Error, Optimizer};
use weir_executor::{Operator, Operators, Session, SessionOptions};
use weir_verify::{Effort, Setup, Verifier};

/// The `weir` command, with your rules, operators, functions and tables.
#[derive(Clone, Default)]
#[must_use = "`main` runs it"]
pub struct Program {
    rules: Vec<&'static RuleSet>,
    /// What the rules are added to, in place of the built-in optimizer.
    base: Option<Optimizer>,
    pub(crate) operators: Operators,
    setups: Vec<Setup>,
}

impl Program {
    /// Adds the rules, phases and settings of a crate.
    pub fn rules(mut self, rules: &'static RuleSet) -> Self {
        self.rules.push(rules);
        self
    }

    /// Adds the rules to this optimizer, which may be empty or have its own cost model or estimator.
    pub fn starting_from(self, optimizer: Optimizer) -> Self {
        Self { base: Some(optimizer), ..self }
    }

    /// Adds the Rust side of an operator that the rules declare. Workers get it too.
    pub fn operator(self, operator: impl Operator) -> Self {
        Self { operators: self.operators.with(operator), ..self }
    }

    /// Adds a scalar function. It hides a built-in one of its name.
    pub fn function(self, function: ScalarUDF) -> Self {
        self.configure(move |context| {
            context.register_udf(function.clone());
            Ok(())
        })
    }

    /// Adds an aggregate.
    pub fn aggregate(self, function: AggregateUDF) -> Self {
        self.configure(move |context| {
            context.register_udaf(function.clone());
            Ok(())
        })
    }

    /// Adds a window function.
    pub fn window_function(self, function: WindowUDF) -> Self {
        self.configure(move |context| {
            context.register_udwf(function.clone());
            Ok(())
        })
    }

    /// Adds a table.
    pub fn table(self, name: &str, table: Arc<dyn TableProvider>) -> Self {
        let name = name.to_owned();
        self.configure(move |context| {
            context.register_table(name.as_str(), table.clone()).map(drop)
        })
    }

    /// Makes any other change to DataFusion's context, in each session that the command opens.
    pub fn configure(
        mut self,
        change: impl Fn(&SessionContext) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.setups.push(Arc::new(change));
        self
    }

    /// Runs the command that the process's arguments name, and exits with its status.
    pub fn main(self) -> ! {
        std::process::exit(if crate::run_to_end(self) { 0 } else { 1 })
    }

    /// A session with all that the program adds, for a test. It replaces `options.optimizer`.
    pub fn session(&self, options: SessionOptions) -> anyhow::Result<Session> {
        let mut session = Session::new(SessionOptions { optimizer: self.optimizer()?, ..options })?;
        session.configure(|context| self.set_up(context))?;
        Ok(session)
    }

    /// Verifies the program's rules, with its operators, functions and tables.
    ///
    /// # Panics
    /// If one is unsound or never fires, with its counterexample.
    pub fn verify(&self) {
        self.verifier(Effort::default())
            .unwrap_or_else(|error| panic!("{error}"))
            .assert_sound(&self.rules);
    }

    pub(crate) fn verifier(&self, effort: Effort) -> anyhow::Result<Verifier> {
        let program = self.clone();
        let setup = Arc::new(move |context: &SessionContext| program.set_up(context));
        Ok(Verifier::with_setup(self.optimizer()?, effort, setup)?)
    }

    pub(crate) fn optimizer(&self) -> Result<Optimizer, Error> {
        let base = self.base.clone().unwrap_or_default();
        self.rules.iter().try_fold(base, |optimizer, rules| optimizer.with_rules(rules))
    }

    pub(crate) fn set_up(&self, context: &SessionContext) -> Result<()> {
        self.operators.install(context);
        self.setups.iter().try_for_each(|change| change(context))
    }
}
