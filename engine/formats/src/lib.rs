//! Lists, reads, samples and writes Parquet and CSV files. It knows nothing of plans or stored tables.
//!
//! It is a part of `weir-executor`, and has no stable interface of its own.

#![allow(missing_docs, reason = "only Weir's own crates use its items")]

pub mod csv;
pub mod data_folder;
pub mod external;
pub mod file_columns;
pub mod listing;
pub mod parquet;
pub mod sample;
pub mod scratch;
pub mod sink;
pub mod version;
