//! One document, checked with the files that it builds on, and the places in it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use lsp_types::{self as lsp, Position};
use weir_rules_dsl::ir::{Header, Program, Reference};
use weir_rules_dsl::{Diagnostic, Source, Span};

use super::{Documents, uri_of};
use crate::catalogue::fenced;
use crate::project::{Project, crate_of};
use crate::reference::signature;

pub struct Analysis {
    pub sources: Vec<Source>,
    /// The document's position among the sources.
    pub file: usize,
    pub program: Program,
    pub diagnostics: Vec<Diagnostic>,
}

/// The protocol counts columns in UTF-16 units.
fn position(source: &Source, offset: usize) -> Position {
    let line = source.line_of(offset);
    Position::new(
        line as u32,
        source.text[source.line_start(line)..offset].encode_utf16().count() as u32,
    )
}

fn range(source: &Source, span: Span) -> lsp::Range {
    lsp::Range::new(position(source, span.start), position(source, span.end))
}

pub fn formatting(text: &str) -> Option<Vec<lsp::TextEdit>> {
    let source = Source::new("", text);
    let whole = range(&source, Span { file: 0, start: 0, end: text.len() });
    Some(vec![lsp::TextEdit::new(whole, weir_rules_dsl::format(&source).ok()?)])
}

impl Analysis {
    /// Checks a document with the other files of its crate's `rules` folder, if it is in one.
    pub fn of(path: &Path, documents: &Documents) -> Result<Self> {
        let folder =
            crate_of(path).map(|root| root.join("rules")).filter(|folder| path.starts_with(folder));
        let saved = folder
            .iter()
            .flat_map(|folder| Source::read_all(Path::new(""), folder).unwrap_or_default());
        let mut files: BTreeMap<_, _> = saved.map(|source| (source.path, source.text)).collect();
        let open = documents.iter().filter(|(other, _)| {
            *other == path || folder.as_ref().is_some_and(|folder| other.starts_with(folder))
        });
        files.extend(open.map(|(path, text)| (path.display().to_string(), text.clone())));
        let files = files.into_iter().map(|(path, text)| Source::new(path, text));
        let sources = Project::of_files(files.collect()).sources;
        let file = sources
            .iter()
            .position(|source| Path::new(&source.path) == path)
            .context("the document is not open")?;
        let (program, diagnostics) = weir_rules_dsl::check(&sources);
        Ok(Self { sources, file, program, diagnostics })
    }

    /// The analysis of the same files with some places replaced. The edits are in order.
    pub fn edited(&self, edits: &[(Span, String)]) -> Self {
        let edit = |(file, source): (usize, &Source)| {
            let mut text = source.text.clone();
            for (place, new) in edits.iter().rev().filter(|(place, _)| place.file == file) {
                text.replace_range(place.range(), new);
            }
            let mut edited = Source::new(&source.path, text);
            edited.layer = source.layer;
            edited
        };
        let sources: Vec<_> = self.sources.iter().enumerate().map(edit).collect();
        let (program, diagnostics) = weir_rules_dsl::check(&sources);
        Self { sources, file: self.file, program, diagnostics }
    }

    pub fn range(&self, span: Span) -> lsp::Range {
        range(&self.sources[span.file], span)
    }

    pub fn text(&self, span: Span) -> &str {
        &self.sources[span.file].text[span.range()]
    }

    pub fn offset(&self, position: Position) -> usize {
        let source = &self.sources[self.file];
        let start = source.line_start(position.line as usize);
        let end = source.line_start(position.line as usize + 1);
        let mut units = 0;
        let past = |(_, c): &(usize, char)| {
            units += c.len_utf16();
            units > position.character as usize || *c == '\n'
        };
        source.text[start..end].char_indices().find(past).map_or(end, |(at, _)| start + at)
    }

    /// Whether an offset in the document is in a span, or at its end.
    pub fn touches(&self, span: Span, offset: usize) -> bool {
        span.file == self.file && (span.start..=span.end).contains(&offset)
    }

    /// The uses of names in the document.
    pub fn references(&self) -> impl DoubleEndedIterator<Item = &Reference> {
        let all = self.program.references.iter();
        all.filter(|reference| reference.at.file == self.file && reference.definition.end > 0)
    }

    /// The name at an offset. Of a word and an operator that meet there, it is the later one.
    pub fn reference(&self, offset: usize) -> Option<&Reference> {
        let touching = self.references().filter(|reference| self.touches(reference.at, offset));
        touching.max_by_key(|reference| reference.at.start)
    }

    /// The declaration whose name is here.
    pub fn header(&self, name: Span) -> Option<&Header> {
        self.program.headers().find(|header| header.span == name)
    }

    /// The declaration around an offset in the document.
    pub fn item_at(&self, offset: usize) -> Option<&Header> {
        self.program.headers().find(|header| self.touches(header.extent, offset))
    }

    pub fn signature(&self, header: &Header) -> String {
        signature(&self.program, &self.sources, header)
    }

    pub fn location(&self, span: Span) -> Option<lsp::Location> {
        let source = &self.sources[span.file];
        // A built-in file exists only within this program, so the editor is shown a copy.
        let uri = uri_of(&source.path).or_else(|| {
            let copy =
                dirs::cache_dir()?.join("weir").join(env!("CARGO_PKG_VERSION")).join(&source.path);
            std::fs::create_dir_all(copy.parent()?)
                .and_then(|()| std::fs::write(&copy, &source.text))
                .ok()?;
            uri_of(copy)
        })?;
        Some(lsp::Location::new(uri, self.range(span)))
    }

    /// Edits as the protocol has them.
    pub fn workspace_edit(&self, edits: &[(Span, String)]) -> Option<lsp::WorkspaceEdit> {
        let files = edits.chunk_by(|a, b| a.0.file == b.0.file).map(|edits| {
            let changes =
                edits.iter().map(|(at, new)| lsp::TextEdit::new(self.range(*at), new.clone()));
            Some((uri_of(&self.sources[edits[0].0.file].path)?, changes.collect()))
        });
        files.collect::<Option<_>>().map(lsp::WorkspaceEdit::new)
    }

    pub fn definition(&self, position: Position) -> Option<lsp::Location> {
        self.location(self.reference(self.offset(position))?.definition)
    }

    pub fn hover(&self, position: Position) -> Option<lsp::Hover> {
        let Reference { at, definition, ty } = self.reference(self.offset(position))?;
        let value = match self.header(*definition) {
            Some(header) => format!("{}{}", fenced("weir", &self.signature(header)), header.docs),
            None => {
                fenced("weir", &format!("{}: {}", self.text(*at), self.program.show(ty.as_ref()?)))
            }
        };
        let contents = lsp::HoverContents::Markup(lsp::MarkupContent {
            kind: lsp::MarkupKind::Markdown,
            value,
        });
        Some(lsp::Hover { contents, range: Some(self.range(*at)) })
    }
}
