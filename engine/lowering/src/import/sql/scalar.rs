//! Calls of scalar functions.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, TimeUnit};
use datafusion::common::{DataFusionError, Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::logical_expr as df;
use datafusion::logical_expr::arguments::{ArgumentName, resolve_function_arguments};
use datafusion::logical_expr::{ReturnFieldArgs, ScalarUDF, Signature, Volatility};
use itertools::Itertools;
use weir_formats::file_columns::FileColumn;
use weir_kernels::builtin::{Function, named};
use weir_kernels::functions::{
    INTERVAL, MICROSECONDS, places_of, standard_regex, strftime_of, zone_named,
};
use weir_plan::{Case, Coalesce, Comparison, Expr, ExprOp, Type, Value, When};
use weir_sql::build::Rows;
use weir_sql::{Call, Engine, Kind, text_of};

use super::engine::SqlEngine;
use super::error::binding_error;
use super::types::session_zone;
use crate::functions;

/// DataFusion's functions that count, and give the count unsigned.
const COUNTING: [&str; 5] =
    ["array_length", "array_ndims", "array_position", "cardinality", "json_length"];
/// The functions whose text is JSON, and so is not quoted within other JSON.
const GIVING_JSON: [&str; 5] = ["as_json", "json_array", "json_get_json", "json_object", "to_json"];
/// The parameters of `make_interval`, which are also the units that they count.
const INTERVAL_PARTS: [&str; 7] = ["years", "months", "weeks", "days", "hours", "mins", "secs"];

/// The arguments in the order of the parameters that they are named for.
pub(super) fn in_order<'a>(call: Call<'a, '_>, signature: &Signature) -> Result<Vec<Expr<'a>>> {
    if call.labels.is_empty() {
        return Ok(call.args.to_vec());
    }
    let Some(parameters) = &signature.parameter_names else {
        return plan_err!("`{}` takes no named arguments", call.name);
    };
    let positions = (0..call.args.len() as u64).map(df::lit).collect();
    let labels = call
        .labels
        .iter()
        .map(|label| label.clone().map(|value| ArgumentName { value, is_quoted: false }));
    let argument = |position: &df::Expr| match position.as_literal() {
        Some(ScalarValue::UInt64(Some(at))) => Some(call.args[*at as usize]),
        _ => None,
    };
    Ok(resolve_function_arguments(parameters, positions, labels.collect())?
        .iter()
        .filter_map(argument)
        .collect())
}

/// Whether a pattern is the name of one of DataFusion's forms for a duration.
fn is_duration_format(pattern: &str) -> bool {
    ["pretty", "iso8601"].iter().any(|name| name.eq_ignore_ascii_case(pattern))
}

/// The keys and indexes of a path such as `$.a[0]."b c"`.
fn json_path(path: &str) -> Result<Vec<ScalarValue>> {
    let malformed = || {
        plan_datafusion_err!("'{path}' is not a JSON path of keys and indexes, such as '$.a[0]'")
    };
    let mut rest = &path[1..];
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let step;
        if let Some(quoted) = rest.strip_prefix(".\"") {
            (step, rest) = quoted.split_once('"').ok_or_else(malformed)?;
            steps.push(step.into());
        } else if let Some(index) = rest.strip_prefix('[') {
            (step, rest) = index.split_once(']').ok_or_else(malformed)?;
            steps.push(i64::from(step.parse::<u32>().map_err(|_| malformed())?).into());
        } else {
            let key =
                rest.strip_prefix('.').filter(|key| !key.starts_with('*')).ok_or_else(malformed)?;
            (step, rest) = key.split_at(key.find(['.', '[']).unwrap_or(key.len()));
            steps.push(
                step.parse::<u32>().map_or_else(|_| step.into(), |index| i64::from(index).into()),
            );
        }
    }
    Ok(steps)
}

impl<'a> SqlEngine<'a, '_> {
    pub fn text(&self, text: &str) -> Expr<'a> {
        self.functions.literal(self.cx, &text.into())
    }

    /// DataFusion answers wrong types with a page of its own signatures.
    pub fn call_error(&self, call: Call, error: DataFusionError) -> weir_sql::Error {
        let message = error.find_root().message().into_owned();
        let is_about_types = [
            "Failed to coerce",
            "coercion failed",
            "failed to match any signature",
            "TypeSignatureClass",
            "NativeType",
            "requires Coercion",
            "(DataType: ",
        ];
        if !is_about_types.iter().any(|words| message.contains(words))
            && !matches!(error.find_root(), DataFusionError::Internal(_))
        {
            return binding_error(error);
        }
        let types = call.args.iter().map(|arg| self.type_name(arg.ty())).join(", ");
        weir_sql::Error::new(format!("`{}` does not take ({types})", call.name))
    }

    pub fn scalar_call(&self, rows: &mut Rows<'a>, call: Call<'a, '_>) -> Result<Expr<'a>> {
        let registered = self.functions.session.scalar_functions();
        let own = if call.built_in { None } else { registered.get(call.name) };
        let udf = own
            .or_else(|| functions::all().get(call.name))
            .or_else(|| named(registered, call.name));
        let Some(udf) = udf else { return self.composed(call) };
        let mut args = in_order(call, udf.signature())?;
        let is_users = own.is_some_and(|udf| !udf.is_built_in());
        if is_users
            || udf.signature().volatility != Volatility::Immutable
            || FileColumn::of(udf).is_some()
            || udf.name().starts_with("to_")
        {
            self.note_call(udf.call(Vec::new()));
        }
        if args.is_empty()
            && !udf.signature().type_signature.supports_zero_argument()
            && !matches!(udf.name(), "make_array" | "json_array" | "json_object")
            && !is_users
        {
            return plan_err!("`{}` needs an argument", call.name);
        } else if is_users || call.is_stock {
            return self.stock_call(rows, udf, args);
        }
        // A table's column has the zone in which it was made.
        if !udf.name().starts_with("arrow_") {
            args = args.into_iter().map(|arg| self.in_session_zone(arg)).try_collect()?;
        }
        if let Some(result) = self.chosen_by_order(rows, udf.name(), &args)? {
            return Ok(result);
        } else if let Some(result) = self.redefined(udf.name(), &args)? {
            return Ok(result);
        }
        let result = self.stock_call(rows, udf, self.prepared(udf.name(), args)?)?;
        match (udf.name(), result.ty()) {
            (name, _) if COUNTING.contains(&name) => self.cast_to(result, &DataType::Int64),
            // DataFusion's would keep a zero for each place.
            ("ceil" | "floor", Type::Decimal(digits, scale @ 1..)) => {
                self.stock().cast(result, Type::Decimal(digits - scale + 1, 0))
            }
            _ => Ok(result),
        }
    }

    /// The call as DataFusion means it.
    fn stock_call(
        &self,
        rows: &mut Rows<'a>,
        udf: &Arc<ScalarUDF>,
        args: Vec<Expr<'a>>,
    ) -> Result<Expr<'a>> {
        let result_field = || {
            let arg_fields = args.iter().map(|arg| self.field_of(*arg)).collect_vec();
            let constant = |arg: &Expr<'a>| {
                matches!(arg.op(), ExprOp::Literal(_))
                    .then(|| self.functions.constant(self.cx, *arg).ok())
                    .flatten()
            };
            let constants = args.iter().map(constant).collect_vec();
            let scalar_arguments = &constants.iter().map(Option::as_ref).collect_vec();
            udf.return_field_from_args(ReturnFieldArgs {
                arg_fields: &arg_fields,
                scalar_arguments,
            })
            .ok()
        };
        let field =
            |at: Option<usize>| at.map_or_else(result_field, |at| Some(self.field_of(args[at])));
        let has_metadata = !udf.is_built_in() && !functions::all().contains_key(udf.name())
            || udf.name().starts_with("arrow_")
            || udf.name() == "with_metadata";
        let field: &dyn Fn(Option<usize>) -> Option<FieldRef> =
            if has_metadata { &field } else { &|_| None };
        let result = self.importer.borrow_mut().function_call(rows, udf, args.clone(), field)?;
        if let Some(field) = field(None).filter(|field| !field.metadata().is_empty()) {
            self.described.borrow_mut().insert(result, field);
        }
        Ok(result)
    }

    /// The field of a table that an expression reads, or else one without metadata.
    pub fn field_of(&self, expr: Expr<'a>) -> FieldRef {
        let scanned = || {
            let col = expr.as_column()?;
            let scans = self.scanned.borrow();
            scans.iter().find_map(|(cols, schema)| {
                Some(schema.fields()[cols.iter().position(|it| *it == col)?].clone())
            })
        };
        let is_present =
            matches!(expr.op(), ExprOp::Literal(literal) if literal.value != Value::Null);
        let known = self.described.borrow().get(&expr).cloned().or_else(scanned);
        known.unwrap_or_else(|| Arc::new(Field::new("lit", self.data_type(expr), !is_present)))
    }

    /// The arguments of a built-in function, in types for which it has PostgreSQL's meaning.
    fn prepared(&self, name: &str, mut args: Vec<Expr<'a>>) -> Result<Vec<Expr<'a>>> {
        match (name, &args[..]) {
            ("concat" | "concat_ws" | "format" | "printf", _) => {
                return args.into_iter().map(|arg| self.as_in_text(arg)).collect();
            }
            ("greatest" | "least" | "nullif" | "make_array", _) => return self.reconciled(&args),
            ("json_array", _) => return args.into_iter().map(|arg| self.json_of(arg)).collect(),
            ("json_object", _) => {
                for (at, arg) in args.iter_mut().enumerate() {
                    let is_key = at % 2 == 0;
                    let value =
                        if is_key { self.cast_to(*arg, &DataType::Utf8View)? } else { *arg };
                    *arg = self.json_of(value)?;
                }
            }
            ("to_char", &[time, pattern]) if !pattern.cols().is_empty() => {
                args[0] = self.built_in("in_each_row", &[time, pattern])?;
            }
            ("date_trunc", &[part, _])
                if let Some(one) = text_of(part).and_then(|it| it.strip_suffix(['s', 'S'])) =>
            {
                args[0] = self.text(one);
            }
            (_, &[_, pattern, ..]) if name.starts_with("regexp_") => {
                args[1] = self.regex(pattern)?
            }
            // DataFusion finds no common type for a list of integers and a decimal.
            ("array_append" | "array_prepend", &[a, b]) => {
                let (at, item) = if name == "array_append" { (0, b) } else { (1, a) };
                if let Some(own @ Type::Int(_)) = self.item_type(args[at].ty())
                    && self.kind_of(item) == Kind::Decimal
                {
                    let both = self.functions.data_type(self.union_of(own, item.ty())?);
                    args[1 - at] = self.cast_to(item, &both)?;
                    args[at] = self.cast_to(args[at], &DataType::new_list(both, true))?;
                }
            }
            ("date_part", &[_, time]) => match self.kind_of(time) {
                Kind::Elapsed => args[1] = self.cast_to(time, &INTERVAL)?,
                Kind::Text => args[1] = self.cast_to(time, &MICROSECONDS)?,
                _ => {}
            },
            // Rounding up can take one more digit.
            ("ceil" | "floor", &[number])
                if let Type::Decimal(digits, scale) = number.ty()
                    && digits < DECIMAL128_MAX_PRECISION.into() =>
            {
                args[0] = self.stock().cast(number, Type::Decimal(digits + 1, scale))?;
            }
            (_, &[json, path])
                if functions::json_functions().iter().any(|udf| udf.name() == name) =>
            {
                let path = self.folded(path);
                if let Some(path) = text_of(path)
                    .filter(|path| *path == "$" || path.starts_with("$.") || path.starts_with("$["))
                {
                    let steps = json_path(path)?
                        .into_iter()
                        .map(|step| self.functions.literal(self.cx, &step));
                    return Ok([json].into_iter().chain(steps).collect());
                } else if self.kind_of(path) == Kind::Integer {
                    args[1] = self.cast_to(path, &DataType::Int64)?;
                }
            }
            _ => {}
        }
        Ok(args)
    }

    /// A regular expression. A constant one is checked, and may have PostgreSQL's word boundaries.
    pub fn regex(&self, pattern: Expr<'a>) -> Result<Expr<'a>> {
        match text_of(pattern) {
            Some(text) => self.stock().cast(self.text(&standard_regex(text)?), pattern.ty()),
            None => Ok(pattern),
        }
    }

    /// Whether a text is known to be JSON.
    pub fn is_json(&self, value: Expr<'a>) -> bool {
        // The values of a choice have been cast to one type.
        let is_branch = |branch: Expr<'a>| match branch.op() {
            ExprOp::Cast(cast) => self.is_json(cast.arg),
            _ => self.is_json(branch),
        };
        match *value.op() {
            ExprOp::Call(call) => GIVING_JSON.contains(&call.func.name()),
            ExprOp::Coalesce(Coalesce { args }) => args.iter().copied().any(is_branch),
            ExprOp::Case(Case { whens, otherwise }) => {
                whens.iter().map(|when| when.then).chain([otherwise]).any(is_branch)
            }
            _ => value
                .as_column()
                .and_then(|col| self.cx.definition(col))
                .is_some_and(|it| self.is_json(it)),
        }
    }

    fn json_of(&self, value: Expr<'a>) -> Result<Expr<'a>> {
        if self.is_json(value) { Ok(value) } else { self.built_in("to_json", &[value]) }
    }

    /// `greatest`, `least` or `nullif` of values that DataFusion compares in another way than SQL.
    fn chosen_by_order(
        &self,
        rows: &mut Rows<'a>,
        name: &str,
        args: &[Expr<'a>],
    ) -> Result<Option<Expr<'a>>> {
        let cx = self.cx;
        let op = match (name, args.len()) {
            ("greatest", _) => Comparison::Gt,
            ("least", _) => Comparison::Lt,
            ("nullif", 2) => Comparison::Eq,
            _ => return Ok(None),
        };
        if !args
            .iter()
            .any(|arg| matches!(self.kind_of(*arg), Kind::Interval | Kind::List | Kind::Struct))
        {
            return Ok(None);
        }
        let values = self.unified(args)?;
        let choice = |test, then, otherwise| {
            cx.expr(Case { whens: cx.list(&[When { test, then }]), otherwise })
        };
        let mut best = values[0];
        for next in &values[1..] {
            let [earlier, next] = [best, *next].map(|value| rows.once(cx, value));
            let test = self.compared(op, next, earlier)?;
            best = match op {
                Comparison::Eq => choice(test, cx.literal(Value::Null, earlier.ty()), earlier),
                _ => choice(test, next, cx.expr(Coalesce { args: cx.list(&[earlier, next]) })),
            };
        }
        Ok(Some(best))
    }

    /// A call of one of DataFusion's functions, where PostgreSQL's of that name does something else.
    fn redefined(&self, name: &str, args: &[Expr<'a>]) -> Result<Option<Expr<'a>>> {
        let is_picture =
            |pattern: Expr| text_of(pattern).is_some_and(|pattern| !pattern.contains('%'));
        let result = match (name, args) {
            ("now", []) => {
                let zone = session_zone(self.functions.session.config_options());
                let now = ScalarValue::TimestampMicrosecond(
                    Some(self.stock().started.timestamp_micros()),
                    Some(zone),
                );
                self.functions.literal(self.cx, &now)
            }
            ("to_json", &[value]) if self.is_json(value) => value,
            ("to_char", &[value, pattern]) => match self.kind_of(value) {
                Kind::Integer | Kind::Decimal | Kind::Float => {
                    let exact = if self.kind_of(value) == Kind::Float {
                        self.cast_to(value, &DataType::Decimal256(76, 15))?
                    } else {
                        value
                    };
                    self.built_in("number_to_char", &[exact, pattern])?
                }
                Kind::Timestamp if is_picture(pattern) => {
                    self.built_in("time_to_char", &[value, pattern])?
                }
                Kind::Date if is_picture(pattern) => {
                    self.built_in("time_to_char", &[self.cast_to(value, &MICROSECONDS)?, pattern])?
                }
                Kind::Interval | Kind::Elapsed
                    if is_picture(pattern) && !text_of(pattern).is_some_and(is_duration_format) =>
                {
                    self.built_in("interval_to_char", &[self.cast_to(value, &INTERVAL)?, pattern])?
                }
                Kind::Time if is_picture(pattern) => {
                    let on_a_day = self.operation(
                        "+",
                        self.cast_to(self.text("2000-01-01"), &MICROSECONDS)?,
                        value,
                    )?;
                    self.built_in("time_to_char", &[on_a_day, pattern])?
                }
                _ => return Ok(None),
            },
            ("to_date" | "to_timestamp", &[text, pattern])
                if is_picture(pattern) && self.kind_of(text) == Kind::Text =>
            {
                let format = strftime_of(text_of(pattern).unwrap_or_default());
                let format = format.map_err(|field| {
                    plan_datafusion_err!("`{name}` cannot read the field {field}")
                })?;
                let time = self.built_in(
                    "parse_time",
                    &[text, self.text(&format), self.cx.literal(Value::Bool(true), Type::Bool)],
                )?;
                if name == "to_date" { self.converted(time, Type::Date, false)? } else { time }
            }
            _ => return Ok(None),
        };
        Ok(Some(result))
    }

    fn composed(&self, call: Call<'a, '_>) -> Result<Expr<'a>> {
        match (call.name, call.args) {
            ("typeof", [value]) => Ok(self.text(&self.type_name(value.ty()))),
            ("timezone", &[zone, time]) => self.at_time_zone(time, self.folded(zone)),
            ("to_number", &[text, pattern]) => {
                let Some(Ok(places)) =
                    text_of(pattern).map(places_of).transpose()?.map(i8::try_from)
                else {
                    return plan_err!("the pattern of `to_number` must be a text constant");
                };
                let digits = self.built_in("number_digits", &[text, pattern])?;
                self.cast_to(digits, &DataType::Decimal128(DECIMAL128_MAX_PRECISION, places))
            }
            ("make_interval", args) if args.len() <= INTERVAL_PARTS.len() => {
                let interval = |text: &str| self.cast_to(self.text(text), &INTERVAL);
                args.iter().enumerate().try_fold(interval("0")?, |sum, (at, count)| {
                    let unit = call
                        .labels
                        .get(at)
                        .and_then(Option::as_deref)
                        .unwrap_or(INTERVAL_PARTS[at]);
                    self.operation(
                        "+",
                        sum,
                        self.operation("*", interval(&format!("1 {unit}"))?, *count)?,
                    )
                })
            }
            (name, args) => plan_err!("`{name}` does not take {} arguments", args.len()),
        }
    }

    /// An instant becomes the wall clock of the zone, and a wall clock the instant that it is there.
    fn at_time_zone(&self, time: Expr<'a>, zone: Expr<'a>) -> Result<Expr<'a>> {
        let Some(zone) = text_of(zone) else {
            return plan_err!("a time zone must be a text constant");
        };
        let Some(zone) = zone_named(zone) else {
            return plan_err!("there is no time zone '{zone}'");
        };
        let own_zone = session_zone(self.functions.session.config_options());
        let in_zone = |time, unit, zone: Arc<str>| {
            self.stock().cast(time, self.functions.ty(&DataType::Timestamp(unit, Some(zone))))
        };
        match self.data_type(time) {
            DataType::Timestamp(unit, Some(_)) => {
                self.wall_clock(in_zone(time, unit, zone.into())?)
            }
            DataType::Timestamp(unit, None) => {
                in_zone(self.built_in("instant_in", &[time, self.text(zone)])?, unit, own_zone)
            }
            _ => {
                let instant = self
                    .cast_to(time, &DataType::Timestamp(TimeUnit::Microsecond, Some(own_zone)))?;
                self.at_time_zone(instant, self.text(zone))
            }
        }
    }
}
