//! The macro behind each crate's `rules!`. Call one of those: it passes in what that crate declares.

use std::path::Path;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{LitStr, Token};
use weir_rules_codegen::Generator;
use weir_rules_dsl::Source;
use weir_rules_dsl::ir::Program;

/// `parent, [layer "path" "text" ..] [pub] "folder or file", ..`
struct Call {
    /// The module that the generated one extends.
    parent: syn::Path,
    imports: Vec<Source>,
    /// Whether other crates may build on these rules, through a `rules!` macro of this crate.
    exported: bool,
    paths: Punctuated<LitStr, Token![,]>,
}

impl Parse for Call {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let parent = input.parse()?;
        input.parse::<Token![,]>()?;
        let (listed, mut imports);
        syn::bracketed!(listed in input);
        imports = Vec::new();
        while !listed.is_empty() {
            imports.push(Source::imported(
                listed.parse::<syn::LitInt>()?.base10_parse()?,
                listed.parse::<LitStr>()?.value(),
                listed.parse::<LitStr>()?.value(),
            ));
        }
        let exported = input.parse::<Option<Token![pub]>>()?.is_some();
        Ok(Self { parent, imports, exported, paths: Punctuated::parse_terminated(input)? })
    }
}

/// Compiles `.rules` files into the module `compiled`, and names their rule set `RULES`.
#[proc_macro]
pub fn compile(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let call = syn::parse_macro_input!(input as Call);
    weir_rules_dsl::with_deep_stack(|| expand(&call)).into()
}

fn expand(call: &Call) -> TokenStream {
    // As with `include_str!`, `./` starts at the calling file; other paths start at the crate.
    let caller = call
        .paths
        .first()
        .filter(|path| path.value().starts_with("./"))
        .and_then(|path| path.span().unwrap().local_file());
    let beside = caller
        .and_then(|file| Some(std::path::absolute(file).ok()?.parent()?.display().to_string()));
    let folder = beside.unwrap_or_else(|| std::env::var("CARGO_MANIFEST_DIR").unwrap_or_default());
    let mut sources = call.imports.clone();
    for path in &call.paths {
        match Source::read_all(Path::new(&folder), Path::new(&path.value())) {
            Ok(found) => sources.extend(found),
            Err(error) => {
                let (imported, _) = weir_rules_dsl::check(&call.imports);
                return failure(
                    call,
                    &imported,
                    [syn::Error::new(path.span(), error).into_compile_error()],
                );
            }
        }
    }
    let (program, diagnostics) = weir_rules_dsl::check(&sources);
    let messages = diagnostics.iter().map(|diagnostic| diagnostic.render(&sources));
    if diagnostics.iter().any(|diagnostic| !diagnostic.code.is_lint()) {
        // rustc puts its own "error: " in front.
        let messages = messages.map(|message| message.trim_start_matches("error").to_owned());
        return failure(
            call,
            &program,
            messages.map(|message| quote!(::core::compile_error!(#message);)),
        );
    }
    // A stable macro cannot warn, but using a deprecated item does.
    let lints = messages.zip(&diagnostics).map(|(message, diagnostic)| {
        let name = format_ident!("{}", diagnostic.code.to_string());
        let message = format!("\n{message}");
        quote!(const _: () = { #[deprecated(note = #message)] const #name: () = (); #name };)
    });
    let export = call.paths.first().filter(|_| call.exported).map(|path| {
        // `$crate` means the crate that its span comes from.
        let this = quote::quote_spanned!(path.span()=> $crate);
        let own_layer = call.imports.iter().filter_map(|it| it.layer).max().map_or(0, |last| last + 1);
        let files = sources.iter().map(|Source { path, text, layer, .. }| {
            let layer = layer.unwrap_or(own_layer);
            quote!(#layer #path #text)
        });
        quote! {
            /// Compiles the `.rules` files and folders named, which may use all that this crate declares.
            /// It defines `RULES`, and finds each `extern fn` in the module where it is called.
            #[macro_export]
            macro_rules! rules {
                ($($paths:tt)*) => { #this::compiled::rt::compile! { #this::compiled, [#(#files)*] $($paths)* } };
            }
        }
    });
    let parent = &call.parent;
    let module = Generator::new(&program, &sources).module(&folder);
    let rules = (!program.nodes.is_empty()).then(|| {
        quote!(
            #[allow(unused_imports)]
            pub use compiled::RULES;
        )
    });
    quote! {
        /// Generated from `.rules` files.
        #[allow(warnings, clippy::all, missing_docs)]
        pub mod compiled { pub use #parent::*; #module }
        #rules #(#lints)* #export
    }
}

/// The errors, and an empty rule set so that rustc adds none of its own.
fn failure(
    call: &Call,
    program: &Program,
    errors: impl IntoIterator<Item = TokenStream>,
) -> TokenStream {
    let parent = &call.parent;
    let errors = errors.into_iter();
    let has_plan_type = program.nodes.values().any(|node| node.header.imported);
    let rules = has_plan_type.then(|| quote!(pub static RULES: #parent::rt::RuleSet<#parent::__Algebra> = #parent::rt::RuleSet::EMPTY;));
    quote!(#(#errors)* #rules)
}
