//! LIKE with several `%` and no other wildcard, as a search for one piece after another. Arrow runs
//! a regular expression for those.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExprRef;
use itertools::Itertools;
use memchr::memmem::Finder;

use super::function;

/// For text in views. None for a pattern of any other form.
pub fn like_in_pieces(text: &PhysicalExprRef, pattern: &str) -> Option<PhysicalExprRef> {
    let pieces = pattern.split('%').collect_vec();
    let [first, inner @ .., last] = &pieces[..] else { return None };
    if pattern.contains(['_', '\\']) || pieces.iter().filter(|it| !it.is_empty()).count() < 2 {
        return None;
    }
    let first = first.to_string();
    let last = last.to_string();
    let finders = inner.iter().map(|piece| Finder::new(piece).into_owned()).collect_vec();
    let matches = move |text: &str| {
        // Comparing with an empty slice is slow in the C library, which loads from its address.
        let rest = if first.is_empty() { text } else { text.strip_prefix(&first)? };
        let inner = if last.is_empty() { rest } else { rest.strip_suffix(&last)? }.as_bytes();
        finders.iter().try_fold(inner, |rest, finder| {
            Some(&rest[finder.find(rest)? + finder.needle().len()..])
        })?;
        Some(())
    };
    Some(function("like", vec![text.clone()], DataType::Boolean, move |args| {
        let texts = ColumnarValue::values_to_arrays(args)?.remove(0);
        Ok(Arc::new(BooleanArray::from_unary(texts.as_string_view(), |text| {
            matches(text).is_some()
        })))
    }))
}
