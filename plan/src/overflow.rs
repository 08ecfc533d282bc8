//! Proves that arithmetic and casts cannot overflow, from the bounds of their operands.
//!
//! Bounds are of whole numbers: integers, unscaled decimals, days and the ticks of timestamps.

use crate::{Agg, Call, Cast, Col, Cx, Expr, ExprOp, Fails, Literal, Table, Type, Value};

/// No value is below the first or above the second.
pub(crate) type Bounds = (i128, i128);

/// The digits of the widest decimal, whose arithmetic is checked only against its 128 bits.
const MOST_DIGITS: i64 = 38;
/// No group has more rows: one core would take hours to add them up.
const MOST_ROWS: i128 = 1 << 40;

/// Where a column's values come from.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    Unknown,
    Table(Table<'a>, usize),
    Computed(Expr<'a>),
}

fn power_of_ten(digits: i64) -> Option<i128> {
    10i128.checked_pow(digits.try_into().ok()?)
}

/// The digits after the point, for a type of exact numbers.
fn scale(ty: Type) -> Option<i64> {
    match ty {
        Type::Int(_) | Type::UInt(_) => Some(0),
        Type::Decimal(_, scale) => Some(scale),
        _ => None,
    }
}

/// The values that a cast to a type accepts.
fn accepted(ty: Type) -> Option<Bounds> {
    let signed = |bits: i64| (-1 << (bits - 1), (1 << (bits - 1)) - 1);
    match ty {
        Type::Int(bits @ 1..=64) => Some(signed(bits)),
        Type::UInt(bits @ 1..=64) => Some((0, (1 << bits) - 1)),
        Type::Decimal(digits, _) => power_of_ten(digits).map(|end| (1 - end, end - 1)),
        Type::Date => Some(signed(32)),
        Type::Timestamp(_) => Some(signed(64)),
        _ => None,
    }
}

/// The values that an expression of a type can have.
fn possible(ty: Type) -> Option<Bounds> {
    if let Type::Decimal(MOST_DIGITS, _) = ty { Some((i128::MIN, i128::MAX)) } else { accepted(ty) }
}

fn fits(bounds: Option<Bounds>, ty: Type) -> bool {
    bounds.zip(accepted(ty)).is_some_and(|(own, all)| all.0 <= own.0 && own.1 <= all.1)
}

fn product((a, b): Bounds, (c, d): Bounds) -> Option<Bounds> {
    let corners = [a.checked_mul(c)?, a.checked_mul(d)?, b.checked_mul(c)?, b.checked_mul(d)?];
    corners.into_iter().min().zip(corners.into_iter().max())
}

/// The bounds of an exact number with this many digits after the point.
fn rescaled<'a>(cx: &Cx<'a>, expr: Expr<'a>, to: i64) -> Option<Bounds> {
    let added = to - scale(expr.ty())?;
    let (low, high) = expr.bounds(cx)?;
    let factor = power_of_ten(added.abs())?;
    if added >= 0 {
        product((low, high), (factor, factor))
    } else {
        // Rounding goes either way.
        Some((low.div_euclid(factor), high.div_euclid(factor) + 1))
    }
}

/// The bounds of `+`, `-` or `*` of exact numbers, if nothing overflowed. Each operand is first
/// brought to the scale of a sum, and must fit there too.
fn arithmetic<'a>(cx: &Cx<'a>, Call { func, args }: Call<'a>) -> Option<Bounds> {
    let (&[a, b], Fails::OnOverflow) = (args, func.0.fails) else { return None };
    let to = scale(func.0.result)?;
    let x = || rescaled(cx, a, to);
    let y = || rescaled(cx, b, to);
    match func.name() {
        "+" => x().zip(y()).and_then(|(x, y)| x.0.checked_add(y.0).zip(x.1.checked_add(y.1))),
        "-" => x().zip(y()).and_then(|(x, y)| x.0.checked_sub(y.1).zip(x.1.checked_sub(y.0))),
        "*" if scale(a.ty())? + scale(b.ty())? == to => product(a.bounds(cx)?, b.bounds(cx)?),
        _ => None,
    }
}

fn positive_constant(expr: Expr) -> Option<i128> {
    match *expr.op() {
        ExprOp::Literal(Literal { value, .. }) if let Some(number @ 1..) = value.whole() => {
            Some(number.into())
        }
        _ => None,
    }
}

fn widest<'a>(cx: &Cx<'a>, values: impl Iterator<Item = Expr<'a>>) -> Option<Bounds> {
    let mut all = values.map(|value| value.bounds(cx));
    let first = all.next()??;
    all.try_fold(first, |all, one| one.map(|one| (all.0.min(one.0), all.1.max(one.1))))
}

/// What an expression's operator and operands show of its values.
fn derived<'a>(cx: &Cx<'a>, expr: Expr<'a>) -> Option<Bounds> {
    match *expr.op() {
        ExprOp::Literal(Literal { value, .. }) if let Some(number) = value.whole() => {
            Some((number.into(), number.into()))
        }
        ExprOp::Literal(Literal { value: Value::Null, .. }) => Some((0, 0)),
        ExprOp::Column(column) => match cx.origin(column.col) {
            Origin::Unknown => None,
            Origin::Table(table, index) => {
                table.bounds(index).map(|(low, high)| (low.into(), high.into()))
            }
            Origin::Computed(definition) => definition.bounds(cx),
        },
        ExprOp::Cast(cast) if cast.arg.ty() == Type::Bool => {
            Some((0, power_of_ten(scale(cast.to)?)?))
        }
        ExprOp::Cast(cast) => rescaled(cx, cast.arg, scale(cast.to)?),
        ExprOp::Case(case) => {
            widest(cx, case.whens.iter().map(|when| when.then).chain([case.otherwise]))
        }
        ExprOp::Coalesce(coalesce) => widest(cx, coalesce.args.iter().copied()),
        ExprOp::Call(Call { func, args: &[a, b] })
            if func.0.fails == Fails::ByLastArgument && matches!(expr.ty(), Type::Int(_)) =>
        {
            let divisor = positive_constant(b)?;
            match func.name() {
                "/" => a.bounds(cx).map(|(low, high)| (low / divisor, high / divisor)),
                "%" => Some((1 - divisor, divisor - 1)),
                _ => None,
            }
        }
        ExprOp::Call(call) => arithmetic(cx, call),
        _ => None,
    }
}

impl<'a> Expr<'a> {
    /// For a type of whole numbers, two that none of its values is outside. A decimal is unscaled, a
    /// date is in days, and a timestamp in its unit.
    pub fn bounds(self, cx: &Cx<'a>) -> Option<(i128, i128)> {
        let all = possible(self.ty())?;
        let known = self.0.bounds.get().unwrap_or_else(|| {
            let narrowed =
                |(low, high): Bounds| (low.clamp(all.0, all.1), high.clamp(all.0, all.1));
            cx.store(derived(cx, self).map_or(all, narrowed))
        });
        self.0.bounds.set(Some(known));
        Some(*known)
    }
}

impl<'a> Cx<'a> {
    /// A new column that a scan reads from a table, and so has the bounds of.
    pub fn scanned_column(&self, name: &str, ty: Type, table: Table<'a>, index: usize) -> Col {
        self.column_from(name, ty, Origin::Table(table, index))
    }

    /// A new column that holds an expression, and so has its bounds.
    pub fn computed_column(&self, name: &str, definition: Expr<'a>) -> Col {
        self.column_from(name, definition.ty(), Origin::Computed(definition))
    }

    /// The expression that a column was made to hold, if any.
    pub fn definition(&self, col: Col) -> Option<Expr<'a>> {
        match self.origin(col) {
            Origin::Computed(definition) => Some(definition),
            Origin::Unknown | Origin::Table(..) => None,
        }
    }
}

fn is_literal(expr: &Expr) -> bool {
    matches!(expr.op(), ExprOp::Literal(_))
}

/// Whether an operation that fails only towards the ends of its operand's range works at both bounds.
fn works_at_bounds<'a>(
    cx: &Cx<'a>,
    operand: Expr<'a>,
    apply: impl Fn(Expr<'a>) -> Expr<'a>,
) -> bool {
    let works = |end: i128| {
        let end = i64::try_from(end).map(|end| cx.literal(Value::Int(end), operand.ty()));
        end.is_ok_and(|end| cx.evaluator.evaluate(cx, apply(end)).is_some())
    };
    // One of constants is folded if it works. That also ends the recursion through `apply`.
    !is_literal(&operand) && operand.bounds(cx).is_some_and(|(low, high)| works(low) && works(high))
}

pub(crate) fn cast_can_fail<'a>(cx: &Cx<'a>, cast @ Cast { arg, to, lenient }: Cast<'a>) -> bool {
    let from = arg.ty();
    let is_safe = match (from, to) {
        _ if lenient || from == Type::Null || from.widens_to(to) => true,
        (Type::Date | Type::Timestamp(_), _) => {
            works_at_bounds(cx, arg, |arg| cx.expr(Cast { arg, ..cast }))
        }
        (Type::Other(_), _) => false,
        (_, Type::Text(_)) | (Type::Bool, Type::Int(_)) => true,
        (_, Type::Float(_)) => scale(from).is_some(),
        _ => scale(to).is_some_and(|digits| fits(rescaled(cx, arg, digits), to)),
    };
    !is_safe
}

pub(crate) fn call_can_fail<'a>(cx: &Cx<'a>, call @ Call { func, args }: Call<'a>) -> bool {
    let result = func.0.result;
    let is_safe = match (func.0.fails, args) {
        (Fails::Never, _) => true,
        (Fails::Sometimes, _) => false,
        // A decimal is scaled up before it is divided.
        (Fails::ByLastArgument, &[a, b]) if let Type::Decimal(_, digits) = result => {
            let scaled = scale(b.ty()).and_then(|more| rescaled(cx, a, digits + more));
            positive_constant(b).is_some() && scaled.is_some()
        }
        (Fails::ByLastArgument, _) => args.last().copied().and_then(positive_constant).is_some(),
        (Fails::OnOverflow, _) if fits(arithmetic(cx, call), result) => true,
        (Fails::OnOverflow, _) => {
            match args.iter().filter(|arg| !is_literal(arg)).collect::<Vec<_>>()[..] {
                [operand] if matches!(operand.ty(), Type::Float(_)) => true,
                [&operand] => works_at_bounds(cx, operand, |end| {
                    let args = args.iter().map(|&arg| if arg == operand { end } else { arg });
                    cx.expr(Call { func, args: cx.collect(args) })
                }),
                _ => false,
            }
        }
    };
    !is_safe
}

pub(crate) fn may_overflow<'a>(cx: &Cx<'a>, call: Agg<'a>) -> bool {
    let total = || product(call.args.first()?.bounds(cx)?, (0, MOST_ROWS));
    call.func.0.fails == Fails::OnOverflow && !fits(total(), call.func.0.result)
}
