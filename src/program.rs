//! What a crate adds to the command.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::error::Result;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::prelude::SessionContext;
use weir_executor::optimizer::plan::runtime::RuleSet;
use weir_executor::optimizer::{Error, Optimizer};

type Setup = Arc<dyn Fn(&SessionContext) -> Result<()> + Send + Sync>;

/// The `weir` command, with your rules, functions and tables.
#[derive(Clone, Default)]
#[must_use = "`main` runs it"]
pub struct Program {
    rules: Vec<&'static RuleSet>,
    setups: Vec<Setup>,
}

impl Program {
    /// Adds the rules, phases and settings of a crate.
    pub fn rules(mut self, rules: &'static RuleSet) -> Self {
        self.rules.push(rules);
        self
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

    pub(crate) fn optimizer(&self) -> Result<Optimizer, Error> {
        self.rules
            .iter()
            .try_fold(Optimizer::default(), |optimizer, rules| optimizer.with_rules(rules))
    }

    pub(crate) fn set_up(&self, context: &SessionContext) -> Result<()> {
        self.setups.iter().try_for_each(|change| change(context))
    }
}
