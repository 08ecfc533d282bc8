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
    pub private: bool,
    pub name: Name,
    pub kind: At<ItemKind>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ItemKind {
    Enum(Vec<(Name, Vec<Type>)>),
    Struct(Vec<Field>),
    Class(Vec<Field>),
    Node,
    Operator {
        traits: Vec<Name>,
        fields: Vec<Field>,
        facts: Vec<(Name, Expr)>,
    },
    Setting {
        ty: Type,
        default: At<Literal>,
    },
    ExternType,
    /// A function, a property or a constant.
    Fn(Box<Function>),
    Alias {
        params: Vec<Name>,
        body: Pattern,
    },
    Function(Vec<Name>),
    Phase {
        after: Option<Name>,
        mode: Name,
        context: Option<Box<Context>>,
    },
    Rule(Box<Rule>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub cached: bool,
    /// Each with its bound.
    pub generics: Vec<(Name, Option<Name>)>,
    pub params: Vec<Field>,
    pub result: Type,
    /// For an open function, the stages after `for`.
    pub open: Option<Vec<Name>>,
    pub body: Option<Expr>,
}

impl Function {
    pub fn plain(params: Vec<Field>, result: Type, body: Expr) -> Self {
        Self { cached: false, generics: Vec::new(), params, result, open: None, body: Some(body) }
    }

    pub fn is_extern(&self) -> bool {
        self.body.is_none() && self.open.is_none()
    }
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
    Guard(Guard, Expr),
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

#[derive(Clone, Debug)]
pub struct Example {
    pub before: At<String>,
    pub outcome: Outcome,
    pub extent: Span,
}

/// Equality ignores places, and how the text is laid out in lines.
impl PartialEq for Example {
    fn eq(&self, other: &Self) -> bool {
        let same = |a: &str, b: &str| a.split_whitespace().eq(b.split_whitespace());
        same(&self.before.it, &other.before.it)
            && match (&self.outcome, &other.outcome) {
                (Outcome::Gives(a), Outcome::Gives(b)) => same(&a.it, &b.it),
                (a, b) => a == b,
            }
    }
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
    Fn(Vec<Type>, Box<Type>),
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
    /// `function -> pattern`.
    View(Name, Box<Pattern>),
    /// A variant, a bare operator or a named pattern, which may be one for `a + b`.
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
    Record {
        name: Name,
        fields: Vec<(Name, Expr)>,
        base: Option<Box<Expr>>,
    },
    Tuple(Vec<Expr>),
    List(Vec<Expr>),
    Prefix(String, Box<Expr>),
    Infix(Name, Box<Expr>, Box<Expr>),
    /// `let pattern = value`, as a test.
    Let(Pattern, Box<Expr>),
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
