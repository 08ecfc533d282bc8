//! Turns a checked [`Program`] into Rust. The code expects `rt` to name `weir_rules_runtime`.
mod expr;
mod functions;
mod matcher;
mod names;
mod nodes;
mod pattern;
mod reports;
mod rules;
mod types;

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::quote;
use weir_rules_dsl::Source;
use weir_rules_dsl::ir::Program;

/// Generates code for the parts of a program that are not imported.
pub struct Generator<'p> {
    program: &'p Program,
    sources: &'p [Source],
    labels: std::cell::Cell<usize>,
    /// The last crate that has each name in Rust, and so hides those before it.
    last_layers: HashMap<&'p str, usize>,
}

impl<'p> Generator<'p> {
    /// `program` must have been checked from `sources`, with no error.
    pub fn new(program: &'p Program, sources: &'p [Source]) -> Self {
        let mut last_layers = HashMap::new();
        for header in program.headers() {
            let last = last_layers.entry(header.symbol.as_str()).or_default();
            *last = header.layer.max(*last);
        }
        Self { program, sources, labels: 0.into(), last_layers }
    }

    /// The types, functions, matchers and `RULES`. `folder` is where the sources' paths start.
    pub fn module(&self, folder: &str) -> TokenStream {
        let own_layer =
            self.sources.iter().filter_map(|it| it.layer).max().map_or(0, |last| last + 1);
        let layer = names::layer_module(own_layer);
        // Including each file also makes cargo rebuild when it changes.
        let sources = self.sources.iter().filter(|source| source.layer.is_none()).map(|source| {
            let path = &source.path;
            let full = std::path::Path::new(folder).join(path).display().to_string();
            quote!((#path, include_str!(#full)))
        });
        let types = self.types();
        let nodes = self.nodes();
        let functions = self.functions();
        let rules = (!self.program.nodes.is_empty()).then(|| self.rule_set(folder));
        quote! {
            #[doc(hidden)]
            pub use super::compiled as #layer;
            #[doc(hidden)]
            pub const __SOURCES: &[(&str, &str)] = &[#(#sources),*];
            #types #nodes #functions #rules
        }
    }

    /// One rule's body, and a matcher for it alone.
    pub fn expand(&self, name: &str) -> Option<TokenStream> {
        let named = self.program.rules.values().filter(|rule| rule.header.name == name);
        let rule = named.max_by_key(|rule| rule.header.layer)?;
        let peers =
            self.program.rules.values().filter(|other| other.header.layer == rule.header.layer);
        let id = peers.take_while(|other| other.header.name != name).count();
        let matcher = self.matcher(&quote::format_ident!("matcher"), &[(id, rule)]);
        let body = self.rule_function(id, rule);
        Some(quote!(#matcher #body))
    }
}
