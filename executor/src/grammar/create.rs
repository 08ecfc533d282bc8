//! `CREATE TABLE` and `CREATE MATERIALIZED VIEW`.

use weir_plan::Merge;
use weir_sql::sqlparser::ast;
use weir_sql::sqlparser::ast::{ColumnOption, DataType, Expr, TableConstraint};
use weir_sql::sqlparser::dialect::GenericDialect;
use weir_sql::sqlparser::parser::Parser;
use weir_sql::sqlparser::tokenizer::Token;
use weir_sql::{exact_text, quoted};
use weir_storage::{Column, Dialect};

use super::command::{Clauses, Command};
use super::layout;
use super::statement::Create;
use super::words::{Parsed, Words, normalized, refusal};

/// What follows the word `TABLE` or `VIEW`.
pub(super) fn create(parser: &mut Parser, or_replace: bool, materialized: bool) -> Parsed<Command> {
    let if_absent = parser.eat("IF NOT EXISTS");
    let name = parser.parse_object_name(false)?;
    let mut clauses = Clauses { materialized, ..Clauses::default() };
    let mut columns = Vec::new();
    if parser.at(Token::LParen) {
        columns.extend(parser.list(|parser| clauses.element(parser))?.into_iter().flatten());
    }
    while clauses.clause(parser)? {}
    let query = parser.eat("AS").then(|| parser.parse_query()).transpose()?;
    if query.is_none() && materialized
        || !clauses.names.is_empty() && (query.is_none() || !columns.is_empty())
    {
        return parser.fail(if materialized { "AS and a query" } else { "a type for each column" });
    }
    Ok(Command::Create(
        Box::new(Create { name, or_replace, if_absent, columns, query }),
        Box::new(clauses),
    ))
}

/// Whether a key says no more than Weir does: each statement checks it, and passes a row with a NULL.
fn is_plain(constraint: &TableConstraint) -> bool {
    let is_immediate = |given: &Option<ast::ConstraintCharacteristics>| {
        given.is_none_or(|ast::ConstraintCharacteristics { deferrable, initially, enforced }| {
            deferrable != Some(true)
                && initially != Some(ast::DeferrableInitial::Deferred)
                && enforced != Some(false)
        })
    };
    match constraint {
        TableConstraint::PrimaryKey(ast::PrimaryKeyConstraint { characteristics, .. })
        | TableConstraint::Unique(ast::UniqueConstraint { characteristics, .. }) => {
            is_immediate(characteristics)
        }
        TableConstraint::ForeignKey(key) => {
            let simple = ast::ConstraintReferenceMatchKind::Simple;
            is_immediate(&key.characteristics) && key.match_kind.is_none_or(|kind| kind == simple)
        }
        _ => false,
    }
}

/// Sets what a statement may say only once.
fn set_once<T>(place: &mut Option<T>, value: T, clause: &str) -> Parsed<()> {
    match place.replace(value) {
        Some(_) => refusal(format!("{clause} is given twice")),
        None => Ok(()),
    }
}

impl Clauses {
    /// A column or a constraint.
    fn element(&mut self, parser: &mut Parser) -> Parsed<Option<(ast::Ident, DataType)>> {
        // A column may be called `key` or `index`, which would start a constraint.
        let is_constraint = matches!(&parser.peek_token_ref().token, Token::Word(word) if word.quote_style.is_none()
            && ["constraint", "primary", "unique", "foreign", "check"].contains(&word.value.to_lowercase().as_str()));
        if is_constraint && let Some(constraint) = parser.parse_optional_table_constraint()? {
            return self.constraint(constraint, None).map(|()| None);
        }
        let name = parser.parse_identifier()?;
        if parser.at(Token::Comma) || parser.at(Token::RParen) {
            self.names.push(normalized(&name));
            return Ok(None);
        }
        let written = parser.parse_data_type()?;
        let own = normalized(&name);
        let mut column = Column {
            declared: Some(written.to_string()),
            dialect: Dialect::Weir,
            ..Column::default()
        };
        loop {
            if let Some(merge) = Merge::ALL.into_iter().find(|merge| parser.eat(merge.name())) {
                set_once(&mut column.merge, merge.name().to_owned(), "a column's function")?;
                continue;
            }
            if parser.eat("COMMENT") {
                column.comment = Some(parser.text()?);
                continue;
            }
            // A constraint's name is not kept.
            parser.eat("CONSTRAINT").then(|| parser.name()).transpose()?;
            match parser.parse_optional_column_option()? {
                None => break,
                Some(ColumnOption::Null) => {}
                Some(ColumnOption::NotNull) => self.not_null.push(own.clone()),
                Some(ColumnOption::Default(Expr::Identifier(text)))
                    if text.quote_style == Some('"') =>
                {
                    set_once(&mut column.default, quoted(&text.value, '\''), "DEFAULT")?;
                }
                Some(ColumnOption::Default(value)) => {
                    set_once(&mut column.default, exact_text(value), "DEFAULT")?
                }
                Some(ColumnOption::PrimaryKey(key)) => self.constraint(key.into(), Some(&own))?,
                Some(ColumnOption::Unique(key)) => self.constraint(key.into(), Some(&own))?,
                Some(ColumnOption::ForeignKey(key)) => self.constraint(key.into(), Some(&own))?,
                Some(other) => return refusal(format!("`{other}` is not supported")),
            }
        }
        self.columns.push(column);
        Ok(Some((name, written)))
    }

    fn constraint(&mut self, constraint: TableConstraint, on: Option<&String>) -> Parsed<()> {
        let name = |column: &ast::IndexColumn| match &column.column.expr {
            Expr::Identifier(name) => normalized(name),
            other => other.to_string(),
        };
        let columns = |listed: Vec<String>| on.map_or(listed, |own| vec![own.clone()]);
        let refuses = |action| {
            matches!(
                action,
                None | Some(ast::ReferentialAction::Restrict | ast::ReferentialAction::NoAction)
            )
        };
        match constraint {
            other if !is_plain(&other) => return refusal(format!("`{other}` is not supported")),
            TableConstraint::PrimaryKey(key) => {
                let key = columns(key.columns.iter().map(name).collect());
                self.not_null.extend(key.clone());
                self.unique_keys.insert(0, key);
            }
            TableConstraint::Unique(key)
                if key.nulls_distinct != ast::NullsDistinctOption::NotDistinct =>
            {
                self.unique_keys.push(columns(key.columns.iter().map(name).collect()));
            }
            TableConstraint::ForeignKey(key)
                if refuses(key.on_delete) && refuses(key.on_update) =>
            {
                let names = |names: &[ast::Ident]| names.iter().map(normalized).collect();
                self.foreign_keys.push((
                    columns(names(&key.columns)),
                    key.foreign_table,
                    names(&key.referred_columns),
                ));
            }
            other => return refusal(format!("`{other}` is not supported")),
        }
        Ok(())
    }

    /// Reads the next clause after the columns, if there is one.
    fn clause(&mut self, parser: &mut Parser) -> Parsed<bool> {
        let aggregate = parser.eat("AGGREGATE KEY");
        if aggregate || parser.eat("DUPLICATE KEY") || parser.eat("ORDER BY") {
            if !self.key.is_empty() {
                return refusal("a table has one sort key");
            }
            self.key = parser.list(Words::name)?;
            self.aggregate = aggregate;
            if self.key.is_empty() {
                return refusal("a key needs a column");
            }
        } else if parser.eat("PRIMARY KEY") || parser.eat("UNIQUE KEY") {
            return refusal(
                "for rows that replace others, use AGGREGATE KEY with REPLACE columns; for a key that is checked, put it among the columns",
            );
        } else if parser.eat("PARTITION BY") {
            let (by, ranges) = layout::partitioning(parser)?;
            set_once(&mut self.partition_by, by, "PARTITION BY")?;
            self.partitions = ranges;
        } else if parser.eat("DISTRIBUTED BY") {
            set_once(&mut self.distribution, layout::distribution(parser)?, "DISTRIBUTED BY")?;
        } else if parser.eat("PROPERTIES") {
            layout::properties(parser)?
                .into_iter()
                .try_for_each(|(name, value)| self.property(name, value))?;
        } else if parser.eat("COMMENT") {
            _ = parser.consume_token(&Token::Eq);
            self.comment = Some(parser.text()?);
        } else if parser.eat("ENGINE") {
            _ = parser.consume_token(&Token::Eq);
            parser.need("OLAP")?;
        } else {
            return Ok(self.materialized && parser.eat("REFRESH MANUAL"));
        }
        Ok(true)
    }

    /// Keys can also be given as StarRocks takes them: lists in a property, with `;` between.
    fn property(&mut self, name: String, value: String) -> Parsed<()> {
        let template: fn(&str) -> String = match name.to_lowercase().as_str() {
            "unique_constraints" => |key| format!("UNIQUE ({key})"),
            "foreign_key_constraints" => |key| format!("FOREIGN KEY {key}"),
            _ => {
                self.properties.push((name, value));
                return Ok(());
            }
        };
        for key in value.split(';').filter(|key| !key.trim().is_empty()) {
            let mut parser = Parser::new(&GenericDialect).try_with_sql(&template(key))?;
            self.element(&mut parser)?;
            parser.expect_token(&Token::EOF)?;
        }
        Ok(())
    }
}
