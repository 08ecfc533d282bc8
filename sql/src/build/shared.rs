//! Rows that are computed once and read several times.

use indexmap::IndexMap;
use weir_plan::{Col, CteScan, Cx, Def, Rel, Type, With};

use super::tree::renamed;

/// A CTE that has no `With` yet.
#[derive(Clone)]
pub struct Shared<'a> {
    /// What its readers know it by.
    pub id: Col,
    /// Its plan.
    pub def: Rel<'a>,
    /// The column of `def` for each that a reader gives.
    cols: Vec<Col>,
}

impl<'a> Shared<'a> {
    /// Shares these columns of a plan.
    pub fn new(cx: &Cx<'a>, name: &str, def: Rel<'a>, cols: Vec<Col>) -> Self {
        Self { id: cx.column(name, Type::Token), def, cols }
    }

    /// Shares all the columns of a plan, and gives a reader that can stand in its place.
    pub fn in_place(cx: &Cx<'a>, name: &str, rel: Rel<'a>) -> (Self, Rel<'a>) {
        let copy = |col| (col, cx.column(cx.column_name(col), cx.column_type(col)));
        let copies = cx.collect(rel.cols().iter().map(copy));
        let cols = cx.collect(copies.iter().map(|&(col, copy)| Def { col, expr: cx.read(copy) }));
        let shared = Self::new(
            cx,
            name,
            renamed(cx, rel, copies),
            copies.iter().map(|(_, copy)| *copy).collect(),
        );
        let reader = cx.rel(CteScan { id: shared.id, cols });
        (shared, reader)
    }

    /// A reader, and its new column for each shared one. `name` has their names by position.
    pub fn reader<'n>(&self, cx: &Cx<'a>, name: impl Fn(usize) -> &'n str) -> (Rel<'a>, Vec<Col>) {
        let mut own = IndexMap::<Col, Col>::new();
        let column = |(at, from): (usize, &Col)| {
            *own.entry(*from).or_insert_with(|| cx.computed_column(name(at), cx.read(*from)))
        };
        let cols = self.cols.iter().enumerate().map(column).collect();
        let defs = cx.collect(own.iter().map(|(&from, &col)| Def { col, expr: cx.read(from) }));
        (cx.rel(CteScan { id: self.id, cols: defs }), cols)
    }

    /// The plan in which `body` may read it.
    pub fn around(&self, cx: &Cx<'a>, body: Rel<'a>) -> Rel<'a> {
        cx.rel(With { id: self.id, optional: false, body, def: self.def })
    }
}
