//! Named patterns, and `function`, which declares one together with its constructor.

use super::Checker;
use super::names::Space;
use super::scope::Part;
use crate::Code;
use crate::ast::{self, At, ExprKind, Item, ItemKind, Literal, Name, PatternKind};
use crate::ir::{Alias, Field, Header, Pattern, Ty};

/// The named pattern and function through which a plan type has calls: `call_of(name, args)`.
const CALL_OF: &str = "call_of";
/// Bounds the work that patterns which each name the last one twice can cause.
const MOST_PARTS: usize = 4096;

/// `pattern f(a) = call_of("f", [a]);` and `fn f(a: Node) -> Node { call_of("f", [a]) }`.
fn pattern_and_constructor(item: &Item, params: &[Name], node: &ast::Type) -> [Item; 2] {
    let span = item.name.span.before();
    let call_of = At { it: CALL_OF.to_owned(), span };
    let called = Literal::Str(item.name.it.clone());
    let unseen = |param: &Name| At { it: param.it.clone(), span };

    let pattern = |it| At { it, span };
    let bound =
        |param| pattern(PatternKind::Bind(unseen(param), Box::new(pattern(PatternKind::Wild))));
    let args = [
        PatternKind::Literal(called.clone()),
        PatternKind::List(params.iter().map(bound).collect()),
    ];
    let body = pattern(PatternKind::Path(call_of.clone(), Some(args.map(pattern).into())));
    let alias = ItemKind::Alias { params: params.to_vec(), body };

    let expr = |it| At { it, span };
    let reads = params.iter().map(|param| expr(ExprKind::Name(param.it.clone())));
    let args = [ExprKind::Literal(called), ExprKind::List(reads.collect())];
    let body = expr(ExprKind::Call(call_of, args.map(expr).into()));
    let field =
        |param: &Name| ast::Field { attributes: Vec::new(), name: param.clone(), ty: node.clone() };
    let function = ast::Function::plain(params.iter().map(field).collect(), node.clone(), body);

    [alias, ItemKind::Fn(Box::new(function))]
        .map(|it| Item { kind: At { it, span: item.kind.span }, ..item.clone() })
}

fn size(pattern: &Pattern) -> usize {
    1 + pattern.parts().into_iter().map(size).sum::<usize>()
}

/// The pattern with each variable replaced by its argument. None if one is not a plain variable.
fn substituted(pattern: &Pattern, args: &[(&str, &Pattern)]) -> Option<Pattern> {
    let one = |part: &Pattern| substituted(part, args).map(Box::new);
    let all = |parts: &[Pattern]| {
        parts.iter().map(|part| substituted(part, args)).collect::<Option<Vec<_>>>()
    };
    Some(match pattern {
        Pattern::Bind(name, inner) if **inner == Pattern::Wild => {
            args.iter().find(|(param, _)| param == name)?.1.clone()
        }
        Pattern::Bind(..) => return None,
        Pattern::List(_, gaps) if gaps.iter().any(|(_, name)| name.is_some()) => return None,
        Pattern::List(items, gaps) => Pattern::List(all(items)?, gaps.clone()),
        Pattern::View(function, inner) => Pattern::View(function.clone(), one(inner)?),
        Pattern::Option(Some(inner)) => Pattern::Option(Some(one(inner)?)),
        Pattern::Node(kinds, fields) => {
            let field = |(name, part): &(String, Pattern)| Some((name.clone(), *one(part)?));
            Pattern::Node(*kinds, fields.iter().map(field).collect::<Option<_>>()?)
        }
        Pattern::Struct(named, parts) => Pattern::Struct(*named, all(parts)?),
        Pattern::Variant(named, index, parts) => Pattern::Variant(*named, *index, all(parts)?),
        Pattern::Tuple(parts) => Pattern::Tuple(all(parts)?),
        Pattern::Or(arms) => Pattern::Or(all(arms)?),
        Pattern::Wild | Pattern::Literal(_) | Pattern::Option(None) => pattern.clone(),
    })
}

impl Checker {
    /// Replaces each `function` by the two items that it stands for.
    pub(super) fn expand_functions(&mut self, items: Vec<Item>) -> Vec<Item> {
        let node = items.iter().find_map(|item| match &item.kind.it {
            ItemKind::Fn(function) if item.name.it == CALL_OF => {
                Some(At { span: function.result.span.before(), ..function.result.clone() })
            }
            _ => None,
        });
        let mut expanded = Vec::new();
        for item in items {
            match (&item.kind.it, &node) {
                (ItemKind::Function(params), Some(node)) => {
                    expanded.extend(pattern_and_constructor(&item, params, node))
                }
                (ItemKind::Function(_), None) => {
                    self.unparsed.insert(item.name.it.clone());
                    self.error(Code::Unknown, item.name.span, "this plan type has no calls")
                        .fix("declare the pattern and the function `call_of(name, args)`");
                }
                _ => expanded.push(item),
            }
        }
        expanded
    }

    pub(super) fn declare_alias(&mut self, header: &Header, params: &[Name], body: &ast::Pattern) {
        let alias = Alias { header: header.clone(), params: Vec::new(), ty: Ty::Error, body: None };
        self.program.aliases.insert(header.key.clone(), alias);
        self.unchecked_aliases.insert(header.key.clone(), (params.to_vec(), body.clone()));
    }

    /// Checks a named pattern, unless that has begun. Its first use may come before it.
    pub(super) fn alias_body(&mut self, key: &str) {
        let Some((params, written)) = self.unchecked_aliases.remove(key) else { return };
        self.distinct(&params);
        let outer = (std::mem::take(&mut self.scope), self.pattern_start, self.function.take());
        let effects = std::mem::take(&mut self.effects);
        let ty = self.infer_later();
        let mut body =
            stacker::maybe_grow(1 << 20, 16 << 20, || self.whole_pattern(&written, &ty, None));
        let bound = std::mem::take(&mut self.scope);
        (self.scope, self.pattern_start, self.function) = outer;
        self.effects = effects;

        let errors = self.errors.len();
        let mut fields = Vec::new();
        for param in &params {
            let variable = bound.iter().find(|variable| variable.name == param.it);
            if variable.is_none() {
                self.error(
                    Code::Unbound,
                    param.span,
                    format!("the pattern does not bind `{}`", param.it),
                );
            }
            let ty = variable.map_or(Ty::Error, |variable| variable.ty.clone());
            fields.push(Field::plain(param.it.clone(), param.span, ty));
        }
        let wild: Vec<_> = params.iter().map(|param| (param.it.as_str(), &Pattern::Wild)).collect();
        if substituted(&body, &wild).is_none() {
            let message = "a named pattern binds only its parameters, and none of them with `@`";
            self.error(Code::Syntax, written.span, message);
        }
        if self.errors.len() > errors {
            body = Pattern::Wild;
        }
        let ty = match self.program.resolve(&ty) {
            Ty::Node(sort, _) => Ty::Node(sort, body.kinds()),
            other => other,
        };
        let alias = &mut self.program.aliases[key];
        (alias.params, alias.ty, alias.body) = (fields, ty, Some(body));
    }

    pub(super) fn alias_pattern(
        &mut self,
        name: &Name,
        args: &[ast::Pattern],
        ty: &Ty,
        part: Option<Part>,
    ) -> Pattern {
        let Some(key) = self.key(Space::Pattern, name) else {
            self.unknown_in(Space::Pattern, "named pattern or declared `function`", name);
            self.patterns(args, &[], part);
            return Pattern::Wild;
        };
        self.alias_body(&key);
        let Alias { header, params, ty: matched, body } = &self.program.aliases[&key];
        let (definition, params, matched, body) =
            (header.span, params.clone(), matched.clone(), body.clone());
        self.refer(name.span, definition, None);
        self.used.insert(definition);
        let types: Vec<_> = params.iter().map(|param| param.ty.clone()).collect();
        let errors = self.errors.len();
        let Some(body) = body else {
            self.error(Code::Incomplete, name.span, format!("`{}` is defined by itself", name.it));
            self.patterns(args, &[], part);
            return Pattern::Wild;
        };
        self.fits(&matched, ty, name.span);
        self.note_inspection(&matched, ty, name.span);
        self.arity(name, params.len(), args.len());
        // Only what lies directly in an operator or a list is sure to be smaller.
        let checked = self.patterns(args, &types, part.filter(|_| takes_apart(&body)));
        let args: Vec<_> = params.iter().map(|param| param.name.as_str()).zip(&checked).collect();
        let whole = substituted(&body, &args).filter(|_| self.errors.len() == errors);
        if whole.as_ref().is_some_and(|whole| size(whole) > MOST_PARTS) {
            self.error(
                Code::Syntax,
                name.span,
                format!("this pattern has more parts than the limit of {MOST_PARTS}"),
            );
            return Pattern::Wild;
        }
        whole.unwrap_or(Pattern::Wild)
    }
}

/// Whether each variable of a pattern is a strict part of the value, rather than computed from one.
fn takes_apart(pattern: &Pattern) -> bool {
    fn computes(pattern: &Pattern) -> bool {
        match pattern {
            Pattern::View(_, inner) => !inner.variables().is_empty(),
            _ => pattern.parts().into_iter().any(computes),
        }
    }
    match pattern {
        Pattern::Bind(..) => false,
        Pattern::Or(arms) => arms.iter().all(takes_apart),
        _ => !computes(pattern),
    }
}
