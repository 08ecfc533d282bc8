//! Phases: their order, and the value that `with` passes down.

use super::names::{SEARCH, Space};
use super::types::FAILED;
use super::{Checker, Declared};
use crate::Code;
use crate::ast::{self, ItemKind, Name};
use crate::ir::{self, Header, Sort, Traversal, Ty};

const TRAVERSALS: [(&str, Traversal); 3] =
    [("fixpoint", Traversal::Fixpoint), ("down", Traversal::Down), ("up", Traversal::Up)];

fn traversal_named(mode: &Name) -> Option<Traversal> {
    TRAVERSALS.iter().find(|(name, _)| *name == mode.it).map(|(_, traversal)| *traversal)
}

impl Checker {
    pub(super) fn declare_phase(
        &mut self,
        header: &Header,
        mode: &Name,
        context: Option<&ast::Context>,
    ) {
        let traversal = traversal_named(mode).unwrap_or(Traversal::Fixpoint);
        let context = context.map(|context| {
            let Name { it: name, span } = context.name.clone();
            if traversal == Traversal::Fixpoint {
                self.error(Code::Order, span, "only a `down` or `up` phase takes `with`");
            }
            let ty = self.declared_type(&context.ty).widened();
            ir::Context { name, span, ty, start: FAILED, step: FAILED }
        });
        let header = header.clone();
        let phase =
            ir::Phase { header, after: None, traversal, reruns: None, physical: false, context };
        self.program.phases.insert(phase.header.key.clone(), phase);
    }

    pub(super) fn place_phases(&mut self, items: &[Declared]) {
        let written = items.iter().filter_map(|it| match &it.item.kind.it {
            ItemKind::Phase { after, mode, .. } => Some((&it.header.key, after, mode)),
            _ => None,
        });
        for (key, after, mode) in written.clone() {
            self.program.phases[key].after = after.as_ref().and_then(|after| {
                if after.it == SEARCH && self.program.searched().is_some() {
                    Some(SEARCH.to_owned())
                } else {
                    self.phase(after).map(|phase| phase.header.key.clone())
                }
            });
            if traversal_named(mode).is_none() {
                self.program.phases[key].reruns =
                    Some(self.key(Space::Phase, mode).unwrap_or_default());
            }
        }
        for (key, after, _) in written.clone() {
            let phases = &self.program.phases;
            let earlier = |key: &String| phases.get(key)?.after.clone();
            let chain: Vec<_> =
                std::iter::successors(earlier(key), earlier).take(phases.len()).collect();
            self.program.phases[key].physical = chain.last().is_some_and(|first| first == SEARCH);
            if let Some(after) = after.as_ref().filter(|_| chain.contains(key)) {
                let name = &self.program.phases[key].header.name;
                self.error(Code::Order, after.span, format!("phase `{name}` comes after itself"));
            }
        }
        written.for_each(|(key, _, mode)| self.check_rerun(key, mode));
    }

    fn check_rerun(&mut self, key: &str, mode: &Name) {
        let phases = &self.program.phases;
        let Some(original) = &phases[key].reruns else { return };
        match phases.get(original).filter(|original| original.reruns.is_none()) {
            None => {
                let mut known = self.known(Space::Phase, mode.span);
                known.extend(TRAVERSALS.map(|(name, _)| name.to_owned()));
                self.unknown("traversal or phase with rules named", mode, known);
            }
            Some(original) if original.physical != phases[key].physical => {
                let message = format!("`{}` runs on the other side of the search", mode.it);
                self.error(Code::Stage, mode.span, message);
            }
            Some(original) => self.refer(mode.span, original.header.span, None),
        }
    }

    pub(super) fn phase(&mut self, name: &Name) -> Option<&ir::Phase> {
        let Some(key) = self.key(Space::Phase, name) else {
            self.unknown_in(Space::Phase, "phase", name);
            return None;
        };
        self.refer(name.span, self.program.phases[&key].header.span, None);
        self.program.phases.get(&key)
    }

    /// The value passes between nodes of the kind that is declared first.
    pub(super) fn context(&mut self, key: &str, context: &ast::Context) {
        let Some(mut checked) = self.program.phases[key].context.take() else { return };
        let span = context.name.span;
        let node = if self.program.nodes.is_empty() { Ty::Error } else { Ty::any(Sort(0)) };
        if node == Ty::Error {
            self.error(Code::Unknown, span, "there is no `node` to pass it down");
        }
        checked.start = self.scoped(|checker| {
            checker.supply("root", span.before(), node.clone());
            checker.expect(&context.start, &checked.ty)
        });
        checked.step = self.scoped(|checker| {
            checker.supply("node", span.before(), node.clone());
            checker.supply("input", span.before(), node);
            checker.supply("position", span.before(), Ty::Int);
            checker.bind(&context.name, checked.ty.clone(), None);
            checker.scope.iter_mut().for_each(|variable| variable.used = true);
            checker.expect(&context.step, &checked.ty)
        });
        self.program.phases[key].context = Some(checked);
        self.effects = Default::default();
    }
}
