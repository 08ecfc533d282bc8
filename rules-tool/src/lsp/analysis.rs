//! What an editor can ask about one document.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use lsp_types::{
    self as lsp, CompletionItem, CompletionItemKind as Kind, DiagnosticSeverity, Position,
};

use weir_rules_dsl::ir::{Field, Header, Program, Reference, Ty};
use weir_rules_dsl::{Diagnostic, Source, Span};

use super::{Documents, uri_of};
use crate::catalogue::fenced;
use crate::project::{Project, crate_of};

const KEYWORDS: [&str; 15] = [
    "rewrite",
    "transform",
    "implement",
    "post",
    "example",
    "fn",
    "property",
    "extern",
    "phase",
    "setting",
    "require",
    "prefer",
    "alt",
    "let",
    "match",
];

pub struct Analysis {
    sources: Vec<Source>,
    /// The document's position among the sources.
    file: usize,
    program: Program,
    diagnostics: Vec<Diagnostic>,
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
        let sources = Project::of_files(
            files.into_iter().map(|(path, text)| Source::new(path, text)).collect(),
        )
        .sources;
        let file = sources
            .iter()
            .position(|source| Path::new(&source.path) == path)
            .context("the document is not open")?;
        let (program, diagnostics) = weir_rules_dsl::check(&sources);
        Ok(Self { sources, file, program, diagnostics })
    }

    /// None for a document that was not checked with this one.
    pub fn diagnostics(&self, path: &Path) -> Option<Vec<lsp::Diagnostic>> {
        let file = self.sources.iter().position(|source| Path::new(&source.path) == path)?;
        let convert = |found: &Diagnostic| lsp::Diagnostic {
            range: range(&self.sources[file], found.span),
            severity: Some(if found.code.is_lint() {
                DiagnosticSeverity::WARNING
            } else {
                DiagnosticSeverity::ERROR
            }),
            code: Some(lsp::NumberOrString::String(found.code.to_string())),
            message: [Some(&*found.message), found.fix.as_deref()]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("; "),
            ..Default::default()
        };
        Some(self.diagnostics.iter().filter(|found| found.span.file == file).map(convert).collect())
    }

    fn offset(&self, position: Position) -> usize {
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

    fn references(&self) -> impl DoubleEndedIterator<Item = &Reference> {
        self.program
            .references
            .iter()
            .filter(|reference| reference.at.file == self.file && reference.definition.end > 0)
    }

    fn reference(&self, position: Position) -> Option<&Reference> {
        let offset = self.offset(position);
        self.references()
            .find(|reference| (reference.at.start..=reference.at.end).contains(&offset))
    }

    pub fn definition(&self, position: Position) -> Option<lsp::Location> {
        let span = self.reference(position)?.definition;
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
        Some(lsp::Location::new(uri, range(source, span)))
    }

    fn text(&self, span: Span) -> &str {
        &self.sources[span.file].text[span.range()]
    }

    fn declaration(&self, header: &Header) -> String {
        let text = self.text(header.extent);
        let has_body = self.program.functions.contains_key(&header.name)
            || self.program.rules.contains_key(&header.name);
        (if has_body { text.split(" {\n").next().unwrap_or(text) } else { text }).to_owned()
    }

    pub fn hover(&self, position: Position) -> Option<lsp::Hover> {
        let Reference { at, definition, ty } = self.reference(position)?;
        let value = match self.program.headers().find(|header| header.span == *definition) {
            Some(header) => format!("{}{}", fenced("weir", &self.declaration(header)), header.docs),
            None => {
                fenced("weir", &format!("{}: {}", self.text(*at), self.program.show(ty.as_ref()?)))
            }
        };
        let contents = lsp::HoverContents::Markup(lsp::MarkupContent {
            kind: lsp::MarkupKind::Markdown,
            value,
        });
        Some(lsp::Hover { contents, range: Some(range(&self.sources[self.file], *at)) })
    }

    /// The operator or struct whose braces are open at the end of the text.
    fn open_record(&self, before: &str) -> Option<&[Field]> {
        let mut depth = 0;
        let (brace, _) =
            before.rmatch_indices(['{', '}', '(', ')', '[', ']']).find(|(_, mark)| {
                depth += if "})]".contains(mark) { 1 } else { -1 };
                depth < 0
            })?;
        let name = before[..brace].trim_end().rsplit(|c: char| !c.is_alphanumeric()).next()?;
        let structure =
            self.program.types.get_index_of(name).map(|named| self.program.struct_fields(named));
        self.program.operators.get(name).map(|operator| &operator.fields[..]).or(structure)
    }

    pub fn completions(&self, position: Position) -> Vec<CompletionItem> {
        let program = &self.program;
        let offset = self.offset(position);
        let before = self.sources[self.file].text[..offset]
            .trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        let item = |label: &str, kind, detail| CompletionItem {
            label: label.to_owned(),
            kind: Some(kind),
            detail,
            ..Default::default()
        };
        let field = |field: &Field| item(&field.name, Kind::FIELD, Some(program.show(&field.ty)));
        let declared =
            |header: &Header, kind| item(&header.name, kind, Some(self.declaration(header)));
        if let Some(fields) =
            self.open_record(before).filter(|_| before.trim_end().ends_with(['{', ',']))
        {
            return fields.iter().map(field).collect();
        }
        let mut items: Vec<_> = program
            .functions
            .values()
            .map(|function| declared(&function.header, Kind::FUNCTION))
            .collect();

        if before.ends_with('.') && !before.ends_with("..") {
            // Text that is being typed may not parse; then any field may be meant.
            let receiver = self
                .references()
                .rfind(|reference| reference.at.end + 1 == before.len())
                .and_then(|it| it.ty.as_ref());
            match receiver.map(|ty| program.resolve(ty)) {
                Some(Ty::Named(named)) => {
                    items.extend(program.struct_fields(named).iter().map(field))
                }
                Some(Ty::Node(_, kinds)) => items.extend(
                    program.members(kinds).flat_map(|operator| &operator.fields).map(field),
                ),
                Some(_) => {}
                None => items.extend(
                    program.operators.values().flat_map(|operator| &operator.fields).map(field),
                ),
            }
        } else {
            let item_here = program.headers().find(|header| {
                header.extent.file == self.file && header.extent.range().contains(&offset)
            });
            let start = item_here.map_or(offset, |header| header.extent.start);
            let variables = self.references().filter(|it| {
                it.at == it.definition && (start..before.len()).contains(&it.at.start)
            });
            items.extend(variables.map(|it| {
                item(self.text(it.at), Kind::VARIABLE, it.ty.as_ref().map(|ty| program.show(ty)))
            }));
            items.extend(
                program
                    .headers()
                    .filter(|header| !program.rules.contains_key(&header.name))
                    .map(|header| declared(header, Kind::STRUCT)),
            );
            items.extend(
                (0..program.types.len())
                    .flat_map(|named| program.variants(named))
                    .map(|it| item(&it.name, Kind::ENUM_MEMBER, None)),
            );
            items.extend(KEYWORDS.map(|word| item(word, Kind::KEYWORD, None)));
        }
        items.sort_by(|a, b| a.label.cmp(&b.label));
        items.dedup_by(|a, b| a.label == b.label);
        items
    }
}
