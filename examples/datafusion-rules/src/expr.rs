//! `Expr` as rules see it, and back.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result, ScalarValue, plan_err};
use datafusion::logical_expr::{self as df, BinaryExpr, Expr, Operator, cast, lit};
use weir_rules_runtime::{Arena, Describe, Tree};

use crate::compiled::{
    Alias, Among, And, Call, Cast, Column, IsFalse, IsNotNull, IsNotUnknown, IsTrue, Negative, Not,
    NullAs, Or, Scalar, ScalarOp, Truth,
};
use crate::{LikeExpr, Name};

impl<'a> Describe<'a> for ScalarOp<'a> {
    type Source = Expr;
    type Error = DataFusionError;

    fn view(arena: &'a Arena, expr: &'a Expr) -> Self {
        let of = |part| Tree::of(arena, part);
        let like = Some(LikeExpr(expr));
        let parts = || {
            let mut parts = Vec::new();
            _ = expr.apply_children(|part| {
                parts.push(of(part));
                Ok(TreeNodeRecursion::Continue)
            });
            arena.list(&parts)
        };
        match expr {
            Expr::Column(column) => Column { name: Name(column) }.into(),
            Expr::Literal(ScalarValue::Boolean(value), _) => Truth { value: *value }.into(),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
                Operator::And => And { left: of(left), right: of(right) }.into(),
                Operator::Or => Or { left: of(left), right: of(right) }.into(),
                _ => {
                    let args = arena.list(&[of(left), of(right)]);
                    Call { strict: op.returns_null_on_null(), args, like }.into()
                }
            },
            Expr::Not(arg) => Not { arg: of(arg) }.into(),
            Expr::Negative(arg) => Negative { arg: of(arg) }.into(),
            Expr::IsNotNull(arg) => IsNotNull { arg: of(arg) }.into(),
            Expr::IsTrue(arg) => IsTrue { arg: of(arg) }.into(),
            Expr::IsFalse(arg) => IsFalse { arg: of(arg) }.into(),
            Expr::IsNotUnknown(arg) => IsNotUnknown { arg: of(arg) }.into(),
            Expr::Alias(alias) => Alias { arg: of(&alias.expr), like }.into(),
            Expr::Cast(df::Cast { expr, .. }) | Expr::TryCast(df::TryCast { expr, .. }) => {
                Cast { arg: of(expr), like }.into()
            }
            Expr::InList(_) | Expr::Between(_) => {
                let parts = parts();
                Among { arg: parts[0], others: &parts[1..], like }.into()
            }
            Expr::Like(_) => Call { strict: true, args: parts(), like }.into(),
            Expr::ScalarFunction(call) => {
                Call { strict: call.func.is_strict(), args: parts(), like }.into()
            }
            _ => Call { strict: false, args: parts(), like }.into(),
        }
    }

    fn build(self) -> Result<Expr> {
        let boxed = |arg: Scalar| arg.to_source().map(Box::new);
        Ok(match self {
            Self::Column(Column { name }) => Expr::Column(name.0.clone()),
            Self::Truth(Truth { value }) => lit(ScalarValue::Boolean(value)),
            Self::NullAs(NullAs { name: Name(name), of }) => {
                let ty = of.0.schema().qualified_field_from_column(name)?.1.data_type();
                cast(lit(ScalarValue::Null), ty.clone())
                    .alias_qualified(name.relation.clone(), &name.name)
            }
            Self::And(And { left, right }) => left.to_source()?.and(right.to_source()?),
            Self::Or(Or { left, right }) => left.to_source()?.or(right.to_source()?),
            Self::Not(Not { arg }) => Expr::Not(boxed(arg)?),
            Self::Negative(Negative { arg }) => Expr::Negative(boxed(arg)?),
            Self::IsNotNull(IsNotNull { arg }) => Expr::IsNotNull(boxed(arg)?),
            Self::IsTrue(IsTrue { arg }) => Expr::IsTrue(boxed(arg)?),
            Self::IsFalse(IsFalse { arg }) => Expr::IsFalse(boxed(arg)?),
            Self::IsNotUnknown(IsNotUnknown { arg }) => Expr::IsNotUnknown(boxed(arg)?),
            Self::Alias(Alias { arg, like }) | Self::Cast(Cast { arg, like }) => {
                with_parts(like, &[arg])?
            }
            Self::Among(Among { arg, others, like }) => {
                with_parts(like, &[&[arg], others].concat())?
            }
            Self::Call(Call { args, like, .. }) => with_parts(like, args)?,
        })
    }
}

/// An expression that is like another, but for its parts.
fn with_parts(like: Option<LikeExpr>, parts: &[Scalar]) -> Result<Expr> {
    let Some(LikeExpr(like)) = like else {
        return plan_err!("a rule made an expression with no `like`");
    };
    let mut parts = parts.iter();
    let rebuilt = like.clone().map_children(|_| match parts.next() {
        Some(part) => part.to_source().map(Transformed::yes),
        None => plan_err!("a rule left out a part of `{like}`"),
    })?;
    if parts.len() > 0 { plan_err!("a rule added a part to `{like}`") } else { Ok(rebuilt.data) }
}
