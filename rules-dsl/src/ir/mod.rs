//! Checked rules: every name resolved and every value typed. Code generation starts here.

mod code;
mod kinds;

pub use code::{Alt, Arm, Clause, Expr, ExprKind, Pattern, Step};
use indexmap::IndexMap;
pub use kinds::Kinds;

use crate::Span;
pub use crate::ast::{Example, Guard, Literal, Outcome, RuleKind};

/// A kind of node: a position in [`Program::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sort(pub usize);

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Bool,
    Int,
    Float,
    Str,
    /// A node known to be one of some operators.
    Node(Sort, Kinds),
    /// An input of an `implement` result, with what is required of it.
    Need,
    /// A position in [`Program::types`].
    Named(usize),
    List(Box<Ty>),
    Option(Box<Ty>),
    Tuple(Vec<Ty>),
    /// In the signature of an `extern`: a closure, and a position in [`Function::generics`].
    Fn(Vec<Ty>, Box<Ty>),
    Param(usize),
    /// Inferred; see [`Program::resolve`].
    Var(usize),
    /// Already reported.
    Error,
}

/// What every declaration has.
#[derive(Clone, Debug, Default)]
pub struct Header {
    pub name: String,
    /// The name, or where an earlier declaration has that, the name and a number.
    pub key: String,
    /// Its name in Rust, which nothing else of its crate has.
    pub symbol: String,
    pub docs: String,
    /// The name's place.
    pub span: Span,
    /// The whole declaration's place.
    pub extent: Span,
    pub imported: bool,
    /// As in [`Source`](crate::Source).
    pub layer: usize,
    /// Only its own file sees it.
    pub private: bool,
}

#[derive(Debug)]
pub struct NodeDecl {
    pub header: Header,
    /// The search plans it: its operators have stages, and other crates may add to them.
    pub searched: bool,
    /// Its Rust type is written by hand, and interns its nodes.
    pub custom_handle: bool,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub span: Span,
    pub ty: Ty,
    /// Its names are bound here rather than read.
    pub defines: bool,
    /// A list kept sorted and without repeats, so that equal sets make equal nodes.
    pub unordered: bool,
    /// May be left out of a pattern or a result, where it is then `false`, `None` or `[]`.
    pub optional: bool,
}

impl Field {
    /// A field with no attribute.
    pub fn plain(name: String, span: Span, ty: Ty) -> Self {
        Self { name, span, ty, defines: false, unordered: false, optional: false }
    }

    /// Whether it holds one or more inputs of an operator of this sort.
    pub fn is_input(&self, sort: Sort) -> bool {
        self.ty == Ty::any(sort) || self.ty == Ty::list(Ty::any(sort))
    }
}

#[derive(Debug)]
pub struct TypeDecl {
    pub header: Header,
    pub shape: Shape,
    /// Its printer and parser are written in Rust.
    pub custom_notation: bool,
    /// An `extern type` whose traversal is written in Rust.
    pub custom_walk: bool,
    /// An `extern type` with no lifetime parameter.
    pub owned: bool,
    /// An `extern type` to which `<` applies.
    pub ordered: bool,
}

#[derive(Debug)]
pub enum Shape {
    Struct(Vec<Field>),
    Enum(Vec<Variant>),
    Extern,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: String,
    pub span: Span,
    pub args: Vec<Ty>,
}

#[derive(Debug)]
pub struct Operator {
    pub header: Header,
    pub sort: Sort,
    pub logical: bool,
    pub physical: bool,
    pub fields: Vec<Field>,
    /// Its `where` block: the key of an open function, and that function's result for it.
    pub facts: Vec<(String, Expr)>,
}

impl Operator {
    pub fn inputs(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.is_input(self.sort))
    }
}

#[derive(Debug)]
pub struct Class {
    pub header: Header,
    pub fields: Vec<Field>,
    pub members: Kinds,
}

#[derive(Debug)]
pub struct Setting {
    pub header: Header,
    pub ty: Ty,
    pub default: Literal,
    /// The only values that it takes, if there are any.
    pub choices: Vec<String>,
}

#[derive(Debug)]
pub struct Function {
    pub header: Header,
    pub generics: Vec<Generic>,
    pub params: Vec<Field>,
    pub result: Ty,
    /// A `property`: computed once per node.
    pub cached: bool,
    pub is_extern: bool,
    /// For an open function, its result for the operators that state none.
    pub body: Option<Expr>,
    pub open: Option<Open>,
    pub traits: Traits,
}

/// Which operators must state their result for an open function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Open {
    pub logical: bool,
    pub physical: bool,
    /// Those with no input need not.
    pub only_with_inputs: bool,
}

#[derive(Clone, Debug)]
pub struct Generic {
    pub name: String,
    pub bound: Option<Bound>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// Any type without a `Float`.
    Hash,
    /// Any kind of node.
    Node,
}

/// What the attributes of a function tell the checker.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traits {
    /// It is applied wherever its result is expected, and its argument given.
    pub converts: bool,
    /// It looks at the operator of its first argument.
    pub inspects: bool,
    /// Its result is its first argument with some parts replaced.
    pub rebuilds: bool,
    /// Its result is a strict part of its first argument.
    pub part: bool,
    /// Its result is no larger than its first argument.
    pub no_larger: bool,
    /// A call of it answers the lint `volatile`.
    pub tests_volatility: bool,
}

/// A named pattern.
#[derive(Debug)]
pub struct Alias {
    pub header: Header,
    pub params: Vec<Field>,
    /// What it matches.
    pub ty: Ty,
    /// None until it is checked.
    pub body: Option<Pattern>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traversal {
    Fixpoint,
    Down,
    Up,
}

#[derive(Debug)]
pub struct Phase {
    pub header: Header,
    pub after: Option<String>,
    pub traversal: Traversal,
    /// The phase whose rules it runs again.
    pub reruns: Option<String>,
    /// Whether it comes after the search.
    pub physical: bool,
    pub context: Option<Context>,
}

/// A value that a phase hands from parent to inputs.
#[derive(Debug)]
pub struct Context {
    pub name: String,
    pub span: Span,
    pub ty: Ty,
    /// Its value at the root, from `root`.
    pub start: Expr,
    /// Its value for one input, from `node`, `input`, `position` and the parent's value.
    pub step: Expr,
}

#[derive(Debug)]
pub struct Rule {
    pub header: Header,
    pub kind: RuleKind,
    pub sort: Sort,
    pub phase: Option<String>,
    pub pattern: Pattern,
    /// The pattern's variables.
    pub bound: Vec<(String, Ty)>,
    pub when: Option<Expr>,
    /// The rules that it names in `#[before]`.
    pub before: Vec<String>,
    /// It must be tried before a rule of another crate.
    pub early: bool,
    pub budget: Option<u32>,
    pub steps: Vec<Step>,
    pub alts: Vec<Alt>,
    pub examples: Vec<Example>,
}

/// A use of a name, for editors.
#[derive(Debug)]
pub struct Reference {
    pub at: Span,
    pub definition: Span,
    /// The type of a variable or field.
    pub ty: Option<Ty>,
}

/// A place where a value or pattern of a known type belongs, for editors.
#[derive(Debug)]
pub struct Expectation {
    pub at: Span,
    pub ty: Ty,
}

/// Everything declared by a crate's files and the files it imports, each under its key.
#[derive(Debug, Default)]
pub struct Program {
    pub nodes: IndexMap<String, NodeDecl>,
    pub types: IndexMap<String, TypeDecl>,
    pub operators: IndexMap<String, Operator>,
    pub classes: IndexMap<String, Class>,
    pub settings: IndexMap<String, Setting>,
    pub functions: IndexMap<String, Function>,
    pub aliases: IndexMap<String, Alias>,
    pub phases: IndexMap<String, Phase>,
    /// In the order in which they are tried.
    pub rules: IndexMap<String, Rule>,
    pub references: Vec<Reference>,
    pub expectations: Vec<Expectation>,
    /// The positions of the functions that are marked `#[converts]`.
    pub(crate) conversions: Vec<usize>,
    pub(crate) inferred: Vec<Option<Ty>>,
}

impl Program {
    /// The type with what has been inferred filled in.
    pub fn resolve(&self, ty: &Ty) -> Ty {
        match ty {
            Ty::Var(var) => self.inferred[*var].as_ref().map_or(ty.clone(), |ty| self.resolve(ty)),
            Ty::List(item) => Ty::List(Box::new(self.resolve(item))),
            Ty::Option(item) => Ty::Option(Box::new(self.resolve(item))),
            Ty::Tuple(items) => Ty::Tuple(items.iter().map(|item| self.resolve(item)).collect()),
            _ => ty.clone(),
        }
    }

    /// The kind of node that the search plans.
    pub fn searched(&self) -> Option<Sort> {
        self.nodes.values().position(|node| node.searched).map(Sort)
    }

    /// Whether two types could be made the same. What is not known yet, or generic, fits anything.
    pub fn could_unify(&self, a: &Ty, b: &Ty) -> bool {
        match (self.resolve(a), self.resolve(b)) {
            (Ty::Var(_) | Ty::Param(_), _) | (_, Ty::Var(_) | Ty::Param(_)) => true,
            (Ty::Node(a, _), Ty::Node(b, _)) => a == b,
            (Ty::List(a), Ty::List(b)) | (Ty::Option(a), Ty::Option(b)) => self.could_unify(&a, &b),
            (Ty::Tuple(a), Ty::Tuple(b)) => {
                a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| self.could_unify(a, b))
            }
            (a, b) => a == b,
        }
    }

    /// The function that converts the one type to the other.
    pub fn conversion(&self, from: &Ty, to: &Ty) -> Option<&Function> {
        let is_known = |ty| !matches!(self.resolve(ty), Ty::Var(_) | Ty::Param(_) | Ty::Error);
        if !is_known(from) || !is_known(to) || self.could_unify(from, to) {
            return None;
        }
        self.conversions.iter().map(|&at| &self.functions[at]).find(|function| {
            self.could_unify(from, &function.params[0].ty) && self.could_unify(to, &function.result)
        })
    }

    /// The operators in a set.
    pub fn members(&self, kinds: Kinds) -> impl Iterator<Item = &Operator> {
        self.operators.values().enumerate().filter(move |(i, _)| kinds.has(*i)).map(|(_, op)| op)
    }

    /// The set of operators that pass a test.
    pub fn kinds(&self, test: impl Fn(&Operator) -> bool) -> Kinds {
        let passing = self.operators.values().enumerate().filter(|(_, op)| test(op));
        passing.map(|(index, _)| Kinds::one(index)).collect()
    }

    /// The fields of a struct; none for another type.
    pub fn struct_fields(&self, ty: usize) -> &[Field] {
        if let Shape::Struct(fields) = &self.types[ty].shape { fields } else { &[] }
    }

    /// The variants of an enum; none for another type.
    pub fn variants(&self, ty: usize) -> &[Variant] {
        if let Shape::Enum(variants) = &self.types[ty].shape { variants } else { &[] }
    }

    /// The field that all these operators have, with one type.
    pub fn shared_field(&self, kinds: Kinds, name: &str) -> Option<&Field> {
        let mut found =
            self.members(kinds).map(|op| op.fields.iter().find(|field| field.name == name));
        let first = found.next()??;
        found.all(|field| field.is_some_and(|field| field.ty == first.ty)).then_some(first)
    }

    /// Whether a type, or any type within it, passes a test.
    pub fn holds(&self, ty: &Ty, test: impl Fn(&Ty) -> bool) -> bool {
        let mut open = vec![ty];
        let mut seen = Vec::new();
        while let Some(ty) = open.pop() {
            match ty {
                _ if test(ty) => return true,
                Ty::Var(var) => open.extend(&self.inferred[*var]),
                Ty::List(item) | Ty::Option(item) => open.push(item),
                Ty::Tuple(items) => open.extend(items),
                Ty::Named(named) if !seen.contains(named) => {
                    seen.push(*named);
                    open.extend(self.struct_fields(*named).iter().map(|field| &field.ty));
                    open.extend(self.variants(*named).iter().flat_map(|variant| &variant.args));
                }
                _ => {}
            }
        }
        false
    }

    /// A type as rules write it.
    pub fn show(&self, ty: &Ty) -> String {
        match self.resolve(ty) {
            Ty::Bool => "bool".to_owned(),
            Ty::Node(sort, Kinds::ALL) => self.nodes[sort.0].header.name.clone(),
            Ty::Node(_, kinds) => {
                match self.classes.values().find(|class| class.members == kinds) {
                    Some(class) => class.header.name.clone(),
                    None => self
                        .members(kinds)
                        .map(|op| &*op.header.name)
                        .collect::<Vec<_>>()
                        .join(" | "),
                }
            }
            Ty::Need => "input.needs(..)".to_owned(),
            Ty::Param(at) => char::from(b'A' + at as u8).to_string(),
            Ty::Fn(..) => "a closure".to_owned(),
            Ty::Named(named) => self.types[named].header.name.clone(),
            Ty::List(item) => format!("[{}]", self.show(&item)),
            Ty::Option(item) => format!("Option<{}>", self.show(&item)),
            Ty::Tuple(items) => {
                format!(
                    "({})",
                    items.iter().map(|item| self.show(item)).collect::<Vec<_>>().join(", ")
                )
            }
            Ty::Var(_) | Ty::Error => "_".to_owned(),
            simple => format!("{simple:?}"),
        }
    }

    /// Every declaration.
    pub fn headers(&self) -> impl Iterator<Item = &Header> {
        (self.types.values().map(|it| &it.header))
            .chain(self.nodes.values().map(|it| &it.header))
            .chain(self.operators.values().map(|it| &it.header))
            .chain(self.classes.values().map(|it| &it.header))
            .chain(self.settings.values().map(|it| &it.header))
            .chain(self.functions.values().map(|it| &it.header))
            .chain(self.aliases.values().map(|it| &it.header))
            .chain(self.phases.values().map(|it| &it.header))
            .chain(self.rules.values().map(|it| &it.header))
    }
}

impl Ty {
    /// Any node of a kind.
    pub fn any(sort: Sort) -> Ty {
        Ty::Node(sort, Kinds::ALL)
    }

    pub fn list(item: Ty) -> Ty {
        Ty::List(Box::new(item))
    }

    pub(crate) fn option(item: Ty) -> Ty {
        Ty::Option(Box::new(item))
    }

    /// Forgets which operator a node is, as lists, tuples and options do.
    pub(crate) fn widened(self) -> Ty {
        if let Ty::Node(sort, _) = self { Ty::any(sort) } else { self }
    }
}
