//! The bucket hash. Stored rows depend on it, so it never changes within a format.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, downcast_integer_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type};
use datafusion::common::{Result, internal_err};
use twox_hash::XxHash64;

/// No UTF-8 text has this byte.
const NULL: &[u8] = &[0xff];

/// Whether values of a type are equal only where their bytes are.
pub fn is_exact(data_type: &DataType) -> bool {
    use DataType as T;
    data_type.is_integer()
        || data_type.is_string()
        || matches!(data_type, T::Boolean | T::Date32 | T::Timestamp(..) | T::Decimal128(..))
}

/// Replaces each hash by the XXH64 of the row's value, with the hash so far as its seed.
pub(super) fn mix(column: &ArrayRef, hashes: &mut [u64]) -> Result<()> {
    fn each<B: AsRef<[u8]>>(column: &dyn Array, hashes: &mut [u64], bytes: impl Fn(usize) -> B) {
        let nulls = column.nulls();
        for (row, hash) in hashes.iter_mut().enumerate() {
            *hash = if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                XxHash64::oneshot(*hash, NULL)
            } else {
                XxHash64::oneshot(*hash, bytes(row).as_ref())
            };
        }
    }
    let whole = column;
    let column = column.as_ref();
    downcast_integer_array!(
        column => each(column, hashes, |row| (i128::from(column.value(row)) as u64).to_le_bytes()),
        DataType::Utf8View => {
            let text = column.as_string_view();
            each(column, hashes, |row| text.value(row));
        }
        DataType::Decimal128(..) => {
            let units = column.as_primitive::<Decimal128Type>();
            each(column, hashes, |row| units.value(row).to_le_bytes());
        }
        DataType::Float64 => {
            let numbers = column.as_primitive::<Float64Type>();
            each(column, hashes, |row| numbers.value(row).to_le_bytes());
        }
        DataType::Date32 => mix(&cast(whole, &DataType::Int32)?, hashes)?,
        DataType::Boolean | DataType::Timestamp(..) => mix(&cast(whole, &DataType::Int64)?, hashes)?,
        DataType::Utf8 | DataType::LargeUtf8 => mix(&cast(whole, &DataType::Utf8View)?, hashes)?,
        other => return internal_err!("{other} has no bucket hash"),
    );
    Ok(())
}

pub fn hash_rows<'c>(key: impl IntoIterator<Item = &'c ArrayRef>, rows: usize) -> Result<Vec<u64>> {
    let mut hashes = vec![0; rows];
    key.into_iter().try_for_each(|column| mix(column, &mut hashes)).map(|()| hashes)
}

/// The bucket of each row, among this many.
pub fn bucket_of_rows(
    key: &[ArrayRef],
    buckets: usize,
) -> Result<impl Iterator<Item = usize> + use<>> {
    let hashes = hash_rows(key, key.first().map_or(0, |column| column.len()))?;
    Ok(hashes.into_iter().map(move |hash| (hash % buckets as u64) as usize))
}
