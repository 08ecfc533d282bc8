//! The look-ups of `operators/strings.rules`.

use crate::{Col, Cx, Expr, ExprOp, Literal, Table, Type, Value};

/// The most strings that a column's dictionary has.
pub const MOST_WORDS: usize = 255;

pub(crate) fn most_words(_: &Cx) -> i64 {
    MOST_WORDS as i64
}

pub(crate) fn dictionary<'a>(cx: &Cx<'a>, table: Table<'a>, index: i64) -> Option<&'a [&'a str]> {
    let words = table.0.dictionary(index as usize).filter(|words| !words.is_empty())?;
    Some(cx.collect(words.iter().map(String::as_str)))
}

pub(crate) fn tabulate<'a>(
    cx: &Cx<'a>,
    expr: Expr<'a>,
    text: Col,
    words: &'a [&'a str],
) -> Option<&'a [Expr<'a>]> {
    if expr.as_column().is_none() {
        return cx.evaluator.tabulate(cx, expr, text, words);
    }
    let values = words.iter().map(|word| Value::Str(word)).chain([Value::Null]);
    Some(cx.collect(values.map(|value| cx.literal(value, expr.ty()))))
}

fn word<'a>(value: &Expr<'a>) -> Option<&'a str> {
    if let ExprOp::Literal(Literal { value: Value::Str(word), .. }) = value.op() {
        Some(word)
    } else {
        None
    }
}

pub(crate) fn words_of<'a>(cx: &Cx<'a>, values: &[Expr<'a>]) -> &'a [&'a str] {
    cx.collect(values.iter().filter_map(word).collect::<std::collections::BTreeSet<_>>())
}

pub(crate) fn codes_of<'a>(cx: &Cx<'a>, values: &[Expr<'a>], words: &[&'a str]) -> &'a [Expr<'a>] {
    let code = |word| Value::Int(words.binary_search(&word).map_or(-1, |at| at as i64));
    cx.collect(
        values.iter().map(|value| cx.literal(word(value).map_or(Value::Null, code), Type::Int(32))),
    )
}
