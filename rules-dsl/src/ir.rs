//! Checked rules: every name resolved and every value typed. Code generation starts here.

use indexmap::IndexMap;

use crate::Span;
pub use crate::ast::{Example, Guard, Literal, Outcome, RuleKind};

/// A set of operators, one bit for each position in [`Program::operators`].
pub type Kinds = u128;

/// Whether a node is a relation or a scalar expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Rel,
    Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Bool,
    Int,
    Float,
    Str,
    Col,
    Cols,
    /// A node known to be one of some operators.
    Node(Sort, Kinds),
    /// An input of an `implement` result, with what is required of it.
    Need,
    /// A position in [`Program::types`].
    Named(usize),
    List(Box<Ty>),
    Option(Box<Ty>),
    Tuple(Vec<Ty>),
    /// Inferred; see [`Program::resolve`].
    Var(usize),
    /// Already reported.
    Error,
}

/// What every declaration has.
#[derive(Clone, Debug, Default)]
pub struct Header {
    pub name: String,
    pub docs: String,
    /// The name's place.
    pub span: Span,
    /// The whole declaration's place.
    pub extent: Span,
    pub imported: bool,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    pub span: Span,
    pub ty: Ty,
    /// Its columns are made here rather than read.
    pub defines: bool,
    /// A list kept sorted and without repeats, so that equal sets make equal nodes.
    pub unordered: bool,
    /// May be left out of a pattern or a result, where it is then `false`, `None` or `[]`.
    pub optional: bool,
}

impl Field {
    /// Whether it holds one or more of its operator's inputs.
    pub fn is_input(&self) -> bool {
        self.ty == Ty::REL || self.ty == Ty::list(Ty::REL)
    }
}

#[derive(Debug)]
pub struct TypeDecl {
    pub header: Header,
    pub shape: Shape,
    /// Its printer and parser are written in Rust.
    pub custom_notation: bool,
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
    pub params: Vec<Field>,
    pub result: Ty,
    /// A `property`: computed once per node.
    pub cached: bool,
    /// `None` for an `extern`.
    pub body: Option<Expr>,
}

/// A SQL function that rules may match and build.
#[derive(Debug)]
pub struct SqlFunction {
    pub header: Header,
    pub arity: usize,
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
    pub before: Vec<String>,
    /// It must be tried before a rule of another crate.
    pub early: bool,
    pub budget: Option<u32>,
    pub steps: Vec<Step>,
    pub alts: Vec<Alt>,
    pub examples: Vec<Example>,
}

#[derive(Debug)]
pub struct Alt {
    pub steps: Vec<Step>,
    pub result: Expr,
}

#[derive(Debug)]
pub enum Step {
    Let(Pattern, Expr),
    Guard(Guard, Option<Pattern>, Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    Wild,
    Bind(String, Box<Pattern>),
    Literal(Literal),
    /// A function handle with this name.
    Called(String),
    Node(Kinds, Vec<(String, Pattern)>),
    /// A struct, with a pattern for every field.
    Struct(usize, Vec<Pattern>),
    Variant(usize, usize, Vec<Pattern>),
    Option(Option<Box<Pattern>>),
    Tuple(Vec<Pattern>),
    /// Elements, and up to two gaps: the number of elements before each, and its variable.
    List(Vec<Pattern>, Vec<(usize, Option<String>)>),
    Or(Vec<Pattern>),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Ty,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Literal),
    Variable(String),
    Setting(String),
    /// A `fn`, `property` or `extern`.
    Call(String, Vec<Expr>),
    /// A function of the language itself, by its name in the run-time library.
    Builtin(String, Vec<Expr>),
    Field(Box<Expr>, String),
    /// An operator or struct, as the type says, with every field.
    Record(Vec<(String, Expr)>),
    /// A node with some fields replaced, whichever operator it is.
    Update(Box<Expr>, Vec<(String, Expr)>),
    Variant(usize, usize, Vec<Expr>),
    Option(Option<Box<Expr>>),
    Tuple(Vec<Expr>),
    List(Vec<Expr>),
    /// A Rust operator with one or two operands.
    Operator(String, Vec<Expr>),
    Block(Vec<(Pattern, Expr)>, Box<Expr>),
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    Match(Box<Expr>, Vec<Arm>),
    Closure(Vec<(Pattern, Ty)>, Box<Expr>),
    Check(Guard, Box<Expr>),
    Error,
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub condition: Option<Expr>,
    pub value: Expr,
}

/// A use of a name, for editors.
#[derive(Debug)]
pub struct Reference {
    pub at: Span,
    pub definition: Span,
    /// The type of a variable or field.
    pub ty: Option<Ty>,
}

/// Everything declared by a crate's files and the files it imports.
#[derive(Debug, Default)]
pub struct Program {
    pub types: IndexMap<String, TypeDecl>,
    pub operators: IndexMap<String, Operator>,
    pub classes: IndexMap<String, Class>,
    pub settings: IndexMap<String, Setting>,
    pub functions: IndexMap<String, Function>,
    pub sql_functions: IndexMap<String, SqlFunction>,
    pub phases: IndexMap<String, Phase>,
    /// In the order in which they are tried.
    pub rules: IndexMap<String, Rule>,
    pub references: Vec<Reference>,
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

    /// The operators in a set.
    pub fn members(&self, kinds: Kinds) -> impl Iterator<Item = &Operator> {
        self.operators
            .values()
            .enumerate()
            .filter(move |(i, _)| kinds >> i & 1 == 1)
            .map(|(_, op)| op)
    }

    /// The set of operators that pass a test.
    pub fn kinds(&self, test: impl Fn(&Operator) -> bool) -> Kinds {
        self.operators.values().enumerate().map(|(i, op)| Kinds::from(test(op)) << i).sum()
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
            Ty::Node(sort, Kinds::MAX) => format!("{sort:?}"),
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
            Ty::Need => "Rel.needs(..)".to_owned(),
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
            .chain(self.operators.values().map(|it| &it.header))
            .chain(self.classes.values().map(|it| &it.header))
            .chain(self.settings.values().map(|it| &it.header))
            .chain(self.functions.values().map(|it| &it.header))
            .chain(self.sql_functions.values().map(|it| &it.header))
            .chain(self.phases.values().map(|it| &it.header))
            .chain(self.rules.values().map(|it| &it.header))
    }
}

impl Ty {
    /// Any relation.
    pub const REL: Ty = Ty::Node(Sort::Rel, Kinds::MAX);
    /// Any scalar expression.
    pub const EXPR: Ty = Ty::Node(Sort::Expr, Kinds::MAX);

    pub(crate) fn list(item: Ty) -> Ty {
        Ty::List(Box::new(item))
    }

    pub(crate) fn option(item: Ty) -> Ty {
        Ty::Option(Box::new(item))
    }

    /// Forgets which operator a node is, as lists, tuples and options do.
    pub(crate) fn widened(self) -> Ty {
        if let Ty::Node(sort, _) = self { Ty::Node(sort, Kinds::MAX) } else { self }
    }
}

impl Expr {
    /// The expressions directly within this one.
    pub fn parts(&self) -> Vec<&Expr> {
        use ExprKind as K;
        match &self.kind {
            K::Call(_, parts)
            | K::Builtin(_, parts)
            | K::Variant(_, _, parts)
            | K::Tuple(parts)
            | K::List(parts)
            | K::Operator(_, parts) => parts.iter().collect(),
            K::Field(part, _) | K::Option(Some(part)) | K::Closure(_, part) | K::Check(_, part) => {
                vec![part]
            }
            K::Record(fields) => fields.iter().map(|(_, part)| part).collect(),
            K::Update(node, fields) => fields.iter().map(|it| &it.1).chain([&**node]).collect(),
            K::Block(lets, result) => lets.iter().map(|it| &it.1).chain([&**result]).collect(),
            K::If(test, yes, no) => vec![test, yes, no],
            K::Match(subject, arms) => {
                let arms = arms.iter().flat_map(|arm| arm.condition.iter().chain([&arm.value]));
                [&**subject].into_iter().chain(arms).collect()
            }
            K::Literal(_) | K::Variable(_) | K::Setting(_) | K::Option(None) | K::Error => vec![],
        }
    }

    /// The variables that it binds for its parts.
    pub fn binds(&self) -> Vec<&str> {
        match &self.kind {
            ExprKind::Block(lets, _) => lets.iter().flat_map(|it| it.0.variables()).collect(),
            ExprKind::Closure(params, _) => params.iter().flat_map(|it| it.0.variables()).collect(),
            ExprKind::Match(_, arms) => arms.iter().flat_map(|it| it.pattern.variables()).collect(),
            _ => Vec::new(),
        }
    }
}

impl Pattern {
    /// The pattern under any `name @`.
    pub fn bare(&self) -> &Pattern {
        if let Pattern::Bind(_, inner) = self { inner.bare() } else { self }
    }

    /// The patterns directly within this one.
    pub fn parts(&self) -> Vec<&Pattern> {
        match self {
            Self::Bind(_, inner) | Self::Option(Some(inner)) => vec![inner],
            Self::Node(_, fields) => fields.iter().map(|(_, pattern)| pattern).collect(),
            Self::Struct(_, parts)
            | Self::Variant(_, _, parts)
            | Self::Tuple(parts)
            | Self::List(parts, _)
            | Self::Or(parts) => parts.iter().collect(),
            Self::Wild | Self::Literal(_) | Self::Called(_) | Self::Option(None) => Vec::new(),
        }
    }

    /// The variables that it binds.
    pub fn variables(&self) -> Vec<&str> {
        let own: Vec<&str> = match self {
            Self::Or(arms) => return arms[0].variables(),
            Self::Bind(name, _) => vec![name],
            Self::List(_, gaps) => gaps.iter().filter_map(|(_, name)| name.as_deref()).collect(),
            _ => Vec::new(),
        };
        own.into_iter().chain(self.parts().into_iter().flat_map(Self::variables)).collect()
    }

    /// The operators that it can match.
    pub fn kinds(&self) -> Kinds {
        match self.bare() {
            Self::Node(kinds, _) => *kinds,
            Self::Or(arms) => arms.iter().fold(0, |all, arm| all | arm.kinds()),
            _ => Kinds::MAX,
        }
    }
}
