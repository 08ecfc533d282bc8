//! Finds out whether the quotes of a file enclose cells or are part of them.
//!
//! Spreadsheets quote a cell that has a separator, a quote or a line end. Many tab-separated files
//! quote nothing, and read as if they did, a cell that starts with a quote swallows the rows after it.

use std::io::{BufRead, BufReader};

use datafusion::common::Result;

use crate::version::Version;

const BUFFER_BYTES: usize = 1 << 18;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    CellStart,
    Unquoted,
    Quoted,
    /// After a quote within quotes, which closes them unless another follows.
    Closed,
    /// Among the spaces after the closing quote.
    Padded,
}

/// What reading a file with quotes shows.
#[derive(Default)]
struct Survey {
    state: State,
    /// Where the open quote is, and whether a line has ended since.
    opened: u64,
    spans_lines: bool,
    /// Whether some cell is well quoted, and whether one such has several lines.
    any_enclosed: bool,
    any_multiline: bool,
    /// Whether text follows the closing quote of some cell.
    any_stray: bool,
    /// The first such cell that has several lines.
    runaway: Option<u64>,
}

/// How a file's quotes are to be read.
pub(super) enum Quotes {
    Enclose,
    AreText,
    /// The quote at this offset is never closed where a cell ends.
    Unclosed(u64),
}

impl Survey {
    fn step(&mut self, byte: u8, offset: u64, separator: u8) {
        let ends_cell = byte == separator || matches!(byte, b'\r' | b'\n');
        self.state = match (self.state, byte) {
            (State::CellStart, b'"') => {
                self.opened = offset;
                self.spans_lines = false;
                State::Quoted
            }
            (State::Quoted, b'"') => State::Closed,
            (State::Quoted, _) | (State::Closed, b'"') => {
                self.spans_lines |= matches!(byte, b'\r' | b'\n');
                State::Quoted
            }
            (State::Closed | State::Padded, _) if ends_cell => {
                self.any_enclosed = true;
                self.any_multiline |= self.spans_lines;
                State::CellStart
            }
            (State::Closed | State::Padded, b' ') => State::Padded,
            (State::Closed | State::Padded, _) => {
                self.any_stray = true;
                self.runaway = self.runaway.or(self.spans_lines.then_some(self.opened));
                State::Unquoted
            }
            _ if ends_cell => State::CellStart,
            _ => State::Unquoted,
        };
    }

    /// How many of the next bytes, but never all, can be passed over without a step.
    fn skippable(&self, bytes: &[u8]) -> usize {
        let last = bytes.len() - 1;
        match self.state {
            // Outside quotes, only the byte before the next one matters.
            State::CellStart | State::Unquoted => {
                memchr::memchr(b'"', bytes).map_or(last, |quote| quote.saturating_sub(1))
            }
            State::Quoted => memchr::memchr3(b'"', b'\r', b'\n', bytes).unwrap_or(last),
            State::Closed | State::Padded => 0,
        }
    }

    fn of(file: std::fs::File, separator: u8) -> std::io::Result<Self> {
        let mut survey = Self::default();
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, file);
        let mut offset = 0;
        if reader.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            reader.consume(BYTE_ORDER_MARK.len());
            offset = BYTE_ORDER_MARK.len() as u64;
        }
        while let bytes @ [_, ..] = reader.fill_buf()? {
            let count = bytes.len();
            let mut at = 0;
            while at < count {
                at += survey.skippable(&bytes[at..]);
                survey.step(bytes[at], offset + at as u64, separator);
                at += 1;
            }
            offset += count as u64;
            reader.consume(count);
        }
        if survey.state == State::Quoted {
            survey.any_stray = true;
            survey.runaway.get_or_insert(survey.opened);
        } else {
            survey.step(b'\n', offset, separator);
        }
        Ok(survey)
    }
}

/// Whether each line that is not empty has as many tabs as any other.
fn lines_are_rows(file: std::fs::File) -> std::io::Result<bool> {
    let mut width = None;
    for line in BufReader::new(file).split(b'\n') {
        let line = line?;
        let tabs = memchr::memchr_iter(b'\t', &line).count();
        if !line.trim_ascii().is_empty() && *width.get_or_insert(tabs) != tabs {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) fn quotes_of(version: &Version, separator: u8) -> Result<Quotes> {
    let failed = |error| version.error(error);
    let survey = Survey::of(version.open()?, separator).map_err(failed)?;
    if separator == b'\t' {
        let swallows = survey.any_multiline && lines_are_rows(version.open()?).map_err(failed)?;
        return Ok(if survey.any_stray || swallows { Quotes::AreText } else { Quotes::Enclose });
    }
    Ok(match survey.runaway {
        Some(offset) => Quotes::Unclosed(offset),
        None if survey.any_stray && !survey.any_enclosed => Quotes::AreText,
        None => Quotes::Enclose,
    })
}
