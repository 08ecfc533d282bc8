//! Reads notation.

use super::{Notation, NotationError, Parsed};
use crate::{Algebra, Host, deeper};

/// Far deeper than any example, and shallow enough for what then works on the tree.
const MAX_DEPTH: usize = 200;
/// How much of the text an error quotes.
const QUOTED_CHARACTERS: usize = 30;
/// The marks of several characters, each before any that it starts with.
const LONG_MARKS: [&str; 9] = ["<=>", "<!>", "<=", ">=", "<>", "!=", ":=", "::", "||"];

/// Text being read.
pub struct Reader<'a, 'c, A: Algebra> {
    /// The context that values are made in.
    pub cx: &'c A::Cx<'a>,
    /// What the plan type keeps between values.
    pub state: A::Reading<'a>,
    rest: &'a str,
    depth: usize,
}

/// The length of the quoted string that a text starts with. Two quotes within it stand for one.
fn quoted_length(text: &str) -> usize {
    let mut length = 0;
    while text[length..].starts_with('\'') {
        length += text[length + 1..].find('\'').map_or(text.len() - length, |end| end + 2);
    }
    length
}

impl<'a, 'c, A: Algebra> Reader<'a, 'c, A> {
    /// A reader at the start of a text.
    pub fn new(cx: &'c A::Cx<'a>, state: A::Reading<'a>, text: &str) -> Self {
        Self { cx, state, rest: cx.context().text(text.trim()), depth: 0 }
    }

    /// Reads a value, which must be all that is left.
    pub fn whole<T: Notation<'a, A>>(mut self) -> Parsed<T> {
        let value = self.value()?;
        if self.rest.is_empty() { Ok(value) } else { Err(self.error("the end")) }
    }

    /// The error for something that should have come next.
    pub fn error(&self, wanted: &str) -> NotationError {
        let words = self.rest.split_whitespace().flat_map(|word| word.chars().chain([' ']));
        let next: String = words.take(QUOTED_CHARACTERS).collect();
        NotationError(format!("expected {wanted} at `{}`", next.trim_end()))
    }

    /// The error for a word that names nothing.
    pub fn unknown(&self, what: &str, word: &str) -> NotationError {
        NotationError(format!("there is no {what} `{word}`"))
    }

    /// The next word, quoted string or mark. It is empty at the end.
    pub fn peek(&self) -> &'a str {
        let in_word = |c: char| c.is_alphanumeric() || "_.#".contains(c);
        let length = match self.rest.chars().next() {
            Some('\'') => quoted_length(self.rest),
            Some(first) if in_word(first) => {
                self.rest.find(|c| !in_word(c)).unwrap_or(self.rest.len())
            }
            first => {
                let long = LONG_MARKS.into_iter().find(|mark| self.rest.starts_with(mark));
                long.map_or(first.map_or(0, char::len_utf8), str::len)
            }
        };
        &self.rest[..length]
    }

    /// All that is still to be read.
    pub fn rest(&self) -> &'a str {
        self.rest
    }

    /// Whether the next word is directly followed by `=`.
    pub(super) fn is_label(&self) -> bool {
        self.peek().starts_with(char::is_lowercase)
            && self.rest[self.peek().len()..].starts_with('=')
    }

    /// Takes the next word.
    pub fn word(&mut self) -> Parsed<&'a str> {
        let word = self.peek();
        if word.is_empty() {
            return Err(self.error("more"));
        }
        self.rest = self.rest[word.len()..].trim_start();
        Ok(word)
    }

    /// Takes the next word if it is this one.
    pub fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.word().is_ok()
    }

    /// Takes the next words if they are all of these, in any letter case.
    pub fn eat_words(&mut self, words: &str) -> bool {
        let start = self.rest;
        let found =
            words.split(' ').all(|word| self.word().is_ok_and(|it| it.eq_ignore_ascii_case(word)));
        if !found {
            self.rest = start;
        }
        found
    }

    /// Takes a word or mark that must come next, in any letter case.
    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        let token = token.trim();
        if token.is_empty() || self.eat_words(token) {
            Ok(())
        } else {
            Err(self.error(&format!("`{token}`")))
        }
    }

    /// Takes a number, with its sign and its exponent.
    pub fn number(&mut self) -> Parsed<String> {
        let mut text = String::new();
        // Each sign is a word of its own, that of an exponent too.
        while text.is_empty()
            || text.ends_with(['-', '+'])
            || text.ends_with(['e', 'E']) && ["-", "+"].contains(&self.peek())
        {
            text += self.word()?;
        }
        Ok(text)
    }

    /// Reads a value.
    pub fn value<T: Notation<'a, A>>(&mut self) -> Parsed<T> {
        self.deeper(T::read)
    }

    /// Reads an operator, which may be in parentheses.
    pub fn operator<T: Notation<'a, A>>(&mut self) -> Parsed<T> {
        let close = if self.eat("(") { ")" } else { "" };
        let op = self.value()?;
        self.expect(close).map(|()| op)
    }

    /// Reads something that counts towards the limit of nesting.
    pub fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error("less nesting"));
        }
        let value = deeper(|| read(self));
        self.depth -= 1;
        value
    }

    /// Reads a value that follows a mark.
    pub fn after<T: Notation<'a, A>>(&mut self, mark: &str) -> Parsed<T> {
        self.expect(mark)?;
        self.value()
    }

    /// Reads a struct's fields.
    pub fn braces<T>(&mut self, fields: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("{")?;
        let value = fields(self)?;
        self.expect("}").map(|()| value)
    }

    /// Reads values with commas between them.
    pub fn list<T: Notation<'a, A>>(&mut self, open: &str, close: &str) -> Parsed<&'a [T]> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.after(if items.is_empty() { "" } else { "," })?);
        }
        Ok(self.cx.context().list(&items))
    }
}
