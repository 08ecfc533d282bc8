//! Where a name is used, renaming it, and the outline of a file.

use anyhow::{Context, Result, ensure};
use lsp_types::{self as lsp, Position, SymbolKind};
use weir_rules_dsl::Span;
use weir_rules_dsl::ir::{Header, Outcome};

use super::analysis::Analysis;

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

impl Analysis {
    /// Where the name at a position is defined.
    fn defined_at(&self, position: Position) -> Option<Span> {
        let offset = self.offset(position);
        let declared = self.program.headers().map(|header| header.span);
        let used = self.program.references.iter().map(|reference| reference.definition);
        let here = declared.chain(used).find(|span| self.touches(*span, offset));
        here.or_else(|| Some(self.reference(offset)?.definition))
    }

    fn is_variable(&self, definition: Span) -> bool {
        self.references().any(|it| it.at == definition && it.definition == definition)
    }

    /// The definitions that share a name's fate. Each way of an `|` pattern defines its variables,
    /// so a variable stands for all of its name in its declaration.
    fn twins(&self, definition: Span) -> Vec<Span> {
        let item = self.item_at(definition.start).filter(|_| self.is_variable(definition));
        let Some(item) = item else { return vec![definition] };
        let variables = self.references().filter(|it| it.at == it.definition).map(|it| it.at);
        variables
            .filter(|at| self.touches(item.extent, at.start))
            .filter(|at| self.text(*at) == self.text(definition))
            .collect()
    }

    /// Each place that names a definition, itself included, in order.
    fn occurrences(&self, definition: Span) -> Vec<Span> {
        let twins = self.twins(definition);
        let uses = self.program.references.iter().filter(|it| twins.contains(&it.definition));
        let mut places: Vec<_> = uses.map(|it| it.at).chain([definition]).collect();
        places.sort();
        places.dedup();
        places
    }

    pub fn uses(&self, position: Position, with_definition: bool) -> Option<Vec<lsp::Location>> {
        let definition = self.defined_at(position)?;
        let places = self.occurrences(definition).into_iter();
        let wanted = places.filter(|place| with_definition || *place != definition);
        Some(wanted.filter_map(|place| self.location(place)).collect())
    }

    /// The places where examples name an operator, a variant, a field or a setting.
    fn in_examples(&self, definition: Span) -> Vec<Span> {
        let program = &self.program;
        let name = self.text(definition);
        let variants = (0..program.types.len()).flat_map(|named| program.variants(named));
        let operators = program.operators.values();
        let mut bare = operators.clone().map(|it| it.header.span).chain(variants.map(|it| it.span));
        let fields = operators.flat_map(|it| &it.fields).map(|it| it.span);
        let is_bare = bare.any(|span| span == definition);
        let is_field = fields.into_iter().any(|span| span == definition);
        let is_setting = program.settings.values().any(|it| it.header.span == definition);
        let own = self.program.rules.values().filter(|rule| !rule.header.imported);
        let strings =
            own.flat_map(|rule| &rule.examples).flat_map(|example| match &example.outcome {
                Outcome::Gives(after) => vec![example.before.span, after.span],
                Outcome::Stops(_) => vec![example.before.span],
            });
        let mut places = Vec::new();
        for string in strings {
            let text = self.text(string);
            for (at, _) in text.match_indices(name) {
                let (before, after) = (&text[..at], &text[at + name.len()..]);
                let is_quoted = before.matches('\'').count() % 2 == 1;
                let is_meant = is_bare
                    || is_field && after.starts_with('=')
                    || is_setting && before.trim_end().ends_with("SET");
                if is_meant
                    && !is_quoted
                    && !before.ends_with(is_word_char)
                    && !after.starts_with(is_word_char)
                {
                    let start = string.start + at;
                    places.push(Span { start, end: start + name.len(), ..string });
                }
            }
        }
        places
    }

    pub fn rename(&self, position: Position, new: &str) -> Result<lsp::WorkspaceEdit> {
        let definition = self.defined_at(position).context("there is no name here")?;
        let old = self.text(definition);
        ensure!(!new.is_empty() && new.chars().all(is_word_char), "`{new}` is not a name");
        let is_own = self.sources[definition.file].layer.is_none();
        ensure!(is_own, "`{old}` is declared by another crate");
        let mut functions = self.program.functions.values();
        let is_extern = functions.any(|it| it.header.span == definition && it.is_extern);
        ensure!(!is_extern, "`{old}` is defined in Rust, and must keep the name that it has there");

        let is_variable = self.is_variable(definition);
        let twins = self.twins(definition);
        // In `Limit { input }`, one word is both a field and a variable.
        let respelled = |place: Span| {
            let mut here = self.program.references.iter().filter(|it| it.at == place);
            match (here.any(|it| !twins.contains(&it.definition)), is_variable) {
                (false, _) => new.to_owned(),
                (true, true) => format!("{old}: {new}"),
                (true, false) => format!("{new}: {old}"),
            }
        };
        let mut edits: Vec<_> =
            self.occurrences(definition).into_iter().map(|at| (at, respelled(at))).collect();
        edits.extend(self.in_examples(definition).into_iter().map(|at| (at, new.to_owned())));
        edits.sort();
        self.keeps_meaning(definition, new, &edits)?;
        self.workspace_edit(&edits).context("the name is used in a file that is not on disk")
    }

    /// Refuses a new name that makes an error, or that captures the uses of another.
    fn keeps_meaning(&self, definition: Span, new: &str, edits: &[(Span, String)]) -> Result<()> {
        let errors = |analysis: &Self| {
            let errors = analysis.diagnostics.iter().filter(|found| !found.code.is_lint());
            errors.map(|found| found.message.clone()).collect::<Vec<_>>()
        };
        let renamed = self.edited(edits);
        let (before, after) = (errors(self), errors(&renamed));
        let added = after.iter().find(|message| !before.contains(message));
        ensure!(after.len() <= before.len(), "then {}", added.unwrap_or(&after[0]));
        let targets = |analysis: &Self| {
            let all = analysis.program.references.iter();
            let mut targets: Vec<_> = all.map(|it| it.definition).collect();
            targets.sort();
            targets.chunk_by(PartialEq::eq).map(<[_]>::len).collect::<Vec<_>>()
        };
        let old = self.text(definition);
        ensure!(
            targets(self) == targets(&renamed),
            "`{new}` means something else where `{old}` is"
        );
        Ok(())
    }

    fn symbol_kind(&self, header: &Header) -> SymbolKind {
        let words = self.text(header.extent).split_whitespace();
        let mut keywords = words.filter(|word| !matches!(*word, "extern" | "open"));
        match keywords.next().unwrap_or_default() {
            "rewrite" | "transform" | "implement" | "post" => SymbolKind::METHOD,
            "fn" | "pattern" | "function" => SymbolKind::FUNCTION,
            "property" => SymbolKind::PROPERTY,
            "const" => SymbolKind::CONSTANT,
            "setting" => SymbolKind::VARIABLE,
            "phase" => SymbolKind::NAMESPACE,
            "enum" => SymbolKind::ENUM,
            "class" | "node" => SymbolKind::INTERFACE,
            _ => SymbolKind::STRUCT,
        }
    }

    /// The declarations that pass a test, in order.
    pub fn symbols(&self, test: impl Fn(&Header) -> bool) -> Vec<serde_json::Value> {
        let mut headers: Vec<_> = self.program.headers().filter(|header| test(header)).collect();
        headers.sort_by_key(|header| header.span);
        headers.dedup_by_key(|header| header.span);
        let symbol = |header: &Header| {
            let (kind, location) = (self.symbol_kind(header), self.location(header.extent)?);
            Some(serde_json::json!({ "name": header.name, "kind": kind, "location": location }))
        };
        headers.into_iter().filter_map(symbol).collect()
    }
}
