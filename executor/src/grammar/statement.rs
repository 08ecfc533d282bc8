//! The statements that have a query, with or without stored tables.

use weir_sql::sqlparser::ast;
use weir_sql::sqlparser::ast::ObjectName;

pub(crate) enum Statement {
    Query(Box<ast::Query>),
    /// `SELECT .. INTO`.
    Into(Box<Create>),
    /// `prefix` is the text before the query's AS.
    CreateAs {
        prefix: String,
        query: Box<ast::Query>,
    },
    /// With the names of its first columns.
    CreateView(Box<Create>, Vec<String>),
    Insert(Box<Insert>),
    /// An UPDATE or DELETE, with its table and the partitions that it names.
    Change(ObjectName, Vec<String>, Box<weir_sql::Change>),
    /// `prefix` is the text before the statement that is explained or described.
    Explain {
        prefix: String,
        inner: Box<Statement>,
    },
    /// `rest` is the text after the query.
    CopyTo {
        query: Box<ast::Query>,
        rest: String,
    },
    /// `text` is that of `inner`.
    Prepare {
        name: String,
        types: Vec<ast::DataType>,
        text: String,
        inner: Box<Statement>,
    },
    Execute {
        name: String,
        arguments: Vec<ast::Expr>,
    },
    Deallocate(String),
}

/// What all statements say that make a table or view.
pub(crate) struct Create {
    pub name: ObjectName,
    pub or_replace: bool,
    pub if_absent: bool,
    /// Each column's name and type, if they are declared.
    #[cfg_attr(
        not(feature = "storage"),
        expect(dead_code, reason = "only a stored table declares them")
    )]
    pub columns: Vec<(ast::Ident, ast::DataType)>,
    pub query: Option<Box<ast::Query>>,
}

pub(crate) struct Insert {
    pub table: ObjectName,
    pub overwrite: bool,
    pub partitions: Vec<String>,
    pub rows: weir_sql::Body,
}
