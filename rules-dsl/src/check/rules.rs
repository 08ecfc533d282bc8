//! Checks one rule: its phase, attributes, pattern, body, stage and examples.

use super::Checker;
use super::names::Space;
use super::pattern::alternatives;
use crate::ast::{self, Item, Literal, Name, Outcome, RuleKind};
use crate::ir::{self, ExprKind, Header, Kinds, Pattern, Sort, Step, Ty};
use crate::{Code, Span};

impl Checker {
    pub(super) fn rule(&mut self, header: &Header, item: &Item, rule: &ast::Rule) {
        let kind = rule.kind;
        let errors = self.errors.len();
        let context = self.rule_phase(&item.name, rule);
        let mut checked = ir::Rule {
            header: header.clone(),
            kind,
            sort: Sort(0),
            phase: rule
                .phase
                .as_ref()
                .map(|phase| self.key(Space::Phase, phase).unwrap_or_default()),
            pattern: Pattern::Wild,
            bound: Vec::new(),
            when: None,
            before: Vec::new(),
            early: false,
            budget: None,
            steps: Vec::new(),
            alts: Vec::new(),
            examples: rule.examples.clone(),
        };
        item.attributes.iter().for_each(|attribute| self.rule_attribute(attribute, &mut checked));
        self.effects = Default::default();
        self.scoped(|checker| {
            if let Some((name, span, ty)) = context {
                checker.supply(&name, span, ty);
            }
            let start = checker.scope.len();
            let plan = checker.program.searched().filter(|_| kind.in_memo());
            let root = plan.map_or_else(|| checker.infer_later(), Ty::any);
            checked.pattern = checker.whole_pattern(&rule.pattern, &root, None);
            checked.bound =
                checker.scope[start..].iter().map(|it| (it.name.clone(), it.ty.clone())).collect();
            let root = match checker.program.resolve(&root) {
                root @ Ty::Node(sort, _) if checked.pattern.kinds() != Kinds::ALL => {
                    checked.sort = sort;
                    root
                }
                _ if checker.errors.len() > errors => Ty::Error,
                _ => {
                    checker.error(
                        Code::Type,
                        rule.pattern.span,
                        "a rule's pattern starts with an operator",
                    );
                    Ty::Error
                }
            };
            checker.effects.inspects = None;
            checker.rule_kind = Some(kind);
            checker.rule_body(rule, &root, &mut checked);
            checker.rule_kind = None;
        });
        let mut effects = std::mem::take(&mut self.effects);
        self.inherit(&mut effects);
        self.check_stage(&checked, &effects, rule.pattern.span);
        self.check_examples(&checked, &effects.guards);
        // A pattern with errors has wildcards in their place, and would seem to shadow others.
        if self.errors[errors..].iter().all(|error| error.code.is_lint()) {
            self.lint_dropped(&rule.pattern);
            self.rule_effects.insert(header.key.clone(), effects);
        }
        self.program.rules.insert(header.key.clone(), checked);
    }

    /// Checks the phase, and returns the context that it gives its rules.
    fn rule_phase(&mut self, name: &Name, rule: &ast::Rule) -> Option<(String, Span, Ty)> {
        let keyword = rule.kind.keyword();
        if rule.kind != RuleKind::Rewrite && self.program.searched().is_none() {
            let message =
                format!("`{keyword}` rules need Weir's search, which this plan type does not have");
            self.error(Code::Stage, name.span, message).fix("write a `rewrite` rule");
            return None;
        }
        let written = match (&rule.phase, rule.kind.in_memo()) {
            (Some(written), false) => written,
            (None, true) => return None,
            (Some(written), true) => {
                self.error(
                    Code::Stage,
                    written.span,
                    format!("`{keyword}` rules run in the search, not in a phase"),
                );
                return None;
            }
            (None, false) => {
                let fits = |phase: &&ir::Phase| {
                    phase.reruns.is_none() && phase.physical == (rule.kind == RuleKind::Post)
                };
                let phases = self.program.phases.values().filter(fits);
                let best = phases.min_by_key(|phase| phase.context.is_some());
                let example =
                    format!("`in {}`", best.map_or("simplify", |phase| &phase.header.name));
                self.error(Code::Stage, name.span, format!("`{keyword}` rules need a phase"))
                    .fix(format!("name one after the pattern, such as {example}"));
                return None;
            }
        };
        let phase = self.phase(written)?;
        let context = phase
            .context
            .as_ref()
            .map(|context| (context.name.clone(), context.span, context.ty.clone()));
        let physical = phase.physical;
        let reruns = phase.reruns.clone();
        if let Some(original) = reruns {
            self.error(
                Code::Stage,
                written.span,
                format!("`{}` only runs `{original}` again", written.it),
            )
            .fix(format!("did you mean `{original}`?"));
        } else if physical != (rule.kind == RuleKind::Post) {
            let (side, fitting) = if physical { ("after", "post") } else { ("before", "rewrite") };
            self.error(
                Code::Stage,
                written.span,
                format!("`{}` runs {side} the search, so it holds `{fitting}` rules", written.it),
            );
        }
        context
    }

    fn rule_attribute(&mut self, attribute: &ast::Attribute, rule: &mut ir::Rule) {
        match (attribute.name.it.as_str(), attribute.args.as_slice()) {
            ("when", [test]) if rule.when.is_none() => {
                rule.when = Some(self.expect(test, &Ty::Bool))
            }
            ("when", _) => {
                _ = self.error(
                    Code::Syntax,
                    attribute.name.span,
                    "a rule takes one `#[when(test)]`",
                )
            }
            ("budget", [ast::At { it: ast::ExprKind::Literal(Literal::Int(count)), .. }]) => {
                rule.budget = Some(u32::try_from(*count).unwrap_or(u32::MAX));
            }
            ("budget", _) => {
                _ = self.error(Code::Syntax, attribute.name.span, "expected `#[budget(1000)]`")
            }
            ("before", _) => {
                let later = self.attribute_names(attribute);
                rule.before.extend(later.iter().map(|name| name.it.clone()));
                self.precedes.entry(rule.header.key.clone()).or_default().extend(later);
            }
            _ => {}
        }
    }

    fn rule_body(&mut self, rule: &ast::Rule, root: &Ty, checked: &mut ir::Rule) {
        self.distinct(rule.alts.iter().filter_map(|alt| alt.name.as_ref()));
        checked.steps = self.steps(&rule.steps);
        for alt in &rule.alts {
            let alt = self.scoped(|checker| {
                let steps = checker.steps(&alt.steps);
                let result = checker.expr(&alt.result, None);
                // `input.needs(..)` alone implements a node as its input.
                let passes_through = rule.kind == RuleKind::Implement
                    && checker.program.resolve(&result.ty) == Ty::Need;
                if rule.kind == RuleKind::Implement && !passes_through {
                    checker.stage(&result.ty, true, alt.result.span);
                    if checker.keeps_an_input(&result, &checked.bound) {
                        checker.missing_needs(alt.result.span);
                    }
                }
                let result = if passes_through {
                    result
                } else {
                    checker.coerce(result, root, alt.result.span)
                };
                ir::Alt { steps, result }
            });
            let chains = checked.steps.iter().chain(&alt.steps).flat_map(|step| match step {
                Step::Guard(_, chain) => chain.as_slice(),
                Step::Let(..) => &[],
            });
            let ways = chains.flat_map(|clause| &clause.pattern).map(alternatives);
            self.limit_alternatives(ways.fold(1, usize::saturating_mul), rule.pattern.span);
            checked.alts.push(alt);
        }
    }

    /// Whether a result may be a matched node that still has one of its own inputs.
    fn keeps_an_input(&self, result: &ir::Expr, bound: &[(String, Ty)]) -> bool {
        let has_input = |replaced: &[(String, ir::Expr)]| {
            let Ty::Node(_, kinds) = self.program.resolve(&result.ty) else { return false };
            let mut inputs = self.program.members(kinds).flat_map(ir::Operator::inputs);
            inputs.any(|field| replaced.iter().all(|(name, _)| *name != field.name))
        };
        match &result.kind {
            ExprKind::Record(_) => false,
            ExprKind::Variable(name) if bound.iter().all(|(other, _)| other != name) => false,
            ExprKind::Update(_, replaced) => has_input(replaced),
            ExprKind::Block(_, last) => self.keeps_an_input(last, bound),
            ExprKind::If(_, yes, no) => {
                self.keeps_an_input(yes, bound) || self.keeps_an_input(no, bound)
            }
            ExprKind::Match(_, arms) => {
                arms.iter().any(|arm| self.keeps_an_input(&arm.value, bound))
            }
            _ => has_input(&[]),
        }
    }

    fn steps(&mut self, steps: &[ast::Step]) -> Vec<Step> {
        let step = |step: &ast::Step| match step {
            ast::Step::Let(binding) => {
                let (pattern, value) = self.binding(binding);
                Step::Let(pattern, value)
            }
            ast::Step::Guard(guard, test) => {
                self.effects.guards.push(guard.name.clone());
                Step::Guard(guard.clone(), self.clauses(test))
            }
        };
        steps.iter().map(step).collect()
    }

    /// Reports a node of a type that cannot be physical, or cannot be logical.
    fn stage(&mut self, ty: &Ty, physical: bool, span: Span) {
        let Ty::Node(sort, kinds) = self.program.resolve(ty) else { return };
        if Some(sort) != self.program.searched() {
            return;
        }
        let fitting = self
            .program
            .kinds(|operator| if physical { operator.physical } else { operator.logical });
        let reported = self
            .errors
            .last()
            .is_some_and(|error| error.code == Code::Stage && error.span.start == span.start);
        if let Some(operator) =
            self.program.members(kinds).next().filter(|_| !kinds.meets(fitting) && !reported)
        {
            let (is, wanted) =
                if physical { ("logical", "physical") } else { ("physical", "logical") };
            let message = format!(
                "`{}` is a {is} operator, and a {wanted} one belongs here",
                operator.header.name
            );
            self.errors.push(crate::Diagnostic::new(Code::Stage, span, message));
        }
    }

    fn check_stage(&mut self, rule: &ir::Rule, effects: &super::Effects, pattern: Span) {
        let Some(sort) = self.program.searched() else { return };
        let mut open = vec![&rule.pattern];
        while let Some(part) = open.pop() {
            if let Pattern::Node(kinds, _) = part
                && self.program.members(*kinds).all(|operator| operator.sort == sort)
            {
                self.stage(&Ty::Node(sort, *kinds), rule.kind == RuleKind::Post, pattern);
            }
            open.extend(part.parts());
        }
        let physical = matches!(rule.kind, RuleKind::Implement | RuleKind::Post);
        for &(kinds, span) in &effects.builds {
            for index in (0..self.program.operators.len()).filter(|index| kinds.has(*index)) {
                self.stage(&Ty::Node(sort, Kinds::one(index)), physical, span);
            }
            let through_call =
                kinds != Kinds::NONE && effects.calls.iter().any(|call| call.span == span);
            if rule.kind == RuleKind::Implement
                && through_call
                && self.errors.last().is_none_or(|error| error.span != span)
            {
                self.error(
                    Code::Needs,
                    span,
                    "an `implement` rule builds its operators itself, with `needs` on their inputs",
                );
            }
        }
        if let Some(span) = effects.inspects.filter(|_| rule.kind.in_memo()) {
            self.error(
                Code::Opaque,
                span,
                "in the memo an input is a whole group, so its operator is not known here",
            )
            .fix("match it in the rule's pattern");
        }
    }

    fn check_examples(&mut self, rule: &ir::Rule, guards: &[Name]) {
        let last =
            rule.examples.last().map_or(rule.header.extent, |example| example.extent).after();
        let mut shown = Vec::new();
        for example in &rule.examples {
            let Outcome::Stops(name) = &example.outcome else { continue };
            match guards.iter().find(|guard| guard.it == name.it) {
                Some(guard) => self.refer(name.span, guard.span, Some(Ty::Bool)),
                None => self.unknown(
                    "guard in this rule named",
                    name,
                    guards.iter().map(|guard| guard.it.clone()).collect(),
                ),
            }
            shown.push(&name.it);
        }
        if shown.len() == rule.examples.len() {
            self.error(
                Code::Unused,
                rule.header.span,
                format!("`{}` has no example", rule.header.name),
            )
            .fix("add `example \"before\" => \"after\";` under it")
            .edit(last, "\nexample \"\" => \"\";");
        }
        let own = |guard: &&Name| {
            guard.span.file == rule.header.span.file
                && rule.header.extent.range().contains(&guard.span.start)
        };
        for guard in guards.iter().filter(own).filter(|guard| !shown.contains(&&guard.it)) {
            self.error(
                Code::Unused,
                guard.span,
                format!("no example is stopped by `{}`", guard.it),
            )
            .fix(format!("add `example \"..\" => stops({});`", guard.it))
            .edit(last, format!("\nexample \"\" => stops({});", guard.it));
        }
    }
}
