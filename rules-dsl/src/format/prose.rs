//! Wraps the text within comments and examples.

use pretty::DocAllocator;

use super::{Arena, BLANK_LINE, Doc, WIDTH};

/// How far an operator's inputs are indented in an example, as in `EXPLAIN`.
const PLAN_INDENT: isize = 2;
/// Deeper brackets would leave less than half of a line.
const MOST_INDENTED: usize = 20;

/// Comments on lines of their own. An empty one is a blank line.
pub fn comments<'a>(arena: &'a Arena<'a>, lines: &'a [&'a str]) -> Doc<'a> {
    let wrapped = arena.nesting(move |indent| {
        let lines = wrapped(lines, WIDTH.saturating_sub(indent)).into_iter();
        let shown = lines.map(|line| if line.is_empty() { BLANK_LINE.to_owned() } else { line });
        arena.intersperse(shown, arena.hardline()).into_doc()
    });
    arena.hardline() + wrapped + arena.hardline()
}

/// The words that pass the width go to the next line of their paragraph.
fn wrapped(lines: &[&str], width: usize) -> Vec<String> {
    let mut result = Vec::new();
    let mut carried = String::new();
    for (at, line) in lines.iter().enumerate() {
        let mark = if line.starts_with("///") { "/// " } else { "// " };
        let Some(text) = line.strip_prefix(mark).filter(|text| !text.starts_with(' ')) else {
            result.push((*line).to_owned());
            continue;
        };
        let next = lines.get(at + 1).and_then(|next| next.strip_prefix(mark));
        let continues =
            next.is_some_and(|text| text.starts_with(|c: char| c.is_alphabetic() || c == '`'));
        let mut rest = std::mem::take(&mut carried) + text;
        while let Some(space) = last_space(&rest, width.saturating_sub(mark.len())) {
            result.push(format!("{mark}{}", rest[..space].trim_end()));
            rest = rest[space..].trim_start().to_owned();
            if continues && rest.chars().count() < width {
                carried = std::mem::take(&mut rest) + " ";
            }
        }
        result.extend((!rest.is_empty()).then(|| format!("{mark}{rest}")));
    }
    result
}

/// Where to break a text that is longer than `room`.
fn last_space(text: &str, room: usize) -> Option<usize> {
    let (past, next) = text.char_indices().nth(room)?;
    text[..past + next.len_utf8()].rfind(' ').or_else(|| text.find(' '))
}

/// The string of an example. It breaks before inputs and alternatives and after statements, and
/// then wherever else there is a space outside quotes.
pub fn example<'a>(arena: &'a Arena<'a>, quoted: &'a str) -> Doc<'a> {
    let text = quoted[1..quoted.len() - 1].trim();
    // In SQL's comments and its other kinds of quoting, a space may not be just a space.
    if ["--", "/*", "$", "`", "\\\\'"].iter().any(|mark| text.contains(mark)) {
        return arena.text(quoted.replace("\r\n", "\n"));
    }
    let mut parts = Vec::new();
    let mut outer = Vec::new();
    let mut doc = arena.nil();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\'' => rest[1..].find('\'').map_or(rest.len(), |end| end + 2),
            '\\' if rest.starts_with("\\\"") => {
                rest[2..].find("\\\"").map_or(rest.len(), |end| end + 4)
            }
            _ if first.is_whitespace() => rest.len() - rest.trim_start().len(),
            '(' | '[' | '{' | ')' | ']' | '}' | '\\' => 1,
            _ => rest
                .find(|c: char| c.is_whitespace() || "'\\([{}])".contains(c))
                .unwrap_or(rest.len()),
        };
        let before = &text[..text.len() - rest.len()];
        let piece;
        (piece, rest) = rest.split_at(length);
        doc = match first {
            _ if first.is_whitespace() && outer.is_empty() && starts_part(before, rest) => {
                parts.push(doc);
                arena.nil()
            }
            _ if first.is_whitespace() && is_input(rest) => doc + arena.line(),
            _ if first.is_whitespace() && before.ends_with('|') => doc + " ",
            _ if first.is_whitespace() => doc + arena.softline(),
            '(' | '[' | '{' => {
                outer.push(doc);
                arena.text(piece)
            }
            ')' | ']' | '}' => {
                let indent = if outer.len() < MOST_INDENTED { PLAN_INDENT } else { 0 };
                outer.pop().unwrap_or(arena.nil()) + (doc + piece).nest(indent).group()
            }
            _ => doc + piece,
        };
    }
    parts.push(arena.concat(outer) + doc);
    let parts = parts.into_iter().map(|part| part.nest(PLAN_INDENT).group());
    arena.text("\"") + arena.intersperse(parts, arena.line()).group().align() + "\""
}

/// Whether a statement ends, or an alternative starts, between two texts.
fn starts_part(before: &str, after: &str) -> bool {
    before.ends_with(';')
        || after.strip_prefix('|').is_some_and(|it| it.starts_with(char::is_whitespace))
}

/// Whether a text starts with an operator in parentheses.
fn is_input(text: &str) -> bool {
    let mut letters = text.strip_prefix('(').unwrap_or_default().chars();
    letters.next().is_some_and(char::is_uppercase) && letters.next().is_some_and(char::is_lowercase)
}
