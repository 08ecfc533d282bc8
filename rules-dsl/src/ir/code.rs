//! Checked patterns and expressions.

use super::{Guard, Kinds, Literal, Ty};

#[derive(Debug)]
pub struct Alt {
    pub steps: Vec<Step>,
    pub result: Expr,
}

#[derive(Debug)]
pub enum Step {
    Let(Pattern, Expr),
    Guard(Guard, Vec<Clause>),
}

/// One link of a chain `let p = x && test`. Without a pattern, the value is a test.
#[derive(Clone, Debug)]
pub struct Clause {
    pub pattern: Option<Pattern>,
    pub value: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    Wild,
    Bind(String, Box<Pattern>),
    Literal(Literal),
    /// A value for which the function of this key gives a match.
    View(String, Box<Pattern>),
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
    /// A function or constant, by its key.
    Call(String, Vec<Expr>),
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
    If(Vec<Clause>, Box<Expr>, Box<Expr>),
    Match(Box<Expr>, Vec<Arm>),
    Closure(Vec<(Pattern, Ty)>, Box<Expr>),
    Check(Guard, Box<Expr>),
    Error,
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub condition: Vec<Clause>,
    pub value: Expr,
}

impl Expr {
    /// The expressions directly within this one.
    pub fn parts(&self) -> Vec<&Expr> {
        use ExprKind as K;
        match &self.kind {
            K::Call(_, parts)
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
            K::If(test, yes, no) => Clause::values(test).chain([&**yes, &**no]).collect(),
            K::Match(subject, arms) => {
                let arms =
                    arms.iter().flat_map(|arm| Clause::values(&arm.condition).chain([&arm.value]));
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
            ExprKind::If(test, ..) => Clause::variables(test),
            ExprKind::Match(_, arms) => arms
                .iter()
                .flat_map(|it| [it.pattern.variables(), Clause::variables(&it.condition)].concat())
                .collect(),
            _ => Vec::new(),
        }
    }
}

impl Clause {
    pub fn values(chain: &[Clause]) -> impl Iterator<Item = &Expr> {
        chain.iter().map(|clause| &clause.value)
    }

    pub fn variables(chain: &[Clause]) -> Vec<&str> {
        chain.iter().flat_map(|clause| &clause.pattern).flat_map(Pattern::variables).collect()
    }

    /// The test that a chain is, if it has no `let`.
    pub fn plain_test(chain: &[Clause]) -> Option<&Expr> {
        if let [Clause { pattern: None, value }] = chain { Some(value) } else { None }
    }
}

impl Pattern {
    /// The pattern under any `name @`.
    pub fn bare(&self) -> &Pattern {
        if let Pattern::Bind(_, inner) = self { inner.bare() } else { self }
    }

    /// The operators that it may match at its top.
    pub fn top_kinds(&self) -> Kinds {
        match self.bare() {
            Self::Node(kinds, _) => *kinds,
            Self::Or(ways) => ways.iter().map(Self::top_kinds).collect(),
            _ => Kinds::ALL,
        }
    }

    /// The patterns directly within this one.
    pub fn parts(&self) -> Vec<&Pattern> {
        match self {
            Self::Bind(_, inner) | Self::View(_, inner) | Self::Option(Some(inner)) => vec![inner],
            Self::Node(_, fields) => fields.iter().map(|(_, pattern)| pattern).collect(),
            Self::Struct(_, parts)
            | Self::Variant(_, _, parts)
            | Self::Tuple(parts)
            | Self::List(parts, _)
            | Self::Or(parts) => parts.iter().collect(),
            Self::Wild | Self::Literal(_) | Self::Option(None) => Vec::new(),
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
            Self::Or(arms) => arms.iter().map(Self::kinds).collect(),
            _ => Kinds::ALL,
        }
    }
}
