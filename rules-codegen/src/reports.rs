//! The code by which a rule explains itself: what a failed guard read, and where a match stopped.

use indexmap::IndexMap;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use weir_rules_dsl::ir::{Clause, Expr, ExprKind, Guard, Rule, Step, Ty};

use crate::Generator;
use crate::matcher::ROOT;
use crate::pattern::Place;

/// The most parts of a tuple that has notation.
const LONGEST_TUPLE: usize = 6;

/// A variable, a setting or a constant, or a field of one, as it is written.
fn path(value: &Expr) -> Option<String> {
    match &value.kind {
        ExprKind::Variable(name) => Some(name.clone()),
        ExprKind::Setting(key) => key.split('#').next().map(str::to_owned),
        ExprKind::Call(key, args) if args.is_empty() => key.split('#').next().map(str::to_owned),
        ExprKind::Field(whole, name) => Some(format!("{}.{name}", path(whole)?)),
        _ => None,
    }
}

/// Finds the paths that could be read before `value` too. An arm may know more of a node's fields.
fn find_paths<'e>(value: &'e Expr, in_arm: bool, found: &mut IndexMap<String, &'e Expr>) {
    let is_field = matches!(value.kind, ExprKind::Field(..));
    if let Some(text) = path(value).filter(|_| !(in_arm && is_field)) {
        found.insert(text, value);
        return;
    }
    let mut within = IndexMap::new();
    let bound = value.binds();
    let in_arm = in_arm || matches!(value.kind, ExprKind::Match(..));
    value.parts().into_iter().for_each(|part| find_paths(part, in_arm, &mut within));
    within.retain(|text, _| text.split('.').next().is_none_or(|root| !bound.contains(&root)));
    found.extend(within);
}

fn find_guards<'e>(value: &'e Expr, found: &mut Vec<&'e Guard>) {
    if let ExprKind::Check(guard, _) = &value.kind {
        found.push(guard);
    }
    value.parts().into_iter().for_each(|part| find_guards(part, found));
}

impl Generator<'_> {
    fn has_notation(&self, ty: &Ty) -> bool {
        let is_long = |part: &Ty| matches!(part, Ty::Tuple(parts) if parts.len() > LONGEST_TUPLE);
        !self.program.nodes.is_empty() && !self.program.holds(ty, is_long)
    }

    /// Code for the names and values of what an expression reads.
    pub(crate) fn values_read(&self, value: &Expr) -> TokenStream {
        let mut paths = IndexMap::new();
        find_paths(value, false, &mut paths);
        let shown = paths.iter().filter(|(_, value)| self.has_notation(&value.ty));
        let shown = shown.map(|(text, value)| (text, self.expr(value)));
        let shown = shown.map(|(text, value)| quote!((#text, rt::print::<__Algebra>(cx, #value))));
        quote!(::std::vec![#(#shown),*])
    }

    fn guard(&self, guard: &Guard) -> TokenStream {
        let name = &guard.name.it;
        let required = guard.required;
        let source = &self.sources[guard.name.span.file];
        let file = &source.path;
        let line = source.line_of(guard.name.span.start) + 1;
        quote!(rt::Guard { name: #name, required: #required, file: #file, line: #line })
    }

    /// Reports a failed guard. It is true if the guard is being ignored.
    pub(crate) fn refuse(&self, guard: &Guard, test: &Expr) -> TokenStream {
        let guard = self.guard(guard);
        let values = self.values_read(test);
        quote!((cx.watch.is_on() && cx.watch.refuse(&#guard, &|| #values)))
    }

    /// The guards that a rule could go on without: all but those that bind.
    pub(crate) fn tests(&self) -> Vec<TokenStream> {
        let mut found = Vec::new();
        for rule in self.program.rules.values().filter(|rule| !rule.header.imported) {
            for step in rule.steps.iter().chain(rule.alts.iter().flat_map(|alt| &alt.steps)) {
                match step {
                    Step::Let(_, value) => find_guards(value, &mut found),
                    Step::Guard(guard, chain) => {
                        found.extend(chain.iter().any(|it| it.pattern.is_none()).then_some(guard));
                        Clause::values(chain).for_each(|value| find_guards(value, &mut found));
                    }
                }
            }
            rule.alts.iter().for_each(|alt| find_guards(&alt.result, &mut found));
        }
        let own = self.program.functions.values().filter(|function| !function.header.imported);
        own.flat_map(|function| &function.body).for_each(|body| find_guards(body, &mut found));
        found.into_iter().map(|guard| self.guard(guard)).collect()
    }

    /// A function that gives the furthest test of the pattern that a node fails.
    pub(crate) fn miss(&self, rule: &Rule) -> TokenStream {
        let root = format_ident!("{ROOT}");
        let variant = self.node_variant(rule.sort);
        let ways = self.ways(&rule.pattern, &Place::root(&root, rule.kind.in_memo()));
        let tries = ways.iter().map(|way| {
            let tests = way.tests.iter().zip(&way.wants).enumerate().rev();
            tests.fold(quote!(return None;), |inner, (passed, (test, wants))| {
                let test = test.around(inner);
                quote!(miss.reach(#passed, #wants); #test)
            })
        });
        quote!({
            fn miss<'a>(binder: &rt::Binder<'a, '_, __Algebra>, node: __Node<'a>) -> ::core::option::Option<rt::Miss> {
                let cx = binder.cx;
                let mut miss = rt::Miss::default();
                if let #variant(#root) = node { #(#tries)* }
                Some(miss)
            }
            miss
        })
    }
}
