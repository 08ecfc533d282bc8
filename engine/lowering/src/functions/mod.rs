//! What stands behind the handles in a plan: DataFusion's types, values and functions.

mod aggregates;
mod described;
mod frames;
mod internal;
mod resolve;
mod scalars;
mod template;
mod values;
mod windows;

use std::cell::RefCell;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::catalog::Session;
use datafusion::common::{Result, ScalarValue, UnnestOptions};
use datafusion::logical_expr::{
    AggregateUDF, ColumnarValue, Operator, ScalarUDF, UserDefinedLogicalNode, WindowFrame,
    WindowFunctionDefinition,
};
use indexmap::IndexSet;
use weir_kernels::batch::batch;
use weir_kernels::bucket_hash::bucket_of_rows;
use weir_plan::{Col, Cx, Evaluator, Expr, ExprOp, Frame, Func, Type, Value};

use crate::interrupt::Interrupter;

pub use self::aggregates::{builder, or_constant, placeholder_aggregate};
pub use self::described::Described;
pub use self::internal::{all, json_functions};
pub use self::scalars::{COMPARISONS, Scalars, operator};
pub use self::template::Template;
pub use self::windows::WindowKind;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Callable {
    Binary(Operator),
    Like {
        case_insensitive: bool,
    },
    Scalar(Arc<ScalarUDF>),
    Aggregate {
        udf: Arc<AggregateUDF>,
        ignore_nulls: bool,
    },
    Window {
        function: WindowFunctionDefinition,
        frame: Arc<WindowFrame>,
        ignore_nulls: bool,
    },
    /// For each argument, the depth to which its list is expanded, or `None` for a struct.
    Unnest {
        depths: Vec<Option<usize>>,
        options: UnnestOptions,
    },
    Extension(Arc<dyn UserDefinedLogicalNode>),
}

/// What the handles of one query stand for. A handle is a position in one of these lists.
pub struct Interned {
    pub callables: Vec<(Callable, usize)>,
    pub types: Vec<DataType>,
    pub values: Vec<ScalarValue>,
}

type Interner<T> = RefCell<IndexSet<T, foldhash::fast::RandomState>>;

/// The handles of one query.
pub struct Functions<'s> {
    pub session: &'s dyn Session,
    /// Each call of a volatile function has a number of its own, so that no two are ever merged.
    callables: Interner<(Callable, usize)>,
    types: Interner<DataType>,
    values: Interner<ScalarValue>,
    one_row: RecordBatch,
    interrupter: Option<Arc<Interrupter>>,
}

impl<'s> Functions<'s> {
    pub fn new(session: &'s dyn Session) -> Result<Self> {
        let one_row = batch(&Arc::new(Schema::empty()), Vec::new(), 1)?;
        Ok(Self {
            session,
            callables: Default::default(),
            types: Default::default(),
            values: Default::default(),
            one_row,
            interrupter: session.config().get_extension(),
        })
    }

    pub fn with_interned(session: &'s dyn Session, interned: Interned) -> Result<Self> {
        Ok(Self {
            callables: RefCell::new(interned.callables.into_iter().collect()),
            types: RefCell::new(interned.types.into_iter().collect()),
            values: RefCell::new(interned.values.into_iter().collect()),
            ..Self::new(session)?
        })
    }

    pub fn interned(&self) -> Interned {
        Interned {
            callables: self.callables.borrow().iter().cloned().collect(),
            types: self.types.borrow().iter().cloned().collect(),
            values: self.values.borrow().iter().cloned().collect(),
        }
    }

    pub fn callable(&self, func: Func) -> Callable {
        self.callables.borrow()[func.0.handle].0.clone()
    }

    /// The words of a dictionary and then NULL, as a type of text.
    pub fn words(&self, words: &[&str], ty: Type) -> Result<ArrayRef> {
        Ok(cast(
            &words.iter().map(Some).chain([None]).collect::<StringViewArray>(),
            &self.data_type(ty),
        )?)
    }

    /// The value of an expression that reads no column.
    pub fn constant<'a>(&self, cx: &Cx<'a>, expr: Expr<'a>) -> Result<ScalarValue> {
        if let weir_plan::ExprOp::Literal(literal) = expr.op() {
            return self.scalar(literal.value, literal.ty);
        }
        let scalars = Scalars { cx, functions: self, cols: &[], schema: self.one_row.schema_ref() };
        match scalars.expr(expr)?.evaluate(&self.one_row)? {
            ColumnarValue::Scalar(value) => Ok(value),
            ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0),
        }
    }
}

impl Evaluator for Functions<'_> {
    fn resolve<'a>(&self, cx: &Cx<'a>, name: &str, args: &[Type]) -> Result<Func<'a>, String> {
        self.by_name(cx, name, args, &[]).map_err(|error| error.message().into_owned())
    }

    fn resolve_call<'a>(
        &self,
        cx: &Cx<'a>,
        name: &str,
        args: &[Expr<'a>],
    ) -> Result<Func<'a>, String> {
        let constant = |arg: &Expr| match arg.op() {
            ExprOp::Literal(literal) => self.scalar(literal.value, literal.ty).ok(),
            _ => None,
        };
        let (types, constants): (Vec<_>, Vec<_>) =
            args.iter().map(|arg| (arg.ty(), constant(arg))).unzip();
        self.by_name(cx, name, &types, &constants).map_err(|error| error.message().into_owned())
    }

    fn with_frame<'a>(
        &self,
        cx: &Cx<'a>,
        func: Func<'a>,
        frame: Option<Frame<'a>>,
    ) -> Result<Func<'a>, String> {
        self.reframed(cx, func, frame).map_err(|error| error.message().into_owned())
    }

    fn payload(&self, func: Func) -> Option<Arc<dyn std::any::Any>> {
        if let Callable::Extension(node) = self.callable(func) {
            Some(Arc::new(node))
        } else {
            None
        }
    }

    fn evaluate<'a>(&self, cx: &Cx<'a>, expr: Expr<'a>) -> Option<Expr<'a>> {
        // Most constants are numbers or dates that a cast keeps as they are, which needs no array.
        if let ExprOp::Cast(cast) = expr.op()
            && let ExprOp::Literal(constant) = cast.arg.op()
            && matches!(
                (constant.ty, cast.to),
                (Type::Int(_) | Type::Decimal(..), Type::Int(_) | Type::Decimal(..))
                    | (Type::Text(_), Type::Date)
            )
            && let Some(same) = weir_plan::cast_constant(*constant, cast.to)
        {
            return Some(cx.expr(same));
        }
        Some(self.literal(cx, &self.constant(cx, expr).ok()?))
            .filter(|value| value.ty() == expr.ty())
    }

    fn on_empty<'a>(&self, cx: &Cx<'a>, func: Func<'a>) -> Result<Expr<'a>, String> {
        let callable = self.callables.borrow().get_index(func.0.handle).map(|(it, _)| it.clone());
        let Some(Callable::Aggregate { udf, .. }) = callable else {
            return Err(format!("`{}` is not an aggregate", func.name()));
        };
        // Not every function that has a value for no rows declares it, so its accumulator is asked.
        let computed = placeholder_aggregate(self, func, false, &[])
            .and_then(|call| call.create_accumulator()?.evaluate());
        let value = computed
            .or_else(|_| udf.default_value(&self.data_type(func.0.result)))
            .map_err(|error| error.to_string())?;
        Ok(if value.is_null() {
            cx.literal(Value::Null, func.0.result)
        } else {
            self.literal(cx, &value)
        })
    }

    fn tabulate<'a>(
        &self,
        cx: &Cx<'a>,
        expr: Expr<'a>,
        text: Col,
        words: &[&'a str],
    ) -> Option<&'a [Expr<'a>]> {
        let rows = RecordBatch::try_from_iter_with_nullable([(
            "word",
            self.words(words, cx.column_type(text)).ok()?,
            true,
        )])
        .ok()?;
        let scalars = Scalars { cx, functions: self, cols: &[text], schema: rows.schema_ref() };
        let values =
            scalars.expr(expr).ok()?.evaluate(&rows).ok()?.into_array(rows.num_rows()).ok()?;
        let literal = |row| {
            Some(self.literal(cx, &ScalarValue::try_from_array(&values, row).ok()?))
                .filter(|value| value.ty() == expr.ty())
        };
        Some(cx.list(&(0..values.len()).map(literal).collect::<Option<Vec<_>>>()?))
    }

    fn bucket(&self, key: &[Expr], buckets: i64) -> Option<i64> {
        let column = |value: &Expr| match value.op() {
            weir_plan::ExprOp::Literal(literal) => {
                self.scalar(literal.value, literal.ty).ok()?.to_array().ok()
            }
            _ => None,
        };
        let key: Vec<_> = key.iter().map(column).collect::<Option<_>>()?;
        bucket_of_rows(&key, buckets as usize).ok()?.next().map(|bucket| bucket as i64)
    }

    fn runs_on_batches(&self, func: Func) -> bool {
        self.window_kind(func).is_some()
    }

    fn is_interrupted(&self) -> bool {
        self.interrupter.as_ref().is_some_and(|it| it.is_interrupted())
    }

    fn show(&self, value: Value, ty: Type) -> String {
        let text = self.scalar(value, ty).and_then(|value| {
            Ok(datafusion::arrow::util::display::array_value_to_string(&value.to_array()?, 0)?)
        });
        let text = text.unwrap_or_else(|_| format!("{value:?}"));
        if matches!(ty, Type::Decimal(..) | Type::Float(_) | Type::UInt(_)) {
            text
        } else {
            format!("'{text}'")
        }
    }
}
