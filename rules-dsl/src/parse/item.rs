//! Declarations, rules and examples.

use super::{Builder, Pair, Parts, Rule};
use crate::ast::{self, At, ExprKind, ItemKind, Outcome, RuleKind, TypeKind};

impl Builder {
    pub(super) fn item(&mut self, pair: Pair) {
        let mut parts = Parts::of(pair);
        let (docs, attributes) = self.preamble(&mut parts);
        let private = parts.pop_if(Rule::private).is_some();
        let pair = parts.pop();
        let rule = pair.as_rule();
        let span = self.span(&pair);
        let mut parts = Parts::of(pair);
        if rule == Rule::example {
            return self.example(parts, span);
        }
        let keyword = parts.pop_if(Rule::fn_kind).or_else(|| parts.pop_if(Rule::rule_kind));
        let keyword = keyword.map_or("", |word| word.as_str());
        let name = self.name(parts.pop());
        let it = match rule {
            Rule::enum_item => ItemKind::Enum(parts.map(|part| self.variant(part)).collect()),
            Rule::struct_item => ItemKind::Struct(self.fields(parts.pop())),
            Rule::class_item => ItemKind::Class(self.fields(parts.pop())),
            Rule::operator_item => ItemKind::Operator {
                traits: std::iter::from_fn(|| parts.pop_if(Rule::upper))
                    .map(|t| self.name(t))
                    .collect(),
                fields: self.fields(parts.pop()),
                facts: parts.flat_map(Parts::of).map(|fact| self.fact(fact)).collect(),
            },
            Rule::node_item => ItemKind::Node,
            Rule::const_item => {
                let result = self.ty(parts.pop());
                ItemKind::Fn(Box::new(ast::Function::plain(
                    Vec::new(),
                    result,
                    self.expr(parts.pop()),
                )))
            }
            Rule::alias_item => {
                ItemKind::Alias { params: self.names(parts.pop()), body: self.pattern(parts.pop()) }
            }
            Rule::setting_item => {
                let ty = self.ty(parts.pop());
                let value = parts.pop();
                ItemKind::Setting {
                    ty,
                    default: At { span: self.span(&value), it: self.literal(value) },
                }
            }
            Rule::extern_type => ItemKind::ExternType,
            Rule::extern_fn | Rule::fn_item | Rule::open_fn => {
                ItemKind::Fn(Box::new(ast::Function {
                    cached: keyword == "property",
                    generics: (parts.pop_if(Rule::generics).into_iter().flat_map(Parts::of))
                        .map(|generic| self.generic(generic))
                        .collect(),
                    params: self.fields(parts.pop()),
                    result: self.ty(parts.pop()),
                    open: (rule == Rule::open_fn).then(|| {
                        parts.pop_if(Rule::stages).map_or(Vec::new(), |it| self.names(it))
                    }),
                    body: parts.next().map(|body| self.expr(body)),
                }))
            }
            Rule::function_item => ItemKind::Function(self.names(parts.pop())),
            Rule::phase_item => ItemKind::Phase {
                after: parts.pop_if(Rule::after).map(|after| self.name(Parts::of(after).pop())),
                mode: self.name(parts.pop()),
                context: parts.next().map(|context| Box::new(self.context(context))),
            },
            _ => ItemKind::Rule(Box::new(self.rule(keyword, parts))),
        };
        self.items.push(ast::Item { docs, attributes, private, name, kind: At { it, span } });
    }

    fn names(&self, pair: Pair) -> Vec<ast::Name> {
        Parts::of(pair).map(|part| self.name(part)).collect()
    }

    fn generic(&self, pair: Pair) -> (ast::Name, Option<ast::Name>) {
        let mut parts = Parts::of(pair);
        (self.name(parts.pop()), parts.next().map(|bound| self.name(bound)))
    }

    fn fact(&mut self, pair: Pair) -> (ast::Name, ast::Expr) {
        let mut parts = Parts::of(pair);
        (self.name(parts.pop()), self.expr(parts.pop()))
    }

    fn preamble(&mut self, parts: &mut Parts) -> (String, Vec<ast::Attribute>) {
        let mut docs = Vec::new();
        let mut attributes = Vec::new();
        loop {
            if let Some(doc) = parts.pop_if(Rule::doc) {
                docs.push(doc.as_str()["///".len()..].trim());
            } else if let Some(attribute) = parts.pop_if(Rule::attribute) {
                attributes.push(self.attribute(attribute));
            } else {
                return (docs.join("\n"), attributes);
            }
        }
    }

    fn attribute(&mut self, pair: Pair) -> ast::Attribute {
        let mut parts = Parts::of(pair);
        let mut attribute =
            ast::Attribute { name: self.name(parts.pop()), args: Vec::new(), reason: None };
        for part in parts {
            match part.as_rule() {
                Rule::reason => attribute.reason = Some(self.string(Parts::of(part).pop()).it),
                _ => attribute.args.push(self.expr(part)),
            }
        }
        attribute
    }

    fn variant(&mut self, pair: Pair) -> (ast::Name, Vec<ast::Type>) {
        let mut parts = Parts::of(pair);
        self.preamble(&mut parts);
        (self.name(parts.pop()), parts.map(|part| self.ty(part)).collect())
    }

    fn fields(&mut self, pair: Pair) -> Vec<ast::Field> {
        let field = |field| {
            let mut parts = Parts::of(field);
            let (_, attributes) = self.preamble(&mut parts);
            ast::Field { attributes, name: self.name(parts.pop()), ty: self.ty(parts.pop()) }
        };
        Parts::of(pair).map(field).collect()
    }

    pub(super) fn ty(&self, pair: Pair) -> ast::Type {
        let rule = pair.as_rule();
        let span = self.span(&pair);
        let text = pair.as_str();
        let mut parts = Parts::of(pair);
        let it = match rule {
            Rule::list_ty => TypeKind::List(Box::new(self.ty(parts.pop()))),
            Rule::option_ty => TypeKind::Option(Box::new(self.ty(parts.pop()))),
            Rule::tuple_ty => TypeKind::Tuple(parts.map(|part| self.ty(part)).collect()),
            Rule::fn_ty => {
                let params = (1..parts.0.len()).map(|_| self.ty(parts.pop())).collect();
                TypeKind::Fn(params, Box::new(self.ty(parts.pop())))
            }
            _ => TypeKind::Named(text.to_owned()),
        };
        At { it, span }
    }

    fn context(&mut self, pair: Pair) -> ast::Context {
        let mut parts = Parts::of(pair);
        let name = self.name(parts.pop());
        let ty = self.ty(parts.pop());
        let start = self.expr(parts.pop());
        let arms = parts.pop();
        let span = self.span(&arms);
        let node = Box::new(At { it: ExprKind::Name("node".to_owned()), span });
        ast::Context {
            name,
            ty,
            start,
            step: At { it: ExprKind::Match(node, self.arms(arms)), span },
        }
    }

    fn rule(&mut self, keyword: &str, mut parts: Parts) -> ast::Rule {
        let kind = match keyword {
            "rewrite" => RuleKind::Rewrite,
            "transform" => RuleKind::Transform,
            "implement" => RuleKind::Implement,
            _ => RuleKind::Post,
        };
        let pattern = self.pattern(parts.pop());
        let phase = parts.pop_if(Rule::lower).map(|phase| self.name(phase));
        let mut body = Parts::of(parts.pop());
        let steps = self.steps(&mut body);
        let alts = body.map(|part| self.alt(part)).collect();
        ast::Rule { kind, pattern, phase, steps, alts, examples: Vec::new() }
    }

    fn alt(&mut self, pair: Pair) -> ast::Alt {
        if pair.as_rule() != Rule::alt {
            return ast::Alt { name: None, steps: Vec::new(), result: self.expr(pair) };
        }
        let mut parts = Parts::of(pair);
        let name = Some(self.name(parts.pop()));
        ast::Alt { name, steps: self.steps(&mut parts), result: self.expr(parts.pop()) }
    }

    fn steps(&mut self, parts: &mut Parts) -> Vec<ast::Step> {
        let mut steps = Vec::new();
        loop {
            if let Some(binding) = parts.pop_if(Rule::binding) {
                steps.push(ast::Step::Let(self.binding(binding)));
            } else if let Some(guard) = parts.pop_if(Rule::guard) {
                let mut parts = Parts::of(guard);
                steps.push(ast::Step::Guard(self.guard(&mut parts), self.expr(parts.pop())));
            } else {
                return steps;
            }
        }
    }

    fn example(&mut self, mut parts: Parts, span: crate::Span) {
        let before = self.string(parts.pop());
        let outcome = match parts.pop_if(Rule::string) {
            Some(after) => Outcome::Gives(self.string(after)),
            None => Outcome::Stops(self.name(parts.pop())),
        };
        match self.items.last_mut().map(|item| &mut item.kind.it) {
            Some(ItemKind::Rule(rule)) => {
                rule.examples.push(ast::Example { before, outcome, extent: span })
            }
            // Its rule may be the item that failed to parse.
            _ if !self.errors.is_empty() => {}
            _ => self.error(span, "an example must follow its rule"),
        }
    }
}
