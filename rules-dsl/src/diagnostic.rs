//! What the checker reports, and how it reads.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::{Source, Span};

/// The stable code of a check. Those from `Unused` on are lints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    /// Bad syntax, a duplicate name, or input past a limit.
    Syntax = 1,
    /// A name that nothing declares.
    Unknown,
    /// A wrong type or number of arguments.
    Type,
    /// A variable that nothing binds.
    Unbound,
    /// A missing case, or recursion that may not end.
    Incomplete,
    /// An operator or phase of the wrong stage.
    Stage,
    /// `needs` where it must not be, or missing where it must.
    Needs,
    /// A memo rule that looks inside a group.
    Opaque,
    /// A circle of `after` or `before`, or a phase's value outside it.
    Order,
    /// A rule or arm that an earlier one hides.
    Shadowed,
    /// An `extern` that returns a plan.
    Extern,
    /// Something unused, or without an example.
    Unused,
    /// Rules that match one node in no stated order.
    Overlap,
    /// A rule that matches its own result.
    Loop,
    /// A circle of such rules.
    Cycle,
    /// An input or predicates that `..` loses.
    Dropped,
    /// Predicates copied or moved with no test of `volatile`.
    Volatile,
}

impl Code {
    /// Each lint, under the name that `#[allow]` takes.
    pub const LINTS: [(&str, Code); 6] = [
        ("unused", Code::Unused),
        ("overlap", Code::Overlap),
        ("loops", Code::Loop),
        ("cycle", Code::Cycle),
        ("dropped", Code::Dropped),
        ("volatile", Code::Volatile),
    ];

    /// Whether the rules still compile.
    pub fn is_lint(self) -> bool {
        self >= Code::Unused
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "R{:02}", *self as u8)
    }
}

/// One mistake in a `.rules` file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    /// Where it is.
    pub span: Span,
    /// Which check found it.
    pub code: Code,
    /// What is wrong.
    pub message: String,
    /// How to fix it, where that is known.
    pub fix: Option<String>,
    /// An edit that does so: a place, and its new text.
    pub edit: Option<(Span, String)>,
}

impl Diagnostic {
    pub(crate) fn new(code: Code, span: Span, message: impl Into<String>) -> Self {
        Self { code, span, message: message.into(), fix: None, edit: None }
    }

    pub(crate) fn fix(&mut self, fix: impl Into<String>) -> &mut Self {
        self.fix = Some(fix.into());
        self
    }

    pub(crate) fn edit(&mut self, place: Span, text: impl Into<String>) {
        self.edit = Some((place, text.into()));
    }

    pub(crate) fn suggest<S: AsRef<str>>(
        &mut self,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) {
        if let Some(near) = nearest(name, known) {
            let place = self.span;
            self.fix(format!("did you mean `{}`?", near.as_ref())).edit(place, near.as_ref());
        }
    }

    /// The message with its file, line, column and source line.
    pub fn render(&self, sources: &[Source]) -> String {
        let source = &sources[self.span.file];
        let line = source.line_of(self.span.start);
        let start = source.line_start(line);
        let text = source.text[start..source.line_start(line + 1)].trim_end_matches(['\r', '\n']);
        let within = |offset: usize| (offset - start).min(text.len());
        let caret = AnnotationKind::Primary
            .span(within(self.span.start)..within(self.span.end))
            .label(self.fix.as_deref());
        let snippet =
            Snippet::source(text).line_start(line + 1).path(&source.path).annotation(caret);
        let level = if self.code.is_lint() { Level::WARNING } else { Level::ERROR };
        let title = level.primary_title(&self.message).id(self.code.to_string());
        Renderer::plain().render(&[title.element(snippet)])
    }
}

/// The known name that `name` most likely misspells.
pub(crate) fn nearest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let typed = name.to_lowercase();
    known
        .into_iter()
        .filter(|other| other.as_ref().len().abs_diff(name.len()) <= 4)
        .map(|other| (strsim::osa_distance(&typed, &other.as_ref().to_lowercase()), other))
        .filter(|(distance, _)| *distance <= name.len().div_ceil(3))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, other)| other)
}
