//! Runs one phase of tree rules.

use indexmap::IndexSet;
use weir_plan::runtime::{Carried, RuleInfo, Stage, Traversal};
use weir_plan::{Cx, Expr, Rel, Type};

use crate::active::ActiveRules;
use crate::registry::Phase;
use crate::{Error, deeper};

/// Firings that a phase may use: far more than rules that make progress need.
const BASE_FUEL: u64 = 50_000;
const FUEL_PER_NODE: u64 = 500;
const FUEL_PER_EXPR: u64 = 20;
/// The last firings before the fuel runs out show which rules loop.
const WITNESSES: u64 = 200;

struct Rewriter<'a, 'c, 'r> {
    cx: &'c Cx<'a>,
    rules: &'r mut ActiveRules<'a, 'c>,
    phase: &'r Phase,
    scalars: bool,
    fuel: u64,
    looping: IndexSet<&'static str>,
    error: Option<Error>,
}

pub(crate) fn run<'a>(
    rules: &mut ActiveRules<'a, '_>,
    phase: &Phase,
    plan: Rel<'a>,
) -> Result<Rel<'a>, Error> {
    rules.begin(Stage::Phase(phase.info.name));
    if rules.cx.evaluator.is_interrupted() {
        return Err(Error::Interrupted);
    } else if !rules.any_on(phase) {
        return Ok(plan);
    }
    let cx = rules.cx;
    let scalars = phase.matchers.has_scalar_rules();
    let fuel = BASE_FUEL
        + FUEL_PER_NODE * u64::from(plan.size())
        + FUEL_PER_EXPR * rules.cx.expr_count() as u64;
    let mut rewriter =
        Rewriter { cx, rules, phase, scalars, fuel, looping: IndexSet::new(), error: None };
    let result = match phase.info.traversal {
        Traversal::Fixpoint => rewriter.settle(plan),
        _ => rewriter.visit(
            plan,
            phase.info.context.map_or(Carried::Nothing, |context| (context.start)(cx, plan)),
        ),
    };
    rewriter.error.map_or(Ok(result), Err)
}

impl<'a> Rewriter<'a, '_, '_> {
    /// Accounts for a firing. False once the phase has failed.
    fn admit(&mut self, rule: &'static RuleInfo, problem: Option<String>) -> bool {
        self.fuel = self.fuel.saturating_sub(1);
        if self.fuel < WITNESSES {
            self.looping.insert(rule.name);
        }
        if self.cx.evaluator.is_interrupted() {
            self.error = Some(Error::Interrupted);
        } else if let Some(problem) = problem {
            self.error.get_or_insert(Error::Unsound { rule: rule.name, problem });
        } else if self.fuel == 0 && self.error.is_none() {
            let rules = self.looping.iter().copied().collect::<Vec<_>>().join(", ");
            self.error = Some(Error::Looping { phase: self.phase.info.name, rules });
        }
        self.error.is_none()
    }

    fn fire(&mut self, rel: Rel<'a>, context: Carried<'a>) -> Option<Rel<'a>> {
        let (rule, result) = self.rules.on_rel(self.phase, context, rel)?;
        let cx = self.cx;
        let stray = result
            .outer()
            .minus(cx, rel.outer())
            .iter()
            .find(|col| cx.column_type(*col) != Type::Token);
        let problem =
            stray.map(|col| format!("reads `{}`, which no input gives", cx.column_name(col)));
        share_estimates(result, rel);
        self.admit(rule, problem).then_some(result)
    }

    fn fire_on_scalar(&mut self, expr: Expr<'a>, context: Carried<'a>) -> Option<Expr<'a>> {
        let (rule, result) = self.rules.on_expr(self.phase, context, expr)?;
        let retyped = result.ty() != expr.ty() && result.ty() != Type::Null;
        self.admit(rule, retyped.then(|| format!("is a {:?}, not a {:?}", result.ty(), expr.ty())))
            .then_some(result)
    }

    fn settle(&mut self, mut rel: Rel<'a>) -> Rel<'a> {
        let cx = self.cx;
        let bit = self.phase.bit;
        while rel.settled().get() & bit == 0 && self.error.is_none() {
            let before = rel;
            rel = deeper(|| rel.map_inputs(cx, |input| self.settle(input)));
            if self.scalars {
                rel = rel.map_exprs(cx, |expr| self.settle_scalar(expr));
            }
            share_estimates(rel, before);
            self.rules.note(|trace| trace.rebuilt(before, rel));
            let Some(result) = self.fire(rel, Carried::Nothing) else { break };
            rel = result;
        }
        rel.settled().update(|bits| bits | bit);
        rel
    }

    fn settle_scalar(&mut self, mut expr: Expr<'a>) -> Expr<'a> {
        let cx = self.cx;
        let bit = self.phase.bit;
        while expr.settled().get() & bit == 0 && self.error.is_none() {
            expr = deeper(|| expr.map_inputs(cx, |input| self.settle_scalar(input)));
            let Some(result) = self.fire_on_scalar(expr, Carried::Nothing) else { break };
            expr = result;
        }
        expr.settled().update(|bits| bits | bit);
        expr
    }

    fn visit(&mut self, original: Rel<'a>, context: Carried<'a>) -> Rel<'a> {
        if self.error.is_some() {
            return original;
        }
        let cx = self.cx;
        let down = self.phase.info.traversal == Traversal::Down;
        let node = if down { self.fire(original, context).unwrap_or(original) } else { original };
        let mut parent = node;
        let mut position = 0;
        let mut rel = node.map_inputs(cx, |input| {
            let step = self.phase.info.context.map(|context| context.step);
            let result = deeper(|| {
                self.visit(
                    input,
                    step.map_or(context, |step| step(cx, context, parent, input, position)),
                )
            });
            // Of two inputs, the second sees what is left of the first: a CTE's pruned readers.
            if down && step.is_some() && position == 0 && node.inputs().len() == 2 {
                let mut first = Some(result);
                parent = node.map_inputs(cx, |other| first.take().unwrap_or(other));
            }
            position += 1;
            result
        });
        if self.scalars {
            rel = rel.map_exprs(cx, |expr| self.visit_scalar(expr, context));
        }
        share_estimates(rel, node);
        self.rules.note(|trace| trace.rebuilt(node, rel));
        if down { rel } else { self.fire(rel, context).unwrap_or(rel) }
    }

    fn visit_scalar(&mut self, expr: Expr<'a>, context: Carried<'a>) -> Expr<'a> {
        let cx = self.cx;
        let down = self.phase.info.traversal == Traversal::Down;
        let expr = if down { self.fire_on_scalar(expr, context).unwrap_or(expr) } else { expr };
        let expr = deeper(|| expr.map_inputs(cx, |input| self.visit_scalar(input, context)));
        if down { expr } else { self.fire_on_scalar(expr, context).unwrap_or(expr) }
    }
}

/// Keeps the search's estimates on a physical node that a post-rule rebuilt, and on those below it.
fn share_estimates<'a>(new: Rel<'a>, old: Rel<'a>) {
    if new == old || !old.has_borrowed_estimates() || new.has_borrowed_estimates() {
        return;
    }
    new.estimate_as(old);
    match new.inputs() {
        inputs if new.op().name() == old.op().name() => {
            inputs.iter().zip(old.inputs()).for_each(|(new, old)| share_estimates(*new, *old))
        }
        [wrapped] => share_estimates(*wrapped, old),
        _ => {}
    }
}
