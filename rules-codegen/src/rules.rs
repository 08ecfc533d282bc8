//! Rule bodies, and the rule set that lists them.

use indexmap::IndexMap;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use weir_rules_dsl::ir::{
    Clause, Context, Guard, Outcome, Phase, Rule, RuleKind, Setting, Sort, Step, Ty,
};

use crate::Generator;
use crate::functions::carrier;
use crate::matcher::ROOT;
use crate::names::{ident, literal, optional};

pub(crate) fn function_name(rule: &Rule) -> Ident {
    format_ident!("__rule_{}", rule.header.symbol)
}

fn setting_info(setting: &Setting) -> TokenStream {
    let Setting { header, choices, .. } = setting;
    let (name, key, docs) = (&header.name, &header.key, &header.docs);
    let default = literal(&setting.default);
    let default = match setting.ty {
        Ty::Bool => quote!(Bool(#default)),
        Ty::Int => quote!(Int(#default)),
        Ty::Float => quote!(Float(#default)),
        _ => quote!(Str(::std::borrow::Cow::Borrowed(#default))),
    };
    quote!(rt::SettingInfo {
        name: #name, key: #key, docs: #docs, default: rt::Setting::#default, choices: &[#(#choices),*],
    })
}

fn stage(rule: &Rule) -> TokenStream {
    match (&rule.phase, rule.kind) {
        (Some(phase), _) => quote!(rt::Stage::Phase(#phase)),
        (None, RuleKind::Transform) => quote!(rt::Stage::Transform),
        (None, _) => quote!(rt::Stage::Implement),
    }
}

impl Generator<'_> {
    pub(crate) fn rule_set(&self, folder: &str) -> TokenStream {
        let rules: Vec<_> =
            self.program.rules.values().filter(|rule| !rule.header.imported).enumerate().collect();
        let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
        for &(id, rule) in &rules {
            groups
                .entry((&rule.phase, rule.kind, rule.early, rule.sort))
                .or_default()
                .push((id, rule));
        }
        let names: Vec<_> = (0..groups.len()).map(|i| format_ident!("__matcher{i}")).collect();
        let matchers = groups.values().zip(&names).map(|(group, name)| self.matcher(name, group));
        let entries = groups.values().zip(&names).map(|(group, name)| {
            let stage = stage(group[0].1);
            let early = group[0].1.early;
            let kind = group[0].1.sort.0;
            let tops = group.iter().fold(0, |all, (_, rule)| all | rule.pattern.top_kinds().folded());
            quote!(rt::MatcherInfo { tops: #tops, kind: #kind, stage: #stage, early: #early, run: #name })
        });
        let bodies = rules.iter().map(|&(id, rule)| self.rule_function(id, rule));
        let infos = rules.iter().map(|(_, rule)| self.rule_info(rule));
        let own_phases = || self.program.phases.values().filter(|it| !it.header.imported);
        let phases = own_phases().map(|it| self.phase_info(it));
        let carriers = own_phases().filter_map(|phase| {
            let name = ident(&format!("__With_{}", phase.header.symbol));
            Some(carrier(&quote!(#name), &self.ty(&phase.context.as_ref()?.ty)))
        });
        let settings =
            self.program.settings.values().filter(|it| !it.header.imported).map(setting_info);
        let operators = self.added_infos();
        let guards = self.tests();
        quote! {
            #(#carriers)* #(#matchers)* #(#bodies)*
            /// The rules of this crate.
            pub static RULES: rt::RuleSet<__Algebra> = rt::RuleSet {
                rules: &[#(#infos),*],
                matchers: &[#(#entries),*],
                phases: &[#(#phases),*],
                settings: &[#(#settings),*],
                guards: &[#(#guards),*],
                operators: &[#(#operators),*],
                sources: __SOURCES,
                folder: if cfg!(debug_assertions) { #folder } else { "" },
            };
        }
    }

    pub(crate) fn rule_function(&self, id: usize, rule: &Rule) -> TokenStream {
        let name = function_name(rule);
        let root = format_ident!("{ROOT}");
        let node = self.ty(&Ty::any(rule.sort));
        let params = rule
            .bound
            .iter()
            .map(|(name, ty)| (ident(name), self.ty(ty)))
            .map(|(name, ty)| quote!(#name: #ty));
        let context = rule.phase.as_ref().and_then(|phase| {
            let phase = &self.program.phases[phase];
            let is_seen =
                |context: &&Context| rule.bound.iter().all(|(name, _)| *name != context.name);
            let name = ident(&phase.context.as_ref().filter(is_seen)?.name);
            let carrier = self.prefixed_path("__With_", &phase.header);
            Some(quote!(let #name = binder.context.get::<#carrier<'a>>()?.0;))
        });
        let alts = rule.alts.iter().map(|alt| {
            let result = self.expr(&alt.result);
            let finish = if rule.kind.in_memo() {
                quote!(binder.offer(#id, #result.into());)
            } else {
                quote!(let __result = #result; if __result != #root { binder.fire(#id); return Some(__result); })
            };
            let body = self.steps(&alt.steps, finish);
            quote!({ #body })
        });
        let text = &rule.header.key;
        let body = self.steps(&rule.steps, alts.collect());
        quote! {
            fn #name<'a>(binder: &mut rt::Binder<'a, '_, __Algebra>, #root: #node, #(#params),*) -> ::core::option::Option<#node> {
                let cx = binder.cx;
                binder.attempt(#text, |binder| { #context #body None })
            }
        }
    }

    fn steps(&self, steps: &[Step], finish: TokenStream) -> TokenStream {
        steps.iter().rev().fold(finish, |rest, step| match step {
            Step::Let(pattern, value) => {
                let binding = self.binding(pattern, self.expr(value));
                quote!(#binding #rest)
            }
            Step::Guard(guard, chain) => {
                chain.iter().rev().fold(rest, |rest, clause| self.guarded(guard, clause, rest))
            }
        })
    }

    /// A guard that is being ignored lets a failed test pass, but cannot bind what is not there.
    fn guarded(&self, guard: &Guard, clause: &Clause, rest: TokenStream) -> TokenStream {
        let (value, refuse) = (self.expr(&clause.value), self.refuse(guard, &clause.value));
        match &clause.pattern {
            None => quote!(if (#value) || #refuse { #rest }),
            Some(pattern) => {
                let found = self.on_match(pattern, &quote!(__matched = true; #rest));
                quote!(let __value = #value; let mut __matched = false; #found if !__matched { _ = #refuse; })
            }
        }
    }

    fn rule_info(&self, rule: &Rule) -> TokenStream {
        let (name, key) = (&rule.header.name, &rule.header.key);
        let stage = stage(rule);
        let source = &self.sources[rule.header.span.file];
        let file = &source.path;
        let line = source.line_of(rule.header.span.start) + 1;
        let when = optional(rule.when.as_ref().map(|test| {
            let test = self.expr(test);
            quote!({ fn when<'a>(binder: &rt::Binder<'a, '_, __Algebra>) -> bool { let cx = binder.cx; #test } when })
        }));
        let reads = rule.when.as_ref().map_or(quote!(::std::vec![]), |test| self.values_read(test));
        let budget = rule.budget.unwrap_or(u32::MAX);
        let miss = self.miss(rule);
        let examples = rule.examples.iter().map(|example| {
            let before = &example.before.it;
            let line = source.line_of(example.before.span.start) + 1;
            let outcome = match &example.outcome {
                Outcome::Gives(after) => {
                    let text = &after.it;
                    let start = after.span.start;
                    let end = after.span.end;
                    quote!(Gives { text: #text, bytes: #start..#end })
                }
                Outcome::Stops(guard) => {
                    let guard = &guard.it;
                    quote!(Stops(#guard))
                }
            };
            quote!(rt::Example { line: #line, before: #before, outcome: rt::Outcome::#outcome })
        });
        quote! {
            rt::RuleInfo {
                name: #name, key: #key, stage: #stage, file: #file, line: #line, when: #when, miss: #miss, budget: #budget,
                when_reads: { fn reads<'a>(binder: &rt::Binder<'a, '_, __Algebra>) -> rt::Values { let cx = binder.cx; #reads } reads },
                examples: &[#(#examples),*],
            }
        }
    }

    fn phase_info(&self, phase: &Phase) -> TokenStream {
        let name = &phase.header.key;
        let after = optional(phase.after.as_ref());
        let reruns = optional(phase.reruns.as_ref());
        let traversal = format_ident!("{}", format!("{:?}", phase.traversal));
        let context =
            optional(phase.context.as_ref().map(|context| self.context_info(phase, context)));
        quote!(rt::PhaseInfo {
            name: #name, after: #after, traversal: rt::Traversal::#traversal, reruns: #reruns, context: #context,
        })
    }

    fn context_info(&self, phase: &Phase, context: &Context) -> TokenStream {
        let name = ident(&context.name);
        let carrier = self.prefixed_path("__With_", &phase.header);
        let variant = self.node_variant(Sort(0));
        let [start, step] = [&context.start, &context.step].map(|value| {
            let value = self.expr(value);
            quote!(Some(rt::Carried::new(cx, #carrier(#value, ::core::marker::PhantomData))))
        });
        let binder = quote!(&rt::Binder<'a, '_, __Algebra>);
        let carried = quote!(::core::option::Option<rt::Carried<'a>>);
        quote! {{
            fn __start<'a>(binder: #binder, root: __Node<'a>) -> #carried {
                let (cx, #variant(root)) = (binder.cx, root) else { return None };
                #start
            }
            fn __step<'a>(binder: #binder, __above: rt::Carried<'a>, __nodes: [__Node<'a>; 2], position: i64) -> #carried {
                let (cx, [#variant(node), #variant(input)]) = (binder.cx, __nodes) else { return None };
                let #name = __above.get::<#carrier<'a>>()?.0;
                #step
            }
            rt::ContextInfo { start: __start, step: __step }
        }}
    }
}
