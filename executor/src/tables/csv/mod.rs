//! CSV files as people and spreadsheets save them.

mod dialect;
mod file;
mod header;
mod infer;
mod load;
mod quotes;
mod spelling;
mod table;

pub(super) use header::common_header;
pub(super) use infer::read;
pub(crate) use load::{CsvLoad, CsvOptions};
pub(crate) use spelling::cast_rows;
pub(super) use table::CsvTable;
