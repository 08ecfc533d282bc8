//! Functions, properties and the bridges to Rust helpers.

use proc_macro2::TokenStream;
use quote::quote;
use weir_rules_dsl::ir::Function;

use crate::Generator;
use crate::names::{docs, ident};

impl Generator<'_> {
    pub(crate) fn functions(&self) -> TokenStream {
        self.program
            .functions
            .values()
            .filter(|it| !it.header.imported)
            .map(|it| self.function(it))
            .collect()
    }

    fn function(&self, function: &Function) -> TokenStream {
        let text = &function.header.name;
        let docs = docs(&function.header);
        let name = ident(text);
        let result = self.ty(&function.result);
        let params: Vec<_> = function.params.iter().map(|param| ident(&param.name)).collect();
        let types: Vec<_> = function.params.iter().map(|param| self.ty(&param.ty)).collect();
        let mut body = match &function.body {
            Some(body) => self.expr(body),
            // If the Rust signature differs, rustc's message names the function and shows both.
            None => quote!({
                let __declared: fn(&rt::Cx<'a>, #(#types),*) -> #result = super::#name;
                __declared(cx, #(#params),*)
            }),
        };
        if function.cached {
            body = quote!({ static NAME: &str = #text; rt::property(cx, &NAME, #(#params)*, || #body) });
        }
        quote! {
            #docs
            pub fn #name<'a>(cx: &rt::Cx<'a>, #(#params: #types),*) -> #result { #body }
        }
    }
}
