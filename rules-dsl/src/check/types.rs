//! Naming, inferring and converting types.

use super::Checker;
use super::names::Space;
use crate::ast::{self, At, TypeKind};
use crate::ir::{Expr, ExprKind, Kinds, Literal, Sort, Ty};
use crate::{Code, Span};

/// Bounds the work that `let b = (a, a); let c = (b, b); ..` can cause.
const MAX_TYPE_SIZE: usize = 64;
const MAX_TUPLE: usize = 6;

pub(super) const PRIMITIVES: [(&str, Ty); 4] =
    [("bool", Ty::Bool), ("Int", Ty::Int), ("Float", Ty::Float), ("Str", Ty::Str)];

pub(super) fn literal_type(literal: &Literal) -> Ty {
    match literal {
        Literal::Bool(_) => Ty::Bool,
        Literal::Int(_) => Ty::Int,
        Literal::Float(_) => Ty::Float,
        Literal::Str(_) => Ty::Str,
    }
}

pub(super) const FAILED: Expr = Expr { kind: ExprKind::Error, ty: Ty::Error };

impl Checker {
    pub(super) fn declared_type(&mut self, ty: &ast::Type) -> Ty {
        match &ty.it {
            TypeKind::List(item) => Ty::list(self.declared_type(item).widened()),
            TypeKind::Option(item) => Ty::option(self.declared_type(item).widened()),
            TypeKind::Tuple(items) => {
                let items = items.iter().map(|item| self.declared_type(item).widened()).collect();
                self.bounded(Ty::Tuple(items), ty.span)
            }
            TypeKind::Fn(..) => {
                self.error(
                    Code::Type,
                    ty.span,
                    "only a parameter of an `extern fn` can be a closure",
                );
                Ty::Error
            }
            TypeKind::Named(name)
                if let Some(at) = self.generics.iter().position(|it| it.name == *name) =>
            {
                Ty::Param(at)
            }
            TypeKind::Named(name) => {
                self.named_type(&At { it: name.clone(), span: ty.span }, "type")
            }
        }
    }

    pub(super) fn named_type(&mut self, name: &ast::Name, what: &str) -> Ty {
        if let Some((ty, definition)) = self.find_type(name) {
            if let Some(definition) = definition {
                self.refer(name.span, definition, None);
            }
            return ty;
        }
        let mut known = self.known(Space::Type, name.span);
        known.extend(PRIMITIVES.iter().map(|(name, _)| name.to_string()));
        self.unknown(what, name, known);
        Ty::Error
    }

    pub(super) fn find_type(&self, name: &ast::Name) -> Option<(Ty, Option<Span>)> {
        let program = &self.program;
        let Some(header) = self.meanings(Space::Type, name).first().copied() else {
            return PRIMITIVES
                .into_iter()
                .find(|(known, _)| *known == name.it)
                .map(|(_, ty)| (ty, None));
        };
        let key = &header.key;
        let ty = if let Some((index, _, operator)) = program.operators.get_full(key) {
            Ty::Node(operator.sort, Kinds::one(index))
        } else if let Some(class) = program.classes.get(key) {
            // Code that was compiled earlier does not know the members that a later crate adds.
            let members = class.members & program.kinds(|it| self.sees(name.span, &it.header));
            program.members(members).next().map_or(Ty::Error, |first| Ty::Node(first.sort, members))
        } else if let Some(index) = program.nodes.get_index_of(key) {
            Ty::any(Sort(index))
        } else {
            Ty::Named(program.types.get_index_of(key)?)
        };
        Some((ty, Some(header.span)))
    }

    pub(super) fn infer_later(&mut self) -> Ty {
        self.program.inferred.push(None);
        Ty::Var(self.program.inferred.len() - 1)
    }

    pub(super) fn bounded(&mut self, ty: Ty, span: Span) -> Ty {
        if matches!(&ty, Ty::Tuple(items) if items.len() > MAX_TUPLE) {
            self.error(Code::Type, span, format!("a tuple has at most {MAX_TUPLE} parts"))
                .fix("declare a struct");
            return Ty::Error;
        }
        if size_of_type(&self.program.resolve(&ty)) > MAX_TYPE_SIZE {
            self.error(Code::Type, span, format!("this type has more than {MAX_TYPE_SIZE} parts"))
                .fix("declare a struct");
            return Ty::Error;
        }
        ty
    }

    /// Makes two types the same, apart from which operator a node is.
    pub(super) fn unify(&mut self, a: &Ty, b: &Ty) -> bool {
        match (self.program.resolve(a), self.program.resolve(b)) {
            (Ty::Var(a), Ty::Var(b)) if a == b => true,
            (Ty::Var(var), ty) | (ty, Ty::Var(var)) => {
                let finite = size_of_type(&ty) <= MAX_TYPE_SIZE
                    && !self.program.holds(&ty, |part| *part == Ty::Var(var));
                self.program.inferred[var] = finite.then(|| ty.widened());
                finite
            }
            (Ty::Error, _) | (_, Ty::Error) => true,
            (Ty::Node(a, _), Ty::Node(b, _)) => a == b,
            (Ty::List(a), Ty::List(b)) | (Ty::Option(a), Ty::Option(b)) => self.unify(&a, &b),
            (Ty::Tuple(a), Ty::Tuple(b)) => {
                a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| self.unify(a, b))
            }
            (a, b) => a == b,
        }
    }

    /// The value as a `wanted`, through a `#[converts]` function if need be.
    pub(super) fn coerce(&mut self, value: Expr, wanted: &Ty, span: Span) -> Expr {
        let found = self.program.resolve(&value.ty);
        let wanted = self.program.resolve(wanted);
        let conversion = self.program.conversion(&found, &wanted);
        if let Some(function) = conversion.filter(|it| self.sees(span, &it.header)) {
            let (from, ty) = (function.params[0].ty.clone(), function.result.clone());
            let kind = ExprKind::Call(function.header.key.clone(), vec![value]);
            self.used.insert(function.header.span);
            self.unify(&found, &from);
            self.unify(&wanted, &ty);
            return Expr { kind, ty };
        }
        match (&found, &wanted) {
            (Ty::Node(..), Ty::Need) => self.missing_needs(span),
            (Ty::List(item), Ty::List(need))
                if **need == Ty::Need && matches!(**item, Ty::Node(..)) =>
            {
                self.missing_needs(span)
            }
            (Ty::Need, Ty::Node(..)) => {
                self.error(
                    Code::Needs,
                    span,
                    "only an input of an `implement` result takes `needs`",
                );
            }
            (Ty::Node(_, is), Ty::Node(_, allowed)) if !is.is_within(*allowed) => {
                self.mismatch(&wanted, &found, span)
            }
            _ if self.unify(&found, &wanted) => return value,
            _ => self.mismatch(&wanted, &found, span),
        }
        FAILED
    }

    pub(super) fn mismatch(&mut self, wanted: &Ty, found: &Ty, span: Span) {
        let makers = self.makers(wanted, found).join(" or ");
        let wanted = self.program.show(wanted);
        let found = self.program.show(found);
        let error = self.error(Code::Type, span, format!("expected `{wanted}`, found `{found}`"));
        if wanted == format!("[{found}]") {
            error.fix("put it in `[ ]`");
        } else if wanted == format!("Option<{found}>") {
            error.fix("put it in `Some( )`");
        } else if !makers.is_empty() {
            error.fix(format!("put it in {makers}"));
        }
    }

    /// The named patterns that stand for a node with one plain value.
    fn makers(&self, node: &Ty, value: &Ty) -> Vec<String> {
        let program = &self.program;
        let is_plain = matches!(program.resolve(value), Ty::Bool | Ty::Int | Ty::Float | Ty::Str);
        let makes = |alias: &&crate::ir::Alias| {
            matches!(&alias.params[..], [only] if program.resolve(&only.ty) == program.resolve(value))
                && program.could_unify(&alias.ty, node)
                && !alias.header.private
        };
        let fitting = program.aliases.values().filter(|_| is_plain).filter(makes);
        fitting.map(|alias| format!("`{}( )`", alias.header.name)).collect()
    }

    pub(super) fn missing_needs(&mut self, span: Span) {
        self.error(Code::Needs, span, "an input of an `implement` result must say what it needs")
            .fix("add `.needs(Any)`, or another distribution");
    }

    /// Whether values of two types meet in the second. Of two conversions, the first declared decides.
    fn widens(&self, from: &Ty, to: &Ty) -> bool {
        let place = |from, to| self.program.conversion(from, to).map(|it| it.header.span);
        place(from, to).is_some_and(|there| place(to, from).is_none_or(|back| there < back))
    }

    /// The type of a choice between values. Each is converted to it.
    pub(super) fn join(&mut self, values: Vec<(Expr, Span)>, hint: Option<&Ty>) -> (Vec<Expr>, Ty) {
        let mut ty = self.infer_later();
        for (value, _) in &values {
            ty = match (ty, self.program.resolve(&value.ty)) {
                (Ty::Node(sort, a), Ty::Node(other, b)) if sort == other => Ty::Node(sort, a | b),
                (Ty::Var(_) | Ty::Error, next) => next,
                (ty, next) if self.widens(&ty, &next) => next,
                (ty, _) => ty,
            };
        }
        if let Some(hint) = hint.filter(|hint| **hint == Ty::Need || self.widens(&ty, hint)) {
            ty = hint.clone();
        }
        (values.into_iter().map(|(value, span)| self.coerce(value, &ty, span)).collect(), ty)
    }
}

fn size_of_type(ty: &Ty) -> usize {
    match ty {
        Ty::List(item) | Ty::Option(item) => 1 + size_of_type(item),
        Ty::Tuple(items) => 1 + items.iter().map(size_of_type).sum::<usize>(),
        _ => 1,
    }
}
