//! Writes notation.

use super::Notation;
use crate::{Algebra, deeper};

/// Text being written.
pub struct Printer<'a, 'c, A: Algebra> {
    /// The context of what is written.
    pub cx: &'c A::Cx<'a>,
    /// Name each field, and leave out the empty ones.
    pub labelled: bool,
    /// What the plan type keeps between values.
    pub state: A::Writing<'a>,
    text: String,
    /// Whether an operator here is within another.
    nested: bool,
}

impl<'a, 'c, A: Algebra> Printer<'a, 'c, A> {
    /// A printer that has written nothing.
    pub fn new(cx: &'c A::Cx<'a>, labelled: bool) -> Self {
        Self { cx, labelled, state: Default::default(), text: String::new(), nested: false }
    }

    /// What has been written since the last call.
    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    /// Writes text as it is.
    pub fn text(&mut self, text: &str) {
        self.text += text;
    }

    /// Writes a value.
    pub fn value(&mut self, value: impl Notation<'a, A>) {
        value.write(self);
    }

    /// Writes an operator, in parentheses if it is within another.
    pub fn operator(&mut self, op: impl Notation<'a, A>) {
        let nested = std::mem::replace(&mut self.nested, true);
        let (open, close) = if nested { ("(", ")") } else { ("", "") };
        deeper(|| self.list(open, &[op], close));
        self.nested = nested;
    }

    /// Writes a field of an operator or struct.
    pub fn field(&mut self, name: &str, value: impl Notation<'a, A>) {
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
    pub fn optional<T: Notation<'a, A> + Default + PartialEq>(&mut self, name: &str, value: T) {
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

    /// Writes values with commas between them.
    pub fn list<T: Notation<'a, A>>(&mut self, open: &str, items: &[T], close: &str) {
        self.text(open);
        for (i, item) in items.iter().enumerate() {
            self.text(if i == 0 { "" } else { ", " });
            self.value(*item);
        }
        self.text(close);
    }
}
