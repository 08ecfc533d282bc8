//! Reads expressions. It takes SQL's own spellings too, with keywords in any letter case.

use super::scalar::{COMPARISONS, Level};
use super::values::column;
use super::{NotationError, Parsed, Reader};
use crate::{
    Call, Case, Cast, Coalesce, Compare, Comparison, Expr, Func, InList, IsNull, Not, Pick, Type,
    Value, When, all_of, any_of, constants, string, truth,
};

/// SQL's names for the types that have no parameters.
const TYPE_NAMES: [(&str, Type); 12] = [
    ("BOOLEAN", Type::Bool),
    ("TINYINT", Type::Int(8)),
    ("SMALLINT", Type::Int(16)),
    ("INTEGER", Type::Int(32)),
    ("INT", Type::Int(32)),
    ("BIGINT", Type::Int(64)),
    ("REAL", Type::Float(32)),
    ("DOUBLE", Type::Float(64)),
    ("DATE", Type::Date),
    ("TIMESTAMP", Type::Timestamp(0)),
    ("VARCHAR", Type::Text(0)),
    ("TEXT", Type::Text(0)),
];
/// SQL's other spellings of comparisons.
const SPELLINGS: [(Comparison, &str); 3] = [
    (Comparison::Ne, "!="),
    (Comparison::Same, "IS NOT DISTINCT FROM"),
    (Comparison::Differs, "IS DISTINCT FROM"),
];

pub(super) fn function<'a>(
    from: &Reader<'a, '_>,
    name: &str,
    args: &[Expr<'a>],
) -> Parsed<Func<'a>> {
    from.cx.evaluator.resolve_call(from.cx, &name.to_lowercase(), args).map_err(NotationError)
}

fn call<'a>(from: &Reader<'a, '_>, name: &str, args: &[Expr<'a>]) -> Parsed<Expr<'a>> {
    Ok(from.cx.expr(Call { func: function(from, name, args)?, args: from.cx.list(args) }))
}

fn joined<'a>(
    from: &mut Reader<'a, '_>,
    word: &str,
    operand: impl Fn(&mut Reader<'a, '_>) -> Parsed<Expr<'a>>,
) -> Parsed<&'a [Expr<'a>]> {
    let mut operands = vec![operand(from)?];
    while from.eat_words(word) {
        operands.push(operand(from)?);
    }
    Ok(from.cx.list(&operands))
}

pub(super) fn disjunction<'a>(from: &mut Reader<'a, '_>) -> Parsed<Expr<'a>> {
    let cx = from.cx;
    Ok(any_of(cx, joined(from, "OR", |from| Ok(all_of(cx, joined(from, "AND", negation)?)))?))
}

fn negation<'a>(from: &mut Reader<'a, '_>) -> Parsed<Expr<'a>> {
    let cx = from.cx;
    if from.eat_words("NOT") {
        return Ok(cx.expr(Not { arg: from.deeper(negation)? }));
    }
    let arg = arithmetic(from, Level::Sum)?;
    if let Some(&(op, _)) =
        COMPARISONS.iter().chain(&SPELLINGS).find(|(_, mark)| from.eat_words(mark))
    {
        return Ok(cx.expr(Compare { op, a: arg, b: arithmetic(from, Level::Sum)? }));
    }
    let is_negated = from.eat_words("NOT") || from.eat_words("IS NOT");
    let test = if from.eat_words("IS NULL") || is_negated && from.eat_words("NULL") {
        cx.expr(IsNull { arg })
    } else if from.eat_words("IN") {
        cx.expr(InList { arg, items: from.list("(", ")")? })
    } else if from.eat_words("BETWEEN") {
        let low = cx.expr(Compare { op: Comparison::Ge, a: arg, b: arithmetic(from, Level::Sum)? });
        from.expect("AND")?;
        let high =
            cx.expr(Compare { op: Comparison::Le, a: arg, b: arithmetic(from, Level::Sum)? });
        all_of(cx, cx.list(&[low, high]))
    } else if let Some(name) = ["like", "ilike"].into_iter().find(|name| from.eat_words(name)) {
        let pattern = arithmetic(from, Level::Sum)?;
        call(from, name, &[arg, pattern])?
    } else if is_negated {
        return Err(from.error("NULL, IN, BETWEEN or LIKE"));
    } else {
        arg
    };
    Ok(if is_negated { cx.expr(Not { arg: test }) } else { test })
}

fn arithmetic<'a>(from: &mut Reader<'a, '_>, level: Level) -> Parsed<Expr<'a>> {
    let operand = |from: &mut Reader<'a, '_>| {
        if level == Level::Sum { arithmetic(from, Level::Product) } else { cast_atom(from) }
    };
    let mut left = operand(from)?;
    while Level::of_operator(from.peek()) == level {
        let name = from.word()?;
        let right = operand(from)?;
        left = call(from, name, &[left, right])?;
    }
    Ok(left)
}

fn cast_atom<'a>(from: &mut Reader<'a, '_>) -> Parsed<Expr<'a>> {
    let mut arg = atom(from)?;
    while from.eat("::") {
        arg = from.cx.expr(Cast { arg, to: type_name(from)?, lenient: false });
    }
    Ok(arg)
}

/// A type as SQL names it, or as a variant of `Type`.
fn type_name(from: &mut Reader) -> Parsed<Type> {
    let is_variant = from.rest().starts_with("Int(") || from.rest().starts_with("Text(");
    if from.eat_words("DECIMAL (") {
        let ty = Type::Decimal(from.value()?, from.after(",")?);
        return from.expect(")").map(|()| ty);
    }
    match TYPE_NAMES.into_iter().find(|(name, _)| !is_variant && from.eat_words(name)) {
        Some((_, ty)) => Ok(ty),
        None => from.value(),
    }
}

fn case<'a>(from: &mut Reader<'a, '_>) -> Parsed<Expr<'a>> {
    let cx = from.cx;
    let mut whens = Vec::new();
    while from.eat_words("WHEN") {
        whens.push(When { test: from.value()?, then: from.after("THEN")? });
    }
    let otherwise = match whens.first() {
        Some(when) if from.peek().eq_ignore_ascii_case("END") => {
            cx.literal(Value::Null, when.then.ty())
        }
        _ => from.after("ELSE")?,
    };
    from.expect("END").map(|()| cx.expr(Case { whens: cx.list(&whens), otherwise }))
}

pub(super) fn atom<'a>(from: &mut Reader<'a, '_>) -> Parsed<Expr<'a>> {
    let cx = from.cx;
    match from.peek().chars().next() {
        Some('\'') => return Ok(string(cx, from.value()?)),
        Some('-' | '0'..='9') => {
            let text = from.number()?;
            return Ok(
                cx.expr(constants::number(&text).ok_or_else(|| from.unknown("number", &text))?)
            );
        }
        _ => {}
    }
    let word = from.word()?;
    let is_call = from.peek() == "(";
    let (expr, close) = match word.to_uppercase().as_str() {
        "(" => (from.value()?, ")"),
        "NULL" => (cx.literal(Value::Null, Type::Null), ""),
        holds @ ("TRUE" | "FALSE") => (truth(cx, holds == "TRUE"), ""),
        "CASE" => (case(from)?, ""),
        "DATE" if from.peek().starts_with('\'') => {
            let text = from.value()?;
            (cx.expr(constants::date(text).ok_or_else(|| from.unknown("date", text))?), "")
        }
        _ if !is_call => (cx.read(column(from, word)?), ""),
        "AND" => (cx.expr(crate::And { args: from.list("(", ")")? }), ""),
        "OR" => (cx.expr(crate::Or { args: from.list("(", ")")? }), ""),
        "PICK" => (cx.expr(Pick { index: from.after("(")?, items: from.list(",", ")")? }), ""),
        "COALESCE" => (cx.expr(Coalesce { args: from.list("(", ")")? }), ""),
        cast @ ("CAST" | "TRY_CAST") => {
            let arg = from.after("(")?;
            from.expect("AS")?;
            (cx.expr(Cast { arg, to: type_name(from)?, lenient: cast != "CAST" }), ")")
        }
        "EXTRACT" => {
            from.expect("(")?;
            let args = [string(cx, cx.text(&from.word()?.to_lowercase())), from.after("FROM")?];
            (call(from, "date_part", &args)?, ")")
        }
        unit @ ("YEAR" | "QUARTER" | "MONTH" | "DAY" | "HOUR" | "MINUTE") => {
            let args = [string(cx, cx.text(&unit.to_lowercase())), from.after("(")?];
            (call(from, "date_part", &args)?, ")")
        }
        _ => {
            let args = from.list("(", ")")?;
            (call(from, word, args)?, "")
        }
    };
    from.expect(close).map(|()| expr)
}
