//! Finds the types that a function takes and gives, and what rules may assume of it.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::type_coercion::functions::{UDFCoercionExt, fields_with_udf};
use datafusion::logical_expr::{
    AggregateUDF, Operator, ReturnFieldArgs, ScalarUDF, Volatility, WindowFrame,
    WindowFunctionDefinition,
};
use weir_kernels::accumulators::{CheckedSum, Ordered};
use weir_kernels::batch::in_128_bits;
use weir_kernels::builtin::{Function, named};
use weir_kernels::functions::Kernel;
use weir_plan::{Cx, Fails, Frame, Func, FuncInfo, Type};

use super::{Callable, Functions, internal};

/// Built-in functions that no argument makes fail, and that are NULL for a NULL argument.
const TOTAL: [&str; 13] = [
    "btrim",
    "character_length",
    "contains",
    "ends_with",
    "left",
    "lower",
    "ltrim",
    "replace",
    "reverse",
    "right",
    "rtrim",
    "starts_with",
    "upper",
];
/// Those that are too, but for an argument near an end of its type's range.
const TOTAL_WITHIN_RANGE: [&str; 6] = ["abs", "ceil", "date_part", "date_trunc", "floor", "round"];
/// Those that cannot fail but may give a value for NULL.
const LENIENT: [&str; 6] = ["concat", "greatest", "least", "nullif", "random", "struct"];

impl Functions<'_> {
    /// The types of values that meet in one operation. DataFusion would make a float that meets a
    /// decimal a decimal, and so lose or refuse very small and very large ones.
    pub fn meeting(&self, types: &[Type]) -> Vec<DataType> {
        let inexact = types.iter().any(|ty| matches!(ty, Type::Float(_)));
        let met = |ty: &Type| match self.data_type(*ty) {
            exact if inexact && exact.is_decimal() => DataType::Float64,
            other => in_128_bits(&other),
        };
        types.iter().map(met).collect()
    }

    pub fn pair(&self, a: Type, b: Type) -> [DataType; 2] {
        let mut both = self.meeting(&[a, b]);
        [both.remove(0), both.remove(0)]
    }

    fn coerced(&self, args: &[Type], function: &impl UDFCoercionExt) -> Result<Vec<FieldRef>> {
        let fields = |types: Vec<DataType>| {
            types
                .into_iter()
                .map(|data_type| Arc::new(Field::new("", data_type, true)))
                .collect::<Vec<_>>()
        };
        if args.is_empty() {
            return Ok(Vec::new());
        }
        // Arguments that the function takes as they are do not meet.
        let given = fields(args.iter().map(|ty| self.data_type(*ty)).collect());
        let coerced = fields_with_udf(&given, function)?;
        let demoted = given
            .iter()
            .zip(&coerced)
            .any(|(from, to)| from.data_type().is_floating() && to.data_type().is_decimal());
        let is_narrow = |field: &FieldRef| in_128_bits(field.data_type()) != *field.data_type();
        let is_named_type =
            ["arrow_typeof", "arrow_field", "cast_to_type"].contains(&function.name());
        if demoted || given.iter().any(is_narrow) && !is_named_type {
            fields_with_udf(&fields(self.meeting(args)), function)
        } else {
            Ok(coerced)
        }
    }

    /// Makes the handle. `traits` sets what differs from a function that is safe and not strict.
    pub fn func<'a>(
        &self,
        cx: &Cx<'a>,
        name: &str,
        callable: Callable,
        (params, result): (impl IntoIterator<Item = DataType>, &DataType),
        traits: impl FnOnce(&mut FuncInfo<'a>),
    ) -> Func<'a> {
        let name = cx.text(name);
        let params = cx.collect(params.into_iter().map(|it| self.ty(&it)));
        let result = self.ty(result);
        let mut info = FuncInfo::plain(name, params, result);
        traits(&mut info);
        let mut callables = self.callables.borrow_mut();
        let call = if info.volatile { callables.len() + 1 } else { 0 };
        info.handle = callables.insert_full((callable, call)).0;
        Func(cx.store(info))
    }

    pub fn binary<'a>(&self, cx: &Cx<'a>, op: Operator, a: Type, b: Type) -> Result<Func<'a>> {
        let [a, b] = self.pair(a, b);
        let (a, b) = BinaryTypeCoercer::new(&a, &op, &b).get_input_types()?;
        let result = BinaryTypeCoercer::new(&a, &op, &b).get_result_type()?;
        let fails = match op {
            Operator::StringConcat if result.is_string() => Fails::Never,
            _ if op.is_numerical_operators() && result.is_floating() => Fails::Never,
            Operator::Minus if a == DataType::Date32 && b == DataType::Date32 => Fails::Never,
            Operator::Plus | Operator::Minus | Operator::Multiply => Fails::OnOverflow,
            Operator::Divide | Operator::Modulo => Fails::ByLastArgument,
            _ => Fails::Sometimes,
        };
        let traits =
            |info: &mut FuncInfo| (info.strict, info.fails) = (op.is_numerical_operators(), fails);
        Ok(self.func(cx, &op.to_string(), Callable::Binary(op), ([a, b], &result), traits))
    }

    /// `constants` has the arguments whose values are known, on which the result's type may depend.
    pub fn scalar_function<'a>(
        &self,
        cx: &Cx<'a>,
        udf: &Arc<ScalarUDF>,
        args: &[Type],
        constants: &[Option<ScalarValue>],
    ) -> Result<Func<'a>> {
        let mut arg_fields = self.coerced(args, udf.as_ref())?;
        let constant = |(at, field): (usize, &FieldRef)| {
            constants.get(at)?.as_ref()?.cast_to(field.data_type()).ok()
        };
        let constants: Vec<_> = arg_fields.iter().enumerate().map(constant).collect();
        // A list of items that are never NULL stays one if such a constant is put in it.
        for (field, constant) in arg_fields.iter_mut().zip(&constants) {
            if constant.as_ref().is_some_and(|value| !value.is_null()) {
                Arc::make_mut(field).set_nullable(false);
            }
        }
        let scalar_arguments: Vec<_> = constants.iter().map(Option::as_ref).collect();
        let result = udf.return_field_from_args(ReturnFieldArgs {
            arg_fields: &arg_fields,
            scalar_arguments: &scalar_arguments,
        })?;
        let name = udf.built_in_name();
        let traits = |info: &mut FuncInfo| {
            info.volatile = udf.signature().volatility == Volatility::Volatile;
            info.strict = udf.is_strict()
                || TOTAL.contains(&name)
                || TOTAL_WITHIN_RANGE.contains(&name)
                || name == "substr";
            info.fails = match name {
                "substr" => Fails::ByLastArgument,
                _ if let Some(kernel) = Kernel::of(udf) => match udf.name() {
                    "/" => Fails::ByLastArgument,
                    _ if kernel.can_fail => Fails::Sometimes,
                    _ => Fails::Never,
                },
                _ if TOTAL_WITHIN_RANGE.contains(&name) => Fails::OnOverflow,
                _ if TOTAL.contains(&name) || LENIENT.contains(&name) => Fails::Never,
                _ => Fails::Sometimes,
            };
        };
        let params = arg_fields.iter().map(|field| field.data_type().clone());
        Ok(self.func(
            cx,
            &udf.name_in_plans(),
            Callable::Scalar(udf.clone()),
            (params, result.data_type()),
            traits,
        ))
    }

    /// DataFusion's SUM wraps around, so Weir's own stands in for it.
    fn checked(udf: &Arc<AggregateUDF>, fields: &[FieldRef]) -> Arc<AggregateUDF> {
        static CHECKED: LazyLock<Arc<AggregateUDF>> =
            LazyLock::new(|| Arc::new(CheckedSum::default().into()));
        let exact = fields.first().is_some_and(|field| CheckedSum::takes(field.data_type()));
        if exact && udf.inner().downcast_ref::<Sum>().is_some() {
            CHECKED.clone()
        } else {
            udf.clone()
        }
    }

    pub fn aggregate<'a>(
        &self,
        cx: &Cx<'a>,
        udf: &Arc<AggregateUDF>,
        args: &[Type],
        ignore_nulls: bool,
    ) -> Result<Func<'a>> {
        // `count()` counts rows; lowering gives it the constant that DataFusion's takes.
        // The bitwise ones accept an untyped NULL, and then cannot group it.
        let name = udf.name_in_plans();
        let built_in = udf.built_in_name();
        let untyped = args == [Type::Null] && built_in.starts_with("bit_");
        let fields = self.coerced(if untyped { &[Type::Int(64)] } else { args }, udf.as_ref())?;
        let (udf, result) = (Self::checked(udf, &fields), udf.return_field(&fields)?);
        let params = fields.iter().map(|field| field.data_type().clone());
        let callable = Callable::Aggregate { udf: udf.clone(), ignore_nulls };
        // Merging must not depend on a constant argument, which a state does not carry.
        let mergeable = args.len() <= 1
            || built_in.starts_with("regr_")
            || ["count", "corr", "covar_samp", "covar_pop"].contains(&built_in);
        Ok(self.func(cx, &name, callable, (params, result.data_type()), |info| {
            info.mergeable = mergeable;
            if udf.inner().is::<CheckedSum>() {
                info.fails = Fails::OnOverflow;
            }
        }))
    }

    /// The same aggregate, taking its sort keys as further arguments and sorting each group itself.
    pub fn with_own_order<'a>(
        &self,
        cx: &Cx<'a>,
        func: Func<'a>,
        keys: &[(Type, datafusion::arrow::compute::SortOptions)],
        distinct: bool,
    ) -> Func<'a> {
        let Callable::Aggregate { udf, ignore_nulls } = self.callable(func) else { return func };
        let options = keys.iter().map(|key| key.1).collect();
        let result = self.data_type(func.0.result);
        let udf = Arc::new(Ordered::new(udf, options, distinct, result.clone()).into());
        let params =
            func.0.params.iter().chain(keys.iter().map(|key| &key.0)).map(|ty| self.data_type(*ty));
        self.func(
            cx,
            &format!("ordered_{}", func.name()),
            Callable::Aggregate { udf, ignore_nulls },
            (params, &result),
            |_| {},
        )
    }

    pub fn window<'a>(
        &self,
        cx: &Cx<'a>,
        function: &WindowFunctionDefinition,
        args: &[Type],
        frame: WindowFrame,
        ignore_nulls: bool,
    ) -> Result<Func<'a>> {
        let name = match function {
            WindowFunctionDefinition::AggregateUDF(udf) => udf.name_in_plans(),
            WindowFunctionDefinition::WindowUDF(udf) => udf.name_in_plans(),
        };
        let (fields, function) = match function {
            WindowFunctionDefinition::AggregateUDF(udf) => {
                let fields = self.coerced(args, udf.as_ref())?;
                let function = Self::checked(udf, &fields).into();
                (fields, function)
            }
            WindowFunctionDefinition::WindowUDF(udf) => {
                (self.coerced(args, udf.as_ref())?, function.clone())
            }
        };
        let result = function.return_field(&fields, "")?;
        let params = fields.iter().map(|field| field.data_type().clone());
        let described = Frame::matters_to(&name).then(|| self.described(cx, &frame));
        Ok(self.func(
            cx,
            &name,
            Callable::Window { function, frame: frame.into(), ignore_nulls },
            (params, result.data_type()),
            |info| info.frame = described,
        ))
    }

    /// A function that a rule names. `constants` is as for [`scalar_function`](Self::scalar_function).
    pub fn by_name<'a>(
        &self,
        cx: &Cx<'a>,
        name: &str,
        args: &[Type],
        constants: &[Option<ScalarValue>],
    ) -> Result<Func<'a>> {
        let operators = [
            Operator::Plus,
            Operator::Minus,
            Operator::Multiply,
            Operator::Divide,
            Operator::Modulo,
            Operator::StringConcat,
        ];
        if let (Some(op), &[a, b]) = (operators.into_iter().find(|op| op.to_string() == name), args)
        {
            self.binary(cx, op, a, b)
        } else if let ("like" | "ilike", &[Type::Text(_), Type::Text(_)]) = (name, args) {
            let callable = Callable::Like { case_insensitive: name == "ilike" };
            let params = [args[0]; 2].map(|ty| self.data_type(ty));
            Ok(self
                .func(cx, name, callable, (params, &DataType::Boolean), |info| info.strict = true))
        } else if let Some(udf) = internal::all().get(name) {
            self.scalar_function(cx, udf, args, constants)
        } else if let Some(udf) = named(self.session.scalar_functions(), name) {
            self.scalar_function(cx, udf, args, constants)
        } else if let Some(udf) = named(self.session.aggregate_functions(), name) {
            if args.is_empty() && name != "count" {
                return plan_err!("the aggregate `{name}` needs an argument");
            }
            self.aggregate(cx, udf, args, false)
        } else if let Some(udf) = named(self.session.window_functions(), name) {
            // Its window gives it the default frame, which depends on the window's order.
            let func =
                self.window(cx, &udf.clone().into(), args, WindowFrame::new(Some(true)), false)?;
            Ok(Func(cx.store(FuncInfo { frame: None, ..*func.0 })))
        } else {
            plan_err!("a rule calls the function `{name}`, which does not exist")
        }
    }
}
