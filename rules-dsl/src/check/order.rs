//! The order in which rules are tried, and rules that an earlier one hides.

use indexmap::IndexMap;

use super::Checker;
use super::coverage::{overlap, unmatched};
use super::names::Space;
use super::progress::surely_changes;
use crate::ir::{Kinds, Rule, Step};
use crate::{Code, Diagnostic};

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Placed,
}

impl Checker {
    pub(super) fn order_rules(&mut self) {
        let earlier = self.precedences();
        let mut visits = vec![Visit::New; earlier.len()];
        let mut order = Vec::new();
        for start in 0..earlier.len() {
            let mut stack = vec![(start, 0)];
            while let Some((rule, next)) =
                stack.pop().filter(|(rule, _)| visits[*rule] != Visit::Placed)
            {
                visits[rule] = Visit::Open;
                let Some(&first) = earlier[rule].get(next) else {
                    visits[rule] = Visit::Placed;
                    order.push(rule);
                    continue;
                };
                stack.push((rule, next + 1));
                match visits[first] {
                    Visit::New => stack.push((first, 0)),
                    Visit::Open => self.report_circle(
                        stack.iter().map(|(rule, _)| *rule).skip_while(|it| *it != first),
                    ),
                    Visit::Placed => {}
                }
            }
        }
        // A rule that must precede an early one is early too.
        for &rule in order.iter().rev() {
            if self.program.rules[rule].early || self.program.rules[rule].header.imported {
                earlier[rule].iter().for_each(|&first| {
                    self.program.rules[first].early |= !self.program.rules[first].header.imported
                });
            }
        }
        order.sort_by_key(|&rule| {
            (!self.program.rules[rule].early, !self.program.rules[rule].header.imported)
        });
        self.compare_rules(&order, &earlier);
        let mut rules: Vec<_> = self.program.rules.drain(..).map(Some).collect();
        self.program.rules = order.iter().filter_map(|&rule| rules[rule].take()).collect();
    }

    /// For each rule, those that must come before it: the one above it in its file and phase, and
    /// those that name it in `#[before]`.
    fn precedences(&mut self) -> Vec<Vec<usize>> {
        let mut earlier = vec![Vec::new(); self.program.rules.len()];
        let mut last = IndexMap::new();
        for index in 0..earlier.len() {
            let rule = &self.program.rules[index];
            let phase = rule.phase.clone();
            earlier[index]
                .extend(last.insert((rule.header.span.file, phase.clone(), rule.sort), index));
            for name in self.precedes.remove(&rule.header.key).unwrap_or_default() {
                // A rule that has the name of a built-in one may still ask to come before that.
                let own = &self.program.rules[index].header.key;
                let meanings = self.meanings(Space::Rule, &name);
                let meant = meanings.iter().find(|it| it.key != *own).or(meanings.first());
                match meant.and_then(|header| self.program.rules.get_full(&header.key)) {
                    None => self.unknown_in(Space::Rule, "rule", &name),
                    Some((_, _, later)) if later.phase != phase || phase.is_none() => {
                        self.error(
                            Code::Order,
                            name.span,
                            format!("`{}` is not in this rule's phase", name.it),
                        );
                    }
                    Some((later, _, rule)) => {
                        earlier[later].push(index);
                        self.refer(name.span, rule.header.span, None);
                    }
                }
            }
        }
        earlier
    }

    fn report_circle(&mut self, circle: impl Iterator<Item = usize>) {
        let mut rules: Vec<_> = circle.map(|rule| &self.program.rules[rule]).collect();
        rules.reverse();
        let chain: Vec<_> =
            rules.iter().chain(&rules[..1]).map(|rule| rule.header.name.as_str()).collect();
        let culprit = rules.iter().find(|rule| !rule.before.is_empty()).unwrap_or(&rules[0]);
        let message = format!("these rules are ordered in a circle: {}", chain.join(" -> "));
        self.error(Code::Order, culprit.header.span, message)
            .fix("rules of one file are tried from the top");
    }

    /// Whether a rule fires on everything that its pattern matches.
    pub(super) fn unguarded(&self, rule: &Rule) -> bool {
        let open = |steps: &[Step]| steps.iter().all(|step| matches!(step, Step::Let(..)));
        rule.when.is_none()
            && rule.budget.is_none()
            && open(&rule.steps)
            && rule.alts.iter().any(|alt| open(&alt.steps))
            && self
                .rule_effects
                .get(&rule.header.key)
                .is_some_and(|effects| effects.guards.is_empty())
    }

    fn compare_rules(&mut self, order: &[usize], earlier: &[Vec<usize>]) {
        let mut certain: IndexMap<_, Vec<(Kinds, usize)>> = IndexMap::new();
        let mut found = Vec::new();
        for &index in order {
            let rule = &self.program.rules[index];
            let Some(phase) =
                rule.phase.as_ref().filter(|_| self.rule_effects.contains_key(&rule.header.key))
            else {
                continue;
            };
            let rivals = certain.entry(phase).or_default();
            let kinds = rule.pattern.kinds();
            let unguarded = self.unguarded(rule);
            for &(_, first) in rivals.iter().filter(|(others, _)| others.meets(kinds)) {
                let rival = &self.program.rules[first];
                if rule.header.imported || !overlap(&rival.pattern, &rule.pattern) {
                    continue;
                }
                let name = &rule.header.name;
                let other = &rival.header.name;
                let span = rule.header.span;
                // A rule that gives back its node has not fired, and the next is tried.
                let is_hidden = unmatched(&self.program, &[&rival.pattern], &rule.pattern)
                    .is_none()
                    && rival.alts.iter().all(|alt| surely_changes(rival, &alt.result));
                // A built-in rule that is added later must not stop a crate from compiling.
                let (code, message) = if is_hidden && !rival.header.imported {
                    (
                        Code::Shadowed,
                        format!(
                            "`{name}` never fires: `{other}` comes first and matches all that it does"
                        ),
                    )
                } else if is_hidden {
                    (
                        Code::Overlap,
                        format!(
                            "`{name}` never fires: the built-in `{other}` comes first and matches all that it does"
                        ),
                    )
                } else if unguarded
                    && rival.header.span.file != span.file
                    && !follows(index, first, earlier)
                {
                    (
                        Code::Overlap,
                        format!(
                            "`{name}` and `{other}` can match the same node, and nothing orders them"
                        ),
                    )
                } else {
                    continue;
                };
                let error = found.push_mut(Diagnostic::new(code, span, message));
                if rival.header.span.file == span.file {
                    error.fix("move it up");
                } else {
                    let attribute = format!("#[before({other})]");
                    error
                        .fix(format!("add `{attribute}`"))
                        .edit(rule.header.extent.before(), attribute + "\n");
                }
                break;
            }
            rivals.extend(unguarded.then_some((kinds, index)));
        }
        self.errors.extend(found);
    }
}

fn follows(rule: usize, first: usize, earlier: &[Vec<usize>]) -> bool {
    let mut open = vec![rule];
    let mut seen = std::collections::HashSet::new();
    while let Some(rule) = open.pop() {
        open.extend(earlier[rule].iter().filter(|&&it| seen.insert(it)));
    }
    seen.contains(&first)
}
