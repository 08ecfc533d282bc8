//! Checks a pattern against a type, and binds its variables.

use super::Checker;
use super::names::Space;
use super::scope::{Part, within};
use super::types::literal_type;
use crate::ast::{self, Name, PatternKind};
use crate::ir::{Expr, ExprKind, Kinds, Literal, Pattern, Ty};
use crate::{Code, Span};

/// Each way through a pattern's alternatives becomes its own code.
pub(super) const MAX_ALTERNATIVES: usize = 64;

pub(super) fn alternatives(pattern: &Pattern) -> usize {
    let parts = pattern.parts().into_iter().map(alternatives);
    match pattern {
        Pattern::Or(_) if !pattern.variables().is_empty() => parts.fold(0, usize::saturating_add),
        Pattern::Or(_) => 1,
        _ => parts.fold(1, usize::saturating_mul),
    }
}

impl Checker {
    pub(super) fn whole_pattern(
        &mut self,
        pattern: &ast::Pattern,
        ty: &Ty,
        part: Option<Part>,
    ) -> Pattern {
        self.pattern_start = self.scope.len();
        let checked = self.pattern(pattern, ty, part);
        self.limit_alternatives(alternatives(&checked), pattern.span);
        checked
    }

    pub(super) fn limit_alternatives(&mut self, count: usize, span: Span) {
        if count > MAX_ALTERNATIVES {
            self.error(
                Code::Syntax,
                span,
                format!("this can match in more than {MAX_ALTERNATIVES} ways"),
            );
        }
    }

    pub(super) fn pattern(
        &mut self,
        pattern: &ast::Pattern,
        ty: &Ty,
        part: Option<Part>,
    ) -> Pattern {
        let ty = self.program.resolve(ty);
        let span = pattern.span;
        self.note_expected(span, &ty);
        match &pattern.it {
            PatternKind::View(function, inner) => {
                self.view_pattern(function, &ty, |checker, result| {
                    checker.pattern(inner, result, None)
                })
            }
            PatternKind::Wild => Pattern::Wild,
            PatternKind::Rest => {
                self.error(Code::Syntax, span, "`..` stands only in a list, or last among fields");
                Pattern::Wild
            }
            PatternKind::Literal(literal) => {
                self.fits(&literal_type(literal), &ty, span);
                Pattern::Literal(literal.clone())
            }
            PatternKind::Bind(name, inner) => {
                let inner = self.pattern(inner, &ty, part);
                let ty = match self.program.resolve(&ty) {
                    Ty::Node(sort, kinds) => Ty::Node(sort, kinds & inner.kinds()),
                    other => other,
                };
                self.bind(name, ty, part);
                Pattern::Bind(name.it.clone(), Box::new(inner))
            }
            PatternKind::Tuple(items) => {
                let types: Vec<_> = items.iter().map(|_| self.infer_later()).collect();
                self.fits(&Ty::Tuple(types.clone()), &ty, span);
                Pattern::Tuple(self.patterns(items, &types, part))
            }
            PatternKind::List(items) => self.list_pattern(items, &ty, part, span),
            PatternKind::Or(arms) => self.or_pattern(arms, &ty, part),
            PatternKind::Path(name, args) => self.path_pattern(name, args.as_deref(), &ty, part),
            PatternKind::Record { name, fields, open } => {
                self.record_pattern(name, fields, *open, &ty, part)
            }
        }
    }

    /// Variables under a pattern that failed still exist, so that their uses are not errors too.
    pub(super) fn patterns(
        &mut self,
        items: &[ast::Pattern],
        types: &[Ty],
        part: Option<Part>,
    ) -> Vec<Pattern> {
        let types = types.iter().chain(std::iter::repeat(&Ty::Error));
        items.iter().zip(types).map(|(item, ty)| self.pattern(item, ty, within(part))).collect()
    }

    /// `function -> inner`.
    fn view_pattern(
        &mut self,
        function: &Name,
        ty: &Ty,
        inner: impl FnOnce(&mut Self, &Ty) -> Pattern,
    ) -> Pattern {
        let candidates = self.candidates(function, 1);
        let chosen = Some(&candidates)
            .filter(|it| !it.is_empty())
            .and_then(|it| self.choose(function, it, ty));
        let Some(key) = chosen else {
            inner(self, &Ty::Error);
            return Pattern::Wild;
        };
        let subject = Expr { kind: ExprKind::Error, ty: ty.clone() };
        let call = self.apply(&key, function, vec![(subject, function.span)], &[], None);
        if !matches!(&call.kind, ExprKind::Call(_, args) if matches!(args[0].kind, ExprKind::Error))
        {
            self.error(Code::Type, function.span, format!("`{}` takes another type", function.it));
        }
        Pattern::View(key, Box::new(inner(self, &call.ty)))
    }

    /// Notes a pattern that looks at the operator of a plan, which in the memo may be a group.
    pub(super) fn note_inspection(&mut self, pattern: &Ty, value: &Ty, span: Span) {
        let is_plan =
            matches!(pattern, Ty::Node(sort, _) if Some(*sort) == self.program.searched());
        if is_plan && !matches!(value, Ty::Node(_, kinds) if *kinds != Kinds::ALL) {
            self.effects.inspects.get_or_insert(span);
        }
    }

    pub(super) fn fits(&mut self, pattern: &Ty, value: &Ty, span: Span) {
        let impossible =
            matches!((pattern, value), (Ty::Node(_, a), Ty::Node(_, b)) if !a.meets(*b));
        if impossible || !self.unify(pattern, value) {
            self.mismatch(value, pattern, span);
        }
    }

    fn list_pattern(
        &mut self,
        items: &[ast::Pattern],
        ty: &Ty,
        part: Option<Part>,
        span: Span,
    ) -> Pattern {
        // `[]` matches any collection whose `len` is 0.
        if matches!(ty, Ty::Named(_)) && items.is_empty() {
            let len = Name { it: "len".to_owned(), span: span.before() };
            return self.view_pattern(&len, ty, |checker, length| {
                checker.fits(&Ty::Int, length, span);
                Pattern::Literal(Literal::Int(0))
            });
        }
        let item = self.infer_later();
        self.fits(&Ty::list(item.clone()), ty, span);
        let gap = |pattern: &ast::Pattern| match &pattern.it {
            PatternKind::Rest => Some(None),
            PatternKind::Bind(name, inner) if inner.it == PatternKind::Rest => {
                Some(Some(name.clone()))
            }
            _ => None,
        };
        let shorter = if items.iter().all(|it| gap(it).is_some()) { part } else { within(part) };
        let mut elements = Vec::new();
        let mut gaps = Vec::new();
        for pattern in items {
            let Some(name) = gap(pattern) else {
                elements.push(self.pattern(pattern, &item, within(part)));
                continue;
            };
            if gaps.len() == 2 {
                self.error(Code::Syntax, pattern.span, "a list pattern has at most two `..`");
            }
            if let Some(name) = &name {
                self.bind(name, Ty::list(item.clone()), shorter);
            }
            gaps.push((elements.len(), name.map(|name| name.it)));
        }
        Pattern::List(elements, gaps)
    }

    fn or_pattern(&mut self, arms: &[ast::Pattern], ty: &Ty, part: Option<Part>) -> Pattern {
        let start = self.scope.len();
        let mut checked = vec![self.pattern(&arms[0], ty, part)];
        let mut all = self.scope.split_off(start);
        for arm in &arms[1..] {
            checked.push(self.pattern(arm, ty, part));
            let own = self.scope.split_off(start);
            let mut odd: Vec<_> = all
                .iter()
                .filter(|a| own.iter().all(|b| a.name != b.name))
                .map(|a| a.name.clone())
                .collect();
            for variable in own {
                let Some(same) = all.iter_mut().find(|other| other.name == variable.name) else {
                    odd.push(variable.name.clone());
                    all.push(variable);
                    continue;
                };
                if !self.unify(&same.ty, &variable.ty) {
                    self.mismatch(&same.ty, &variable.ty, variable.span);
                }
                if let (Ty::Node(_, kinds), Ty::Node(_, more)) = (&mut same.ty, variable.ty) {
                    *kinds = *kinds | more;
                }
                self.merge_references(variable.span, same.span);
                same.part = same
                    .part
                    .zip(variable.part)
                    .map(|(a, b)| Part { strict: a.strict && b.strict, ..a });
            }
            for name in odd {
                self.error(
                    Code::Unbound,
                    arm.span,
                    format!("`{name}` is not bound in every alternative"),
                );
            }
        }
        self.scope.extend(all);
        if checked.iter().all(|arm| matches!(arm, Pattern::Node(_, fields) if fields.is_empty())) {
            return Pattern::Node(checked.iter().map(Pattern::kinds).collect(), Vec::new());
        }
        Pattern::Or(checked)
    }

    /// Makes a variable of a later alternative a use of the first alternative's.
    fn merge_references(&mut self, later: Span, first: Span) {
        if let Some(reference) = self.program.references.iter_mut().rfind(|it| it.at == later) {
            reference.definition = first;
        }
    }

    fn path_pattern(
        &mut self,
        name: &Name,
        args: Option<&[ast::Pattern]>,
        ty: &Ty,
        part: Option<Part>,
    ) -> Pattern {
        let given = args.unwrap_or_default();
        if let "Some" | "None" = name.it.as_str() {
            let item = self.infer_later();
            self.fits(&Ty::option(item.clone()), ty, name.span);
            self.arity(name, usize::from(name.it == "Some"), given.len());
            return Pattern::Option(self.patterns(given, &[item], part).pop().map(Box::new));
        }
        if !name.it.starts_with(char::is_uppercase) {
            return self.alias_pattern(name, given, ty, part);
        }
        if args.is_none() && self.means_operator(name, Some(ty)) {
            return self.record_pattern(name, &[], true, ty, part);
        }
        let constant = self.meanings(Space::Value, name).first().map(|header| header.layer);
        if constant.is_some_and(|layer| !self.means_variant(name, Some(ty), layer)) {
            self.error(
                Code::Type,
                name.span,
                format!("`{}` is a constant, which is no pattern", name.it),
            )
            .fix("bind the value, and compare it in a guard");
            return Pattern::Wild;
        }
        let Some((named, index)) = self.variant(name, Some(ty)) else {
            self.patterns(given, &[], part);
            return Pattern::Wild;
        };
        self.fits(&Ty::Named(named), ty, name.span);
        let types = self.program.variants(named)[index].args.clone();
        let mut parts = self.patterns(given, &types, part);
        if args.is_some() {
            self.arity(name, types.len(), given.len());
        }
        parts.resize(types.len(), Pattern::Wild);
        Pattern::Variant(named, index, parts)
    }

    fn record_pattern(
        &mut self,
        name: &Name,
        given: &[(Name, ast::Pattern)],
        open: bool,
        ty: &Ty,
        part: Option<Part>,
    ) -> Pattern {
        let (record, declared) = self.record_type(name);
        self.fits(&record, ty, name.span);
        self.note_inspection(&record, ty, name.span);
        self.distinct(given.iter().map(|(field, _)| field));
        let mut fields = Vec::new();
        let mut all_known = true;
        for (field, pattern) in given {
            let found = self.record_field(name, &record, &declared, field);
            all_known &= found.is_some();
            let checked =
                self.pattern(pattern, found.map_or(&Ty::Error, |field| &field.ty), within(part));
            self.effects.reads_predicates |=
                found.is_some_and(|it| it.unordered) && !checked.variables().is_empty();
            fields.push((field.it.clone(), checked));
        }
        let missing: Vec<_> = declared
            .iter()
            .filter(|it| !it.optional && fields.iter().all(|(field, _)| *field != it.name))
            .collect();
        if !open && all_known {
            let last = given.last().map(|(_, pattern)| pattern.span.after());
            if let Some(error) = self.missing_fields(name, &missing, "name it, or end with `..`") {
                last.into_iter().for_each(|end| error.edit(end, ", .."));
            }
        }
        match record {
            Ty::Node(_, kinds) => {
                fields.retain(|(_, pattern)| *pattern != Pattern::Wild);
                Pattern::Node(kinds, fields)
            }
            Ty::Named(named) => {
                let given = |it: &crate::ir::Field| {
                    fields.iter().find(|(field, _)| *field == it.name).map(|it| it.1.clone())
                };
                Pattern::Struct(
                    named,
                    declared.iter().map(|it| given(it).unwrap_or(Pattern::Wild)).collect(),
                )
            }
            _ => Pattern::Wild,
        }
    }
}
