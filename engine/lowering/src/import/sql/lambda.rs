//! Calls of DataFusion's higher-order functions.
//!
//! The binder binds each lambda's body, with its parameters as columns. That is lowered to a function,
//! which DataFusion's own lambda calls. The whole call is then a function of the values and of the
//! columns that the bodies capture.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, FieldRef, Schema};
use datafusion::common::Result;
use datafusion::logical_expr as df;
use datafusion::logical_expr::expr::{HigherOrderFunction, Lambda, LambdaVariable};
use datafusion::logical_expr::type_coercion::functions::value_fields_with_higher_order_udf;
use datafusion::logical_expr::{LambdaParametersProgress, ScalarUDF, ValueOrLambda, Volatility};
use itertools::Itertools;
use weir_plan::{Col, Expr};
use weir_sql::{Argument, LambdaBody, refuse};

use super::engine::SqlEngine;
use super::error::binding_error;
use crate::functions::{Scalars, Template};

/// A lambda whose body has been bound.
struct BoundLambda<'a> {
    parameters: Vec<(Col, FieldRef)>,
    body: Expr<'a>,
}

impl<'a> SqlEngine<'a, '_> {
    pub fn with_lambdas(
        &self,
        name: &str,
        args: &[Argument<'a>],
        bind: LambdaBody<'a, '_>,
    ) -> weir_sql::Result<Expr<'a>> {
        let Some(udf) = self.functions.session.higher_order_functions().get(name) else {
            return refuse!("there is no function `{name}`");
        };
        let field = |expr| Arc::new(Field::new("", self.data_type(expr), true));
        let given = args.iter().map(|arg| match *arg {
            Argument::Value(value) => ValueOrLambda::Value(field(value)),
            Argument::Lambda(_) => ValueOrLambda::Lambda(None),
        });
        let mut fields = value_fields_with_higher_order_udf(&given.collect_vec(), udf.as_ref())
            .map_err(binding_error)?;
        let positions = args.iter().enumerate().filter_map(|(at, arg)| {
            if let Argument::Lambda(count) = arg { Some((at, *count)) } else { None }
        });
        // The parameters of one lambda may depend on the result of another.
        for step in 0..=udf.signature().lambda_parameters_max_iterations {
            let (known, is_complete) =
                match udf.lambda_parameters(step, &fields).map_err(binding_error)? {
                    LambdaParametersProgress::Partial(known) => (known, false),
                    LambdaParametersProgress::Complete(all) => {
                        (all.into_iter().map(Some).collect(), true)
                    }
                };
            let mut lambdas = Vec::new();
            for ((at, count), parameters) in positions.clone().zip(known) {
                let Some(mut parameters) = parameters else { continue };
                if count > parameters.len() {
                    return refuse!(
                        "this lambda of `{name}` takes at most {} parameters",
                        parameters.len()
                    );
                }
                parameters.truncate(count);
                let cols = parameters
                    .iter()
                    .map(|it| self.cx.column("parameter", self.functions.ty(it.data_type())))
                    .collect_vec();
                let body = bind(at, &cols)?;
                fields[at] = ValueOrLambda::Lambda(Some(field(body)));
                lambdas.push(BoundLambda {
                    parameters: cols.into_iter().zip(parameters).collect(),
                    body,
                });
            }
            if is_complete {
                let mut operands = Vec::new();
                let mut lambdas = lambdas.into_iter();
                let argument = |arg: &Argument<'a>| match (
                    *arg,
                    matches!(arg, Argument::Lambda(_)).then(|| lambdas.next()).flatten(),
                ) {
                    (Argument::Value(value), _) => Ok(operand(&mut operands, value)),
                    (_, Some(lambda)) => self.lambda(lambda, &mut operands),
                    (_, None) => datafusion::common::plan_err!("`{name}` takes fewer lambdas"),
                };
                let args = args.iter().map(argument).try_collect().map_err(binding_error)?;
                let call =
                    df::Expr::HigherOrderFunction(HigherOrderFunction::new(udf.clone(), args));
                return self.stock().template(name, call, &operands).map_err(binding_error);
            }
        }
        refuse!("`{name}` does not settle the types of its lambdas")
    }

    fn lambda(
        &self,
        BoundLambda { parameters, body }: BoundLambda<'a>,
        operands: &mut Vec<Expr<'a>>,
    ) -> Result<df::Expr> {
        let cx = self.cx;
        let name = |col: Col| format!("parameter {}", col.index());
        // A volatile body must have an argument, or it would be called once for all items.
        let cols =
            parameters.iter().map(|(col, _)| *col).chain(body.cols().iter()).unique().collect_vec();
        let fields =
            cols.iter().map(|col| Field::new(name(*col), self.data_type(cx.read(*col)), true));
        let schema = Arc::new(Schema::new(fields.collect_vec()));
        let lowered =
            Scalars { cx, functions: self.functions, cols: &cols, schema: &schema }.expr(body)?;
        let volatility = if body.volatile() { Volatility::Volatile } else { Volatility::Immutable };
        let function = ScalarUDF::from(Template::of_lowered("lambda", schema, lowered, volatility));
        let argument = |col: &Col| match parameters.iter().find(|(own, _)| own == col) {
            Some((_, field)) => {
                let field = Arc::new(field.as_ref().clone().with_name(name(*col)));
                df::Expr::LambdaVariable(LambdaVariable::new(name(*col), Some(field)))
            }
            None => operand(operands, cx.read(*col)),
        };
        let body = Box::new(function.call(cols.iter().map(argument).collect()));
        Ok(df::Expr::Lambda(Lambda {
            params: parameters.iter().map(|(col, _)| name(*col)).collect(),
            body,
        }))
    }
}

/// Makes a value an operand of the whole call, and gives what stands for it there.
fn operand<'a>(operands: &mut Vec<Expr<'a>>, value: Expr<'a>) -> df::Expr {
    operands.push(value);
    Template::argument(operands.len() - 1)
}
