//! A key column as integers. Rows are equal just where all their lanes are.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Decimal128Array, Int64Array, UInt32Array, UInt64Array,
};
use datafusion::arrow::buffer::{NullBuffer, ScalarBuffer};
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Int32Type, Int64Type, UInt64Type,
};
use datafusion::common::Result;

use super::texts::Texts;

#[derive(Clone)]
pub enum Lane {
    Narrow(ScalarBuffer<i32>),
    Wide(ScalarBuffer<i64>),
}

/// A column's NULL flags, what a decimal has beyond 64 bits, and its values. None is all zeros.
pub(super) type Lanes = [Option<Lane>; 3];

impl Lane {
    /// The values of a column that needs no conversion.
    pub fn of(array: &dyn Array) -> Option<Self> {
        Some(match array.data_type() {
            DataType::Int32 => Self::Narrow(array.as_primitive::<Int32Type>().values().clone()),
            DataType::Date32 => Self::Narrow(array.as_primitive::<Date32Type>().values().clone()),
            DataType::Int64 => Self::Wide(array.as_primitive::<Int64Type>().values().clone()),
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn map<T>(&self, convert: impl Fn(i64) -> T) -> Vec<T> {
        match self {
            Self::Narrow(values) => values.iter().map(|&value| convert(value.into())).collect(),
            Self::Wide(values) => values.iter().map(|&value| convert(value)).collect(),
        }
    }

    /// Shows each value beside the next of `others`.
    #[inline(always)]
    pub fn zip<T>(&self, others: impl Iterator<Item = T>, mut visit: impl FnMut(i64, T)) {
        match self {
            Self::Narrow(all) => all.iter().zip(others).for_each(|(&a, b)| visit(a.into(), b)),
            Self::Wide(all) => all.iter().zip(others).for_each(|(&a, b)| visit(a, b)),
        }
    }

    /// The least and greatest value, which are the wrong way round if it has none.
    pub fn range(&self) -> (i64, i64) {
        let mut low = i64::MAX;
        let mut high = i64::MIN;
        self.zip(0usize.., |value, _| (low, high) = (low.min(value), high.max(value)));
        (low, high)
    }

    fn at(&self, row: usize) -> i64 {
        match self {
            Self::Narrow(values) => values[row].into(),
            Self::Wide(values) => values[row],
        }
    }

    fn filled(&self, nulls: &NullBuffer, filler: i64) -> Self {
        let mut values = self.map(|value| value);
        (!nulls.inner()).set_indices().for_each(|row| values[row] = filler);
        Self::Wide(values.into())
    }
}

/// The upper and lower lane of a column that is not text. Unless there is an upper, they sort as it does.
fn numbers(column: &ArrayRef) -> Result<(Option<Lane>, Option<Lane>)> {
    let wide = |values: Vec<i64>| Some(Lane::Wide(values.into()));
    Ok(match column.data_type() {
        _ if let Some(lane) = Lane::of(column) => (None, Some(lane)),
        DataType::Decimal128(..) => {
            let values = column.as_primitive::<Decimal128Type>().values();
            let beyond = |value: &i128| ((value >> 64) as i64).wrapping_sub(*value as i64 >> 63);
            let large = values.iter().fold(0, |any, value| any | beyond(value)) != 0;
            let upper = large.then(|| values.iter().map(beyond).collect()).and_then(wide);
            (upper, wide(values.iter().map(|value| *value as i64).collect()))
        }
        DataType::UInt64 => {
            let values = column.as_primitive::<UInt64Type>().values();
            (None, wide(values.iter().map(|value| *value as i64 ^ i64::MIN).collect()))
        }
        _ => (None, Lane::of(&cast(column, &DataType::Int64)?)),
    })
}

/// Turns the batches of one column into lanes, and lanes back into the column.
pub(super) struct Coder {
    data_type: DataType,
    texts: Option<Texts>,
    /// What the lower lane has for NULL: a value of the column, so that its range stays narrow.
    filler: Option<i64>,
    /// The batch added last. Each grouping set of a rollup brings the same again.
    last: Option<(ArrayRef, Lanes)>,
}

fn only(numbers: Vec<i32>) -> Lanes {
    [None, None, Some(Lane::Narrow(numbers.into()))]
}

impl Coder {
    pub fn new(data_type: &DataType) -> Self {
        let texts = data_type.is_string().then(Texts::new);
        Self { data_type: data_type.clone(), texts, filler: None, last: None }
    }

    pub fn bytes(&self) -> usize {
        self.texts.as_ref().map_or(0, Texts::bytes)
    }

    fn flagged(&self, column: &ArrayRef, (upper, lower): (Option<Lane>, Option<Lane>)) -> Lanes {
        let Some(nulls) = column.nulls().filter(|nulls| nulls.null_count() > 0) else {
            return [None, upper, lower];
        };
        if nulls.null_count() == nulls.len() {
            let all = |value| Some(Lane::Wide(vec![value; nulls.len()].into()));
            return [all(1), None, all(self.filler.unwrap_or(0))];
        }
        let mut flags = vec![0; nulls.len()];
        (!nulls.inner()).set_indices().for_each(|row| flags[row] = 1);
        [
            Some(Lane::Narrow(flags.into())),
            upper.map(|lane| lane.filled(nulls, 0)),
            lower.map(|lane| lane.filled(nulls, self.filler.unwrap_or(0))),
        ]
    }

    pub fn add(&mut self, column: &ArrayRef) -> Result<Lanes> {
        let all_null = |it: &ArrayRef| it.null_count() == it.len() && it.len() == column.len();
        let known = self
            .last
            .take()
            .filter(|(last, _)| Arc::ptr_eq(last, column) || all_null(last) && all_null(column));
        let lanes = known.map_or_else(|| self.encode(column), |(_, lanes)| Ok(lanes))?;
        Ok(self.last.insert((column.clone(), lanes)).1.clone())
    }

    fn encode(&mut self, column: &ArrayRef) -> Result<Lanes> {
        if let Some(texts) = &mut self.texts {
            return Ok(only(texts.add(cast(column, &DataType::Utf8View)?.as_string_view())));
        }
        let numbers = numbers(column)?;
        self.filler.get_or_insert_with(|| {
            let first = (0..column.len()).find(|row| column.is_valid(*row));
            numbers.1.as_ref().zip(first).map_or(0, |(lane, row)| lane.at(row))
        });
        Ok(self.flagged(column, numbers))
    }

    /// Without `with_nulls`, the lanes of a NULL may be anything.
    pub fn find(&self, column: &ArrayRef, with_nulls: bool) -> Result<Lanes> {
        if let Some(texts) = &self.texts {
            return Ok(only(texts.find(cast(column, &DataType::Utf8View)?.as_string_view())));
        }
        let (upper, lower) = numbers(column)?;
        Ok(if with_nulls { self.flagged(column, (upper, lower)) } else { [None, upper, lower] })
    }

    /// A whole column as lanes that sort as its values do, with NULL last.
    pub fn ordered(column: &ArrayRef) -> Result<Lanes> {
        let mut coder = Self::new(column.data_type());
        let lanes = coder.encode(column)?;
        let (Some(texts), [.., Some(numbers)]) = (coder.texts.take(), &lanes) else {
            return Ok(lanes);
        };
        let ranks = texts.ranks();
        let ranked = Lane::Narrow(numbers.map(|number| ranks[number as usize]).into());
        Ok(coder.flagged(column, (None, Some(ranked))))
    }

    /// The column whose lanes these are. The first two may be empty for all zeros.
    pub fn into_column(self, [flags, upper, lower]: [Vec<i64>; 3]) -> Result<ArrayRef> {
        let nulls = flags.contains(&1).then(|| flags.iter().map(|flag| *flag == 0).collect());
        let values: ArrayRef = match (self.texts, &self.data_type) {
            (Some(texts), _) => {
                let positions = lower.iter().map(|number| u32::try_from(number - 1).ok());
                take(&texts.into_strings(), &positions.collect::<UInt32Array>(), None)?
            }
            (_, DataType::Decimal128(..)) => {
                let uppers = upper.iter().chain(std::iter::repeat(&0));
                let values = lower.iter().zip(uppers);
                let whole =
                    |(low, up): (&i64, &i64)| (i128::from(*up) << 64).wrapping_add((*low).into());
                let values = Decimal128Array::new(values.map(whole).collect(), nulls);
                Arc::new(values.with_data_type(self.data_type.clone()))
            }
            (_, DataType::UInt64) => {
                let values = lower.iter().map(|value| (value ^ i64::MIN) as u64);
                Arc::new(UInt64Array::new(values.collect(), nulls))
            }
            _ => Arc::new(Int64Array::new(lower.into(), nulls)),
        };
        Ok(cast(&values, &self.data_type)?)
    }
}
