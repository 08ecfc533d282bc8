//! Writes expressions: as SQL does, with `<=>` for `Same` and `<!>` for `Differs`.

use super::{Notation, Parsed, Printer, Reader, expressions};
use crate::{
    Algebra, And, Call, Case, Cast, Coalesce, Compare, Comparison, Expr, ExprOp, InList, IsNull,
    Not, Or, Value, constants,
};

pub(super) const COMPARISONS: [(Comparison, &str); 8] = [
    (Comparison::Eq, "="),
    (Comparison::Ne, "<>"),
    (Comparison::Lt, "<"),
    (Comparison::Le, "<="),
    (Comparison::Gt, ">"),
    (Comparison::Ge, ">="),
    (Comparison::Same, "<=>"),
    (Comparison::Differs, "<!>"),
];

/// How tightly each form binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Level {
    Or,
    And,
    Not,
    Test,
    Sum,
    Product,
    Atom,
}

impl Level {
    pub fn of_operator(name: &str) -> Level {
        match name {
            "+" | "-" | "||" => Level::Sum,
            "*" | "/" | "%" => Level::Product,
            _ => Level::Atom,
        }
    }

    fn of(expr: Expr) -> Level {
        match expr.op() {
            ExprOp::Or(or) if or.args.len() > 1 => Level::Or,
            ExprOp::And(and) if and.args.len() > 1 => Level::And,
            ExprOp::Not(_) => Level::Not,
            ExprOp::Compare(_) | ExprOp::IsNull(_) | ExprOp::InList(_) => Level::Test,
            ExprOp::Call(call) if call.args.len() == 2 => Level::of_operator(call.func.name()),
            _ => Level::Atom,
        }
    }
}

/// Writes operands with a mark between them, bracketing those that bind no tighter than `level`.
fn operands<'a>(out: &mut Printer<'a, '_>, operands: &[Expr<'a>], mark: &str, level: Level) {
    for (i, &operand) in operands.iter().enumerate() {
        if i > 0 {
            out.text(&format!(" {mark} "));
        }
        let (open, close) = if Level::of(operand) <= level { ("(", ")") } else { ("", "") };
        out.list(open, &[operand], close);
    }
}

impl<'a> Notation<'a, Algebra> for Expr<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        let level = Level::of(self);
        match *self.op() {
            ExprOp::Column(column) => out.value(column.col),
            ExprOp::Literal(literal) => match (literal.value, literal.ty) {
                (Value::Null, _) => out.text("NULL"),
                (Value::Bool(truth), _) => out.text(if truth { "TRUE" } else { "FALSE" }),
                (Value::Int(number), _) => out.value(number),
                (Value::Str(text), _) => out.value(text),
                _ if !out.labelled
                    && let Some(text) = constants::text(literal) =>
                {
                    out.text(&text)
                }
                (value, ty) => out.text(&out.cx.evaluator.show(value, ty)),
            },
            ExprOp::Compare(Compare { op, a, b }) => {
                let mark =
                    COMPARISONS.iter().find(|(known, _)| *known == op).map_or("", |(_, mark)| mark);
                operands(out, &[a, b], mark, level);
            }
            ExprOp::And(And { args }) if level == Level::Atom => out.list("AND(", args, ")"),
            ExprOp::Or(Or { args }) if level == Level::Atom => out.list("OR(", args, ")"),
            ExprOp::And(And { args }) => operands(out, args, "AND", level),
            ExprOp::Or(Or { args }) => operands(out, args, "OR", level),
            ExprOp::Not(Not { arg }) => {
                out.text("NOT ");
                operands(out, &[arg], "", level);
            }
            ExprOp::IsNull(IsNull { arg }) => {
                operands(out, &[arg], "", level);
                out.text(" IS NULL");
            }
            ExprOp::InList(InList { arg, items }) => {
                operands(out, &[arg], "", level);
                out.list(" IN (", items, ")");
            }
            ExprOp::Case(Case { whens, otherwise }) => {
                out.text("CASE");
                for when in whens {
                    out.list(" WHEN ", &[when.test], " THEN ");
                    out.value(when.then);
                }
                out.list(" ELSE ", &[otherwise], " END");
            }
            ExprOp::Pick(pick) if out.labelled => {
                out.list("PICK(", &[pick.index], &format!(" OF {} VALUES)", pick.items.len()))
            }
            ExprOp::Pick(pick) => out.list("PICK(", &[&[pick.index], pick.items].concat(), ")"),
            ExprOp::Coalesce(Coalesce { args }) => out.list("COALESCE(", args, ")"),
            ExprOp::Cast(Cast { arg, to, lenient }) => {
                out.list(if lenient { "TRY_CAST(" } else { "CAST(" }, &[arg], " AS ");
                out.list("", &[to], ")");
            }
            ExprOp::Call(Call { func, args }) if level == Level::Atom => {
                out.list(&format!("{}(", func.name()), args, ")")
            }
            ExprOp::Call(Call { func, args }) => operands(out, args, func.name(), level),
        }
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        expressions::disjunction(from)
    }
}
