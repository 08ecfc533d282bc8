//! The signatures and bodies of functions, properties and constants.

use super::Checker;
use super::attributes::has;
use super::operators::Problem;
use super::scope::Part;
use crate::Code;
use crate::ast::{self, Item, Name, TypeKind};
use crate::ir::{self, Bound, Generic, Header, Kinds, Open, Traits, Ty};

impl Checker {
    pub(super) fn declare_function(
        &mut self,
        header: &Header,
        item: &Item,
        written: &ast::Function,
    ) {
        let is_extern = written.is_extern();
        self.distinct(written.generics.iter().map(|(name, _)| name));
        self.generics = written.generics.iter().map(|it| self.generic(it, is_extern)).collect();
        self.distinct(written.params.iter().map(|param| &param.name));
        let params = written.params.iter().map(|param| self.parameter(param, is_extern)).collect();
        let result = match &written.result.it {
            TypeKind::Named(name) if name == "Need" && is_extern => Ty::Need,
            _ => self.declared_type(&written.result),
        };
        let marked = |name| has(&item.attributes, name);
        let function = ir::Function {
            header: header.clone(),
            generics: std::mem::take(&mut self.generics),
            params,
            result,
            cached: written.cached,
            is_extern,
            body: None,
            open: written.open.as_ref().map(|stages| Open {
                only_with_inputs: marked("only_with_inputs"),
                ..self.stages(stages, written.body.is_some())
            }),
            traits: Traits {
                converts: marked("converts"),
                inspects: marked("inspects"),
                rebuilds: marked("rebuilds"),
                part: marked("part"),
                no_larger: marked("no_larger"),
                tests_volatility: marked("tests_volatility"),
            },
        };
        if function.traits.converts && function.params.len() == 1 {
            self.program.conversions.push(self.program.functions.len());
        }
        self.program.functions.insert(header.key.clone(), function);
    }

    fn generic(&mut self, (name, bound): &(Name, Option<Name>), is_extern: bool) -> Generic {
        if !is_extern {
            self.error(Code::Type, name.span, "only an `extern fn` can be generic");
        }
        let bound = bound.as_ref().and_then(|bound| match bound.it.as_str() {
            "Hash" => Some(Bound::Hash),
            "Node" => Some(Bound::Node),
            _ => {
                self.unknown("bound", bound, vec!["Hash".to_owned(), "Node".to_owned()]);
                None
            }
        });
        Generic { name: name.it.clone(), bound }
    }

    fn parameter(&mut self, param: &ast::Field, is_extern: bool) -> ir::Field {
        self.attributes(&param.attributes, param.name.span, &[]);
        let ty = match &param.ty.it {
            TypeKind::Fn(inputs, output) if is_extern => Ty::Fn(
                inputs.iter().map(|input| self.declared_type(input).widened()).collect(),
                Box::new(self.declared_type(output).widened()),
            ),
            _ => self.declared_type(&param.ty),
        };
        ir::Field::plain(param.name.it.clone(), param.name.span, ty)
    }

    /// Without a body to fall back on, every operator must state its result.
    fn stages(&mut self, stages: &[Name], has_body: bool) -> Open {
        let known = ["Logical", "Physical"];
        for stage in stages.iter().filter(|stage| !known.contains(&stage.it.as_str())) {
            self.unknown("stage", stage, known.map(String::from).into());
        }
        let [logical, physical] =
            known.map(|it| !has_body || stages.iter().any(|stage| stage.it == it));
        Open { logical, physical, only_with_inputs: false }
    }

    pub(super) fn signature_problem(&self, key: &str) -> Problem {
        let program = &self.program;
        let function = &program.functions[key];
        let is_plan =
            |ty: &Ty| matches!(ty, Ty::Node(sort, _) if Some(*sort) == program.searched());
        let first = function.params.first().map(|param| &param.ty);
        let takes_node = matches!(first, Some(Ty::Node(_, Kinds::ALL) | Ty::Error));
        let may_return_plan = function.traits.rebuilds || function.traits.part;
        Some(
            if function.is_extern && !may_return_plan && program.holds(&function.result, is_plan) {
                (
                    Code::Extern,
                    "returns a plan, but only rules build one: return the decision instead",
                )
            } else if function.cached
                && !(takes_node && function.params.len() == 1 && function.generics.is_empty())
            {
                (Code::Type, "is a property, so it takes one node, of any operator")
            } else if function.open.is_some() && !takes_node {
                (Code::Type, "is open, so its first parameter is a node, of any operator")
            } else if function.traits.converts && function.params.len() != 1 {
                (Code::Type, "converts, so it takes one value")
            } else if matches!(first, Some(Ty::Fn(..))) {
                (Code::Type, "cannot take a closure first")
            } else {
                return None;
            },
        )
    }

    pub(super) fn function_body(&mut self, key: &str, written: &ast::Function) {
        let function = &self.program.functions[key];
        let Some(body) = &written.body else {
            // An operator that was compiled earlier cannot state anything.
            let is_older = |it: &ir::Operator| it.header.layer < function.header.layer;
            let is_whole = self.program.searched().is_some()
                && !self.program.operators.values().any(is_older)
                && function.open.is_some_and(|open| !open.only_with_inputs);
            if function.open.is_some() && !is_whole {
                let message = format!(
                    "`{}` needs a body, for the operators that do not state it",
                    function.header.name
                );
                self.error(Code::Incomplete, function.header.span, message);
            }
            return;
        };
        let types: Vec<_> = function.params.iter().map(|param| param.ty.clone()).collect();
        let result = function.result.clone();
        let checked = self.within_function(key, |checker| {
            for (param, (field, ty)) in written.params.iter().zip(types).enumerate() {
                checker.pattern_start = checker.scope.len();
                checker.bind(&field.name, ty, Some(Part { param, strict: false }));
                checker.scope[param].used |= written.open.is_some();
            }
            checker.expect(body, &result)
        });
        self.program.functions[key].body = Some(checked);
    }

    /// Checks code of a function, and adds what it does to the function's effects.
    pub(super) fn within_function(
        &mut self,
        key: &str,
        check: impl FnOnce(&mut Self) -> ir::Expr,
    ) -> ir::Expr {
        self.function = Some(key.to_owned());
        self.effects = self.function_effects.remove(key).unwrap_or_default();
        let checked = self.scoped(check);
        let function = &self.program.functions[key];
        if function.open.is_some() {
            self.effects.inspects.get_or_insert(function.header.span);
        }
        self.function = None;
        self.function_effects.insert(key.to_owned(), std::mem::take(&mut self.effects));
        checked
    }
}
