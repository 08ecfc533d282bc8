//! Expressions. Every value is `Copy`, so the code needs no borrows or clones.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use weir_rules_dsl::ir::{Arm, Clause, Expr, ExprKind, Pattern, Ty};

use crate::Generator;
use crate::names::{ident, literal};
use crate::pattern::Place;
use crate::types::variant_args;

/// A pattern that Rust can bind as it stands.
fn plain(pattern: &Pattern) -> Option<TokenStream> {
    match pattern {
        Pattern::Wild => Some(quote!(_)),
        Pattern::Bind(name, inner) if **inner == Pattern::Wild => {
            Some(ident(name).to_token_stream())
        }
        Pattern::Tuple(parts) => {
            parts.iter().map(plain).collect::<Option<Vec<_>>>().map(|parts| quote!((#(#parts),*)))
        }
        _ => None,
    }
}

impl Generator<'_> {
    pub(crate) fn expr(&self, value: &Expr) -> TokenStream {
        match &value.kind {
            ExprKind::Literal(value) => literal(value),
            ExprKind::Variable(name) => ident(name).to_token_stream(),
            ExprKind::Setting(name) => {
                let ty = self.ty(&value.ty);
                let default = literal(&self.program.settings[name].default);
                quote!(cx.setting::<#ty>(#name, #default))
            }
            ExprKind::Call(key, args) => {
                let function = self.path(&self.program.functions[key].header);
                let args = self.exprs(args);
                quote!(#function(cx, #(#args),*))
            }
            ExprKind::Field(whole, name) => self.field(whole, name),
            ExprKind::Record(fields) => self.record_value(&value.ty, fields),
            ExprKind::Update(node, fields) => self.update(node, fields),
            ExprKind::Variant(named, index, args) => {
                let variant = &self.program.variants(*named)[*index];
                let owner = self.type_name(*named);
                let name = ident(&variant.name);
                let args = variant_args(*named, variant, self.exprs(args).into_iter());
                quote!(#owner::#name #args)
            }
            ExprKind::Option(Some(item)) => {
                let item = self.expr(item);
                quote!(Some(#item))
            }
            ExprKind::Option(None) => {
                let ty = self.ty(&value.ty);
                quote!(<#ty>::None)
            }
            ExprKind::Tuple(items) => {
                let items = self.exprs(items);
                quote!((#(#items),*))
            }
            ExprKind::List(items) if items.is_empty() => {
                let ty = self.ty(&value.ty);
                quote!(<#ty>::default())
            }
            ExprKind::List(items) => {
                let items = self.exprs(items);
                quote!(cx.list(&[#(#items),*]))
            }
            ExprKind::Operator(operator, operands) => {
                let operator: TokenStream = operator.parse().expect("a Rust operator");
                match self.exprs(operands).as_slice() {
                    [left, right] => quote!(((#left) #operator (#right))),
                    operand => quote!((#operator #(#operand)*)),
                }
            }
            ExprKind::Block(bindings, result) => {
                let bindings =
                    bindings.iter().map(|(pattern, value)| self.binding(pattern, self.expr(value)));
                let result = self.expr(result);
                quote!(({ #(#bindings)* #result }))
            }
            ExprKind::If(chain, yes, no) => self.branch(chain, self.expr(yes), self.expr(no)),
            ExprKind::Match(subject, arms) => self.choice(subject, arms),
            ExprKind::Closure(params, body) => self.closure(params, body),
            ExprKind::Check(guard, test) => {
                let (test, refuse) = (self.expr(test), self.refuse(guard, test));
                quote!((#test || #refuse))
            }
            ExprKind::Error => unreachable!("the program was checked"),
        }
    }

    fn exprs(&self, values: &[Expr]) -> Vec<TokenStream> {
        values.iter().map(|value| self.expr(value)).collect()
    }

    fn field(&self, whole: &Expr, name: &str) -> TokenStream {
        let value = self.expr(whole);
        let member = match (self.program.resolve(&whole.ty), name.parse::<usize>()) {
            (Ty::Node(_, kinds), _) => return self.node_field(&value, kinds, name),
            (_, Ok(position)) => syn::Member::from(position),
            _ => syn::Member::from(ident(name)),
        };
        quote!(#value.#member)
    }

    fn record_value(&self, ty: &Ty, fields: &[(String, Expr)]) -> TokenStream {
        let names = fields.iter().map(|(name, _)| ident(name));
        let values = fields.iter().map(|(_, value)| self.expr(value));
        let fields = quote!({ #(#names: #values),* });
        match ty {
            Ty::Node(_, kind) => {
                let operator =
                    self.program.members(*kind).next().expect("a record has one operator");
                let name = self.path(&operator.header);
                self.node_of(operator, quote!(#name #fields))
            }
            Ty::Named(named) => {
                let name = self.type_name(*named);
                quote!((#name #fields))
            }
            _ => unreachable!("only nodes and structs have fields"),
        }
    }

    fn update(&self, node: &Expr, fields: &[(String, Expr)]) -> TokenStream {
        let Ty::Node(_, kinds) = self.program.resolve(&node.ty) else {
            unreachable!("only nodes have a class")
        };
        let names: Vec<_> = fields.iter().map(|(name, _)| ident(name)).collect();
        let given: Vec<_> = (0..names.len()).map(|i| format_ident!("__field{i}")).collect();
        let values = fields.iter().map(|(_, value)| self.expr(value));
        let node = self.expr(node);
        let arms = self.program.members(kinds).map(|operator| {
            let arm = self.op_arm(operator, &quote!(__op));
            let name = self.path(&operator.header);
            let updated = self.node_of(operator, quote!(#name { #(#names: #given,)* ..*__op }));
            quote!(#arm => #updated,)
        });
        quote!(({
            let (__base, #(#given,)*) = (#node, #(#values,)*);
            match __base.op() { #(#arms)* _ => unreachable!() }
        }))
    }

    fn branch(&self, chain: &[Clause], yes: TokenStream, no: TokenStream) -> TokenStream {
        if let Some(test) = Clause::plain_test(chain) {
            let test = self.expr(test);
            return quote!((if (#test) { #yes } else { #no }));
        }
        let label = self.label("branch");
        let taken = self.on_chain(chain, quote!(break #label (#yes);));
        quote!((#label: { #taken #no }))
    }

    /// Runs `inner` for each way in which all the clauses hold.
    fn on_chain(&self, chain: &[Clause], inner: TokenStream) -> TokenStream {
        chain.iter().rev().fold(inner, |inner, clause| {
            let value = self.expr(&clause.value);
            match clause.pattern.as_ref().map(|pattern| self.on_match(pattern, &inner)) {
                Some(matches) => quote!({ let __value = #value; #matches }),
                None => quote!(if (#value) { #inner }),
            }
        })
    }

    /// Runs `inner` for each match of a pattern on the variable `__value`.
    pub(crate) fn on_match(&self, pattern: &Pattern, inner: &TokenStream) -> TokenStream {
        let place = Place::root(&format_ident!("__value"), false);
        self.ways(pattern, &place).iter().map(|way| way.around(inner)).collect()
    }

    pub(crate) fn binding(&self, pattern: &Pattern, value: TokenStream) -> TokenStream {
        if let Some(pattern) = plain(pattern) {
            return quote!(let #pattern = #value;);
        }
        let names: Vec<_> = pattern.variables().into_iter().map(ident).collect();
        let bound = self.label("bound");
        let found = self.on_match(pattern, &quote!(break #bound (#(#names,)*);));
        quote!(let (#(#names,)*) = #bound: { let __value = #value; #found unreachable!() };)
    }

    fn choice(&self, subject: &Expr, arms: &[Arm]) -> TokenStream {
        let label = self.label("arms");
        let arms = arms.iter().map(|arm| {
            let value = self.expr(&arm.value);
            let chosen = self.on_chain(&arm.condition, quote!(break #label (#value);));
            self.on_match(&arm.pattern, &chosen)
        });
        let subject = self.expr(subject);
        quote!((#label: { let __value = #subject; #(#arms)* unreachable!() }))
    }

    fn closure(&self, params: &[(Pattern, Ty)], body: &Expr) -> TokenStream {
        let mut heads = Vec::new();
        let mut bindings = Vec::new();
        for (i, (pattern, ty)) in params.iter().enumerate() {
            let name = format_ident!("__param{i}");
            let ty = self.ty(ty);
            let head = plain(pattern).unwrap_or_else(|| {
                bindings.push(self.binding(pattern, quote!(#name)));
                quote!(#name)
            });
            heads.push(quote!(#head: #ty));
        }
        let body = self.expr(body);
        quote!(|#(#heads),*| { #(#bindings)* #body })
    }
}
