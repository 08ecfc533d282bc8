//! What a name in an expression means: a column, an alias or a parameter.

use itertools::Itertools;
use sqlparser::ast;
use sqlparser::tokenizer::Span;
use weir_plan::{Col, Expr, nearest};

use super::Binder;
use super::block::Stage;
use super::scope::{Named, Reach, Wanted};
use crate::error::{Error, Result};
use crate::refuse;

/// A catalog, a schema and a table.
const LONGEST_QUALIFIER: usize = 3;

impl<'a> Binder<'a, '_> {
    /// A name, or several with dots between.
    pub(super) fn path(&mut self, written: &[ast::Ident]) -> Result<Expr<'a>> {
        let path = written.iter().map(|name| self.wanted(name)).collect_vec();
        let place = Span::union_iter(written.iter().map(|name| name.span));
        let found = self.find_path(&path, place).map_err(|error| error.or_at(|| place))?;
        found.ok_or_else(|| self.unknown_column(&path).or_at(|| place))
    }

    pub(super) fn find_path(&mut self, path: &[Wanted], place: Span) -> Result<Option<Expr<'a>>> {
        let Some((first, fields)) = path.split_first() else { return Ok(None) };
        if let Some(value) = self.parameter(*first) {
            return self.fields(value, fields).map(Some);
        }
        let innermost = self.blocks.len() - 1;
        let prefers_aliases = self.block().place.prefers_aliases;
        for depth in self.search_order() {
            if let Some((col, fields)) = self.column_in(depth, path)? {
                let is_hidden = depth == innermost
                    && path.len() == 1
                    && prefers_aliases
                    && self.is_ungrouped(col);
                if is_hidden && let Some(item) = self.alias(*first) {
                    return self.aliased_value(item).map(Some);
                }
                let block = &mut self.blocks[depth];
                if block.place.stage != Stage::Input {
                    block.late_reads.push((col, place));
                }
                return self.fields(self.cx.read(col), fields).map(Some);
            } else if depth == innermost && prefers_aliases && self.alias(*first).is_some() {
                break;
            }
        }
        match (self.alias(*first), fields) {
            (Some(item), _) => {
                self.aliased_value(item).and_then(|value| self.fields(value, fields)).map(Some)
            }
            (None, []) => self.whole_row(*first),
            (None, [name]) => Ok(self.through_subquery(*first, *name).map(|col| self.cx.read(col))),
            (None, _) => Ok(None),
        }
    }

    /// A subquery without an alias does not hide the names of its tables, where no other has them.
    fn through_subquery(&self, table: Wanted, name: Wanted) -> Option<Col> {
        let columns = self.blocks.iter().rev().map(|block| block.scope.visible());
        let fits = |it: &&Named| {
            it.table.is_empty()
                && name.resembles(it.name)
                && self.tables_of(it.col).any(|owner| table.resembles(owner))
        };
        columns
            .filter_map(|columns| columns.filter(fits).exactly_one().ok())
            .map(|it| it.col)
            .next()
    }

    /// The positions of the blocks, in the order in which a name is looked for in them.
    fn search_order(&self) -> Vec<usize> {
        let mut order = (0..self.blocks.len()).rev().collect_vec();
        order.sort_by_key(|depth| self.blocks[*depth].is_last_resort);
        order
    }

    /// The column of one block that a path starts with, and the rest of the path.
    fn column_in<'p, 'n>(
        &self,
        depth: usize,
        path: &'p [Wanted<'n>],
    ) -> Result<Option<(Col, &'p [Wanted<'n>])>> {
        for length in (1..path.len().min(LONGEST_QUALIFIER + 1)).chain([0]) {
            if let Some(col) = self.blocks[depth].scope.find(&path[..length], path[length])? {
                return Ok(Some((col, &path[length + 1..])));
            }
        }
        Ok(None)
    }

    fn fields(&mut self, record: Expr<'a>, names: &[Wanted]) -> Result<Expr<'a>> {
        names.iter().try_fold(record, |record, name| self.field(record, *name))
    }

    /// Whether a column of the innermost select is read after a grouping of which it is no part.
    fn is_ungrouped(&mut self, col: Col) -> bool {
        let block = self.block();
        let is_grouped = block.grouping.is_some() || !block.aggregates.is_empty();
        let mut keys = block.grouping.iter().flat_map(|grouping| grouping.keys.keys());
        is_grouped && block.place.stage != Stage::Input && !keys.any(|key| key.cols().contains(col))
    }

    /// The position of the item of the innermost select that has an alias, if it is in sight.
    pub(super) fn alias(&self, name: Wanted) -> Option<usize> {
        let block = self.blocks.last().filter(|block| !block.aliases.is_empty())?;
        let alike = block.aliases.get(name.text.to_lowercase().as_str())?;
        let in_sight = alike.iter().copied().filter(|at| *at < block.place.aliases).collect_vec();
        name.among(in_sight.iter().map(|at| block.items[*at].name)).map(|at| in_sight[at])
    }

    /// An item is bound again at each stage at which its alias is read.
    fn aliased_value(&mut self, item: usize) -> Result<Expr<'a>> {
        let place = self.block().place;
        if let Some(known) = self.block().values.get(&(item, place.stage)) {
            return Ok(*known);
        }
        let value = self.item(item)?;
        if value.volatile() {
            let name = self.block().items[item].name;
            return refuse!(
                "`{name}` is volatile, so {} would see another value of it: name it in a subquery",
                place.clause
            );
        }
        let value = self.once(value);
        if self.rows().guards.is_empty() && !self.rows().in_lambda {
            self.block().values.insert((item, place.stage), value);
        }
        Ok(value)
    }

    /// A table's name alone means its row, as a struct.
    fn whole_row(&mut self, table: Wanted) -> Result<Option<Expr<'a>>> {
        for depth in self.search_order() {
            let columns = self.blocks[depth]
                .scope
                .all()
                .iter()
                .filter(|it| it.reach != Reach::Named && it.is_of(&[table]));
            let args =
                columns.flat_map(|it| [self.string(it.name), self.cx.read(it.col)]).collect_vec();
            if !args.is_empty() {
                return self.built_in("named_struct", &args).map(Some);
            }
        }
        Ok(None)
    }

    fn unknown_column(&self, path: &[Wanted]) -> Error {
        let written = path.iter().map(|name| name.text).join(".");
        let columns = || self.blocks.iter().rev().flat_map(|block| block.scope.all());
        let Some((name, qualifier)) = path.split_last() else {
            return Error::new("a name is missing");
        };
        if !qualifier.is_empty() && !columns().any(|it| it.is_of(qualifier)) {
            let table = qualifier[qualifier.len() - 1].text;
            let near = nearest(table, columns().map(|it| it.table).filter(|it| !it.is_empty()));
            let advice = near.map_or(String::new(), |near| format!("; did you mean `{near}`?"));
            return Error::new(format!(
                "there is no table `{table}` here, for the column `{written}`{advice}"
            ));
        }
        let known = || columns().filter(|it| it.is_of(qualifier)).map(|it| it.name);
        let near = known()
            .find(|known| known.eq_ignore_ascii_case(name.text))
            .or_else(|| nearest(name.text, known()));
        Error::new(match near {
            Some(near) => format!("there is no column `{written}`; did you mean `{near}`?"),
            None if name.is_quoted => {
                format!("there is no column `{written}`; text goes in single quotes")
            }
            None => format!("there is no column `{written}`"),
        })
    }
}
