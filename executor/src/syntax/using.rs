//! Spells USING and NATURAL joins out as ON joins. The binder gives their shared column the left
//! side's value, moves it within `*`, and finds its name ambiguous in several clauses.

use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, JoinConstraint, JoinOperator, SelectItem, TableFactor, VisitMut, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

use super::{normalized, visit};

/// A column of a FROM clause: its name, and how to read it.
#[derive(Clone)]
struct Visible {
    name: String,
    value: Expr,
    shared: bool,
}

pub(super) fn template(sql: &str) -> ast::Query {
    *Parser::new(&GenericDialect)
        .try_with_sql(sql)
        .and_then(|mut parser| parser.parse_query())
        .expect("valid SQL")
}

fn quoted(name: &str) -> Ident {
    Ident::with_quote('"', name)
}

fn constraint(join: &mut JoinOperator) -> Option<&mut JoinConstraint> {
    use JoinOperator as J;
    match join {
        J::Join(on)
        | J::Inner(on)
        | J::Left(on)
        | J::LeftOuter(on)
        | J::Right(on)
        | J::RightOuter(on)
        | J::FullOuter(on) => Some(on),
        J::LeftSemi(on) | J::LeftAnti(on) | J::RightSemi(on) | J::RightAnti(on) => Some(on),
        _ => None,
    }
}

/// The tables of a FROM item from left to right, and whether any is joined by USING or NATURAL.
pub(super) fn tables<'q>(
    from: &'q mut ast::TableWithJoins,
    found: &mut Vec<&'q mut TableFactor>,
) -> bool {
    let mut shares = from.joins.iter_mut().any(|join| {
        matches!(
            constraint(&mut join.join_operator),
            Some(JoinConstraint::Using(_) | JoinConstraint::Natural)
        )
    });
    for factor in std::iter::once(&mut from.relation)
        .chain(from.joins.iter_mut().map(|join| &mut join.relation))
    {
        match factor {
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                shares |= tables(table_with_joins, found)
            }
            other => found.push(other),
        }
    }
    shares
}

pub(super) async fn spell_out(state: &SessionState, statement: &mut Statement) {
    // Inner queries first, since the columns of an outer one may come from them.
    let mut pass = Pass::default();
    while visit(statement, &mut pass).is_break() {
        let mut columns = Some(Vec::new());
        for probe in std::mem::take(&mut pass.probes) {
            let plan = state
                .statement_to_plan(Statement::Statement(Box::new(ast::Statement::Query(Box::new(
                    probe,
                )))))
                .await
                .ok();
            let visible = |(table, field): (
                Option<&datafusion::common::TableReference>,
                &datafusion::arrow::datatypes::FieldRef,
            )| {
                let value =
                    Expr::CompoundIdentifier(vec![quoted(table?.table()), quoted(field.name())]);
                Some(Visible { name: field.name().clone(), value, shared: false })
            };
            let own =
                plan.and_then(|plan| plan.schema().iter().map(visible).collect::<Option<Vec<_>>>());
            columns = columns.zip(own).map(|(all, own)| [all, vec![own]].concat());
        }
        // A table that reads an enclosing query cannot be bound alone; import then does what it can.
        pass =
            Pass { skip: pass.skip + usize::from(columns.is_none()), columns, ..Pass::default() };
    }
}

/// Of an enclosing query: whether it is recursive, the addresses of its CTEs, and those visited so far.
type Scope = (bool, Vec<(usize, ast::TableAlias)>, Vec<(ast::TableAlias, ast::Query)>);

#[derive(Default)]
struct Pass {
    /// The joins to leave as they are.
    skip: usize,
    seen: usize,
    /// The columns of each table of the next select that needs them.
    columns: Option<Vec<Vec<Visible>>>,
    probes: Vec<ast::Query>,
    scopes: Vec<Scope>,
    /// The shared columns of the select just rewritten, and its address, for its query's ORDER BY.
    last: (usize, Vec<Visible>),
}

impl Pass {
    /// `SELECT * FROM table`, within the CTEs that it can see.
    fn probe(&self, table: &TableFactor) -> ast::Query {
        let mut query = template("WITH x AS (SELECT 1) SELECT * FROM x");
        if let (ast::SetExpr::Select(select), Some(with)) = (&mut *query.body, &mut query.with) {
            select.from[0].relation = table.clone();
            let blank = with.cte_tables.remove(0);
            let ctes = self.scopes.iter().flat_map(|(.., ctes)| ctes).cloned();
            with.cte_tables.extend(ctes.map(|(alias, query)| ast::Cte {
                alias,
                query: Box::new(query),
                ..blank.clone()
            }));
            with.recursive = self.scopes.iter().any(|(recursive, ..)| *recursive);
        }
        query
    }
}

impl VisitorMut for Pass {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<()> {
        let ctes = query
            .with
            .iter()
            .flat_map(|with| &with.cte_tables)
            .map(|cte| (std::ptr::from_ref(&*cte.query).addr(), cte.alias.clone()));
        self.scopes.push((
            query.with.as_ref().is_some_and(|with| with.recursive),
            ctes.collect(),
            Vec::new(),
        ));
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<()> {
        if let Some(select) = query
            .body
            .as_select()
            .filter(|select| std::ptr::from_ref(*select).addr() == self.last.0)
        {
            let is_alias = |name: &str| {
                select.projection.iter().any(|item| matches!(item, SelectItem::ExprWithAlias { alias, .. } if normalized(alias) == name))
            };
            let unselected: Vec<_> =
                self.last.1.drain(..).filter(|column| !is_alias(&column.name)).collect();
            qualify(&mut query.order_by, &unselected);
        }
        self.scopes.pop();
        if let Some((_, declared, visited)) = self.scopes.last_mut() {
            let own =
                declared.iter().find(|(address, _)| *address == std::ptr::from_ref(query).addr());
            visited.extend(own.map(|(_, alias)| (alias.clone(), query.clone())));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<()> {
        let mut found = Vec::new();
        if select.from.iter_mut().filter_map(|from| tables(from, &mut found).then_some(())).count()
            == 0
        {
            return ControlFlow::Continue(());
        }
        self.seen += 1;
        if self.seen <= self.skip {
            return ControlFlow::Continue(());
        }
        let Some(columns) = self.columns.take() else {
            for (at, table) in found.iter_mut().enumerate() {
                if let TableFactor::Derived { alias: alias @ None, .. } = table {
                    *alias = Some(ast::TableAlias {
                        explicit: true,
                        name: quoted(&format!("table {at}")),
                        columns: Vec::new(),
                        at: None,
                    });
                }
            }
            self.probes = found.iter().map(|table| self.probe(table)).collect();
            return ControlFlow::Break(());
        };
        let mut rewritten = select.clone();
        match rewrite(&mut rewritten, columns) {
            Some(shared) => {
                (*select, self.last, self.seen) =
                    (rewritten, (std::ptr::from_ref(select).addr(), shared), self.seen - 1)
            }
            // The binder says what is wrong.
            None => self.skip += 1,
        }
        ControlFlow::Continue(())
    }
}

/// Returns the shared columns that a bare name can mean.
fn rewrite(select: &mut ast::Select, columns: Vec<Vec<Visible>>) -> Option<Vec<Visible>> {
    let mut columns = columns.into_iter();
    let all = select
        .from
        .iter_mut()
        .map(|from| joined(from, &mut columns))
        .collect::<Option<Vec<_>>>()?
        .concat();
    let shared = unambiguous(&all);
    let mut items = Vec::new();
    for item in std::mem::take(&mut select.projection) {
        let named = |column: &Visible| SelectItem::ExprWithAlias {
            expr: column.value.clone(),
            alias: quoted(&column.name),
        };
        match &item {
            SelectItem::Wildcard(options) => {
                let replaced = |name: &str| {
                    options
                        .opt_replace
                        .iter()
                        .flat_map(|all| &all.items)
                        .find(|item| normalized(&item.column_name) == name)
                };
                let mut left_out: Vec<_> = options
                    .opt_except
                    .iter()
                    .flat_map(|except| {
                        [&except.first_element].into_iter().chain(&except.additional_elements)
                    })
                    .collect();
                left_out.extend(
                    options
                        .opt_exclude
                        .iter()
                        .flat_map(|exclude| match exclude {
                            ast::ExcludeSelectItem::Single(name) => std::slice::from_ref(name),
                            ast::ExcludeSelectItem::Multiple(names) => names,
                        })
                        .filter_map(|name| name.0.last()?.as_ident()),
                );
                for column in all
                    .iter()
                    .filter(|column| left_out.iter().all(|name| normalized(name) != column.name))
                {
                    items.push(match replaced(&column.name) {
                        Some(item) => {
                            named(&Visible { value: item.expr.clone(), ..column.clone() })
                        }
                        None if matches!(column.value, Expr::CompoundIdentifier(_)) => {
                            SelectItem::UnnamedExpr(column.value.clone())
                        }
                        None => named(column),
                    });
                }
            }
            SelectItem::UnnamedExpr(Expr::Identifier(name)) => {
                let computed = shared.iter().find(|column| {
                    column.name == normalized(name)
                        && !matches!(column.value, Expr::CompoundIdentifier(_))
                });
                items.push(computed.map_or(item.clone(), named));
            }
            _ => items.push(item),
        }
    }
    let from = std::mem::take(&mut select.from);
    select.projection = items;
    qualify(select, &shared);
    select.from = from;
    Some(shared)
}

fn unambiguous(columns: &[Visible]) -> Vec<Visible> {
    columns
        .iter()
        .filter(|column| {
            column.shared && columns.iter().filter(|other| other.name == column.name).count() == 1
        })
        .cloned()
        .collect()
}

/// Rewrites the joins of a FROM item, and returns its columns.
fn joined(
    from: &mut ast::TableWithJoins,
    tables: &mut impl Iterator<Item = Vec<Visible>>,
) -> Option<Vec<Visible>> {
    let mut columns_of = |factor: &mut TableFactor| match factor {
        TableFactor::NestedJoin { table_with_joins, alias: None } => {
            joined(table_with_joins, tables)
        }
        _ => tables.next(),
    };
    let mut left = columns_of(&mut from.relation)?;
    for join in &mut from.joins {
        use JoinOperator as J;
        let mut right = columns_of(&mut join.relation)?;
        let kind = join.join_operator.clone();
        let names: Vec<_> = match constraint(&mut join.join_operator) {
            Some(JoinConstraint::Using(names)) => names
                .iter()
                .map(|name| Some(normalized(name.0.last()?.as_ident()?)))
                .collect::<Option<_>>()?,
            Some(JoinConstraint::Natural) => right
                .iter()
                .map(|column| column.name.clone())
                .filter(|name| left.iter().any(|it| it.name == *name))
                .collect(),
            Some(JoinConstraint::On(test)) => {
                qualify(test, &unambiguous(&[&left[..], &right].concat()));
                Vec::new()
            }
            _ => Vec::new(),
        };
        let whole_right = right.clone();
        let mut test = Expr::value(ast::Value::Boolean(true));
        for name in &names {
            let only = |side: &[Visible]| {
                itertools::Itertools::exactly_one(
                    (0..side.len()).filter(|&at| side[at].name == *name),
                )
                .ok()
            };
            let at = only(&left)?;
            let partner = right.remove(only(&right)?).value;
            let binary = |left, op, right| Expr::BinaryOp {
                left: Box::new(left),
                op,
                right: Box::new(right),
            };
            test = binary(
                test,
                ast::BinaryOperator::And,
                binary(left[at].value.clone(), ast::BinaryOperator::Eq, partner.clone()),
            );
            left[at].shared = true;
            match kind {
                J::Right(_) | J::RightOuter(_) => left[at].value = partner,
                J::FullOuter(_) => left[at].value = coalesce(left[at].value.clone(), partner)?,
                _ => {}
            }
        }
        if let Some(on @ (JoinConstraint::Using(_) | JoinConstraint::Natural)) =
            constraint(&mut join.join_operator)
        {
            *on = JoinConstraint::On(test);
        }
        match kind {
            J::LeftSemi(_) | J::LeftAnti(_) => {}
            J::RightSemi(_) | J::RightAnti(_) => left = whole_right,
            _ => left.append(&mut right),
        }
    }
    Some(left)
}

fn coalesce(a: Expr, b: Expr) -> Option<Expr> {
    let mut call =
        Parser::new(&GenericDialect).try_with_sql("coalesce(a, b)").ok()?.parse_expr().ok()?;
    qualify(
        &mut call,
        &[("a", a), ("b", b)].map(|(name, value)| Visible {
            name: name.to_owned(),
            value,
            shared: true,
        }),
    );
    Some(call)
}

/// Replaces the bare names of shared columns, except in subqueries, where they may mean others.
fn qualify(syntax: &mut impl VisitMut, shared: &[Visible]) {
    struct Qualifier<'s>(&'s [Visible], usize);

    impl VisitorMut for Qualifier<'_> {
        type Break = ();

        fn pre_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<()> {
            self.1 += 1;
            ControlFlow::Continue(())
        }

        fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<()> {
            self.1 -= 1;
            ControlFlow::Continue(())
        }

        fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
            if let (Expr::Identifier(name), 0) = (&*expr, self.1)
                && let Some(column) = self.0.iter().find(|column| column.name == normalized(name))
            {
                *expr = column.value.clone();
            }
            ControlFlow::Continue(())
        }
    }
    _ = syntax.visit(&mut Qualifier(shared, 0));
}
