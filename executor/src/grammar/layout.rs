//! The clauses on partitions, buckets and properties, which CREATE and ALTER share.

use weir_sql::sqlparser::parser::Parser;
use weir_sql::sqlparser::tokenizer::Token;
use weir_storage::Unit;

use super::command::{Distribution, Properties, Range};
use super::words::{Parsed, Words, refusal};

fn unit(word: &str) -> Parsed<Unit> {
    Unit::parse(word).or_else(|error| refusal(error.message()))
}

fn only<T>(mut items: Vec<T>) -> Parsed<T> {
    items
        .pop()
        .filter(|_| items.is_empty())
        .map_or_else(|| refusal("a table is partitioned by one column"), Ok)
}

pub(super) fn properties(parser: &mut Parser) -> Parsed<Properties> {
    parser.list(|parser| {
        let mut name = parser.text()?;
        while parser.consume_token(&Token::Period) {
            name = format!("{name}.{}", parser.text()?);
        }
        parser.expect_token(&Token::Eq)?;
        Ok((name, parser.text()?))
    })
}

/// What follows `DISTRIBUTED BY`.
pub(super) fn distribution(parser: &mut Parser) -> Parsed<Distribution> {
    let columns = if parser.eat("RANDOM") {
        Vec::new()
    } else {
        parser.need("HASH").and_then(|()| parser.list(Words::name))?
    };
    let buckets = parser.eat("BUCKETS").then(|| parser.parse_literal_uint()).transpose()?;
    Ok(Distribution { columns, buckets: buckets.map(|count| count as usize) })
}

fn end(parser: &mut Parser, open: &str) -> Parsed<Option<String>> {
    let value = |parser: &mut Parser| (!parser.eat(open)).then(|| parser.text()).transpose();
    if parser.at(Token::LParen) { only(parser.list(value)?) } else { value(parser) }
}

/// What follows the word `PARTITION`.
pub(super) fn named_range(parser: &mut Parser) -> Parsed<Range> {
    let name = parser.name()?;
    parser.need("VALUES")?;
    if parser.eat("LESS THAN") {
        return Ok(Range::Below { name, high: end(parser, "MAXVALUE")? });
    } else if !parser.consume_token(&Token::LBracket) {
        return parser.fail("LESS THAN (value) or [(low), (high))");
    }
    let low = end(parser, "MINVALUE")?;
    parser.expect_token(&Token::Comma)?;
    let high = end(parser, "MAXVALUE")?;
    parser.expect_token(&Token::RParen).map(|_| Range::Between { name, low, high })
}

/// `START (a) END (b) EVERY (INTERVAL n UNIT)`, or `EVERY (n)` for numbers.
pub(super) fn series(parser: &mut Parser) -> Parsed<Range> {
    let mut value = |word| parser.need(word).and_then(|()| only(parser.list(Words::text)?));
    let start = value("START")?;
    let end = value("END")?;
    parser.need("EVERY")?;
    let (count, unit) = only(parser.list(|parser| {
        let timed = parser.eat("INTERVAL");
        let count = parser
            .text()?
            .parse()
            .ok()
            .filter(|count| *count > 0)
            .map_or_else(|| refusal("EVERY takes a whole number above 0"), Ok)?;
        Ok((count, timed.then(|| unit(&parser.text()?)).transpose()?))
    })?)?;
    Ok(Range::Every { start, end, count, unit })
}

/// A column, and the unit that it is cut to.
type PartitionKey = (String, Option<Unit>);

/// What follows `PARTITION BY`, with the ranges listed.
pub(super) fn partitioning(parser: &mut Parser) -> Parsed<(PartitionKey, Vec<Range>)> {
    if parser.eat("date_trunc") {
        parser.expect_token(&Token::LParen)?;
        let unit = unit(&parser.text()?)?;
        parser.expect_token(&Token::Comma)?;
        let column = parser.name()?;
        return parser.expect_token(&Token::RParen).map(|_| ((column, Some(unit)), Vec::new()));
    } else if !parser.eat("RANGE") {
        return parser.fail("RANGE (column) or date_trunc('unit', column)");
    }
    let column = only(parser.list(Words::name)?)?;
    let range = |parser: &mut Parser| {
        if parser.eat("PARTITION") { named_range(parser) } else { series(parser) }
    };
    Ok(((column, None), if parser.at(Token::LParen) { parser.list(range)? } else { Vec::new() }))
}
