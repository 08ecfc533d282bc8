//! Calls: of declared functions, of SQL functions, and of the language's own.

use super::scope::{Part, within};
use super::types::{FAILED, builtin};
use super::{Checker, names};
use crate::Code;
use crate::ast::{self, At, Name, PatternKind, RuleKind};
use crate::builtins::{BUILTINS, Builtin};
use crate::ir::{Expr, ExprKind, Kinds, Literal, Sort, Ty};

impl Checker {
    pub(super) fn arity(&mut self, name: &Name, wanted: usize, given: usize) {
        if wanted != given {
            let plural = if wanted == 1 { "" } else { "s" };
            self.error(
                Code::Type,
                name.span,
                format!("`{}` takes {wanted} argument{plural}, not {given}", name.it),
            );
        }
    }

    pub(super) fn arguments(&mut self, name: &Name, types: &[Ty], args: &[ast::Expr]) -> Vec<Expr> {
        self.arity(name, types.len(), args.len());
        if types.len() != args.len() {
            return vec![self.salvage(args)];
        }
        args.iter().zip(types).map(|(arg, ty)| self.expect(arg, ty)).collect()
    }

    pub(super) fn call(&mut self, name: &Name, args: &[ast::Expr], hint: Option<&Ty>) -> Expr {
        if let Some(function) = self.program.functions.get(&name.it) {
            let types: Vec<_> = function.params.iter().map(|param| param.ty.clone()).collect();
            let ty = function.result.clone();
            self.refer(name.span, function.header.span, None);
            let args = self.arguments(name, &types, args);
            if self.function.as_ref() == Some(&name.it) {
                let shrinks = |&i: &usize| {
                    self.part(&args[i]).is_some_and(|part| part.strict && part.param == i)
                };
                let shrinking = (0..args.len()).filter(shrinks).collect();
                self.effects.recursions.push((shrinking, name.span));
            } else {
                self.called.insert(name.it.clone());
                self.effects.calls.push(name.clone());
            }
            return Expr { kind: ExprKind::Call(name.it.clone(), args), ty };
        }
        if let Some(function) = self.program.sql_functions.get(&name.it) {
            let types = vec![Ty::EXPR; function.arity];
            self.refer(name.span, function.header.span, None);
            self.called.insert(name.it.clone());
            let called =
                Expr { kind: ExprKind::Literal(Literal::Str(name.it.clone())), ty: Ty::Str };
            let args = Expr {
                kind: ExprKind::List(self.arguments(name, &types, args)),
                ty: Ty::list(Ty::EXPR),
            };
            return builtin("sql_call", vec![called, args], Ty::EXPR);
        }
        let overloads: Vec<_> = BUILTINS.iter().filter(|builtin| builtin.name == name.it).collect();
        let Some(first) = overloads.first() else {
            let builtins = BUILTINS.iter().map(|builtin| builtin.name.to_owned()).collect();
            self.unknown(
                "function",
                name,
                [names(&self.program.functions), names(&self.program.sql_functions), builtins]
                    .concat(),
            );
            return self.salvage(args);
        };
        if overloads.iter().all(|builtin| builtin.params.len() != args.len()) {
            self.arity(name, first.params.len(), args.len());
            return self.salvage(args);
        }
        let receiver = self.expr(&args[0], None);
        let ty = self.program.resolve(&receiver.ty);
        let ranked = overloads.iter().filter(|builtin| builtin.params.len() == args.len());
        let ranked = ranked.filter_map(|builtin| Some((fit(builtin, &ty)?, builtin)));
        let Some((_, chosen)) = ranked.min_by_key(|(rank, _)| *rank) else {
            if ty != Ty::Error {
                let message =
                    format!("`{}` does not apply to `{}`", name.it, self.program.show(&ty));
                self.error(Code::Type, name.span, message);
            }
            return self.salvage(&args[1..]);
        };
        self.note_builtin(chosen, name, &ty);
        self.apply(chosen, receiver, args, hint)
    }

    fn note_builtin(&mut self, builtin: &Builtin, name: &Name, receiver: &Ty) {
        match builtin.name {
            "volatile" => self.effects.tests_volatile = true,
            "inputs" | "map_inputs" | "exprs" | "map_exprs" | "reads" | "defines" | "rename"
                if *receiver == Ty::Node(Sort::Rel, Kinds::MAX) =>
            {
                self.effects.inspects.get_or_insert(name.span);
            }
            "fresh" if self.program.holds(receiver, |ty| *ty == Ty::Float) => {
                self.error(
                    Code::Type,
                    name.span,
                    "the key of `fresh` holds a `Float`, which cannot be hashed",
                );
            }
            "needs" if self.rule_kind != Some(RuleKind::Implement) => {
                self.error(Code::Needs, name.span, "`needs` belongs only in an `implement` rule");
            }
            _ => {}
        }
    }

    fn apply(
        &mut self,
        chosen: &Builtin,
        receiver: Expr,
        args: &[ast::Expr],
        hint: Option<&Ty>,
    ) -> Expr {
        let generics = [self.infer_later(), self.infer_later()];
        let mut result = self.signature_type(chosen.result, &generics);
        match (chosen.name, hint) {
            ("fold", Some(hint)) => _ = self.unify(&result, hint),
            ("needs", _) if self.rule_kind != Some(RuleKind::Implement) => result = Ty::Error,
            _ => {}
        }
        let part = within(self.part(&receiver));
        let wanted = self.signature_type(chosen.params[0], &generics);
        let mut checked = vec![self.coerce(receiver, &wanted, args[0].span)];
        for (param, arg) in chosen.params.iter().zip(args).skip(1) {
            checked.push(match param.split_once('>') {
                Some((inputs, output)) => {
                    let inputs: Vec<_> = inputs
                        .split(' ')
                        .map(|input| self.signature_type(input, &generics))
                        .collect();
                    let output = self.signature_type(output, &generics);
                    self.closure(arg, &inputs, &output, part)
                }
                None => {
                    let wanted = self.signature_type(param, &generics);
                    self.expect(arg, &wanted)
                }
            });
        }
        let result = self.bounded(result, args[0].span);
        builtin(&format!("{}_{}", chosen.family, chosen.name), checked, result)
    }

    /// `element` describes the last parameter, which is drawn from the receiver.
    fn closure(
        &mut self,
        arg: &ast::Expr,
        inputs: &[Ty],
        output: &Ty,
        element: Option<Part>,
    ) -> Expr {
        let span = arg.span;
        let (params, body) = match &arg.it {
            ast::ExprKind::Closure(params, body) if params.len() == inputs.len() => (params, body),
            ast::ExprKind::Name(function)
                if self.variable(function).is_none()
                    || self.program.functions.contains_key(function) =>
            {
                // `map(f)` is `map(|x| f(x))`.
                let names = (0..inputs.len()).map(|i| format!("__arg{i}"));
                let wild = || Box::new(At { it: PatternKind::Wild, span });
                let params = names
                    .clone()
                    .map(|it| At { it: PatternKind::Bind(At { it, span }, wild()), span });
                let args = names.map(|name| At { it: ast::ExprKind::Name(name), span }).collect();
                let body =
                    At { it: ast::ExprKind::Call(At { it: function.clone(), span }, args), span };
                let closure =
                    At { it: ast::ExprKind::Closure(params.collect(), Box::new(body)), span };
                return self.closure(&closure, inputs, output, element);
            }
            _ => {
                let shape = if inputs.len() == 1 { "|x| .." } else { "|total, x| .." };
                self.error(
                    Code::Type,
                    span,
                    format!("expected a closure `{shape}` or a function's name"),
                );
                return FAILED;
            }
        };
        self.scoped(|checker| {
            let mut checked = Vec::new();
            for (i, (param, ty)) in params.iter().zip(inputs).enumerate() {
                let pattern =
                    checker.whole_pattern(param, ty, element.filter(|_| i + 1 == inputs.len()));
                checker.irrefutable(&pattern, ty, param.span);
                checked.push((pattern, ty.clone()));
            }
            Expr {
                kind: ExprKind::Closure(checked, Box::new(checker.expect(body, output))),
                ty: output.clone(),
            }
        })
    }

    fn signature_type(&mut self, text: &str, generics: &[Ty; 2]) -> Ty {
        let inner = || &text[1..text.len() - 1];
        match text {
            "A" => generics[0].clone(),
            "B" => generics[1].clone(),
            "Need" => Ty::Need,
            _ if text.starts_with('?') => Ty::option(self.signature_type(&text[1..], generics)),
            _ if text.starts_with('[') => Ty::list(self.signature_type(inner(), generics)),
            _ if text.starts_with('(') => Ty::Tuple(
                inner().split(',').map(|item| self.signature_type(item, generics)).collect(),
            ),
            _ => self.find_type(text).map_or(Ty::Error, |(ty, _)| ty),
        }
    }
}

/// How well an overload suits a receiver: 0 as it is, 1 once converted, 2 as any value.
fn fit(builtin: &Builtin, receiver: &Ty) -> Option<u8> {
    match (builtin.params[0], receiver) {
        (_, Ty::Error) => None,
        ("[A]", Ty::List(_)) | ("Cols", Ty::Cols) | ("?A", Ty::Option(_)) | ("Col", Ty::Col) => {
            Some(0)
        }
        ("Int", Ty::Int)
        | ("Float", Ty::Float)
        | ("Rel", Ty::Node(Sort::Rel, _))
        | ("Expr", Ty::Node(Sort::Expr, _)) => Some(0),
        ("[A]", Ty::Cols) | ("Cols", Ty::List(_)) => Some(1),
        ("A", _) => Some(2),
        _ => None,
    }
}
