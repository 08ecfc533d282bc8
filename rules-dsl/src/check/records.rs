//! Operators, structs and variants: finding them by name, reading their fields and building them.

use super::Checker;
use super::names::Space;
use super::types::FAILED;
use crate::ast::{self, Name, RuleKind};
use crate::ir::{Expr, ExprKind, Field, Kinds, Pattern, Shape, Ty};
use crate::{Code, Diagnostic};

/// What an `#[optional]` field of this type is when it is left out.
pub(super) fn absent_value(ty: &Ty) -> Option<ExprKind> {
    match ty {
        Ty::Bool => Some(ExprKind::Literal(ast::Literal::Bool(false))),
        Ty::Option(_) => Some(ExprKind::Option(None)),
        Ty::List(_) => Some(ExprKind::List(Vec::new())),
        _ => None,
    }
}

impl Checker {
    /// The type that `Name { .. }` stands for, and its fields.
    pub(super) fn record_type(&mut self, name: &Name) -> (Ty, Vec<Field>) {
        let ty = self.named_type(name, "operator or struct");
        let program = &self.program;
        let key = self.key(Space::Type, name).unwrap_or_default();
        let fields =
            match (program.operators.get(&key), program.classes.get(&key), program.types.get(&key))
            {
                (Some(operator), ..) => &operator.fields,
                (_, Some(class), _) => &class.fields,
                (.., Some(crate::ir::TypeDecl { shape: Shape::Struct(fields), .. })) => fields,
                _ => {
                    if ty != Ty::Error {
                        self.error(
                            Code::Type,
                            name.span,
                            format!("`{}` is not an operator or struct", name.it),
                        );
                    }
                    return (Ty::Error, Vec::new());
                }
            };
        (ty, fields.clone())
    }

    pub(super) fn record_field<'f>(
        &mut self,
        record: &Name,
        ty: &Ty,
        all: &'f [Field],
        name: &Name,
    ) -> Option<&'f Field> {
        let found = all.iter().find(|field| field.name == name.it);
        match found {
            Some(field) => self.refer(name.span, field.span, Some(field.ty.clone())),
            None if *ty == Ty::Error => {}
            None => self
                .error(
                    Code::Unknown,
                    name.span,
                    format!("`{}` has no field `{}`", record.it, name.it),
                )
                .suggest(&name.it, all.iter().map(|field| &field.name)),
        }
        found
    }

    pub(super) fn missing_fields(
        &mut self,
        record: &Name,
        missing: &[&Field],
        fix: &str,
    ) -> Option<&mut Diagnostic> {
        let list: Vec<_> = missing.iter().map(|field| format!("`{}`", field.name)).collect();
        let message = format!("`{}` lacks {}", record.it, list.join(", "));
        (!missing.is_empty()).then(|| self.error(Code::Type, record.span, message).fix(fix))
    }

    /// The fields that every value of a type has.
    fn fields_of(&self, ty: &Ty) -> Vec<Field> {
        let program = &self.program;
        match program.resolve(ty) {
            Ty::Named(named) => program.struct_fields(named).to_vec(),
            Ty::Node(_, kinds) if kinds != Kinds::ALL => {
                let first = program.members(kinds).take(1).flat_map(|operator| &operator.fields);
                first
                    .filter_map(|field| program.shared_field(kinds, &field.name))
                    .cloned()
                    .collect()
            }
            Ty::Tuple(items) => {
                let field = |(i, ty)| Field::plain(format!("{i}"), Default::default(), ty);
                items.into_iter().enumerate().map(field).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn field(&mut self, whole: &ast::Expr, name: &Name) -> Expr {
        let whole = self.expr(whole, None);
        let ty = self.program.resolve(&whole.ty);
        let fields = self.fields_of(&whole.ty);
        let shown = Name { it: self.program.show(&ty), span: name.span };
        let Some(field) = self.record_field(&shown, &ty, &fields, name) else {
            let is_function = self.overloads(name).next().is_some();
            if let Some(error) = self.errors.last_mut().filter(|error| error.span == name.span) {
                if is_function {
                    error
                        .fix(format!("did you mean `{}()`?", name.it))
                        .edit(name.span.after(), "()");
                } else if matches!(ty, Ty::Node(_, Kinds::ALL)) {
                    error.fix("match its operator first, as in `name @ Operator`");
                }
            }
            return FAILED;
        };
        self.effects.reads_predicates |= field.unordered;
        Expr { kind: ExprKind::Field(Box::new(whole), name.it.clone()), ty: field.ty.clone() }
    }

    pub(super) fn record(
        &mut self,
        name: &Name,
        given: &[(Name, ast::Expr)],
        base: Option<&ast::Expr>,
    ) -> Expr {
        let (ty, declared) = self.record_type(name);
        let plan =
            self.program.searched().filter(|sort| matches!(ty, Ty::Node(own, _) if own == *sort));
        let needs = plan.filter(|_| self.rule_kind == Some(RuleKind::Implement));
        let wanted = |field: &Field| match &field.ty {
            _ if !needs.is_some_and(|sort| field.is_input(sort)) => field.ty.clone(),
            Ty::List(_) => Ty::list(Ty::Need),
            _ => Ty::Need,
        };
        self.distinct(given.iter().map(|(field, _)| field));
        let mut fields = Vec::new();
        let mut all_known = true;
        for (field, value) in given {
            let found = self.record_field(name, &ty, &declared, field);
            all_known &= found.is_some();
            fields.push((field.it.clone(), self.expect(value, &found.map_or(Ty::Error, wanted))));
        }
        self.note_copies(name, &declared, &fields);
        if self.key(Space::Type, name).is_some_and(|key| self.program.classes.contains_key(&key)) {
            let Some(base) = base else {
                self.error(
                    Code::Type,
                    name.span,
                    format!("`{}` is a class, so it needs `..node`", name.it),
                );
                return FAILED;
            };
            let base = self.expect(base, &ty);
            return Expr { ty: base.ty.clone(), kind: ExprKind::Update(Box::new(base), fields) };
        }
        if let (Ty::Node(_, kinds), Some(_)) = (ty.clone(), plan) {
            self.effects.builds.push((kinds, name.span));
        }
        let base = base.map(|base| (self.expr(base, None), base.span));
        // Unless it is a variable already, the base is evaluated once, into one that rules cannot name.
        let (holder, binding) = match &base {
            Some((value, _)) if !matches!(value.kind, ExprKind::Variable(_)) => {
                let holder =
                    Expr { kind: ExprKind::Variable("__base".to_owned()), ty: value.ty.clone() };
                (
                    holder,
                    Some((
                        Pattern::Bind("__base".to_owned(), Box::new(Pattern::Wild)),
                        value.clone(),
                    )),
                )
            }
            other => (other.as_ref().map_or(FAILED, |(value, _)| value.clone()), None),
        };
        let offered = self.fields_of(&holder.ty);
        let mut missing = Vec::new();
        for field in
            declared.iter().filter(|field| given.iter().all(|(name, _)| name.it != field.name))
        {
            match (offered.iter().find(|other| other.name == field.name), &base) {
                (Some(other), Some((_, span))) => {
                    let kind = ExprKind::Field(Box::new(holder.clone()), field.name.clone());
                    let value =
                        self.coerce(Expr { kind, ty: other.ty.clone() }, &wanted(field), *span);
                    fields.push((field.name.clone(), value));
                }
                _ => match absent_value(&field.ty).filter(|_| field.optional) {
                    Some(kind) => {
                        fields.push((field.name.clone(), Expr { kind, ty: field.ty.clone() }))
                    }
                    None => missing.push(field),
                },
            }
        }
        if all_known && base.is_none_or(|(value, _)| value.ty != Ty::Error) {
            self.missing_fields(name, &missing, "give it, or end with `..node`");
        }
        let record = Expr { kind: ExprKind::Record(fields), ty: ty.clone() };
        match binding {
            Some(binding) => Expr { kind: ExprKind::Block(vec![binding], Box::new(record)), ty },
            None => record,
        }
    }

    /// Notes a predicate list that goes into more than one operator of this result.
    fn note_copies(&mut self, name: &Name, declared: &[Field], fields: &[(String, Expr)]) {
        fn lists<'e>(
            checker: &Checker,
            declared: &[Field],
            fields: &'e [(String, Expr)],
            found: &mut Vec<&'e str>,
        ) {
            for (name, value) in fields {
                match &value.kind {
                    ExprKind::Variable(list)
                        if declared.iter().any(|it| it.unordered && it.name == *name) =>
                    {
                        found.push(list)
                    }
                    ExprKind::Record(inner) => {
                        lists(checker, &checker.fields_of(&value.ty), inner, found)
                    }
                    _ => {}
                }
            }
        }
        let mut found = Vec::new();
        lists(self, declared, fields, &mut found);
        found.sort_unstable();
        if found.windows(2).any(|pair| pair[0] == pair[1]) {
            self.effects.copies_predicates = Some(name.span);
        }
    }

    /// The enums and positions of the variants that a name may mean: that of the type expected, or
    /// else those of the nearest crate.
    fn variants_named(&self, name: &Name, hint: Option<&Ty>) -> Vec<(usize, usize)> {
        let program = &self.program;
        let (owner, short) = name.it.split_once("::").unwrap_or(("", &name.it));
        let header = |named: usize| &program.types[named].header;
        let enums = (0..program.types.len())
            .filter(|&named| owner.is_empty() || header(named).name == owner);
        let position =
            |named| Some((named, program.variants(named).iter().position(|it| it.name == short)?));
        let mut found: Vec<_> = enums.filter_map(position).collect();
        let hint = hint.map(|hint| program.resolve(hint));
        if let Some(expected) = found.iter().find(|(named, _)| hint == Some(Ty::Named(*named))) {
            return vec![*expected];
        }
        found.retain(|(named, _)| self.sees(name.span, header(*named)));
        let nearest = found.iter().map(|(named, _)| header(*named).layer).max();
        found.retain(|(named, _)| Some(header(*named).layer) == nearest);
        found
    }

    /// Whether a name is a variant, rather than something else of that name at a layer.
    pub(super) fn means_variant(&self, name: &Name, hint: Option<&Ty>, rival: usize) -> bool {
        self.variants_named(name, hint).iter().any(|(named, _)| {
            hint == Some(&Ty::Named(*named)) || self.program.types[*named].header.layer > rival
        })
    }

    /// Whether a name alone is an operator or class, rather than a variant.
    pub(super) fn means_operator(&self, name: &Name, hint: Option<&Ty>) -> bool {
        let layer = self.meanings(Space::Type, name).first().map_or(0, |header| header.layer);
        matches!(self.find_type(name), Some((Ty::Node(..), _)))
            && match hint {
                Some(Ty::Node(..)) => true,
                Some(Ty::Named(_)) => false,
                _ => !self.means_variant(name, hint, layer),
            }
    }

    /// The enum and position of a variant, by the type expected or else by its name alone.
    pub(super) fn variant(&mut self, name: &Name, hint: Option<&Ty>) -> Option<(usize, usize)> {
        let program = &self.program;
        let short = name.it.rsplit("::").next().unwrap_or_default();
        let found = self.variants_named(name, hint);
        match (found.as_slice(), hint.map(|hint| program.resolve(hint))) {
            (&[(named, index)], _) => {
                let (owner, variant) =
                    (program.types[named].header.span, program.variants(named)[index].span);
                let start = name.span.end - short.len();
                let before_colons = start.saturating_sub("::".len());
                self.refer(crate::Span { end: before_colons, ..name.span }, owner, None);
                self.refer(crate::Span { start, ..name.span }, variant, Some(Ty::Named(named)));
                return Some((named, index));
            }
            ([], Some(Ty::Named(named))) => {
                let known = program.variants(named).iter().map(|it| it.name.clone()).collect();
                self.unknown(&format!("`{}` named", program.types[named].header.name), name, known);
            }
            ([], _) => {
                let variants = (0..program.types.len()).flat_map(|named| program.variants(named));
                let operators = program.operators.values().map(|it| it.header.name.clone());
                let constants = self
                    .known(Space::Value, name.span)
                    .into_iter()
                    .filter(|it| it.starts_with(char::is_uppercase));
                let known = operators.chain(variants.map(|it| it.name.clone())).chain(constants);
                self.unknown("operator, variant or constant", name, known.collect());
            }
            (_, Some(Ty::Error)) => {}
            (several, _) => {
                let full: Vec<_> = several
                    .iter()
                    .map(|(named, _)| format!("`{}::{short}`", program.types[*named].header.name))
                    .collect();
                self.error(
                    Code::Type,
                    name.span,
                    format!("`{short}` is a variant of several enums"),
                )
                .fix(format!("write {}", full.join(" or ")));
            }
        }
        None
    }

    pub(super) fn construct(&mut self, name: &Name, args: &[ast::Expr], hint: Option<&Ty>) -> Expr {
        if let "Some" | "None" = name.it.as_str() {
            self.arity(name, usize::from(name.it == "Some"), args.len());
            let item = match hint.map(|hint| self.program.resolve(hint)) {
                Some(Ty::Option(item)) => *item,
                _ => self.infer_later(),
            };
            let value = args.first().map(|arg| Box::new(self.expect(arg, &item)));
            return Expr {
                kind: ExprKind::Option(value),
                ty: self.bounded(Ty::option(item), name.span),
            };
        }
        if self.means_operator(name, hint) {
            self.error(
                Code::Type,
                name.span,
                format!("`{}` is an operator, so it takes named fields", name.it),
            )
            .fix(format!("write `{} {{ .. }}`", name.it));
            return FAILED;
        }
        let Some((named, index)) = self.variant(name, hint) else { return self.salvage(args) };
        let types = self.program.variants(named)[index].args.clone();
        Expr {
            kind: ExprKind::Variant(named, index, self.arguments(name, &types, args)),
            ty: Ty::Named(named),
        }
    }
}
