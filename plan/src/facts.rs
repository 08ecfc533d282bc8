//! The declarations in `operators/`, compiled, and the look-ups that they name.

use crate::bucketing::bucketings;
pub use crate::catalog::Table;
use crate::design::{
    bucket_columns, bucket_count, bucket_of, bucket_scheme, declared_keys, merge_function,
    merges_rows, partition_column, partition_count, partitions_of, references, run_count, sort_key,
    unevenness,
};
use crate::estimate::{distinct_rows, match_share, null_share};
pub use crate::function::Func;
use crate::overflow::may_overflow;
use crate::repeats::repeated;
use crate::views::{matching_view, same_rows};
use crate::words::{codes_of, dictionary, most_words, tabulate, words_of};
use crate::{Cx, Expr, Fails, FuncInfo, Query, Type, Value};

weir_rules_macros::compile!(crate::base, [] pub "operators");

pub(crate) fn query(cx: &Cx) -> Query {
    cx.query.get()
}

pub(crate) fn resolve<'a>(cx: &Cx<'a>, name: &'a str, args: &'a [Type]) -> Func<'a> {
    cx.evaluator.resolve(cx, name, args).unwrap_or_else(|error| {
        cx.fail(error);
        let result = Type::Null;
        let fails = Fails::Sometimes;
        Func(cx.store(FuncInfo {
            name,
            handle: usize::MAX,
            params: args,
            result,
            strict: false,
            volatile: true,
            fails,
            mergeable: false,
        }))
    })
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
    cx.evaluator.evaluate(cx, expr)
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

pub(crate) fn share_kept<'a>(cx: &Cx<'a>, rel: crate::Rel<'a>, pred: Expr<'a>) -> f64 {
    crate::estimate::selectivity(cx, &[rel], &[pred])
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
