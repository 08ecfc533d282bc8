//! What a body does, directly or through the functions that it calls.

use std::collections::HashSet;

use super::Checker;
use crate::ast::Name;
use crate::ir::Kinds;
use crate::{Code, Span};

#[derive(Clone, Default)]
pub(super) struct Effects {
    /// The operators of the search that it builds.
    pub builds: Vec<(Kinds, Span)>,
    /// Where it looks inside a plan whose operator it does not know.
    pub inspects: Option<Span>,
    /// The key of each function with a body that it calls.
    pub calls: Vec<Name>,
    pub guards: Vec<Name>,
    pub tests_volatile: bool,
    pub reads_predicates: bool,
    /// Where one predicate list goes into two operators.
    pub copies_predicates: Option<Span>,
    /// For each recursive call, the parameters that it passes a strict part of.
    pub recursions: Vec<(Vec<usize>, Span)>,
}

impl Checker {
    /// Adds to each function what its callees do, and checks that every recursion ends.
    pub(super) fn spread_effects(&mut self) {
        let mut done = HashSet::new();
        for name in self.program.functions.keys().cloned().collect::<Vec<_>>() {
            self.spread(&name, &mut Vec::new(), &mut done);
        }
    }

    fn spread(&mut self, name: &str, callers: &mut Vec<String>, done: &mut HashSet<String>) {
        let Some(mut effects) = self.function_effects.get(name).cloned() else { return };
        if done.contains(name) {
            return;
        }
        callers.push(name.to_owned());
        let written = self.program.functions[name].header.name.clone();
        for callee in &effects.calls {
            if callers.contains(&callee.it) {
                let other = &self.program.functions[&callee.it].header.name;
                let message =
                    format!("`{written}` and `{other}` call each other, so they may never end");
                self.error(Code::Incomplete, callee.span, message).fix("make them one function");
            } else {
                stacker::maybe_grow(1 << 20, 16 << 20, || self.spread(&callee.it, callers, done));
            }
        }
        done.extend(callers.pop());
        let mut shrinking: Vec<_> = (0..self.program.functions[name].params.len()).collect();
        for (params, span) in &effects.recursions {
            shrinking.retain(|param| params.contains(param));
            if shrinking.is_empty() {
                self.error(Code::Incomplete, *span, format!("`{written}` may never end"))
                    .fix("pass a part of the same parameter in every recursive call");
                break;
            }
        }
        self.inherit(&mut effects);
        self.function_effects.insert(name.to_owned(), effects);
    }

    /// Adds what the callees do, placed at the calls.
    pub(super) fn inherit(&self, effects: &mut Effects) {
        for call in &effects.calls {
            let Some(callee) = self.function_effects.get(&call.it) else { continue };
            effects.builds.push((callee.builds.iter().map(|built| built.0).collect(), call.span));
            for guard in &callee.guards {
                if !effects.guards.contains(guard) {
                    effects.guards.push(guard.clone());
                }
            }
            effects.tests_volatile |= callee.tests_volatile;
            // A property is a fact about a whole group, whichever member it is worked out from.
            if callee.inspects.is_some() && !self.program.functions[&call.it].cached {
                effects.inspects.get_or_insert(call.span);
            }
        }
    }
}
