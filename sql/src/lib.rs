//! SQL text to a Weir plan, with PostgreSQL's meaning and DuckDB's analytic extensions.
//!
//! [`parse`] reads text, and [`bind`] resolves the names and types of a [`Statement`]. The binder knows
//! no table or function itself: it asks a [`Catalog`] and an [`Engine`].

mod bind;
pub mod build;
mod engine;
mod error;
pub mod example;
pub mod library;
mod parse;
mod print;
mod statement;
pub mod upgrade;

pub use sqlparser;

pub use self::bind::{Bound, Environment, MAX_PLAN_DEPTH, bind, bind_type, text_of};
pub use self::engine::*;
pub use self::error::{Error, Result, unsupported};
pub use self::parse::{MAX_PARENTHESES, MAX_STATEMENT_BYTES, Marks, Options, parse};
pub use self::print::{exact_text, quoted};
pub use self::statement::{
    Body, Change, MAX_EXPRESSION_DEPTH, MAX_SET_OPERATIONS, Statement, TableName, TargetColumn,
};
