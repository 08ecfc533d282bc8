//! Calls of scalar functions: the engine's, the library's, and those that take lambdas.

use itertools::Itertools;
use sqlparser::ast;
use sqlparser::ast::{FunctionArg, FunctionArgExpr, FunctionArguments};
use weir_plan::{Col, Expr, IsNull, Type};

use super::Binder;
use super::literal::text_of;
use super::scope::Wanted;
use crate::engine::{Argument, Call, FunctionKind, Kind, Modifiers};
use crate::error::{Error, Result};
use crate::library::{self, Definition};
use crate::refuse;

/// Before the name of a function or operator, it asks for DataFusion's meaning.
pub(crate) const STOCK_SCHEMA: &str = "datafusion";
/// Before a name in the library, it means the engine's function rather than the library's own.
const ENGINE_SCHEMA: &str = "engine";
/// The functions that the binder builds itself, because they do not simply take values.
const SPECIAL_FORMS: [&str; 11] = [
    "array",
    "coalesce",
    "grouping",
    "grouping_id",
    "if",
    "ifnull",
    "iif",
    "num_nonnulls",
    "num_nulls",
    "nvl",
    "unnest",
];
/// A name is taken for a misspelling of another if they differ in one letter, and one more in each of this many.
const LETTERS_PER_TYPO: usize = 6;

/// The parameters of a lambda or of a function of the library.
pub(super) struct Parameters<'a> {
    values: Vec<(&'a str, Expr<'a>)>,
    /// Whether they are a library function's, whose body calls only built-in functions.
    is_library: bool,
    /// For an aggregate of the library, what its call says. That applies to each aggregate in its body.
    pub modifiers: Option<Modifiers<'a>>,
}

/// The arguments of a call.
pub(super) struct Arguments<'a> {
    pub values: Vec<Expr<'a>>,
    /// The name of each that has one. It is empty if none has.
    pub labels: Vec<Option<String>>,
}

/// What a name means in a call.
#[derive(Clone, Copy)]
pub(super) struct Callee<'n> {
    pub name: &'n str,
    /// The library's definitions of it, unless a program's function hides them.
    pub definitions: &'static [Definition],
    /// How the engine's function of the name is called, if it has one.
    pub kind: Option<FunctionKind>,
    pub built_in: bool,
    pub is_stock: bool,
}

impl<'n> Callee<'n> {
    pub fn call<'a>(self, args: &'n Arguments<'a>) -> Call<'a, 'n> {
        let Self { name, built_in, is_stock, .. } = self;
        Call { name, built_in, is_stock, args: &args.values, labels: &args.labels }
    }

    fn is_aggregate(self) -> bool {
        match self.definitions.first() {
            Some(definition) => definition.is_aggregate,
            None => matches!(self.kind, Some(FunctionKind::Aggregate | FunctionKind::Window)),
        }
    }
}

/// The arguments of a call that has nothing but unnamed expressions.
pub(super) fn plain_arguments(call: &ast::Function) -> Option<Vec<&ast::Expr>> {
    let FunctionArguments::List(list) = &call.args else { return None };
    let args = list.args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => Some(arg),
        _ => None,
    });
    has_no_modifiers(call).then(|| args.collect()).flatten()
}

fn has_no_modifiers(call: &ast::Function) -> bool {
    let ast::Function {
        name: _,
        uses_odbc_syntax: _,
        parameters,
        args,
        within_group,
        filter,
        null_treatment,
        over,
    } = call;
    let is_plain_list = match args {
        FunctionArguments::List(ast::FunctionArgumentList {
            duplicate_treatment,
            args: _,
            clauses,
        }) => duplicate_treatment.is_none() && clauses.is_empty(),
        FunctionArguments::None | FunctionArguments::Subquery(_) => true,
    };
    is_plain_list
        && *parameters == FunctionArguments::None
        && within_group.is_empty()
        && filter.is_none()
        && null_treatment.is_none()
        && over.is_none()
}

impl<'a, 's> Binder<'a, 's> {
    /// The innermost parameter of a name.
    pub(super) fn parameter(&self, name: Wanted) -> Option<Expr<'a>> {
        let mut all = self.parameters.iter().rev().flat_map(|parameters| &parameters.values);
        all.find(|(own, _)| *own == name.text).map(|(_, value)| *value)
    }

    /// Whether the body of a library function is being bound.
    pub(super) fn is_in_library(&self) -> bool {
        self.parameters.iter().any(|it| it.is_library)
    }

    fn callee<'n>(&self, name: &'n str, built_in: bool) -> Callee<'n> {
        let function = self.engine.function(name);
        let is_hidden = !built_in && function.is_some_and(|it| it.is_users);
        let definitions = if is_hidden { &[] } else { library::definitions(name) };
        match definitions {
            [only] if let Some(other) = only.same_as => {
                Callee { built_in: true, ..self.callee(other, true) }
            }
            _ => Callee {
                name,
                definitions,
                kind: function.map(|it| it.kind),
                built_in: !is_hidden && (built_in || function.is_none()),
                is_stock: false,
            },
        }
    }

    fn callee_of(&self, name: &ast::ObjectName) -> Result<Callee<'a>> {
        let built_in = self.is_in_library();
        let mut path = self.wanted_path(name)?;
        // A function's name is in lower case even where those of columns are kept as written.
        if let (Some(last), Some(ast::Ident { quote_style: None, .. })) =
            (path.last_mut(), name.0.last().and_then(ast::ObjectNamePart::as_ident))
            && !self.environment.options.lowers_names
        {
            last.text = self.cx.text(&last.text.to_lowercase());
        }
        Ok(match path[..] {
            [name] | [Wanted { text: "pg_catalog", .. }, name] => self.callee(name.text, built_in),
            [Wanted { text: schema @ (ENGINE_SCHEMA | STOCK_SCHEMA), .. }, name]
                if built_in || schema == STOCK_SCHEMA =>
            {
                let kind = self.engine.function(name.text).map(|it| it.kind);
                Callee {
                    name: name.text,
                    definitions: &[],
                    kind,
                    built_in,
                    is_stock: schema == STOCK_SCHEMA,
                }
            }
            _ => self.callee(self.cx.text(&name.to_string()), built_in),
        })
    }

    pub(super) fn arguments(&mut self, written: &'s [FunctionArg]) -> Result<Arguments<'a>> {
        let mut args = Arguments { values: Vec::with_capacity(written.len()), labels: Vec::new() };
        for (at, arg) in written.iter().enumerate() {
            let (label, value) = match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Named { expr, name })) => {
                    (Some(name), &**expr)
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => (None, value),
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), operator: _ }
                | FunctionArg::ExprNamed {
                    name: ast::Expr::Identifier(name),
                    arg: FunctionArgExpr::Expr(value),
                    operator: _,
                } => (Some(name), value),
                other => return refuse!("`{other}` is not allowed as an argument here"),
            };
            if let Some(label) = label {
                args.labels.resize(written.len(), None);
                args.labels[at] = Some(self.name(label).to_owned());
            }
            args.values.push(self.expr(value)?);
        }
        Ok(args)
    }

    pub(super) fn call(&mut self, call: &'s ast::Function) -> Result<Expr<'a>> {
        let callee = self.callee_of(&call.name)?;
        let is_users =
            !callee.built_in && self.engine.function(callee.name).is_some_and(|it| it.is_users);
        if !is_users && let Some(result) = self.special_form(callee.name, call) {
            return result;
        } else if callee.kind.is_none() && callee.definitions.is_empty() {
            return match (&call.args, &call.name.0[..]) {
                // A word such as `user`, which the parser takes for a function without parentheses.
                (FunctionArguments::None, [ast::ObjectNamePart::Identifier(name)]) => {
                    self.path(std::slice::from_ref(name))
                }
                (FunctionArguments::List(list), _)
                    if library::rows_of(callee.name).is_some() && has_no_modifiers(call) =>
                {
                    self.items_of(1, false, |binder| {
                        let args = binder.arguments(&list.args)?;
                        binder.table_value(callee.name, &args)
                    })
                }
                _ => Err(self.unknown_function(callee.name)),
            };
        } else if callee.is_aggregate() {
            return self.aggregate(callee, call);
        } else if !has_no_modifiers(call) {
            return refuse!(
                "`{}` is not an aggregate, so it takes no DISTINCT, ORDER BY, FILTER or OVER",
                callee.name
            );
        } else if callee.kind == Some(FunctionKind::HigherOrder) && callee.definitions.is_empty() {
            return self.higher_order(callee.name, call);
        }
        let args = match &call.args {
            FunctionArguments::None => self.arguments(&[])?,
            FunctionArguments::List(list) => self.arguments(&list.args)?,
            FunctionArguments::Subquery(query) => {
                Arguments { values: vec![self.scalar_subquery(query)?], labels: Vec::new() }
            }
        };
        self.scalar(callee, &args)
    }

    fn special_form(&mut self, name: &str, call: &'s ast::Function) -> Option<Result<Expr<'a>>> {
        match (name, &call.args) {
            ("array", FunctionArguments::Subquery(query)) => return Some(self.collected(query)),
            ("struct_pack", FunctionArguments::List(list)) if has_no_modifiers(call) => {
                return Some(self.packed(&list.args));
            }
            ("make_map" | "map" | "unnest_outer", _) => {}
            _ if SPECIAL_FORMS.contains(&name) => {}
            _ => return None,
        }
        Some(match (name, &plain_arguments(call)?[..]) {
            ("coalesce", args) | ("ifnull" | "nvl", args @ [_, _]) => self.coalesce(args),
            ("if" | "iif", &[test, then, otherwise]) => {
                self.case(None, [(test, then)].into_iter(), Some(otherwise))
            }
            ("unnest" | "unnest_outer", [list]) => self.unnest(list, name == "unnest_outer"),
            ("grouping" | "grouping_id", keys) => {
                self.exprs(keys.iter().copied()).and_then(|keys| self.grouping_bits(&keys))
            }
            ("num_nulls" | "num_nonnulls", args @ [_, ..]) => {
                self.exprs(args.iter().copied()).and_then(|args| {
                    let none = self.engine.cast(self.integer(0), Type::Int(32), false)?;
                    args.into_iter().try_fold(none, |count, arg| {
                        let counts =
                            self.not_if(name == "num_nonnulls", self.cx.expr(IsNull { arg }));
                        self.engine.operator(
                            "+",
                            count,
                            self.engine.cast(counts, none.ty(), false)?,
                        )
                    })
                })
            }
            ("array", items) => {
                self.exprs(items.iter().copied()).and_then(|items| self.list(&items))
            }
            ("map" | "make_map", args) => self.exprs(args.iter().copied()).and_then(|args| {
                let has_lists = name == "map"
                    && args.len() == 2
                    && args.iter().all(|it| self.engine.kind(it.ty()) == Kind::List);
                if has_lists { self.built_in("map", &args) } else { self.map(&args) }
            }),
            (_, args) => refuse!("`{name}` does not take {} arguments", args.len()),
        })
    }

    /// `struct_pack(a := 1)`.
    fn packed(&mut self, written: &'s [FunctionArg]) -> Result<Expr<'a>> {
        let Arguments { values, mut labels } = self.arguments(written)?;
        labels.resize(values.len(), None);
        let mut args = Vec::new();
        for (value, label) in values.into_iter().zip(labels) {
            let Some(name) =
                label.as_deref().or_else(|| Some(self.cx.column_name(value.as_column()?)))
            else {
                return refuse!("`struct_pack` needs a name for each value, as in `a := 1`");
            };
            args.extend([self.string(name), value]);
        }
        self.built_in("named_struct", &args)
    }

    /// A call of a built-in scalar function, of the engine or the library.
    pub(super) fn built_in(&mut self, name: &str, args: &[Expr<'a>]) -> Result<Expr<'a>> {
        self.scalar(
            self.callee(name, true),
            &Arguments { values: args.to_vec(), labels: Vec::new() },
        )
    }

    /// An operator, if the library defines it.
    pub(super) fn library_operator(
        &mut self,
        symbol: &str,
        a: Expr<'a>,
        b: Expr<'a>,
    ) -> Option<Result<Expr<'a>>> {
        let is_infix = library::definitions(symbol).iter().any(|it| it.parameters.len() == 2);
        is_infix.then(|| self.built_in(symbol, &[a, b]))
    }

    /// The value of a scalar function that stands in FROM, as a list of its rows.
    pub(super) fn table_value(&mut self, name: &str, args: &Arguments<'a>) -> Result<Expr<'a>> {
        let callee = self.callee(library::rows_of(name).unwrap_or(name), false);
        if callee.kind.is_none() && callee.definitions.is_empty() || callee.is_aggregate() {
            return refuse!("there is no table function `{name}`");
        }
        let value = self.scalar(callee, args)?;
        let gives_rows =
            super::table_function::SERIES.contains(&name) || library::rows_of(name).is_some();
        if gives_rows { Ok(value) } else { self.list(&[value]) }
    }

    fn scalar(&mut self, callee: Callee, args: &Arguments<'a>) -> Result<Expr<'a>> {
        match self.definition(callee, args)? {
            Some(definition) => {
                let parameters = self.parameters_of(definition, args);
                self.library_body(definition, parameters).map_err(|error| {
                    // It would name a function of the body, which the user has not called.
                    if error.message.contains("` does not take ") {
                        Error::new(self.misfit(callee, args))
                    } else {
                        error
                    }
                })
            }
            None => self.engine.scalar(self.rows(), callee.call(args)),
        }
    }

    fn misfit(&self, callee: Callee, args: &Arguments<'a>) -> String {
        let types = args.values.iter().map(|arg| self.engine.type_name(arg.ty())).join(", ");
        format!("`{}` does not take ({types})", callee.name)
    }

    /// The library's definition that takes these arguments. None if the engine's function is meant.
    pub(super) fn definition(
        &self,
        callee: Callee,
        args: &Arguments<'a>,
    ) -> Result<Option<&'static Definition>> {
        let given = || args.values.iter().map(|arg| (self.engine.kind(arg.ty()), text_of(*arg)));
        let found =
            callee.definitions.iter().find(|it| args.labels.is_empty() && it.takes(given()));
        if found.is_none() && callee.kind.is_none() {
            // Those without a meaning are special cases of the others, if there are others.
            let is_listed = |it: &&Definition| !it.meaning.is_empty();
            let shown = callee.definitions.iter().max_set_by_key(is_listed);
            let known = shown.iter().map(|it| it.signature).join(" and ");
            return refuse!("{}: it has {known}", self.misfit(callee, args));
        }
        Ok(found)
    }

    /// An argument that the body reads more than once is still evaluated only once.
    pub(super) fn parameters_of(
        &mut self,
        definition: &Definition,
        args: &Arguments<'a>,
    ) -> Parameters<'a> {
        let pairs = definition.parameters.iter().zip(&args.values);
        let values =
            pairs.map(|(it, arg)| (it.name, if it.is_repeated { self.once(*arg) } else { *arg }));
        Parameters { values: values.collect(), is_library: true, modifiers: None }
    }

    pub(super) fn library_body(
        &mut self,
        definition: &'static Definition,
        parameters: Parameters<'a>,
    ) -> Result<Expr<'a>> {
        self.parameters.push(parameters);
        // The body is written for the usual settings.
        let options = std::mem::replace(&mut self.environment.options, &library::OPTIONS);
        let result = definition.body().and_then(|body| self.expr(body));
        self.environment.options = options;
        self.parameters.pop();
        result.map_err(Error::unplaced)
    }

    fn higher_order(&mut self, name: &str, call: &'s ast::Function) -> Result<Expr<'a>> {
        let Some(written) = plain_arguments(call) else {
            return refuse!("`{name}` takes no named arguments");
        };
        if !written.iter().any(|arg| matches!(arg, ast::Expr::Lambda(_))) {
            return refuse!("`{name}` takes a lambda, such as `lambda x: x + 1`");
        }
        let argument = |arg: &&'s ast::Expr| match arg {
            ast::Expr::Lambda(lambda) => Ok(Argument::Lambda(lambda.params.len())),
            value => self.expr(value).map(Argument::Value),
        };
        let args: Vec<_> = written.iter().map(argument).try_collect()?;
        self.engine.higher_order(name, &args, &mut |at, cols| self.lambda(written[at], cols))
    }

    fn lambda(&mut self, lambda: &'s ast::Expr, cols: &[Col]) -> Result<Expr<'a>> {
        let ast::Expr::Lambda(ast::LambdaFunction { params, body, syntax: _ }) = lambda else {
            return self.expr(lambda);
        };
        let mut values = Vec::new();
        for (ast::LambdaFunctionParameter { name, data_type }, col) in params.iter().zip(cols) {
            let name = self.name(name);
            if data_type.is_some() || values.iter().any(|(other, _)| *other == name) {
                return refuse!("the parameters of a lambda have different names, and no types");
            }
            values.push((name, self.cx.read(*col)));
        }
        self.parameters.push(Parameters { values, is_library: false, modifiers: None });
        let outer = std::mem::replace(&mut self.rows().in_lambda, true);
        let body = self.expr(body);
        self.rows().in_lambda = outer;
        self.parameters.pop();
        body
    }

    fn unknown_function(&self, name: &str) -> Error {
        let engines = self.engine.function_names();
        let known = engines
            .iter()
            .map(String::as_str)
            .chain(library::names())
            .chain(SPECIAL_FORMS)
            .sorted();
        // Any short name is near some other, so a suggestion must also start alike.
        let alike =
            known.filter(|other| other.chars().next() == name.chars().next() && name.len() > 3);
        let typos = |other: &&str| strsim::osa_distance(name, other);
        let near =
            alike.min_by_key(typos).filter(|near| typos(near) <= 1 + name.len() / LETTERS_PER_TYPO);
        let advice = near.map_or(String::new(), |near| format!("; did you mean `{near}`?"));
        Error::new(format!("there is no function `{name}`{advice}"))
    }
}
