//! Writes notation.

use indexmap::{IndexMap, IndexSet};

use super::Notation;
use crate::{Col, Cx, Table};

/// Text being written.
pub struct Printer<'a, 'c> {
    pub(super) cx: &'c Cx<'a>,
    text: String,
    /// Name each field, and leave out inputs and empty fields, as EXPLAIN does.
    pub(super) labelled: bool,
    /// Whether a relation here is the input of another.
    pub(super) nested: bool,
    /// The table whose slots come next.
    pub(super) table: Option<Table<'a>>,
    namesakes: IndexMap<&'a str, IndexSet<Col>>,
}

impl<'a, 'c> Printer<'a, 'c> {
    pub(super) fn new(cx: &'c Cx<'a>, labelled: bool) -> Self {
        Self {
            cx,
            text: String::new(),
            labelled,
            nested: false,
            table: None,
            namesakes: IndexMap::new(),
        }
    }

    pub(super) fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    /// Writes text as it is.
    pub fn text(&mut self, text: &str) {
        self.text += text;
    }

    /// Writes a value.
    pub fn value(&mut self, value: impl Notation<'a>) {
        value.write(self);
    }

    /// Writes a field of an operator or struct.
    pub fn field(&mut self, name: &str, value: impl Notation<'a>) {
        let start = self.text.len();
        self.text(if self.text.ends_with('{') { "" } else { " " });
        if self.labelled {
            self.text(&format!("{name}="));
        }
        let written = self.text.len();
        self.value(value);
        let value = &self.text[written..];
        if value.is_empty() || self.labelled && matches!(value, "[]" | "None" | "false") {
            self.text.truncate(start);
        }
    }

    /// Writes an `#[optional]` field, by name, unless it is absent.
    pub fn optional<T: Notation<'a> + Default + PartialEq>(&mut self, name: &str, value: T) {
        if value != T::default() {
            self.text(&format!(" {name}="));
            self.value(value);
        }
    }

    /// Writes a struct's fields.
    pub fn braces(&mut self, fields: impl FnOnce(&mut Self)) {
        self.text("{");
        fields(self);
        self.text("}");
    }

    pub(super) fn list<T: Notation<'a>>(&mut self, open: &str, items: &[T], close: &str) {
        self.text(open);
        for (i, item) in items.iter().enumerate() {
            self.text(if i == 0 { "" } else { ", " });
            self.value(*item);
        }
        self.text(close);
    }

    /// The second column of a name is `name#2`.
    pub(super) fn column(&mut self, col: Col) {
        let name = self.cx.column_name(col);
        let (position, _) = self.namesakes.entry(name).or_default().insert_full(col);
        self.text(name);
        if position > 0 {
            self.text(&format!("#{}", position + 1));
        }
    }
}
