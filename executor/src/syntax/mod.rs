//! Parses SQL for DataFusion's binder, and corrects the syntax tree where that misreads it.
//!
//! That binder has the statements of [`crate::sql`], the views of formats 1 to 3, and the statements
//! of a session that have no query.

mod clauses;
mod hints;
#[cfg(feature = "storage")]
mod partitions;
mod using;

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::parser::{
    CopyToSource, CopyToStatement, DFParser, DFParserBuilder, Statement,
};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::ast::{
    Expr, NamedWindowExpr, SetExpr, VisitMut, VisitorMut, WindowType,
};
use datafusion::sql::sqlparser::dialect::{GenericDialect, dialect_from_str};
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use itertools::Itertools;
use weir_lowering::import::NAMED_ONCE;
use weir_sql::{MAX_EXPRESSION_DEPTH, MAX_PARENTHESES, MAX_SET_OPERATIONS, MAX_STATEMENT_BYTES};

use self::hints::Hints;

/// A statement that DataFusion knows.
pub(crate) async fn parse(state: &SessionState, sql: &str) -> Result<Statement> {
    let (mut statement, hints) = parse_one(state, sql, |parser| parser.parse_statement())?;
    correct(state, &mut statement, hints).await.map(|()| statement)
}

async fn correct(state: &SessionState, statement: &mut Statement, hints: Hints) -> Result<()> {
    let mut corrector = Corrector::default();
    if let ControlFlow::Break(error) = visit(statement, &mut corrector) {
        return Err(error);
    }
    if let Statement::CopyTo(copy) = statement {
        // The parser leaves a name in its quotes.
        copy.partitioned_by.iter_mut().for_each(|name| *name = name.trim_matches('"').to_owned());
    }
    if corrector.names_partitions {
        #[cfg(feature = "storage")]
        partitions::to_filters(state, statement).await?;
    }
    clauses::check(state, statement)?;
    if corrector.shares_columns {
        using::spell_out(state, statement).await;
    }
    hints.attach(statement);
    Ok(())
}

fn parse_one<T>(
    state: &SessionState,
    sql: &str,
    read: impl FnOnce(&mut DFParser) -> Result<T>,
) -> Result<(T, Hints)> {
    if sql.len() > MAX_STATEMENT_BYTES {
        return plan_err!("the statement is longer than the limit of {MAX_STATEMENT_BYTES} bytes");
    }
    let dialect = dialect_from_str(state.config_options().sql_parser.dialect)
        .unwrap_or_else(|| Box::new(GenericDialect));
    let mut tokens =
        Tokenizer::new(&*dialect, sql).tokenize_with_location().map_err(ParserError::from)?;
    let hints = Hints::take(&mut tokens)?;
    let mut parser = DFParserBuilder::new(tokens)
        .with_dialect(&*dialect)
        .with_recursion_limit(MAX_PARENTHESES)
        .build()?;
    let pass_ends = |parser: &mut DFParser| {
        std::iter::from_fn(|| parser.parser.consume_token(&Token::SemiColon).then_some(())).count()
    };
    pass_ends(&mut parser);
    let statement = read(&mut parser).map_err(|error| {
        if error.to_string().contains("RecursionLimitExceeded") {
            plan_datafusion_err!(
                "the statement is nested deeper than the limit of {MAX_PARENTHESES}"
            )
        } else {
            error
        }
    })?;
    match (pass_ends(&mut parser), parser.parser.peek_token()) {
        (_, next) if next == Token::EOF => Ok((statement, hints)),
        (0, next) => Ok(parser.parser.expected("end of statement", next)?),
        _ => plan_err!("expected exactly one statement"),
    }
}

fn visit<V: VisitorMut>(statement: &mut Statement, visitor: &mut V) -> ControlFlow<V::Break> {
    match statement {
        Statement::Statement(statement) => statement.visit(visitor),
        Statement::Explain(explain) => visit(&mut explain.statement, visitor),
        Statement::CopyTo(CopyToStatement { source: CopyToSource::Query(query), .. }) => {
            query.visit(visitor)
        }
        _ => ControlFlow::Continue(()),
    }
}

#[derive(Default)]
struct Corrector {
    depth: usize,
    shares_columns: bool,
    names_partitions: bool,
    /// For each enclosing query, whether there is a recursive CTE in it so far.
    recursions: Vec<bool>,
    /// The named windows of each enclosing query or select, in full.
    windows: Vec<Vec<(String, ast::WindowSpec)>>,
}

fn flow(result: Result<()>) -> ControlFlow<DataFusionError> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

fn normalized(name: &ast::Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_lowercase() }
}

/// The window with the clauses of the one that it extends.
fn completed(
    spec: &ast::WindowSpec,
    known: &[(String, ast::WindowSpec)],
) -> Result<ast::WindowSpec> {
    let Some(name) = &spec.window_name else { return Ok(spec.clone()) };
    let Some((_, base)) = known.iter().find(|(other, _)| *other == normalized(name)) else {
        return plan_err!("the window `{name}` is not defined");
    };
    let framed_twice = spec.window_frame.is_some() && base.window_frame.is_some();
    if !spec.partition_by.is_empty()
        || !spec.order_by.is_empty() && !base.order_by.is_empty()
        || framed_twice
    {
        return plan_err!("a window that extends `{name}` cannot replace its clauses");
    }
    let order_by = [&base.order_by[..], &spec.order_by].concat();
    Ok(ast::WindowSpec {
        order_by,
        window_frame: spec.window_frame.clone().or(base.window_frame.clone()),
        ..base.clone()
    })
}

fn named(name: &ast::Ident) -> ast::WindowSpec {
    ast::WindowSpec {
        window_name: Some(name.clone()),
        partition_by: Vec::new(),
        order_by: Vec::new(),
        window_frame: None,
    }
}

impl Corrector {
    fn enter(&mut self, select: Option<&ast::Select>) -> Result<()> {
        let mut known = Vec::new();
        for ast::NamedWindowDefinition(name, window) in
            select.iter().flat_map(|select| &select.named_window)
        {
            let spec = match window {
                NamedWindowExpr::NamedWindow(other) => completed(&named(other), &known),
                NamedWindowExpr::WindowSpec(spec) => completed(spec, &known),
            };
            known.push((normalized(name), spec?));
        }
        self.windows.push(known);
        Ok(())
    }
}

/// The binder walks all of a union's left side again at each link, which is quadratic in a long
/// chain. Unions of one kind associate, so the chain becomes a balanced tree.
fn balance_unions(body: &mut SetExpr) {
    let SetExpr::SetOperation { op: op @ ast::SetOperator::Union, set_quantifier, .. } = *body
    else {
        return;
    };
    if !matches!(
        set_quantifier,
        ast::SetQuantifier::All | ast::SetQuantifier::Distinct | ast::SetQuantifier::None
    ) {
        return;
    }
    let blank = SetExpr::Values(ast::Values {
        explicit_row: false,
        value_keyword: false,
        rows: Vec::new(),
    });
    let mut rest = std::mem::replace(body, blank);
    let mut branches = Vec::new();
    loop {
        match rest {
            SetExpr::SetOperation { op: link, set_quantifier: kind, left, right }
                if link == op && kind == set_quantifier =>
            {
                branches.push(right);
                rest = *left;
            }
            first => break balance_unions(branches.push_mut(Box::new(first))),
        }
    }
    let linked = |left, right| Box::new(SetExpr::SetOperation { op, set_quantifier, left, right });
    if let Some(tree) = branches.into_iter().rev().tree_reduce(linked) {
        *body = *tree;
    }
}

/// The parser lets the right operand of IS DISTINCT FROM run on over AND and OR. Where one of those
/// is an operand of something that binds tighter, and has no parentheses, it moves back up.
fn reassociate(expr: &mut Expr) {
    use ast::BinaryOperator::{And, Or};
    let (operand, loose): (_, &[_]) = match expr {
        Expr::IsDistinctFrom(_, last) | Expr::IsNotDistinctFrom(_, last) => (last, &[And, Or]),
        Expr::UnaryOp { op: ast::UnaryOperator::Not, expr: last } => (last, &[And, Or]),
        Expr::BinaryOp { op: And, right: last, .. } => (last, &[Or]),
        _ => return,
    };
    let Expr::BinaryOp { left, op, .. } = &mut **operand else { return };
    if loose.contains(op) {
        let first = std::mem::replace(&mut **left, Expr::value(ast::Value::Null));
        let mut outer = std::mem::replace(&mut **operand, first);
        reassociate(expr);
        if let Expr::BinaryOp { left, .. } = &mut outer {
            std::mem::swap(&mut **left, expr);
        }
        *expr = outer;
    }
}

/// Marks the CTEs that a recursion may read in each of its rounds, so that they are computed once.
fn mark_ctes(with: &mut ast::With) {
    for cte in &mut with.cte_tables {
        // The binder knows a recursive one by its UNION.
        if with.recursive && matches!(*cte.query.body, SetExpr::SetOperation { .. }) {
            continue;
        }
        let mut marked = using::template(&format!("SELECT * FROM (SELECT 1) \"{NAMED_ONCE}\""));
        if let SetExpr::Select(select) = &mut *marked.body
            && let ast::TableFactor::Derived { subquery, .. } = &mut select.from[0].relation
        {
            std::mem::swap(subquery, &mut cte.query);
        }
        *cte.query = marked;
    }
}

/// The binder drops `WITH ROLLUP` and `WITH CUBE`, but knows `ROLLUP (..)` and `CUBE (..)`.
fn spell_out_totals(grouping: &mut ast::GroupByExpr) {
    let ast::GroupByExpr::Expressions(keys, modifiers) = grouping else { return };
    let sets = match modifiers[..] {
        [ast::GroupByWithModifier::Rollup] => Expr::Rollup,
        [ast::GroupByWithModifier::Cube] => Expr::Cube,
        _ => return,
    };
    *keys = vec![sets(keys.drain(..).map(|key| vec![key]).collect())];
    modifiers.clear();
}

/// Within ROLLUP, CUBE and GROUPING SETS, the binder takes a position for a constant.
fn spell_out_positions(select: &mut ast::Select) -> Result<()> {
    let ast::GroupByExpr::Expressions(keys, _) = &mut select.group_by else { return Ok(()) };
    for grouping in keys {
        let (Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets)) = grouping else {
            continue;
        };
        for key in sets.iter_mut().flatten() {
            let Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(text, _), .. }) = key
            else {
                continue;
            };
            let item =
                text.parse::<usize>().ok().and_then(|at| select.projection.get(at.checked_sub(1)?));
            match item {
                Some(
                    ast::SelectItem::UnnamedExpr(expr)
                    | ast::SelectItem::ExprWithAlias { expr, .. },
                ) => *key = expr.clone(),
                _ => {
                    return plan_err!(
                        "GROUP BY {text} is not the position of an expression in the select list"
                    );
                }
            }
        }
    }
    Ok(())
}

/// The binder gives every subquery of a select list one name, and then refuses the repeat.
fn name_subqueries(items: &mut [ast::SelectItem]) {
    let is_bare =
        |item: &ast::SelectItem| matches!(item, ast::SelectItem::UnnamedExpr(Expr::Subquery(_)));
    for (item, number) in items.iter_mut().zip(1..).filter(|(item, _)| is_bare(item)).skip(1) {
        if let ast::SelectItem::UnnamedExpr(expr) = item {
            let expr = std::mem::replace(expr, Expr::value(ast::Value::Null));
            let alias = ast::Ident::with_quote('"', format!("(<subquery {number}>)"));
            *item = ast::SelectItem::ExprWithAlias { expr, alias };
        }
    }
}

impl VisitorMut for Corrector {
    type Break = DataFusionError;

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<DataFusionError> {
        let chain = std::iter::successors(Some(&*query.body), |body| match body {
            SetExpr::SetOperation { left, .. } => Some(left),
            _ => None,
        });
        if chain.count() > MAX_SET_OPERATIONS + 1 {
            return flow(plan_err!(
                "the query has more than the limit of {MAX_SET_OPERATIONS} set operations"
            ));
        }
        balance_unions(&mut query.body);
        self.recursions.push(query.with.as_ref().is_some_and(|with| with.recursive));
        flow(self.enter(query.body.as_select()))
    }

    fn post_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<DataFusionError> {
        if self.recursions.pop() == Some(true) {
            self.recursions.last_mut().into_iter().for_each(|outer| *outer = true);
            query.with.iter_mut().for_each(mark_ctes);
        }
        self.windows.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<DataFusionError> {
        // The binder gives a bare `FROM t` no columns.
        if select.flavor == ast::SelectFlavor::FromFirstNoSelect {
            select.projection = vec![ast::SelectItem::Wildcard(Default::default())];
        }
        name_subqueries(&mut select.projection);
        spell_out_totals(&mut select.group_by);
        flow(spell_out_positions(select))?;
        self.shares_columns |=
            select.from.iter_mut().any(|from| using::tables(from, &mut Vec::new()));
        flow(self.enter(Some(select)))
    }

    fn post_visit_select(&mut self, _: &mut ast::Select) -> ControlFlow<DataFusionError> {
        self.windows.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(
        &mut self,
        table: &mut ast::TableFactor,
    ) -> ControlFlow<DataFusionError> {
        self.names_partitions |=
            matches!(table, ast::TableFactor::Table { partitions, .. } if !partitions.is_empty());
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<DataFusionError> {
        self.depth += 1;
        if self.depth > MAX_EXPRESSION_DEPTH {
            return flow(plan_err!(
                "an expression is nested deeper than the limit of {MAX_EXPRESSION_DEPTH}"
            ));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<DataFusionError> {
        self.depth -= 1;
        reassociate(expr);
        match expr {
            Expr::Function(ast::Function { over: Some(window), .. }) => {
                let known = self.windows.last().map_or(&[][..], Vec::as_slice);
                let spec = match &*window {
                    WindowType::NamedWindow(name) => completed(&named(name), known),
                    WindowType::WindowSpec(spec) => completed(spec, known),
                };
                return flow(spec.map(|spec| *window = WindowType::WindowSpec(spec)));
            }
            // With decimals turned on, the binder would take `1e3` for one too.
            Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(text, _), .. })
                if text.contains(['e', 'E']) =>
            {
                let value = ast::Value::SingleQuotedString(std::mem::take(text)).with_empty_span();
                let data_type = ast::DataType::Double(ast::ExactNumberInfo::None);
                *expr = Expr::TypedString(ast::TypedString {
                    data_type,
                    value,
                    uses_odbc_syntax: false,
                });
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
