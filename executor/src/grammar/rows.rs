//! The statements that have a query: SELECT, INSERT, UPDATE, DELETE, views, EXPLAIN, COPY and PREPARE.

use weir_sql::sqlparser::ast;
use weir_sql::sqlparser::ast::{
    Expr, FromTable, SetExpr, TableFactor, TableObject, UpdateTableFromKind,
};

use weir_sql::sqlparser::keywords::Keyword;
use weir_sql::sqlparser::parser::Parser;
use weir_sql::sqlparser::tokenizer::{Location, Token};

use super::statement::{Create, Insert, Statement};
use super::words::{Parsed, Words, normalized, refusal};

/// The byte of a text at a place.
fn offset(sql: &str, Location { line, column }: Location) -> usize {
    let start: usize =
        sql.split_inclusive('\n').take(line.saturating_sub(1) as usize).map(str::len).sum();
    let found =
        sql[start..].char_indices().nth(column.saturating_sub(1) as usize).filter(|_| line > 0);
    found.map_or(sql.len(), |(at, _)| start + at)
}

/// A statement that makes a table or view from a query: up to and with its AS, and the query.
#[cfg(feature = "storage")]
pub(crate) fn split_at_query(sql: &str) -> Option<(&str, &str)> {
    let mut parser =
        Parser::new(&weir_sql::sqlparser::dialect::GenericDialect).try_with_sql(sql).ok()?;
    pass_to_as(&mut parser).then(|| sql.split_at(offset(sql, parser.next_token().span.end)))
}

/// Passes the tokens before the first AS outside parentheses. False if there is none.
fn pass_to_as(parser: &mut Parser) -> bool {
    let mut depth = 0;
    while !parser.at(Token::EOF) && (depth > 0 || keyword(parser, 0) != Keyword::AS) {
        depth += i32::from(parser.at(Token::LParen)) - i32::from(parser.at(Token::RParen));
        parser.advance_token();
    }
    !parser.at(Token::EOF)
}

fn keyword(parser: &Parser, ahead: usize) -> Keyword {
    if let Token::Word(word) = &parser.peek_nth_token_ref(ahead).token {
        word.keyword
    } else {
        Keyword::NoKeyword
    }
}

/// The first word after CREATE that is no modifier.
fn made(parser: &Parser) -> Keyword {
    use Keyword::{ALTER, MATERIALIZED, OR, REPLACE, SECURE, TEMP, TEMPORARY};
    let mut words = (1..).map(|ahead| keyword(parser, ahead));
    words
        .find(|word| {
            !matches!(word, OR | REPLACE | ALTER | TEMP | TEMPORARY | SECURE | MATERIALIZED)
        })
        .unwrap_or(Keyword::NoKeyword)
}

fn at_query(parser: &Parser) -> bool {
    let parentheses =
        (0..).take_while(|ahead| parser.peek_nth_token_ref(*ahead).token == Token::LParen).count();
    matches!(
        keyword(parser, parentheses),
        Keyword::SELECT | Keyword::WITH | Keyword::VALUES | Keyword::FROM | Keyword::TABLE
    )
}

/// Refuses the first of these clauses that is there.
fn refuse<const N: usize>(clauses: [(bool, &str); N]) -> Parsed<()> {
    weir_sql::unsupported(clauses).or_else(refusal)
}

/// None if the statement is DataFusion's.
pub(super) fn statement(parser: &mut Parser, sql: &str) -> Parsed<Option<Statement>> {
    let here = |parser: &Parser| offset(sql, parser.peek_token_ref().span.start);

    Ok(Some(match keyword(parser, 0) {
        _ if at_query(parser) => query(parser.parse_query()?)?,
        Keyword::INSERT | Keyword::UPDATE | Keyword::DELETE => {
            return write(parser.parse_statement()?);
        }

        Keyword::CREATE if made(parser) == Keyword::VIEW => match parser.parse_statement()? {
            ast::Statement::CreateView(written) => view(written)?,
            _ => return Ok(None),
        },
        Keyword::CREATE if made(parser) == Keyword::TABLE => {
            if !pass_to_as(parser) {
                return Ok(None);
            }
            let prefix = sql[..here(parser)].to_owned();
            parser.advance_token();
            Statement::CreateAs { prefix, query: parser.parse_query()? }
        }
        Keyword::EXPLAIN | Keyword::DESCRIBE | Keyword::DESC => {
            parser.advance_token();
            let starts = |parser: &Parser| {
                at_query(parser) || matches!(keyword(parser, 0), Keyword::INSERT | Keyword::COPY)
            };
            if !starts(parser) && parser.consume_token(&Token::LParen) {
                while !parser.consume_token(&Token::RParen) && !parser.at(Token::EOF) {
                    parser.advance_token();
                }
            }
            while parser.eat("ANALYZE") || parser.eat("VERBOSE") {}
            if parser.eat("FORMAT") {
                parser.advance_token();
            }
            let prefix = sql[..here(parser)].to_owned();
            let inner = if starts(parser) { statement(parser, sql)? } else { None };
            let Some(
                inner @ (Statement::Query(_) | Statement::Insert(_) | Statement::CopyTo { .. }),
            ) = inner
            else {
                return Ok(None);
            };
            Statement::Explain { prefix, inner: Box::new(inner) }
        }
        Keyword::COPY if parser.peek_nth_token_ref(1).token == Token::LParen => {
            parser.need("COPY")?;
            parser.expect_token(&Token::LParen)?;
            let query = parser.parse_query()?;
            parser.expect_token(&Token::RParen)?;
            let rest = sql[here(parser)..].to_owned();
            while !parser.at(Token::EOF) {
                parser.advance_token();
            }
            Statement::CopyTo { query, rest }
        }
        Keyword::PREPARE => {
            parser.need("PREPARE")?;
            let name = parser.name()?;
            let has_types = parser.at(Token::LParen);
            let types = if has_types { parser.list(Parser::parse_data_type)? } else { Vec::new() };
            parser.need("AS")?;
            let text = sql[here(parser)..].to_owned();
            match statement(parser, sql)? {
                Some(
                    inner @ (Statement::Query(_) | Statement::Insert(_) | Statement::Change(..)),
                ) => Statement::Prepare { name, types, text, inner: Box::new(inner) },
                _ => return refusal("PREPARE takes a query, INSERT, UPDATE or DELETE"),
            }
        }
        Keyword::EXECUTE => {
            parser.need("EXECUTE")?;
            let name = parser.name()?;
            let has_arguments = parser.at(Token::LParen);
            let arguments =
                if has_arguments { parser.list(Parser::parse_expr)? } else { Vec::new() };
            Statement::Execute { name, arguments }
        }
        Keyword::DEALLOCATE => {
            parser.need("DEALLOCATE")?;
            _ = parser.eat("PREPARE");
            Statement::Deallocate(parser.name()?)
        }
        _ => return Ok(None),
    }))
}

/// `SELECT .. INTO t` is `CREATE TABLE t AS SELECT ..`.
fn query(mut query: Box<ast::Query>) -> Parsed<Statement> {
    // The CTEs before an INSERT are those of its query.
    if let SetExpr::Insert(ast::Statement::Insert(written)) = &*query.body
        && let Some(source) = written.source.clone()
    {
        let written = written.clone();
        *query.body = SetExpr::Query(source);
        let insert = insert(ast::Insert { source: Some(query), ..written })?;
        return Ok(Statement::Insert(Box::new(insert)));
    }
    if let SetExpr::Update(written) | SetExpr::Delete(written) = &*query.body
        && let Some(Statement::Change(name, partitions, mut change)) = write(written.clone())?
    {
        let has_more = query.order_by.is_some()
            || query.limit_clause.is_some()
            || query.fetch.is_some()
            || !query.pipe_operators.is_empty()
            || !query.locks.is_empty();
        refuse([(has_more, "a query's clause after UPDATE or DELETE")])?;
        change.with = query.with;
        return Ok(Statement::Change(name, partitions, change));
    }
    let into =
        if let SetExpr::Select(select) = &mut *query.body { select.into.take() } else { None };
    let Some(ast::SelectInto { temporary, unlogged, table: _, targets }) = into else {
        return Ok(Statement::Query(query));
    };
    refuse([(temporary, "TEMPORARY"), (unlogged, "UNLOGGED")])?;
    let name = match &targets[..] {
        [Expr::Identifier(name)] => vec![name.clone()],
        [Expr::CompoundIdentifier(parts)] => parts.clone(),
        _ => return refusal("INTO takes the name of one table"),
    };
    let table = Create {
        name: name.into(),
        or_replace: false,
        if_absent: false,
        columns: Vec::new(),
        query: Some(query),
    };
    Ok(Statement::Into(Box::new(table)))
}

fn view(written: ast::CreateView) -> Parsed<Statement> {
    let ast::CreateView {
        or_alter,
        or_replace,
        materialized,
        secure,
        name,
        name_before_not_exists: _,
        columns,
        query,
        options,
        cluster_by,
        comment,
        with_no_schema_binding,
        if_not_exists,
        temporary,
        copy_grants,
        to,
        params,
    } = written;
    let is_described = |ast::ViewColumnDef { name: _, data_type, options }: &ast::ViewColumnDef| {
        data_type.is_some() || options.is_some()
    };
    refuse([
        (temporary, "TEMPORARY"),
        (or_alter, "OR ALTER"),
        (
            materialized || secure || copy_grants || with_no_schema_binding || params.is_some(),
            "this kind of view",
        ),
        (
            options != ast::CreateTableOptions::None
                || comment.is_some()
                || to.is_some()
                || !cluster_by.is_empty(),
            "an option of a view",
        ),
        (columns.iter().any(is_described), "a type or option of a view's column"),
    ])?;
    let names = columns.iter().map(|column| normalized(&column.name)).collect();
    Ok(Statement::CreateView(
        Box::new(Create {
            name,
            or_replace,
            if_absent: if_not_exists,
            columns: Vec::new(),
            query: Some(query),
        }),
        names,
    ))
}

fn write(statement: ast::Statement) -> Parsed<Option<Statement>> {
    let change = match statement {
        ast::Statement::Insert(written) => {
            return insert(written).map(|insert| Some(Statement::Insert(Box::new(insert))));
        }
        ast::Statement::Update(written) => update(written)?,
        ast::Statement::Delete(written) => delete(written)?,
        _ => return Ok(None),
    };
    match &change.table {
        TableFactor::Table { name, partitions, .. } => Ok(Some(Statement::Change(
            name.clone(),
            partitions.iter().map(normalized).collect(),
            Box::new(change),
        ))),
        _ => refusal("only a table can be changed"),
    }
}

fn insert(written: ast::Insert) -> Parsed<Insert> {
    let ast::Insert {
        insert_token: _,
        optimizer_hints: _,
        or,
        ignore,
        into: _,
        table,
        table_alias,
        columns,
        by_name,
        overwrite,
        source,
        assignments,
        partitioned,
        after_columns,
        overriding,
        has_table_keyword: _,
        on,
        returning,
        output,
        replace_into,
        priority,
        insert_alias,
        settings,
        format_clause,
        multi_table_insert_type,
        multi_table_into_clauses,
        multi_table_when_clauses,
        multi_table_else_clause,
    } = written;
    let has_several = multi_table_insert_type.is_some()
        || !multi_table_into_clauses.is_empty()
        || !multi_table_when_clauses.is_empty()
        || multi_table_else_clause.is_some();
    refuse([
        (on.is_some(), "ON CONFLICT or ON DUPLICATE KEY"),
        (or.is_some() || ignore || replace_into, "INSERT with OR, IGNORE or REPLACE"),
        (table_alias.is_some() || insert_alias.is_some(), "an alias in INSERT"),
        (!assignments.is_empty(), "INSERT .. SET"),
        (overriding.is_some(), "OVERRIDING"),
        (returning.is_some() || output.is_some(), "RETURNING"),
        (priority.is_some(), "a priority of INSERT"),
        (settings.is_some() || format_clause.is_some(), "SETTINGS or FORMAT"),
        (has_several, "INSERT into several tables"),
    ])?;
    let TableObject::TableName(table) = table else {
        return refusal("INSERT takes the name of a table");
    };
    let column = |name: ast::ObjectName| match &name.0[..] {
        [ast::ObjectNamePart::Identifier(bare)] => Ok(bare.clone()),
        _ => refusal(format!("`{name}` is not the name of a column")),
    };
    // The parser keeps the columns apart if they come after the partitions.
    let columns = columns
        .into_iter()
        .map(column)
        .chain(after_columns.into_iter().map(Ok))
        .collect::<Parsed<_>>()?;
    let partition = |partition: Expr| match partition {
        Expr::Identifier(name) => Ok(normalized(&name)),
        other => refusal(format!("PARTITION takes the names of partitions, not `{other}`")),
    };
    let partitions = partitioned.into_iter().flatten().map(partition).collect::<Parsed<_>>()?;
    Ok(Insert {
        table,
        overwrite,
        partitions,
        rows: weir_sql::Body::Insert { columns, by_name, source },
    })
}

fn update(written: ast::Update) -> Parsed<weir_sql::Change> {
    let ast::Update {
        update_token: _,
        optimizer_hints: _,
        table,
        on_cluster,
        assignments,
        from,
        selection,
        returning,
        output,
        or,
        order_by,
        limit,
        settings,
    } = written;
    refuse([
        (!table.joins.is_empty(), "a join before SET"),
        (on_cluster.is_some() || settings.is_some(), "ON CLUSTER or SETTINGS"),
        (returning.is_some() || output.is_some(), "RETURNING"),
        (or.is_some(), "a way to resolve conflicts in UPDATE"),
        (!order_by.is_empty(), "ORDER BY in UPDATE"),
        (limit.is_some(), "LIMIT in UPDATE"),
    ])?;
    let others = from.map_or(
        Vec::new(),
        |(UpdateTableFromKind::BeforeSet(others) | UpdateTableFromKind::AfterSet(others))| others,
    );
    Ok(weir_sql::Change { with: None, table: table.relation, assignments, others, selection })
}

fn delete(written: ast::Delete) -> Parsed<weir_sql::Change> {
    let ast::Delete {
        delete_token: _,
        optimizer_hints: _,
        tables,
        from,
        on_cluster,
        using,
        selection,
        returning,
        output,
        order_by,
        limit,
        settings,
    } = written;
    let (FromTable::WithFromKeyword(mut from) | FromTable::WithoutKeyword(mut from)) = from;
    refuse([
        (
            !tables.is_empty() || from.len() != 1 || !from[0].joins.is_empty(),
            "DELETE from several tables",
        ),
        (on_cluster.is_some() || settings.is_some(), "ON CLUSTER or SETTINGS"),
        (returning.is_some() || output.is_some(), "RETURNING"),
        (!order_by.is_empty(), "ORDER BY in DELETE"),
        (limit.is_some(), "LIMIT in DELETE"),
    ])?;
    Ok(weir_sql::Change {
        with: None,
        table: from.remove(0).relation,
        assignments: Vec::new(),
        others: using.unwrap_or_default(),
        selection,
    })
}
