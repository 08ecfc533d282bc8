//! Operators and functions, as calls of resolved handles.

use std::sync::Arc;

use datafusion::arrow::compute::can_cast_types;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, plan_datafusion_err};
use datafusion::logical_expr as df;
use datafusion::logical_expr::binary::like_coercion;
use datafusion::logical_expr::expr::{Placeholder, ScalarFunction};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{ExprSchemable, Operator, ScalarUDF};
use itertools::Itertools;
use weir_formats::file_columns::FileColumn;
use weir_kernels::builtin::Function;
use weir_plan::{Call, Case, Comparison, Expr, Func, Type, Value, When};
use weir_sql::build::Rows;

use super::{Importer, Relation};
use crate::functions::{Callable, Described, Template};

/// Built-in functions that cannot run until they have rewritten themselves.
const REWRITTEN: [&str; 8] = [
    "nvl2",
    "now",
    "current_date",
    "current_time",
    "arrow_cast",
    "arrow_try_cast",
    "cast_to_type",
    "try_cast_to_type",
];
/// Those whose result depends on the metadata or nullability of their argument.
const DESCRIBING: [&str; 2] = ["arrow_field", "arrow_metadata"];
/// How the names start of those that look for equal items, which they would do by their bits.
const MATCHING: [&str; 8] = [
    "array_distinct",
    "array_except",
    "array_has",
    "array_intersect",
    "array_position",
    "array_remove",
    "array_replace",
    "array_union",
];
const ARGUMENT: &str = "argument ";

impl<'a> Importer<'a, '_> {
    pub(super) fn call(&self, func: Func<'a>, args: &[Expr<'a>]) -> Result<Expr<'a>> {
        Ok(self.cx.expr(Call { func, args: self.cast_all(args, func.0.params)? }))
    }

    pub(super) fn template(
        &self,
        name: &str,
        body: df::Expr,
        args: &[Expr<'a>],
    ) -> Result<Expr<'a>> {
        let types = args.iter().map(|arg| arg.ty()).collect_vec();
        let template = Template::new(
            self.functions.session,
            name,
            body,
            types.iter().map(|ty| self.functions.data_type(*ty)).collect(),
        )?;
        self.call(
            self.functions.scalar_function(self.cx, &Arc::new(template.into()), &types, &[])?,
            args,
        )
    }

    pub(super) fn binary(&self, op: Operator, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>> {
        let func = self.functions.binary(self.cx, op, a.ty(), b.ty())?;
        if let Some(coarser) = self.in_microseconds(&[a, b], func.0.params)?
            && coarser != [a, b]
        {
            return self.binary(op, coarser[0], coarser[1]);
        }
        let castable = |(arg, to): (&Expr, &Type)| {
            arg.ty() == *to
                || can_cast_types(
                    &self.functions.data_type(arg.ty()),
                    &self.functions.data_type(*to),
                )
        };
        // Adding days to a date takes more than a cast.
        if [a, b].iter().zip(func.0.params).all(castable) {
            self.call(func, &[a, b])
        } else {
            self.template(
                func.name(),
                df::binary_expr(Template::argument(0), op, Template::argument(1)),
                &[a, b],
            )
        }
    }

    /// DataFusion's own negation wraps the least integer around to itself.
    pub(super) fn negative(&self, arg: Expr<'a>) -> Result<Expr<'a>> {
        match arg.ty() {
            Type::Null => Ok(arg),
            ty @ Type::Int(_) => {
                self.binary(Operator::Minus, self.cx.literal(Value::Int(0), ty), arg)
            }
            ty @ Type::Decimal(..) => {
                let negated =
                    self.binary(Operator::Minus, self.cx.literal(Value::Int(0), ty), arg)?;
                Ok(self.cx.expr(weir_plan::Cast { arg: negated, to: ty, lenient: true }))
            }
            ty @ Type::Timestamp(_) => {
                self.cast(self.negative(self.cast(arg, Type::Int(64))?)?, ty)
            }
            _ => self.template(
                "negative",
                df::Expr::Negative(Box::new(Template::argument(0))),
                &[arg],
            ),
        }
    }

    pub(super) fn like(&mut self, input: &mut Relation<'a>, like: &df::Like) -> Result<Expr<'a>> {
        let text = self.expr(input, &like.expr)?;
        let mut pattern = self.expr(input, &like.pattern)?;
        if let Some(escape) = like.escape_char.filter(|escape| *escape != '\\') {
            let escape = self.functions.literal(self.cx, &escape.to_string().into());
            let args = [pattern, escape];
            pattern = self.call(
                self.functions.by_name(self.cx, "like_escape", &args.map(Expr::ty), &[])?,
                &args,
            )?;
        }
        self.like_pattern(text, pattern, like.case_insensitive)
    }

    /// LIKE or ILIKE, with `\` as the escape.
    pub(super) fn like_pattern(
        &self,
        text: Expr<'a>,
        pattern: Expr<'a>,
        case_insensitive: bool,
    ) -> Result<Expr<'a>> {
        let a = self.functions.data_type(text.ty());
        let b = self.functions.data_type(pattern.ty());
        let common = like_coercion(&a, &b)
            .ok_or_else(|| plan_datafusion_err!("LIKE does not take {a} and {b}"))?;
        let name = if case_insensitive { "ilike" } else { "like" };
        let callable = Callable::Like { case_insensitive };
        let func = self.functions.func(
            self.cx,
            name,
            callable,
            ([common.clone(), common], &DataType::Boolean),
            |info| info.strict = true,
        );
        self.call(func, &[text, pattern])
    }

    /// The form of a function that takes these arguments, and those as it takes them.
    pub(super) fn resolved(
        &self,
        udf: &Arc<ScalarUDF>,
        mut args: Vec<Expr<'a>>,
        constants: &[Option<ScalarValue>],
    ) -> Result<(Func<'a>, &'a [Expr<'a>])> {
        let resolve = |args: &[Expr<'a>]| {
            let types = args.iter().map(|arg| arg.ty()).collect_vec();
            self.functions.scalar_function(self.cx, udf, &types, constants)
        };
        let mut func = resolve(&args)?;
        if udf.is_built_in()
            && let Some(coarser) = self.in_microseconds(&args, func.0.params)?
        {
            args = coarser;
            func = resolve(&args)?;
        }
        Ok((func, self.cast_all(&args, func.0.params)?))
    }

    /// DataFusion's `date_bin` computes in nanoseconds, and gives NULL for a time that they do not
    /// reach. This cast makes that an error.
    fn checked_date_bin(&self, func: Func<'a>, args: &[Expr<'a>]) -> Result<Expr<'a>> {
        let mut args = args.to_vec();
        let time = args[1];
        args[1] = self
            .cast(self.cast(time, self.with_unit(time.ty(), TimeUnit::Nanosecond))?, time.ty())?;
        self.call(func, &args)
    }

    pub(super) fn function(
        &mut self,
        input: &mut Relation<'a>,
        call: &ScalarFunction,
    ) -> Result<Expr<'a>> {
        if matches!(call.func.built_in_name(), "coalesce" | "nvl") && !call.args.is_empty() {
            return self.coalesce(input, call);
        }
        let args = self.exprs(input, &call.args)?;
        let schema = input.scope.schema.clone();
        let field = |at: Option<usize>| {
            let whole = || df::Expr::ScalarFunction(call.clone());
            let expr = at.map_or_else(whole, |at| call.args[at].clone());
            let (_, mut field) = expr.to_field(&*schema).ok()?;
            if matches!(expr, df::Expr::Literal(..)) {
                // What DataFusion calls each constant when it runs.
                Arc::make_mut(&mut field).set_name("lit");
            }
            Some(field)
        };
        self.function_call(input, &call.func, args, &field)
    }

    /// `field` describes the argument at a position, or else the result, with its metadata.
    pub(super) fn function_call(
        &mut self,
        input: &mut Rows<'a>,
        udf: &Arc<ScalarUDF>,
        args: Vec<Expr<'a>>,
        field: &dyn Fn(Option<usize>) -> Option<FieldRef>,
    ) -> Result<Expr<'a>> {
        let builtin = udf.is_built_in();
        if let Some(column) = FileColumn::of(udf) {
            return self.file_column(input, column);
        }
        let constant = |arg: &Expr<'a>| {
            (arg.cols().is_empty() && !arg.volatile())
                .then(|| self.functions.constant(self.cx, *arg).ok())
                .flatten()
        };
        let constants = args.iter().map(constant).collect_vec();
        let (func, mut args) = self.resolved(udf, args, &constants)?;
        if MATCHING.iter().any(|start| udf.built_in_name().starts_with(start)) {
            let unified: Vec<_> = args.iter().map(|arg| self.one_zero(*arg)).try_collect()?;
            args = self.cx.list(&unified);
        }
        if udf.as_async().is_some() {
            // Only an operator can wait, so the call gets a projection of its own.
            return Ok(input.computed_ahead(self.cx, self.call(func, args)?));
        } else if let ("nullif", &[value, other]) = (udf.built_in_name(), args)
            && let Type::Float(_) = value.ty()
        {
            return self.null_if_equal(input, value, other);
        } else if udf.built_in_name() == "date_bin" && matches!(args[1].ty(), Type::Timestamp(_)) {
            return self.checked_date_bin(func, args);
        } else if let Some(described) = self.described(udf, func, field) {
            let types = func.0.params;
            return self
                .call(self.functions.scalar_function(self.cx, &described, types, &[])?, args);
        } else if builtin && !REWRITTEN.contains(&udf.name()) {
            return self.call(func, args);
        }
        let stand_in = |(at, arg): (usize, &Expr<'a>)| match constant(arg) {
            Some(value) => df::lit::<ScalarValue>(value),
            None => {
                let field = Field::new("", self.functions.data_type(arg.ty()), true);
                df::Expr::Placeholder(Placeholder::new_with_field(
                    format!("{ARGUMENT}{at}"),
                    Some(field.into()),
                ))
            }
        };
        let options = self.functions.session.config().options().clone();
        let context = SimplifyContext::builder()
            .with_config_options(options)
            .with_query_execution_start_time(Some(self.started))
            .build();
        match udf.simplify(args.iter().enumerate().map(stand_in).collect(), &context)? {
            ExprSimplifyResult::Simplified(body) if !matches!(&body, df::Expr::ScalarFunction(again) if again.func == *udf) =>
            {
                let args = args.iter().map(|arg| input.once(self.cx, *arg)).collect();
                let outer = std::mem::replace(&mut self.arguments, args);
                let result = self.standalone(input, &body);
                self.arguments = outer;
                self.cast(result?, func.0.result)
            }
            _ => self.call(func, args),
        }
    }

    /// An expression that names no column.
    pub(super) fn standalone(&mut self, rows: &mut Rows<'a>, expr: &df::Expr) -> Result<Expr<'a>> {
        let mut input = self.unit();
        std::mem::swap(rows, &mut input.rows);
        let result = self.expr(&mut input, expr);
        *rows = input.rows;
        result
    }

    /// DataFusion's `nullif` compares the bits of floats, in which -0 is not 0.
    fn null_if_equal(
        &self,
        input: &mut Rows<'a>,
        value: Expr<'a>,
        other: Expr<'a>,
    ) -> Result<Expr<'a>> {
        let otherwise = input.once(self.cx, value);
        let test = self.compare(Comparison::Eq, otherwise, other)?;
        let whens = self.cx.list(&[When { test, then: self.cx.literal(Value::Null, value.ty()) }]);
        Ok(self.cx.expr(Case { whens, otherwise }))
    }

    /// The function with the binder's fields for its arguments and result, if it may depend on them.
    fn described(
        &self,
        udf: &Arc<ScalarUDF>,
        func: Func<'a>,
        field: &dyn Fn(Option<usize>) -> Option<FieldRef>,
    ) -> Option<Arc<ScalarUDF>> {
        let describes = DESCRIBING.contains(&udf.built_in_name());
        if udf.is_built_in() && !describes {
            return None;
        }
        let typed = |at, ty: Type| {
            Some(Arc::new(
                Arc::unwrap_or_clone(field(at)?).with_data_type(self.functions.data_type(ty)),
            ))
        };
        let args = func.0.params.iter().enumerate().map(|(at, ty)| typed(Some(at), *ty));
        let args: Vec<_> = args.collect::<Option<_>>()?;
        let result = typed(None, func.0.result)?;
        let has_metadata = args.iter().chain([&result]).any(|field| !field.metadata().is_empty());
        (describes || has_metadata)
            .then(|| Arc::new(Described::new(udf.clone(), args, result).into()))
    }

    /// The column that the one scan of files below gives for `input_file_name()` or `file_row_index()`.
    fn file_column(&self, input: &Rows<'a>, column: FileColumn) -> Result<Expr<'a>> {
        let given =
            self.file_columns.iter().filter(|it| it.0 == column && input.rel.cols().contains(it.1));
        match given.exactly_one() {
            Ok((_, col)) => Ok(self.cx.read(*col)),
            // Like DataFusion's, the function itself fails if it is called.
            Err(_) => {
                let function = Arc::new(column.function());
                self.call(self.functions.scalar_function(self.cx, &function, &[], &[])?, &[])
            }
        }
    }

    pub(super) fn argument(&self, id: &str) -> Result<Expr<'a>> {
        let found =
            id.strip_prefix(ARGUMENT).and_then(|at| self.arguments.get(at.parse::<usize>().ok()?));
        found.copied().ok_or_else(|| plan_datafusion_err!("the parameter `{id}` has no value"))
    }

    /// The expression as a function of the columns and subqueries within it.
    pub(super) fn opaque(&mut self, input: &mut Relation<'a>, expr: &df::Expr) -> Result<Expr<'a>> {
        use df::Expr as E;
        let mut args = Vec::new();
        let body = expr.clone().transform_down(|part| match part {
            E::Column(_)
            | E::OuterReferenceColumn(..)
            | E::Placeholder(_)
            | E::ScalarSubquery(_)
            | E::Exists(_)
            | E::InSubquery(_)
            | E::SetComparison(_) => {
                args.push(self.expr(input, &part)?);
                Ok(Transformed::new(
                    Template::argument(args.len() - 1),
                    true,
                    TreeNodeRecursion::Jump,
                ))
            }
            other => Ok(Transformed::no(other)),
        })?;
        let name = if let E::HigherOrderFunction(call) = expr {
            call.func.name()
        } else {
            expr.variant_name()
        };
        self.template(name, body.data, &args)
    }
}
