//! Merges the tests of many rules into one decision tree, so that a shared prefix runs once.

use std::collections::HashSet;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use weir_rules_dsl::ir::Rule;

use crate::Generator;
use crate::pattern::{Place, Test};
use crate::rules::function_name;

pub(crate) const ROOT: &str = "__node";
/// From this many tests that only the rules' order repeats, screening saves more than it costs.
const REPEATS_WORTH_SCREENING: usize = 8;

enum Branch {
    Try(TokenStream),
    Test {
        test: Test,
        key: Key,
        then: Vec<Branch>,
    },
    /// Ways that search the same list. Each must try all elements before the next tries any, so
    /// one shared search first finds out whether any can match.
    Search {
        key: Key,
        ways: Vec<(Vec<Test>, TokenStream)>,
    },
}

/// A test as text, to compare: the subject if it is a case, and the rest.
#[derive(PartialEq, Eq, Hash)]
struct Key(Option<String>, String);

/// `ordered` is false where it matters only whether some leaf is reached.
fn insert(branches: &mut Vec<Branch>, tests: &[Test], leaf: TokenStream, ordered: bool) {
    let Some((test, rest)) = tests.split_first() else { return branches.push(Branch::Try(leaf)) };
    let key = match test {
        Test::Case { subject, shape } => Key(Some(subject.to_string()), shape.to_string()),
        Test::If(test) | Test::Each { header: test, .. } => Key(None, test.to_string()),
    };
    // Joining an earlier branch keeps the rules' order only past branches that cannot match too.
    for branch in branches.iter_mut().rev() {
        match branch {
            Branch::Test { key: other, then, .. } if *other == key => {
                return insert(then, rest, leaf, ordered);
            }
            Branch::Search { key: other, ways } if *other == key => {
                return ways.push((tests.to_vec(), leaf));
            }
            Branch::Test { key: other, .. } if key.0.is_some() && other.0 == key.0 => {}
            _ if !ordered => {}
            _ => break,
        }
    }
    if ordered && matches!(test, Test::Each { searches: true, .. }) {
        return branches.push(Branch::Search { key, ways: vec![(tests.to_vec(), leaf)] });
    }
    let mut then = Vec::new();
    insert(&mut then, rest, leaf, ordered);
    branches.push(Branch::Test { test: test.clone(), key, then });
}

/// The tests on the way to each leaf.
fn paths(branches: &[Branch]) -> Vec<Vec<Test>> {
    let of = |branch: &Branch| match branch {
        Branch::Try(_) => vec![Vec::new()],
        Branch::Search { ways, .. } => ways.iter().map(|(tests, _)| tests.clone()).collect(),
        Branch::Test { test, then, .. } => {
            paths(then).into_iter().map(|rest| [vec![test.clone()], rest].concat()).collect()
        }
    };
    branches.iter().flat_map(of).collect()
}

/// Runs `in_order` only if some leaf can be reached, which a fully merged tree finds out.
fn screened(branches: &[Branch], in_order: TokenStream) -> TokenStream {
    let mut merged = Vec::new();
    for tests in paths(branches) {
        insert(&mut merged, &tests, quote!(break 'found true;), false);
    }
    let merged = emit(&merged);
    quote!(if 'found: { #merged false } { #in_order })
}

fn repeated_tests(branches: &[Branch]) -> usize {
    let mut seen = HashSet::new();
    let repeats = branches.iter().filter(|branch| match branch {
        Branch::Test { key, .. } | Branch::Search { key, .. } => !seen.insert(key),
        Branch::Try(_) => false,
    });
    repeats.count()
}

fn emit(branches: &[Branch]) -> TokenStream {
    let same_subject = |a: &Branch, b: &Branch| matches!((a, b), (Branch::Test { key: a, .. }, Branch::Test { key: b, .. }) if a.0.is_some() && a.0 == b.0);
    let arm = |branch: &Branch| {
        let Branch::Test { test: Test::Case { shape, .. }, then, .. } = branch else { return None };
        let then = emit(then);
        Some(quote!(#shape => { #then }))
    };
    let run = |run: &[Branch]| match &run[0] {
        Branch::Try(leaf) => leaf.clone(),
        Branch::Search { ways, .. } => {
            let in_turn = ways.iter().map(|(tests, leaf)| {
                tests.iter().rev().fold(leaf.clone(), |inner, test| test.around(inner))
            });
            if ways.len() == 1 { in_turn.collect() } else { screened(run, in_turn.collect()) }
        }
        Branch::Test { test: Test::Case { subject, .. }, .. } if run.len() > 1 => {
            let arms = run.iter().filter_map(arm);
            quote!(match #subject { #(#arms)* _ => {} })
        }
        Branch::Test { test, then, .. } => test.around(emit(then)),
    };
    let in_order = branches.chunk_by(same_subject).map(run).collect();
    let always_tries = branches.iter().any(|branch| matches!(branch, Branch::Try(_)));
    if always_tries || repeated_tests(branches) < REPEATS_WORTH_SCREENING {
        in_order
    } else {
        screened(branches, in_order)
    }
}

impl Generator<'_> {
    /// A function that tries the rules, which are of one sort, in order on a node.
    pub(crate) fn matcher(&self, name: &Ident, rules: &[(usize, &Rule)]) -> TokenStream {
        let root = format_ident!("{ROOT}");
        let mut tree = Vec::new();
        for (id, rule) in rules {
            for way in self.ways(&rule.pattern, &Place::root(&root, rule.kind.in_memo())) {
                let value = |name| {
                    way.bindings.iter().find(|(bound, _)| bound == name).map(|(_, value)| value)
                };
                let function = function_name(rule);
                let args = rule.bound.iter().map(|(name, _)| value(name));
                let leaf = quote! {
                    if binder.enabled(#id) {
                        if let Some(result) = #function(binder, #root, #(#args),*) { return Some(result.into()); }
                    }
                };
                insert(&mut tree, &way.tests, leaf, true);
            }
        }
        let variant = self.node_variant(rules[0].1.sort);
        let body = emit(&tree);
        quote! {
            fn #name<'a>(binder: &mut rt::Binder<'a, '_, __Algebra>, node: __Node<'a>) -> ::core::option::Option<__Node<'a>> {
                let cx = binder.cx;
                if let #variant(#root) = node { #body }
                None
            }
        }
    }
}
