//! Gives Weir's binder DataFusion's types and functions, with PostgreSQL's meaning where they differ.
//!
//! A statement for the binder travels as a leaf of DataFusion's plan, a [`SqlQuery`]. So whatever
//! takes a DataFusion plan, such as INSERT, COPY or a view, takes one too.

mod aggregate;
mod cast;
mod catalog;
mod engine;
mod error;
mod lambda;
mod operator;
mod query;
mod scalar;
mod types;

pub use self::engine::sql_type;
pub use self::error::planning_error;
pub use self::query::{Resolved, SqlQuery, Target, is_about_a_name, sql_query};
pub use self::types::in_sql_terms;
