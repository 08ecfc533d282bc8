//! For each construct whose meaning differs, a spelling that has DataFusion's meaning in Weir's dialect.

use std::convert::Infallible;
use std::fmt::Display;
use std::ops::ControlFlow;

use itertools::Itertools;
use sqlparser::ast::{
    self, BinaryOperator, CastKind, DataType, Expr, Ident, Spanned, TableFactor, Value, VisitMut,
    VisitorMut,
};

use crate::bind::STOCK_SCHEMA;
use crate::parse::{Marks, hint_words};
use crate::print::{drop_double_parentheses, enclose, make_exact, verbatim};

/// DataFusion's functions that have another result or type in Weir's dialect, under all their names.
const REDEFINED: &str = "approx_distinct array_indexof array_length array_ndims array_position array_remove \
    array_replace avg cardinality concat concat_ws date_format date_part date_trunc datepart datetrunc dense_rank \
    greatest lag lead least list_indexof list_length list_ndims list_position make_array make_list mean now ntile \
    nullif rank regexp_replace regr_count row_number to_char to_date to_timestamp";

/// Afterwards the node is only fit for printing.
pub(super) fn respell(node: &mut impl VisitMut) {
    make_exact(node);
    let ControlFlow::Continue(()) = node.visit(&mut Respeller);
}

fn operand(expr: &Expr) -> Expr {
    let mut operand = expr.clone();
    enclose(&mut operand);
    operand
}

fn infix(text: String) -> Expr {
    Expr::Nested(Box::new(verbatim(text)))
}

fn stock_operation(a: &Expr, op: impl Display, b: &Expr) -> Expr {
    infix(format!("{} OPERATOR({STOCK_SCHEMA}.{op}) {}", operand(a), operand(b)))
}

/// The digits, if the expression is a number.
fn digits(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Value(ast::ValueWithSpan { value: Value::Number(digits, _), .. }) => Some(digits),
        Expr::Nested(inner) | Expr::UnaryOp { op: ast::UnaryOperator::Minus, expr: inner } => {
            digits(inner)
        }
        _ => None,
    }
}

fn is_whole_number(expr: &Expr) -> bool {
    digits(expr).is_some_and(|digits| digits.parse::<i64>().is_ok())
}

fn is_interval(expr: &Expr) -> bool {
    matches!(expr, Expr::Interval(_) | Expr::Cast { data_type: DataType::Interval { .. }, .. })
}

/// Intervals compared field by field, and a whole number compared with a date as its days after 1970.
fn compares_otherwise(operand: &Expr) -> bool {
    match operand {
        Expr::BinaryOp { left, op: BinaryOperator::Plus | BinaryOperator::Minus, right } => {
            is_whole_number(right) && compares_otherwise(left)
        }
        _ => is_interval(operand) || is_whole_number(operand),
    }
}

fn binary(a: &Expr, op: &BinaryOperator, b: &Expr) -> Option<Expr> {
    use BinaryOperator as O;
    let either = |test: fn(&Expr) -> bool| test(a) || test(b);
    let differs = match op {
        O::BitwiseXor => return Some(infix(format!("{a} # {b}"))),
        // A date plus an interval was a date.
        O::Plus | O::Minus => !either(|it| digits(it).is_some()),
        // A wide product kept all its places, and a quotient had fewer.
        O::Multiply => !either(is_whole_number),
        O::Divide => !(is_whole_number(a) && is_whole_number(b)),
        // A time had another text.
        O::StringConcat => !matches!((a, b), (Expr::Value(_), Expr::Value(_))),
        O::Eq | O::NotEq | O::Lt | O::LtEq | O::Gt | O::GtEq => either(compares_otherwise),
        _ => false,
    };
    differs.then(|| stock_operation(a, op, b))
}

/// Arrow's name for a type, if a cast to it has another meaning in Weir's dialect.
fn arrow_name(written: &DataType) -> Option<&'static str> {
    use DataType as T;
    Some(match written {
        T::TinyInt(_) => "Int8",
        T::SmallInt(_) | T::Int2(_) => "Int16",
        T::Int(_) | T::Integer(_) | T::Int4(_) => "Int32",
        T::BigInt(_) | T::Int8(_) => "Int64",
        T::TinyIntUnsigned(_) => "UInt8",
        T::SmallIntUnsigned(_) | T::Int2Unsigned(_) => "UInt16",
        T::IntUnsigned(_) | T::IntegerUnsigned(_) | T::Int4Unsigned(_) => "UInt32",
        T::BigIntUnsigned(_) | T::Int8Unsigned(_) => "UInt64",
        T::Text | T::String(_) | T::Varchar(_) | T::Char(_) => "Utf8View",
        T::Timestamp(Some(0), _) => "Timestamp(s)",
        T::Timestamp(Some(3), _) => "Timestamp(ms)",
        T::Timestamp(Some(6), _) => "Timestamp(µs)",
        T::Timestamp(..) => "Timestamp(ns)",
        _ => return None,
    })
}

/// `x op ANY (list)`, which passed over the list's NULLs.
fn any_item(value: &Expr, op: &BinaryOperator, list: &Expr) -> String {
    let [value, list] = [value, list].map(operand);
    let ends: &[_] = match op {
        BinaryOperator::Eq => return format!("array_has({list}, {value})"),
        BinaryOperator::Lt | BinaryOperator::LtEq => &["array_max"],
        BinaryOperator::Gt | BinaryOperator::GtEq => &["array_min"],
        _ => &["array_min", "array_max"],
    };
    let test = ends.iter().map(|end| format!("{value} {op} {end}({list})")).join(" OR ");
    format!(
        "CASE WHEN array_max({list}) IS NOT NULL THEN {test} WHEN {list} IS NOT NULL THEN false END"
    )
}

fn respelled(expr: &Expr) -> Option<Expr> {
    Some(verbatim(match expr {
        Expr::BinaryOp { left, op, right } => return binary(left, op, right),
        Expr::Between { expr, negated, low, high }
            if compares_otherwise(low) || compares_otherwise(high) =>
        {
            let not = if *negated { "NOT " } else { "" };
            format!(
                "({not}({} AND {}))",
                stock_operation(expr, ">=", low),
                stock_operation(expr, "<=", high)
            )
        }
        Expr::SimilarTo { negated, expr, pattern, escape_char: _ } => {
            let op = if *negated { "!~" } else { "~" };
            return Some(infix(format!("{} {op} {}", operand(expr), operand(pattern))));
        }
        Expr::AnyOp { left, compare_op, right, .. } if !matches!(**right, Expr::Subquery(_)) => {
            any_item(left, compare_op, right)
        }
        Expr::Cast { kind: CastKind::TryCast | CastKind::SafeCast, expr, data_type, .. } => {
            format!("arrow_try_cast({expr}, '{}')", arrow_name(data_type)?)
        }
        Expr::Cast { expr, data_type, .. } => match arrow_name(data_type)? {
            "Timestamp(ns)" => format!("nanosecond_timestamp({expr})"),
            _ if is_whole_number(expr) => return None,
            name => format!("arrow_cast({expr}, '{name}')"),
        },
        Expr::TypedString(ast::TypedString { data_type, value, .. }) => {
            format!("arrow_cast({value}, '{}')", arrow_name(data_type)?)
        }
        Expr::AtTimeZone { timestamp, time_zone } => {
            let zone = time_zone.to_string();
            format!(
                "arrow_cast({timestamp}, 'Timestamp(ns, \"{}\")')",
                zone.strip_prefix('\'')?.strip_suffix('\'')?
            )
        }
        Expr::Extract { field, expr, .. } => {
            format!(
                "{STOCK_SCHEMA}.date_part('{}', {expr})",
                field.to_string().trim_matches(['\'', '"'])
            )
        }
        Expr::Ceil { expr, .. } => format!("{STOCK_SCHEMA}.ceil({expr})"),
        Expr::Floor { expr, .. } => format!("{STOCK_SCHEMA}.floor({expr})"),
        Expr::Function(call) => {
            match call.name.to_string().trim_matches('"').to_lowercase().as_str() {
                "current_timestamp" => format!("{STOCK_SCHEMA}.now()"),
                "row" => format!("struct{}", call.args),
                name if REDEFINED.split(' ').contains(name) => format!("{STOCK_SCHEMA}.{call}"),
                _ => return None,
            }
        }
        _ => return None,
    }))
}

/// A row that is compared or tested was a struct, in which NULL equals NULL.
fn rows_as_structs(expr: &mut Expr) {
    let operands: Vec<&mut Expr> = match expr {
        Expr::BinaryOp { left, right, .. }
        | Expr::IsDistinctFrom(left, right)
        | Expr::IsNotDistinctFrom(left, right) => {
            vec![left, right]
        }
        Expr::IsNull(only) | Expr::IsNotNull(only) => vec![only],
        Expr::Between { expr, low, high, .. } => vec![expr, low, high],
        Expr::In { expr, target: ast::InTarget::List(items), .. } => {
            items.iter_mut().chain([&mut **expr]).collect()
        }
        _ => return,
    };
    for row in operands.into_iter().filter(|it| matches!(it, Expr::Tuple(_))) {
        *row = verbatim(format!("struct{row}"));
    }
}

struct Respeller;

impl VisitorMut for Respeller {
    type Break = Infallible;

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        rows_as_structs(expr);
        if let Some(other) = respelled(expr) {
            *expr = other;
        }
        drop_double_parentheses(expr);
        ControlFlow::Continue(())
    }

    // The clauses that go in these three had no effect.

    fn post_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Infallible> {
        query.locks.clear();
        query.settings = None;
        query.format_clause = None;
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<Infallible> {
        select.prewhere = None;
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Infallible> {
        match table {
            TableFactor::Table { sample, with_hints, .. } => {
                *sample = None;
                with_hints.clear();
            }
            TableFactor::Derived { sample, .. } => *sample = None,
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// The text of a node, with the join hints that parsing took out of it.
pub(super) fn with_hints(mut node: impl VisitMut + Display, marks: &Marks) -> String {
    let ControlFlow::Continue(()) = node.visit(&mut Hinter(marks));
    node.to_string()
}

struct Hinter<'m>(&'m Marks);

impl Hinter<'_> {
    fn hint_joins(&self, from: &mut ast::TableWithJoins) {
        for ast::Join { relation, .. } in &mut from.joins {
            let Some(hint) = self.0.join(|| relation.span().start).hint else { continue };
            let text = format!("[{}] {relation}", hint_words(hint));
            *relation = TableFactor::Table {
                name: vec![Ident::with_span(relation.span(), text)].into(),
                alias: None,
                args: None,
                with_hints: Vec::new(),
                version: None,
                with_ordinality: false,
                partitions: Vec::new(),
                json_path: None,
                sample: None,
                index_directives: Vec::new(),
                inheritance: None,
            };
        }
    }
}

impl VisitorMut for Hinter<'_> {
    type Break = Infallible;

    fn post_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<Infallible> {
        select.from.iter_mut().for_each(|from| self.hint_joins(from));
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::NestedJoin { table_with_joins, .. } = table {
            self.hint_joins(table_with_joins);
        }
        ControlFlow::Continue(())
    }
}
