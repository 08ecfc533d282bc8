//! Functions of text.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};

use super::{Kernel, exactly};

/// Unicode's block of combining diacritical marks.
const ACCENTS: std::ops::RangeInclusive<char> = '\u{300}'..='\u{36f}';

pub(super) const KERNELS: [Kernel; 1] = [Kernel::new(
    "strip_accents(text)",
    "The text without the accents on its letters.",
    |given| exactly(given, &[DataType::Utf8View], DataType::Utf8View),
    without_accents,
)
.total()];

fn without_accents(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let plain = |text: &str| {
        let parts = DecomposingNormalizerBorrowed::new_nfd().normalize_iter(text.chars());
        let kept = parts.filter(|part| !ACCENTS.contains(part));
        ComposingNormalizerBorrowed::new_nfc().normalize_iter(kept).collect::<String>()
    };
    let texts = args[0].as_string_view().iter().map(|text| text.map(plain));
    Ok(Arc::new(texts.collect::<StringViewArray>()))
}
