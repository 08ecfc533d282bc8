//! The Rust spelling of names, types and literals.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use weir_rules_dsl::ir::{Header, Literal, Operator, Shape, Sort, Ty};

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

pub(crate) fn op_enum(sort: Sort) -> Ident {
    format_ident!("{sort:?}Op")
}

/// The variant of `RelOp` or `ExprOp` that holds an operator.
pub(crate) fn op_variant(operator: &Operator) -> TokenStream {
    let all = op_enum(operator.sort);
    let name = ident(&operator.header.name);
    quote!(#all::#name)
}

impl Generator<'_> {
    pub(crate) fn ty(&self, ty: &Ty) -> TokenStream {
        match self.program.resolve(ty) {
            Ty::Bool => quote!(bool),
            Ty::Int => quote!(i64),
            Ty::Float => quote!(f64),
            Ty::Str => quote!(&'a str),
            Ty::Col => quote!(rt::Col),
            Ty::Cols => quote!(rt::Cols<'a>),
            Ty::Node(Sort::Rel, _) | Ty::Need => quote!(rt::Rel<'a>),
            Ty::Node(Sort::Expr, _) => quote!(rt::Expr<'a>),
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

    pub(crate) fn type_name(&self, named: usize) -> Ident {
        ident(&self.program.types[named].header.name)
    }

    /// `<'a>` if any of the types points into the arena.
    pub(crate) fn lifetime<'t>(
        &self,
        types: impl IntoIterator<Item = &'t Ty>,
    ) -> Option<TokenStream> {
        let program = self.program;
        let borrows = |ty: &Ty| match ty {
            Ty::Named(named) => {
                matches!(program.types[*named].shape, Shape::Extern)
                    || program.variants(*named).iter().any(|variant| variant.args.contains(ty))
            }
            _ => matches!(ty, Ty::Str | Ty::Cols | Ty::Node(..) | Ty::List(_)),
        };
        types.into_iter().any(|ty| program.holds(ty, borrows)).then(|| quote!(<'a>))
    }
}
