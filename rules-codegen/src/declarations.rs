//! The plan's types, with their traversals, printers and parsers.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use weir_rules_dsl::ir::{Field, Header, Shape, Sort, Ty, TypeDecl, Variant};

use crate::Generator;
use crate::names::{docs, ident, op_enum};

fn preamble(header: &Header) -> TokenStream {
    let docs = docs(header);
    quote!(#docs #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)])
}

fn walk(ty: &TokenStream, visit: TokenStream, rebuild: TokenStream) -> TokenStream {
    quote! {
        impl<'a> rt::Walk<'a> for #ty {
            #[inline]
            fn walk(self, defining: bool, visit: &mut impl ::core::ops::FnMut(rt::Leaf<'a>)) { #visit }
            #[inline]
            fn rebuild(self, cx: &rt::Cx<'a>, change: &mut impl rt::Change<'a>) -> Self { #rebuild }
        }
    }
}

fn notation(ty: &TokenStream, write: TokenStream, read: TokenStream) -> TokenStream {
    quote! {
        impl<'a> rt::Notation<'a> for #ty {
            fn write(self, out: &mut rt::Printer<'a, '_>) { #write }
            fn read(from: &mut rt::Reader<'a, '_>) -> rt::Parsed<Self> { #read }
        }
    }
}

fn wire(ty: &TokenStream, put: TokenStream, get: TokenStream) -> TokenStream {
    quote! {
        impl<'a> rt::Wire<'a> for #ty {
            fn put(self, out: &mut rt::Encoder<'a>) { #put }
            fn get(from: &mut rt::Decoder<'a, '_>) -> ::core::option::Option<Self> { #get }
        }
    }
}

/// A variant goes by its position, and then its arguments.
fn variant_wire(ty: &TokenStream, variants: Vec<(TokenStream, Vec<Ident>)>) -> TokenStream {
    let mut puts = Vec::new();
    let mut gets = Vec::new();
    for (number, (shape, args)) in (0i64..).zip(variants) {
        puts.push(
            quote!(#shape => { rt::Wire::put(#number, out); #(rt::Wire::put(#args, out);)* }),
        );
        gets.push(quote!(#number => { #(let #args = rt::Wire::get(from)?;)* Some(#shape) }));
    }
    wire(
        ty,
        quote!(match self { #(#puts)* }),
        quote!(match <i64 as rt::Wire>::get(from)? { #(#gets)* _ => None }),
    )
}

impl Generator<'_> {
    pub(crate) fn declarations(&self) -> TokenStream {
        let own = self.program.types.values().enumerate().filter(|(_, it)| !it.header.imported);
        let types = own.map(|(named, declared)| self.type_declaration(named, declared));
        let operators =
            self.is_base().then(|| [Sort::Rel, Sort::Expr].map(|sort| self.operators(sort)));
        types.chain(operators.into_iter().flatten()).collect()
    }

    /// Only the crate that declares the operators has types that a plan can hold and print.
    fn is_base(&self) -> bool {
        self.sources.iter().all(|source| !source.imported)
    }

    fn type_declaration(&self, named: usize, declared: &TypeDecl) -> TokenStream {
        let name = self.type_name(named);
        let ty = self.ty(&Ty::Named(named));
        let printed = self.is_base() && !declared.custom_notation;
        match &declared.shape {
            Shape::Extern => {
                let walk = walk(&ty, quote!(), quote!(self));
                quote!(pub use super::#name; #walk)
            }
            Shape::Struct(fields) => {
                let record = self.record(&declared.header, fields);
                let write = quote!(out.braces(|out| self.write_fields(out)));
                let notation =
                    printed.then(|| notation(&ty, write, quote!(from.braces(Self::read_fields))));
                let fields = printed.then(|| field_notation(&ty, fields));
                quote!(#record #notation #fields)
            }
            Shape::Enum(variants) => {
                let enumeration = self.enumeration(named, variants);
                let notation = printed.then(|| self.enum_notation(named, variants));
                let wire = self
                    .is_base()
                    .then(|| variant_wire(&ty, variants.iter().map(variant_shape).collect()));
                quote!(#enumeration #notation #wire)
            }
        }
    }

    fn record_type(&self, name: &Ident, fields: &[Field]) -> TokenStream {
        let lifetime = self.lifetime(fields.iter().map(|field| &field.ty));
        quote!(#name #lifetime)
    }

    fn record(&self, header: &Header, fields: &[Field]) -> TokenStream {
        let preamble = preamble(header);
        let ty = self.record_type(&ident(&header.name), fields);
        let names: Vec<_> = fields.iter().map(|field| ident(&field.name)).collect();
        let types = fields.iter().map(|field| self.ty(&field.ty));
        let defines = fields.iter().map(|field| field.defines);
        let walk = walk(
            &ty,
            quote!(#(rt::Walk::walk(self.#names, defining || #defines, visit);)*),
            quote!(Self { #(#names: rt::Walk::rebuild(self.#names, cx, change)),* }),
        );
        let put = quote!(#(rt::Wire::put(self.#names, out);)*);
        let get = quote!(Some(Self { #(#names: rt::Wire::get(from)?),* }));
        let wire = self.is_base().then(|| wire(&ty, put, get));
        quote!(#preamble pub struct #ty { #(pub #names: #types),* } #walk #wire)
    }

    fn enumeration(&self, named: usize, variants: &[Variant]) -> TokenStream {
        let preamble = preamble(&self.program.types[named].header);
        let ty = self.ty(&Ty::Named(named));
        let mut declared = Vec::new();
        let mut visits = Vec::new();
        let mut rebuilds = Vec::new();
        for variant in variants {
            let name = ident(&variant.name);
            let (shape, args) = variant_shape(variant);
            let types = variant
                .args
                .iter()
                .map(|arg| if *arg == Ty::Named(named) { quote!(&'a #ty) } else { self.ty(arg) });
            let types = parenthesized(types);
            declared.push(quote!(#name #types));
            let load = |(arg, ty): (&Ident, &Ty)| {
                if *ty == Ty::Named(named) { quote!(*#arg) } else { quote!(#arg) }
            };
            let args: Vec<_> = args.iter().zip(&variant.args).map(load).collect();
            visits.push(quote!(#shape => { #(rt::Walk::walk(#args, defining, visit);)* }));
            let rebuilt = args.iter().map(|arg| quote!(rt::Walk::rebuild(#arg, cx, change)));
            let rebuilt = self.variant_args(named, variant, rebuilt);
            rebuilds.push(quote!(#shape => Self::#name #rebuilt));
        }
        let walk =
            walk(&ty, quote!(match self { #(#visits)* }), quote!(match self { #(#rebuilds),* }));
        quote!(#preamble pub enum #ty { #(#declared),* } #walk)
    }

    /// A variant's arguments. One of the enum's own type is stored in the arena.
    pub(crate) fn variant_args(
        &self,
        named: usize,
        variant: &Variant,
        values: impl Iterator<Item = TokenStream>,
    ) -> TokenStream {
        let store = |(value, ty): (TokenStream, &Ty)| {
            if *ty == Ty::Named(named) { quote!(cx.store(#value)) } else { value }
        };
        parenthesized(values.zip(&variant.args).map(store))
    }

    fn enum_notation(&self, named: usize, variants: &[Variant]) -> TokenStream {
        let mut writes = Vec::new();
        let mut reads = Vec::new();
        for variant in variants {
            let text = &variant.name;
            let name = ident(&variant.name);
            let (shape, args) = variant_shape(variant);
            let marks: Vec<_> = (0..args.len()).map(|i| if i == 0 { "(" } else { ", " }).collect();
            let close = if args.is_empty() { "" } else { ")" };
            writes.push(quote!(#shape => { out.text(#text); #(out.text(#marks); out.value(#args);)* out.text(#close); }));
            let values = self.variant_args(
                named,
                variant,
                marks.iter().map(|mark| quote!(from.after(#mark)?)),
            );
            reads.push(quote!(#text => { let value = Self::#name #values; from.expect(#close)?; Ok(value) }));
        }
        let what = &self.program.types[named].header.name;
        let read =
            quote!(match from.word()? { #(#reads)* other => Err(from.unknown(#what, other)) });
        notation(&self.ty(&Ty::Named(named)), quote!(match self { #(#writes)* }), read)
    }

    /// Each operator's struct, and the enum of them all.
    fn operators(&self, sort: Sort) -> TokenStream {
        let all = op_enum(sort);
        let operators: Vec<_> =
            self.program.operators.values().filter(|operator| operator.sort == sort).collect();
        let texts: Vec<_> = operators.iter().map(|operator| &operator.header.name).collect();
        let names: Vec<_> = texts.iter().map(|text| ident(text)).collect();
        let types: Vec<_> = operators
            .iter()
            .zip(&names)
            .map(|(it, name)| self.record_type(name, &it.fields))
            .collect();
        let records =
            operators.iter().map(|operator| self.record(&operator.header, &operator.fields));
        let sorted = operators.iter().map(|operator| {
            let lists = operator
                .fields
                .iter()
                .filter(|field| field.unordered)
                .map(|field| ident(&field.name));
            quote!(#(op.#lists = rt::unordered(cx, op.#lists);)*)
        });
        let walk = walk(
            &quote!(#all<'a>),
            quote!(match self { #(Self::#names(op) => rt::Walk::walk(op, defining, visit)),* }),
            quote!(match self { #(Self::#names(op) => Self::#names(rt::Walk::rebuild(op, cx, change))),* }),
        );
        let wire = variant_wire(
            &quote!(#all<'a>),
            names.iter().map(|name| (quote!(Self::#name(op)), vec![ident("op")])).collect(),
        );
        // Scalar expressions are written as SQL writes them, by hand.
        let relational = (sort == Sort::Rel).then(|| {
            let fields = operators.iter().zip(&types).map(|(operator, ty)| field_notation(ty, &operator.fields));
            let logical = operators.iter().map(|operator| operator.logical);
            let physical = operators.iter().map(|operator| operator.physical);
            let notation = notation(
                &quote!(#all<'a>),
                quote!(out.text(self.name()); match self { #(Self::#names(op) => op.write_fields(out)),* }),
                quote!(match from.word()? {
                    #(#texts => #names::read_fields(from).map(Self::#names),)*
                    other => Err(from.unknown("operator", other)),
                }),
            );
            quote! {
                #(#fields)* #notation
                impl #all<'_> {
                    /// Whether the operator can stand in a plan before the search.
                    pub fn is_logical(&self) -> bool { match self { #(Self::#names(_) => #logical),* } }
                    /// Whether the operator can run.
                    pub fn is_physical(&self) -> bool { match self { #(Self::#names(_) => #physical),* } }
                }
            }
        });
        quote! {
            #(#records)*
            /// Any one operator.
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub enum #all<'a> { #(#names(#types)),* }
            #(impl<'a> From<#types> for #all<'a> { fn from(op: #types) -> Self { Self::#names(op) } })*
            impl<'a> #all<'a> {
                /// The operator's name in rules.
                pub fn name(&self) -> &'static str { match self { #(Self::#names(_) => #texts),* } }
                pub(crate) fn canonical(mut self, cx: &rt::Cx<'a>) -> Self {
                    match &mut self { #(Self::#names(op) => { #sorted })* }
                    self
                }
            }
            #walk
            #wire
            #relational
        }
    }
}

fn field_notation(ty: &TokenStream, fields: &[Field]) -> TokenStream {
    let access = |field: &Field| {
        let text = &field.name;
        let name = ident(&field.name);
        if field.optional {
            (quote!(out.optional(#text, self.#name);), quote!(#name: from.optional(#text)?))
        } else {
            (quote!(out.field(#text, self.#name);), quote!(#name: from.value()?))
        }
    };
    let (writes, reads): (Vec<_>, Vec<_>) = fields.iter().map(access).unzip();
    quote! {
        impl<'a> #ty {
            fn write_fields(self, out: &mut rt::Printer<'a, '_>) { #(#writes)* }
            fn read_fields(from: &mut rt::Reader<'a, '_>) -> rt::Parsed<Self> { Ok(Self { #(#reads),* }) }
        }
    }
}

/// A pattern for the variant, and the names that it gives the arguments.
fn variant_shape(variant: &Variant) -> (TokenStream, Vec<Ident>) {
    let args: Vec<_> = (0..variant.args.len()).map(|i| format_ident!("arg{i}")).collect();
    let name = ident(&variant.name);
    let list = parenthesized(args.iter().map(|arg| quote!(#arg)));
    (quote!(Self::#name #list), args)
}

pub(crate) fn parenthesized(items: impl Iterator<Item = TokenStream>) -> TokenStream {
    let items: Vec<_> = items.collect();
    if items.is_empty() { quote!() } else { quote!((#(#items),*)) }
}
