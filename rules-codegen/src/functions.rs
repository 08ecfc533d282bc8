//! Functions, properties and the bridges to Rust helpers.

use proc_macro2::TokenStream;
use quote::quote;
use weir_rules_dsl::ir::Function;

use crate::Generator;
use crate::names::ident;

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
        let (text, docs) = (&function.header.name, &function.header.docs);
        let (name, result) = (ident(text), self.ty(&function.result));
        let params: Vec<_> = function.params.iter().map(|param| ident(&param.name)).collect();
        let types: Vec<_> = function.params.iter().map(|param| self.ty(&param.ty)).collect();
        let mut body = match &function.body {
            Some(body) => self.expr(body),
            None => {
                // A trait carries the message, so that rustc names the helper that differs.
                let rust =
                    quote!(fn #name<'a>(cx: &Cx<'a> #(, #params: #types)*) -> #result).to_string();
                let rust = ["rt :: ", ":: core :: option :: "]
                    .iter()
                    .fold(rust, |text, path| text.replace(path, ""));
                let rust = [
                    (" <", "<"),
                    ("< ", "<"),
                    (" >", ">"),
                    (" :", ":"),
                    (" ,", ","),
                    ("& ", "&"),
                    ("> (", ">("),
                ]
                .iter()
                .fold(rust, |text, (loose, tight)| text.replace(loose, tight));
                let message =
                    format!("the Rust function `{text}` differs from its `extern` declaration");
                let note = format!("expected `{rust}`");
                quote! {{
                    #[diagnostic::on_unimplemented(message = #message, label = "declared in these rules", note = #note)]
                    trait __Declared<'a> { fn run(self, cx: &rt::Cx<'a>, #(#params: #types),*) -> #result; }
                    #[diagnostic::do_not_recommend]
                    impl<'a, __F: ::core::ops::Fn(&rt::Cx<'a>, #(#types),*) -> #result> __Declared<'a> for __F {
                        fn run(self, cx: &rt::Cx<'a>, #(#params: #types),*) -> #result { self(cx, #(#params),*) }
                    }
                    __Declared::run(super::#name, cx, #(#params),*)
                }}
            }
        };
        if function.cached {
            body = quote!({ static NAME: &str = #text; rt::property(cx, &NAME, #(#params)*, || #body) });
        }
        quote! {
            #[doc = #docs]
            pub fn #name<'a>(cx: &rt::Cx<'a>, #(#params: #types),*) -> #result { #body }
        }
    }
}
