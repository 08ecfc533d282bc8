//! A syntax tree as text that reads back as the same tree, in Weir's dialect and in DataFusion's.

use std::convert::Infallible;
use std::fmt::Display;
use std::ops::ControlFlow;

use sqlparser::ast::{BinaryOperator, Expr, Ident, Value, ValueWithSpan, VisitMut, VisitorMut};

/// The text of a node. sqlparser's own leaves a quote single if it follows another or a backslash.
pub fn exact_text(mut node: impl VisitMut + Display) -> String {
    make_exact(&mut node);
    node.to_string()
}

/// Changes a node so that sqlparser prints it exactly. It is then only fit for printing.
pub(crate) fn make_exact(node: &mut impl VisitMut) {
    let ControlFlow::Continue(()) = node.visit(&mut Exact);
}

/// Text in these quotes.
pub fn quoted(text: &str, quote: char) -> String {
    format!("{quote}{}{quote}", text.replace(quote, &format!("{quote}{quote}")))
}

/// An expression that prints as this text.
pub(crate) fn verbatim(text: String) -> Expr {
    Expr::Identifier(Ident::new(text))
}

/// Puts parentheses around an expression that has an operator.
pub(crate) fn enclose(expr: &mut Expr) {
    let is_primary = matches!(
        expr,
        Expr::Identifier(_)
            | Expr::CompoundIdentifier(_)
            | Expr::Nested(_)
            | Expr::Value(_)
            | Expr::TypedString(_)
            | Expr::Interval(_)
            | Expr::Function(_)
            | Expr::Cast { .. }
            | Expr::Subquery(_)
            | Expr::Array(_)
            | Expr::Tuple(_)
    );
    if !is_primary {
        *expr = Expr::Nested(Box::new(std::mem::replace(expr, Expr::value(Value::Null))));
    }
}

/// Leaves one pair of parentheses where there are two.
pub(crate) fn drop_double_parentheses(expr: &mut Expr) {
    if let Expr::Nested(inner) = expr
        && matches!(**inner, Expr::Nested(_))
    {
        *expr = std::mem::replace(inner, Expr::value(Value::Null));
    }
}

struct Exact;

impl VisitorMut for Exact {
    type Break = Infallible;

    fn post_visit_value(&mut self, written: &mut ValueWithSpan) -> ControlFlow<Infallible> {
        if let Value::SingleQuotedString(text) | Value::NationalStringLiteral(text) = &written.value
        {
            written.value = Value::Placeholder(quoted(text, '\''));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_ident(&mut self, name: &mut Ident) -> ControlFlow<Infallible> {
        if let Some(quote @ ('"' | '\'' | '`')) = name.quote_style {
            *name = Ident::with_span(name.span, quoted(&name.value, quote));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        use BinaryOperator::{BitwiseXor, PGBitwiseXor, PGExp, StringConcat};
        match expr {
            // The dialects give these different precedences.
            Expr::BinaryOp {
                left,
                op: StringConcat | BitwiseXor | PGBitwiseXor | PGExp,
                right,
            }
            | Expr::IsDistinctFrom(left, right)
            | Expr::IsNotDistinctFrom(left, right) => {
                enclose(left);
                enclose(right);
                enclose(expr);
            }
            // `- -x` would print as a comment.
            Expr::UnaryOp { expr: operand, .. } if matches!(**operand, Expr::UnaryOp { .. }) => {
                enclose(operand)
            }
            _ => drop_double_parentheses(expr),
        }
        ControlFlow::Continue(())
    }
}
