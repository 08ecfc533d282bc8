//! Join hints, as in `a JOIN [shuffle, merge] b`. DataFusion's parser does not know them and its binder
//! would drop them, so each is taken from the tokens and rides through as a join that changes no row.

use std::ops::ControlFlow;

use datafusion::common::Result;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::ast::{SetExpr, Spanned, TableFactor, TableWithJoins, VisitorMut};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};
use weir_lowering::import::{HINT_MARK, planning_error};
use weir_sql::parse_hint;

use super::using::template;
use super::visit;

/// Each hint's place and words.
pub(crate) struct Hints(Vec<(Location, String)>);

impl Hints {
    /// Takes the hints out of the tokens.
    pub fn take(tokens: &mut Vec<TokenWithSpan>) -> Result<Self> {
        let mut hints = Vec::<(Location, String)>::new();
        let mut after_join = false;
        let mut open = false;
        tokens.retain(|next| {
            match (&next.token, hints.last_mut().filter(|_| open)) {
                (Token::Whitespace(_), _) => return true,
                (Token::RBracket, Some(_)) => open = false,
                (Token::Comma, Some(_)) => {}
                (word, Some((_, words))) => *words += &format!(" {word}").to_lowercase(),
                (Token::LBracket, None) if after_join => {
                    hints.push((next.span.start, String::new()));
                    open = true;
                    after_join = false;
                }
                (other, None) => {
                    after_join =
                        matches!(other, Token::Word(word) if word.keyword == Keyword::JOIN);
                    return true;
                }
            }
            false
        });
        hints
            .iter()
            .try_for_each(|(_, words)| parse_hint(words).map(drop))
            .map_err(planning_error)?;
        Ok(Self(hints))
    }

    /// Gives each hint to the first joined table that starts after it.
    pub fn attach(self, statement: &mut Statement) {
        if self.0.is_empty() {
            return;
        }
        let mut starts = Vec::new();
        _ = visit(
            statement,
            &mut Joined(|table: &mut TableFactor| starts.push(table.span().start)),
        );
        let owner = |place: &Location| starts.iter().filter(|start| *start >= place).min().copied();
        let owners: Vec<_> = self.0.iter().map(|(place, words)| (owner(place), words)).collect();
        let mut in_turn = starts.iter().copied();
        let mark = |table: &mut TableFactor| {
            let start = in_turn.next();
            if let Some((_, words)) = owners.iter().find(|(owner, _)| *owner == start)
                && let SetExpr::Select(mut select) = *template(&format!(
                    "SELECT 1 FROM t LEFT SEMI JOIN (SELECT 1) \"{HINT_MARK}{words}\" ON true"
                ))
                .body
            {
                let table_with_joins =
                    Box::new(TableWithJoins { relation: table.clone(), ..select.from.remove(0) });
                *table = TableFactor::NestedJoin { table_with_joins, alias: None };
            }
        };
        _ = visit(statement, &mut Joined(mark));
    }
}

/// Shows the table to the right of each JOIN, inner ones first.
struct Joined<F>(F);

impl<F: FnMut(&mut TableFactor)> VisitorMut for Joined<F> {
    type Break = ();

    fn post_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<()> {
        select
            .from
            .iter_mut()
            .flat_map(|from| &mut from.joins)
            .for_each(|join| self.0(&mut join.relation));
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::NestedJoin { table_with_joins, .. } = table {
            table_with_joins.joins.iter_mut().for_each(|join| self.0(&mut join.relation));
        }
        ControlFlow::Continue(())
    }
}
