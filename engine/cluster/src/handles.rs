//! What the handles of a plan stand for, in a form that a worker can look up again.

use std::sync::{Arc, LazyLock};

use datafusion::catalog::Session;
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, exec_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr as df;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::logical_expr::{Expr, WindowFunctionDefinition};
use datafusion::prelude::SessionContext;
use datafusion_proto::bytes::Serializeable;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use weir_kernels::accumulators::CheckedSum;
use weir_lowering::functions;
use weir_lowering::functions::{Callable, Functions, Interned};

/// Each is an expression of DataFusion's, in its wire form.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handles {
    /// With whether it is Weir's SUM, and its number if it is volatile.
    callables: Vec<(Vec<u8>, bool, usize)>,
    types: Vec<Vec<u8>>,
    values: Vec<Vec<u8>>,
}

/// The functions that every worker has.
static STOCK: LazyLock<Arc<TaskContext>> = LazyLock::new(|| {
    let context = SessionContext::new();
    functions::all().values().for_each(|udf| context.register_udf((**udf).clone()));
    context.task_ctx()
});

fn written(callable: &Callable) -> Option<(Expr, bool)> {
    let null = || df::lit(ScalarValue::Null);
    let treatment = |ignore: &bool| ignore.then_some(NullTreatment::IgnoreNulls);
    let is_checked = |udf: &df::AggregateUDF| udf.inner().downcast_ref::<CheckedSum>().is_some();
    Some(match callable {
        Callable::Binary(op) => (df::binary_expr(null(), *op, null()), false),
        Callable::Like { case_insensitive } => {
            (if *case_insensitive { null().ilike(null()) } else { null().like(null()) }, false)
        }
        Callable::Scalar(udf) => (udf.call(Vec::new()), false),
        Callable::Aggregate { udf, ignore_nulls } => {
            let call = df::expr::AggregateFunction::new_udf(
                udf.clone(),
                Vec::new(),
                false,
                None,
                Vec::new(),
                treatment(ignore_nulls),
            );
            (Expr::AggregateFunction(call), is_checked(udf))
        }
        Callable::Window { function, frame, ignore_nulls } => {
            let mut call = WindowFunction::new(function.clone(), Vec::new());
            call.params.window_frame = frame.as_ref().clone();
            call.params.null_treatment = treatment(ignore_nulls);
            // Reading a frame back checks it against the sort keys.
            call.params.order_by = vec![df::col("key").sort(true, false)];
            (
                call.into(),
                matches!(function, WindowFunctionDefinition::AggregateUDF(udf) if is_checked(udf)),
            )
        }
        Callable::Unnest { .. } | Callable::Extension(_) => return None,
    })
}

fn callable(bytes: &[u8], checked: bool) -> Result<Callable> {
    let own = |udf| if checked { Arc::new(CheckedSum::default().into()) } else { udf };
    let ignores = |treatment| treatment == Some(NullTreatment::IgnoreNulls);
    Ok(match Expr::from_bytes_with_ctx(bytes, &STOCK)? {
        Expr::BinaryExpr(binary) => Callable::Binary(binary.op),
        Expr::Like(like) => Callable::Like { case_insensitive: like.case_insensitive },
        Expr::ScalarFunction(call) => Callable::Scalar(call.func),
        Expr::AggregateFunction(call) => Callable::Aggregate {
            udf: own(call.func),
            ignore_nulls: ignores(call.params.null_treatment),
        },
        Expr::WindowFunction(call) => {
            let function = match call.fun {
                WindowFunctionDefinition::AggregateUDF(udf) => own(udf).into(),
                other => other,
            };
            Callable::Window {
                function,
                frame: call.params.window_frame.into(),
                ignore_nulls: ignores(call.params.null_treatment),
            }
        }
        other => return exec_err!("`{other}` is not a function"),
    })
}

fn value(bytes: &[u8]) -> Result<ScalarValue> {
    Expr::from_bytes(bytes)?
        .as_literal()
        .cloned()
        .ok_or_else(|| exec_datafusion_err!("a constant is not one"))
}

impl Handles {
    /// Each handle is read back, so that a worker is sure to get the same. Otherwise, what it lacks.
    pub fn of(functions: &Functions) -> Result<Self, String> {
        let Interned { callables, types, values } = functions.interned();
        let of_callable = |(original, call): &(Callable, usize)| {
            let sent = written(original)
                .and_then(|(expr, checked)| Some((expr.to_bytes().ok()?.to_vec(), checked, *call)));
            sent.filter(|(bytes, checked, _)| {
                callable(bytes, *checked).is_ok_and(|back| back == *original)
            })
            .ok_or_else(|| match original {
                Callable::Scalar(udf) => format!("the function `{}`", udf.name()),
                Callable::Aggregate { udf, .. } => format!("this form of `{}`", udf.name()),
                Callable::Unnest { .. } => "`unnest`".to_owned(),
                Callable::Extension(node) => format!("the extension node `{}`", node.name()),
                _ => "one of its functions".to_owned(),
            })
        };
        let of_value = |original: &ScalarValue| {
            let sent = df::lit(original.clone()).to_bytes().ok().map(|bytes| bytes.to_vec());
            let same =
                |back: ScalarValue| back == *original && back.data_type() == original.data_type();
            sent.filter(|bytes| value(bytes).is_ok_and(same))
                .ok_or_else(|| format!("the type {}", original.data_type()))
        };
        let of_type = |data_type| {
            ScalarValue::try_new_null(data_type)
                .map_err(|_| format!("the type {data_type}"))
                .and_then(|null| of_value(&null))
        };
        Ok(Self {
            callables: callables.iter().map(of_callable).try_collect()?,
            types: types.iter().map(of_type).try_collect()?,
            values: values.iter().map(of_value).try_collect()?,
        })
    }

    /// The functions in which each handle means what it did on the coordinator.
    pub fn functions<'s>(&self, session: &'s dyn Session) -> Result<Functions<'s>> {
        let callables = self
            .callables
            .iter()
            .map(|(bytes, checked, call)| callable(bytes, *checked).map(|found| (found, *call)));
        let types = self.types.iter().map(|bytes| value(bytes).map(|null| null.data_type()));
        let interned = Interned {
            callables: callables.try_collect()?,
            types: types.try_collect()?,
            values: self.values.iter().map(|bytes| value(bytes)).try_collect()?,
        };
        Functions::with_interned(session, interned)
    }
}
