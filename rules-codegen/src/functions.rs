//! Functions, properties, the facts of operators and the bridges to Rust helpers.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use weir_rules_dsl::ir::{Bound, Expr, Function, Operator, Ty};

use crate::Generator;
use crate::names::{docs, generic, ident};

fn params(function: &Function) -> Vec<Ident> {
    function.params.iter().map(|param| ident(&param.name)).collect()
}

/// A struct that gives a value of some type an identity, so that it can be stored as any value.
pub(crate) fn carrier(name: &TokenStream, ty: &TokenStream) -> TokenStream {
    quote! {
        #[doc(hidden)]
        #[derive(Clone, Copy)]
        pub struct #name<'a>(pub #ty, pub ::core::marker::PhantomData<&'a ()>);
        rt::tid!(#name<'a>);
    }
}

impl Generator<'_> {
    pub(crate) fn functions(&self) -> TokenStream {
        let own = self.program.functions.values().filter(|it| !it.header.imported);
        own.map(|it| self.function(it)).collect()
    }

    fn function(&self, function: &Function) -> TokenStream {
        let text = &function.header.name;
        let docs = docs(&function.header);
        let name = ident(&function.header.symbol);
        let result = self.ty(&function.result);
        let params = params(function);
        let types: Vec<_> = function.params.iter().map(|param| self.ty(&param.ty)).collect();
        let is_generic = !function.generics.is_empty()
            || function.params.iter().any(|it| matches!(it.ty, Ty::Fn(..)));
        let mut body = match &function.body {
            _ if function.open.is_some() => self.dispatch(function),
            Some(body) => self.expr(body),
            None if is_generic => quote!(super::#name(cx, #(#params),*)),
            // If the Rust signature differs, rustc's message names the function and shows both.
            None => quote!({
                let __declared: fn(&__Cx<'a>, #(#types),*) -> #result = super::#name;
                __declared(cx, #(#params),*)
            }),
        };
        if function.cached {
            let carrier = carrier(&quote!(__Value), &result);
            body = quote!({
                static NAME: &str = #text;
                #carrier
                cx.property(&NAME, #(#params.address())*, || __Value(#body, ::core::marker::PhantomData)).0
            });
        }
        let question = (function.open.is_some() && self.takes_added(function)).then(|| {
            let asked = quote!(((#(#types,)*), ::core::option::Option<#result>));
            let name = ident(&format!("__Question_{}", function.header.symbol));
            carrier(&quote!(#name), &asked)
        });
        let generics =
            (0..).zip(&function.generics).map(|(at, it)| self.generic_parameter(at, it.bound));
        let is_small =
            function.is_extern || function.params.is_empty() || self.program.nodes.is_empty();
        let inline = is_small.then(|| quote!(#[inline]));
        quote! {
            #question
            #docs #inline
            pub fn #name<'a, #(#generics),*>(cx: &__Cx<'a>, #(#params: #types),*) -> #result { #body }
        }
    }

    fn generic_parameter(&self, position: usize, bound: Option<Bound>) -> TokenStream {
        let name = generic(position);
        let walks = (!self.program.nodes.is_empty()).then(|| quote!(+ rt::Walk<'a, __Algebra>));
        let bound = bound.map(|bound| match bound {
            Bound::Hash => quote!(+ ::core::hash::Hash),
            Bound::Node => quote!(+ rt::Nested<'a>),
        });
        quote!(#name: ::core::marker::Copy + ::core::cmp::PartialEq + 'a #walks #bound)
    }

    fn takes_added(&self, function: &Function) -> bool {
        self.program.searched().is_some_and(|sort| function.params[0].ty == Ty::any(sort))
    }

    /// A fact, given the function's parameters and the operator as `__op`.
    fn fact(&self, operator: &Operator, value: &Expr) -> TokenStream {
        let fields = operator.fields.iter().map(|field| ident(&field.name));
        let value = self.expr(value);
        quote!({ #(let #fields = __op.#fields;)* #value })
    }

    /// The body of an open function. The operators of later crates are asked for their answers.
    fn dispatch(&self, function: &Function) -> TokenStream {
        let params = params(function);
        let node = &params[0];
        let known = self.program.operators.values().filter(|operator| !self.is_added(operator));
        let arms = known.filter_map(|operator| {
            let (_, value) = operator.facts.iter().find(|(key, _)| *key == function.header.key)?;
            let (arm, fact) = (self.op_arm(operator, &quote!(__op)), self.fact(operator, value));
            Some(quote!(#arm => break 'stated #fact,))
        });
        let asked = self.program.searched().filter(|_| self.takes_added(function)).map(|sort| {
            let all = self.op_enum(sort);
            let question = self.prefixed_path("__Question_", &function.header);
            quote!(#all::Added(__added) => {
                let mut __question = #question(((#(#params,)*), None), ::core::marker::PhantomData);
                __added.answer(cx, &mut __question);
                if let Some(__answer) = __question.0.1 { break 'stated __answer; }
            })
        });
        let otherwise =
            function.body.as_ref().map_or(quote!(unreachable!()), |body| self.expr(body));
        quote!(('stated: { match #node.op() { #(#arms)* #asked _ => {} } #otherwise }))
    }

    /// Code that answers `__question` if it is about this open function.
    pub(crate) fn answer(&self, operator: &Operator, function: &str, value: &Expr) -> TokenStream {
        let function = &self.program.functions[function];
        let question = self.prefixed_path("__Question_", &function.header);
        let params = params(function);
        let fact = self.fact(operator, value);
        quote!(if let Some(__asked) = rt::TidExt::downcast_mut::<#question<'a>>(__question) {
            let (#(#params,)*) = __asked.0.0;
            __asked.0.1 = Some(#fact);
        })
    }
}
