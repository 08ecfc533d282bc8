//! Weir's own tables: immutable Parquet files, and a SQLite catalog that says which make up each table.
//! `docs/tables.md` describes the format.
//!
//! It is a part of `weir-executor`, and has no stable interface of its own.

#![allow(missing_docs, reason = "only Weir's own crates use its items")]

mod catalog;
mod colocate;
mod combine;
mod compact;
mod definition;
mod deletion;
mod dynamic;
mod files;
mod folder;
mod garbage;
mod handle;
mod overflow;
mod partition;
mod profile;
mod run;
mod run_file;
mod source;
mod store;
mod stored_type;
mod table;
mod tablets;
mod transaction;
mod write;

pub use self::catalog::{read_schema, written_schema};
pub use self::colocate::{check_group, check_like, group_layout, groups};
pub use self::definition::{
    Column, Definition, Dialect, ForeignKey, MAX_BUCKETS, Partitioning, View,
};
pub use self::deletion::Deletion;
pub use self::dynamic::Schedule;
pub use self::folder::Pin;
pub use self::handle::Handle;
pub use self::partition::{Edge, Partition, Unit, add_partition};
pub use self::run::Run;
pub use self::store::Store;
pub use self::stored_type::column_type;
pub use self::table::{Draft, Snapshot, StoredTable};
pub use self::transaction::Transaction;
pub use self::write::{BadRow, Writer};
