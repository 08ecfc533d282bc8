//! Which attributes an item may have, and `#[allow]`.

use super::Checker;
use crate::ast::{Attribute, ExprKind, Item, ItemKind, Name};
use crate::{Code, Span};

pub(super) fn has(attributes: &[Attribute], name: &str) -> bool {
    attributes.iter().any(|attribute| attribute.name.it == name)
}

impl Checker {
    pub(super) fn item_attributes(&mut self, item: &Item) {
        let known: &[&str] = match &item.kind.it {
            ItemKind::Rule(_) => &["allow", "when", "before", "budget"],
            ItemKind::Struct(_) | ItemKind::Enum(_) => &["allow", "custom_notation"],
            ItemKind::ExternType => {
                &["allow", "custom_notation", "custom_walk", "owned", "ordered"]
            }
            ItemKind::Node => &["allow", "searched", "custom_handle"],
            ItemKind::Setting { .. } => &["allow", "one_of"],
            ItemKind::Fn(it) if it.is_extern() => &[
                "allow",
                "rust",
                "converts",
                "inspects",
                "rebuilds",
                "part",
                "no_larger",
                "tests_volatility",
            ],
            ItemKind::Fn(it) if it.open.is_some() => &["allow", "only_with_inputs"],
            _ => &["allow"],
        };
        self.attributes(&item.attributes, item.kind.span, known);
    }

    /// Reports attributes that do not belong, and applies `#[allow]`.
    pub(super) fn attributes(&mut self, attributes: &[Attribute], extent: Span, known: &[&str]) {
        for attribute in attributes {
            match attribute.name.it.as_str() {
                name if !known.contains(&name) => {
                    let known = known.iter().map(|name| name.to_string()).collect();
                    self.unknown("attribute here named", &attribute.name, known);
                }
                "allow" => self.allow(attribute, extent),
                "rust" => {
                    let names = self.attribute_names(attribute);
                    if !matches!(&names[..], [name] if name.it.starts_with(char::is_lowercase)) {
                        self.error(Code::Syntax, attribute.name.span, "expected `#[rust(name)]`");
                    }
                }
                _ => {}
            }
        }
    }

    fn allow(&mut self, attribute: &Attribute, extent: Span) {
        if attribute.reason.is_none() {
            self.error(Code::Syntax, attribute.name.span, "`allow` must give a reason")
                .fix("add `, reason = \"..\"`");
        }
        for lint in self.attribute_names(attribute) {
            match Code::LINTS.iter().find(|(name, _)| *name == lint.it) {
                Some(&(_, code)) => self.allowed.push((code, extent)),
                None => {
                    self.unknown("lint", &lint, Code::LINTS.map(|(name, _)| name.to_owned()).into())
                }
            }
        }
    }

    pub(super) fn attribute_names(&mut self, attribute: &Attribute) -> Vec<Name> {
        let mut found = Vec::new();
        for arg in &attribute.args {
            match &arg.it {
                ExprKind::Name(name) => found.push(Name { it: name.clone(), span: arg.span }),
                _ => _ = self.error(Code::Syntax, arg.span, "expected a name"),
            }
        }
        found
    }
}
