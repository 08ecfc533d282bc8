//! Checks an expression, and gives it its type.

use super::Checker;
use super::names::Space;
use super::pattern::alternatives;
use super::types::{FAILED, literal_type};
use crate::ast::{self, Binding, Name};
use crate::ir::{Arm, Clause, Expr, ExprKind, Literal, Pattern, Ty};
use crate::{Code, Span};

/// The operands of a chain of `&&`.
fn conjuncts(test: &ast::Expr) -> Vec<&ast::Expr> {
    match &test.it {
        ast::ExprKind::Infix(operator, left, right) if operator.it == "&&" => {
            let mut all = conjuncts(left);
            all.push(right);
            all
        }
        _ => vec![test],
    }
}

fn binds(test: &ast::Expr) -> bool {
    conjuncts(test).iter().any(|part| matches!(part.it, ast::ExprKind::Let(..)))
}

impl Checker {
    pub(super) fn expect(&mut self, value: &ast::Expr, wanted: &Ty) -> Expr {
        self.note_expected(value.span, wanted);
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
            Syntax::Infix(operator, left, right) if !binds(value) => {
                return self.infix(operator, left, right, hint);
            }
            Syntax::Infix(..) | Syntax::Let(..) => {
                let answer = |truth| {
                    Box::new(Expr { kind: ExprKind::Literal(Literal::Bool(truth)), ty: Ty::Bool })
                };
                let test = self.scoped(|checker| checker.clauses(value));
                (ExprKind::If(test, answer(true), answer(false)), Ty::Bool)
            }
            Syntax::Match(value, arms) => return self.choice(value, arms, hint),
            Syntax::Prefix(operator, operand) if operator == "!" => (
                ExprKind::Operator(operator.clone(), vec![self.expect(operand, &Ty::Bool)]),
                Ty::Bool,
            ),
            Syntax::Prefix(_, operand) => {
                let zero = ast::Expr { it: Syntax::Literal(ast::Literal::Int(0)), span };
                return self.infix(
                    &Name { it: "-".to_owned(), span: span.before() },
                    &zero,
                    operand,
                    hint,
                );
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
                let (test, first) =
                    self.scoped(|checker| (checker.clauses(test), checker.expr(yes, hint)));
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

    /// Checks a test that may be a chain with `let`, and binds its variables.
    pub(super) fn clauses(&mut self, test: &ast::Expr) -> Vec<Clause> {
        let parts = if binds(test) { conjuncts(test) } else { vec![test] };
        let chain: Vec<_> = parts.into_iter().map(|part| self.clause(part)).collect();
        if chain.len() > 1 {
            let ways = chain.iter().flat_map(|clause| &clause.pattern).map(alternatives);
            self.limit_alternatives(ways.fold(1, usize::saturating_mul), test.span);
        }
        chain
    }

    fn clause(&mut self, test: &ast::Expr) -> Clause {
        let ast::ExprKind::Let(pattern, value) = &test.it else {
            return Clause { pattern: None, value: self.expect(test, &Ty::Bool) };
        };
        let value = self.expr(value, None);
        let part = self.part(&value);
        let variable =
            if let ExprKind::Variable(name) = &value.kind { self.variable(name) } else { None };
        let pattern = self.whole_pattern(pattern, &value.ty, part);
        // From here on, the variable matched is known to be the pattern's operator.
        if let (Some(index), Ty::Node(sort, kinds)) = (variable, self.program.resolve(&value.ty)) {
            let (name, span) = (self.scope[index].name.clone(), self.scope[index].span);
            if self.variable(&name) == variable {
                self.supply(&name, span, Ty::Node(sort, kinds & pattern.kinds())).part = part;
            }
        }
        Clause { pattern: Some(pattern), value }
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
        let nearest = self.meanings(Space::Value, name).first().map(|header| header.layer);
        if name.it.starts_with(char::is_uppercase) {
            let is_constant = nearest.is_some_and(|layer| !self.means_variant(name, hint, layer));
            return if is_constant {
                self.call(name, &[], hint)
            } else {
                self.construct(name, &[], hint)
            };
        }
        if let Some(index) = self.variable(&name.it) {
            self.scope[index].used = true;
            let ty = self.scope[index].ty.clone();
            let definition = self.scope[index].span;
            self.refer(name.span, definition, Some(ty.clone()));
            return Expr { kind: ExprKind::Variable(name.it.clone()), ty };
        }
        let is_value =
            |key: &String| self.program.functions.get(key).is_none_or(|it| it.params.is_empty());
        let key =
            self.meanings(Space::Value, name).into_iter().map(|it| it.key.clone()).find(is_value);
        if let Some(key) = key {
            let Some(setting) = self.program.settings.get(&key) else {
                return self.call(name, &[], hint);
            };
            let ty = setting.ty.clone();
            self.refer(name.span, setting.header.span, Some(ty.clone()));
            return Expr { kind: ExprKind::Setting(key), ty };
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
            let settings: Vec<_> =
                self.program.settings.values().map(|it| it.header.name.clone()).collect();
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
        name: &Name,
        left: &ast::Expr,
        right: &ast::Expr,
        hint: Option<&Ty>,
    ) -> Expr {
        let operator = name.it.as_str();
        let rust =
            |operands, ty| Expr { kind: ExprKind::Operator(operator.to_owned(), operands), ty };
        if let "&&" | "||" = operator {
            return rust(
                vec![self.expect(left, &Ty::Bool), self.expect(right, &Ty::Bool)],
                Ty::Bool,
            );
        }
        let arithmetic = matches!(operator, "+" | "-" | "*" | "/" | "%");
        let first = self.expr(left, hint.filter(|_| arithmetic));
        self.note_expected(right.span, &first.ty.clone().widened());
        let second = self.expr(right, Some(&self.program.resolve(&first.ty).widened()));
        let (operands, ty) = self.join(vec![(first, left.span), (second, right.span)], None);
        let span = left.span.to(right.span);
        match self.program.resolve(&ty) {
            Ty::Error => FAILED,
            _ if matches!(operator, "==" | "!=") => rust(operands, Ty::Bool),
            Ty::Int | Ty::Float | Ty::Str if !arithmetic => rust(operands, Ty::Bool),
            Ty::Named(named) if !arithmetic && self.program.types[named].ordered => {
                rust(operands, Ty::Bool)
            }
            Ty::Float => rust(operands, ty),
            _ if arithmetic && self.overloads(name).next().is_some() => {
                let candidates = self.candidates(name, operands.len());
                let Some(key) = self.choose(name, &candidates, &ty) else { return FAILED };
                self.apply(
                    &key,
                    name,
                    operands.into_iter().zip([left.span, right.span]).collect(),
                    &[],
                    hint,
                )
            }
            _ => {
                let message =
                    format!("`{operator}` does not apply to `{}`", self.program.show(&ty));
                self.error(Code::Type, span, message);
                FAILED
            }
        }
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
                    checker.scope[index].ty = Ty::Node(*sort, *kinds & pattern.kinds());
                }
                heads.push((
                    pattern,
                    arm.condition.as_ref().map_or(Vec::new(), |test| checker.clauses(test)),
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
