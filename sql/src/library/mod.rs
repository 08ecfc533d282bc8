//! Functions that are defined in SQL, in terms of the engine's. `functions.sql` has them and their format.

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;
use sqlparser::ast;

use crate::engine::Kind;
use crate::error::{Error, Result};
use crate::parse::{Options, parse};

const TEXT: &str = include_str!("functions.sql");

/// The settings under which definitions are read.
pub(crate) static OPTIONS: LazyLock<Options> = LazyLock::new(Options::default);

static BY_NAME: LazyLock<HashMap<&'static str, Vec<Definition>>> = LazyLock::new(|| {
    let mut all = HashMap::<_, Vec<_>>::default();
    all_in_order().for_each(|definition| all.entry(definition.name).or_default().push(definition));
    all
});

/// One line of the library.
pub struct Definition {
    /// The heading that it stands under.
    pub topic: &'static str,
    /// The function's name, or an operator's symbol.
    pub name: &'static str,
    /// The name with the parameters, as it is written.
    pub signature: &'static str,
    /// What it gives. It is empty for a form that only syntax stands for.
    pub meaning: &'static str,
    /// If it is only another name, that of the function.
    pub same_as: Option<&'static str>,
    pub(crate) is_aggregate: bool,
    /// Whether it stands in FROM, and gives a row for each item of the list function `same_as`.
    pub gives_rows: bool,
    pub(crate) parameters: Vec<Parameter>,
    text: &'static str,
    body: OnceLock<Result<ast::Expr>>,
}

pub(crate) struct Parameter {
    pub name: &'static str,
    /// The kinds that it takes, or the constant texts in quotes, with `|` between. Empty for any.
    takes: &'static str,
    pub is_repeated: bool,
}

impl Parameter {
    fn new(written: &'static str, body: &str) -> Self {
        let (name, takes) = written.split_once(' ').unwrap_or((written, ""));
        let words = body.split(|c: char| !c.is_alphanumeric() && c != '_');
        Self { name, takes, is_repeated: words.filter(|word| *word == name).count() > 1 }
    }

    fn takes(&self, kind: Kind, text: Option<&str>) -> bool {
        let fits =
            |wanted: &str| match wanted.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''))
            {
                Some(constant) => text.is_some_and(|text| text.eq_ignore_ascii_case(constant)),
                None if wanted == "varying" => kind == Kind::Text && text.is_none(),
                None => wanted == kind.name(),
            };
        self.takes.is_empty() || self.takes.split('|').any(fits)
    }
}

impl Definition {
    fn read(topic: &'static str, line: &'static str) -> Option<Self> {
        let (line, meaning) = line.split_once(" -- ").unwrap_or((line, ""));
        let (head, text) = line.split_once(" := ")?;
        let (sort, signature) = head
            .split_once(' ')
            .filter(|(sort, _)| ["aggregate", "table"].contains(sort))
            .unwrap_or(("", head));
        let (name, list) = signature
            .strip_suffix(')')
            .and_then(|it| it.split_once('('))
            .map_or((signature, None), |(name, list)| (name, Some(list)));
        let parameters =
            list.into_iter().flat_map(|list| list.split(", ")).filter(|it| !it.is_empty());
        Some(Self {
            topic,
            name,
            signature,
            meaning,
            same_as: list.is_none().then_some(text),
            is_aggregate: sort == "aggregate",
            gives_rows: sort == "table",
            parameters: parameters.map(|written| Parameter::new(written, text)).collect(),
            text,
            body: OnceLock::new(),
        })
    }

    /// Whether it takes arguments of these kinds. Each comes with its text if it is a constant one.
    pub(crate) fn takes<'t>(
        &self,
        args: impl ExactSizeIterator<Item = (Kind, Option<&'t str>)>,
    ) -> bool {
        args.len() == self.parameters.len()
            && self.parameters.iter().zip(args).all(|(it, (kind, text))| it.takes(kind, text))
    }

    /// Its expression, which is parsed on first use.
    pub fn body(&self) -> Result<&ast::Expr> {
        let read = || match parse(self.text, &OPTIONS, |parser| parser.parse_expr().map(Some))? {
            Some((body, _)) => Ok(body),
            None => Err(Error::new("a definition has no body")),
        };
        self.body.get_or_init(read).as_ref().map_err(Error::clone)
    }
}

/// Every definition, in the order of the library.
pub fn all_in_order() -> impl Iterator<Item = Definition> {
    let mut topic = "";
    TEXT.lines().filter_map(move |line| {
        topic = line.strip_prefix("-- # ").unwrap_or(topic);
        if line.starts_with("--") { None } else { Definition::read(topic, line) }
    })
}

/// The definitions of a name in an expression. The first that takes a call's arguments is meant.
pub(crate) fn definitions(name: &str) -> &'static [Definition] {
    BY_NAME.get(name).filter(|all| !all[0].gives_rows).map_or(&[], Vec::as_slice)
}

/// The list function for whose items a table function gives rows.
pub(crate) fn rows_of(name: &str) -> Option<&'static str> {
    BY_NAME.get(name)?.iter().find(|it| it.gives_rows)?.same_as
}

pub(crate) fn names<'n>() -> impl Iterator<Item = &'n str> {
    BY_NAME.keys().copied()
}
