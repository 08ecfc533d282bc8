//! A rule's example that is SQL: some `CREATE TABLE` statements and a query. It needs no engine.

mod engine;

use foldhash::HashMap;
use sqlparser::ast::{self, ColumnOption, TableConstraint};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;
use weir_plan::sample::{SampleCatalog, SampleEvaluator, SampleTable};
use weir_plan::{Arena, Catalog as _, Cx, Design, Expr, Rel, Scan, Settings, Slot, Type};

use self::engine::SampleEngine;
use crate::build::Rows;
use crate::{
    Body, Catalog, Environment, Found, Options, Result, Statement, Table, TableName, refuse,
};

/// The statistics of a declared table are those of the fixed table `b` and its column `x`.
const ROWS: u64 = 10_000;
const DISTINCT_VALUES: u64 = 1_000;
const NULL_SHARE: f64 = 0.01;

/// The tables that an example declares, and its query.
pub struct SqlExample {
    /// The tables.
    pub tables: Vec<Declared>,
    query: Statement,
}

/// A table that an example declares.
#[derive(Clone, PartialEq)]
pub struct Declared {
    /// Its name in plans, which is at first the one that the query has for it.
    pub name: String,
    written: String,
    /// Its columns.
    pub columns: Vec<DeclaredColumn>,
    /// The positions of the columns of each PRIMARY KEY or UNIQUE.
    pub keys: Vec<Vec<usize>>,
}

/// A column of a declared table.
#[derive(Clone, PartialEq)]
#[allow(missing_docs, reason = "as in SQL")]
pub struct DeclaredColumn {
    pub name: String,
    pub written_type: String,
    pub ty: Type,
    pub not_null: bool,
}

type Declaration = (ast::Ident, Vec<ast::ColumnDef>, Vec<TableConstraint>);

fn declarations(parser: &mut Parser) -> Result<Vec<Declaration>, ParserError> {
    let mut all = Vec::new();
    while parser.parse_keywords(&[Keyword::CREATE, Keyword::TABLE]) {
        let name = parser.parse_identifier()?;
        let (columns, constraints) = parser.parse_columns()?;
        parser.expect_token(&Token::SemiColon)?;
        all.push((name, columns, constraints));
    }
    Ok(all)
}

impl Declared {
    fn new((name, columns, constraints): Declaration) -> Result<Self> {
        let (arena, settings, options) =
            (Arena::default(), Settings::default(), Options::default());
        let cx = Cx::new(&arena, &SampleEvaluator, &settings);
        let name = options.name(&name).into_owned();
        let mut table = Self { written: name.clone(), name, columns: Vec::new(), keys: Vec::new() };
        for (at, ast::ColumnDef { name, data_type, options: clauses }) in columns.iter().enumerate()
        {
            table.columns.push(DeclaredColumn {
                name: options.name(name).into_owned(),
                written_type: data_type.to_string(),
                ty: crate::bind_type(data_type, &SampleEngine(&cx), &options)?,
                not_null: false,
            });
            for clause in clauses {
                match &clause.option {
                    ColumnOption::Null => {}
                    ColumnOption::NotNull => table.columns[at].not_null = true,
                    ColumnOption::PrimaryKey(_) => table.add_key(vec![at], true),
                    ColumnOption::Unique(_) => table.add_key(vec![at], false),
                    other => return refuse!("an example's table cannot have `{other}`"),
                }
            }
        }
        for constraint in &constraints {
            match constraint {
                TableConstraint::PrimaryKey(key) => {
                    table.add_key(table.positions(&key.columns)?, true)
                }
                TableConstraint::Unique(key) => {
                    table.add_key(table.positions(&key.columns)?, false)
                }
                other => return refuse!("an example's table cannot have `{other}`"),
            }
        }
        Ok(table)
    }

    fn positions(&self, key: &[ast::IndexColumn]) -> Result<Vec<usize>> {
        let position = |column: &ast::IndexColumn| {
            let name = column.to_string().to_lowercase();
            let found = self.columns.iter().position(|it| it.name == name);
            found.map_or_else(|| refuse!("`{}` has no column `{name}`", self.name), Ok)
        };
        key.iter().map(position).collect()
    }

    fn add_key(&mut self, key: Vec<usize>, is_primary: bool) {
        key.iter().for_each(|at| self.columns[*at].not_null |= is_primary);
        self.keys.push(key);
    }

    fn sample(&self) -> SampleTable {
        let mut table = SampleTable::new(&self.name, ROWS);
        for (at, column) in self.columns.iter().enumerate() {
            let distinct = if self.keys.contains(&vec![at]) { ROWS } else { DISTINCT_VALUES };
            table = table.column(
                &column.name,
                column.ty,
                distinct,
                if column.not_null { 0.0 } else { NULL_SHARE },
            );
        }
        table
            .designed(Design { unique_keys: self.keys.clone(), ..Design::default() })
            .without_ranges()
    }
}

impl SqlExample {
    /// Reads an example, without the settings that it starts with.
    pub fn parse(text: &str) -> Result<Self> {
        let options = Options::default();
        let read = |parser: &mut Parser| Ok(Some((declarations(parser)?, parser.parse_query()?)));
        let Some(((tables, query), marks)) = crate::parse(text, &options, read)? else {
            return refuse!("it has no query");
        };
        Ok(Self {
            tables: tables.into_iter().map(Declared::new).collect::<Result<_>>()?,
            query: Statement::new(Body::Query(query), marks, &options)?,
        })
    }

    /// The tables that it declares, and the fixed ones of other names.
    pub fn catalog(&self) -> SampleCatalog {
        let mut catalog = SampleCatalog::default();
        // The fixed view `v` is of the fixed table `a`.
        if self.tables.iter().any(|table| ["a", "v"].contains(&table.name.as_str())) {
            catalog.0.retain(|table| weir_plan::TableFacts::name(table) != "v");
        }
        catalog.0.splice(..0, self.tables.iter().map(Declared::sample));
        catalog
    }

    /// The plan of its query, over its [`catalog`](Self::catalog).
    pub fn bind<'a>(&self, cx: &Cx<'a>, catalog: &'a SampleCatalog) -> Result<Rel<'a>> {
        let environment = Environment {
            cx,
            engine: &SampleEngine(cx),
            catalog: &Tables { cx, catalog, declared: &self.tables },
            options: &Options::default(),
            references: &self.query.tables.clone().into_iter().collect(),
            arguments: &HashMap::default(),
            target: &[],
        };
        Ok(crate::bind(&self.query, environment)?.plan)
    }
}

struct Tables<'a, 'c> {
    cx: &'c Cx<'a>,
    catalog: &'a SampleCatalog,
    declared: &'c [Declared],
}

impl<'a> Catalog<'a> for Tables<'a, '_> {
    fn table(&self, name: &TableName) -> Result<Found<'a, '_>> {
        let cx = self.cx;
        let written = name.parts.join(".");
        let name =
            self.declared.iter().find(|it| it.written == written).map_or(&written, |it| &it.name);
        let Some((table, types)) = self.catalog.table(name) else {
            return refuse!("there is no table `{written}`: declare it with CREATE TABLE");
        };
        let mut columns = Vec::new();
        let mut slots = Vec::new();
        for (index, ty) in types.into_iter().enumerate() {
            let own = table.0.column_name(index).unwrap_or_default();
            let col = cx.scanned_column(&format!("{name}.{own}"), ty, table, index);
            columns.push((own, col));
            slots.push(Slot { col, index: index as i64 });
        }
        let is_primary = |key: &&Vec<usize>| key.iter().all(|at| table.never_null(*at));
        let keys = table.design().unique_keys.iter().filter(is_primary);
        let keys = keys.map(|key| key.iter().map(|at| columns[*at].1).collect()).collect();
        let scan = cx.rel(Scan { table, cols: cx.list(&slots), partitions: None, buckets: None });
        Ok(Found::Table(Table { rows: Rows::new(scan), columns, keys }))
    }

    fn table_function(&self, _: &str, _: &[Expr<'a>]) -> Result<Option<Table<'a>>> {
        Ok(None)
    }

    fn changed_table(&self) -> Result<Table<'a>> {
        refuse!("an example changes no table")
    }

    fn default_value(&self, _: &mut Rows<'a>, _: usize) -> Result<Option<Expr<'a>>> {
        Ok(None)
    }
}
