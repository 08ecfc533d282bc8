//! CSV files as people and spreadsheets save them.

mod dialect;
mod file;
mod infer;
mod load;
mod spelling;

pub(super) use infer::{CsvTable, read};
pub(crate) use load::{CsvLoad, CsvOptions};
pub(crate) use spelling::cast_rows;
