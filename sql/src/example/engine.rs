//! Types and functions for examples. Any name is a function, and only scalar types exist.

use weir_plan::{
    Agg, Cast, Compare, Comparison, Cx, Expr, ExprOp, Func, FuncInfo, Key, Type, Value,
    cast_constant,
};

use crate::build::Rows;
use crate::engine::*;
use crate::error::{Error, Result};
use crate::refuse;

const TEXT: Type = Type::Text(0);
const TIMESTAMP: Type = Type::Timestamp(0);
const INTERVAL: Type = Type::Other(0);
const TIME: Type = Type::Other(1);
const BINARY: Type = Type::Other(2);
/// The digits of the widest decimal, and those of the widest integer.
const MOST_DIGITS: i64 = 38;
const INTEGER_DIGITS: i64 = 20;

const AGGREGATES: &str = "any_value approx_distinct avg bit_and bit_or bit_xor bool_and bool_or corr count \
    first_value last_value max median min stddev stddev_pop stddev_samp string_agg sum var_pop var_samp";
const WINDOW_FUNCTIONS: &str =
    "cume_dist dense_rank lag lead nth_value ntile percent_rank rank row_number";
/// The usual functions whose result does not have the type of their first argument.
const RESULTS: [(Type, &str); 6] = [
    (Type::Bool, "contains ends_with ilike isnan like regexp_like starts_with ~ ~* !~ !~*"),
    (Type::Int(32), "ascii char_length character_length date_part length octet_length strpos"),
    (Type::Int(64), "approx_distinct count dense_rank ntile rank row_number"),
    (
        Type::Float(64),
        "avg corr cume_dist exp ln percent_rank power random sqrt stddev stddev_pop stddev_samp var_pop var_samp",
    ),
    (TEXT, "concat concat_ws to_char ||"),
    (TIMESTAMP, "date_trunc now to_timestamp"),
];

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

pub(super) struct SampleEngine<'a, 'c>(pub &'c Cx<'a>);

impl<'a> SampleEngine<'a, '_> {
    fn func(&self, name: &str, args: &[Expr<'a>], result: Option<Type>) -> Result<Func<'a>> {
        let cx = self.0;
        let types: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
        let func = cx.evaluator.resolve(cx, name, &types).map_err(Error::new)?;
        let usual = RESULTS.iter().find(|(_, names)| is_among(name, names)).map(|(ty, _)| *ty);
        let result = result.or(usual).or(types.first().copied()).unwrap_or(func.0.result);
        Ok(Func(cx.store(FuncInfo { result, ..*func.0 })))
    }

    fn call(&self, name: &str, args: &[Expr<'a>], result: Option<Type>) -> Result<Expr<'a>> {
        Ok(self.0.expr(weir_plan::Call {
            func: self.func(name, args, result)?,
            args: self.0.list(args),
        }))
    }

    fn cast_all(&self, values: &[Expr<'a>], ty: Type) -> Result<&'a [Expr<'a>]> {
        let values: Vec<_> =
            values.iter().map(|value| self.cast(*value, ty, false)).collect::<Result<_>>()?;
        Ok(self.0.list(&values))
    }

    fn keys(&self, rows: &mut Rows<'a>, keys: &[SortKey<'a>]) -> &'a [Key] {
        self.0.collect(keys.iter().map(|&SortKey { expr, descending, nulls_first }| Key {
            col: rows.column(self.0, expr, "key"),
            descending,
            nulls_first,
        }))
    }

    /// Whether a constant has the same value in a type.
    fn fits(&self, value: Expr<'a>, ty: Type) -> bool {
        matches!(value.op(), ExprOp::Literal(constant) if cast_constant(*constant, ty).is_some())
    }
}

impl<'a> Engine<'a> for SampleEngine<'a, '_> {
    fn ty(&self, written: SqlType) -> Result<Type> {
        Ok(match written {
            SqlType::Text => TEXT,
            SqlType::Binary => BINARY,
            SqlType::Time => TIME,
            SqlType::Interval => INTERVAL,
            SqlType::Decimal { precision, scale } => Type::Decimal(precision as i64, scale),
            SqlType::Timestamp { .. } => TIMESTAMP,
            SqlType::List { .. } | SqlType::Struct(_) | SqlType::Map { .. } => {
                return refuse!("an example cannot have a list, struct or map");
            }
        })
    }

    fn kind(&self, ty: Type) -> Kind {
        match ty {
            Type::Null => Kind::Null,
            Type::Bool => Kind::Boolean,
            Type::Int(_) | Type::UInt(_) => Kind::Integer,
            Type::Decimal(..) => Kind::Decimal,
            Type::Float(_) => Kind::Float,
            Type::Text(_) => Kind::Text,
            Type::Date => Kind::Date,
            Type::Timestamp(_) => Kind::Timestamp,
            INTERVAL => Kind::Interval,
            TIME => Kind::Time,
            BINARY => Kind::Binary,
            _ => Kind::Other,
        }
    }

    fn type_name(&self, ty: Type) -> String {
        self.kind(ty).name().to_uppercase()
    }

    fn item_type(&self, _: Type) -> Option<Type> {
        None
    }

    fn field_names(&self, _: Type) -> Vec<String> {
        Vec::new()
    }

    fn bytes(&self, bytes: Vec<u8>) -> Expr<'a> {
        self.0.literal(Value::Str(self.0.text(&bytes.escape_ascii().to_string())), BINARY)
    }

    fn constant(&self, expr: Expr<'a>) -> Result<Expr<'a>> {
        Ok(self.0.evaluator.evaluate(self.0, expr).unwrap_or(expr))
    }

    fn cast(&self, arg: Expr<'a>, to: Type, lenient: bool) -> Result<Expr<'a>> {
        Ok(match arg.op() {
            _ if arg.ty() == to => arg,
            ExprOp::Literal(constant) if let Some(cast) = cast_constant(*constant, to) => {
                self.0.expr(cast)
            }
            _ => self.0.expr(Cast { arg, to, lenient }),
        })
    }

    fn union_type(&self, a: Type, b: Type) -> Result<Type> {
        use Type::{Date, Decimal, Float, Int, Null, Text, Timestamp, UInt};
        Ok(match (a, b) {
            _ if a == b => a,
            (Null, other) | (other, Null) => other,
            (Text(_), Text(_)) => TEXT,
            (Text(_), other) | (other, Text(_)) => other,
            (Int(a) | UInt(a), Int(b) | UInt(b)) => Int(a.max(b)),
            (Float(_), Int(_) | UInt(_) | Decimal(..) | Float(_))
            | (Int(_) | UInt(_) | Decimal(..), Float(_)) => Float(64),
            (Decimal(p, s), Decimal(q, t)) => {
                Decimal(((p - s).max(q - t) + s.max(t)).min(MOST_DIGITS), s.max(t))
            }
            (Int(_) | UInt(_), decimal @ Decimal(..))
            | (decimal @ Decimal(..), Int(_) | UInt(_)) => {
                return self.union_type(decimal, Decimal(INTEGER_DIGITS, 0));
            }
            (Date, Timestamp(_)) | (Timestamp(_), Date) => TIMESTAMP,
            _ => {
                return refuse!(
                    "{} and {} have no common type",
                    self.type_name(a),
                    self.type_name(b)
                );
            }
        })
    }

    fn unify(&self, values: &[Expr<'a>]) -> Result<&'a [Expr<'a>]> {
        self.cast_all(
            values,
            values.iter().try_fold(Type::Null, |ty, value| self.union_type(ty, value.ty()))?,
        )
    }

    /// Constants take the type of the one value that is not a constant, if they can.
    fn comparable(&self, values: &[Expr<'a>]) -> Result<&'a [Expr<'a>]> {
        let own = values
            .iter()
            .find(|value| !matches!(value.op(), ExprOp::Literal(_)))
            .map(|value| value.ty());
        match own
            .filter(|ty| values.iter().all(|value| value.ty() == *ty || self.fits(*value, *ty)))
        {
            Some(ty) => self.cast_all(values, ty),
            None => self.unify(values),
        }
    }

    fn compare(&self, op: Comparison, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>> {
        let both = self.comparable(&[a, b])?;
        Ok(self.0.expr(Compare { op, a: both[0], b: both[1] }))
    }

    fn grouping_key(&self, value: Expr<'a>) -> Expr<'a> {
        value
    }

    fn sort_key(&self, value: Expr<'a>) -> Result<Expr<'a>> {
        Ok(value)
    }

    fn operator(&self, symbol: &str, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>> {
        use Kind::{Date, Decimal, Integer, Interval, Timestamp};
        let scale = |value: Expr| if let Type::Decimal(_, scale) = value.ty() { scale } else { 0 };
        let result = match (symbol, self.kind(a.ty()), self.kind(b.ty())) {
            ("||", ..) => TEXT,
            ("-", Date, Date) => Type::Int(64),
            ("-", Timestamp, Timestamp) | ("*" | "/", Interval, _) | ("*", _, Interval) => INTERVAL,
            ("+" | "-", Date, Integer) | ("+", Integer, Date) => Type::Date,
            ("+" | "-", Date | Timestamp, Interval) | ("+", Interval, Date | Timestamp) => {
                TIMESTAMP
            }
            ("*", Decimal, Decimal) => Type::Decimal(MOST_DIGITS, scale(a) + scale(b)),
            (_, Decimal, Decimal) => Type::Decimal(MOST_DIGITS, scale(a).max(scale(b))),
            _ => return self.call(symbol, self.unify(&[a, b])?, None),
        };
        self.call(symbol, &[a, b], Some(result))
    }

    fn stock_operator(&self, symbol: &str, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>> {
        self.operator(symbol, a, b)
    }

    fn negative(&self, value: Expr<'a>) -> Result<Expr<'a>> {
        let zero = self.cast(self.0.literal(Value::Int(0), Type::Int(64)), value.ty(), false)?;
        self.call("-", &[zero, value], None)
    }

    fn like(&self, text: Expr<'a>, pattern: Expr<'a>, ignores_case: bool) -> Result<Expr<'a>> {
        self.call(
            if ignores_case { "ilike" } else { "like" },
            self.cast_all(&[text, pattern], TEXT)?,
            None,
        )
    }

    fn function(&self, name: &str) -> Option<Function> {
        let kind = match name {
            _ if is_among(name, AGGREGATES) => FunctionKind::Aggregate,
            _ if is_among(name, WINDOW_FUNCTIONS) => FunctionKind::Window,
            _ => FunctionKind::Scalar,
        };
        Some(Function { kind, is_users: false })
    }

    fn function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn scalar(&self, _: &mut Rows<'a>, call: Call<'a, '_>) -> Result<Expr<'a>> {
        if !call.labels.is_empty() {
            return refuse!("an example cannot have named arguments");
        }
        self.call(call.name, call.args, None)
    }

    fn higher_order(&self, _: &str, _: &[Argument<'a>], _: LambdaBody<'a, '_>) -> Result<Expr<'a>> {
        refuse!("an example cannot have a lambda")
    }

    fn aggregate(
        &self,
        rows: &mut Rows<'a>,
        call: Call<'a, '_>,
        modifiers: &Modifiers<'a>,
    ) -> Result<Resolved<'a>> {
        let Modifiers { distinct, filter, order, within_group: _, ignore_nulls, over } = modifiers;
        if ignore_nulls.is_some() || over.as_ref().is_some_and(|over| over.exclusion.is_some()) {
            return refuse!("an example cannot have EXCLUDE or IGNORE NULLS");
        }
        let args = match (call.name, call.args) {
            ("sum", [value]) if self.kind(value.ty()) == Kind::Integer => {
                self.cast_all(call.args, Type::Int(64))?
            }
            _ => self.0.list(call.args),
        };
        let mut func = self.func(call.name, args, None)?;
        if let Some(frame) = over.as_ref().and_then(|over| over.frame)
            && weir_plan::Frame::matters_to(call.name)
        {
            func = weir_plan::with_frame(self.0, func, frame.into());
        }
        let col = self.0.column(call.name, func.0.result);
        let call = Agg {
            col,
            func,
            args,
            distinct: *distinct,
            order: self.keys(rows, order),
            filter: *filter,
        };
        let order = over.as_ref().map_or(&[][..], |over| self.keys(rows, &over.order));
        Ok(Resolved { call, cast_to: None, order })
    }

    fn unnest(&self, _: &mut Rows<'a>, _: &[Expansion], _: bool) {
        self.0.fail("an example cannot have `unnest`".to_owned());
    }
}
