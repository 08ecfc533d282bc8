//! Checks an expression, and gives it its type.

use super::types::{FAILED, builtin, literal_type};
use super::{Checker, names};
use crate::ast::{self, Binding, Name};
use crate::ir::{Arm, Expr, ExprKind, Pattern, Ty};
use crate::{Code, Span};

impl Checker {
    pub(super) fn expect(&mut self, value: &ast::Expr, wanted: &Ty) -> Expr {
        let checked = self.expr(value, Some(&self.program.resolve(wanted)));
        self.coerce(checked, wanted, value.span)
    }

    /// `hint` only guides: it names the enum of a variant, or the element of a list.
    pub(super) fn expr(&mut self, value: &ast::Expr, hint: Option<&Ty>) -> Expr {
        use ast::ExprKind as Syntax;
        let span = value.span;
        let (kind, ty) = match &value.it {
            Syntax::Literal(literal) => (ExprKind::Literal(literal.clone()), literal_type(literal)),
            Syntax::Name(name) => return self.name(&Name { it: name.clone(), span }, hint),
            Syntax::Call(name, args) if name.it.starts_with(char::is_uppercase) => {
                return self.construct(name, args, hint);
            }
            Syntax::Call(name, args) => return self.call(name, args, hint),
            Syntax::Field(whole, name) => return self.field(whole, name),
            Syntax::Record { name, fields, base } => {
                return self.record(name, fields, base.as_deref());
            }
            Syntax::Infix(operator, left, right) => return self.infix(operator, left, right, hint),
            Syntax::Match(value, arms) => return self.choice(value, arms, hint),
            Syntax::Prefix(operator, operand) if operator == "!" => (
                ExprKind::Operator(operator.clone(), vec![self.expect(operand, &Ty::Bool)]),
                Ty::Bool,
            ),
            Syntax::Prefix(_, operand) => {
                let zero = ast::Expr { it: Syntax::Literal(ast::Literal::Int(0)), span };
                return self.infix("-", &zero, operand, hint);
            }
            Syntax::Tuple(items) => {
                let types: Vec<_> = match hint {
                    Some(Ty::Tuple(types)) if types.len() == items.len() => types.clone(),
                    _ => items.iter().map(|_| self.infer_later()).collect(),
                };
                let items =
                    items.iter().zip(&types).map(|(item, ty)| self.expect(item, ty)).collect();
                (ExprKind::Tuple(items), self.bounded(Ty::Tuple(types), span))
            }
            Syntax::List(items) => {
                let item = if let Some(Ty::List(item)) = hint {
                    (**item).clone()
                } else {
                    self.infer_later()
                };
                let items = items.iter().map(|it| self.expect(it, &item)).collect();
                (ExprKind::List(items), self.bounded(Ty::list(item), span))
            }
            Syntax::Block(bindings, result) => self.scoped(|checker| {
                let bindings = bindings.iter().map(|binding| checker.binding(binding)).collect();
                let result = checker.expr(result, hint);
                let ty = result.ty.clone();
                (ExprKind::Block(bindings, Box::new(result)), ty)
            }),
            Syntax::If(test, yes, no) => {
                let test = Box::new(self.expect(test, &Ty::Bool));
                let first = self.expr(yes, hint);
                let second = self.expr(no, self.branch_hint(hint, &first).as_ref());
                let (values, ty) = self.join(vec![(first, yes.span), (second, no.span)], hint);
                let [yes, no] = values.try_into().expect("two branches");
                (ExprKind::If(test, Box::new(yes), Box::new(no)), ty)
            }
            Syntax::Check(guard, test) => {
                self.effects.guards.push(guard.name.clone());
                (ExprKind::Check(guard.clone(), Box::new(self.expect(test, &Ty::Bool))), Ty::Bool)
            }
            Syntax::Closure(..) => {
                if hint != Some(&Ty::Error) {
                    self.error(Code::Type, span, "this function takes a value here, not a closure");
                }
                return FAILED;
            }
        };
        Expr { kind, ty }
    }

    /// Later branches learn an enum from the first.
    fn branch_hint(&self, hint: Option<&Ty>, first: &Expr) -> Option<Ty> {
        match self.program.resolve(&first.ty) {
            named @ Ty::Named(_) => Some(named),
            _ => hint.cloned(),
        }
    }

    /// Checks the arguments of a call that failed, to report their own mistakes.
    pub(super) fn salvage(&mut self, args: &[ast::Expr]) -> Expr {
        args.iter().for_each(|arg| _ = self.expect(arg, &Ty::Error));
        FAILED
    }

    pub(super) fn binding(&mut self, binding: &Binding) -> (Pattern, Expr) {
        let value = match &binding.ty {
            Some(written) => {
                let ty = self.declared_type(written);
                self.expect(&binding.value, &ty)
            }
            None => self.expr(&binding.value, None),
        };
        let pattern = self.whole_pattern(&binding.pattern, &value.ty, self.part(&value));
        self.irrefutable(&pattern, &value.ty, binding.pattern.span);
        (pattern, value)
    }

    fn name(&mut self, name: &Name, hint: Option<&Ty>) -> Expr {
        if name.it.starts_with(char::is_uppercase) {
            return self.construct(name, &[], hint);
        }
        if let Some(index) = self.variable(&name.it) {
            self.scope[index].used = true;
            let ty = self.scope[index].ty.clone();
            let definition = self.scope[index].span;
            self.refer(name.span, definition, Some(ty.clone()));
            return Expr { kind: ExprKind::Variable(name.it.clone()), ty };
        }
        if let Some(setting) = self.program.settings.get(&name.it) {
            let ty = setting.ty.clone();
            self.refer(name.span, setting.header.span, None);
            return Expr { kind: ExprKind::Setting(name.it.clone()), ty };
        }
        if self.program.functions.get(&name.it).is_some_and(|function| function.params.is_empty()) {
            return self.call(name, &[], hint);
        }
        let holds_it = |phase: &&crate::ir::Phase| {
            phase.context.as_ref().is_some_and(|context| context.name == name.it)
        };
        if let Some(phase) = self.program.phases.values().find(holds_it) {
            let message = format!(
                "`{}` is known only to rules of the phase `{}`",
                name.it, phase.header.name
            );
            self.error(Code::Order, name.span, message);
        } else if hint != Some(&Ty::Error) && !self.unparsed.contains(&name.it) {
            let variables: Vec<_> =
                self.scope.iter().map(|variable| variable.name.clone()).collect();
            let settings = names(&self.program.settings);
            // With no variable in scope, as in `#[when]`, only a setting can be meant.
            if variables.is_empty() || crate::diagnostic::nearest(&name.it, &settings).is_some() {
                self.unknown("setting", name, settings);
            } else {
                self.error(Code::Unbound, name.span, format!("`{}` is not bound", name.it))
                    .suggest(&name.it, variables);
            }
        }
        FAILED
    }

    fn infix(
        &mut self,
        operator: &str,
        left: &ast::Expr,
        right: &ast::Expr,
        hint: Option<&Ty>,
    ) -> Expr {
        let rust =
            |operands, ty| Expr { kind: ExprKind::Operator(operator.to_owned(), operands), ty };
        if let "&&" | "||" = operator {
            return rust(
                vec![self.expect(left, &Ty::Bool), self.expect(right, &Ty::Bool)],
                Ty::Bool,
            );
        }
        let arithmetic = matches!(operator, "+" | "-" | "*" | "/");
        let first = self.expr(left, hint.filter(|_| arithmetic));
        let second = self.expr(right, Some(&self.program.resolve(&first.ty).widened()));
        let (operands, ty) = self.join(vec![(first, left.span), (second, right.span)], None);
        let name = match (self.program.resolve(&ty), operator) {
            (Ty::Error, _) => return FAILED,
            (_, "==" | "!=") => return rust(operands, Ty::Bool),
            (Ty::Int | Ty::Float | Ty::Col, _) if !arithmetic => return rust(operands, Ty::Bool),
            (Ty::Float, _) => return rust(operands, ty),
            (Ty::Int, "+") => "int_saturating_add",
            (Ty::Int, "-") => "int_subtract",
            (Ty::Int, "*") => "int_multiply",
            (Ty::Int, "/") => "int_divide",
            (Ty::Cols, "+") => "set_union",
            (Ty::Cols, "-") => "set_minus",
            (Ty::List(_), "+") => "list_concat",
            _ => {
                let message =
                    format!("`{operator}` does not apply to `{}`", self.program.show(&ty));
                self.error(Code::Type, left.span.to(right.span), message);
                return FAILED;
            }
        };
        builtin(name, operands, ty)
    }

    fn choice(&mut self, subject: &ast::Expr, arms: &[ast::Arm], hint: Option<&Ty>) -> Expr {
        let value = self.expr(subject, None);
        let ty = self.program.resolve(&value.ty);
        let part = self.part(&value);
        let variable =
            if let ExprKind::Variable(name) = &value.kind { self.variable(name) } else { None };
        let errors = self.errors.len();
        let mut heads = Vec::new();
        let mut values = Vec::<(Expr, Span)>::new();
        for arm in arms {
            self.scoped(|checker| {
                let pattern = checker.whole_pattern(&arm.pattern, &ty, part);
                // Within an arm, the variable matched is known to be that arm's operator.
                if let (Some(index), Ty::Node(sort, kinds)) = (variable, &ty) {
                    checker.scope[index].ty = Ty::Node(*sort, kinds & pattern.kinds());
                }
                heads.push((
                    pattern,
                    arm.condition.as_ref().map(|test| checker.expect(test, &Ty::Bool)),
                ));
                let hint = values
                    .first()
                    .map_or(hint.cloned(), |(first, _)| checker.branch_hint(hint, first));
                values.push((checker.expr(&arm.value, hint.as_ref()), arm.value.span));
            });
        }
        if let Some(index) = variable {
            self.scope[index].ty = ty.clone();
        }
        let (values, result) = self.join(values, hint);
        let checked: Vec<_> = heads
            .into_iter()
            .zip(values)
            .map(|((pattern, condition), value)| Arm { pattern, condition, value })
            .collect();
        if ty != Ty::Error && self.errors[errors..].iter().all(|error| error.code.is_lint()) {
            self.cover(&ty, &checked, arms, subject.span);
        }
        Expr { kind: ExprKind::Match(Box::new(value), checked), ty: result }
    }
}
