//! Expressions.

use sqlparser::ast;
use sqlparser::ast::{
    BinaryOperator, CastKind, CeilFloorKind, DateTimeField, Spanned, TrimWhereField, UnaryOperator,
};
use weir_plan::{
    And, Case, Coalesce, Compare, Comparison, Expr, IsNull, Not, Or, Type, Value, When,
};

use super::comparison::comparison;
use super::{Binder, STOCK_SCHEMA, types};
use crate::engine::{Kind, SqlType};
use crate::error::{Result, unsupported};
use crate::refuse;

/// The operands of a chain of one operator, from left to right.
pub(super) fn chain<'s>(expr: &'s ast::Expr, link: &BinaryOperator) -> Vec<&'s ast::Expr> {
    let mut operands = Vec::new();
    let mut open = vec![expr];
    while let Some(next) = open.pop() {
        match next {
            ast::Expr::BinaryOp { left, op, right } if op == link => {
                open.extend([&**right, &**left])
            }
            ast::Expr::Nested(inner) => open.push(inner),
            operand => operands.push(operand),
        }
    }
    operands
}

/// Whether an expression is a call of `extract` or `date_part`, or a sum or product with one.
fn has_date_field(expr: &ast::Expr) -> bool {
    use BinaryOperator::{Minus, Multiply, Plus};
    match expr {
        ast::Expr::Extract { .. } => true,
        ast::Expr::Function(call) => {
            matches!(&call.name.0[..], [ast::ObjectNamePart::Identifier(name)] if name.value.eq_ignore_ascii_case("date_part"))
        }
        ast::Expr::Nested(inner) => has_date_field(inner),
        ast::Expr::BinaryOp { left, op: Plus | Minus | Multiply, right } => {
            has_date_field(left) || has_date_field(right)
        }
        _ => false,
    }
}

impl<'a, 's> Binder<'a, 's> {
    pub(super) fn expr(&mut self, expr: &'s ast::Expr) -> Result<Expr<'a>> {
        self.count_expression()?;
        // A constant is a key only as a whole item of the select list.
        if !matches!(expr, ast::Expr::Value(_))
            && let Some(key) = self.written_key(expr)
        {
            return Ok(key);
        }
        self.node(expr).map_err(|error| error.or_at(|| expr.span()))
    }

    pub(super) fn exprs(
        &mut self,
        exprs: impl IntoIterator<Item = &'s ast::Expr>,
    ) -> Result<Vec<Expr<'a>>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// An expression as a truth value.
    pub(super) fn test(&mut self, expr: &'s ast::Expr) -> Result<Expr<'a>> {
        let value = self.expr(expr)?;
        let test = match self.engine.kind(value.ty()) {
            Kind::Boolean | Kind::Null | Kind::Text | Kind::Integer | Kind::Float => {
                self.engine.cast(value, Type::Bool, false)
            }
            _ => refuse!("a condition must be BOOLEAN, not {}", self.engine.type_name(value.ty())),
        };
        test.map_err(|error| error.or_at(|| expr.span()))
    }

    /// The conjuncts of a condition that keeps only the rows for which it is TRUE.
    pub(super) fn conjuncts(&mut self, condition: &'s ast::Expr) -> Result<Vec<Expr<'a>>> {
        let conjunct =
            |conjunct| self.row_in_filter(conjunct).unwrap_or_else(|| self.test(conjunct));
        chain(condition, &BinaryOperator::And).into_iter().map(conjunct).collect()
    }

    pub(super) fn not_if(&self, negated: bool, arg: Expr<'a>) -> Expr<'a> {
        if negated { self.cx.expr(Not { arg }) } else { arg }
    }

    pub(super) fn all_of(&self, args: &[Expr<'a>]) -> Expr<'a> {
        self.cx.expr(And { args: self.cx.list(args) })
    }

    pub(super) fn any_of(&self, args: &[Expr<'a>]) -> Expr<'a> {
        self.cx.expr(Or { args: self.cx.list(args) })
    }

    fn node(&mut self, expr: &'s ast::Expr) -> Result<Expr<'a>> {
        use ast::Expr as E;
        match expr {
            E::Identifier(name) => self.path(std::slice::from_ref(name)),
            E::CompoundIdentifier(path) => self.path(path),
            E::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            E::Nested(inner) => self.expr(inner),
            E::Value(ast::ValueWithSpan { value, span: _ }) => self.literal(value),
            E::TypedString(constant) => self.typed_string(constant),
            E::Interval(interval) => self.interval(interval),
            E::Function(call) => self.call(call),

            E::UnaryOp { op, expr } => self.unary(*op, expr),
            E::BinaryOp {
                left: _,
                op: op @ (BinaryOperator::And | BinaryOperator::Or),
                right: _,
            } => {
                let args = chain(expr, op)
                    .into_iter()
                    .map(|operand| self.test(operand))
                    .collect::<Result<Vec<_>>>()?;
                Ok(if *op == BinaryOperator::And { self.all_of(&args) } else { self.any_of(&args) })
            }
            E::BinaryOp { left, op, right } => self.binary(left, op, right),
            E::IsNull(arg) | E::IsUnknown(arg) => self.is_null(arg, false),
            E::IsNotNull(arg) | E::IsNotUnknown(arg) => self.is_null(arg, true),
            E::IsTrue(arg) => self.is_truth(arg, Comparison::Same, true),
            E::IsFalse(arg) => self.is_truth(arg, Comparison::Same, false),
            E::IsNotTrue(arg) => self.is_truth(arg, Comparison::Differs, true),
            E::IsNotFalse(arg) => self.is_truth(arg, Comparison::Differs, false),
            E::IsDistinctFrom(a, b) => self.compare(a, Comparison::Differs, b),
            E::IsNotDistinctFrom(a, b) => self.compare(a, Comparison::Same, b),
            E::Between { expr, negated, low, high } => {
                self.between(expr, low, high).map(|it| self.not_if(*negated, it))
            }
            E::In { expr, target, negated, global } => {
                unsupported([(*global, "GLOBAL IN")])?;
                self.is_in(expr, target).map(|it| self.not_if(*negated, it))
            }
            E::AnyOp { left, compare_op, right, is_some: _ } => {
                self.quantified(left, compare_op, right, false)
            }
            E::AllOp { left, compare_op, right } => self.quantified(left, compare_op, right, true),
            E::Exists { subquery, negated } => {
                self.exists(subquery).map(|it| self.not_if(*negated, it))
            }
            E::Subquery(subquery) => self.scalar_subquery(subquery),
            E::Like { negated, any, expr: text, pattern, escape_char }
            | E::ILike { negated, any, expr: text, pattern, escape_char } => {
                let like = super::comparison::Like {
                    negated: *negated,
                    ignores_case: matches!(expr, E::ILike { .. }),
                    escape: escape_char.as_deref(),
                };
                self.like(text, pattern, like, *any)
            }
            E::SimilarTo { negated, expr, pattern, escape_char } => {
                let args =
                    self.exprs([&**expr, pattern].into_iter().chain(escape_char.as_deref()))?;
                self.built_in("similar_to", &args).map(|it| self.not_if(*negated, it))
            }
            E::RLike { negated, expr, pattern, regexp: _ } => {
                self.syntax("regexp_like", [&**expr, pattern]).map(|it| self.not_if(*negated, it))
            }

            E::Case { case_token: _, end_token: _, operand, conditions, else_result } => {
                let whens = conditions
                    .iter()
                    .map(|ast::CaseWhen { condition, result }| (condition, result));
                self.case(operand.as_deref(), whens, else_result.as_deref())
            }
            E::Cast { kind, expr, data_type, format } => {
                unsupported([(format.is_some(), "FORMAT in a cast")])?;
                let value = self.expr(expr)?;
                self.cast_as(
                    value,
                    data_type,
                    matches!(kind, CastKind::TryCast | CastKind::SafeCast),
                )
            }
            E::AtTimeZone { timestamp, time_zone } => {
                self.syntax("timezone", [&**time_zone, timestamp])
            }
            E::Extract { field, syntax: _, expr } => {
                let args = [
                    self.string(&field.to_string().trim_matches(['\'', '"']).to_lowercase()),
                    self.expr(expr)?,
                ];
                self.built_in("date_part", &args)
            }
            E::Ceil { expr, field } => self.rounded("ceil", expr, field),
            E::Floor { expr, field } => self.rounded("floor", expr, field),
            E::Position { expr, r#in } => self.syntax("strpos", [&**r#in, expr]),
            E::Overlay { expr, overlay_what, overlay_from, overlay_for } => self.syntax(
                "overlay",
                [&**expr, overlay_what, overlay_from].into_iter().chain(overlay_for.as_deref()),
            ),
            E::Substring { expr, substring_from, substring_for, special: _, shorthand: _ } => {
                let mut args = self.exprs(
                    [&**expr]
                        .into_iter()
                        .chain(substring_from.as_deref())
                        .chain(substring_for.as_deref()),
                )?;
                if substring_from.is_none() && substring_for.is_some() {
                    args.insert(1, self.integer(1));
                }
                self.built_in("substr", &args)
            }
            E::Trim { trim_where, trim_what, expr, trim_characters } => {
                let function = match trim_where {
                    None | Some(TrimWhereField::Both) => "btrim",
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                };
                self.syntax(
                    function,
                    [&**expr]
                        .into_iter()
                        .chain(trim_what.as_deref())
                        .chain(trim_characters.iter().flatten()),
                )
            }

            E::Array(ast::Array { elem, named: _ }) => {
                self.exprs(elem).and_then(|items| self.list(&items))
            }
            E::Tuple(values) => self.syntax("struct", values),
            E::Struct { values, fields } => {
                unsupported([(!fields.is_empty(), "STRUCT with the types of its fields")])?;
                self.record(values)
            }
            E::Dictionary(fields) => self.dictionary(fields),
            E::Map(ast::Map { entries }) => {
                let entries = self.exprs(
                    entries.iter().flat_map(|ast::MapEntry { key, value }| [&**key, value]),
                )?;
                self.map(&entries)
            }

            E::Lambda(_) => refuse!("a lambda is only an argument of a function that takes one"),
            E::Wildcard(_) | E::QualifiedWildcard(..) => refuse!("`*` is not allowed here"),
            E::GroupingSets(_) | E::Cube(_) | E::Rollup(_) => {
                refuse!("grouping sets belong in GROUP BY")
            }
            E::Collate { .. } => refuse!("COLLATE is not supported: text is compared by its bytes"),
            E::JsonAccess { .. }
            | E::IsJson { .. }
            | E::IsNormalized { .. }
            | E::Convert { .. }
            | E::Prefixed { .. }
            | E::Named { .. }
            | E::MatchAgainst { .. }
            | E::OuterJoin(_)
            | E::Prior(_)
            | E::MemberOf(_) => {
                refuse!("`{expr}` is not supported")
            }
        }
    }

    /// A call of the built-in function that some syntax stands for.
    pub(super) fn syntax(
        &mut self,
        function: &str,
        args: impl IntoIterator<Item = &'s ast::Expr>,
    ) -> Result<Expr<'a>> {
        let args = self.exprs(args)?;
        self.built_in(function, &args)
    }

    pub(super) fn cast_as(
        &mut self,
        value: Expr<'a>,
        ty: &ast::DataType,
        lenient: bool,
    ) -> Result<Expr<'a>> {
        let is_json = matches!(ty, ast::DataType::JSON | ast::DataType::JSONB);
        match self.engine.kind(value.ty()) {
            Kind::Text if is_json && lenient => return self.built_in("try_json", &[value]),
            Kind::Text | Kind::Null if is_json => return self.built_in("as_json", &[value]),
            _ if is_json => return self.built_in("to_json", &[value]),
            _ => {}
        }
        self.engine.cast(value, types::bind(ty, self.engine, self.environment.options)?, lenient)
    }

    fn rounded(
        &mut self,
        function: &str,
        value: &'s ast::Expr,
        to: &CeilFloorKind,
    ) -> Result<Expr<'a>> {
        match to {
            CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) => {
                self.syntax(function, [value])
            }
            CeilFloorKind::DateTimeField(_) | CeilFloorKind::Scale(_) => {
                refuse!("`{function}` takes one number")
            }
        }
    }

    fn is_truth(&mut self, arg: &'s ast::Expr, op: Comparison, truth: bool) -> Result<Expr<'a>> {
        let a = self.test(arg)?;
        Ok(self.cx.expr(Compare { op, a, b: self.truth(Some(truth)) }))
    }

    /// A row is NULL if all its values are, and NOT NULL if none is.
    fn is_null(&mut self, arg: &'s ast::Expr, negated: bool) -> Result<Expr<'a>> {
        let values = self.row(arg)?;
        let tests: Vec<_> = values
            .into_iter()
            .map(|arg| self.not_if(negated, self.cx.expr(IsNull { arg })))
            .collect();
        Ok(if let [only] = tests[..] { only } else { self.all_of(&tests) })
    }

    fn unary(&mut self, op: UnaryOperator, operand: &'s ast::Expr) -> Result<Expr<'a>> {
        match (op, operand) {
            (UnaryOperator::Not, _) => self.test(operand).map(|test| self.not_if(true, test)),
            (
                UnaryOperator::Minus,
                ast::Expr::Value(ast::ValueWithSpan {
                    value: ast::Value::Number(digits, _),
                    span: _,
                }),
            ) => self.number(&format!("-{digits}")),
            // The sign binds tighter than `^`, which the parser does not know.
            (
                UnaryOperator::Minus,
                ast::Expr::BinaryOp { left, op: BinaryOperator::PGExp, right },
            ) => {
                let args = [self.unary(op, left)?, self.expr(right)?];
                self.built_in("^", &args)
            }
            (UnaryOperator::Minus, _) => {
                self.expr(operand).and_then(|value| self.engine.negative(value))
            }
            (UnaryOperator::Plus, _) => {
                let value = self.expr(operand)?;
                match self.engine.kind(value.ty()) {
                    Kind::Null
                    | Kind::Integer
                    | Kind::Decimal
                    | Kind::Float
                    | Kind::Interval
                    | Kind::Elapsed
                    | Kind::Timestamp => Ok(value),
                    _ => refuse!("`+` does not take {}", self.engine.type_name(value.ty())),
                }
            }
            (UnaryOperator::BitwiseNot, _) => self.syntax("~", [operand]),
            (UnaryOperator::PGAbs, _) => self.syntax("abs", [operand]),
            (UnaryOperator::PGSquareRoot, _) => self.syntax("sqrt", [operand]),
            (UnaryOperator::PGCubeRoot, _) => self.syntax("cbrt", [operand]),
            _ => refuse!("the operator `{op}` is not supported"),
        }
    }

    fn binary(
        &mut self,
        left: &'s ast::Expr,
        op: &BinaryOperator,
        right: &'s ast::Expr,
    ) -> Result<Expr<'a>> {
        use BinaryOperator as O;
        if let Some(op) = comparison(op) {
            return self.compare(left, op, right);
        } else if *op == O::Overlaps {
            let ends = [self.row(left)?, self.row(right)?].concat();
            return self.built_in("overlaps", &ends);
        }
        let [a, b] = [self.expr(left)?, self.expr(right)?];
        let engine = self.engine;
        let is_list = |value: Expr| engine.kind(value.ty()) == Kind::List;
        let symbol = match op {
            O::Plus => "+",
            O::Minus => "-",
            O::Multiply => "*",
            // In PostgreSQL such a field is no integer, so its quotient has a fraction.
            O::Divide
                if matches!((a.ty(), b.ty()), (Type::Int(_), Type::Int(_)))
                    && (has_date_field(left) || has_date_field(right))
                    && !self.is_in_library() =>
            {
                let digits = u64::from(i64::MAX.ilog10()) + 1;
                let exact = engine.ty(SqlType::Decimal { precision: digits, scale: 0 })?;
                return engine.operator("/", engine.cast(a, exact, false)?, b);
            }
            O::Divide => "/",
            O::Modulo => "%",
            O::PGCustomBinaryOperator(path) => match &path[..] {
                [_, symbol] if symbol == "||" && (is_list(a) || is_list(b)) => {
                    return self.concatenated(a, b);
                }
                [schema, symbol] if schema.eq_ignore_ascii_case(STOCK_SCHEMA) => {
                    return engine.stock_operator(symbol, a, b);
                }
                _ => return refuse!("`{op}` is not supported"),
            },
            O::StringConcat if is_list(a) || is_list(b) => return self.concatenated(a, b),
            O::Xor if a.ty() == Type::Bool => return engine.compare(Comparison::Ne, a, b),
            O::Xor | O::BitwiseXor | O::PGBitwiseXor => "#",
            O::MyIntegerDivide => return self.built_in("//", &[a, b]),
            O::PGLikeMatch | O::PGNotLikeMatch | O::PGILikeMatch | O::PGNotILikeMatch => {
                let test = engine.like(a, b, matches!(op, O::PGILikeMatch | O::PGNotILikeMatch))?;
                return Ok(self.not_if(matches!(op, O::PGNotLikeMatch | O::PGNotILikeMatch), test));
            }
            other => {
                let symbol = other.to_string();
                return self
                    .library_operator(&symbol, a, b)
                    .unwrap_or_else(|| engine.operator(&symbol, a, b));
            }
        };
        engine.operator(symbol, a, b)
    }

    /// Runs `bind` for only the rows that pass a test, and those that it adds to the guards.
    pub(super) fn guarding<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.rows().guards.len();
        let result = bind(self);
        self.rows().guards.truncate(depth);
        result
    }

    pub(super) fn case(
        &mut self,
        subject: Option<&'s ast::Expr>,
        whens: impl Iterator<Item = (&'s ast::Expr, &'s ast::Expr)>,
        otherwise: Option<&'s ast::Expr>,
    ) -> Result<Expr<'a>> {
        let cx = self.cx;
        let subject = subject
            .map(|subject| self.expr(subject))
            .transpose()?
            .map(|subject| self.once(subject));
        let mut tests = Vec::new();
        let mut values = Vec::new();
        self.guarding(|binder| {
            for (when, then) in whens {
                let test = match subject {
                    Some(subject) => {
                        binder.engine.compare(Comparison::Eq, subject, binder.expr(when)?)?
                    }
                    None => binder.test(when)?,
                };
                binder.rows().guards.push(*tests.push_mut(test));
                values.push(binder.expr(then)?);
                binder.rows().guards.pop();
                let is_passed = cx.expr(Compare {
                    op: Comparison::Differs,
                    a: test,
                    b: binder.truth(Some(true)),
                });
                binder.rows().guards.push(is_passed);
            }
            values.push(
                otherwise
                    .map_or(Ok(cx.literal(Value::Null, Type::Null)), |value| binder.expr(value))?,
            );
            Ok(())
        })?;
        let values = self.engine.unify(&values)?;
        let whens = cx.collect(tests.iter().zip(values).map(|(&test, &then)| When { test, then }));
        Ok(cx.expr(Case { whens, otherwise: values[tests.len()] }))
    }

    pub(super) fn coalesce(&mut self, args: &[&'s ast::Expr]) -> Result<Expr<'a>> {
        let cx = self.cx;
        let values = self.guarding(|binder| {
            let value = |arg: &&'s ast::Expr| {
                let arg = binder.expr(arg)?;
                binder.rows().guards.push(cx.expr(IsNull { arg }));
                Ok(arg)
            };
            args.iter().map(value).collect::<Result<Vec<_>>>()
        })?;
        self.coalesced(&values)
    }

    pub(super) fn coalesced(&self, values: &[Expr<'a>]) -> Result<Expr<'a>> {
        match values {
            [] => refuse!("`coalesce` needs an argument"),
            [only] => Ok(*only),
            _ => Ok(self.cx.expr(Coalesce { args: self.engine.unify(values)? })),
        }
    }
}
