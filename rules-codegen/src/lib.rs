//! Turns a checked [`Program`] into Rust. The code expects `rt` to name `weir_plan::runtime`.

mod declarations;
mod expr;
mod functions;
mod matcher;
mod names;
mod pattern;
mod reports;
mod rules;

use proc_macro2::TokenStream;
use quote::quote;
use weir_rules_dsl::Source;
use weir_rules_dsl::ir::Program;

/// Generates code for the parts of a program that are not imported.
pub struct Generator<'p> {
    program: &'p Program,
    sources: &'p [Source],
    labels: std::cell::Cell<usize>,
}

impl<'p> Generator<'p> {
    /// `program` must have been checked from `sources`, with no error.
    pub fn new(program: &'p Program, sources: &'p [Source]) -> Self {
        Self { program, sources, labels: 0.into() }
    }

    /// The types, functions, matchers and `RULES`. `folder` is where the sources' paths start.
    pub fn module(&self, folder: &str) -> TokenStream {
        let declarations = self.declarations();
        let functions = self.functions();
        let rules = self.rule_set(folder);
        quote!(#declarations #functions #rules)
    }

    /// One rule's body, and a matcher for it alone.
    pub fn expand(&self, name: &str) -> Option<TokenStream> {
        let rule = self.program.rules.get(name)?;
        let peers = self
            .program
            .rules
            .values()
            .filter(|other| other.header.imported == rule.header.imported);
        let id = peers.take_while(|other| other.header.name != name).count();
        let matcher = self.matcher(&quote::format_ident!("matcher"), &[(id, rule)]);
        let body = self.rule_function(id, rule);
        Some(quote!(#matcher #body))
    }
}
