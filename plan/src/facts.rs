//! `operators/` and `library/`, compiled, and the look-ups that they name.

use crate::bucketing::bucketings;
pub use crate::catalog::Table;
pub use crate::cols::{Col, Cols};
use crate::dates::{add_months, calendar_date, days_of};
use crate::design::{
    bucket_columns, bucket_count, bucket_of, bucket_scheme, declared_keys, merge_function,
    merges_rows, partition_column, partition_count, partitions_of, references, run_count,
    share_read, sort_key, unevenness,
};
use crate::estimate::{
    cte_rows, distinct_rows, groups, join_rows, keyed_join_rows, match_share, null_share,
};
use crate::frames::{frame, with_frame};
pub use crate::function::Func;
pub use crate::host;
pub use crate::node::{Expr, Rel};
use crate::nodes::*;
use crate::overflow::may_overflow;
use crate::repeats::repeated;
use crate::views::{matching_view, same_rows};
use crate::words::{codes_of, dictionary, most_words, tabulate, words_of};
use crate::{Call, Cx, Fails, FuncInfo, Query, Type, Value};

weir_rules_runtime::rules!(pub "operators", "library");

pub(crate) fn query(cx: &Cx) -> Query {
    cx.query.get()
}

pub(crate) fn resolve<'a>(cx: &Cx<'a>, name: &'a str, args: &'a [Type]) -> Func<'a> {
    cx.evaluator.resolve(cx, name, args).unwrap_or_else(|error| unresolved(cx, name, args, error))
}

/// Ends planning with the error, and stands in for the function until then.
fn unresolved<'a>(cx: &Cx<'a>, name: &'a str, params: &'a [Type], error: String) -> Func<'a> {
    cx.fail(error);
    let plain = FuncInfo::plain(name, params, Type::Null);
    Func(cx.store(FuncInfo { volatile: true, fails: Fails::Sometimes, ..plain }))
}

pub(crate) fn call_of<'a>(cx: &Cx<'a>, name: &'a str, args: &'a [Expr<'a>]) -> Expr<'a> {
    let types = || cx.collect(args.iter().map(|arg| arg.ty()));
    let func = cx
        .evaluator
        .resolve_call(cx, name, args)
        .unwrap_or_else(|error| unresolved(cx, name, types(), error));
    let cast = args.iter().zip(func.0.params).map(|(arg, to)| crate::cast(cx, *arg, *to));
    cx.expr(Call { func, args: cx.collect(cast) })
}

pub(crate) fn param_types<'a>(_: &Cx<'a>, func: Func<'a>) -> &'a [Type] {
    func.0.params
}

pub(crate) fn from_bits(_: &Cx, bits: i64) -> f64 {
    f64::from_bits(bits as u64)
}

pub(crate) fn to_bits(_: &Cx, number: f64) -> i64 {
    number.to_bits() as i64
}

pub(crate) fn bounds<'a>(cx: &Cx<'a>, expr: Expr<'a>) -> Option<(i64, i64)> {
    let (low, high) = expr.bounds(cx)?;
    low.try_into().ok().zip(high.try_into().ok())
}

pub(crate) fn share_passing<'a>(cx: &Cx<'a>, rel: Rel<'a>, preds: &[Expr<'a>]) -> f64 {
    crate::estimate::selectivity(cx, &[rel], preds)
}

pub(crate) fn name<'a>(_: &Cx<'a>, func: Func<'a>) -> &'a str {
    func.name()
}

pub(crate) fn result_type(_: &Cx, func: Func) -> Type {
    func.0.result
}

pub(crate) fn strict(_: &Cx, func: Func) -> bool {
    func.0.strict
}

pub(crate) fn mergeable(_: &Cx, func: Func) -> bool {
    func.0.mergeable
}

pub(crate) fn runs_on_batches(cx: &Cx, func: Func) -> bool {
    cx.evaluator.runs_on_batches(func)
}

pub(crate) fn on_empty<'a>(cx: &Cx<'a>, func: Func<'a>) -> Expr<'a> {
    cx.evaluator.on_empty(cx, func).unwrap_or_else(|error| {
        cx.fail(error);
        cx.literal(Value::Null, func.0.result)
    })
}

pub(crate) fn evaluate<'a>(cx: &Cx<'a>, expr: Expr<'a>) -> Option<Expr<'a>> {
    // A function that could not be resolved has nothing behind it.
    if cx.has_failed() { None } else { cx.evaluator.evaluate(cx, expr) }
}

pub(crate) fn never_null(_: &Cx, table: Table, index: i64) -> bool {
    table.never_null(index as usize)
}

pub(crate) fn value_range(_: &Cx, table: Table, index: i64) -> Option<(i64, i64)> {
    table.range(index as usize)
}

pub(crate) fn table_rows(_: &Cx, table: Table) -> f64 {
    table.rows()
}

pub(crate) fn guessed(_: &Cx, table: Table) -> bool {
    table.is_guessed()
}

pub(crate) fn share_kept<'a>(cx: &Cx<'a>, rel: Rel<'a>, pred: Expr<'a>) -> f64 {
    share_passing(cx, rel, &[pred])
}

pub(crate) fn widens(_: &Cx, from: Type, to: Type) -> bool {
    from.widens_to(to)
}

impl Type {
    /// Whether every value is a different value of the other type, in the same order.
    pub fn widens_to(self, to: Type) -> bool {
        let digits = |bits| (bits as f64 * 2f64.log10()).ceil() as i64;
        match (self, to) {
            (Type::Int(a), Type::Int(b))
            | (Type::UInt(a), Type::UInt(b))
            | (Type::Float(a), Type::Float(b)) => a <= b,
            (Type::UInt(a), Type::Int(b)) | (Type::Int(a) | Type::UInt(a), Type::Float(b)) => a < b,
            (Type::Int(bits), Type::Decimal(precision, scale)) => {
                scale >= 0 && digits(bits - 1) <= precision - scale
            }
            (Type::UInt(bits), Type::Decimal(precision, scale)) => {
                scale >= 0 && digits(bits) <= precision - scale
            }
            (Type::Decimal(p, s), Type::Decimal(precision, scale)) => {
                s <= scale && p - s <= precision - scale
            }
            (Type::Text(_), Type::Text(_)) => true,
            _ => self == to,
        }
    }
}

impl Value<'_> {
    /// The whole number that stands for an integer, a decimal, a date or a timestamp.
    pub fn whole(self) -> Option<i64> {
        match self {
            Self::Int(number)
            | Self::Unscaled(number)
            | Self::Days(number)
            | Self::Ticks(number) => Some(number),
            _ => None,
        }
    }

    /// The value, with a whole number in the variant that a literal of this type has.
    pub(crate) fn typed(self, ty: Type) -> Self {
        self.whole().map_or(self, |number| match ty {
            Type::Decimal(..) => Self::Unscaled(number),
            Type::Date => Self::Days(number),
            Type::Timestamp(_) => Self::Ticks(number),
            _ => Self::Int(number),
        })
    }
}
