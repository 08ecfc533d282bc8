//! Rule bodies, and the rule set that lists them.

use indexmap::IndexMap;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use weir_rules_dsl::ir::{Outcome, Phase, Rule, RuleKind, Sort, Step, Ty};

use crate::Generator;
use crate::matcher::ROOT;
use crate::names::{ident, literal, optional};

pub(crate) fn function_name(rule: &Rule) -> Ident {
    format_ident!("__{}", rule.header.name)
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
            let sort = if group[0].1.sort == Sort::Rel { quote!(Rel) } else { quote!(Expr) };
            quote!(rt::MatcherInfo { stage: #stage, early: #early, run: rt::Matcher::#sort(#name) })
        });
        let bodies = rules.iter().map(|&(id, rule)| self.rule_function(id, rule));
        let infos = rules.iter().map(|(_, rule)| self.rule_info(rule));
        let phases = self
            .program
            .phases
            .values()
            .filter(|it| !it.header.imported)
            .map(|it| self.phase_info(it));
        let settings =
            self.program.settings.values().filter(|it| !it.header.imported).map(|setting| {
let name = &setting.header.name;
let docs = &setting.header.docs;
let default = literal(&setting.default);
                let default = match setting.ty {
                    Ty::Bool => quote!(Bool(#default)),
                    Ty::Int => quote!(Int(#default)),
                    Ty::Float => quote!(Float(#default)),
                    _ => quote!(Str(::std::borrow::Cow::Borrowed(#default))),
                };
                let choices = &setting.choices;
quote!(rt::SettingInfo { name: #name, docs: #docs, default: rt::Setting::#default, choices: &[#(#choices),*] })
            });
        // Including each file also makes cargo rebuild when it changes.
        let sources = self.sources.iter().filter(|source| !source.imported).map(|source| {
            let (path, full) = (
                &source.path,
                std::path::Path::new(folder).join(&source.path).display().to_string(),
            );
            quote!((#path, include_str!(#full)))
        });
        let guards = self.tests();
        quote! {
            #(#matchers)* #(#bodies)*
            /// The rules of this crate.
            pub static RULES: rt::RuleSet = rt::RuleSet {
                rules: &[#(#infos),*],
                matchers: &[#(#entries),*],
                phases: &[#(#phases),*],
                settings: &[#(#settings),*],
                guards: &[#(#guards),*],
                sources: &[#(#sources),*],
                folder: if cfg!(debug_assertions) { #folder } else { "" },
            };
        }
    }

    pub(crate) fn rule_function(&self, id: usize, rule: &Rule) -> TokenStream {
        let name = function_name(rule);
        let root = format_ident!("{ROOT}");
        let node = self.ty(&Ty::Node(rule.sort, 0));
        let params = rule
            .bound
            .iter()
            .map(|(name, ty)| (ident(name), self.ty(ty)))
            .map(|(name, ty)| quote!(#name: #ty));
        let context =
            rule.phase.as_ref().and_then(|phase| self.program.phases[phase].context.as_ref());
        let context = context
            .filter(|context| rule.bound.iter().all(|(name, _)| *name != context.name))
            .map(|context| {
                let name = ident(&context.name);
                let ty = self.ty(&context.ty);
                quote!(let #name: #ty = binder.context.get();)
            });
        let alts = rule.alts.iter().map(|alt| {
            let result = self.expr(&alt.result);
            let finish = if rule.kind.in_memo() {
                quote!(binder.offer(#id, #result);)
            } else {
                quote!(let __result = #result; if __result != #root { binder.fire(#id); return Some(__result); })
            };
            let body = self.steps(&alt.steps, finish);
            quote!({ #body })
        });
        let text = &rule.header.name;
        let body = self.steps(&rule.steps, alts.collect());
        quote! {
            fn #name<'a>(binder: &mut rt::Binder<'a, '_>, #root: #node, #(#params),*) -> ::core::option::Option<#node> {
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
            Step::Guard(guard, None, test) => {
                let (test, refuse) = (self.expr(test), self.refuse(guard, test));
                quote!(if (#test) || #refuse { #rest })
            }
            Step::Guard(guard, Some(pattern), value) => {
                let (value, refuse) = (self.expr(value), self.refuse(guard, value));
                let found = self.on_match(pattern, &quote!(__matched = true; #rest));
                quote!(let __value = #value; let mut __matched = false; #found if !__matched { _ = #refuse; })
            }
        })
    }

    fn rule_info(&self, rule: &Rule) -> TokenStream {
        let name = &rule.header.name;
        let stage = stage(rule);
        let source = &self.sources[rule.header.span.file];
        let file = &source.path;
        let line = source.line_of(rule.header.span.start) + 1;
        let when = optional(rule.when.as_ref().map(|test| {
            let test = self.expr(test);
            quote!({ fn when<'a>(cx: &rt::Cx<'a>) -> bool { #test } when })
        }));
        let reads = rule.when.as_ref().map_or(quote!(Vec::new()), |test| self.values_read(test));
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
                name: #name, stage: #stage, file: #file, line: #line, when: #when, miss: #miss, budget: #budget,
                when_reads: { fn reads<'a>(cx: &rt::Cx<'a>) -> rt::Values { #reads } reads },
                examples: &[#(#examples),*],
            }
        }
    }

    fn phase_info(&self, phase: &Phase) -> TokenStream {
        let name = &phase.header.name;
        let after = optional(phase.after.as_ref());
        let reruns = optional(phase.reruns.as_ref());
        let traversal = format_ident!("{}", format!("{:?}", phase.traversal));
        let context = optional(phase.context.as_ref().map(|context| {
let name = ident(&context.name);
let ty = self.ty(&context.ty);
let start = self.expr(&context.start);
let step = self.expr(&context.step);
            quote! {{
                fn __start<'a>(cx: &rt::Cx<'a>, root: rt::Rel<'a>) -> rt::Carried<'a> { rt::Carried::new::<#ty>(#start) }
                fn __step<'a>(
                    cx: &rt::Cx<'a>, __above: rt::Carried<'a>, node: rt::Rel<'a>, input: rt::Rel<'a>, position: i64,
                ) -> rt::Carried<'a> {
                    let #name: #ty = __above.get();
                    rt::Carried::new::<#ty>(#step)
                }
                rt::ContextInfo { start: __start, step: __step }
            }}
        }));
        quote!(rt::PhaseInfo { name: #name, after: #after, traversal: rt::Traversal::#traversal, reruns: #reruns, context: #context })
    }
}
