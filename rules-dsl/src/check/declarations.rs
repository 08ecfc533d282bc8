//! Declares everything: names first, then signatures. Types and settings are checked here.

use std::collections::HashSet;

use super::attributes::has;
use super::types::literal_type;
use super::{Checker, Declared};
use crate::Code;
use crate::ast::{self, At, Item, ItemKind, Name};
use crate::ir::{self, Header, Kinds, Shape, Ty};

impl Checker {
    /// Records every declaration, and returns the items without those whose name is taken.
    pub(super) fn declare(&mut self, items: Vec<Item>) -> Vec<Declared> {
        items.iter().for_each(|item| self.item_attributes(item));
        let mut items = self.expand_functions(items);
        // Operators name their nodes and classes.
        items.sort_by_key(|item| {
            let rank = match item.kind.it {
                ItemKind::Node => 0,
                ItemKind::Class(_) => 1,
                _ => 2,
            };
            (self.layer_of(item.name.span), rank)
        });
        let items: Vec<_> = items.into_iter().filter_map(|item| self.declare_name(item)).collect();
        items.iter().for_each(|it| self.declare_signature(&it.header, &it.item));
        items.iter().for_each(|it| self.check_shape(&it.header, &it.item));
        self.place_phases(&items);
        items
    }

    fn declare_name(&mut self, item: Item) -> Option<Declared> {
        let is_public = matches!(
            item.kind.it,
            ItemKind::Rule(_)
                | ItemKind::Phase { .. }
                | ItemKind::Setting { .. }
                | ItemKind::Node
                | ItemKind::Operator { .. }
        );
        if is_public && item.private {
            let message = "only a function, constant, pattern, class or type can be private";
            self.error(Code::Syntax, item.name.span, message);
        }
        let traits = match &item.kind.it {
            ItemKind::Operator { traits, .. } => Some(self.operator_traits(&item.name, traits)?),
            _ => None,
        };
        let header = self.claim(&item)?;
        let key = header.key.clone();
        let marked = |name| has(&item.attributes, name);
        match &item.kind.it {
            ItemKind::Enum(_) | ItemKind::Struct(_) | ItemKind::ExternType => {
                let declared = ir::TypeDecl {
                    header: header.clone(),
                    shape: Shape::Extern,
                    custom_notation: marked("custom_notation"),
                    custom_walk: marked("custom_walk"),
                    owned: marked("owned"),
                    ordered: marked("ordered"),
                };
                self.program.types.insert(key, declared);
            }
            ItemKind::Node => self.declare_node(ir::NodeDecl {
                header: header.clone(),
                searched: marked("searched"),
                custom_handle: marked("custom_handle"),
            }),
            ItemKind::Class(_) => {
                let class =
                    ir::Class { header: header.clone(), fields: Vec::new(), members: Kinds::NONE };
                self.program.classes.insert(key, class);
            }
            ItemKind::Operator { .. } => self.declare_operator(&header, traits?),
            _ => {}
        }
        Some(Declared { header, item })
    }

    pub(super) fn fields(&mut self, fields: &[ast::Field]) -> Vec<ir::Field> {
        self.distinct(fields.iter().map(|field| &field.name));
        fields.iter().map(|field| self.declared_field(field)).collect()
    }

    fn declared_field(&mut self, field: &ast::Field) -> ir::Field {
        self.attributes(&field.attributes, field.name.span, &["defines", "unordered", "optional"]);
        let ty = self.declared_type(&field.ty);
        let unordered = has(&field.attributes, "unordered");
        let is_interned = |item: &Ty| matches!(item, Ty::Node(sort, _) if self.program.nodes[sort.0].custom_handle);
        if unordered && !matches!(&ty, Ty::List(item) if is_interned(item)) {
            self.error(Code::Type, field.ty.span, "an unordered field is a list of interned nodes");
        }
        let optional = has(&field.attributes, "optional");
        if optional && super::records::absent_value(&ty).is_none() {
            let message = "an optional field is a `bool`, an `Option` or a list";
            self.error(Code::Type, field.ty.span, message);
        }
        let defines = has(&field.attributes, "defines");
        ir::Field {
            name: field.name.it.clone(),
            span: field.name.span,
            ty,
            defines,
            unordered,
            optional,
        }
    }

    /// The fields of a struct, class or operator, which do not know the operators of their nodes.
    fn stored_fields(&mut self, fields: &[ast::Field]) -> Vec<ir::Field> {
        let widened = |field: ir::Field| ir::Field { ty: field.ty.widened(), ..field };
        self.fields(fields).into_iter().map(widened).collect()
    }

    pub(super) fn distinct<'n>(&mut self, all: impl IntoIterator<Item = &'n Name>) {
        let mut seen = HashSet::new();
        for name in all.into_iter().filter(|name| !seen.insert(&name.it)) {
            self.error(Code::Syntax, name.span, format!("`{}` is given twice", name.it));
        }
    }

    fn declare_signature(&mut self, header: &Header, item: &Item) {
        let key = &header.key;
        match &item.kind.it {
            ItemKind::Enum(variants) => {
                self.distinct(variants.iter().map(|(name, _)| name));
                let variant = |(name, args): &(Name, Vec<ast::Type>)| {
                    let args = args.iter().map(|arg| self.declared_type(arg).widened()).collect();
                    ir::Variant { name: name.it.clone(), span: name.span, args }
                };
                self.program.types[key].shape = Shape::Enum(variants.iter().map(variant).collect());
            }
            ItemKind::Struct(fields) => {
                self.program.types[key].shape = Shape::Struct(self.stored_fields(fields))
            }
            ItemKind::Class(fields) => {
                self.program.classes[key].fields = self.stored_fields(fields)
            }
            ItemKind::Operator { fields, .. } => {
                self.program.operators[key].fields = self.stored_fields(fields)
            }
            ItemKind::Setting { ty, default } => self.declare_setting(header, item, ty, default),
            ItemKind::Fn(function) => self.declare_function(header, item, function),
            ItemKind::Alias { params, body } => self.declare_alias(header, params, body),
            ItemKind::Phase { mode, context, .. } => {
                self.declare_phase(header, mode, context.as_deref())
            }
            ItemKind::ExternType | ItemKind::Node | ItemKind::Function(_) | ItemKind::Rule(_) => {}
        }
    }

    fn declare_setting(
        &mut self,
        header: &Header,
        item: &Item,
        ty: &ast::Type,
        default: &At<ast::Literal>,
    ) {
        let ty = self.declared_type(ty);
        if !self.unify(&ty, &literal_type(&default.it)) {
            self.mismatch(&ty, &literal_type(&default.it), default.span);
        }
        let listed = item.attributes.iter().filter(|it| it.name.it == "one_of");
        let choices: Vec<_> =
            listed.flat_map(|it| self.attribute_names(it)).map(|word| word.it).collect();
        let is_default = |word: &String| default.it == ast::Literal::Str(word.clone());
        if !choices.is_empty() && !choices.iter().any(is_default) {
            self.error(
                Code::Type,
                default.span,
                "the default must be one of the words of `one_of`",
            );
        }
        let setting =
            ir::Setting { header: header.clone(), ty, default: default.it.clone(), choices };
        self.program.settings.insert(header.key.clone(), setting);
    }

    /// The checks that need every type's fields.
    fn check_shape(&mut self, header: &Header, item: &Item) {
        let key = &header.key;
        let problem = match &item.kind.it {
            ItemKind::Fn(_) => self.signature_problem(key),
            ItemKind::Node => self.node_problem(key),
            ItemKind::Class(_) => self.class_problem(key),
            ItemKind::Operator { .. } => self.operator_problem(key),
            ItemKind::Struct(_) | ItemKind::Enum(_) => (self.program.types.get_index_of(key))
                .filter(|index| self.holds_itself(*index))
                .map(|_| (Code::Type, "holds itself: put the inner one in a list")),
            _ => None,
        };
        if let Some((code, problem)) = problem {
            self.error(code, header.span, format!("`{}` {problem}", header.name));
        }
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
}
