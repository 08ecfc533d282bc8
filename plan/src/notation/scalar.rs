//! Notation for expressions: SQL's, with `<=>` for `Same` and `<!>` for `Differs`.

use super::{Notation, NotationError, Parsed, Printer, Reader};
use crate::{
    And, Call, Case, Cast, Coalesce, Compare, Comparison, Expr, ExprOp, Func, InList, IsNull, Not,
    Or, Type, Value, When, constants,
};

const COMPARISONS: [(Comparison, &str); 8] = [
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
enum Level {
    Or,
    And,
    Not,
    Test,
    Sum,
    Product,
    Atom,
}

impl Level {
    fn of_operator(name: &str) -> Level {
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

impl<'a> Printer<'a, '_> {
    /// Writes operands with a mark between them, bracketing those that bind no tighter than `level`.
    fn operands(&mut self, operands: &[Expr<'a>], mark: &str, level: Level) {
        for (i, &operand) in operands.iter().enumerate() {
            if i > 0 {
                self.text(&format!(" {mark} "));
            }
            let (open, close) = if Level::of(operand) <= level { ("(", ")") } else { ("", "") };
            self.list(open, &[operand], close);
        }
    }
}

impl<'a> Notation<'a> for Expr<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        let level = Level::of(self);
        match *self.op() {
            ExprOp::Column(column) => out.value(column.col),
            ExprOp::Literal(literal) => match (literal.value, literal.ty) {
                (Value::Null, _) => out.text("NULL"),
                (Value::Bool(truth), _) => out.text(if truth { "TRUE" } else { "FALSE" }),
                (Value::Int(number), Type::Int(_) | Type::UInt(_)) => out.value(number),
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
                out.operands(&[a, b], mark, level);
            }
            ExprOp::And(And { args }) if level == Level::Atom => out.list("AND(", args, ")"),
            ExprOp::Or(Or { args }) if level == Level::Atom => out.list("OR(", args, ")"),
            ExprOp::And(And { args }) => out.operands(args, "AND", level),
            ExprOp::Or(Or { args }) => out.operands(args, "OR", level),
            ExprOp::Not(Not { arg }) => {
                out.text("NOT ");
                out.operands(&[arg], "", level);
            }
            ExprOp::IsNull(IsNull { arg }) => {
                out.operands(&[arg], "", level);
                out.text(" IS NULL");
            }
            ExprOp::InList(InList { arg, items }) => {
                out.operands(&[arg], "", level);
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
            ExprOp::Call(Call { func, args }) => out.operands(args, func.name(), level),
        }
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let args = from.joined("OR", |from| {
            let args = from.joined("AND", Reader::negation)?;
            Ok(if let [only] = args { *only } else { from.cx.expr(And { args }) })
        })?;
        Ok(if let [only] = args { *only } else { from.cx.expr(Or { args }) })
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn function(&self, name: &str, args: &[Expr<'a>]) -> Parsed<Func<'a>> {
        let types: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
        self.cx.evaluator.resolve(self.cx, name, &types).map_err(NotationError)
    }

    fn call(&self, name: &str, args: &[Expr<'a>]) -> Parsed<Expr<'a>> {
        Ok(self.cx.expr(Call { func: self.function(name, args)?, args: self.cx.list(args) }))
    }

    fn joined(
        &mut self,
        word: &str,
        operand: impl Fn(&mut Self) -> Parsed<Expr<'a>>,
    ) -> Parsed<&'a [Expr<'a>]> {
        let mut operands = vec![operand(self)?];
        while self.eat(word) {
            operands.push(operand(self)?);
        }
        Ok(self.cx.list(&operands))
    }

    fn negation(&mut self) -> Parsed<Expr<'a>> {
        let cx = self.cx;
        if self.eat("NOT") {
            return Ok(cx.expr(Not { arg: self.deeper(Self::negation)? }));
        }
        let arg = self.arithmetic(Level::Sum)?;
        if let Some(&(op, _)) = COMPARISONS.iter().find(|(_, mark)| self.eat(mark)) {
            Ok(cx.expr(Compare { op, a: arg, b: self.arithmetic(Level::Sum)? }))
        } else if self.eat("IS") {
            self.expect("NULL").map(|()| cx.expr(IsNull { arg }))
        } else if self.eat("IN") {
            Ok(cx.expr(InList { arg, items: self.list("(", ")")? }))
        } else {
            Ok(arg)
        }
    }

    fn arithmetic(&mut self, level: Level) -> Parsed<Expr<'a>> {
        let operand = |from: &mut Self| {
            if level == Level::Sum { from.arithmetic(Level::Product) } else { from.atom() }
        };
        let mut left = operand(self)?;
        while Level::of_operator(self.peek()) == level {
            let name = self.word()?;
            let right = operand(self)?;
            left = self.call(name, &[left, right])?;
        }
        Ok(left)
    }

    fn number(&mut self) -> Parsed<Expr<'a>> {
        let mut text = String::new();
        // Each sign is a word of its own, that of an exponent too.
        while text.is_empty() || text.ends_with(['-', 'e', 'E']) {
            text += self.word()?;
        }
        Ok(self.cx.expr(constants::number(&text).ok_or_else(|| self.unknown("number", &text))?))
    }

    fn atom(&mut self) -> Parsed<Expr<'a>> {
        let cx = self.cx;
        match self.peek().chars().next() {
            Some('\'') => return Ok(cx.literal(Value::Str(self.value()?), Type::Text(0))),
            Some('-' | '0'..='9') => return self.number(),
            _ => {}
        }
        let (expr, close) = match self.word()? {
            "(" => (self.value()?, ")"),
            "NULL" => (cx.literal(Value::Null, Type::Null), ""),
            truth @ ("TRUE" | "FALSE") => {
                (cx.literal(Value::Bool(truth == "TRUE"), Type::Bool), "")
            }
            "DATE" => {
                let text = self.value()?;
                (cx.expr(constants::date(text).ok_or_else(|| self.unknown("date", text))?), "")
            }
            "AND" => (cx.expr(And { args: self.list("(", ")")? }), ""),
            "OR" => (cx.expr(Or { args: self.list("(", ")")? }), ""),
            "PICK" => {
                (cx.expr(crate::Pick { index: self.after("(")?, items: self.list(",", ")")? }), "")
            }
            "COALESCE" => (cx.expr(Coalesce { args: self.list("(", ")")? }), ""),
            cast @ ("CAST" | "TRY_CAST") => (
                cx.expr(Cast {
                    arg: self.after("(")?,
                    to: self.after("AS")?,
                    lenient: cast != "CAST",
                }),
                ")",
            ),
            "CASE" => {
                let mut whens = Vec::new();
                while self.eat("WHEN") {
                    whens.push(When { test: self.value()?, then: self.after("THEN")? });
                }
                (cx.expr(Case { whens: cx.list(&whens), otherwise: self.after("ELSE")? }), "END")
            }
            name if self.peek() == "(" => {
                let args = self.list("(", ")")?;
                (self.call(name, args)?, "")
            }
            name => (cx.read(self.column(name)?), ""),
        };
        self.expect(close).map(|()| expr)
    }
}
