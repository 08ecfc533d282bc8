//! The checker: from syntax trees to a typed [`Program`], or to every mistake in them.

mod aliases;
mod attributes;
mod calls;
mod coverage;
mod declarations;
mod effects;
mod expr;
mod functions;
mod lints;
mod names;
mod operators;
mod order;
mod pattern;
mod phases;
mod progress;
mod records;
mod rules;
mod scope;
mod types;

use std::collections::{HashMap, HashSet};

use effects::Effects;
use scope::Variable;

use crate::ast::{self, Item, ItemKind, Name, RuleKind};
use crate::ir::{Expectation, Generic, Header, Program, Reference, Ty};
use crate::parse::{ITEM_WORDS, Rule, parse, tokens};
use crate::{Code, Diagnostic, Source, Span};

/// Checks a crate's files together with those it imports, which come first. The program is whole
/// only when every diagnostic is a lint.
pub fn check(sources: &[Source]) -> (Program, Vec<Diagnostic>) {
    crate::with_deep_stack(|| {
        let own_layer = sources.iter().filter_map(|it| it.layer).max().map_or(0, |last| last + 1);
        let mut checker = Checker { own_layer, ..Checker::default() };
        let mut items = Vec::new();
        for (file, source) in sources.iter().enumerate() {
            let (parsed, errors) = parse(file, &source.text);
            if !errors.is_empty() {
                checker.unparsed.extend(declared_names(&source.text));
            }
            checker.layers.push(source.layer.unwrap_or(own_layer));
            checker.paths.push(source.path.clone());
            checker.errors.extend(errors);
            items.extend(parsed);
        }
        let items = checker.declare(items);
        items.iter().for_each(|item| checker.body(item));
        checker.spread_effects();
        checker.check_facts_build_nothing();
        for Declared { header, item } in &items {
            if let ItemKind::Rule(rule) = &item.kind.it {
                checker.rule(header, item, rule);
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
    let pairs = words.windows(2).filter(|pair| ITEM_WORDS.contains(&pair[0].text));
    pairs.map(|pair| pair[1].text.to_owned()).collect()
}

/// An item whose name was free.
struct Declared {
    header: Header,
    item: Item,
}

#[derive(Default)]
struct Checker {
    program: Program,
    errors: Vec<Diagnostic>,
    /// The layer and the path of each file, and the layer of the crate being checked.
    layers: Vec<usize>,
    paths: Vec<String>,
    own_layer: usize,
    names: names::Names,
    unparsed: HashSet<String>,
    /// Lints silenced within a declaration.
    allowed: Vec<(Code, Span)>,
    /// The generic parameters of the signature being declared.
    generics: Vec<Generic>,
    /// The named patterns whose check has not begun.
    unchecked_aliases: HashMap<String, (Vec<Name>, ast::Pattern)>,
    scope: Vec<Variable>,
    /// Where the variables of the pattern being checked start.
    pattern_start: usize,
    /// The kind of rule whose body is being checked.
    rule_kind: Option<RuleKind>,
    /// The key of the function whose body is being checked.
    function: Option<String>,
    /// What the body being checked does.
    effects: Effects,
    function_effects: HashMap<String, Effects>,
    rule_effects: HashMap<String, Effects>,
    /// The names of the declarations that something uses.
    used: HashSet<Span>,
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
        if !self.is_imported(at) && at.start < at.end {
            self.program.references.push(Reference { at, definition, ty });
        }
    }

    fn note_expected(&mut self, at: Span, ty: &Ty) {
        if !self.is_imported(at) {
            self.program.expectations.push(Expectation { at, ty: ty.clone() });
        }
    }

    /// Checks the code in anything but a rule.
    fn body(&mut self, Declared { header, item }: &Declared) {
        match &item.kind.it {
            ItemKind::Fn(function) => self.function_body(&header.key, function),
            ItemKind::Alias { .. } => self.alias_body(&header.key),
            ItemKind::Operator { facts, .. } => self.facts(&header.key, facts),
            ItemKind::Phase { context: Some(context), .. } => self.context(&header.key, context),
            _ => {}
        }
    }

    fn finish(mut self) -> (Program, Vec<Diagnostic>) {
        // Lints about half-checked code are noise.
        let failed = self.errors.iter().any(|error| !error.code.is_lint());
        let mut errors = std::mem::take(&mut self.errors);
        errors.retain(|error| {
            let covers = |&(code, extent): &(Code, Span)| {
                code == error.code
                    && extent.file == error.span.file
                    && extent.range().contains(&error.span.start)
            };
            !error.code.is_lint()
                || !(failed || self.is_imported(error.span) || self.allowed.iter().any(covers))
        });
        errors.sort();
        errors.dedup();
        (self.program, errors)
    }
}
