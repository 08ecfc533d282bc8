//! A query hidden in a leaf of DataFusion's plan, where its analyzer does not look.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, LogicalPlan, UserDefinedLogicalNodeCore};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct OpaqueQuery {
    pub query: Arc<LogicalPlan>,
    pub schema: DFSchemaRef,
}

impl PartialOrd for OpaqueQuery {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.query.partial_cmp(&other.query)
    }
}

impl UserDefinedLogicalNodeCore for OpaqueQuery {
    fn name(&self) -> &str {
        "Weir"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        Vec::new()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Weir")
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, _: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self { query: self.query.clone(), schema: self.schema.clone() })
    }
}

pub fn hidden_query(plan: &LogicalPlan) -> Option<&LogicalPlan> {
    let LogicalPlan::Extension(extension) = plan else { return None };
    extension.node.as_any().downcast_ref::<OpaqueQuery>().map(|opaque| &*opaque.query)
}
