//! CSV files as people and spreadsheets save them.

mod dialect;
mod file;
mod header;
mod infer;
mod load;
mod quotes;
mod spelling;
mod table;

pub use self::header::common_header;
pub use self::infer::read;
pub use self::load::{CsvLoad, CsvOptions};
pub use self::spelling::cast_rows;
pub use self::table::CsvTable;
