//! Whether a rule's result is sure to differ from the node that it matched.

use crate::ir::{Clause, Expr, ExprKind, Pattern, Rule, Step, Ty};

/// False where that is not known.
pub(super) fn surely_changes(rule: &Rule, result: &Expr) -> bool {
    let steps = rule.steps.iter().chain(rule.alts.iter().flat_map(|alt| &alt.steps));
    let rebound = steps.flat_map(|step| match step {
        Step::Let(pattern, _) => pattern.variables(),
        Step::Guard(_, chain) => Clause::variables(chain),
    });
    differs(result, &rule.pattern, &rebound.collect::<Vec<_>>())
}

/// Whether a value is never the one that a pattern matched. The `rebound` names are not the pattern's.
fn differs(value: &Expr, pattern: &Pattern, rebound: &[&str]) -> bool {
    let within = [rebound, &value.binds()].concat();
    let is_matched =
        |name: &String, by: &Pattern| !rebound.contains(&name.as_str()) && binds(by, name);
    match (&value.kind, pattern.bare()) {
        (_, Pattern::Or(arms)) => arms.iter().all(|arm| differs(value, arm, rebound)),
        (ExprKind::Block(_, result), _) => differs(result, pattern, &within),
        (ExprKind::If(_, yes, no), _) => {
            differs(yes, pattern, &within) && differs(no, pattern, rebound)
        }
        (ExprKind::Match(_, arms), _) => {
            arms.iter().all(|arm| differs(&arm.value, pattern, &within))
        }
        (_, Pattern::Node(kinds, _)) if matches!(value.ty, Ty::Node(_, own) if !own.meets(*kinds)) => {
            true
        }
        // A part is smaller than the whole.
        (ExprKind::Variable(name), bare) => is_matched(name, bare),
        (ExprKind::Field(whole, _), _) => {
            matches!(&whole.kind, ExprKind::Variable(name) if is_matched(name, pattern))
        }
        (ExprKind::Record(fields), Pattern::Node(_, parts)) => parts.iter().any(|(name, part)| {
            fields.iter().any(|(field, value)| field == name && differs(value, part, rebound))
        }),
        (ExprKind::Literal(a), Pattern::Literal(b)) => a != b,
        (ExprKind::Variant(_, a, _), Pattern::Variant(_, b, _)) => a != b,
        (ExprKind::Option(a), Pattern::Option(b)) => a.is_some() != b.is_some(),
        _ => false,
    }
}

/// Whether a variable is bound to the value or a part of it, and not to something computed from one.
fn binds(pattern: &Pattern, name: &str) -> bool {
    match pattern {
        Pattern::Bind(own, _) if own == name => true,
        Pattern::View(..) => false,
        _ => pattern.parts().into_iter().any(|part| binds(part, name)),
    }
}
