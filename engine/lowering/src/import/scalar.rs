//! Expressions, with their operands cast to the types that they take.

use datafusion::arrow::compute::can_cast_types;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{Column, Result, not_impl_err, plan_datafusion_err, plan_err};
use datafusion::logical_expr as df;
use datafusion::logical_expr::Operator;
use datafusion::logical_expr::binary::comparison_coercion;
use datafusion::logical_expr::expr::SetQuantifier;
use datafusion::logical_expr::type_coercion::other::get_coerce_type_for_case_expression;
use itertools::Itertools;
use weir_plan::{
    And, Case, Cast, Coalesce, Compare, Comparison, Evaluator, Expr, ExprOp, InList, IsNull, Not,
    Or, Type, Value, When,
};

use super::{Binding, Importer, Relation, Scope};
use crate::functions::COMPARISONS;

/// It holds each value of each decimal type of 128 bits.
const ANY_DECIMAL: DataType = DataType::Decimal256(76, 38);

fn comparison(op: Operator) -> Option<Comparison> {
    COMPARISONS.iter().find(|(_, other)| *other == op).map(|(comparison, _)| *comparison)
}

impl<'a> Importer<'a, '_> {
    /// The binder keeps a name's place in the text only if it resolved it at once, as it does a
    /// qualified one. That tells `t.k` from the `k` of a USING join.
    pub(super) fn binding(&self, scope: &Scope, column: &Column) -> Result<Binding> {
        let found = scope
            .find(column)
            .or_else(|| self.outer.iter().rev().find_map(|outer| outer.find(column)));
        let found =
            found.ok_or_else(|| plan_datafusion_err!("there is no column `{column}` here"))?;
        Ok(if column.spans().first().is_some() { found.qualified.into() } else { found })
    }

    pub(super) fn exprs(
        &mut self,
        input: &mut Relation<'a>,
        exprs: &[df::Expr],
    ) -> Result<Vec<Expr<'a>>> {
        exprs.iter().map(|expr| self.expr(input, expr)).collect()
    }

    pub(super) fn test(&mut self, input: &mut Relation<'a>, expr: &df::Expr) -> Result<Expr<'a>> {
        self.expr(input, expr).and_then(|expr| self.cast(expr, Type::Bool))
    }

    pub(super) fn conjuncts(
        &mut self,
        input: &mut Relation<'a>,
        expr: &df::Expr,
    ) -> Result<Vec<Expr<'a>>> {
        self.chain(input, expr, Operator::And)
    }

    fn chain(
        &mut self,
        input: &mut Relation<'a>,
        expr: &df::Expr,
        op: Operator,
    ) -> Result<Vec<Expr<'a>>> {
        df::utils::split_binary(expr, op)
            .into_iter()
            .map(|operand| self.test(input, operand))
            .collect()
    }

    pub(super) fn expr(&mut self, input: &mut Relation<'a>, expr: &df::Expr) -> Result<Expr<'a>> {
        use df::Expr as E;
        let cx = self.cx;
        let not_if = |negated: bool, arg| if negated { cx.expr(Not { arg }) } else { arg };
        Ok(match expr {
            E::Alias(alias) => self.expr(input, &alias.expr)?,
            E::Column(column) => cx.read(self.binding(&input.scope, column)?.col),
            E::OuterReferenceColumn(_, column) => {
                let found = self.outer.iter().rev().find_map(|outer| outer.find(column));
                cx.read(
                    found
                        .ok_or_else(|| plan_datafusion_err!("there is no column `{column}` here"))?
                        .qualified,
                )
            }
            E::Literal(value, _) => self.functions.literal(cx, value),
            E::BinaryExpr(binary) => match binary.op {
                Operator::And => {
                    cx.expr(And { args: cx.list(&self.chain(input, expr, Operator::And)?) })
                }
                Operator::Or => {
                    cx.expr(Or { args: cx.list(&self.chain(input, expr, Operator::Or)?) })
                }
                op => {
                    let a = self.expr(input, &binary.left)?;
                    let b = self.expr(input, &binary.right)?;
                    comparison(op)
                        .map_or_else(|| self.binary(op, a, b), |op| self.compare(op, a, b))?
                }
            },
            E::Not(arg) => not_if(true, self.test(input, arg)?),
            E::IsNull(arg) | E::IsUnknown(arg) => cx.expr(IsNull { arg: self.expr(input, arg)? }),
            E::IsNotNull(arg) | E::IsNotUnknown(arg) => {
                not_if(true, cx.expr(IsNull { arg: self.expr(input, arg)? }))
            }
            E::IsTrue(arg) | E::IsFalse(arg) | E::IsNotTrue(arg) | E::IsNotFalse(arg) => {
                let op = if matches!(expr, E::IsTrue(_) | E::IsFalse(_)) {
                    Comparison::Same
                } else {
                    Comparison::Differs
                };
                let b = cx.literal(
                    Value::Bool(matches!(expr, E::IsTrue(_) | E::IsNotTrue(_))),
                    Type::Bool,
                );
                cx.expr(Compare { op, a: self.test(input, arg)?, b })
            }
            E::Between(between) => {
                let arg = self.expr(input, &between.expr).map(|arg| input.once(self.cx, arg))?;
                let low = self.expr(input, &between.low)?;
                let high = self.expr(input, &between.high)?;
                let args = cx.list(&[
                    self.compare(Comparison::Ge, arg, low)?,
                    self.compare(Comparison::Le, arg, high)?,
                ]);
                not_if(between.negated, cx.expr(And { args }))
            }
            E::InList(list) => {
                let arg = self.expr(input, &list.expr)?;
                let items = self.exprs(input, &list.list)?;
                let values = self.in_one_type(&[vec![arg], items].concat())?;
                let items = &values[1..];
                let constant = items.iter().all(|item| matches!(item.op(), ExprOp::Literal(_)));
                let arg = if constant { values[0] } else { input.once(cx, values[0]) };
                not_if(list.negated, cx.expr(InList { arg, items }))
            }
            E::Case(case) => self.case(input, case)?,
            E::Cast(cast) => self
                .expr(input, &cast.expr)
                .and_then(|arg| self.cast(arg, self.functions.ty(cast.field.data_type())))?,
            E::TryCast(cast) => cx.expr(Cast {
                arg: self.expr(input, &cast.expr)?,
                to: self.functions.ty(cast.field.data_type()),
                lenient: true,
            }),
            E::Exists(exists) => not_if(exists.negated, self.exists(input, &exists.subquery)?),
            E::ScalarSubquery(subquery) => self.scalar_subquery(input, subquery)?,
            E::InSubquery(test) => {
                let arg = self.expr(input, &test.expr)?;
                not_if(test.negated, self.any(input, Comparison::Eq, arg, &test.subquery)?)
            }
            // `x < ALL` is `NOT (x >= ANY)`.
            E::SetComparison(test) => {
                let arg = self.expr(input, &test.expr)?;
                let all = test.quantifier == SetQuantifier::All;
                let op = if all { test.op.negate() } else { Some(test.op) }.and_then(comparison);
                let op = op
                    .ok_or_else(|| plan_datafusion_err!("ANY and ALL do not take `{}`", test.op))?;
                not_if(all, self.any(input, op, arg, &test.subquery)?)
            }
            E::Negative(arg) => self.expr(input, arg).and_then(|arg| self.negative(arg))?,
            E::Like(like) => not_if(like.negated, self.like(input, like)?),
            E::ScalarFunction(call) => self.function(input, call)?,
            E::Placeholder(placeholder) => self.argument(&placeholder.id)?,
            E::SimilarTo(_) | E::HigherOrderFunction(_) | E::ScalarVariable(..) => {
                self.opaque(input, expr)?
            }
            other => return not_impl_err!("`{other}` is not allowed here"),
        })
    }

    /// A constant is cast at once, because the types of some functions depend on their constants.
    pub(super) fn cast(&self, arg: Expr<'a>, to: Type) -> Result<Expr<'a>> {
        let cx = self.cx;
        match (arg.op(), to) {
            _ if arg.ty() == to => return Ok(arg),
            (ExprOp::Literal(literal), _) if literal.value == Value::Null => {
                return Ok(cx.literal(Value::Null, to));
            }
            (ExprOp::Literal(literal), Type::Text(_)) if matches!(literal.value, Value::Str(_)) => {
                return Ok(cx.literal(literal.value, to));
            }
            // The binder makes every TIMESTAMP '..' one of nanoseconds, which end in 2262.
            (ExprOp::Cast(Cast { arg: text, lenient: false, .. }), Type::Timestamp(_))
                if matches!(text.op(), ExprOp::Literal(_))
                    && self.zone(arg.ty()) == self.zone(to) =>
            {
                return self.cast(*text, to);
            }
            _ => {}
        }
        let from = self.functions.data_type(arg.ty());
        let target = self.functions.data_type(to);
        if !from.is_nested() && !can_cast_types(&from, &target) {
            return plan_err!("{from} cannot be cast to {target}");
        }
        let cast = cx.expr(Cast { arg, to, lenient: false });
        Ok(if matches!(arg.op(), ExprOp::Literal(_)) {
            self.functions.evaluate(cx, cast).unwrap_or(cast)
        } else {
            cast
        })
    }

    pub(super) fn cast_all(&self, args: &[Expr<'a>], types: &[Type]) -> Result<&'a [Expr<'a>]> {
        Ok(self.cx.list(
            &args
                .iter()
                .zip(types)
                .map(|(arg, ty)| self.cast(*arg, *ty))
                .collect::<Result<Vec<_>>>()?,
        ))
    }

    pub(super) fn comparable_type(&self, a: Type, b: Type) -> Result<Type> {
        if a == b {
            return Ok(if a == Type::Null { Type::Bool } else { a });
        }
        if let (Type::Text(_), Type::Decimal(..)) | (Type::Decimal(..), Type::Text(_)) = (a, b) {
            // DataFusion would round the text to the digits of the decimal.
            return Ok(self.functions.ty(&ANY_DECIMAL));
        }
        let [a, b] = self.functions.pair(a, b);
        let common = comparison_coercion(&a, &b)
            .ok_or_else(|| plan_datafusion_err!("{a} cannot be compared with {b}"))?;
        let is_coarse = |it: &DataType| matches!(it, DataType::Timestamp(unit, _) if *unit != TimeUnit::Nanosecond);
        Ok(self.functions.ty(&match common {
            // DataFusion would take nanoseconds, which end in 2262, or else drop the finer side's digits.
            DataType::Timestamp(_, zone) if is_coarse(&a) || is_coarse(&b) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone)
            }
            other => other,
        }))
    }

    /// Values that are compared with each other, as the one type in which they are.
    pub(super) fn in_one_type(&self, values: &[Expr<'a>]) -> Result<&'a [Expr<'a>]> {
        let mut types =
            values.iter().map(|value| value.ty()).filter(|ty| *ty != Type::Null).dedup();
        let first = types.next().unwrap_or(Type::Bool);
        let ty = types.try_fold(first, |ty, other| self.comparable_type(ty, other))?;
        let values = self.cast_all(values, &vec![ty; values.len()])?;
        Ok(self.cx.collect(values.iter().map(|value| self.one_zero_within(*value))))
    }

    /// Text that is compared with a decimal or a date, in a type that loses nothing of it.
    fn read_beside(&self, text: Expr<'a>, other: Type) -> Result<Expr<'a>> {
        match (*text.op(), text.ty(), other) {
            // The column is then not cast, so a scan can use its ranges.
            (ExprOp::Literal(_), Type::Text(_), Type::Decimal(..)) => {
                let widened = |value| self.cast(value, self.functions.ty(&ANY_DECIMAL));
                let own = self.cast(text, other)?;
                let is_exact =
                    matches!(own.op(), ExprOp::Literal(_)) && widened(own)? == widened(text)?;
                Ok(if is_exact { own } else { text })
            }
            (_, Type::Text(_), Type::Date) if !text.cols().is_empty() => self
                .cast(text, self.functions.ty(&DataType::Timestamp(TimeUnit::Microsecond, None))),
            _ => Ok(text),
        }
    }

    pub(super) fn compare(&self, op: Comparison, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>> {
        let a = self.read_beside(a, b.ty())?;
        let b = self.read_beside(b, a.ty())?;
        let ty = self.comparable_type(a.ty(), b.ty())?;
        let loses_digits =
            |side: Expr| self.is_in_nanoseconds(side.ty()) && !self.is_in_nanoseconds(ty);
        // No type of timestamp holds both the digits of one column and the years of the other.
        if let Some(zone) = self.zone(ty)
            && [a, b].iter().all(|side| !side.cols().is_empty() && self.zone(side.ty()).is_some())
            && (loses_digits(a) || loses_digits(b))
        {
            return self.compare(
                op,
                self.nanoseconds(a, zone.clone())?,
                self.nanoseconds(b, zone)?,
            );
        }
        let left = self.cast(a, ty)?;
        let right = self.cast(b, ty)?;
        let as_left = (left != a).then(|| self.in_own_type(left, right)).flatten();
        let as_right = || (right != b).then(|| self.in_own_type(right, left)).flatten();
        let (a, b) = as_left.or_else(|| as_right().map(|(b, a)| (a, b))).unwrap_or((left, right));
        Ok(self.cx.expr(Compare { op, a: self.one_zero_within(a), b: self.one_zero_within(b) }))
    }

    /// The values of a CASE, of which the last is its ELSE, cast to one type.
    pub(super) fn branches(&self, values: &[Expr<'a>]) -> Result<&'a [Expr<'a>]> {
        let types =
            self.functions.meeting(&values.iter().map(|value| value.ty()).dedup().collect_vec());
        let common = get_coerce_type_for_case_expression(&types, types.last());
        let common = common.ok_or_else(|| {
            plan_datafusion_err!("{} have no common type", types.iter().join(" and "))
        })?;
        let types = vec![self.functions.ty(&common); values.len()];
        match self.in_microseconds(values, &types)? {
            Some(coarser) => self.branches(&coarser),
            None => self.cast_all(values, &types),
        }
    }

    fn case(&mut self, input: &mut Relation<'a>, case: &df::Case) -> Result<Expr<'a>> {
        let cx = self.cx;
        let depth = input.guards.len();
        let subject = case
            .expr
            .as_deref()
            .map(|subject| self.expr(input, subject))
            .transpose()?
            .map(|subject| input.once(self.cx, subject));
        let mut tests = Vec::new();
        let mut values = Vec::new();
        for (when, then) in &case.when_then_expr {
            let test = match subject {
                Some(subject) => self
                    .expr(input, when)
                    .and_then(|value| self.compare(Comparison::Eq, subject, value))?,
                None => self.test(input, when)?,
            };
            input.guards.push(*tests.push_mut(test));
            values.push(self.expr(input, then)?);
            input.guards.pop();
            input.guards.push(cx.expr(Compare {
                op: Comparison::Differs,
                a: test,
                b: cx.literal(Value::Bool(true), Type::Bool),
            }));
        }
        values.push(
            case.else_expr
                .as_deref()
                .map_or(Ok(cx.literal(Value::Null, Type::Null)), |value| self.expr(input, value))?,
        );
        input.guards.truncate(depth);
        let values = self.branches(&values)?;
        let whens = cx.collect(tests.iter().zip(values).map(|(&test, &then)| When { test, then }));
        Ok(cx.expr(Case { whens, otherwise: values[tests.len()] }))
    }

    pub(super) fn coalesce(
        &mut self,
        input: &mut Relation<'a>,
        call: &df::expr::ScalarFunction,
    ) -> Result<Expr<'a>> {
        let depth = input.guards.len();
        let mut values = Vec::new();
        for arg in &call.args {
            let arg = *values.push_mut(self.expr(input, arg)?);
            input.guards.push(self.cx.expr(IsNull { arg }));
        }
        input.guards.truncate(depth);
        let (_, args) = self.resolved(&call.func, values, &[])?;
        Ok(self.cx.expr(Coalesce { args }))
    }
}
