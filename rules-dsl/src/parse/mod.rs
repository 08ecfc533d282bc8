//! From text to syntax tree.

mod errors;
mod expr;
mod item;
mod limits;
mod pattern;

use std::collections::VecDeque;

pub use errors::ITEM_WORDS;
pub(crate) use grammar::{Grammar, Rule};
pub use limits::{MAX_FILE_BYTES, MAX_NESTING};
use pest::Parser as _;

use crate::ast::{At, Item, Literal, Name};
use crate::{Code, Diagnostic, Span};

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "grammar.pest"]
    pub struct Grammar;
}

pub(crate) type Pair<'i> = pest::iterators::Pair<'i, Rule>;

/// A word, mark, string, comment or run of white space.
pub(crate) struct Token<'i> {
    pub kind: Rule,
    pub text: &'i str,
    pub start: usize,
}

/// Every text splits into tokens, because any character is at least a mark.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let all = grammar::Grammar::parse(Rule::tokens, text).into_iter().flatten();
    all.flat_map(Pair::into_inner).filter(|pair| pair.as_rule() != Rule::EOI).map(|pair| Token {
        kind: pair.as_rule(),
        text: pair.as_str(),
        start: pair.as_span().start(),
    })
}

/// The items of file number `file` that parse, and an error for each that does not.
pub fn parse(file: usize, text: &str) -> (Vec<Item>, Vec<Diagnostic>) {
    if let Err(error) = limits::check(file, text) {
        return (Vec::new(), vec![*error]);
    }
    crate::with_deep_stack(|| {
        let mut builder = Builder { file, errors: Vec::new(), items: Vec::new() };
        let all = grammar::Grammar::parse(Rule::file, text).into_iter().flatten();
        for pair in all.flat_map(Pair::into_inner) {
            match pair.as_rule() {
                Rule::item => builder.item(pair),
                Rule::broken => builder.errors.push(errors::explain(file, &pair)),
                _ => {}
            }
        }
        (builder.items, builder.errors)
    })
}

struct Builder {
    file: usize,
    errors: Vec<Diagnostic>,
    items: Vec<Item>,
}

/// The parts of a pair that carry meaning, taken from the front.
struct Parts<'i>(VecDeque<Pair<'i>>);

impl<'i> Parts<'i> {
    fn of(pair: Pair<'i>) -> Self {
        Self(pair.into_inner().filter(|part| errors::spelling(part.as_rule()).is_none()).collect())
    }

    fn pop(&mut self) -> Pair<'i> {
        self.next().expect("the grammar has this part")
    }

    fn pop_if(&mut self, rule: Rule) -> Option<Pair<'i>> {
        self.0.pop_front_if(|part| part.as_rule() == rule)
    }
}

impl<'i> Iterator for Parts<'i> {
    type Item = Pair<'i>;

    fn next(&mut self) -> Option<Pair<'i>> {
        self.0.pop_front()
    }
}

impl Builder {
    fn span(&self, pair: &Pair) -> Span {
        let start = pair.as_span().start();
        Span { file: self.file, start, end: start + pair.as_str().trim_end().len() }
    }

    fn name(&self, pair: Pair) -> Name {
        At { span: self.span(&pair), it: pair.as_str().to_owned() }
    }

    fn error(&mut self, span: Span, message: &str) {
        self.errors.push(Diagnostic::new(Code::Syntax, span, message));
    }

    fn string(&self, pair: Pair) -> At<String> {
        let quoted = pair.as_str();
        let mut chars = quoted[1..quoted.len() - 1].chars();
        let mut it = String::new();
        while let Some(c) = chars.next() {
            it.extend(if c == '\\' { chars.next() } else { Some(c) });
        }
        At { it, span: self.span(&pair) }
    }

    fn literal(&mut self, pair: Pair) -> Literal {
        let text = pair.as_str().replace('_', "");
        let number = match pair.as_rule() {
            Rule::string => return Literal::Str(self.string(pair).it),
            Rule::boolean => return Literal::Bool(text == "true"),
            _ if text.contains(['.', 'e']) => {
                text.parse().ok().filter(|x: &f64| x.is_finite()).map(Literal::Float)
            }
            _ => text.parse().ok().map(Literal::Int),
        };
        number.unwrap_or_else(|| {
            self.error(self.span(&pair), "this number does not fit in 64 bits");
            Literal::Int(0)
        })
    }
}
