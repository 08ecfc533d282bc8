//! Everything but rules: names first, then signatures, then bodies.

use std::collections::{HashMap, HashSet};

use super::scope::Part;
use super::types::{FAILED, PRIMITIVES, literal_type};
use super::{Checker, names};
use crate::Code;
use crate::ast::{self, Attribute, ExprKind, Item, ItemKind, Name};
use crate::builtins::BUILTINS;
use crate::ir::{self, Header, Kinds, Shape, Sort, Traversal, Ty};

/// The phase that stands for the memo. Phases after it hold post-rules.
pub(super) const SEARCH: &str = "search";
/// Names that Rust or the generated code has a use for.
const RESERVED: [&str; 8] = ["Option", "Some", "None", "Self", "RelOp", "ExprOp", "RULES", SEARCH];

impl Checker {
    /// Records every declaration, and returns the items without those whose name is taken.
    pub(super) fn declare(&mut self, mut items: Vec<Item>) -> Vec<Item> {
        let mut taken = HashSet::new();
        items.retain(|item| self.claim(item, &mut taken));
        items.retain(|item| self.declare_name(item));
        for item in &items {
            if let ItemKind::Operator { traits, .. } = &item.kind.it {
                self.declare_traits(&item.name, traits);
            }
        }
        items.iter().for_each(|item| self.declare_signature(item));
        items.iter().for_each(|item| self.check_shape(item));
        self.place_phases(&items);
        items
    }

    fn claim(&mut self, item: &Item, taken: &mut HashSet<(u8, String)>) -> bool {
        let name = item.name.it.as_str();
        let (space, builtin) = match item.kind.it {
            ItemKind::Rule(_) => (0, false),
            ItemKind::Phase { .. } => (1, false),
            _ => (2, name == "is" || BUILTINS.iter().any(|builtin| builtin.name == name)),
        };
        let builtin =
            builtin || RESERVED.contains(&name) || PRIMITIVES.iter().any(|(ty, _)| *ty == name);
        let free = !builtin && taken.insert((space, name.to_owned()));
        if !free {
            let by = if builtin { "part of the language" } else { "declared twice" };
            self.error(Code::Syntax, item.name.span, format!("`{name}` is {by}"))
                .fix("choose a name that neither your files nor the built-in ones have");
        }
        free
    }

    pub(super) fn header(&self, item: &Item) -> Header {
        let name = item.name.it.clone();
        let span = item.name.span;
        Header {
            name,
            docs: item.docs.clone(),
            span,
            extent: item.kind.span,
            imported: self.imported[span.file],
        }
    }

    /// Reports attributes that do not belong, and applies `#[allow]`.
    fn attributes(&mut self, attributes: &[Attribute], extent: crate::Span, known: &[&str]) {
        for attribute in attributes {
            if !known.contains(&attribute.name.it.as_str()) {
                let known = known.iter().map(|name| name.to_string()).collect();
                self.unknown("attribute here named", &attribute.name, known);
            } else if attribute.name.it == "allow" {
                if attribute.reason.is_none() {
                    self.error(Code::Syntax, attribute.name.span, "`allow` must give a reason")
                        .fix("add `, reason = \"..\"`");
                }
                for lint in self.attribute_names(attribute) {
                    match Code::LINTS.iter().find(|(name, _)| *name == lint.it) {
                        Some(&(_, code)) => self.allowed.push((code, extent)),
                        None => self.unknown(
                            "lint",
                            &lint,
                            Code::LINTS.map(|(name, _)| name.to_owned()).into(),
                        ),
                    }
                }
            }
        }
    }

    pub(super) fn attribute_names(&mut self, attribute: &Attribute) -> Vec<Name> {
        let mut found = Vec::new();
        for arg in &attribute.args {
            match &arg.it {
                ExprKind::Name(name) => found.push(Name { it: name.clone(), span: arg.span }),
                _ => _ = self.error(Code::Syntax, arg.span, "expected a name"),
            }
        }
        found
    }

    fn declare_name(&mut self, item: &Item) -> bool {
        let known: &[&str] = match item.kind.it {
            ItemKind::Rule(_) => &["allow", "when", "before", "budget"],
            ItemKind::Struct(_) | ItemKind::Enum(_) => &["allow", "custom_notation"],
            ItemKind::Setting { .. } => &["allow", "one_of"],
            _ => &["allow"],
        };
        self.attributes(&item.attributes, item.kind.span, known);
        let name = item.name.it.clone();
        let header = self.header(item);
        match item.kind.it {
            ItemKind::Enum(_) | ItemKind::Struct(_) | ItemKind::ExternType => {
                let custom_notation = has(&item.attributes, "custom_notation");
                self.program
                    .types
                    .insert(name, ir::TypeDecl { header, shape: Shape::Extern, custom_notation });
            }
            ItemKind::Class(_) | ItemKind::Operator { .. }
                if !header.imported && self.imported.contains(&true) =>
            {
                self.error(
                    Code::Stage,
                    header.span,
                    "operators and classes are declared only in `weir-plan`",
                );
                return false;
            }
            ItemKind::Class(_) => {
                self.program
                    .classes
                    .insert(name, ir::Class { header, fields: Vec::new(), members: 0 });
            }
            ItemKind::Operator { .. }
                if self.program.operators.len() == Kinds::BITS as usize - 1 =>
            {
                self.error(Code::Syntax, header.span, "there are more than 127 operators");
                return false;
            }
            ItemKind::Operator { .. } => {
                let operator = ir::Operator {
                    header,
                    sort: Sort::Rel,
                    logical: false,
                    physical: false,
                    fields: Vec::new(),
                };
                self.program.operators.insert(name, operator);
            }
            _ => {}
        }
        true
    }

    fn declare_traits(&mut self, name: &Name, traits: &[Name]) {
        let index = self.program.operators.get_index_of(&name.it).expect("declared");
        for given in traits {
            let operator = &mut self.program.operators[index];
            match (given.it.as_str(), self.program.classes.get_mut(&given.it)) {
                ("Logical", _) => operator.logical = true,
                ("Physical", _) => operator.physical = true,
                ("Scalar", _) => operator.sort = Sort::Expr,
                (_, Some(class)) => class.members |= 1 << index,
                _ => {
                    let stages = ["Logical", "Physical", "Scalar"].map(String::from).into();
                    self.unknown("class", given, [stages, names(&self.program.classes)].concat());
                }
            }
        }
    }

    fn fields(&mut self, fields: &[ast::Field]) -> Vec<ir::Field> {
        self.distinct(fields.iter().map(|field| &field.name));
        let field = |field: &ast::Field| {
            self.attributes(
                &field.attributes,
                field.name.span,
                &["defines", "unordered", "optional"],
            );
            let ty = self.declared_type(&field.ty);
            let unordered = has(&field.attributes, "unordered");
            if unordered && ty != Ty::list(Ty::EXPR) {
                self.mismatch(&Ty::list(Ty::EXPR), &ty, field.ty.span);
            }
            let defines = has(&field.attributes, "defines");
            let optional = has(&field.attributes, "optional");
            if optional && super::records::absent_value(&ty).is_none() {
                self.error(
                    Code::Type,
                    field.ty.span,
                    "an optional field is a `bool`, an `Option` or a list",
                );
            }
            ir::Field {
                name: field.name.it.clone(),
                span: field.name.span,
                ty,
                defines,
                unordered,
                optional,
            }
        };
        fields.iter().map(field).collect()
    }

    pub(super) fn distinct<'n>(&mut self, all: impl IntoIterator<Item = &'n Name>) {
        let mut seen = HashSet::new();
        for name in all.into_iter().filter(|name| !seen.insert(&name.it)) {
            self.error(Code::Syntax, name.span, format!("`{}` is given twice", name.it));
        }
    }

    fn declare_signature(&mut self, item: &Item) {
        let name = item.name.it.clone();
        let header = self.header(item);
        match &item.kind.it {
            ItemKind::Enum(variants) => {
                self.distinct(variants.iter().map(|(name, _)| name));
                let variant = |(name, args): &(Name, Vec<ast::Type>)| {
                    let args = args.iter().map(|arg| self.declared_type(arg).widened()).collect();
                    ir::Variant { name: name.it.clone(), span: name.span, args }
                };
                self.program.types[&name].shape =
                    Shape::Enum(variants.iter().map(variant).collect());
            }
            ItemKind::Struct(fields) => {
                let widened = |field: ir::Field| ir::Field { ty: field.ty.widened(), ..field };
                let fields = self.fields(fields).into_iter().map(widened).collect();
                self.program.types[&name].shape = Shape::Struct(fields)
            }
            ItemKind::Class(fields) => self.program.classes[&name].fields = self.fields(fields),
            ItemKind::Operator { fields, .. } => {
                self.program.operators[&name].fields = self.fields(fields)
            }
            ItemKind::Setting { ty, default } => {
                let ty = self.declared_type(ty);
                if !self.unify(&ty, &literal_type(&default.it)) {
                    self.mismatch(&ty, &literal_type(&default.it), default.span);
                }
                let listed = item.attributes.iter().filter(|it| it.name.it == "one_of");
                let choices: Vec<_> =
                    listed.flat_map(|it| self.attribute_names(it)).map(|word| word.it).collect();
                if !choices.is_empty()
                    && !choices.iter().any(|word| default.it == ast::Literal::Str(word.clone()))
                {
                    self.error(
                        Code::Type,
                        default.span,
                        "the default must be one of the words of `one_of`",
                    );
                }
                self.program
                    .settings
                    .insert(name, ir::Setting { header, ty, default: default.it.clone(), choices });
            }
            ItemKind::Fn { cached, params, result, .. } => {
                let params = self.fields(params);
                let result = self.declared_type(result);
                self.program.functions.insert(
                    name,
                    ir::Function { header, params, result, cached: *cached, body: None },
                );
            }
            ItemKind::Function(params) => {
                self.program
                    .sql_functions
                    .insert(name, ir::SqlFunction { header, arity: params.len() });
            }
            ItemKind::Phase { after, mode, context } => {
                let (traversal, reruns) = match mode.it.as_str() {
                    "fixpoint" => (Traversal::Fixpoint, None),
                    "down" => (Traversal::Down, None),
                    "up" => (Traversal::Up, None),
                    other => (Traversal::Fixpoint, Some(other.to_owned())),
                };
                let context = context.as_ref().map(|context| {
                    let name = context.name.it.clone();
                    let ty = self.carried_type(&context.ty);
                    if traversal == Traversal::Fixpoint {
                        self.error(
                            Code::Order,
                            context.name.span,
                            "only a `down` or `up` phase takes `with`",
                        );
                    }
                    ir::Context { name, span: context.name.span, ty, start: FAILED, step: FAILED }
                });
                let after = after.as_ref().map(|after| after.it.clone());
                self.program.phases.insert(
                    name,
                    ir::Phase { header, after, traversal, reruns, physical: false, context },
                );
            }
            ItemKind::ExternType | ItemKind::Rule(_) => {}
        }
    }

    /// The type of a context or property, which the run time must be able to store.
    fn carried_type(&mut self, written: &ast::Type) -> Ty {
        let ty = self.declared_type(written);
        let lists = [Ty::list(Ty::EXPR), Ty::list(Ty::Cols)];
        if !matches!(ty, Ty::Bool | Ty::Int | Ty::Float | Ty::Cols | Ty::Error)
            && !lists.contains(&ty)
        {
            self.error(
                Code::Type,
                written.span,
                "expected `bool`, `Int`, `Float`, `Cols`, `[Cols]` or `[Expr]`",
            );
        }
        ty
    }

    /// The checks that need every type's fields.
    fn check_shape(&mut self, item: &Item) {
        let name = &item.name.it;
        let span = item.name.span;
        let program = &self.program;
        let (code, problem) = match &item.kind.it {
            ItemKind::Fn { body: None, .. }
                if program.holds(&program.functions[name].result, |ty| {
                    matches!(ty, Ty::Node(Sort::Rel, _))
                }) =>
            {
                (
                    Code::Extern,
                    "returns a plan, but only rules build one: return the decision instead",
                )
            }
            ItemKind::Fn { cached: true, params, result, .. } => {
                let takes_rel =
                    params.len() == 1 && program.functions[name].params[0].ty == Ty::REL;
                self.carried_type(result);
                if takes_rel {
                    return;
                }
                (Code::Type, "is a property, so it takes one `Rel`")
            }
            ItemKind::Class(_) => {
                let class = &program.classes[name];
                let lacks = |field: &ir::Field| {
                    program
                        .shared_field(class.members, &field.name)
                        .is_none_or(|shared| shared.ty != field.ty)
                };
                if !class.fields.iter().any(lacks) {
                    return;
                }
                (Code::Type, "needs members that all have its fields")
            }
            ItemKind::Struct(_) | ItemKind::Enum(_) => {
                let index = program.types.get_index_of(name).expect("declared");
                if program.holds(&Ty::Named(index), |ty| *ty == Ty::Float) {
                    (Code::Type, "holds a `Float`, which cannot be hashed")
                } else if self.holds_itself(index) {
                    (Code::Type, "holds itself: put the inner one in a list")
                } else {
                    return;
                }
            }
            _ => return,
        };
        self.error(code, span, format!("`{name}` {problem}"));
    }

    /// An enum may name itself as a variant's argument, where it is stored by reference.
    fn holds_itself(&self, index: usize) -> bool {
        let inline = |named: usize| {
            let args = self.program.variants(named).iter().flat_map(|variant| &variant.args);
            let fields = self.program.struct_fields(named).iter().map(|field| &field.ty);
            fields.chain(args.filter(move |arg| **arg != Ty::Named(named)))
        };
        let mut open: Vec<_> = inline(index).collect();
        let mut seen = HashSet::new();
        while let Some(ty) = open.pop() {
            match ty {
                Ty::Option(item) => open.push(item),
                Ty::Tuple(items) => open.extend(items),
                Ty::Named(named) if seen.insert(*named) => open.extend(inline(*named)),
                _ => {}
            }
        }
        seen.contains(&index)
    }

    fn place_phases(&mut self, items: &[Item]) {
        let phases = &self.program.phases;
        let after: HashMap<_, _> =
            phases.iter().map(|(name, phase)| (name.clone(), phase.after.clone())).collect();
        for item in items {
            let ItemKind::Phase { after: earlier, mode, .. } = &item.kind.it else { continue };
            let name = &item.name.it;
            let chain =
                std::iter::successors(after[name].clone(), |phase| after.get(phase)?.clone());
            let chain: Vec<_> = chain.take(after.len()).collect();
            self.program.phases[name].physical = chain.last().is_some_and(|first| first == SEARCH);
            if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.it != SEARCH) {
                self.phase(earlier);
                if chain.contains(name) {
                    self.error(
                        Code::Order,
                        earlier.span,
                        format!("phase `{name}` comes after itself"),
                    );
                }
            }
            if self.program.phases[name].reruns.is_some() {
                let phases = &self.program.phases;
                let rerunnable = |phase: &ir::Phase| phase.reruns.is_none();
                if !phases.get(&mode.it).is_some_and(rerunnable) {
                    let modes = ["fixpoint", "down", "up"].map(String::from).into();
                    self.unknown(
                        "traversal or phase with rules named",
                        mode,
                        [modes, names(phases)].concat(),
                    );
                }
            }
        }
        for item in items {
            let ItemKind::Phase { mode, .. } = &item.kind.it else { continue };
            let phase = &self.program.phases[&item.name.it];
            let original =
                phase.reruns.as_ref().and_then(|original| self.program.phases.get(original));
            if original.is_some_and(|original| original.physical != phase.physical) {
                self.error(
                    Code::Stage,
                    mode.span,
                    format!("`{}` runs on the other side of the search", mode.it),
                );
            }
        }
    }

    pub(super) fn phase(&mut self, name: &Name) -> Option<&ir::Phase> {
        match self.program.phases.get(&name.it) {
            Some(phase) => self.refer(name.span, phase.header.span, None),
            None => self.unknown("phase", name, names(&self.program.phases)),
        }
        self.program.phases.get(&name.it)
    }

    /// Checks the code in a function or phase.
    pub(super) fn body(&mut self, item: &Item) {
        let name = &item.name.it;
        match &item.kind.it {
            ItemKind::Fn { params, body: Some(body), .. } => {
                self.function = Some(name.clone());
                let checked = self.scoped(|checker| {
                    for (param, field) in params.iter().enumerate() {
                        let ty = checker.program.functions[name].params[param].ty.clone();
                        checker.pattern_start = checker.scope.len();
                        checker.bind(&field.name, ty, Some(Part { param, strict: false }));
                    }
                    checker.expect(body, &checker.program.functions[name].result.clone())
                });
                self.program.functions[name].body = Some(checked);
                self.function = None;
                self.function_effects.insert(name.clone(), std::mem::take(&mut self.effects));
            }
            ItemKind::Phase { context: Some(context), .. } => {
                let Some(mut checked) = self.program.phases[name].context.take() else { return };
                let span = context.name.span;
                checked.start = self.scoped(|checker| {
                    checker.supply("root", span, Ty::REL);
                    checker.expect(&context.start, &checked.ty)
                });
                checked.step = self.scoped(|checker| {
                    checker.supply("node", span, Ty::REL);
                    checker.supply("input", span, Ty::REL);
                    checker.supply("position", span, Ty::Int);
                    checker.pattern_start = checker.scope.len() - 3;
                    checker.bind(&context.name, checked.ty.clone(), None);
                    checker.scope.iter_mut().for_each(|variable| variable.used = true);
                    checker.expect(&context.step, &checked.ty)
                });
                self.program.phases[name].context = Some(checked);
                self.effects = Default::default();
            }
            _ => {}
        }
    }
}

fn has(attributes: &[Attribute], name: &str) -> bool {
    attributes.iter().any(|attribute| attribute.name.it == name)
}
