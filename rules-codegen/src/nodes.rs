//! Nodes and their operators.
//!
//! A plain node is an `rt::Tree`. With `#[custom_handle]`, the calling module has the node's type
//! and a module `host`, which implements `rt::Algebra` and holds the operators of later crates.

use proc_macro2::TokenStream;
use quote::quote;
use weir_rules_dsl::ir::{Operator, Sort, Ty};

use crate::Generator;
use crate::names::{docs, ident};
use crate::types::WiredVariant;

impl Generator<'_> {
    pub(crate) fn nodes(&self) -> TokenStream {
        let own = || self.program.operators.values().filter(|operator| !operator.header.imported);
        let records = own().map(|it| self.record(&it.header, &it.fields, Some(it.sort)));
        let added = own().filter(|it| self.is_added(it)).map(|it| self.added_operator(it));
        let declares = self.program.nodes.values().any(|node| !node.header.imported);
        let algebra = declares.then(|| self.algebra());
        quote!(#(#records)* #(#added)* #algebra)
    }

    pub(crate) fn has_host(&self) -> bool {
        self.program.nodes.values().any(|node| node.custom_handle)
    }

    /// Whether it is declared by a later crate than its node, and so is not a variant of the enum.
    pub(crate) fn is_added(&self, operator: &Operator) -> bool {
        operator.header.layer > self.program.nodes[operator.sort.0].header.layer
    }

    fn sorts(&self) -> impl Iterator<Item = Sort> + use<> {
        (0..self.program.nodes.len()).map(Sort)
    }

    fn algebra(&self) -> TokenStream {
        let names: Vec<_> =
            self.program.nodes.values().map(|node| ident(&node.header.symbol)).collect();
        let enums = self.sorts().map(|sort| self.operator_enum(sort));
        let in_parts = self.sorts().map(|sort| self.in_parts(sort));
        let handles = if self.has_host() {
            quote!(#(pub use super::#names;)* pub use super::host as __host; pub use __host::Cx as __Cx;)
        } else {
            self.plain_algebra()
        };
        let is_free = |name| self.program.headers().all(|header| header.symbol != name);
        let algebra = is_free("Algebra").then(|| {
            quote!(
                pub use __Algebra as Algebra;
            )
        });
        quote! {
            /// The plan type that these nodes make up.
            pub enum __Algebra {}
            /// A node of any kind.
            #[derive(Clone, Copy, Debug, PartialEq)]
            pub enum __Node<'a> { #(#names(#names<'a>)),* }
            pub const __IN_PARTS: &[u64] = &[#(#in_parts),*];
            #(
                impl<'a> ::core::convert::From<#names<'a>> for __Node<'a> {
                    #[inline]
                    fn from(node: #names<'a>) -> Self { Self::#names(node) }
                }
                impl<'a> ::core::convert::TryFrom<__Node<'a>> for #names<'a> {
                    type Error = ();
                    #[inline]
                    fn try_from(node: __Node<'a>) -> ::core::result::Result<Self, ()> {
                        if let __Node::#names(node) = node { Ok(node) } else { Err(()) }
                    }
                }
            )*
            #(#enums)* #handles #algebra
        }
    }

    /// A bit for each kind of node that can lie in the parts of this kind, at any depth.
    fn in_parts(&self, sort: Sort) -> u64 {
        let directly_in = |outer: Sort| {
            let fields = move || self.variants_of(outer).flat_map(|operator| &operator.fields);
            let holds = move |inner: &Sort| {
                fields().any(|it| self.program.holds(&it.ty, |ty| *ty == Ty::any(*inner)))
            };
            self.sorts().filter(move |inner| *inner != outer).filter(holds)
        };
        let mut found = 0;
        let mut open: Vec<_> = directly_in(sort).collect();
        while let Some(next) = open.pop() {
            if found >> next.0 & 1 == 0 {
                found |= 1 << next.0;
                open.extend(directly_in(next));
            }
        }
        found
    }

    fn variants_of(&self, sort: Sort) -> impl Iterator<Item = &Operator> {
        self.program.operators.values().filter(move |it| it.sort == sort && !self.is_added(it))
    }

    fn plain_algebra(&self) -> TokenStream {
        let names: Vec<_> =
            self.program.nodes.values().map(|node| ident(&node.header.symbol)).collect();
        let all_docs = self.program.nodes.values().map(|node| docs(&node.header));
        let enums: Vec<_> = self.sorts().map(|sort| self.op_enum(sort)).collect();
        let kinds = 0..names.len();
        let reads = self.sorts().zip(&names).map(|(sort, name)| {
            let texts = self.variants_of(sort).map(|operator| &operator.header.name);
            quote!(#(#texts)|* => from.value().map(Self::#name),)
        });
        let read = quote!(match from.peek() {
            "(" => from.operator(),
            #(#reads)*
            other => Err(from.unknown("operator", other)),
        });
        let write = quote!(match self { #(Self::#names(node) => out.value(node)),* });
        let notation = self.notation(&quote!(__Node<'a>), write, read);
        let map = |inputs: bool| quote!(match self { #(Self::#names(node) => Self::#names(node.map_below(cx, #inputs, change))),* });
        let (map_inputs, map_parts) = (map(true), map(false));
        let change = quote!(impl ::core::ops::FnMut(Self) -> Self);
        quote! {
            #(
                #all_docs
                pub type #names<'a> = rt::Tree<'a, #enums<'a>>;
                impl<'a> rt::Operators<'a> for #enums<'a> { type Algebra = __Algebra; type Any = __Node<'a>; }
            )*
            impl rt::Algebra for __Algebra {
                type Cx<'a> = rt::Context<'a>;
                type Node<'a> = __Node<'a>;
                type Leaf<'a> = __Node<'a>;
                type Writing<'a> = ();
                type Reading<'a> = ();
                type Added = ();
                const IN_PARTS: &'static [u64] = __IN_PARTS;
            }
            impl<'a> rt::AnyNode<'a, __Algebra> for __Node<'a> {
                #[inline]
                fn kind(self) -> usize { match self { #(Self::#names(_) => #kinds),* } }
                #[inline]
                fn settled(self) -> &'a ::core::cell::Cell<u64> { match self { #(Self::#names(node) => node.settled()),* } }
                #[inline]
                fn top_bit(self) -> u64 { match self { #(Self::#names(node) => node.op().bit()),* } }
                fn map_inputs(self, cx: &rt::Context<'a>, change: #change) -> Self { #map_inputs }
                fn map_parts(self, cx: &rt::Context<'a>, change: #change) -> Self { #map_parts }
            }
            #notation
        }
    }

    /// Statements that sort the `#[unordered]` fields of the variable `op`.
    fn sorting(&self, operator: &Operator) -> TokenStream {
        let lists =
            operator.fields.iter().filter(|it| it.unordered).map(|field| ident(&field.name));
        quote!(#(op.#lists = __host::unordered(cx, op.#lists);)*)
    }

    fn operator_enum(&self, sort: Sort) -> TokenStream {
        let all = self.op_enum_name(sort);
        let ty = quote!(#all<'a>);
        let operators: Vec<_> = self.variants_of(sort).collect();
        let texts: Vec<_> = operators.iter().map(|operator| &operator.header.name).collect();
        let names: Vec<_> =
            operators.iter().map(|operator| ident(&operator.header.symbol)).collect();
        let types: Vec<_> =
            operators.iter().map(|it| self.record_type(&it.header, &it.fields)).collect();
        let fields = || operators.iter().flat_map(|it| &it.fields).map(|field| &field.ty);
        let derives = self.derives(fields());

        // Only a searched node takes the operators of later crates.
        let extension = self.program.nodes[sort.0].searched.then(|| quote!(Added));
        let extension = extension.as_slice();
        let variants: Vec<_> =
            names.iter().map(|name| quote!(#name)).chain(extension.iter().cloned()).collect();
        let unused = self.lifetime(fields()).is_none().then(|| {
            quote!(#[doc(hidden)] __Never(::core::convert::Infallible, ::core::marker::PhantomData<&'a ()>),)
        });
        let never = unused.as_ref().map(|_| quote!(Self::__Never(never, _) => match never {},));
        let walk = self.walk(
            &ty,
            quote!(match self { #(Self::#variants(op) => rt::Walk::<__Algebra>::walk(op, defining, visit),)* #never }),
            quote!(match self {
                #(Self::#variants(op) => Self::#variants(rt::Walk::<__Algebra>::rebuild(op, cx, change)),)* #never
            }),
        );
        let wired = |variant: &TokenStream| WiredVariant {
            shape: quote!(Self::#variant(op)),
            args: vec![quote!(op)],
            made: quote!(Self::#variant(__host::Wire::get(from)?)),
        };
        let wire = self.variant_wire(&ty, variants.iter().map(wired).collect());
        let write = quote! {
            out.text(self.name());
            match self {
                #(Self::#names(op) => rt::Record::write_fields(op, out),)* #(Self::#extension(op) => op.write(out),)* #never
            }
        };
        let operator_of_kind = format!("`{}` operator", self.program.nodes[sort.0].header.name);
        let read = quote! {
            let name = from.word()?;
            #(if let Some(op) = __host::Added::read(from, name) { return op.map(Self::#extension); })*
            match name {
                #(#texts => rt::Record::read_fields(from).map(Self::#names),)*
                _ => Err(from.unknown(#operator_of_kind, name)),
            }
        };
        let notation = self.notation(&ty, write, read);
        let hosted = self.has_host().then(|| self.hosted_methods(sort, &operators));
        let bits = operators.iter().map(|operator| {
            self.program.kinds(|other| other.header.key == operator.header.key).folded()
        });
        quote! {
            /// Any one operator.
            #derives
            pub enum #ty { #(#names(#types),)* #(#extension(__host::Added<'a>),)* #unused }
            #(impl<'a> ::core::convert::From<#types> for #ty {
                #[inline]
                fn from(op: #types) -> Self { Self::#names(op) }
            })*
            impl<'a> #ty {
                /// The operator's name in rules.
                pub fn name(&self) -> &'static str {
                    match *self { #(Self::#names(_) => #texts,)* #(Self::#extension(op) => op.name(),)* #never }
                }
                #[doc(hidden)]
                #[inline]
                pub fn bit(&self) -> u64 {
                    match *self { #(Self::#names(_) => #bits,)* #(Self::#extension(_) => u64::MAX,)* #never }
                }
                #hosted
            }
            #walk #wire #notation
        }
    }

    fn hosted_methods(&self, sort: Sort, operators: &[&Operator]) -> TokenStream {
        let names: Vec<_> =
            operators.iter().map(|operator| ident(&operator.header.symbol)).collect();
        let sorted = operators.iter().map(|operator| self.sorting(operator));
        let logical = operators.iter().map(|operator| operator.logical);
        let physical = operators.iter().map(|operator| operator.physical);
        let stages = self.program.nodes[sort.0].searched.then(|| quote! {
            /// Whether the operator can stand in a plan before the search.
            pub fn is_logical(&self) -> bool {
                match self { #(Self::#names(_) => #logical,)* Self::Added(op) => op.is_logical() }
            }
            /// Whether the operator can run.
            pub fn is_physical(&self) -> bool {
                match self { #(Self::#names(_) => #physical,)* Self::Added(op) => op.is_physical() }
            }
        });
        quote! {
            #stages
            pub(crate) fn canonical(mut self, cx: &__Cx<'a>) -> Self {
                match &mut self { #(Self::#names(op) => { #sorted })* _ => {} }
                self
            }
        }
    }

    fn added_operator(&self, operator: &Operator) -> TokenStream {
        let ty = self.record_type(&operator.header, &operator.fields);
        let Operator { header, logical, physical, .. } = operator;
        let (name, key) = (&header.name, &header.key);
        let sorting = self.sorting(operator);
        let answers =
            operator.facts.iter().map(|(function, value)| self.answer(operator, function, value));
        quote! {
            rt::tid!(#ty);
            impl<'a> __host::Declared<'a> for #ty {
                const NAME: &'static str = #name;
                const KEY: &'static str = #key;
                const LOGICAL: bool = #logical;
                const PHYSICAL: bool = #physical;
                fn canonical(self, cx: &__Cx<'a>) -> Self { let mut op = self; #sorting op }
                fn answer(&self, cx: &__Cx<'a>, __question: &mut dyn rt::Tid<'a>) { let __op = self; #(#answers)* }
            }
        }
    }

    /// What the rule set says of each operator that it adds.
    pub(crate) fn added_infos(&self) -> Vec<TokenStream> {
        let added =
            self.program.operators.values().filter(|it| !it.header.imported && self.is_added(it));
        let info = |operator: &Operator| {
            let (name, key) = (&operator.header.name, &operator.header.key);
            let ty = ident(&operator.header.symbol);
            quote!(__host::OperatorInfo {
                name: #name,
                key: #key,
                read: |from| <#ty as rt::Record<__Algebra>>::read_fields(from).map(|op| __host::Added::new(from.cx, op)),
                get: |from| <#ty as __host::Wire>::get(from).map(|op| __host::Added::new(from.cx, op)),
            })
        };
        added.map(info).collect()
    }

    /// The head of a `match` arm on an operator enum, which binds a reference to the operator.
    pub(crate) fn op_arm(&self, operator: &Operator, binding: &TokenStream) -> TokenStream {
        let all = self.op_enum(operator.sort);
        let ty = self.path(&operator.header);
        let variant = ident(&operator.header.symbol);
        if self.is_added(operator) {
            quote!(#all::Added(__added) if let Some(#binding) = __added.get::<#ty>())
        } else {
            quote!(#all::#variant(#binding))
        }
    }

    /// The node for a value of an operator's struct.
    pub(crate) fn node_of(&self, operator: &Operator, value: TokenStream) -> TokenStream {
        let node = self.path(&self.program.nodes[operator.sort.0].header);
        let all = self.op_enum(operator.sort);
        if self.is_added(operator) {
            quote!(#node::new(cx, #all::Added(__host::Added::new(cx, #value))))
        } else {
            quote!(#node::new(cx, #value))
        }
    }
}
