//! Limits on a file, checked before anything recurses over it.

use super::{Rule, tokens};
use crate::{Code, Diagnostic, Span};

/// The largest file accepted.
pub const MAX_FILE_BYTES: usize = 4 << 20;
/// The deepest nesting accepted. Each bracket counts, and each operator of a chain counts a quarter.
pub const MAX_NESTING: usize = 64;

const LINKS_PER_LEVEL: usize = 4;

pub(super) fn check(file: usize, text: &str) -> Result<(), Box<Diagnostic>> {
    if text.len() > MAX_FILE_BYTES {
        let message = format!("this file is larger than the limit of {MAX_FILE_BYTES} bytes");
        return Err(Box::new(Diagnostic::new(
            Code::Syntax,
            Span { file, start: 0, end: 0 },
            message,
        )));
    }
    let mut depth = 0;
    let mut outer = Vec::new();
    for token in tokens(text) {
        // Items do not end in a separator, so each one's body starts the count again.
        if outer.is_empty() && token.text == "{" {
            depth = 0;
        }
        match token.text {
            "(" | "[" | "{" | "#[" => {
                outer.push(depth);
                depth += LINKS_PER_LEVEL;
            }
            ")" | "]" | "}" => depth = outer.pop().unwrap_or(0),
            "," | ";" => depth = outer.last().map_or(0, |start| start + LINKS_PER_LEVEL),
            "if" | "match" | "require" | "prefer" => depth += 1,
            "|" => {}
            _ if token.kind == Rule::mark => depth += 1,
            _ => {}
        }
        if depth > MAX_NESTING * LINKS_PER_LEVEL {
            let span = Span { file, start: token.start, end: token.start + token.text.len() };
            let message = format!("this is nested deeper than the limit of {MAX_NESTING}");
            let mut error = Diagnostic::new(Code::Syntax, span, message);
            error.fix("name a part of it with `let` or `fn`");
            return Err(Box::new(error));
        }
    }
    Ok(())
}
