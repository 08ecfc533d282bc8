//! The one pattern compiler: a pattern becomes lists of tests, one list for each way to match.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use weir_rules_dsl::ir::{Kinds, Literal, Pattern, Sort, Ty};

use crate::Generator;
use crate::names::{ident, label, literal, parenthesized};

#[derive(Clone)]
pub(crate) enum Test {
    /// `subject` fits `shape`. Different shapes of one subject exclude each other.
    Case {
        subject: TokenStream,
        shape: TokenStream,
    },
    If(TokenStream),
    /// A `for` header. `searches` when the first hit must be the first in the list.
    Each {
        header: TokenStream,
        searches: bool,
    },
}

impl Test {
    pub fn around(&self, inner: TokenStream) -> TokenStream {
        match self {
            Test::Case { subject, shape } => quote!(if let #shape = #subject { #inner }),
            Test::If(test) => quote!(if #test { #inner }),
            Test::Each { header, .. } => quote!(#header { #inner }),
        }
    }
}

/// One way to match. Nothing in it allocates.
#[derive(Clone, Default)]
pub(crate) struct Way {
    pub tests: Vec<Test>,
    /// For each test, what it asks for, in the rule's terms.
    pub wants: Vec<String>,
    pub bindings: Vec<(String, TokenStream)>,
}

impl Way {
    /// Runs `inner` for each match, with the variables bound.
    pub fn around(&self, inner: &TokenStream) -> TokenStream {
        let bindings = self
            .bindings
            .iter()
            .map(|(name, value)| (ident(name), value))
            .map(|(name, value)| quote!(let #name = #value;));
        self.tests
            .iter()
            .rev()
            .fold(quote!({ #(#bindings)* #inner }), |inner, test| test.around(inner))
    }
}

/// A part of the value being matched. Its name spells its path, so equal prefixes give equal code.
#[derive(Clone)]
pub(crate) struct Place {
    value: TokenStream,
    path: String,
    /// The fields that lead to it, and what the pattern around it wants.
    label: String,
    around: String,
    /// In the memo, a relation here is a group, whose members are tried in turn.
    group: bool,
    memo: bool,
}

impl Place {
    pub fn root(name: &Ident, memo: bool) -> Self {
        let (label, around) = Default::default();
        Self { value: quote!(#name), path: name.to_string(), label, around, group: false, memo }
    }

    fn name(&self, step: impl std::fmt::Display) -> Ident {
        format_ident!("{}_{}", self.path, step.to_string())
    }

    fn part(&self, step: impl std::fmt::Display, value: TokenStream) -> Self {
        let path = self.name(&step).to_string();
        let label = format!("{}.{step}", self.label);
        Self { value, path, label, around: self.around.clone(), group: self.memo, memo: self.memo }
    }
}

fn test(mut ways: Vec<Way>, test: Test) -> Vec<Way> {
    ways.iter_mut().for_each(|way| way.tests.push(test.clone()));
    ways
}

fn bind(mut ways: Vec<Way>, name: &str, value: &TokenStream) -> Vec<Way> {
    ways.iter_mut().for_each(|way| way.bindings.push((name.to_owned(), value.clone())));
    ways
}

impl Generator<'_> {
    pub(crate) fn ways(&self, pattern: &Pattern, place: &Place) -> Vec<Way> {
        self.extend(vec![Way::default()], pattern, place)
    }

    /// The outermost demand of a pattern, in words.
    fn wanted(&self, pattern: &Pattern) -> String {
        match pattern {
            Pattern::Bind(_, inner) | Pattern::View(_, inner) => self.wanted(inner),
            Pattern::Literal(value) => format!("`{}`", literal(value)).replace("i64`", "`"),

            Pattern::Node(kinds, _) => {
                let sort = self.program.members(*kinds).next().map_or(Sort(0), |op| op.sort);
                format!("`{}`", self.program.show(&Ty::Node(sort, *kinds)))
            }
            Pattern::Variant(named, at, _) => {
                format!("`{}`", self.program.variants(*named)[*at].name)
            }
            Pattern::Option(None) => "`None`".to_owned(),
            Pattern::Option(Some(_)) => "`Some`".to_owned(),
            Pattern::List(items, gaps) if gaps.is_empty() => format!("a list of {}", items.len()),
            Pattern::List(items, _) => format!("a list of at least {}", items.len()),
            Pattern::Or(arms) => {
                arms.iter().map(|arm| self.wanted(arm)).collect::<Vec<_>>().join(" or ")
            }
            Pattern::Wild | Pattern::Struct(..) | Pattern::Tuple(_) => "anything".to_owned(),
        }
    }

    fn extend(&self, mut ways: Vec<Way>, pattern: &Pattern, place: &Place) -> Vec<Way> {
        let wanted = match place.label.strip_prefix('.') {
            Some(part) => format!("`{part}`, which must be {}", self.wanted(pattern)),
            None => self.wanted(pattern),
        };
        // Tests that came before, and have no words yet, are those of the pattern around this one.
        let name = |ways: &mut Vec<Way>, words: &str| {
            ways.iter_mut().for_each(|way| way.wants.resize(way.tests.len(), words.to_owned()))
        };
        name(&mut ways, &place.around);
        let mut ways =
            self.tests_of(ways, pattern, &Place { around: wanted.clone(), ..place.clone() });
        name(&mut ways, &wanted);
        ways
    }

    fn tests_of(&self, ways: Vec<Way>, pattern: &Pattern, place: &Place) -> Vec<Way> {
        let value = &place.value;
        let kinds = pattern.kinds();
        if place.group
            && kinds != Kinds::ALL
            && self
                .program
                .members(kinds)
                .all(|operator| Some(operator.sort) == self.program.searched())
        {
            let member = place.name("member");
            let ways = test(
                ways,
                Test::Each { header: quote!(for #member in #value.members()), searches: false },
            );
            return self.extend(
                ways,
                pattern,
                &Place {
                    group: false,
                    label: place.label.clone(),
                    ..place.part("member", quote!(#member))
                },
            );
        }
        let case = |shape| Test::Case { subject: value.clone(), shape };
        match pattern {
            Pattern::Wild => ways,
            Pattern::Bind(name, inner) => self.extend(bind(ways, name, value), inner, place),
            Pattern::Literal(Literal::Float(number)) => {
                test(ways, Test::If(quote!(#value == #number)))
            }
            Pattern::Literal(other) => test(ways, case(literal(other))),
            Pattern::View(key, inner) => {
                let header = &self.program.functions[key].header;
                let function = self.path(header);
                let step = format!("{}{}", header.symbol, header.layer);
                let seen = place.name(&step);
                let ways = test(
                    ways,
                    Test::Case { subject: quote!(#function(cx, #value)), shape: quote!(#seen) },
                );
                let label = format!("{}.{}", place.label, header.name);
                self.extend(ways, inner, &Place { label, ..place.part(step, quote!(#seen)) })
            }
            Pattern::Node(kinds, fields) => self.node(ways, *kinds, fields, place),
            Pattern::Option(None) => test(ways, case(quote!(None))),
            Pattern::Option(Some(inner)) => {
                let name = place.name("some");
                self.extend(
                    test(ways, case(quote!(Some(#name)))),
                    inner,
                    &place.part("some", quote!(#name)),
                )
            }
            Pattern::Struct(named, parts) => {
                let fields =
                    self.program.struct_fields(*named).iter().map(|field| ident(&field.name));
                fields.zip(parts).fold(ways, |ways, (field, part)| {
                    self.extend(ways, part, &place.part(&field, quote!(#value.#field)))
                })
            }
            Pattern::Tuple(parts) => parts.iter().enumerate().fold(ways, |ways, (i, part)| {
                let index = syn::Index::from(i);
                self.extend(ways, part, &place.part(i, quote!(#value.#index)))
            }),
            Pattern::Variant(named, index, parts) => {
                let variant = &self.program.variants(*named)[*index];
                let owner = self.type_name(*named);
                let name = ident(&variant.name);
                let args =
                    parenthesized((0..parts.len()).map(|i| place.name(i)).map(|arg| quote!(#arg)));
                parts.iter().enumerate().fold(
                    test(ways, case(quote!(#owner::#name #args))),
                    |ways, (i, part)| {
                        let arg = place.name(i);
                        let value = if variant.args[i] == Ty::Named(*named) {
                            quote!((*#arg))
                        } else {
                            quote!(#arg)
                        };
                        self.extend(ways, part, &place.part(i, value))
                    },
                )
            }
            Pattern::List(items, gaps) => self.list(ways, items, gaps, place),
            Pattern::Or(arms) if pattern.variables().is_empty() => {
                let any = label(&format!("any{}", place.path));
                let hit = quote!(break #any true;);
                let place = &Place { path: place.name("or").to_string(), ..place.clone() };
                let tries =
                    arms.iter().flat_map(|arm| self.ways(arm, place)).map(|way| way.around(&hit));
                test(ways, Test::If(quote!((#any: { #(#tries)* false }))))
            }
            Pattern::Or(arms) => {
                arms.iter().flat_map(|arm| self.extend(ways.clone(), arm, place)).collect()
            }
        }
    }

    fn node(
        &self,
        ways: Vec<Way>,
        kinds: Kinds,
        fields: &[(String, Pattern)],
        place: &Place,
    ) -> Vec<Way> {
        let value = &place.value;
        // At a rule's root each operator gets its own way, so that one `match` dispatches all rules.
        if kinds.count() > 1 && place.path != crate::matcher::ROOT {
            let arms =
                self.program.members(kinds).map(|operator| self.op_arm(operator, &quote!(_)));
            let ways =
                test(ways, Test::If(quote!((match #value.op() { #(#arms => true,)* _ => false }))));
            let field = |ways, (name, part): &(String, Pattern)| {
                self.extend(ways, part, &place.part(name, self.node_field(value, kinds, name)))
            };
            return fields.iter().fold(ways, field);
        }
        let one = |operator: &weir_rules_dsl::ir::Operator| {
            let op = place.name(operator.header.key.replace('#', "__"));
            let subject = quote!(#value.op());
            let mut ways = if self.is_added(operator) {
                let (all, added, ty) =
                    (self.op_enum(operator.sort), place.name("Added"), self.path(&operator.header));
                let ways =
                    test(ways.clone(), Test::Case { subject, shape: quote!(#all::Added(#added)) });
                test(
                    ways,
                    Test::Case { subject: quote!(#added.get::<#ty>()), shape: quote!(Some(#op)) },
                )
            } else {
                test(
                    ways.clone(),
                    Test::Case { subject, shape: self.op_arm(operator, &quote!(#op)) },
                )
            };
            for declared in &operator.fields {
                if let Some((name, part)) = fields.iter().find(|(name, _)| *name == declared.name) {
                    let field = ident(name);
                    ways = self.extend(ways, part, &place.part(name, quote!(#op.#field)));
                }
            }
            ways
        };
        self.program.members(kinds).flat_map(one).collect()
    }

    /// A field of a node that the checker knows to be one of `kinds`.
    pub(crate) fn node_field(&self, node: &TokenStream, kinds: Kinds, name: &str) -> TokenStream {
        let arms = self.program.members(kinds).map(|operator| self.op_arm(operator, &quote!(op)));
        let field = ident(name);
        quote!((match #node.op() { #(#arms => op.#field,)* _ => unreachable!() }))
    }

    fn list(
        &self,
        mut ways: Vec<Way>,
        items: &[Pattern],
        gaps: &[(usize, Option<String>)],
        place: &Place,
    ) -> Vec<Way> {
        let list = &place.value;
        let count = items.len();
        ways = match gaps {
            [] => test(ways, Test::Case { subject: quote!(#list.len()), shape: quote!(#count) }),
            _ => test(ways, Test::If(quote!(#list.len() >= #count))),
        };
        // How far right each run of elements is moved: none of it, by the search, or all the way.
        let skipped = place.name("skipped");
        let slack = quote!((#list.len() - #count));
        let shifts = match gaps.len() {
            2 => {
                ways = test(
                    ways,
                    Test::Each { header: quote!(for #skipped in 0..=#slack), searches: true },
                );
                vec![quote!(), quote!(+ #skipped), quote!(+ #slack)]
            }
            _ => vec![quote!(), quote!(+ #slack)],
        };
        for (run, (at, name)) in gaps.iter().enumerate() {
            let from = &shifts[run];
            let to = &shifts[run + 1];
            if let Some(name) = name {
                ways = bind(ways, name, &quote!(&#list[#at #from..#at #to]));
            }
        }
        items.iter().enumerate().fold(ways, |ways, (i, item)| {
            let shift = &shifts[gaps.iter().filter(|(at, _)| *at <= i).count()];
            self.extend(ways, item, &place.part(i, quote!(#list[#i #shift])))
        })
    }
}
