//! Scans, projections, filters, limits, unions and the other simple operators.

use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{
    DFSchemaRef, Result, ScalarValue, internal_err, not_impl_err, plan_datafusion_err, plan_err,
};
use datafusion::logical_expr as df;
use datafusion::logical_expr::binary::type_union_coercion;
use datafusion::logical_expr::{Distinct, LogicalPlan};
use weir_formats::file_columns::FileColumn;
use weir_plan::{Col, Expr, Rel, RelOp, Scan, Slot, Table, Type, Unnest, Values};
use weir_sql::build::{Rows, union};

use super::opaque::hidden_query;
use super::sql::sql_query;
use super::{Binding, Block, Importer, Relation, Scope};
use crate::functions::Callable;

impl<'a> Importer<'a, '_> {
    pub(super) fn operator(&mut self, plan: &LogicalPlan) -> Result<Relation<'a>> {
        let cx = self.cx;
        match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan),
            LogicalPlan::SubqueryAlias(alias) => self.alias(alias),
            LogicalPlan::Subquery(subquery) => self.relation(&subquery.subquery),
            LogicalPlan::Repartition(repartition) => self.relation(&repartition.input),
            LogicalPlan::Projection(projection) => {
                let input = self.relation(&projection.input)?;
                self.project(input, &projection.expr, &projection.schema)
            }
            LogicalPlan::Filter(filter) => {
                let input = self.relation(&filter.input)?;
                self.filter(input, &filter.predicate)
            }
            LogicalPlan::Sort(sort) => {
                let mut input = self.relation(&sort.input)?;
                input.order = self.keys(&mut input, &sort.expr)?;
                input.limit(cx, 0, sort.fetch.map(|fetch| fetch as i64));
                Ok(input)
            }
            LogicalPlan::Limit(limit) => {
                let mut input = self.relation(&limit.input)?;
                let skip = self.row_count(limit.skip.as_deref())?;
                let fetch = self.row_count(limit.fetch.as_deref())?;
                input.limit(cx, skip.unwrap_or(0), fetch);
                Ok(input)
            }
            LogicalPlan::EmptyRelation(empty) => {
                let cols = self.new_columns(&empty.schema);
                let row = cx.collect(
                    cols.iter().map(|col| cx.literal(weir_plan::Value::Null, cx.column_type(*col))),
                );
                let rel =
                    cx.rel(Values { cols, rows: cx.collect(empty.produce_one_row.then_some(row)) });
                Ok(Relation::new(rel, Scope::new(&empty.schema, cols.iter().copied())))
            }
            LogicalPlan::Values(values) => self.values(values),
            LogicalPlan::Union(_) => self.union_chain(plan, false),
            LogicalPlan::Distinct(Distinct::All(input)) => {
                let is_union = matches!(**input, LogicalPlan::Union(_));
                let mut input =
                    if is_union { self.union_chain(input, true)? } else { self.relation(input)? };
                let written = cx.collect(input.scope.cols());
                let cols = self.matchable(&mut input, written);
                input.aggregate(cx, &cols, &[]);
                Ok(Relation::new(input.rel, Scope::new(plan.schema(), cols)))
            }
            LogicalPlan::Distinct(Distinct::On(on)) => self.distinct_on(on),
            LogicalPlan::Aggregate(aggregate) => self.aggregate(aggregate),
            LogicalPlan::Window(window) => self.window(window),
            LogicalPlan::Join(join) => self.join(join),
            LogicalPlan::Unnest(unnest) => self.unnest(unnest),
            LogicalPlan::RecursiveQuery(query) => self.recursive(query),
            _ if let Some(query) = sql_query(plan) => {
                let (output, _) = query.output(cx, self.functions, self.tables, self.started)?;
                let RelOp::Output(output) = *output.op() else {
                    return internal_err!("a plan starts with Output");
                };
                let mut rows = Relation::new(
                    output.input,
                    Scope::new(plan.schema(), output.cols.iter().copied()),
                );
                rows.order = output.order;
                Ok(rows)
            }
            _ => match hidden_query(plan) {
                Some(inner) => self.relation(inner).map(|inner| Relation {
                    scope: Scope::new(plan.schema(), inner.scope.cols()),
                    ..inner
                }),
                None if let LogicalPlan::Extension(extension) = plan => {
                    self.extension(&extension.node)
                }
                None => not_impl_err!("Weir cannot plan `{}` within a query", plan.display()),
            },
        }
    }

    fn extension(&mut self, node: &Arc<dyn df::UserDefinedLogicalNode>) -> Result<Relation<'a>> {
        let cx = self.cx;
        let (mut sources, mut orders, mut branches) = (Vec::new(), Vec::new(), Vec::new());
        for input in node.inputs() {
            let mut input = self.relation(input)?;
            sources.push(cx.collect(input.scope.cols()));
            orders.push(input.order);
            branches.push(input.plan(cx));
        }
        let callable = Callable::Extension(node.clone());
        let func = self.functions.func(cx, node.name(), callable, ([], &DataType::Null), |_| {});
        let cols = self.new_columns(node.schema());
        let (sources, orders, branches) = (cx.list(&sources), cx.list(&orders), cx.list(&branches));
        let rel = cx.rel(weir_plan::Extension { func, cols, sources, orders, branches });
        Ok(Relation::new(rel, Scope::new(node.schema(), cols.iter().copied())))
    }

    pub(super) fn new_columns(&self, schema: &DFSchemaRef) -> &'a [Col] {
        self.cx.collect(
            schema
                .fields()
                .iter()
                .map(|field| self.cx.column(field.name(), self.functions.ty(field.data_type()))),
        )
    }

    /// A scan of all of a table, and its column for each field.
    pub(super) fn table_scan(
        &mut self,
        table: Table<'a>,
        fields: &[FieldRef],
    ) -> (Rel<'a>, &'a [Col]) {
        let cx = self.cx;
        let column = |(index, field): (usize, &FieldRef)| {
            cx.scanned_column(field.name(), self.functions.ty(field.data_type()), table, index)
        };
        let cols = cx.collect(fields.iter().enumerate().map(column));
        let mut slots = cols.to_vec();
        while let Some(added) = table.column_name(slots.len()).and_then(FileColumn::named) {
            let col = cx.column(added.name(), self.functions.ty(&added.data_type()));
            self.file_columns.push((added, *slots.push_mut(col)));
        }
        let slots = cx.collect(slots.into_iter().zip(0..).map(|(col, index)| Slot { col, index }));
        (cx.rel(Scan { table, cols: slots, partitions: None, buckets: None }), cols)
    }

    fn scan(&mut self, scan: &df::TableScan) -> Result<Relation<'a>> {
        let full = scan.source.schema();
        let schema = match scan.projection {
            Some(_) => {
                df::LogicalPlanBuilder::scan(scan.table_name.clone(), scan.source.clone(), None)?
                    .schema()
                    .clone()
            }
            None => scan.projected_schema.clone(),
        };
        let mut relation = if let Some(view) = scan.source.get_logical_plan() {
            let view = self.relation(&view)?;
            Relation { scope: Scope::new(&schema, view.scope.cols()), ..view }
        } else if let Some(table) = (self.tables)(&scan.source) {
            let (rel, cols) = self.table_scan(table, schema.fields());
            Relation::new(rel, Scope::new(&schema, cols.iter().copied()))
        } else {
            self.work_table(scan, &schema)?
        };
        relation =
            scan.filters.iter().try_fold(relation, |input, filter| self.filter(input, filter))?;
        if let Some(projection) = &scan.projection {
            let kept = projection
                .iter()
                .filter(|at| **at < full.fields().len())
                .map(|&at| relation.scope.bindings[at]);
            relation.scope = Scope::new(&scan.projected_schema, kept.collect::<Vec<_>>());
        }
        Ok(relation)
    }

    pub(super) fn project(
        &mut self,
        mut input: Relation<'a>,
        exprs: &[df::Expr],
        schema: &DFSchemaRef,
    ) -> Result<Relation<'a>> {
        let mut bindings = Vec::with_capacity(exprs.len());
        input.block = input.block.or(Some(Block::Rows(input.plan(self.cx))));
        for (expr, field) in exprs.iter().zip(schema.fields()) {
            bindings.push(match expr {
                df::Expr::Column(column) => self.binding(&input.scope, column)?,
                _ => {
                    let expr = self.expr(&mut input, expr)?;
                    // An outer join above must be able to pad it, so it cannot be another query's column.
                    Binding::from(input.own_column(self.cx, expr, field.name()))
                }
            });
        }
        if matches!(input.block, Some(Block::Grouped(_))) {
            let rows = input.plan(self.cx);
            let read = bindings.iter().map(|binding| binding.col).chain(rows.outer().iter());
            if let Some(col) = read
                .filter(|col| {
                    input.scope.has(*col) && self.lifted.iter().all(|agg| agg.col != *col)
                })
                .find(|col| !rows.cols().contains(*col))
            {
                return plan_err!(
                    "`{}` must be a grouping key or within an aggregate",
                    self.cx.column_name(col)
                );
            }
        }
        let scope =
            Scope { hidden: Some(Rc::new(input.scope.clone())), ..Scope::new(schema, bindings) };
        Ok(Relation { scope, block: None, ..input })
    }

    pub(super) fn filter(
        &mut self,
        mut input: Relation<'a>,
        predicate: &df::Expr,
    ) -> Result<Relation<'a>> {
        let preds = self.conjuncts(&mut input, predicate)?;
        input.filter(self.cx, &preds);
        Ok(input)
    }

    /// One row and no columns, for expressions that stand alone.
    pub(super) fn unit(&self) -> Relation<'a> {
        let scope = Scope::new(datafusion::common::DFSchema::empty_ref(), None::<Col>);
        Relation { rows: Rows::unit(self.cx), scope, block: None }
    }

    fn row_count(&mut self, count: Option<&df::Expr>) -> Result<Option<i64>> {
        let Some(count) = count else { return Ok(None) };
        let count = self.expr(&mut self.unit(), count)?;
        if !count.cols().is_empty() {
            return not_impl_err!("LIMIT and OFFSET must be constants");
        }
        match self.functions.constant(self.cx, self.cast(count, Type::Int(64))?)? {
            ScalarValue::Int64(count) if count.is_none_or(|count| count >= 0) => Ok(count),
            count => plan_err!("LIMIT and OFFSET must not be negative, but one is {count}"),
        }
    }

    fn values(&mut self, values: &df::Values) -> Result<Relation<'a>> {
        let cx = self.cx;
        let cols = self.new_columns(&values.schema);
        let mut rows: Vec<(Relation<'a>, &'a [Expr<'a>])> = Vec::new();
        for row in &values.values {
            let mut unit = self.unit();
            let cells = row.iter().zip(cols).map(|(cell, col)| {
                self.expr(&mut unit, cell).and_then(|cell| self.cast(cell, cx.column_type(*col)))
            });
            let cells = cx.list(&cells.collect::<Result<Vec<_>>>()?);
            rows.push((unit, cells));
        }
        if rows.iter().flat_map(|row| row.1).all(|cell| cell.cols().is_empty() && !cell.volatile())
        {
            let rel = cx.rel(Values { cols, rows: cx.collect(rows.iter().map(|row| row.1)) });
            return Ok(Relation::new(rel, Scope::new(&values.schema, cols.iter().copied())));
        }
        let branch = |(mut unit, cells): (Relation<'a>, &[Expr<'a>])| {
            let cols: Vec<_> = cells.iter().map(|cell| unit.column(cx, *cell, "value")).collect();
            Relation { scope: Scope::new(&values.schema, cols), ..unit }
        };
        self.union(rows.into_iter().map(branch).collect(), &values.schema)
    }

    /// A chain of unions is one operator. Under a DISTINCT, the links' own DISTINCTs add nothing.
    fn union_chain(&mut self, plan: &LogicalPlan, distinct: bool) -> Result<Relation<'a>> {
        let mut open = vec![plan];
        let mut branches = Vec::new();
        while let Some(plan) = open.pop() {
            match plan {
                LogicalPlan::Union(union) => {
                    open.extend(union.inputs.iter().rev().map(AsRef::as_ref))
                }
                LogicalPlan::Distinct(Distinct::All(input))
                    if distinct && matches!(**input, LogicalPlan::Union(_)) =>
                {
                    open.push(input)
                }
                _ => branches.push(self.relation(plan)?),
            }
        }
        self.union(branches, plan.schema())
    }

    pub(super) fn common_type(&self, a: Type, b: Type) -> Result<Type> {
        if a == b {
            return Ok(a);
        }
        let [a, b] = self.functions.pair(a, b);
        let common = type_union_coercion(&a, &b)
            .ok_or_else(|| plan_datafusion_err!("{a} and {b} have no common type"))?;
        Ok(self.functions.ty(&common))
    }

    /// The relation's columns as these types.
    pub(super) fn converted(&self, input: &mut Relation<'a>, types: &[Type]) -> Result<&'a [Col]> {
        let cx = self.cx;
        let scope = input.scope.clone();
        let convert = |(col, ty): (Col, &Type)| {
            Ok(input.column(cx, self.cast(cx.read(col), *ty)?, cx.column_name(col)))
        };
        Ok(cx.list(&scope.cols().zip(types).map(convert).collect::<Result<Vec<_>>>()?))
    }

    pub(super) fn union(
        &self,
        mut branches: Vec<Relation<'a>>,
        schema: &DFSchemaRef,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        let mut types = vec![Type::Null; schema.fields().len()];
        for branch in &branches {
            for (ty, col) in types.iter_mut().zip(branch.scope.cols()) {
                *ty = self.common_type(*ty, cx.column_type(col))?;
            }
        }
        let sources = branches
            .iter_mut()
            .map(|branch| self.converted(branch, &types))
            .collect::<Result<Vec<_>>>()?;
        let cols = cx.collect(
            schema.fields().iter().zip(&types).map(|(field, ty)| cx.column(field.name(), *ty)),
        );
        let branches: Vec<_> =
            branches.iter_mut().map(|branch| branch.plan(cx)).zip(sources).collect();
        Ok(Relation::new(union(cx, cols, &branches), Scope::new(schema, cols.iter().copied())))
    }

    fn unnest(&mut self, unnest: &df::Unnest) -> Result<Relation<'a>> {
        let cx = self.cx;
        let mut input = self.relation(&unnest.input)?;
        let mut args = Vec::new();
        let mut depths = Vec::new();
        let mut cols = Vec::new();
        let mut bindings = Vec::<Binding>::new();
        for (at, binding) in input.scope.bindings.clone().iter().enumerate() {
            let lists = unnest
                .list_type_columns
                .iter()
                .filter(|(of, _)| *of == at)
                .map(|(_, list)| Some(list.depth));
            let expansions: Vec<_> =
                lists.chain(unnest.struct_type_columns.contains(&at).then_some(None)).collect();
            if expansions.is_empty() {
                bindings.push(*binding);
                continue;
            }
            // The results' types come from the binder, so the argument must have the type that it saw.
            let seen = self.functions.ty(unnest.input.schema().field(at).data_type());
            let arg = input.column(cx, self.cast(cx.read(binding.col), seen)?, "list");
            args.extend(expansions.iter().map(|_| arg));
            depths.extend(expansions);
            for (field, _) in unnest
                .schema
                .fields()
                .iter()
                .zip(&unnest.dependency_indices)
                .filter(|(_, from)| **from == at)
            {
                bindings.push(
                    (*cols.push_mut(cx.column("item", self.functions.ty(field.data_type()))))
                        .into(),
                );
            }
        }
        let callable = Callable::Unnest { depths, options: unnest.options.clone() };
        let func = self.functions.func(cx, "unnest", callable, ([], &DataType::Null), |_| {});
        let rel = cx.rel(Unnest {
            func,
            args: cx.list(&args),
            cols: cx.list(&cols),
            input: input.plan(cx),
        });
        Ok(Relation::new(rel, Scope::new(&unnest.schema, bindings)))
    }
}
