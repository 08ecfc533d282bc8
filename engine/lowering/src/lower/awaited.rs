//! Projections that call asynchronous functions.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_expr::async_scalar_function::AsyncFuncExpr;
use itertools::Itertools;
use weir_kernels::operators;
use weir_kernels::operators::AsyncCall;
use weir_plan::{Case, Def, Expr, ExprOp, When};

use super::Lowering;
use super::lowered::Lowered;
use crate::functions::Callable;

impl<'a> Lowering<'a, '_> {
    /// If an expression is a call of an asynchronous function: that, and the test that guards it.
    /// Import leaves such a call no other place than a projection, and rules move none that can fail.
    pub(super) fn async_call(&self, expr: Expr<'a>) -> Option<(Expr<'a>, Option<Expr<'a>>)> {
        match *expr.op() {
            ExprOp::Case(Case { whens: &[When { test, then }], .. }) => {
                self.async_call(then).map(|(call, _)| (call, Some(test)))
            }
            ExprOp::Call(call) if expr.fallible() => match self.functions.callable(call.func) {
                Callable::Scalar(udf) => udf.as_async().map(|_| (expr, None)),
                _ => None,
            },
            _ => None,
        }
    }

    /// The input with the column of a definition, if that is such a call.
    pub(super) fn awaiting(&self, input: Lowered, def: &Def<'a>) -> Result<Lowered> {
        let Some((call, guard)) = self.async_call(def.expr) else { return Ok(input) };
        let scalars = self.scalars(&input);
        let function = AsyncFuncExpr::try_new("awaited", scalars.node(call)?, scalars.schema)?;
        let guard = guard.map(|guard| scalars.expr(guard)).transpose()?;
        let (schema, cols) =
            self.extended(&input, &(0..input.cols.len()).collect_vec(), &[def.col]);
        let call = AsyncCall { function: Arc::new(function), guard };
        Ok(Lowered { plan: operators::awaited(call, schema, input.plan)?, cols })
    }
}
