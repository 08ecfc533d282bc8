//! Rules that compile but are probably wrong.

use super::Checker;
use super::coverage::unmatched;
use super::names::Space;
use crate::ast::{self, PatternKind, RuleKind};
use crate::ir::{Expr, ExprKind, Field, Kinds, Pattern, Rule, Traversal, Ty};
use crate::{Code, Diagnostic};

impl Checker {
    pub(super) fn lint(&mut self) {
        let program = &self.program;
        let mut found = self.loops();
        // The functions of a crate that has no rules are for others.
        let is_library = program.rules.values().all(|rule| rule.header.imported);
        let functions = program.functions.values().map(|it| &it.header);
        let declared = functions.chain(program.aliases.values().map(|it| &it.header));
        for header in
            declared.filter(|it| (it.private || !is_library) && !self.used.contains(&it.span))
        {
            found.push(Diagnostic::new(
                Code::Unused,
                header.span,
                format!("`{}` is never used", header.name),
            ));
        }
        let matched = program.rules.values().map(|rule| rule.pattern.top_kinds());
        let matched: Kinds = matched.filter(|kinds| *kinds != Kinds::ALL).collect();
        for (at, operator) in program.operators.values().enumerate() {
            if operator.logical && !operator.header.imported && !is_library && !matched.has(at) {
                let message = format!("no rule implements `{}`", operator.header.name);
                found.push_mut(Diagnostic::new(Code::Unused, operator.header.span, message)).fix(
                    "a logical operator needs an `implement` rule, even if it is physical too",
                );
            }
        }
        let has_volatility = program.functions.values().any(|it| it.traits.tests_volatility);
        for rule in
            program.rules.values().filter(|rule| has_volatility && rule.kind != RuleKind::Implement)
        {
            let Some(effects) =
                self.rule_effects.get(&rule.header.key).filter(|it| !it.tests_volatile)
            else {
                continue;
            };
            let mut matched = Vec::new();
            self.relations(&rule.pattern, &mut matched);
            let joins = program.kinds(|operator| operator.inputs().count() > 1);
            let moves = effects.reads_predicates
                && matched.len() > 1
                && matched.iter().any(|kinds| kinds.meets(joins));
            let (span, does) = match effects.copies_predicates {
                Some(span) => (span, "copies predicates"),
                None if moves => (rule.header.span, "moves predicates across a join"),
                None => continue,
            };
            let message =
                format!("`{}` {does} and never asks whether they are volatile", rule.header.name);
            found
                .push_mut(Diagnostic::new(Code::Volatile, span, message))
                .fix("add `require stable: !preds.any(volatile);`");
        }
        self.errors.extend(found);
    }

    fn relations(&self, pattern: &Pattern, found: &mut Vec<Kinds>) {
        if let Pattern::Node(kinds, _) = pattern
            && self
                .program
                .members(*kinds)
                .all(|operator| Some(operator.sort) == self.program.searched())
        {
            found.push(*kinds);
        }
        pattern.parts().into_iter().for_each(|part| self.relations(part, found));
    }

    /// Reports inputs and predicates that `..` hides from a rule that keeps no name for their node.
    pub(super) fn lint_dropped(&mut self, pattern: &ast::Pattern) {
        let (name, given) = match &pattern.it {
            PatternKind::Record { name, fields, .. } => (name, fields.as_slice()),
            PatternKind::Path(name, None) => (name, [].as_slice()),
            PatternKind::Or(parts) | PatternKind::List(parts) => {
                return parts.iter().for_each(|part| self.lint_dropped(part));
            }
            _ => return,
        };
        // In Weir's plan, an operand that a scalar rule leaves out changes no rows.
        let is_checked = |sort| self.program.searched().is_none_or(|searched| searched == sort);
        let operator = self.key(Space::Type, name).and_then(|key| self.program.operators.get(&key));
        let Some(operator) = operator.filter(|operator| is_checked(operator.sort)) else {
            return;
        };
        let matters = |field: &&Field| field.unordered || field.is_input(operator.sort);
        let lost = operator
            .fields
            .iter()
            .filter(matters)
            .find(|field| given.iter().all(|(name, _)| name.it != field.name));
        if let Some(field) = lost.map(|field| field.name.clone()) {
            self.error(
                Code::Dropped,
                name.span,
                format!("the `{field}` of this `{}` is dropped", name.it),
            )
            .fix(format!("use it, or write `{field}: _`"));
        }
        given.iter().for_each(|(_, part)| self.lint_dropped(part));
    }

    /// Unguarded rules of a fixpoint whose results, no smaller, are sure to be matched again.
    fn loops(&self) -> Vec<Diagnostic> {
        let repeats = |rule: &&Rule| {
            let phase = rule.phase.as_ref().and_then(|phase| self.program.phases.get(phase));
            phase.is_some_and(|phase| phase.traversal == Traversal::Fixpoint)
                && self.unguarded(rule)
                && built(&rule.alts[0].result, &rule.pattern) >= matched(&rule.pattern)
        };
        let rules: Vec<_> = self.program.rules.values().filter(repeats).collect();
        let next = |rule: &&Rule| {
            let takes = |other: &&Rule| {
                other.phase == rule.phase
                    && self.surely(&other.pattern, &rule.alts[0].result, &rule.pattern)
            };
            rules.iter().position(takes)
        };
        let next: Vec<_> = rules.iter().map(next).collect();
        let mut found = Vec::new();
        for (start, rule) in rules.iter().enumerate() {
            let path: Vec<_> =
                std::iter::successors(next[start], |&at| next[at]).take(rules.len()).collect();
            let Some(length) = path.iter().position(|&at| at == start) else { continue };
            let (code, message) = match &path[..length] {
                [] => (
                    Code::Loop,
                    format!("`{}` matches its own result, so it never stops", rule.header.name),
                ),
                others if others.iter().any(|&other| other < start) => continue,
                _ => {
                    let chain = std::iter::once(&start).chain(&path[..=length]);
                    let chain: Vec<_> = chain.map(|&at| rules[at].header.name.as_str()).collect();
                    (
                        Code::Cycle,
                        format!("these rules feed each other forever: {}", chain.join(" -> ")),
                    )
                }
            };
            found
                .push_mut(Diagnostic::new(code, rule.header.span, message))
                .fix("add a `prefer` guard that holds only while there is progress");
        }
        found
    }

    /// Whether `wanted` matches the value, whatever the variables of `source` hold.
    fn surely(&self, wanted: &Pattern, value: &Expr, source: &Pattern) -> bool {
        match (wanted.bare(), &value.kind, &value.ty) {
            (Pattern::Wild, ..) | (Pattern::Option(None), ExprKind::Option(None), _) => true,
            (Pattern::Or(arms), ..) => arms.iter().any(|arm| self.surely(arm, value, source)),
            (Pattern::Node(kinds, parts), ExprKind::Record(fields), Ty::Node(_, kind)) => {
                let holds = |(name, part): &(String, Pattern)| {
                    fields
                        .iter()
                        .any(|(field, value)| field == name && self.surely(part, value, source))
                };
                kinds.meets(*kind) && parts.iter().all(holds)
            }
            (Pattern::Variant(_, i, parts), ExprKind::Variant(_, j, args), _) => {
                i == j && parts.iter().zip(args).all(|(part, arg)| self.surely(part, arg, source))
            }
            (Pattern::Literal(a), ExprKind::Literal(b), _) => a == b,
            _ => origin(value, source)
                .is_some_and(|known| unmatched(&self.program, &[wanted], known).is_none()),
        }
    }
}

/// The part of the rule's pattern that matched a variable, or a field of one.
fn origin<'p>(value: &Expr, source: &'p Pattern) -> Option<&'p Pattern> {
    match (&value.kind, source) {
        (ExprKind::Variable(name), Pattern::Bind(bound, inner)) if name == bound => Some(inner),
        (ExprKind::Variable(_), Pattern::View(..)) => None,
        (ExprKind::Variable(_), _) => {
            source.parts().into_iter().find_map(|part| origin(value, part))
        }
        (ExprKind::Field(whole, name), _) => match origin(whole, source)?.bare() {
            Pattern::Node(_, fields) => {
                fields.iter().find(|(field, _)| field == name).map(|(_, part)| part)
            }
            _ => None,
        },
        _ => None,
    }
}

fn matched(pattern: &Pattern) -> usize {
    let parts = pattern.parts().into_iter().map(matched);
    match pattern {
        Pattern::Or(_) => parts.max().unwrap_or(0),
        _ => usize::from(matches!(pattern, Pattern::Node(..))) + parts.sum::<usize>(),
    }
}

fn built(value: &Expr, source: &Pattern) -> usize {
    match &value.kind {
        ExprKind::Record(fields) => {
            usize::from(matches!(value.ty, Ty::Node(..)))
                + fields.iter().map(|(_, value)| built(value, source)).sum::<usize>()
        }
        _ => origin(value, source).map_or(0, matched),
    }
}
