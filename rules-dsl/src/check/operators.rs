//! Nodes, classes and operators, and the facts that an operator states after `where`.

use super::Checker;
use super::names::Space;
use super::scope::Part;
use crate::Code;
use crate::ast::{self, Name};
use crate::ir::{self, Function, Header, Kinds, Operator, Sort, Ty};

/// The rewriter keeps a set of kinds of node in one machine word.
const MOST_NODES: usize = 64;

/// What follows the colon of an operator.
pub(super) struct OperatorTraits {
    sort: Sort,
    logical: bool,
    physical: bool,
    classes: Vec<String>,
}

pub(super) type Problem = Option<(Code, &'static str)>;

impl Checker {
    pub(super) fn declare_node(&mut self, node: ir::NodeDecl) {
        self.program.nodes.insert(node.header.key.clone(), node);
    }

    pub(super) fn node_problem(&self, key: &str) -> Problem {
        let (index, _, node) = self.program.nodes.get_full(key)?;
        let first = &self.program.nodes[0];
        let has_operator = self.program.operators.values().any(|it| it.sort == Sort(index));
        Some(if node.header.layer != first.header.layer {
            (
                Code::Stage,
                "starts a plan type of its own, so compile it with `weir_rules_runtime::rules!`",
            )
        } else if index >= MOST_NODES {
            (Code::Syntax, "is past the limit of 64 kinds of node")
        } else if node.custom_handle != first.custom_handle || node.searched && !node.custom_handle
        {
            (
                Code::Type,
                "and the other nodes must all have `#[custom_handle]`, or none, and then none is searched",
            )
        } else if !has_operator {
            (Code::Incomplete, "has no operator")
        } else {
            return None;
        })
    }

    /// None if they do not say which kind of node it is.
    pub(super) fn operator_traits(
        &mut self,
        name: &Name,
        traits: &[Name],
    ) -> Option<OperatorTraits> {
        let errors = self.errors.len();
        let mut sorts = Vec::new();
        let mut classes = Vec::new();
        let searched = self.program.searched();
        for given in traits {
            let key = self.key(Space::Type, given).unwrap_or_default();
            if let ("Logical" | "Physical", Some(sort)) = (given.it.as_str(), searched) {
                sorts.push(sort);
            } else if let Some((index, _, node)) = self.program.nodes.get_full(&key) {
                sorts.push(Sort(index));
                self.refer(given.span, node.header.span, None);
            } else if let Some(class) = self.program.classes.get(&key) {
                self.refer(given.span, class.header.span, None);
                classes.push(key);
            } else {
                let nodes = self.program.nodes.values().map(|it| &it.header);
                let known = nodes.chain(self.program.classes.values().map(|it| &it.header));
                let stages =
                    searched.into_iter().flat_map(|_| ["Logical", "Physical"].map(String::from));
                let known = known.map(|it| it.name.clone()).chain(stages).collect();
                self.unknown("node or class", given, known);
            }
        }
        sorts.dedup();
        let is = |stage| traits.iter().any(|given| given.it == stage);
        let problem = match sorts[..] {
            _ if self.program.operators.len() == Kinds::MOST => {
                format!("is past the limit of {} operators", Kinds::MOST)
            }
            [sort] if Some(sort) == searched && !is("Logical") && !is("Physical") => {
                "must be `Logical`, `Physical` or both".to_owned()
            }
            [sort] => {
                let node = &self.program.nodes[sort.0];
                if node.searched || node.header.layer == self.layer_of(name.span) {
                    let (logical, physical) = (is("Logical"), is("Physical"));
                    return Some(OperatorTraits { sort, logical, physical, classes });
                }
                format!("cannot be added to `{}`, which another crate declares", node.header.name)
            }
            _ if searched.is_some() => "must be `Logical`, `Physical` or both".to_owned(),
            _ => "must name the one `node` that it is an operator of".to_owned(),
        };
        if self.errors.len() == errors {
            self.error(Code::Stage, name.span, format!("`{}` {problem}", name.it));
        }
        self.unparsed.insert(name.it.clone());
        None
    }

    pub(super) fn declare_operator(&mut self, header: &Header, traits: OperatorTraits) {
        let OperatorTraits { sort, logical, physical, classes } = traits;
        for class in classes {
            let members = &mut self.program.classes[&class].members;
            *members = *members | Kinds::one(self.program.operators.len());
        }
        let (fields, facts) = Default::default();
        let operator = Operator { header: header.clone(), sort, logical, physical, fields, facts };
        self.program.operators.insert(header.key.clone(), operator);
    }

    pub(super) fn class_problem(&self, key: &str) -> Problem {
        let mut members = self.program.members(self.program.classes[key].members);
        match members.next() {
            Some(first) if members.all(|other| other.sort == first.sort) => None,
            _ => Some((Code::Type, "needs members, all of one kind of node")),
        }
    }

    pub(super) fn operator_problem(&self, key: &str) -> Problem {
        let program = &self.program;
        let (index, _, operator) = program.operators.get_full(key)?;
        let has = |wanted: &ir::Field| {
            operator.fields.iter().any(|field| field.name == wanted.name && field.ty == wanted.ty)
        };
        let mut classes = program.classes.values().filter(|class| class.members.has(index));
        let has_float = |field: &ir::Field| program.holds(&field.ty, |ty| *ty == Ty::Float);
        if !classes.all(|class| class.fields.iter().all(has)) {
            Some((Code::Type, "lacks a field of its class"))
        } else if program.nodes[operator.sort.0].custom_handle
            && operator.fields.iter().any(has_float)
        {
            Some((Code::Type, "holds a `Float`, which cannot be hashed"))
        } else {
            None
        }
    }

    /// The open function of this name for the operator's kind of node.
    fn open_function(&self, name: &Name, sort: Sort) -> Option<&Function> {
        let meanings = self.meanings(Space::Value, name).into_iter();
        let mut functions = meanings.filter_map(|header| self.program.functions.get(&header.key));
        functions.find(|function| is_open_for(function, sort))
    }

    pub(super) fn facts(&mut self, key: &str, facts: &[(Name, ast::Expr)]) {
        self.distinct(facts.iter().map(|(name, _)| name));
        let errors = self.errors.len();
        let sort = self.program.operators[key].sort;
        let mut stated = Vec::new();
        for (name, _) in facts {
            let function = self.open_function(name, sort).map(|it| it.header.clone());
            match &function {
                Some(header) => self.refer(name.span, header.span, None),
                None => {
                    let open = self.program.functions.values().filter(|it| is_open_for(it, sort));
                    self.unknown(
                        "open function",
                        name,
                        open.map(|it| it.header.name.clone()).collect(),
                    );
                }
            }
            stated.push(function.map(|header| header.key));
        }
        if self.errors.len() == errors {
            self.report_missing_facts(key, &stated, facts.is_empty());
        }
        for (function, (_, value)) in stated.into_iter().zip(facts) {
            let Some(function) = function else { continue };
            let value = self.fact(key, &function, value);
            self.program.operators[key].facts.push((function, value));
        }
    }

    /// The value sees the function's parameters and the operator's fields.
    fn fact(&mut self, operator: &str, function: &str, value: &ast::Expr) -> ir::Expr {
        let (index, _, operator) = self.program.operators.get_full(operator).expect("declared");
        let fields = operator.fields.clone();
        let mut params = self.program.functions[function].params.clone();
        params[0].ty = Ty::Node(operator.sort, Kinds::one(index));
        self.within_function(function, |checker| {
            for (param, field) in params.into_iter().enumerate() {
                checker.supply(&field.name, field.span, field.ty).part =
                    Some(Part { param, strict: false });
            }
            for field in fields {
                checker.supply(&field.name, field.span, field.ty).part =
                    Some(Part { param: 0, strict: true });
            }
            checker.expect(value, &checker.program.functions[function].result.clone())
        })
    }

    fn report_missing_facts(&mut self, key: &str, stated: &[Option<String>], lacks_block: bool) {
        let operator = &self.program.operators[key];
        let is_missing = |function: &&Function| {
            let Some(open) = function.open else { return false };
            let is_asked = open.logical && operator.logical || open.physical && operator.physical;
            let is_exempt = open.only_with_inputs && operator.inputs().next().is_none();
            is_open_for(function, operator.sort)
                && function.header.layer <= operator.header.layer
                && is_asked
                && !is_exempt
                && !stated.contains(&Some(function.header.key.clone()))
        };
        let missing: Vec<_> = self.program.functions.values().filter(is_missing).collect();
        if missing.is_empty() {
            return;
        }
        let names: Vec<_> = missing.iter().map(|it| format!("`{}`", it.header.name)).collect();
        let message = format!("`{}` does not state {}", operator.header.name, names.join(", "));
        let show =
            |it: &&Function| format!("{} = ({});", it.header.name, self.program.show(&it.result));
        let wanted = missing.iter().map(show).collect::<Vec<_>>().join(" ");
        let fix = if lacks_block {
            format!("add `where {{ {wanted} }}`")
        } else {
            format!("add `{wanted}`")
        };
        self.error(Code::Incomplete, operator.header.span, message).fix(fix);
    }

    /// A fact is worked out while its node is made, so it cannot make another.
    pub(super) fn check_facts_build_nothing(&mut self) {
        let open = self.program.functions.values().filter(|function| function.open.is_some());
        let effects = open.filter_map(|function| self.function_effects.get(&function.header.key));
        let builds =
            effects.flat_map(|effects| &effects.builds).filter(|(kinds, _)| *kinds != Kinds::NONE);
        for span in builds.map(|(_, span)| *span).collect::<Vec<_>>() {
            self.error(Code::Stage, span, "a fact describes its operator, and cannot build a plan");
        }
    }
}

fn is_open_for(function: &Function, sort: Sort) -> bool {
    function.open.is_some() && function.params.first().is_some_and(|it| it.ty == Ty::any(sort))
}
