//! A column's strings as codes of one dictionary for the whole table.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int32Array};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::parquet::basic::Encoding;
use foldhash::HashMap;

use super::column::{ColumnReader, Decoded};
use super::file::{Origin, RowGroup};

/// The code of each word.
pub struct Codes(HashMap<String, i32>);

/// The codes of the entries of the dictionary that a stream met last.
pub(super) type Translation = Option<(ArrayRef, Vec<i32>)>;

impl Codes {
    pub fn new(words: &[String]) -> Self {
        Self(words.iter().cloned().zip(0..).collect())
    }

    fn of(&self, text: &ArrayRef) -> Result<Int32Array> {
        let code = |word: &str| {
            self.0
                .get(word)
                .copied()
                .ok_or_else(|| exec_datafusion_err!("`{word}` is not in its column's dictionary"))
        };
        text.as_string_view().iter().map(|word| word.map(code).transpose()).collect()
    }

    pub(super) fn encode(&self, values: Decoded, last: &mut Translation) -> Result<ArrayRef> {
        let (dictionary, positions) = match values {
            Decoded::Plain(text) => return Ok(Arc::new(self.of(&text)?)),
            Decoded::Coded(dictionary, positions) => (dictionary, positions),
        };
        let known = last.take().filter(|(known, _)| Arc::ptr_eq(known, &dictionary));
        let (_, codes) = last.insert(known.map_or_else(
            || self.of(&dictionary).map(|codes| (dictionary, codes.values().to_vec())),
            Ok,
        )?);
        let codes: Vec<_> = positions.values().iter().map(|at| codes[*at as usize]).collect();
        Ok(Arc::new(Int32Array::new(codes.into(), positions.nulls().cloned())))
    }
}

/// The strings of a column in a row group, if its footer shows that every page refers to a dictionary.
fn dictionary(group: &RowGroup, column: usize) -> Option<ArrayRef> {
    let (root, leaf) = match &group.file.columns.get(column)?.origin {
        Origin::Constant(value) => return value.to_array().ok(),
        Origin::Stored { root, leaf } => (*root, (*leaf)?),
    };
    let chunk = group.metadata().column(leaf);
    // The last two are of the flags for NULL.
    #[expect(deprecated, reason = "Spark still lists BIT_PACKED")]
    let coded = |encoding| {
        matches!(
            encoding,
            Encoding::RLE_DICTIONARY
                | Encoding::PLAIN_DICTIONARY
                | Encoding::RLE
                | Encoding::BIT_PACKED
        )
    };
    let pages = chunk.page_encoding_stats_mask();
    let all_coded =
        pages.map_or_else(|| chunk.encodings().all(coded), |pages| pages.encodings().all(coded));
    all_coded.then(|| ColumnReader::dictionary(group, root, leaf))?
}

/// The strings of a column, if every row group has a dictionary, and there are at most `most`.
pub(super) fn words(groups: &[RowGroup], column: usize, most: usize) -> Option<Vec<String>> {
    let mut words = BTreeSet::new();
    for group in groups.iter().filter(|group| group.rows() > 0) {
        let dictionary = dictionary(group, column)?;
        words.extend(
            dictionary.as_string_view_opt()?.iter().flatten().take(most + 1).map(str::to_owned),
        );
        if words.len() > most {
            return None;
        }
    }
    Some(words.into_iter().collect())
}
