//! Finds plans that are the same but for the ids of their columns, such as a materialized view's.

use crate::{
    Catalog, Col, Cx, Leaf, NotationError, Query, Rel, RelOp, StoredView, Table, Type, Walk, parse,
};

#[derive(Clone, Copy)]
pub(crate) struct Definition<'a> {
    table: Table<'a>,
    types: &'a [Type],
    cols: &'a [Col],
    plan: Rel<'a>,
}

impl<'a> Cx<'a> {
    /// Says that a table with columns of these types holds the current rows of an `Output`.
    pub fn add_view(&self, table: Table<'a>, types: &[Type], definition: Rel<'a>) {
        if let RelOp::Output(output) = definition.op() {
            self.views.borrow_mut().push(Definition {
                table,
                types: self.list(types),
                cols: output.cols,
                plan: output.input,
            });
            self.query.update(|query| Query { views: true, ..query });
        }
    }

    /// [`add_view`](Self::add_view) for each view of a catalog.
    pub fn add_views_of(&self, catalog: &'a dyn Catalog) -> Result<(), NotationError> {
        for (name, definition) in catalog.views() {
            if let Some((table, types)) = catalog.table(name) {
                self.add_view(table, &types, parse(self, catalog, definition)?);
            }
        }
        Ok(())
    }
}

fn defined(rel: Rel) -> Vec<Col> {
    let mut cols = Vec::new();
    rel.op().walk(false, &mut |leaf| {
        if let Leaf::Defines(col) = leaf {
            cols.push(col);
        }
    });
    cols
}

/// Whether `view` becomes `rel` once its columns are renamed by `pairs`, to which it adds.
fn matches<'a>(cx: &Cx<'a>, view: Rel<'a>, rel: Rel<'a>, pairs: &mut Vec<(Col, Col)>) -> bool {
    if view.size() != rel.size()
        || view.op().name() != rel.op().name()
        || view.inputs().len() != rel.inputs().len()
    {
        return false;
    }
    pairs.extend(defined(view).into_iter().zip(defined(rel)));
    let mut inputs: Vec<_> = view.inputs().iter().zip(rel.inputs()).collect();
    // A CTE's readers name the columns of its definition.
    if let RelOp::With(_) = rel.op() {
        inputs.reverse();
    }
    let mut own = rel.inputs().iter().copied();
    inputs.into_iter().all(|(view, rel)| matches(cx, *view, *rel, pairs))
        && crate::rel_rename(cx, view, pairs).map_inputs(cx, |input| own.next().unwrap_or(input))
            == rel
}

pub(crate) fn same_rows<'a>(cx: &Cx<'a>, a: Rel<'a>, b: Rel<'a>) -> Option<&'a [(Col, Col)]> {
    let mut pairs = Vec::new();
    (!a.volatile() && matches(cx, a, b, &mut pairs)).then(|| cx.list(&pairs))
}

pub(crate) fn matching_view<'a>(cx: &Cx<'a>, rel: Rel<'a>) -> Option<StoredView<'a>> {
    cx.views.borrow().iter().find_map(|view| {
        let mut pairs = Vec::new();
        if !matches(cx, view.plan, rel, &mut pairs) {
            return None;
        }
        let cols = crate::any_rename(cx, view.cols, &pairs);
        let first = (0..cols.len()).filter(|&at| !cols[..at].contains(&cols[at]));
        Some(StoredView {
            table: view.table,
            cols: cx.collect(first.map(|at| (cols[at], at as i64, view.types[at]))),
        })
    })
}
