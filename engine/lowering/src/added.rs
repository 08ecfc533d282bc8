//! How operators that other crates declare are run, and what they mean.

#![warn(missing_docs)]

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{Result, not_impl_err};
use datafusion::prelude::SessionContext;
use weir_plan::{Added, Agg, Col, Cols, Cx, Declared, Expr, Key, OperatorInfo, Rel};

use crate::lower::{Lowered, Site};

/// The Rust side of an `operator` of your own.
pub trait Operator: Send + Sync + 'static {
    /// The struct that `rules!` generates for it, in the module `compiled`.
    type Node<'a>: Declared<'a>;

    /// The DataFusion operator that runs it. A physical operator needs this.
    fn execute<'a>(&self, node: Self::Node<'a>, _site: &mut Site<'a, '_, '_>) -> Result<Lowered> {
        not_impl_err!("{node:?} has no `execute`")
    }

    /// Its rows, by the plainest definition. With this, `verify` can check the rules that match a
    /// logical operator.
    fn meaning<'a>(
        &self,
        node: Self::Node<'a>,
        _plain: &mut dyn Reference<'a>,
    ) -> Result<Vec<Row<'a>>> {
        not_impl_err!("{node:?} has no `meaning`")
    }
}

/// A row of the verifier's: a literal for each column.
pub type Row<'a> = foldhash::HashMap<Col, Expr<'a>>;

/// The verifier's plain evaluator.
pub trait Reference<'a> {
    /// The context, to build plans and literals in.
    fn cx(&self) -> &Cx<'a>;

    /// The rows of a logical plan, such as an input.
    fn rows(&mut self, plan: Rel<'a>) -> Result<Vec<Row<'a>>>;

    /// The literal that an expression comes to for a row.
    fn value(&mut self, expr: Expr<'a>, row: &Row<'a>) -> Result<Expr<'a>>;

    /// The rows in order. Those that tie come in any order, and the verifier tries many.
    fn sorted(&mut self, rows: Vec<Row<'a>>, keys: &[Key]) -> Result<Vec<Row<'a>>>;

    /// The rows that agree on some columns, together.
    fn groups(&mut self, rows: Vec<Row<'a>>, keys: Cols<'a>) -> Result<Vec<Vec<Row<'a>>>>;

    /// The literal that an aggregate call comes to over some rows.
    fn aggregate(&mut self, call: &Agg<'a>, rows: &[Row<'a>]) -> Result<Expr<'a>>;
}

/// An [`Operator`], for a node whose type is not known.
pub trait AnyOperator: Send + Sync {
    /// [`Operator::execute`].
    fn execute<'a>(&self, node: Added<'a>, site: &mut Site<'a, '_, '_>) -> Result<Lowered>;

    /// [`Operator::meaning`].
    fn meaning<'a>(&self, node: Added<'a>, plain: &mut dyn Reference<'a>) -> Result<Vec<Row<'a>>>;
}

fn typed<'a, T: Declared<'a>>(node: Added<'a>) -> Result<T> {
    node.get()
        .copied()
        .map_or_else(|| not_impl_err!("two crates have an operator `{}`", node.name()), Ok)
}

impl<O: Operator> AnyOperator for O {
    fn execute<'a>(&self, node: Added<'a>, site: &mut Site<'a, '_, '_>) -> Result<Lowered> {
        Operator::execute(self, typed(node)?, site)
    }

    fn meaning<'a>(&self, node: Added<'a>, plain: &mut dyn Reference<'a>) -> Result<Vec<Row<'a>>> {
        Operator::meaning(self, typed(node)?, plain)
    }
}

/// The operators that a session or a worker can run, besides the built-in ones.
#[derive(Clone, Default)]
pub struct Operators {
    by_key: HashMap<&'static str, Arc<dyn AnyOperator>>,
    infos: Vec<OperatorInfo>,
}

impl Operators {
    /// Adds one.
    pub fn with<O: Operator>(mut self, operator: O) -> Self {
        use weir_plan::host::{Record, Wire};
        let info = OperatorInfo {
            name: <O::Node<'static>>::NAME,
            key: <O::Node<'static>>::KEY,
            read: |from| <O::Node<'_>>::read_fields(from).map(|op| Added::new(from.cx, op)),
            get: |from| <O::Node<'_>>::get(from).map(|op| Added::new(from.cx, op)),
        };
        self.infos.push(info);
        self.by_key.insert(info.key, Arc::new(operator));
        self
    }

    /// Has a session run these, in place of any that it was given before.
    pub fn install(&self, context: &SessionContext) {
        context.state_ref().write().config_mut().set_extension(Arc::new(self.clone()));
    }

    #[doc(hidden)]
    pub fn of(session: &dyn Session) -> Arc<Self> {
        session.config().get_extension().unwrap_or_default()
    }

    #[doc(hidden)]
    pub fn infos(&self) -> &[OperatorInfo] {
        &self.infos
    }

    #[doc(hidden)]
    pub fn find(&self, node: Added) -> Result<&dyn AnyOperator> {
        let missing = || {
            not_impl_err!(
                "the operator `{}` has no Rust side: add its `Operator` to the program",
                node.name()
            )
        };
        self.by_key.get(node.key()).map_or_else(missing, |found| Ok(&**found))
    }
}
