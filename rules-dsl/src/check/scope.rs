//! Variables in scope, and which parameter each is a part of.

use super::Checker;
use crate::ast::Name;
use crate::ir::{Expr, ExprKind, Ty};
use crate::{Code, Span};

pub(super) struct Variable {
    pub name: String,
    pub span: Span,
    pub ty: Ty,
    pub used: bool,
    pub part: Option<Part>,
}

/// A value taken from a function's parameter. Recursion on a `strict` part always ends.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub param: usize,
    pub strict: bool,
}

pub(super) fn within(part: Option<Part>) -> Option<Part> {
    part.map(|part| Part { strict: true, ..part })
}

impl Checker {
    pub(super) fn bind(&mut self, name: &Name, ty: Ty, part: Option<Part>) {
        if self.scope[self.pattern_start..].iter().any(|other| other.name == name.it) {
            self.error(Code::Syntax, name.span, format!("`{}` is bound twice", name.it))
                .fix("use two names, and compare them in a guard");
        }
        self.refer(name.span, name.span, Some(ty.clone()));
        self.scope.push(Variable { name: name.it.clone(), span: name.span, ty, used: false, part });
    }

    /// Binds a variable that the language supplies, which need not be used.
    pub(super) fn supply(&mut self, name: &str, span: Span, ty: Ty) -> &mut Variable {
        self.scope.push_mut(Variable { name: name.to_owned(), span, ty, used: true, part: None })
    }

    pub(super) fn variable(&self, name: &str) -> Option<usize> {
        self.scope.iter().rposition(|variable| variable.name == name)
    }

    /// Runs `check`, then forgets the variables that it bound.
    pub(super) fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.scope.len();
        self.pattern_start = start;
        let result = check(self);
        for variable in self.scope.split_off(start) {
            if !variable.used && !variable.name.starts_with('_') {
                self.error(
                    Code::Unused,
                    variable.span,
                    format!("`{}` is never used", variable.name),
                )
                .fix("use it, or write `_`");
            }
        }
        result
    }

    pub(super) fn part(&self, value: &Expr) -> Option<Part> {
        match &value.kind {
            ExprKind::Variable(name) => self.scope[self.variable(name)?].part,
            ExprKind::Field(whole, _) => within(self.part(whole)),
            ExprKind::Call(key, args) => {
                let traits = self.program.functions[key].traits;
                let part = self.part(args.first()?).filter(|_| traits.part || traits.no_larger);
                if traits.part { within(part) } else { part }
            }
            _ => None,
        }
    }
}
