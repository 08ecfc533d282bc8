//! The names that are in sight at one place.

use std::cell::RefCell;

use foldhash::HashMap;
use itertools::{Either, Itertools};
use weir_plan::Col;

use crate::build::Rows;
use crate::engine::Table;
use crate::error::Result;
use crate::refuse;

/// Among fewer columns, comparing every name costs less than hashing them.
const INDEXED_COLUMNS: usize = 256;

/// A name as it is looked up.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'n> {
    pub text: &'n str,
    /// An unquoted name also finds one in another letter case, where only one fits.
    pub is_quoted: bool,
}

impl Wanted<'_> {
    pub fn resembles(self, name: &str) -> bool {
        let in_any_case = || {
            name.eq_ignore_ascii_case(self.text)
                || !name.is_ascii() && name.to_lowercase() == self.text
        };
        name == self.text || !self.is_quoted && in_any_case()
    }

    /// The position of the only name that it means.
    pub fn among<'c>(self, names: impl Iterator<Item = &'c str> + Clone) -> Option<usize> {
        let alike = || names.clone().positions(|name| self.resembles(name)).exactly_one().ok();
        names.clone().position(|name| name == self.text).or_else(alike)
    }
}

/// How a column can be reached.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// By its name, with or without its table's, and by `*`.
    Always,
    /// Only with its table's name: one side's own value of a USING column.
    Qualified,
    /// By its name but not by `*`: a second name for a column.
    Named,
}

/// A column with its names.
#[derive(Clone, Copy)]
pub(super) struct Named<'a> {
    /// Empty unless it is written with the table's name.
    pub schema: &'a str,
    /// Empty if it has none.
    pub table: &'a str,
    pub name: &'a str,
    pub col: Col,
    pub reach: Reach,
}

impl<'a> Named<'a> {
    pub fn new(name: &'a str, col: Col) -> Self {
        Self { schema: "", table: "", name, col, reach: Reach::Always }
    }

    /// Whether it is of the table that a qualifier, such as `t` or `public.t`, names.
    pub fn is_of(&self, qualifier: &[Wanted]) -> bool {
        match qualifier {
            [] => self.reach != Reach::Qualified,
            [table] => table.resembles(self.table),
            [.., schema, table] => {
                table.resembles(self.table)
                    && (self.schema.is_empty() || schema.resembles(self.schema))
            }
        }
    }
}

/// The positions of the first `columns` of a scope, by their names in lower case.
#[derive(Clone, Default)]
struct Index {
    columns: usize,
    positions: HashMap<String, Vec<usize>>,
}

/// The columns of a relation.
#[derive(Clone, Default)]
pub(super) struct Scope<'a> {
    columns: Vec<Named<'a>>,
    /// Each key of a table, with the columns that it determines.
    pub keys: Vec<(Vec<Col>, Vec<Col>)>,
    index: RefCell<Index>,
}

impl<'a> FromIterator<Named<'a>> for Scope<'a> {
    fn from_iter<I: IntoIterator<Item = Named<'a>>>(columns: I) -> Self {
        Self { columns: columns.into_iter().collect(), ..Self::default() }
    }
}

impl<'a> Scope<'a> {
    pub fn all(&self) -> &[Named<'a>] {
        &self.columns
    }

    /// The columns, to rename or reorder.
    pub fn edit(&mut self) -> &mut Vec<Named<'a>> {
        self.index.take();
        &mut self.columns
    }

    /// The columns that `*` gives.
    pub fn visible(&self) -> impl Iterator<Item = &Named<'a>> + Clone {
        self.columns.iter().filter(|it| it.reach == Reach::Always)
    }

    pub fn cols(&self) -> Vec<Col> {
        self.visible().map(|it| it.col).collect()
    }

    pub fn append(&mut self, other: Self) {
        self.columns.extend(other.columns);
        self.keys.extend(other.keys);
    }

    /// The positions of the columns that may have a name.
    fn candidates(&self, name: Wanted) -> impl Iterator<Item = usize> + use<> {
        if self.columns.len() < INDEXED_COLUMNS {
            return Either::Left(0..self.columns.len());
        }
        let mut index = self.index.borrow_mut();
        for (at, column) in self.columns.iter().enumerate().skip(index.columns) {
            index.positions.entry(column.name.to_lowercase()).or_default().push(at);
        }
        index.columns = self.columns.len();
        Either::Right(
            index.positions.get(&name.text.to_lowercase()).cloned().unwrap_or_default().into_iter(),
        )
    }

    /// The position of the column that a name means, if any.
    pub fn position(&self, qualifier: &[Wanted], name: Wanted) -> Result<Option<usize>> {
        let fits = |at: &usize| {
            name.resembles(self.columns[*at].name) && self.columns[*at].is_of(qualifier)
        };
        let mut fitting = self.candidates(name).filter(fits);
        let Some(first) = fitting.next() else { return Ok(None) };
        let Some(second) = fitting.next() else { return Ok(Some(first)) };
        let mut all: Vec<_> = [first, second].into_iter().chain(fitting).collect();
        // An exact name beats one in another letter case, and a column's own name beats a second one.
        let tests: [&dyn Fn(&Named) -> bool; 3] = [
            &|it| it.name == name.text,
            &|it| qualifier.last().is_none_or(|table| table.text == it.table),
            &|it| it.reach != Reach::Named,
        ];
        for test in tests {
            if all.iter().any(|at| test(&self.columns[*at])) {
                all.retain(|at| test(&self.columns[*at]));
            }
        }
        if all.iter().map(|at| self.columns[*at].col).all_equal() {
            return Ok(Some(all[0]));
        }
        let full_name = |at: &usize| match self.columns[*at] {
            Named { table: "", name, .. } => format!("`{name}`"),
            Named { table, name, .. } => format!("`{table}.{name}`"),
        };
        refuse!(
            "the column `{}` is ambiguous: it can mean {}",
            name.text,
            all.iter().take(4).map(full_name).join(" or ")
        )
    }

    pub fn find(&self, qualifier: &[Wanted], name: Wanted) -> Result<Option<Col>> {
        Ok(self.position(qualifier, name)?.map(|at| self.columns[at].col))
    }
}

/// Rows, and the names of their columns.
#[derive(Clone)]
pub(super) struct Relation<'a> {
    pub rows: Rows<'a>,
    pub scope: Scope<'a>,
}

impl<'a> Relation<'a> {
    pub fn new(rows: Rows<'a>, columns: impl IntoIterator<Item = (&'a str, Col)>) -> Self {
        Self { rows, scope: columns.into_iter().map(|(name, col)| Named::new(name, col)).collect() }
    }

    pub fn names(&self) -> Vec<&'a str> {
        self.scope.visible().map(|it| it.name).collect()
    }
}

impl<'a> From<Table<'a>> for Relation<'a> {
    fn from(Table { rows, columns, keys }: Table<'a>) -> Self {
        let mut relation = Self::new(rows, columns);
        relation.scope.keys = keys.into_iter().map(|key| (key, relation.scope.cols())).collect();
        relation
    }
}
