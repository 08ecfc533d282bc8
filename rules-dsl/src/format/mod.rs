//! The formatter. It settles all spacing and line breaks, and keeps comments and single blank lines.

mod layout;
mod prose;
mod tree;

use std::fmt::Write;

use crate::parse::parse;
use crate::{Code, Diagnostic, Source, Span};

/// The width of a line, as rustfmt has it.
const WIDTH: usize = 100;
const INDENT: isize = 4;
/// The text that asks the page for a blank line.
const BLANK_LINE: &str = "\n\n";

type Arena<'a> = pretty::Arena<'a>;
type Doc<'a> = pretty::DocBuilder<'a, Arena<'a>>;

/// The text in standard layout, or its syntax errors as file number 0.
pub fn format(source: &Source) -> Result<String, Vec<Diagnostic>> {
    let (_, errors) = parse(0, &source.text);
    if !errors.is_empty() {
        return Err(errors);
    }
    let mut page = Page::default();
    crate::with_deep_stack(|| {
        let file = tree::Node::of_file(&source.text);
        let arena = Arena::new();
        let doc = layout::Layout(&arena).stack(&file);
        doc.render_fmt(WIDTH, &mut page).expect("a page takes any text");
    });
    if !page.text.is_empty() {
        page.text.push('\n');
    }
    // Indentation adds bytes, and wrapping adds braces.
    match parse(0, &page.text).1.first() {
        None => Ok(page.text),
        Some(error) => {
            let message = format!("formatted, this file would pass a limit: {}", error.message);
            Err(vec![Diagnostic::new(Code::Syntax, Span::default(), message)])
        }
    }
}

/// The output. White space waits for the next word, so that a break after a comment and a break of
/// the layout make one line break, and no line ends in spaces.
#[derive(Default)]
struct Page {
    text: String,
    breaks: usize,
    spaces: usize,
}

impl Write for Page {
    fn write_str(&mut self, piece: &str) -> std::fmt::Result {
        if matches!(piece, "\n" | BLANK_LINE) {
            self.breaks = self.breaks.max(piece.len());
            self.spaces = 0;
        } else if piece.bytes().all(|byte| byte == b' ') {
            self.spaces += piece.len();
        } else {
            if !self.text.is_empty() {
                self.text += &"\n".repeat(self.breaks);
                self.text += &" ".repeat(self.spaces);
            }
            self.text += piece;
            (self.breaks, self.spaces) = (0, 0);
        }
        Ok(())
    }
}
