//! Diagnostics, and the edits that fix them.

use std::path::Path;

use lsp_types::{self as lsp, DiagnosticSeverity};
use weir_rules_dsl::Diagnostic;

use super::analysis::Analysis;
use crate::examples::misreadings;

impl Analysis {
    fn published(&self, found: &Diagnostic) -> lsp::Diagnostic {
        let fix = found.fix.as_ref().map_or(String::new(), |fix| format!("; {fix}"));
        let severity = if found.code.is_lint() {
            DiagnosticSeverity::WARNING
        } else {
            DiagnosticSeverity::ERROR
        };
        lsp::Diagnostic {
            range: self.range(found.span),
            severity: Some(severity),
            code: Some(lsp::NumberOrString::String(found.code.to_string())),
            message: format!("{}{fix}", found.message),
            ..Default::default()
        }
    }

    /// None for a document that was not checked with this one.
    pub fn problems(&self, path: &Path) -> Option<Vec<lsp::Diagnostic>> {
        let file = self.sources.iter().position(|source| Path::new(&source.path) == path)?;
        let checked = self.diagnostics.iter().filter(|found| found.span.file == file);
        let examples =
            misreadings(&self.program, file).into_iter().map(|(span, message)| lsp::Diagnostic {
                range: self.range(span),
                severity: Some(DiagnosticSeverity::ERROR),
                code: Some(lsp::NumberOrString::String("example".to_owned())),
                message,
                ..Default::default()
            });
        Some(checked.map(|found| self.published(found)).chain(examples).collect())
    }

    /// The fixes for the problems on some lines.
    pub fn quick_fixes(&self, lines: lsp::Range) -> Vec<lsp::CodeAction> {
        let fix = |found: &Diagnostic| {
            let place = self.range(found.span);
            if place.end.line < lines.start.line || lines.end.line < place.start.line {
                return None;
            }
            let (replaced, text) = found.edit.clone()?;
            let shown = text.trim_start_matches(',').trim();
            let title = match self.text(replaced) {
                "" => format!("Add `{shown}`"),
                old => format!("Change `{old}` to `{shown}`"),
            };
            Some(lsp::CodeAction {
                title,
                kind: Some(lsp::CodeActionKind::QUICKFIX),
                diagnostics: Some(vec![self.published(found)]),
                edit: Some(self.workspace_edit(&[(replaced, text)])?),
                ..Default::default()
            })
        };
        self.diagnostics
            .iter()
            .filter(|found| found.span.file == self.file)
            .filter_map(fix)
            .collect()
    }
}
