//! Calls: choosing among overloads, and checking the arguments.

use super::Checker;
use super::names::Space;
use super::scope::{Part, within};
use super::types::FAILED;
use crate::Code;
use crate::ast::{self, At, Name, PatternKind, RuleKind};
use crate::ir::{Bound, Expr, ExprKind, Function, Kinds, Ty};

/// How well an overload suits its first argument. The best comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    AsItIs,
    Converted,
    AsAnyValue,
}

/// The type with its generic parameters filled in.
fn instance(ty: &Ty, generics: &[Ty]) -> Ty {
    let all = |types: &[Ty]| types.iter().map(|ty| instance(ty, generics)).collect();
    match ty {
        Ty::Param(at) => generics[*at].clone(),
        Ty::List(item) => Ty::list(instance(item, generics)),
        Ty::Option(item) => Ty::option(instance(item, generics)),
        Ty::Tuple(items) => Ty::Tuple(all(items)),
        Ty::Fn(inputs, output) => Ty::Fn(all(inputs), Box::new(instance(output, generics))),
        _ => ty.clone(),
    }
}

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

    /// The functions of a name, the nearest first.
    pub(super) fn overloads(&self, name: &Name) -> impl Iterator<Item = &Function> {
        let meanings = self.meanings(Space::Value, name).into_iter();
        meanings.filter_map(|header| self.program.functions.get(&header.key))
    }

    /// The keys of those with this many parameters. If there are none, that has been reported.
    pub(super) fn candidates(&mut self, name: &Name, count: usize) -> Vec<String> {
        let fitting = self.overloads(name).filter(|function| function.params.len() == count);
        let keys: Vec<_> = fitting.map(|function| function.header.key.clone()).collect();
        let nearest = self.overloads(name).next().map(|function| function.params.len());
        match nearest {
            None if matches!(
                &*name.it,
                "iter" | "into_iter" | "collect" | "clone" | "cloned" | "copied"
            ) =>
            {
                let message = format!("there is no function `{}`", name.it);
                self.error(Code::Unknown, name.span, message)
                    .fix("lists and nodes need none: leave the call out");
            }
            None => self.unknown_in(Space::Value, "function", name),
            Some(wanted) if keys.is_empty() => self.arity(name, wanted, count),
            Some(_) => {}
        }
        keys
    }

    /// The candidate for a first argument of this type. If there is none, that has been reported.
    pub(super) fn choose(
        &mut self,
        name: &Name,
        candidates: &[String],
        first: &Ty,
    ) -> Option<String> {
        let first = self.program.resolve(first);
        let layer = self.layer_of(name.span);
        let ranked = candidates.iter().filter_map(|key| {
            let function = &self.program.functions[key];
            let fit = self.fit(function, &first)?;
            // A crate's own function wins, so that a later built-in one never takes its calls. The
            // crate that declares a conversion overloads on both of its types, and means no more.
            let conversion = self.program.conversion(&first, &function.params[0].ty);
            let is_own = function.header.layer == layer
                && conversion.is_none_or(|it| it.header.layer < layer);
            Some(((!is_own, fit), key))
        });
        let chosen = ranked.min_by_key(|(rank, _)| *rank).map(|(_, key)| key.clone());
        if chosen.is_none() && first != Ty::Error {
            let message =
                format!("`{}` does not apply to `{}`", name.it, self.program.show(&first));
            self.error(Code::Type, name.span, message);
        }
        chosen
    }

    fn fit(&self, function: &Function, argument: &Ty) -> Option<Fit> {
        match (&function.params[0].ty, argument) {
            (_, Ty::Error) => None,
            (Ty::Param(at), _) => {
                let wants_node = function.generics[*at].bound == Some(Bound::Node);
                (!wants_node || matches!(argument, Ty::Node(..))).then_some(Fit::AsAnyValue)
            }
            (Ty::Node(_, allowed), Ty::Node(_, kinds)) if !kinds.is_within(*allowed) => None,
            (wanted, _) if self.program.could_unify(wanted, argument) => Some(Fit::AsItIs),
            (wanted, _) => self.program.conversion(argument, wanted).map(|_| Fit::Converted),
        }
    }

    pub(super) fn call(&mut self, name: &Name, args: &[ast::Expr], hint: Option<&Ty>) -> Expr {
        let candidates = self.candidates(name, args.len());
        let Some(nearest) = candidates.first() else { return self.salvage(args) };
        let Some((first, others)) = args.split_first() else {
            return self.apply(nearest, name, Vec::new(), &[], hint);
        };
        let function = &self.program.functions[nearest];
        let is_sure = candidates.len() == 1 && function.generics.is_empty();
        let guides = is_sure || !function.is_extern;
        let guide = guides.then(|| function.params[0].ty.clone());
        guide.iter().for_each(|ty| self.note_expected(first.span, ty));
        let receiver = self.expr(first, guide.as_ref());
        let chosen = if is_sure {
            Some(nearest.clone())
        } else {
            self.choose(name, &candidates, &receiver.ty)
        };
        match chosen {
            Some(key) => self.apply(&key, name, vec![(receiver, first.span)], others, hint),
            None => self.salvage(others),
        }
    }

    /// A call whose first arguments have been checked already, and whose others have not.
    pub(super) fn apply(
        &mut self,
        key: &str,
        name: &Name,
        checked: Vec<(Expr, crate::Span)>,
        others: &[ast::Expr],
        hint: Option<&Ty>,
    ) -> Expr {
        let count = self.program.functions[key].generics.len();
        let generics: Vec<_> = (0..count).map(|_| self.infer_later()).collect();
        let function = &self.program.functions[key];
        let types: Vec<_> = function.params.iter().map(|it| instance(&it.ty, &generics)).collect();
        let mut result = instance(&function.result, &generics);
        let inspects = function.traits.inspects;
        // As for `fold`, whose first argument does not decide its result.
        let is_free = matches!(function.result, Ty::Param(_))
            && function
                .params
                .first()
                .is_none_or(|it| !self.program.holds(&it.ty, |ty| *ty == function.result));
        if let Some(hint) = hint.filter(|_| is_free) {
            self.unify(&result, hint);
        }
        if result == Ty::Need && self.rule_kind != Some(RuleKind::Implement) {
            self.error(
                Code::Needs,
                name.span,
                format!("`{}` belongs only in an `implement` rule", name.it),
            );
            result = Ty::Error;
        }

        let receiver =
            checked.first().map(|(value, _)| (self.part(value), self.program.resolve(&value.ty)));
        let (part, receiver) = receiver.unwrap_or((None, Ty::Error));
        let mut args: Vec<_> = checked
            .into_iter()
            .zip(&types)
            .map(|((value, span), ty)| self.coerce(value, ty, span))
            .collect();
        for (arg, ty) in others.iter().zip(&types[args.len()..]) {
            args.push(match ty {
                Ty::Fn(inputs, output) => {
                    // The closure's last parameter is drawn from the first argument, or may be all of it.
                    let may_be_whole = !inspects
                        && inputs.last().is_some_and(|it| self.program.could_unify(it, &receiver));
                    self.closure(
                        arg,
                        inputs,
                        output,
                        if may_be_whole { part } else { within(part) },
                    )
                }
                _ => self.expect(arg, ty),
            });
        }
        self.check_bounds(key, name, &generics);
        self.note_call(key, name, &args, &receiver);
        Expr { kind: ExprKind::Call(key.to_owned(), args), ty: self.bounded(result, name.span) }
    }

    fn check_bounds(&mut self, key: &str, name: &Name, types: &[Ty]) {
        let program = &self.program;
        let problem =
            program.functions[key].generics.iter().zip(types).find_map(|(generic, ty)| {
                match (generic.bound?, program.resolve(ty)) {
                    (Bound::Hash, _) if program.holds(ty, |ty| *ty == Ty::Float) => Some(format!(
                        "the key of `{}` holds a `Float`, which cannot be hashed",
                        name.it
                    )),
                    (Bound::Hash, _) | (Bound::Node, Ty::Node(..) | Ty::Error) => None,
                    (Bound::Node, other) => {
                        Some(format!("`{}` takes a node, not `{}`", name.it, program.show(&other)))
                    }
                }
            });
        problem.map(|problem| self.error(Code::Type, name.span, problem));
    }

    pub(super) fn note_call(&mut self, key: &str, name: &Name, args: &[Expr], receiver: &Ty) {
        let function = &self.program.functions[key];
        let definition = function.header.span;
        self.effects.tests_volatile |= function.traits.tests_volatility;
        let is_any_plan = matches!(receiver, Ty::Node(sort, Kinds::ALL) if Some(*sort) == self.program.searched());
        if function.traits.inspects && is_any_plan {
            self.effects.inspects.get_or_insert(name.span);
        }
        if self.function.as_deref() == Some(key) {
            let shrinks = |&at: &usize| {
                self.part(&args[at]).is_some_and(|part| part.strict && part.param == at)
            };
            let shrinking = (0..args.len()).filter(shrinks).collect();
            self.effects.recursions.push((shrinking, name.span));
        } else {
            self.used.insert(definition);
            self.effects
                .calls
                .extend((!function.is_extern).then(|| At { it: key.to_owned(), span: name.span }));
        }
        self.refer(name.span, definition, None);
    }

    /// `element` describes the last parameter.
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
                    || self.overloads(&At { it: function.clone(), span }).next().is_some() =>
            {
                // `map(f)` is `map(|x| f(x))`.
                let unseen = span.before();
                let names = (0..inputs.len()).map(|i| format!("__arg{i}"));
                let wild = || Box::new(At { it: PatternKind::Wild, span });
                let params = names
                    .clone()
                    .map(|it| At { it: PatternKind::Bind(At { it, span: unseen }, wild()), span });
                let args =
                    names.map(|name| At { it: ast::ExprKind::Name(name), span: unseen }).collect();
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
}
