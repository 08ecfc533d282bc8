//! The Rust spelling of names, types and literals.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use weir_rules_dsl::ir::{Header, Literal, Shape, Sort, Ty};

use crate::Generator;

/// A name from a rule. It gains a suffix if Rust, or the generated code, has a use for it.
pub(crate) fn ident(name: &str) -> Ident {
    let taken = matches!(name, "cx" | "binder" | "gen") || syn::parse_str::<Ident>(name).is_err();
    if taken || name.ends_with('_') { format_ident!("{name}_") } else { format_ident!("{name}") }
}

pub(crate) fn label(name: &str) -> syn::Lifetime {
    syn::Lifetime::new(&format!("'{name}"), proc_macro2::Span::call_site())
}

/// A doc comment in which no fence starts a doctest.
pub(crate) fn docs(header: &Header) -> TokenStream {
    let text = header.docs.replace("```", r"\`\`\`").replace("~~~", r"\~\~\~");
    quote!(#[doc = #text])
}

pub(crate) fn literal(literal: &Literal) -> TokenStream {
    match literal {
        Literal::Bool(value) => quote!(#value),
        Literal::Int(value) => quote!(#value),
        Literal::Float(value) => quote!(#value),
        Literal::Str(value) => quote!(#value),
    }
}

pub(crate) fn optional(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or(quote!(None), |value| quote!(Some(#value)))
}

pub(crate) fn parenthesized(items: impl Iterator<Item = TokenStream>) -> TokenStream {
    let items: Vec<_> = items.collect();
    if items.is_empty() { quote!() } else { quote!((#(#items),*)) }
}

pub(crate) fn generic(position: usize) -> Ident {
    format_ident!("__T{position}")
}

/// The name by which later crates know a crate's generated module.
pub(crate) fn layer_module(layer: usize) -> Ident {
    format_ident!("__layer{layer}")
}

impl Generator<'_> {
    /// The path to what was generated for a declaration, even if a later crate has its name.
    pub(crate) fn path(&self, header: &Header) -> TokenStream {
        self.prefixed_path("", header)
    }

    pub(crate) fn prefixed_path(&self, prefix: &str, header: &Header) -> TokenStream {
        let name = ident(&format!("{prefix}{}", header.symbol));
        let layer = layer_module(header.layer);
        let is_hidden = self.last_layers[header.symbol.as_str()] > header.layer;
        if is_hidden { quote!(self::#layer::#name) } else { quote!(self::#name) }
    }

    pub(crate) fn op_enum_name(&self, sort: Sort) -> Ident {
        format_ident!("{}Op", self.program.nodes[sort.0].header.symbol)
    }

    /// The enum of the operators of a kind of node.
    pub(crate) fn op_enum(&self, sort: Sort) -> TokenStream {
        let name = self.op_enum_name(sort);
        let layer = layer_module(self.program.nodes[sort.0].header.layer);
        let is_hidden = self.last_layers.contains_key(name.to_string().as_str());
        if is_hidden { quote!(#layer::#name) } else { quote!(#name) }
    }

    /// The variant of `__Node` for a kind of node.
    pub(crate) fn node_variant(&self, sort: Sort) -> TokenStream {
        let name = ident(&self.program.nodes[sort.0].header.symbol);
        quote!(__Node::#name)
    }
    pub(crate) fn ty(&self, ty: &Ty) -> TokenStream {
        match self.program.resolve(ty) {
            Ty::Bool => quote!(bool),
            Ty::Int => quote!(i64),
            Ty::Float => quote!(f64),
            Ty::Str => quote!(&'a str),
            Ty::Node(sort, _) => {
                let name = self.path(&self.program.nodes[sort.0].header);
                quote!(#name<'a>)
            }
            Ty::Need => self.ty(&Ty::any(self.program.searched().unwrap_or(Sort(0)))),
            Ty::Param(position) => generic(position).into_token_stream(),
            Ty::Fn(inputs, output) => {
                let inputs = inputs.iter().map(|input| self.ty(input));
                let output = self.ty(&output);
                quote!(impl ::core::ops::Fn(#(#inputs),*) -> #output)
            }
            Ty::Named(named) => {
                let name = self.type_name(named);
                let lifetime = self.lifetime([ty]);
                quote!(#name #lifetime)
            }
            Ty::List(item) => {
                let item = self.ty(&item);
                quote!(&'a [#item])
            }
            Ty::Option(item) => {
                let item = self.ty(&item);
                quote!(::core::option::Option<#item>)
            }
            Ty::Tuple(items) => {
                let items = items.iter().map(|item| self.ty(item));
                quote!((#(#items),*))
            }
            // Nothing constrains it, as with the elements of an unused `[]`.
            Ty::Var(_) | Ty::Error => quote!(bool),
        }
    }

    /// A new block label. rustc warns of one that shadows another, whatever is allowed.
    pub(crate) fn label(&self, role: &str) -> syn::Lifetime {
        label(&format!("{role}{}", self.labels.replace(self.labels.get() + 1)))
    }

    pub(crate) fn type_name(&self, named: usize) -> TokenStream {
        self.path(&self.program.types[named].header)
    }

    /// `<'a>` if any of the types points into the arena.
    pub(crate) fn lifetime<'t>(
        &self,
        types: impl IntoIterator<Item = &'t Ty>,
    ) -> Option<TokenStream> {
        let program = self.program;
        let borrows = |ty: &Ty| match ty {
            Ty::Named(named) => {
                matches!(program.types[*named].shape, Shape::Extern) && !program.types[*named].owned
                    || program.variants(*named).iter().any(|variant| variant.args.contains(ty))
            }
            _ => matches!(ty, Ty::Str | Ty::Node(..) | Ty::List(_)),
        };
        types.into_iter().any(|ty| program.holds(ty, borrows)).then(|| quote!(<'a>))
    }
}
