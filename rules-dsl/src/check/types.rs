//! Naming, inferring and converting types.

use super::{Checker, names};
use crate::ast::{self, At, TypeKind};
use crate::ir::{Expr, ExprKind, Literal, Ty};
use crate::{Code, Span};

/// Bounds the work that `let b = (a, a); let c = (b, b); ..` can cause.
const MAX_TYPE_SIZE: usize = 64;
const MAX_TUPLE: usize = 6;

pub(super) const PRIMITIVES: [(&str, Ty); 8] = [
    ("bool", Ty::Bool),
    ("Int", Ty::Int),
    ("Float", Ty::Float),
    ("Str", Ty::Str),
    ("Col", Ty::Col),
    ("Cols", Ty::Cols),
    ("Rel", Ty::REL),
    ("Expr", Ty::EXPR),
];

pub(super) fn literal_type(literal: &Literal) -> Ty {
    match literal {
        Literal::Bool(_) => Ty::Bool,
        Literal::Int(_) => Ty::Int,
        Literal::Float(_) => Ty::Float,
        Literal::Str(_) => Ty::Str,
    }
}

pub(super) fn builtin(name: &str, args: Vec<Expr>, ty: Ty) -> Expr {
    Expr { kind: ExprKind::Builtin(name.to_owned(), args), ty }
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
            TypeKind::Named(name) => {
                self.named_type(&At { it: name.clone(), span: ty.span }, "type")
            }
        }
    }

    pub(super) fn named_type(&mut self, name: &ast::Name, what: &str) -> Ty {
        if let Some((ty, definition)) = self.find_type(&name.it) {
            if let Some(definition) = definition {
                self.refer(name.span, definition, None);
            }
            return ty;
        }
        let program = &self.program;
        let mut known =
            [names(&program.operators), names(&program.classes), names(&program.types)].concat();
        known.extend(PRIMITIVES.iter().map(|(name, _)| name.to_string()));
        self.unknown(what, name, known);
        Ty::Error
    }

    pub(super) fn find_type(&self, name: &str) -> Option<(Ty, Option<Span>)> {
        let program = &self.program;
        if let Some((index, _, operator)) = program.operators.get_full(name) {
            Some((Ty::Node(operator.sort, 1 << index), Some(operator.header.span)))
        } else if let Some((index, _, declared)) = program.types.get_full(name) {
            Some((Ty::Named(index), Some(declared.header.span)))
        } else if let Some(class) = program.classes.get(name) {
            let sort = program.members(class.members).next().map(|operator| operator.sort);
            Some((
                sort.map_or(Ty::Error, |sort| Ty::Node(sort, class.members)),
                Some(class.header.span),
            ))
        } else {
            PRIMITIVES.into_iter().find(|(known, _)| *known == name).map(|(_, ty)| (ty, None))
        }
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

    /// The value as a `wanted`: lists of columns and sets convert both ways, and Int to Float.
    pub(super) fn coerce(&mut self, value: Expr, wanted: &Ty, span: Span) -> Expr {
        let found = self.program.resolve(&value.ty);
        let wanted = self.program.resolve(wanted);
        match (&found, &wanted) {
            (Ty::Int, Ty::Float) => return builtin("int_to_float", vec![value], wanted),
            (Ty::List(item), Ty::Cols) if self.unify(item, &Ty::Col) => {
                return builtin("list_to_set", vec![value], wanted);
            }
            (Ty::Cols, Ty::List(item)) if self.unify(item, &Ty::Col) => {
                return builtin("set_to_list", vec![value], wanted);
            }
            (Ty::Node(..), Ty::Need) => self.missing_needs(span),
            (Ty::List(item), Ty::List(need)) if **need == Ty::Need && **item == Ty::REL => {
                self.missing_needs(span)
            }
            (Ty::Need, Ty::Node(..)) => {
                self.error(
                    Code::Needs,
                    span,
                    "only an input of an `implement` result takes `needs`",
                );
            }
            (Ty::Node(_, is), Ty::Node(_, allowed)) if is & !allowed != 0 => {
                self.mismatch(&wanted, &found, span)
            }
            _ if self.unify(&found, &wanted) => return value,
            _ => self.mismatch(&wanted, &found, span),
        }
        FAILED
    }

    pub(super) fn mismatch(&mut self, wanted: &Ty, found: &Ty, span: Span) {
        let wanted = self.program.show(wanted);
        let found = self.program.show(found);
        let error = self.error(Code::Type, span, format!("expected `{wanted}`, found `{found}`"));
        if wanted == format!("[{found}]") {
            error.fix("put it in `[ ]`");
        } else if wanted == format!("Option<{found}>") {
            error.fix("put it in `Some( )`");
        }
    }

    pub(super) fn missing_needs(&mut self, span: Span) {
        self.error(Code::Needs, span, "an input of an `implement` result must say what it needs")
            .fix("add `.needs(Any)`, or another distribution");
    }

    /// The type of a choice between values. Each is converted to it.
    pub(super) fn join(&mut self, values: Vec<(Expr, Span)>, hint: Option<&Ty>) -> (Vec<Expr>, Ty) {
        let mut ty = self.infer_later();
        for (value, _) in &values {
            ty = match (ty, self.program.resolve(&value.ty)) {
                (Ty::Node(sort, a), Ty::Node(other, b)) if sort == other => Ty::Node(sort, a | b),
                (Ty::Var(_) | Ty::Error, next)
                | (Ty::Int, next @ Ty::Float)
                | (Ty::List(_), next @ Ty::Cols) => next,
                (ty, _) => ty,
            };
        }
        if let Some(hint @ (Ty::Cols | Ty::Float | Ty::Need)) = hint {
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
