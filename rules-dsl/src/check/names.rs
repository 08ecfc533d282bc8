//! Which declaration a name means: one of the same file, or else of the nearest crate.

use std::collections::{HashMap, HashSet};

use super::Checker;
use super::types::PRIMITIVES;
use crate::ast::{ExprKind, Item, ItemKind, Name};
use crate::ir::Header;
use crate::{Code, Span};

/// The phase that stands for the memo. Phases after it hold post-rules.
pub(super) const SEARCH: &str = "search";
/// Names that the language, Rust or the generated code has a use for.
const RESERVED: [&str; 7] = ["Option", "Some", "None", "Self", "RULES", "is", SEARCH];

/// Names of different spaces never clash.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Space {
    Rule,
    Phase,
    /// Types, nodes, operators and classes.
    Type,
    /// Functions, constants and settings.
    Value,
    Pattern,
}

impl Space {
    fn of(item: &Item) -> Self {
        match item.kind.it {
            ItemKind::Rule(_) => Self::Rule,
            ItemKind::Phase { .. } => Self::Phase,
            ItemKind::Fn(_) | ItemKind::Function(_) | ItemKind::Setting { .. } => Self::Value,
            ItemKind::Alias { .. } => Self::Pattern,
            ItemKind::Enum(_)
            | ItemKind::Struct(_)
            | ItemKind::Class(_)
            | ItemKind::Node
            | ItemKind::Operator { .. }
            | ItemKind::ExternType => Self::Type,
        }
    }
}

struct Entry {
    header: Header,
    /// For a function, the number of its parameters and the type of the first. Overloads differ in them.
    signature: Option<(usize, Option<crate::ast::Type>)>,
}

#[derive(Default)]
pub(super) struct Names {
    entries: HashMap<(Space, String), Vec<Entry>>,
    symbols: HashSet<(usize, Space, String)>,
}

/// The name in Rust that an item would like to have.
fn wanted_symbol(item: &Item) -> &str {
    let given = item.attributes.iter().find(|attribute| attribute.name.it == "rust");
    match (given.and_then(|it| it.args.first()).map(|arg| &arg.it), item.name.it.as_str()) {
        (Some(ExprKind::Name(name)), _) => name,
        (_, "+") => "add",
        (_, "-") => "subtract",
        (_, "*") => "multiply",
        (_, "/") => "divide",
        (_, "%") => "remainder",
        (_, name) => name,
    }
}

impl Checker {
    pub(super) fn layer_of(&self, span: Span) -> usize {
        self.layers[span.file]
    }

    pub(super) fn is_imported(&self, span: Span) -> bool {
        self.layer_of(span) < self.own_layer
    }

    /// Whether code at a place can name a declaration.
    pub(super) fn sees(&self, from: Span, header: &Header) -> bool {
        header.layer <= self.layer_of(from) && (!header.private || header.span.file == from.file)
    }

    /// What an item is known by. None if its name is taken.
    pub(super) fn claim(&mut self, item: &Item) -> Option<Header> {
        let name = &item.name.it;
        let span = item.name.span;
        let layer = self.layer_of(span);
        let space = Space::of(item);
        let signature = match &item.kind.it {
            ItemKind::Fn(it) => Some((it.params.len(), it.params.first().map(|it| it.ty.clone()))),
            _ => None,
        };
        let earlier = self.names.entries.entry((space, name.clone())).or_default();
        let clashes = |other: &Entry| {
            let hidden =
                (item.private || other.header.private) && other.header.span.file != span.file;
            let overloads =
                signature.is_some() && other.signature.is_some() && signature != other.signature;
            other.header.layer == layer && !hidden && !overloads
        };
        let reserved =
            RESERVED.contains(&name.as_str()) || PRIMITIVES.iter().any(|(ty, _)| ty == name);
        if reserved || earlier.iter().any(clashes) {
            let by = if reserved { "part of the language" } else { "declared twice" };
            self.error(Code::Syntax, span, format!("`{name}` is {by}")).fix("choose another name");
            return None;
        }
        let numbered = |stem: &str, mark: &str, number: usize| {
            if number == 1 { stem.to_owned() } else { format!("{stem}{mark}{number}") }
        };
        let mut symbols = (1..).map(|number| numbered(wanted_symbol(item), "__", number));
        let header = Header {
            name: name.clone(),
            key: numbered(name, "#", earlier.len() + 1),
            symbol: symbols.find(|it| self.names.symbols.insert((layer, space, it.clone())))?,
            docs: item.docs.clone(),
            span,
            extent: item.kind.span,
            imported: layer < self.own_layer,
            layer,
            private: item.private,
        };
        earlier.push(Entry { header: header.clone(), signature });
        Some(header)
    }

    /// All that a name may mean where it stands, the nearest first.
    pub(super) fn meanings(&self, space: Space, name: &Name) -> Vec<&Header> {
        let all = self.names.entries.get(&(space, name.it.clone())).into_iter().flatten();
        let mut seen: Vec<_> =
            all.map(|entry| &entry.header).filter(|header| self.sees(name.span, header)).collect();
        seen.sort_by_key(|header| std::cmp::Reverse((header.private, header.layer)));
        seen
    }

    /// The key of what a name means where it stands.
    pub(super) fn key(&self, space: Space, name: &Name) -> Option<String> {
        self.meanings(space, name).first().map(|header| header.key.clone())
    }

    /// The names of a space that a place can see, in order.
    pub(super) fn known(&self, space: Space, from: Span) -> Vec<String> {
        let all = self.names.entries.iter().filter(|((own, _), _)| *own == space);
        let seen = all.filter(|(_, entries)| entries.iter().any(|it| self.sees(from, &it.header)));
        let mut known: Vec<_> = seen.map(|((_, name), _)| name.clone()).collect();
        known.sort();
        known
    }

    /// Reports a name that means nothing in a space.
    pub(super) fn unknown_in(&mut self, space: Space, what: &str, name: &Name) {
        let all = self.names.entries.get(&(space, name.it.clone())).into_iter().flatten();
        match all.map(|entry| &entry.header).find(|header| header.private) {
            Some(header) => {
                let message =
                    format!("`{}` is private to {}", name.it, self.paths[header.span.file]);
                self.error(Code::Unknown, name.span, message);
            }
            None => self.unknown(what, name, self.known(space, name.span)),
        }
    }
}
