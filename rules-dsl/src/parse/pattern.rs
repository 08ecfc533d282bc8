//! Patterns.

use super::expr::precedence;
use super::{Builder, Pair, Parts, Rule};
use crate::ast::{At, Name, Pattern, PatternKind};

fn variable(name: Name) -> PatternKind {
    let span = name.span;
    PatternKind::Bind(name, Box::new(At { it: PatternKind::Wild, span }))
}

impl Builder {
    pub(super) fn pattern(&mut self, pair: Pair) -> Pattern {
        let rule = pair.as_rule();
        let span = self.span(&pair);
        if matches!(rule, Rule::signed | Rule::string | Rule::boolean) {
            return At { it: PatternKind::Literal(self.literal(pair)), span };
        }
        let mut parts = Parts::of(pair);
        let it = match rule {
            Rule::pattern | Rule::tuple_pattern if parts.0.len() == 1 => {
                return self.pattern(parts.pop());
            }
            Rule::operation => return self.operation(&mut parts, 0),
            Rule::pattern => PatternKind::Or(self.patterns(parts)),
            Rule::tuple_pattern => PatternKind::Tuple(self.patterns(parts)),
            Rule::list_pattern => PatternKind::List(self.patterns(parts)),
            Rule::rest => PatternKind::Rest,
            Rule::wildcard => PatternKind::Wild,
            _ => {
                let name = self.name(parts.pop());
                match parts.next() {
                    None if rule == Rule::name_pattern => variable(name),
                    None => PatternKind::Path(name, None),
                    Some(part) => match part.as_rule() {
                        Rule::pattern_args => {
                            PatternKind::Path(name, Some(self.patterns(Parts::of(part))))
                        }
                        Rule::pattern_fields => self.record_pattern(name, Parts::of(part)),
                        Rule::view => {
                            PatternKind::View(name, Box::new(self.pattern(Parts::of(part).pop())))
                        }
                        _ => PatternKind::Bind(name, Box::new(self.pattern(part))),
                    },
                }
            }
        };
        At { it, span }
    }

    /// `a + b` is the named pattern `+(a, b)`.
    fn operation(&mut self, parts: &mut Parts, above: u8) -> Pattern {
        let mut left = self.pattern(parts.pop());
        while let Some(operator) = parts.0.pop_front_if(|part| precedence(part.as_str()) > above) {
            let right = self.operation(parts, precedence(operator.as_str()));
            let span = left.span.to(right.span);
            left = At { it: PatternKind::Path(self.name(operator), Some(vec![left, right])), span };
        }
        left
    }

    fn patterns(&mut self, parts: Parts) -> Vec<Pattern> {
        parts.map(|part| self.pattern(part)).collect()
    }

    fn record_pattern(&mut self, name: Name, mut parts: Parts) -> PatternKind {
        let mut fields = Vec::new();
        while let Some(field) = parts.pop_if(Rule::field_pattern) {
            let mut field = Parts::of(field);
            let name = self.name(field.pop());
            let pattern = match field.next() {
                Some(pattern) => self.pattern(pattern),
                None => At { it: variable(name.clone()), span: name.span },
            };
            fields.push((name, pattern));
        }
        PatternKind::Record { name, fields, open: parts.next().is_some() }
    }
}
