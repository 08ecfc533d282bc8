//! What the optimizer knows about tables.

use crate::{Design, Type};

/// A value in a histogram. Dates, timestamps and unscaled decimals are numbers.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Point {
    /// A number.
    Number(f64),
    /// A string.
    Text(String),
}

/// Estimates about one column. They steer the plan and never decide a result.
#[derive(Clone, Debug, Default)]
pub struct ColumnStats {
    /// The number of different values, NULL apart.
    pub distinct: f64,
    /// The share of rows that are NULL.
    pub null_share: f64,
    /// Values at equal steps through the sorted column, from its least to its greatest.
    pub histogram: Vec<Point>,
}

/// A table, as planning sees it.
pub trait TableFacts {
    /// Its name.
    fn name(&self) -> &str;
    /// The name of a column, or `None` past the last.
    fn column_name(&self, index: usize) -> Option<&str>;
    /// Whether a column is certain to have no NULL. Rules rely on this.
    fn never_null(&self, index: usize) -> bool;
    /// An estimate of the number of rows.
    fn rows(&self) -> f64;
    /// Estimates about a column, which may be gathered on this first use.
    fn stats(&self, index: usize) -> &ColumnStats;
    /// Whether [`rows`](Self::rows) is only a guess.
    fn is_guessed(&self) -> bool {
        false
    }

    /// Every string that a column has, in order and once each, if they are few. Rules rely on this.
    fn dictionary(&self, _index: usize) -> Option<&[String]> {
        None
    }

    /// The least and greatest value of a column of integers, dates, times or unscaled decimals, if
    /// they are certain. Rules rely on this.
    fn range(&self, _index: usize) -> Option<(i64, i64)> {
        None
    }

    /// Two values that none of such a column is outside, if they are certain. Rules rely on this.
    fn bounds(&self, index: usize) -> Option<(i64, i64)> {
        self.range(index)
    }
    /// What the table's rows come from, for an `extern fn` that knows a kind of table by its type.
    /// In a session it is the `TableProvider`.
    fn provider(&self) -> Option<&dyn std::any::Any> {
        None
    }

    /// How its rows are laid out, and the keys that are checked when it is written.
    fn design(&self) -> &Design {
        Design::none()
    }

    /// An estimate of the number of different combinations of several columns.
    fn distinct(&self, indexes: &[usize]) -> f64 {
        indexes.iter().map(|&index| self.stats(index).distinct).product::<f64>().min(self.rows())
    }
}

/// A table of the query. Two are equal if they are the same object.
#[derive(Clone, Copy)]
pub struct Table<'a>(pub &'a dyn TableFacts);

impl Table<'_> {
    /// What identifies the table.
    pub fn address(self) -> usize {
        std::ptr::from_ref(self.0).addr()
    }
}

impl<'a> std::ops::Deref for Table<'a> {
    type Target = dyn TableFacts + 'a;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl PartialEq for Table<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl Eq for Table<'_> {}

impl std::hash::Hash for Table<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}

impl std::fmt::Debug for Table<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// The tables that plan notation may name.
pub trait Catalog {
    /// A table and the types of its columns.
    fn table(&self, name: &str) -> Option<(Table<'_>, Vec<Type>)>;

    /// The type of a column that no table has, if it is known before its definition is read.
    fn type_of(&self, _column: &str) -> Option<Type> {
        None
    }

    /// The tables that are fresh materialized views, each with its definition in plan notation.
    fn views(&self) -> &[(&str, &str)] {
        &[]
    }
}
