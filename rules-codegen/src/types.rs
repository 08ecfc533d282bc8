//! Structs, enums and `extern` types, with their traversals, printers and parsers.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use weir_rules_dsl::ir::{Field, Header, Shape, Sort, Ty, TypeDecl, Variant};

use crate::Generator;
use crate::names::{docs, ident, parenthesized};

/// A pattern for the variant, and the names that it gives the arguments.
fn variant_shape(variant: &Variant) -> (TokenStream, Vec<Ident>) {
    let args: Vec<_> = (0..variant.args.len()).map(|i| format_ident!("arg{i}")).collect();
    let name = ident(&variant.name);
    let list = parenthesized(args.iter().map(|arg| quote!(#arg)));
    (quote!(Self::#name #list), args)
}

/// The arguments of a matched variant as values. One of the enum's own type is a reference.
fn loaded(named: usize, variant: &Variant, args: &[Ident]) -> Vec<TokenStream> {
    let load = |(arg, ty): (&Ident, &Ty)| {
        if *ty == Ty::Named(named) { quote!(*#arg) } else { quote!(#arg) }
    };
    args.iter().zip(&variant.args).map(load).collect()
}

/// A variant's arguments. One of the enum's own type is stored in the arena.
pub(crate) fn variant_args(
    named: usize,
    variant: &Variant,
    values: impl Iterator<Item = TokenStream>,
) -> TokenStream {
    let store = |(value, ty): (TokenStream, &Ty)| {
        if *ty == Ty::Named(named) { quote!(rt::Host::context(cx).store(#value)) } else { value }
    };
    parenthesized(values.zip(&variant.args).map(store))
}

impl Generator<'_> {
    pub(crate) fn types(&self) -> TokenStream {
        let own = self.program.types.values().enumerate().filter(|(_, it)| !it.header.imported);
        own.map(|(named, declared)| self.type_declaration(named, declared)).collect()
    }

    /// The start of an `impl`. A type that is declared before any node serves every plan type.
    fn implement(&self, name: TokenStream, ty: &TokenStream) -> TokenStream {
        let algebra = self.program.nodes.is_empty().then(|| quote!(__Algebra: rt::Algebra));
        quote!(impl<'a, #algebra> rt::#name<'a, __Algebra> for #ty)
    }

    pub(crate) fn walk(
        &self,
        ty: &TokenStream,
        visit: TokenStream,
        rebuild: TokenStream,
    ) -> TokenStream {
        let head = self.implement(quote!(Walk), ty);
        let leaf = quote!(<__Algebra as rt::Algebra>::Leaf<'a>);
        quote!(#head {
            #[inline]
            fn walk(self, defining: bool, visit: &mut impl ::core::ops::FnMut(#leaf)) { #visit }
            #[inline]
            fn rebuild(
                self, cx: &<__Algebra as rt::Algebra>::Cx<'a>, change: &mut impl ::core::ops::FnMut(#leaf) -> #leaf,
            ) -> Self { #rebuild }
        })
    }

    pub(crate) fn notation(
        &self,
        ty: &TokenStream,
        write: TokenStream,
        read: TokenStream,
    ) -> TokenStream {
        let head = self.implement(quote!(Notation), ty);
        quote!(#head {
            fn write(self, out: &mut rt::Printer<'a, '_, __Algebra>) { #write }
            fn read(from: &mut rt::Reader<'a, '_, __Algebra>) -> rt::Parsed<Self> { #read }
        })
    }

    /// Only a plan type with handles of its own is sent between processes.
    fn wire(&self, ty: &TokenStream, put: TokenStream, get: TokenStream) -> Option<TokenStream> {
        self.has_host().then(|| quote! {
            impl<'a> __host::Wire<'a> for #ty {
                fn put(self, out: &mut __host::Encoder<'a>) { #put }
                fn get(from: &mut __host::Decoder<'a, '_>) -> ::core::option::Option<Self> { #get }
            }
        })
    }

    /// A variant goes by its position, and then its arguments.
    pub(crate) fn variant_wire(
        &self,
        ty: &TokenStream,
        variants: Vec<WiredVariant>,
    ) -> Option<TokenStream> {
        let mut puts = Vec::new();
        let mut gets = Vec::new();
        for (number, WiredVariant { shape, args, made }) in (0i64..).zip(variants) {
            puts.push(quote!(#shape => { __host::Wire::put(#number, out); #(__host::Wire::put(#args, out);)* }));
            gets.push(quote!(#number => Some(#made),));
        }
        let get = quote!(let cx = from.cx; match <i64 as __host::Wire>::get(from)? { #(#gets)* _ => None });
        self.wire(ty, quote!(match self { #(#puts)* }), get)
    }

    pub(crate) fn derives<'t>(&self, parts: impl IntoIterator<Item = &'t Ty>) -> TokenStream {
        let has_float = parts.into_iter().any(|ty| self.program.holds(ty, |ty| *ty == Ty::Float));
        let is_plain = !self.has_host() && !self.program.nodes.is_empty();
        let hashes = (!has_float && !is_plain).then(|| quote!(Eq, Hash));
        quote!(#[derive(Clone, Copy, Debug, PartialEq, #hashes)])
    }

    fn type_declaration(&self, named: usize, declared: &TypeDecl) -> TokenStream {
        let ty = self.declared_type(&declared.header, self.lifetime([&Ty::Named(named)]));
        let printed = !declared.custom_notation;
        match &declared.shape {
            Shape::Extern => self.extern_type(declared, &ty),
            Shape::Struct(fields) => {
                let record = self.record(&declared.header, fields, None);
                let write = quote!(out.braces(|out| rt::Record::write_fields(self, out)));
                let read = quote!(from.braces(rt::Record::read_fields));
                let notation = printed.then(|| self.notation(&ty, write, read));
                quote!(#record #notation)
            }
            Shape::Enum(variants) => {
                let enumeration = self.enumeration(named, &ty, variants);
                let notation = printed.then(|| self.enum_notation(named, &ty, variants));
                let wired = |variant: &Variant| {
                    let (shape, args) = variant_shape(variant);
                    let name = ident(&variant.name);
                    let values = variant_args(
                        named,
                        variant,
                        args.iter().map(|_| quote!(__host::Wire::get(from)?)),
                    );
                    WiredVariant {
                        shape,
                        args: loaded(named, variant, &args),
                        made: quote!(Self::#name #values),
                    }
                };
                let wire = self.variant_wire(&ty, variants.iter().map(wired).collect());
                quote!(#enumeration #notation #wire)
            }
        }
    }

    /// Unless it says how, an opaque value is shown as `Debug` shows it, and is not read or sent.
    fn extern_type(&self, declared: &TypeDecl, ty: &TokenStream) -> TokenStream {
        let name = ident(&declared.header.symbol);
        let walk = (!declared.custom_walk).then(|| self.walk(ty, quote!(), quote!(self)));
        let opaque = (!declared.custom_notation).then(|| {
            let problem = format!("a `{name}` cannot be read: it needs `#[custom_notation]`");
            let write = quote!(out.text(&::std::format!("{self:?}")));
            let notation =
                self.notation(ty, write, quote!(Err(rt::NotationError(#problem.into()))));
            let wire = self.wire(ty, quote!(), quote!(None));
            quote!(#notation #wire)
        });
        quote!(pub use super::#name; #walk #opaque)
    }

    fn declared_type(&self, header: &Header, lifetime: Option<TokenStream>) -> TokenStream {
        let name = ident(&header.symbol);
        quote!(#name #lifetime)
    }

    pub(crate) fn record_type(&self, header: &Header, fields: &[Field]) -> TokenStream {
        self.declared_type(header, self.lifetime(fields.iter().map(|field| &field.ty)))
    }

    /// A struct, or an operator of some kind of node.
    pub(crate) fn record(
        &self,
        header: &Header,
        fields: &[Field],
        sort: Option<Sort>,
    ) -> TokenStream {
        let docs = docs(header);
        let derives = self.derives(fields.iter().map(|field| &field.ty));
        let ty = self.record_type(header, fields);
        let names: Vec<_> = fields.iter().map(|field| ident(&field.name)).collect();
        let types = fields.iter().map(|field| self.ty(&field.ty));
        let defines = fields.iter().map(|field| field.defines);
        let walk = self.walk(
            &ty,
            quote!(#(rt::Walk::<__Algebra>::walk(self.#names, defining || #defines, visit);)*),
            quote!(Self { #(#names: rt::Walk::<__Algebra>::rebuild(self.#names, cx, change)),* }),
        );
        let put = quote!(#(__host::Wire::put(self.#names, out);)*);
        let wire =
            self.wire(&ty, put, quote!(Some(Self { #(#names: __host::Wire::get(from)?),* })));
        let notation = self.field_notation(header, &ty, fields, sort);
        quote!(#docs #derives pub struct #ty { #(pub #names: #types),* } #walk #wire #notation)
    }

    fn field_notation(
        &self,
        header: &Header,
        ty: &TokenStream,
        fields: &[Field],
        sort: Option<Sort>,
    ) -> TokenStream {
        let owner = &header.name;
        let texts: Vec<_> = fields.iter().map(|field| &field.name).collect();
        let names: Vec<_> = texts.iter().map(|text| ident(text)).collect();
        let values: Vec<_> = (0..fields.len()).map(|at| format_ident!("value{at}")).collect();
        let positions = 0..fields.len();
        let writers =
            fields.iter().map(|it| if it.optional { quote!(optional) } else { quote!(field) });
        let roles = fields.iter().map(|field| match sort {
            _ if field.optional => quote!(Optional),
            Some(sort) if field.is_input(sort) => quote!(Input),
            _ => quote!(Plain),
        });
        let head = self.implement(quote!(Record), ty);
        quote!(#head {
            fn write_fields(self, out: &mut rt::Printer<'a, '_, __Algebra>) { #(out.#writers(#texts, self.#names);)* }
            fn read_fields(from: &mut rt::Reader<'a, '_, __Algebra>) -> rt::Parsed<Self> {
                let mut fields = rt::Fields::of(#owner, &[#((#texts, rt::Role::#roles)),*]);
                #(let mut #values = None;)*
                while let Some(at) = fields.next(from)? {
                    match at { #(#positions => #values = Some(from.value()?),)* _ => {} }
                }
                Ok(Self { #(#names: fields.given(from, #texts, #values)?),* })
            }
        })
    }

    fn enumeration(&self, named: usize, ty: &TokenStream, variants: &[Variant]) -> TokenStream {
        let docs = docs(&self.program.types[named].header);
        let derives = self.derives([&Ty::Named(named)]);
        let mut declared = Vec::new();
        let mut visits = Vec::new();
        let mut rebuilds = Vec::new();
        for variant in variants {
            let name = ident(&variant.name);
            let (shape, args) = variant_shape(variant);
            let stored =
                |arg: &Ty| if *arg == Ty::Named(named) { quote!(&'a #ty) } else { self.ty(arg) };
            let types = parenthesized(variant.args.iter().map(stored));
            declared.push(quote!(#name #types));
            let args = loaded(named, variant, &args);
            visits.push(
                quote!(#shape => { #(rt::Walk::<__Algebra>::walk(#args, defining, visit);)* }),
            );
            let rebuilt =
                args.iter().map(|arg| quote!(rt::Walk::<__Algebra>::rebuild(#arg, cx, change)));
            let rebuilt = variant_args(named, variant, rebuilt);
            rebuilds.push(quote!(#shape => Self::#name #rebuilt));
        }
        let walk = self.walk(
            ty,
            quote!(match self { #(#visits)* }),
            quote!(match self { #(#rebuilds),* }),
        );
        quote!(#docs #derives pub enum #ty { #(#declared),* } #walk)
    }

    fn enum_notation(&self, named: usize, ty: &TokenStream, variants: &[Variant]) -> TokenStream {
        let mut writes = Vec::new();
        let mut reads = Vec::new();
        for variant in variants {
            let text = &variant.name;
            let name = ident(&variant.name);
            let (shape, args) = variant_shape(variant);
            let args = loaded(named, variant, &args);
            let marks: Vec<_> = (0..args.len()).map(|i| if i == 0 { "(" } else { ", " }).collect();
            let close = if args.is_empty() { "" } else { ")" };
            writes.push(quote!(#shape => { out.text(#text); #(out.text(#marks); out.value(#args);)* out.text(#close); }));
            let values =
                variant_args(named, variant, marks.iter().map(|mark| quote!(from.after(#mark)?)));
            reads.push(quote!(#text => { let value = Self::#name #values; from.expect(#close)?; Ok(value) }));
        }
        let what = &self.program.types[named].header.name;
        let read = quote!(let cx = from.cx; match from.word()? { #(#reads)* other => Err(from.unknown(#what, other)) });
        self.notation(ty, quote!(match self { #(#writes)* }), read)
    }
}

/// A variant as it is sent: its pattern, the values in it, and the code that receives it.
pub(crate) struct WiredVariant {
    pub shape: TokenStream,
    pub args: Vec<TokenStream>,
    pub made: TokenStream,
}
