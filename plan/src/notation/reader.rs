//! Reads notation.

use indexmap::IndexMap;

use super::{Notation, NotationError, Parsed};
use crate::{Catalog, Col, Cx, Table, Type};

const MAX_DEPTH: usize = 200;

/// Text being read.
pub struct Reader<'a, 'c> {
    pub(super) cx: &'c Cx<'a>,
    pub(super) catalog: &'a dyn Catalog,
    /// The table whose slots come next.
    pub(super) table: Option<Table<'a>>,
    rest: &'a str,
    columns: IndexMap<&'a str, Col>,
    depth: usize,
}

impl<'a, 'c> Reader<'a, 'c> {
    pub(super) fn new(cx: &'c Cx<'a>, catalog: &'a dyn Catalog, text: &str) -> Self {
        Self {
            cx,
            catalog,
            table: None,
            rest: cx.text(text.trim()),
            columns: IndexMap::new(),
            depth: 0,
        }
    }

    pub(super) fn finish(&self) -> Parsed<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.error("the end")) }
    }

    pub(super) fn error(&self, wanted: &str) -> NotationError {
        NotationError(format!(
            "expected {wanted} at `{}`",
            self.rest.chars().take(30).collect::<String>()
        ))
    }

    /// The error for a word that names nothing.
    pub fn unknown(&self, what: &str, word: &str) -> NotationError {
        NotationError(format!("there is no {what} `{word}`"))
    }

    /// The next word, quoted string or mark.
    pub(super) fn peek(&self) -> &'a str {
        let in_word = |c: char| c.is_alphanumeric() || "_.#".contains(c);
        let length = match self.rest.chars().next() {
            Some('\'') => self.rest[1..].find('\'').map_or(self.rest.len(), |end| end + 2),
            Some(first) if in_word(first) => {
                self.rest.find(|c| !in_word(c)).unwrap_or(self.rest.len())
            }
            first => {
                let long = ["<=>", "<!>", "<=", ">=", "<>", ":="]
                    .into_iter()
                    .find(|mark| self.rest.starts_with(mark));
                long.map_or(first.map_or(0, char::len_utf8), str::len)
            }
        };
        &self.rest[..length]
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

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.word().is_ok()
    }

    /// Takes a word or mark that must come next.
    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        let token = token.trim();
        if token.is_empty() || self.eat(token) {
            Ok(())
        } else {
            Err(self.error(&format!("`{token}`")))
        }
    }

    /// Reads a value.
    pub fn value<T: Notation<'a>>(&mut self) -> Parsed<T> {
        self.deeper(T::read)
    }

    pub(super) fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error("less nesting"));
        }
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// Reads a value that follows a mark.
    pub fn after<T: Notation<'a>>(&mut self, mark: &str) -> Parsed<T> {
        self.expect(mark)?;
        self.value()
    }

    /// Reads an `#[optional]` field.
    pub fn optional<T: Notation<'a> + Default>(&mut self, name: &str) -> Parsed<T> {
        if self.eat(name) { self.after("=") } else { Ok(T::default()) }
    }

    /// Reads a struct's fields.
    pub fn braces<T>(&mut self, fields: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("{")?;
        let value = fields(self)?;
        self.expect("}").map(|()| value)
    }

    pub(super) fn list<T: Notation<'a>>(&mut self, open: &str, close: &str) -> Parsed<&'a [T]> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.after(if items.is_empty() { "" } else { "," })?);
        }
        Ok(self.cx.list(&items))
    }

    /// The position and type of `table.column`.
    pub(super) fn stored(&self, name: &str) -> Option<(usize, Type)> {
        let (table, column) = name.split('#').next()?.split_once('.')?;
        let (table, types) = self.catalog.table(table)?;
        types.into_iter().enumerate().find(|(index, _)| table.column_name(*index) == Some(column))
    }

    pub(super) fn column(&mut self, name: &'a str) -> Parsed<Col> {
        if !name.starts_with(char::is_lowercase) {
            return Err(self.unknown("column", name));
        }
        let ty = match self.stored(name) {
            Some((_, ty)) => ty,
            None if name.contains('.') => return Err(self.unknown("column", name)),
            None => self.catalog.type_of(name).unwrap_or(Type::Int(64)),
        };
        let shown = name.split('#').next().unwrap_or(name);
        Ok(*self.columns.entry(name).or_insert_with(|| self.cx.column(shown, ty)))
    }
}
