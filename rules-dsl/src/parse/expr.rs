//! Expressions. `x.f(y)` and `.is(..)` become calls and matches here.

use super::{Builder, Pair, Parts, Rule};
use crate::ast::{Arm, At, Binding, Expr, ExprKind, Guard, Literal, Pattern, PatternKind};

pub(super) fn precedence(operator: &str) -> u8 {
    match operator {
        "||" => 1,
        "&&" => 2,
        "+" | "-" => 4,
        "*" | "/" | "%" => 5,
        _ => 3,
    }
}

fn two_way(value: Expr, pattern: Pattern, yes: Expr, no: Expr) -> ExprKind {
    let wild = At { it: PatternKind::Wild, span: pattern.span };
    let arm = |pattern, value| Arm { pattern, condition: None, value };
    ExprKind::Match(Box::new(value), vec![arm(pattern, yes), arm(wild, no)])
}

impl Builder {
    pub(super) fn expr(&mut self, pair: Pair) -> Expr {
        let rule = pair.as_rule();
        let span = self.span(&pair);
        if matches!(rule, Rule::number | Rule::string | Rule::boolean) {
            return At { it: ExprKind::Literal(self.literal(pair)), span };
        }
        let mut parts = Parts::of(pair);
        let it = match rule {
            Rule::expr | Rule::tests | Rule::condition => return self.chain(&mut parts, 0),
            Rule::if_chain => return self.if_chain(parts),
            Rule::tuple | Rule::block if parts.0.len() == 1 => return self.expr(parts.pop()),
            Rule::tuple => ExprKind::Tuple(self.exprs(parts)),
            Rule::list => ExprKind::List(self.exprs(parts)),
            Rule::block => {
                let bindings = std::iter::from_fn(|| parts.pop_if(Rule::binding));
                let bindings = bindings.map(|binding| self.binding(binding)).collect();
                ExprKind::Block(bindings, Box::new(self.expr(parts.pop())))
            }
            Rule::match_expr => {
                ExprKind::Match(Box::new(self.expr(parts.pop())), self.arms(parts.pop()))
            }
            Rule::check => {
                ExprKind::Check(self.guard(&mut parts), Box::new(self.expr(parts.pop())))
            }
            Rule::closure => {
                let params = (1..parts.0.len()).map(|_| self.pattern(parts.pop())).collect();
                ExprKind::Closure(params, Box::new(self.expr(parts.pop())))
            }
            Rule::record => self.record(parts),
            _ => match (self.name(parts.pop()), parts.next()) {
                (name, Some(args)) => ExprKind::Call(name, self.exprs(Parts::of(args))),
                (name, None) => ExprKind::Name(name.it),
            },
        };
        At { it, span }
    }

    fn exprs(&mut self, parts: Parts) -> Vec<Expr> {
        parts.map(|part| self.expr(part)).collect()
    }

    fn chain(&mut self, parts: &mut Parts, above: u8) -> Expr {
        let mut left = self.operand(parts);
        while let Some(operator) = parts.0.pop_front_if(|part| precedence(part.as_str()) > above) {
            let right = self.chain(parts, precedence(operator.as_str()));
            let span = left.span.to(right.span);
            let it = ExprKind::Infix(self.name(operator), Box::new(left), Box::new(right));
            left = At { it, span };
        }
        left
    }

    fn operand(&mut self, parts: &mut Parts) -> Expr {
        if let Some(test) = parts.pop_if(Rule::let_test) {
            let start = self.span(&test);
            let pattern = self.pattern(Parts::of(test).pop());
            let value = self.chain(parts, precedence("&&"));
            return At { span: start.to(value.span), it: ExprKind::Let(pattern, Box::new(value)) };
        }
        if let Some(prefix) = parts.pop_if(Rule::prefix) {
            let operand = self.operand(parts);
            let span = self.span(&prefix).to(operand.span);
            return At {
                it: ExprKind::Prefix(prefix.as_str().to_owned(), Box::new(operand)),
                span,
            };
        }
        let mut value = self.expr(parts.pop());
        while let Some(postfix) = parts.0.pop_front_if(|part| part.as_rule() != Rule::infix) {
            let rule = postfix.as_rule();
            let span = value.span.to(self.span(&postfix));
            let mut inner = Parts::of(postfix);
            let it = match (inner.pop(), inner.next()) {
                (pattern, _) if rule == Rule::test => {
                    let answer = |truth| At { it: ExprKind::Literal(Literal::Bool(truth)), span };
                    two_way(value, self.pattern(pattern), answer(true), answer(false))
                }
                (name, Some(args)) => {
                    let args = std::iter::once(value).chain(self.exprs(Parts::of(args)));
                    ExprKind::Call(self.name(name), args.collect())
                }
                (name, None) => ExprKind::Field(Box::new(value), self.name(name)),
            };
            value = At { it, span };
        }
        value
    }

    fn if_chain(&mut self, mut parts: Parts) -> Expr {
        let Some(branch) = parts.pop_if(Rule::branch) else { return self.expr(parts.pop()) };
        let span = self.span(&branch);
        let mut branch = Parts::of(branch);

        let test = self.expr(branch.pop());
        let yes = self.expr(branch.pop());
        let no = self.if_chain(parts);
        At { it: ExprKind::If(Box::new(test), Box::new(yes), Box::new(no)), span }
    }

    fn record(&mut self, mut parts: Parts) -> ExprKind {
        let name = self.name(parts.pop());
        let mut fields = Vec::new();
        while let Some(assign) = parts.pop_if(Rule::assign) {
            let mut assign = Parts::of(assign);
            let field = self.name(assign.pop());
            let value = match assign.next() {
                Some(value) => self.expr(value),
                None => At { it: ExprKind::Name(field.it.clone()), span: field.span },
            };
            fields.push((field, value));
        }
        let base = parts.next().map(|base| Box::new(self.expr(Parts::of(base).pop())));
        ExprKind::Record { name, fields, base }
    }

    pub(super) fn arms(&mut self, pair: Pair) -> Vec<Arm> {
        let arm = |arm| {
            let mut parts = Parts::of(arm);
            Arm {
                pattern: self.pattern(parts.pop()),
                condition: parts.pop_if(Rule::condition).map(|condition| self.expr(condition)),
                value: self.expr(parts.pop()),
            }
        };
        Parts::of(pair).map(arm).collect()
    }

    pub(super) fn binding(&mut self, pair: Pair) -> Binding {
        let mut parts = Parts::of(pair);
        let pattern = self.pattern(parts.pop());
        let ty = (parts.0.len() > 1).then(|| self.ty(parts.pop()));
        Binding { pattern, ty, value: self.expr(parts.pop()) }
    }

    pub(super) fn guard(&mut self, parts: &mut Parts) -> Guard {
        Guard { required: parts.pop().as_str() == "require", name: self.name(parts.pop()) }
    }
}
