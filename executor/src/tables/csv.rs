//! CSV files as people and spreadsheets save them. A file is read whole, so that every row has a say
//! in its columns' types.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::NaiveDate;
use csv::{ReaderBuilder, StringRecord, Trim};
use datafusion::arrow::array::{
    Array, ArrayRef, Date32Array, RecordBatch, StringViewArray, StringViewBuilder,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Date32Type, Field, Schema, SchemaRef, TimeUnit};
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;

use super::version::Version;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The rows looked at to find the separator and the header.
const PREVIEW: usize = 200;
const BATCH_ROWS: usize = 8192;
const MISSING: [&str; 5] = ["NA", "N/A", "#N/A", "NULL", "\\N"];
const DATE_FORMATS: [&str; 12] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%b-%Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
];

/// The rows of CSV files. Unlike a `MemTable`, it takes no INSERT, which would be lost.
#[derive(Debug)]
pub(super) struct CsvTable(pub MemTable);

#[async_trait]
impl TableProvider for CsvTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.0.scan(session, projection, filters, limit).await
    }
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = csv::Result<StringRecord>> + '_ {
    let reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    reader.into_records().filter_ok(|record| filled(record) > 0)
}

/// The number of cells up to the last that is not empty.
fn filled(record: &StringRecord) -> usize {
    record.iter().rev().position(|cell| !cell.is_empty()).map_or(0, |empty| record.len() - empty)
}

/// The separator that most rows agree with, and the number of title rows above the header.
fn dialect(text: &str) -> (u8, usize) {
    let trial = |separator| {
        let rows = records(text, separator).take(PREVIEW).flatten().collect_vec();
        let (width, agreeing) = rows
            .iter()
            .counts_by(StringRecord::len)
            .into_iter()
            .max_by_key(|&(width, count)| (count, width))?;
        let widest = rows.iter().filter(|row| row.len() == width).map(filled).max()?;
        let is_title = |row: &&StringRecord| {
            row.len() != width && filled(row) < widest || filled(row) == 1 && widest > 1
        };
        (width > 1)
            .then(|| ((agreeing, width), separator, rows.iter().take_while(is_title).count()))
    };
    let single = records(text, 0).take(PREVIEW).count();
    let best =
        SEPARATORS.into_iter().rev().filter_map(trial).filter(|((agreeing, _), _, titles)| {
            agreeing * 2 > single.saturating_sub(*titles) && *titles < *agreeing * 4
        });
    best.max_by_key(|(score, ..)| *score)
        .map_or((b',', 0), |(_, separator, titles)| (separator, titles))
}

pub(super) fn read(files: &[Version]) -> Result<CsvTable> {
    let (mut names, mut columns, mut decimal_comma) =
        (Vec::new(), Vec::<StringViewBuilder>::new(), false);
    for file in files {
        let text = std::io::read_to_string(file.open()?)
            .map_err(|error| file.error(format!("{error}; save it as UTF-8")))?;
        let text = text.trim_start_matches('\u{feff}');
        let (separator, titles) = dialect(text);
        decimal_comma |= separator == b';';
        let mut rows =
            records(text, separator).skip(titles).map(|row| row.map_err(|error| file.error(error)));
        let header = rows.next().ok_or_else(|| file.error("the file has no header row"))??;
        let name = |(at, name): (usize, &str)| {
            if name.is_empty() { format!("column{}", at + 1) } else { name.to_lowercase() }
        };
        let own = header.iter().take(filled(&header)).enumerate().map(name).collect_vec();
        if let Some(name) = own.iter().duplicates().next() {
            return Err(file.error(format!("the header has `{name}` twice")));
        } else if names.is_empty() {
            columns.resize_with(own.len(), StringViewBuilder::new);
            names = own;
        } else if names != own {
            return Err(
                file.error(format!("its header differs from that of {}", files[0].path.display()))
            );
        }
        for row in rows {
            let row = row?;
            if filled(&row) > names.len() || row.len() < names.len() {
                let line = row.position().map_or(0, csv::Position::line);
                return Err(file.error(format!(
                    "line {line} has {} cells, but the header has {}",
                    row.len(),
                    names.len()
                )));
            }
            columns.iter_mut().zip(&row).for_each(|(column, cell)| {
                column.append_option(Some(cell).filter(|cell| !cell.is_empty()))
            });
        }
    }
    let typed = |(column, name): (&mut StringViewBuilder, &String)| {
        typed(column.finish(), decimal_comma)
            .map_err(|problem| files[0].error(format!("in the column `{name}`, {problem}")))
    };
    let arrays: Vec<_> = columns.iter_mut().zip(&names).map(typed).try_collect()?;
    let schema = Arc::new(Schema::new(
        names
            .iter()
            .zip(&arrays)
            .map(|(name, array)| Field::new(name, array.data_type().clone(), true))
            .collect_vec(),
    ));
    let all = RecordBatch::try_new(schema.clone(), arrays)?;
    let batches = (0..all.num_rows())
        .step_by(BATCH_ROWS)
        .map(|start| all.slice(start, BATCH_ROWS.min(all.num_rows() - start)));
    Ok(CsvTable(MemTable::try_new(schema, vec![batches.collect()])?))
}

/// The column as the narrowest type that loses nothing of any cell.
fn typed(whole: StringViewArray, decimal_comma: bool) -> Result<ArrayRef, String> {
    // Among text, `NA` may be Namibia; among numbers or dates, it can only be a missing value.
    let present = |cell: &&str| !MISSING.iter().any(|marker| cell.eq_ignore_ascii_case(marker));
    let text = if whole.iter().flatten().all(|cell| present(&cell)) {
        whole.clone()
    } else {
        whole.iter().map(|cell| cell.filter(present)).collect()
    };
    let cells = || text.iter().flatten();
    let cast = |text: &StringViewArray, to| {
        cast_with_options(text, &to, &CastOptions { safe: false, ..Default::default() }).ok()
    };
    let Some(first) = cells().next() else { return Ok(Arc::new(whole)) };
    let converted = if cells()
        .all(|cell| cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false"))
    {
        cast(&text, DataType::Boolean)
    } else if let Some((plain, to)) = numbers(&text, decimal_comma)? {
        cast(&plain, to)
    } else if first.contains(':') {
        cast(&text, DataType::Timestamp(TimeUnit::Microsecond, None))
    } else {
        dates(&text)?
    };
    Ok(converted.unwrap_or_else(|| Arc::new(whole)))
}

/// The digits of a number with `point` as its decimal mark and perhaps groups of three, in plain form.
fn plain_number(cell: &str, point: char) -> Option<String> {
    let (sign, unsigned) = cell
        .strip_prefix(['-', '\u{2212}'])
        .map_or(("", cell.trim_start_matches('+')), |rest| ("-", rest));
    let (whole, fraction) = unsigned.split_once(point).unwrap_or((unsigned, ""));
    let mut groups =
        whole.split([if point == '.' { ',' } else { '.' }, ' ', '\u{a0}', '\u{202f}', '\'']);
    let (lead, digits) =
        (groups.next()?, |text: &str| text.bytes().all(|byte| byte.is_ascii_digit()));
    let grouped = lead.len() == whole.len()
        || (1..=3).contains(&lead.len())
            && lead != "0"
            && groups.all(|group| group.len() == 3 && digits(group));
    // A leading zero marks a code, such as a postcode.
    let number = grouped
        && digits(lead)
        && digits(fraction)
        && !(lead.len() > 1 && lead.starts_with('0'))
        && lead.len() + fraction.len() > 0;
    number.then(|| {
        format!(
            "{sign}{}{}{fraction}",
            whole.replace(|c: char| !c.is_ascii_digit(), ""),
            if fraction.is_empty() { "" } else { "." }
        )
    })
}

fn numbers(
    text: &StringViewArray,
    decimal_comma: bool,
) -> Result<Option<(StringViewArray, DataType)>, String> {
    let reading = |point| {
        text.iter()
            .map(|cell| cell.map_or(Some(None), |cell| plain_number(cell, point).map(Some)))
            .collect::<Option<StringViewArray>>()
    };
    let marked = |mark| text.iter().flatten().find(|cell| cell.contains(mark));
    let with_comma = (marked(',').is_some() || decimal_comma).then(|| reading(',')).flatten();
    let plain = match (reading('.'), with_comma) {
        (Some(point), Some(comma)) if point != comma => {
            let cell = marked(',').or(marked('.')).unwrap_or_default();
            return Err(format!(
                "the mark in `{cell}` may separate thousands or decimals; save the numbers without separators"
            ));
        }
        (Some(plain), _) | (None, Some(plain)) => plain,
        (None, None) => {
            let float = |cell: &str| {
                cell.parse::<f64>().is_ok()
                    && (cell.contains(char::is_alphabetic) || plain_number(cell, '.').is_some())
            };
            let cells = || text.iter().flatten();
            let floats = cells().all(float) && cells().any(|cell| cell.contains(char::is_numeric));
            return Ok(floats.then(|| (text.clone(), DataType::Float64)));
        }
    };
    let lengths = plain
        .iter()
        .flatten()
        .map(|cell| cell.trim_start_matches('-'))
        .map(|cell| cell.split_once('.').unwrap_or((cell, "")));
    let (whole, scale) = lengths.fold((0, 0), |(most, scale), (whole, fraction)| {
        (whole.len().max(most), fraction.len().max(scale))
    });
    let to = match (whole + scale, scale) {
        (..=18, 0) => DataType::Int64,
        (..=38, 0) => DataType::Decimal128(38, 0),
        (..=18, ..=9) => DataType::Decimal128(18, scale as i8),
        (_, 0) => return Ok(None),
        _ => DataType::Float64,
    };
    Ok(Some((plain, to)))
}

fn dates(text: &StringViewArray) -> Result<Option<ArrayRef>, String> {
    let reading = |format: &str| {
        let mut parsed = HashMap::new();
        let mut day = |cell| {
            *parsed.entry(cell).or_insert_with(|| {
                NaiveDate::parse_from_str(cell, format)
                    .ok()
                    .filter(|date| chrono::Datelike::year(date) >= 100)
            })
        };
        text.iter()
            .map(|cell| {
                cell.map_or(Some(None), |cell| {
                    day(cell).map(|date| Some(Date32Type::from_naive_date(date)))
                })
            })
            .collect::<Option<Date32Array>>()
    };
    match DATE_FORMATS.into_iter().filter_map(reading).dedup().collect_vec().as_slice() {
        [] => Ok(None),
        [only] => Ok(Some(Arc::new(only.clone()))),
        [one, other, ..] => {
            let cell = (0..text.len())
                .find(|&row| one.value(row) != other.value(row))
                .map_or("", |row| text.value(row));
            Err(format!(
                "`{cell}` may give the day or the month first; save the dates as YYYY-MM-DD"
            ))
        }
    }
}
