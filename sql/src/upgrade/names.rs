//! Spells out the names that DataFusion's binder gives to columns, and those that it reads in ORDER BY.

use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{self, Expr, Ident, SelectItem, SetExpr, VisitMut, VisitorMut};

use crate::parse::Options;
use crate::print::{enclose, exact_text};

/// The names that DataFusion's binder gives the columns of a query, if it can bind that.
pub type ColumnNames<'f> = &'f mut dyn FnMut(&str) -> Option<Vec<String>>;

/// An alias within a call of one of these would put one aggregate into another.
const USUAL_AGGREGATES: [&str; 5] = ["avg", "count", "max", "min", "sum"];

pub(super) fn spell_out(query: &mut ast::Query, old_names: ColumnNames) {
    let ControlFlow::Continue(()) = query.visit(&mut Namer { old_names, scopes: Vec::new() });
}

struct Namer<'f> {
    old_names: ColumnNames<'f>,
    /// The WITH of each enclosing query.
    scopes: Vec<Option<ast::With>>,
}

/// The select whose names a query's columns have.
fn first_select(mut body: &mut SetExpr) -> Option<&mut ast::Select> {
    loop {
        match body {
            SetExpr::Select(select) => return Some(select),
            SetExpr::SetOperation { left, .. } => body = left,
            _ => return None,
        }
    }
}

/// Whether the binders name an item differently.
fn is_unnamed(item: &SelectItem) -> bool {
    matches!(item, SelectItem::UnnamedExpr(expr) if !matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_)))
}

fn is_wildcard(item: &SelectItem) -> bool {
    matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..))
}

impl Namer<'_> {
    /// The query with the CTEs that it can see.
    fn standing_alone(&self, query: &ast::Query) -> String {
        let around = |inner, with: &ast::With| format!("{} ({inner})", exact_text(with.clone()));
        self.scopes.iter().rev().flatten().fold(exact_text(query.clone()), around)
    }

    fn name_columns(&mut self, query: &mut ast::Query) -> Option<()> {
        first_select(&mut query.body).filter(|select| select.projection.iter().any(is_unnamed))?;
        let probe = self.standing_alone(query);
        let names = (self.old_names)(&probe)?;
        let items = &mut first_select(&mut query.body)?.projection;
        let count = items.len();
        let first_wildcard = items.iter().position(is_wildcard).unwrap_or(count);
        let last_wildcard = items.iter().rposition(is_wildcard).unwrap_or(count);
        // `unnest` of a struct gives several columns.
        if first_wildcard == count && names.len() != count {
            return None;
        }
        for (at, item) in items.iter_mut().enumerate().filter(|(_, item)| is_unnamed(item)) {
            let name = match at {
                _ if at < first_wildcard => names.get(at),
                _ if at > last_wildcard => names.iter().nth_back(count - 1 - at),
                _ => None,
            };
            if let (SelectItem::UnnamedExpr(expr), Some(name)) = (&*item, name) {
                *item = SelectItem::ExprWithAlias {
                    expr: expr.clone(),
                    alias: Ident::with_quote('"', name),
                };
            }
        }
        Some(())
    }
}

impl VisitorMut for Namer<'_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Infallible> {
        self.name_columns(query);
        spell_out_sort_keys(query);
        self.scopes.push(query.with.clone());
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<Infallible> {
        self.scopes.pop();
        ControlFlow::Continue(())
    }
}

/// Within a sort key's expression, a name meant an alias before a column of FROM.
fn spell_out_sort_keys(query: &mut ast::Query) {
    let (Some(select), Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(keys), .. })) =
        (query.body.as_select(), &mut query.order_by)
    else {
        return;
    };
    for key in keys.iter_mut().filter(|key| !matches!(key.expr, Expr::Identifier(_))) {
        let ControlFlow::Continue(()) =
            key.expr.visit(&mut Aliases { items: &select.projection, hidden: Vec::new() });
    }
}

/// Replaces each alias by its expression.
struct Aliases<'s> {
    items: &'s [SelectItem],
    /// For each enclosing expression, whether the names in it mean columns of FROM.
    hidden: Vec<bool>,
}

impl Aliases<'_> {
    fn aliased(&self) -> impl Iterator<Item = (&Expr, &Ident)> {
        self.items.iter().filter_map(|item| match item {
            SelectItem::ExprWithAlias { expr, alias } => Some((expr, alias)),
            _ => None,
        })
    }
}

impl VisitorMut for Aliases<'_> {
    type Break = Infallible;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        let hides = match &*expr {
            Expr::Subquery(_)
            | Expr::Exists { .. }
            | Expr::In { target: ast::InTarget::Subquery(_), .. } => true,
            Expr::Function(call) => {
                USUAL_AGGREGATES.contains(&call.name.to_string().to_lowercase().as_str())
                    || self.aliased().any(|(item, _)| item == expr)
            }
            _ => false,
        };
        self.hidden.push(hides);
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        self.hidden.pop();
        let options = Options::default();
        if let (Expr::Identifier(name), false) = (&*expr, self.hidden.contains(&true))
            && let Some((item, _)) =
                self.aliased().find(|(_, alias)| options.name(alias) == options.name(name))
        {
            *expr = item.clone();
            enclose(expr);
        }
        ControlFlow::Continue(())
    }
}
