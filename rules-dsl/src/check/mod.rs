//! The checker: from syntax trees to a typed [`Program`], or to every mistake in them.

mod calls;
mod coverage;
mod declarations;
mod effects;
mod expr;
mod lints;
mod order;
mod pattern;
mod records;
mod rules;
mod scope;
mod types;

use std::collections::{HashMap, HashSet};

use effects::Effects;
use scope::Variable;

use crate::ast::{ItemKind, Name, RuleKind};
use crate::ir::{Program, Reference, Ty};
use crate::parse::{Rule, parse, tokens};
use crate::{Code, Diagnostic, Source, Span};

/// Checks a crate's files together with those it imports. The program is whole only when every
/// diagnostic is a lint.
pub fn check(sources: &[Source]) -> (Program, Vec<Diagnostic>) {
    crate::with_deep_stack(|| {
        let mut checker = Checker::default();
        let mut items = Vec::new();
        for (file, source) in sources.iter().enumerate() {
            let (parsed, errors) = parse(file, &source.text);
            if !errors.is_empty() {
                checker.unparsed.extend(declared_names(&source.text));
            }
            checker.imported.push(source.imported);
            checker.errors.extend(errors);
            items.extend(parsed);
        }
        let items = checker.declare(items);
        for item in items.iter().filter(|item| !matches!(item.kind.it, ItemKind::Rule(_))) {
            checker.body(item);
        }
        checker.spread_effects();
        for item in &items {
            if let ItemKind::Rule(rule) = &item.kind.it {
                checker.rule(item, rule);
            }
        }
        checker.order_rules();
        checker.lint();
        checker.finish()
    })
}

/// The names that a file with syntax errors seems to declare; their uses are not errors too.
fn declared_names(text: &str) -> Vec<String> {
    let words: Vec<_> = tokens(text).filter(|token| token.kind == Rule::word).collect();
    let declares = ["fn", "property", "function", "phase", "setting", "enum", "struct", "operator"];
    let pairs = words.windows(2).filter(|pair| declares.contains(&pair[0].text));
    pairs.map(|pair| pair[1].text.to_owned()).collect()
}

#[derive(Default)]
struct Checker {
    program: Program,
    errors: Vec<Diagnostic>,
    imported: Vec<bool>,
    unparsed: HashSet<String>,
    /// Lints silenced within a declaration.
    allowed: Vec<(Code, Span)>,
    scope: Vec<Variable>,
    /// Where the variables of the pattern being checked start.
    pattern_start: usize,
    /// The kind of rule whose body is being checked.
    rule_kind: Option<RuleKind>,
    /// The function whose body is being checked.
    function: Option<String>,
    /// What the body being checked does.
    effects: Effects,
    function_effects: HashMap<String, Effects>,
    rule_effects: HashMap<String, Effects>,
    called: HashSet<String>,
    /// The `#[before]` names of each rule.
    precedes: HashMap<String, Vec<Name>>,
}

impl Checker {
    fn error(&mut self, code: Code, span: Span, message: impl Into<String>) -> &mut Diagnostic {
        self.errors.push_mut(Diagnostic::new(code, span, message))
    }

    fn unknown(&mut self, what: &str, name: &Name, known: Vec<String>) {
        if !self.unparsed.contains(&name.it) {
            let message = format!("there is no {what} `{}`", name.it);
            self.error(Code::Unknown, name.span, message).suggest(&name.it, known);
        }
    }

    fn refer(&mut self, at: Span, definition: Span, ty: Option<Ty>) {
        if !self.imported[at.file] {
            self.program.references.push(Reference { at, definition, ty });
        }
    }

    fn finish(mut self) -> (Program, Vec<Diagnostic>) {
        // Lints about half-checked code are noise.
        let failed = self.errors.iter().any(|error| !error.code.is_lint());
        self.errors.retain(|error| {
            let covers = |&(code, extent): &(Code, Span)| {
                code == error.code
                    && extent.file == error.span.file
                    && extent.range().contains(&error.span.start)
            };
            !error.code.is_lint()
                || !(failed || self.imported[error.span.file] || self.allowed.iter().any(covers))
        });
        self.errors.sort();
        self.errors.dedup();
        (self.program, self.errors)
    }
}

fn names<T>(declared: &indexmap::IndexMap<String, T>) -> Vec<String> {
    declared.keys().cloned().collect()
}
