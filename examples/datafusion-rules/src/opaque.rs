//! DataFusion's values that rules carry, but do not look into.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan};
use weir_rules_runtime::{Context, Notation, NotationError, Parsed, Printer, Reader};

use crate::compiled::Algebra;

#[derive(Clone, Copy, Debug)]
pub struct Like<'a>(pub &'a LogicalPlan);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LikeExpr<'a>(pub &'a Expr);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Name<'a>(pub &'a Column);

impl PartialEq for Like<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

pub fn names<'a>(cx: &Context<'a>, like: Like<'a>) -> &'a [Name<'a>] {
    cx.collect(cx.arena.keep(like.0.schema().columns()).iter().map(Name))
}

pub fn position(_: &Context, like: Like, name: Name) -> Option<i64> {
    like.0.schema().maybe_index_of_column(name.0).map(|at| at as i64)
}

pub fn same_schema(_: &Context, a: Like, b: Like) -> bool {
    a.0.schema() == b.0.schema()
}

impl<'a> Notation<'a, Algebra> for Name<'a> {
    fn write(self, out: &mut Printer<'a, '_, Algebra>) {
        out.text(&self.0.flat_name());
    }

    fn read(from: &mut Reader<'a, '_, Algebra>) -> Parsed<Self> {
        Ok(Self(from.cx.arena.keep(Column::from_qualified_name(from.word()?))))
    }
}

impl<'a> Notation<'a, Algebra> for Like<'a> {
    fn write(self, out: &mut Printer<'a, '_, Algebra>) {
        out.value(names(out.cx, self));
    }

    fn read(from: &mut Reader<'a, '_, Algebra>) -> Parsed<Self> {
        let field = |Name(column): &Name| {
            (column.relation.clone(), Arc::new(Field::new(&column.name, DataType::Int64, true)))
        };
        let fields = from.value::<&[Name]>()?.iter().map(field).collect();
        let schema = DFSchema::new_with_metadata(fields, Default::default());
        let schema = Arc::new(schema.map_err(|error| NotationError(error.to_string()))?);
        let plan = LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema });
        Ok(Self(from.cx.arena.keep(plan)))
    }
}
