//! Tells the statements about stored tables from DataFusion's, and reads all but CREATE.

use weir_sql::sqlparser::parser::Parser;
use weir_sql::sqlparser::tokenizer::Token;

use super::command::{Change, Command, Load, Properties, Show};
use super::create::create;
use super::layout;
use super::words::{Parsed, Words, refusal};

/// None, with nothing taken, if the statement is DataFusion's.
pub(super) fn command(parser: &mut Parser) -> Parsed<Option<Command>> {
    let name = |parser: &mut Parser| parser.parse_object_name(false);
    for (start, or_replace) in [("CREATE", false), ("CREATE OR REPLACE", true)] {
        for (what, materialized) in [("TABLE", false), ("MATERIALIZED VIEW", true)] {
            if parser.eat(start) {
                if parser.eat(what) {
                    return create(parser, or_replace, materialized).map(Some);
                }
                start.split(' ').for_each(|_| parser.prev_token());
            }
        }
    }
    Ok(Some(if parser.eat("ALTER TABLE") {
        Command::Alter(name(parser)?, change(parser)?)
    } else if parser.eat("TRUNCATE TABLE") || parser.eat("TRUNCATE") {
        let table = name(parser)?;
        let some = parser.eat("PARTITION") || parser.eat("PARTITIONS");
        let partitions = match (some, parser.at(Token::LParen)) {
            (false, _) => Vec::new(),
            (true, true) if parser.peek_nth_token_ref(1).token != Token::RParen => {
                parser.list(Words::name)?
            }
            (true, _) => vec![parser.name()?],
        };
        Command::Truncate(table, partitions)
    } else if parser.eat("DROP MATERIALIZED VIEW") {
        Command::DropMaterialized { if_exists: parser.eat("IF EXISTS"), name: name(parser)? }
    } else if parser.eat("REFRESH MATERIALIZED VIEW") {
        let view = name(parser)?;
        _ = parser.eat("WITH SYNC MODE");
        Command::Refresh(view)
    } else if parser.eat("SHOW TABLES") {
        Command::Show(Show::Tables)
    } else if parser.eat("SHOW MATERIALIZED VIEWS") {
        Command::Show(Show::Views)
    } else if parser.eat("SHOW COLOCATE GROUP") || parser.eat("SHOW COLOCATE GROUPS") {
        Command::Show(Show::Groups)
    } else if parser.eat("SHOW PARTITIONS FROM") || parser.eat("SHOW PARTITIONS") {
        Command::Show(Show::Partitions(name(parser)?))
    } else if ["SHOW CREATE TABLE", "SHOW CREATE VIEW", "SHOW CREATE MATERIALIZED VIEW"]
        .iter()
        .any(|words| parser.eat(words))
    {
        Command::Show(Show::Create(name(parser)?))
    } else {
        let target = |parser: &mut Parser| {
            parser.need("COPY")?;
            let target = (
                name(parser)?,
                parser.at(Token::LParen).then(|| parser.list(Words::name)).transpose()?,
            );
            parser.need("FROM").map(|()| target)
        };
        let Some((table, columns)) = parser.maybe_parse(target)? else { return Ok(None) };
        let mut load = Load {
            table,
            columns: columns.unwrap_or_default(),
            path: parser.text()?,
            parquet: None,
            csv: Default::default(),
        };
        if parser.eat("WITH") || parser.at(Token::LParen) {
            parser.list(|parser| load.option(parser))?;
        }
        Command::Load(load)
    }))
}

fn change(parser: &mut Parser) -> Parsed<Change> {
    let properties = |parser: &mut Parser| {
        if parser.eat("PROPERTIES") || parser.at(Token::LParen) {
            layout::properties(parser)
        } else {
            Ok(Vec::new())
        }
    };
    let one = parser.eat("ADD PARTITION");
    Ok(if one || parser.eat("ADD PARTITIONS") {
        Change::AddPartitions {
            if_absent: parser.eat("IF NOT EXISTS"),
            range: if one { layout::named_range(parser)? } else { layout::series(parser)? },
            properties: properties(parser)?,
            distribution: parser
                .eat("DISTRIBUTED BY")
                .then(|| layout::distribution(parser))
                .transpose()?,
        }
        .with(properties(parser)?)
    } else if parser.eat("DROP PARTITION") {
        Change::DropPartition { if_exists: parser.eat("IF EXISTS"), name: parser.name()? }
    } else if parser.eat("RENAME TO") || parser.eat("RENAME") {
        Change::Rename(parser.parse_object_name(false)?)
    } else if parser.eat("SET") {
        Change::Set(layout::properties(parser)?)
    } else if parser.eat("DISTRIBUTED BY") {
        Change::Distribute(layout::distribution(parser)?, properties(parser)?)
    } else if parser.eat("COMPACT") {
        Change::Compact
    } else {
        return parser
            .fail("RENAME, ADD PARTITION, DROP PARTITION, SET, DISTRIBUTED BY or COMPACT");
    })
}

impl Change {
    /// A new partition's properties may come before or after its buckets.
    fn with(mut self, more: Properties) -> Self {
        if let Self::AddPartitions { properties, .. } = &mut self {
            properties.extend(more);
        }
        self
    }
}

impl Load {
    fn option(&mut self, parser: &mut Parser) -> Parsed<()> {
        let name = parser.name()?;
        _ = parser.consume_token(&Token::Eq);
        let value = if parser.at(Token::Comma) || parser.at(Token::RParen) {
            "true".to_owned()
        } else {
            parser.text()?
        };
        match (name.as_str(), value.to_lowercase().as_str(), value.as_bytes()) {
            ("format", format @ ("csv" | "parquet"), _) => self.parquet = Some(format == "parquet"),
            ("header", truth @ ("true" | "false"), _) => self.csv.header = Some(truth == "true"),
            ("delimiter" | "delim" | "sep", _, b"\\t") => self.csv.separator = Some(b'\t'),
            ("delimiter" | "delim" | "sep", _, &[separator]) => {
                self.csv.separator = Some(separator)
            }
            ("null", ..) => self.csv.null = value,
            _ => {
                return refusal(format!(
                    "COPY takes FORMAT csv|parquet, HEADER true|false, DELIMITER 'c' and NULL 'text', not {name} `{value}`"
                ));
            }
        }
        Ok(())
    }
}
