//! The code by which a rule explains itself: what a failed guard read, and where a match stopped.

use indexmap::IndexMap;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use weir_rules_dsl::ir::{Expr, ExprKind, Guard, Header, Rule, Sort, Step, Ty};

use crate::Generator;
use crate::matcher::ROOT;
use crate::pattern::Place;

/// A variable, a setting or `query`, or a field of one, as it is written.
fn path(value: &Expr) -> Option<String> {
    match &value.kind {
        ExprKind::Variable(name) | ExprKind::Setting(name) => Some(name.clone()),
        ExprKind::Call(name, args) | ExprKind::Builtin(name, args) if args.is_empty() => {
            Some(name.clone())
        }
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
    /// Only the types that are declared beside the operators have one.
    fn has_notation(&self, ty: &Ty) -> bool {
        let home = |header: &Header| {
            (header.imported, std::path::Path::new(&self.sources[header.span.file].path).parent())
        };
        !self.program.holds(ty, |part| match part {
            Ty::Tuple(parts) => parts.len() > 3,
            Ty::Named(named) => {
                let beside = self.program.operators.first().map(|(_, it)| home(&it.header));
                beside != Some(home(&self.program.types[*named].header))
            }
            _ => false,
        })
    }

    /// Code for the names and values of what an expression reads.
    pub(crate) fn values_read(&self, value: &Expr) -> TokenStream {
        let mut paths = IndexMap::new();
        find_paths(value, false, &mut paths);
        let shown = paths.iter().filter(|(_, value)| self.has_notation(&value.ty));
        let shown = shown.map(|(text, value)| (text, self.expr(value)));
        let shown = shown.map(|(text, value)| quote!((#text, rt::print(cx, #value))));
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
                if let Step::Guard(guard, None, _) = step {
                    found.push(guard);
                }
                let (Step::Let(_, value) | Step::Guard(_, _, value)) = step;
                find_guards(value, &mut found);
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
        let sort = if rule.sort == Sort::Rel { quote!(Rel) } else { quote!(Expr) };
        let ways = self.ways(&rule.pattern, &Place::root(&root, rule.kind.in_memo()));
        let tries = ways.iter().map(|way| {
            let tests = way.tests.iter().zip(&way.wants).enumerate().rev();
            tests.fold(quote!(return None;), |inner, (passed, (test, wants))| {
                let test = test.around(inner);
                quote!(miss.reach(#passed, #wants); #test)
            })
        });
        quote!({
            fn miss<'a>(node: rt::Node<'a>) -> ::core::option::Option<rt::Miss> {
                let mut miss = rt::Miss::default();
                if let rt::Node::#sort(#root) = node { #(#tries)* }
                Some(miss)
            }
            miss
        })
    }
}
