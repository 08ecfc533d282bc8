//! The formatter. It settles indentation and spacing, and leaves line breaks to the author.

use crate::parse::{Rule, parse, tokens};
use crate::{Diagnostic, Source};

const INDENT: &str = "    ";

/// The text in standard layout, or its syntax errors as file number 0.
pub fn format(source: &Source) -> Result<String, Vec<Diagnostic>> {
    let (_, errors) = parse(0, &source.text);
    if !errors.is_empty() {
        return Err(errors);
    }
    let mut layout = Layout::default();
    let mut gap = "";
    for token in tokens(&source.text) {
        if token.kind == Rule::space {
            gap = token.text;
        } else {
            layout.write(token.text.trim_end(), token.kind == Rule::comment, gap);
            gap = "";
        }
    }
    if !layout.text.is_empty() {
        layout.text.push('\n');
    }
    Ok(layout.text)
}

#[derive(Default)]
struct Layout<'i> {
    text: String,
    previous: &'i str,
    indent: usize,
    /// The indentation of the line on which each open bracket stands.
    open: Vec<usize>,
}

impl<'i> Layout<'i> {
    fn write(&mut self, token: &'i str, comment: bool, gap: &str) {
        let closed = matches!(token, ")" | "]" | "}").then(|| self.open.pop().unwrap_or(0));
        let breaks = gap.matches('\n').count().min(2);
        if self.text.is_empty() {
        } else if breaks > 0 {
            let inside = self.open.last().map_or(0, |indent| indent + 1);
            let continues = matches!(token, "." | "&&" | "||" | "+" | "=>" | "|" | "in")
                || matches!(self.previous, "=" | "=>" | ":");
            self.indent = closed.unwrap_or(inside + usize::from(continues));
            self.text += &"\n".repeat(breaks);
            self.text += &INDENT.repeat(self.indent);
        } else if comment || spaced(self.previous, token).unwrap_or(!gap.is_empty()) {
            self.text.push(' ');
        }
        // A body that opens after a wrapped pattern belongs to the line on which the pattern began.
        self.indent = closed.map_or(self.indent, |opened| opened.min(self.indent));
        if matches!(token, "(" | "[" | "{" | "#[") {
            self.open.push(if self.open.is_empty() && token == "{" { 0 } else { self.indent });
        }
        self.text += token;
        self.previous = token;
    }
}

/// Whether a space goes between two tokens. `None` where a mark has two uses and the author decides.
fn spaced(left: &str, right: &str) -> Option<bool> {
    let operator = |token| {
        matches!(
            token,
            "=>" | "->" | "=" | "==" | "!=" | "<=" | ">=" | "&&" | "||" | "+" | "*" | "/" | "@"
        )
    };
    let word = left.ends_with(|c: char| c.is_alphanumeric() || c == '_');
    Some(match (left, right) {
        ("{", "}") | (_, "," | ";" | ":" | ")" | "]" | "." | "::") => false,
        ("(" | "[" | "#[" | "." | "::" | "!", _) => false,
        ("," | ";" | ":" | "{", _) | (_, "{" | "}") => true,
        _ if operator(left) || operator(right) => true,
        ("if" | "match" | "let" | "}", _) => true,
        ("..", _) if right != "|" => false,
        (_, "(") if word => false,
        _ => return None,
    })
}
