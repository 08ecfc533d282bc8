//! The syntax tree of a `.rules` file.

use crate::Span;

/// A piece of syntax and its place. Equality ignores the place.
#[derive(Clone, Debug)]
pub struct At<T> {
    pub it: T,
    pub span: Span,
}

impl<T: PartialEq> PartialEq for At<T> {
    fn eq(&self, other: &Self) -> bool {
        self.it == other.it
    }
}

pub type Name = At<String>;
pub type Type = At<TypeKind>;
pub type Pattern = At<PatternKind>;
pub type Expr = At<ExprKind>;

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub docs: String,
    pub attributes: Vec<Attribute>,
    pub name: Name,
    pub kind: At<ItemKind>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ItemKind {
    Enum(Vec<(Name, Vec<Type>)>),
    Struct(Vec<Field>),
    Class(Vec<Field>),
    Operator { traits: Vec<Name>, fields: Vec<Field> },
    Setting { ty: Type, default: At<Literal> },
    ExternType,
    Fn { cached: bool, params: Vec<Field>, result: Type, body: Option<Expr> },
    Function(Vec<Name>),
    Phase { after: Option<Name>, mode: Name, context: Option<Box<Context>> },
    Rule(Box<Rule>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub name: Name,
    pub args: Vec<Expr>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub attributes: Vec<Attribute>,
    pub name: Name,
    pub ty: Type,
}

/// The `with` clause of a phase.
#[derive(Clone, Debug, PartialEq)]
pub struct Context {
    pub name: Name,
    pub ty: Type,
    pub start: Expr,
    pub step: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RuleKind {
    Rewrite,
    Transform,
    Implement,
    Post,
}

impl RuleKind {
    /// The word that opens such a rule.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Rewrite => "rewrite",
            Self::Transform => "transform",
            Self::Implement => "implement",
            Self::Post => "post",
        }
    }

    /// Whether it adds alternatives to the memo, rather than replacing a node of a tree.
    pub fn in_memo(self) -> bool {
        matches!(self, Self::Transform | Self::Implement)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub kind: RuleKind,
    pub pattern: Pattern,
    pub phase: Option<Name>,
    pub steps: Vec<Step>,
    pub alts: Vec<Alt>,
    pub examples: Vec<Example>,
}

/// One result of a rule. A rule without `alt` has a single unnamed one.
#[derive(Clone, Debug, PartialEq)]
pub struct Alt {
    pub name: Option<Name>,
    pub steps: Vec<Step>,
    pub result: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Let(Binding),
    Guard { guard: Guard, pattern: Option<Pattern>, value: Expr },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub pattern: Pattern,
    pub ty: Option<Type>,
    pub value: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Guard {
    /// `require` rather than `prefer`.
    pub required: bool,
    pub name: Name,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    pub before: At<String>,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Gives(At<String>),
    Stops(Name),
}

#[derive(Clone, Debug, PartialEq)]
pub enum TypeKind {
    Named(String),
    List(Box<Type>),
    Option(Box<Type>),
    Tuple(Vec<Type>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum PatternKind {
    Wild,
    Rest,
    Literal(Literal),
    Bind(Name, Box<Pattern>),
    /// A variant, a bare operator or a declared SQL function.
    Path(Name, Option<Vec<Pattern>>),
    Record {
        name: Name,
        fields: Vec<(Name, Pattern)>,
        open: bool,
    },
    Tuple(Vec<Pattern>),
    List(Vec<Pattern>),
    Or(Vec<Pattern>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Literal(Literal),
    Name(String),
    Call(Name, Vec<Expr>),
    Field(Box<Expr>, Name),
    Record { name: Name, fields: Vec<(Name, Expr)>, base: Option<Box<Expr>> },
    Tuple(Vec<Expr>),
    List(Vec<Expr>),
    Prefix(String, Box<Expr>),
    Infix(String, Box<Expr>, Box<Expr>),
    Block(Vec<Binding>, Box<Expr>),
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    Match(Box<Expr>, Vec<Arm>),
    Closure(Vec<Pattern>, Box<Expr>),
    Check(Guard, Box<Expr>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Arm {
    pub pattern: Pattern,
    pub condition: Option<Expr>,
    pub value: Expr,
}
