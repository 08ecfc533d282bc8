//! Expressions.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::utils::normalize_float_zero_scalar;
use datafusion::common::{Result, internal_datafusion_err, internal_err};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::BinaryExpr;
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr, expressions as df};
use itertools::Itertools;
use weir_kernels::builtin::Function;
use weir_kernels::scalars::{
    Lazy, LazyKind, date_part, date_trunc, decimal_arithmetic, like_in_pieces, with_one_nan,
    with_one_zero,
};
use weir_plan::{Col, Comparison, Cx, Expr, ExprOp, Leaf, Literal, Type, Value, Walk};

use super::{Callable, Functions};

/// Lowers expressions over rows of one layout.
pub struct Scalars<'a, 's> {
    pub cx: &'s Cx<'a>,
    pub functions: &'s Functions<'s>,
    pub cols: &'s [Col],
    pub schema: &'s Schema,
}

pub fn operator(comparison: Comparison) -> Operator {
    COMPARISONS.iter().find(|(other, _)| *other == comparison).map_or(Operator::Eq, |(_, op)| *op)
}

/// A CASE of no more than these computes each for every row.
const FEW_BRANCHES: usize = 4;

/// Whether it is numbers and truths from a few quick steps, which only overflow can stop.
fn is_cheap(expr: Expr) -> bool {
    fn is_quick(expr: Expr) -> bool {
        let mut quick = match expr.op() {
            ExprOp::Call(call) => matches!(call.func.name(), "+" | "-" | "*"),
            ExprOp::Cast(cast) => {
                [cast.arg.ty(), cast.to].iter().all(|ty| !matches!(ty, Type::Text(_)))
            }
            _ => true,
        };
        expr.op().walk(false, &mut |leaf| {
            quick = quick && !matches!(leaf, Leaf::Expr(part) if !is_quick(part));
        });
        quick
    }
    let plain = !matches!(expr.ty(), Type::Text(_) | Type::Other(_) | Type::Null);
    plain && expr.size() <= 64 && is_quick(expr)
}

impl<'a> Scalars<'a, '_> {
    pub fn exprs(&self, exprs: &[Expr<'a>]) -> Result<Vec<PhysicalExprRef>> {
        exprs.iter().map(|expr| self.expr(*expr)).collect()
    }

    pub fn all(&self, preds: &[Expr<'a>]) -> Result<PhysicalExprRef> {
        self.connected(preds, LazyKind::Filter)
    }

    /// An operand that can fail meets only the rows that the others leave undecided.
    fn connected(&self, operands: &[Expr<'a>], kind: LazyKind) -> Result<PhysicalExprRef> {
        let op = if kind == LazyKind::Or { Operator::Or } else { Operator::And };
        let (safe, risky): (Vec<_>, Vec<_>) =
            operands.iter().partition(|operand| !operand.fallible());
        let safe =
            self.exprs(&safe)?.into_iter().tree_reduce(|a, b| Arc::new(BinaryExpr::new(a, op, b)));
        let mut args = safe.into_iter().chain(self.exprs(&risky)?).collect_vec();
        Ok(match args.len() {
            0 => df::lit(op == Operator::And),
            1 => args.remove(0),
            _ => Arc::new(Lazy { kind, args }),
        })
    }

    pub fn expr(&self, expr: Expr<'a>) -> Result<PhysicalExprRef> {
        let lowered = self.node(expr)?;
        let computed = match expr.op() {
            ExprOp::Cast(cast) => matches!(cast.arg.ty(), Type::Text(_)),
            other => matches!(other, ExprOp::Call(_)),
        };
        Ok(match expr.ty() {
            ty @ Type::Float(_) if computed => with_one_nan(
                lowered,
                self.functions.data_type(ty),
                self.functions.session.config().options().clone(),
            ),
            _ => lowered,
        })
    }

    pub fn node(&self, expr: Expr<'a>) -> Result<PhysicalExprRef> {
        let functions = self.functions;
        Ok(match *expr.op() {
            ExprOp::Column(column) => {
                let at = self.cols.iter().position(|col| *col == column.col);
                let at = at.ok_or_else(|| {
                    internal_datafusion_err!(
                        "`{}` was not carried this far",
                        self.cx.column_name(column.col)
                    )
                })?;
                Arc::new(df::Column::new(self.schema.field(at).name(), at))
            }
            ExprOp::Literal(literal) => {
                Arc::new(df::Literal::new(functions.scalar(literal.value, literal.ty)?))
            }
            ExprOp::Compare(compare) => Arc::new(BinaryExpr::new(
                self.expr(compare.a)?,
                operator(compare.op),
                self.expr(compare.b)?,
            )),
            ExprOp::And(and) => self.connected(and.args, LazyKind::And)?,
            ExprOp::Or(or) => self.connected(or.args, LazyKind::Or)?,
            ExprOp::Not(not) => match not.arg.op() {
                ExprOp::IsNull(test) => df::is_not_null(self.expr(test.arg)?)?,
                _ => df::not(self.expr(not.arg)?)?,
            },
            ExprOp::IsNull(test) => df::is_null(self.expr(test.arg)?)?,
            // DataFusion tries the items on no rows to learn whether they are constant, which a CASE passes.
            ExprOp::InList(list)
                if list.items.iter().any(|item| !matches!(item.op(), ExprOp::Literal(_))) =>
            {
                let equal =
                    |&b| self.cx.expr(weir_plan::Compare { op: Comparison::Eq, a: list.arg, b });
                self.connected(&list.items.iter().map(equal).collect_vec(), LazyKind::Or)?
            }
            // Its set of items holds their bits, in which -0 is not 0.
            ExprOp::InList(list) if matches!(list.arg.ty(), Type::Float(_)) => {
                let item = |item: &Expr<'a>| {
                    functions.constant(self.cx, *item).map(normalize_float_zero_scalar).map(df::lit)
                };
                let arg = with_one_zero(self.expr(list.arg)?, functions.data_type(list.arg.ty()));
                df::in_list(arg, list.items.iter().map(item).try_collect()?, &false, self.schema)?
            }
            ExprOp::InList(list) => {
                df::in_list(self.expr(list.arg)?, self.exprs(list.items)?, &false, self.schema)?
            }
            ExprOp::Case(case) if case.whens.len() <= FEW_BRANCHES && is_cheap(expr) => {
                let branches = case.whens.iter().flat_map(|when| [when.test, when.then]);
                let args = [case.otherwise].into_iter().chain(branches).collect_vec();
                Arc::new(Lazy { kind: LazyKind::Case, args: self.exprs(&args)? })
            }
            ExprOp::Case(case) => {
                let whens = case
                    .whens
                    .iter()
                    .map(|when| Ok((self.expr(when.test)?, self.expr(when.then)?)));
                df::case(None, whens.collect::<Result<_>>()?, Some(self.expr(case.otherwise)?))?
            }
            ExprOp::Pick(pick) => {
                let items: Vec<_> = pick
                    .items
                    .iter()
                    .map(|item| functions.constant(self.cx, *item))
                    .try_collect()?;
                weir_kernels::scalars::pick(
                    self.expr(pick.index)?,
                    datafusion::common::ScalarValue::iter_to_array(items)?,
                )
            }
            ExprOp::Coalesce(coalesce) => {
                Arc::new(Lazy { kind: LazyKind::Coalesce, args: self.exprs(coalesce.args)? })
            }
            ExprOp::Cast(cast) if cast.lenient => {
                df::try_cast(self.expr(cast.arg)?, self.schema, functions.data_type(cast.to))?
            }
            ExprOp::Cast(cast) => {
                df::cast(self.expr(cast.arg)?, self.schema, functions.data_type(cast.to))?
            }
            ExprOp::Call(call) => {
                match (functions.callable(call.func), self.exprs(call.args)?.as_slice()) {
                    (Callable::Binary(op), [a, b]) => {
                        let general =
                            BinaryExpr::new(a.clone(), op, b.clone()).with_fail_on_overflow(true);
                        let params = call.func.0.params.iter().map(|ty| functions.data_type(*ty));
                        decimal_arithmetic(
                            general,
                            &params.collect_vec(),
                            functions.data_type(expr.ty()),
                        )
                    }
                    (Callable::Like { case_insensitive: false }, [text, _])
                        if let ExprOp::Literal(Literal {
                            value: Value::Str(pattern),
                            ty: Type::Text(0),
                        }) = call.args[1].op()
                            && let Some(search) = like_in_pieces(text, pattern) =>
                    {
                        search
                    }
                    (Callable::Like { case_insensitive }, [text, pattern]) => df::like(
                        false,
                        case_insensitive,
                        text.clone(),
                        pattern.clone(),
                        self.schema,
                    )?,
                    (Callable::Scalar(udf), [_, time])
                        if udf.built_in_name() == "date_part"
                            && expr.ty() == Type::Int(32)
                            && let ExprOp::Literal(Literal { value: Value::Str(part), .. }) =
                                call.args[0].op()
                            && let Some(part) =
                                date_part(part, time, &functions.data_type(call.args[1].ty())) =>
                    {
                        part
                    }
                    (Callable::Scalar(udf), [_, time])
                        if udf.built_in_name() == "date_trunc"
                            && let ExprOp::Literal(Literal { value: Value::Str(part), .. }) =
                                call.args[0].op()
                            && let Some(start) =
                                date_trunc(part, time, &functions.data_type(call.args[1].ty())) =>
                    {
                        start
                    }
                    (Callable::Scalar(udf), args) => {
                        let name = call.func.name();
                        let result =
                            Field::new(call.func.name(), functions.data_type(expr.ty()), true);
                        Arc::new(ScalarFunctionExpr::new(
                            name,
                            udf,
                            args.to_vec(),
                            result.into(),
                            functions.session.config().options().clone(),
                        ))
                    }
                    _ => return internal_err!("`{}` is not a scalar function", call.func.name()),
                }
            }
        })
    }
}

/// Each comparison, with DataFusion's operator.
pub const COMPARISONS: [(Comparison, Operator); 8] = [
    (Comparison::Eq, Operator::Eq),
    (Comparison::Ne, Operator::NotEq),
    (Comparison::Lt, Operator::Lt),
    (Comparison::Le, Operator::LtEq),
    (Comparison::Gt, Operator::Gt),
    (Comparison::Ge, Operator::GtEq),
    (Comparison::Same, Operator::IsNotDistinctFrom),
    (Comparison::Differs, Operator::IsDistinctFrom),
];
