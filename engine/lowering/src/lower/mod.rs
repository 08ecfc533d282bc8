//! Turns each physical operator into the DataFusion operator that does just that. It makes no
//! choices, beyond carrying a column only as far as something reads it.

mod added;
mod aggregate;
mod awaited;
mod cluster;
mod exchange;
mod join;
mod lowered;
mod rows;
mod scan;
mod sort;
mod stored;
mod window;

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{Result, internal_datafusion_err, internal_err};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExecBuilder;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::union::UnionExec;
use foldhash::HashMap;
use itertools::Itertools;
use weir_kernels::operator::Plan;
use weir_kernels::operators;
use weir_kernels::operators::projected;
use weir_kernels::operators::{PendingScan, RuntimeFilter, SharedRows, TopNThreshold, WorkRows};
use weir_kernels::scalars::pick;
use weir_plan::{Col, Cols, Cx, Rel, RelOp, SortAgg, Step, Type};

pub use self::added::{OwnPlanner, Site};
pub use self::cluster::{Fragment, Outgoing, Task, Workers};
pub use self::lowered::Lowered;
use crate::functions::{Functions, Scalars};
use crate::source::Source;

pub struct Lowering<'a, 'c> {
    cx: &'c Cx<'a>,
    functions: &'c Functions<'c>,
    sources: &'c [Arc<Source>],
    streams: usize,
    filters: HashMap<Col, Arc<RuntimeFilter>>,
    thresholds: HashMap<Col, Arc<TopNThreshold>>,
    ctes: HashMap<Col, (Arc<SharedRows>, Vec<Col>)>,
    work_tables: HashMap<Col, WorkRows>,
    site: exchange::Site<'a, 'c>,
    /// Under a `PerBucket`: for each stream, the scan's streams that it runs in turn.
    turns: Option<Vec<Vec<usize>>>,
    /// Scans of other providers, which must be planned before the plan runs.
    pub pending: Vec<Arc<PendingScan>>,
    /// If it is not None, each operator with the stopwatch that it runs under.
    pub made: Option<Vec<(Rel<'a>, Plan)>>,
}

fn gathered(plan: Plan) -> Plan {
    if plan.output_partitioning().partition_count() == 1 {
        plan
    } else {
        Arc::new(CoalescePartitionsExec::new(plan))
    }
}

impl<'a, 'c> Lowering<'a, 'c> {
    pub fn new(cx: &'c Cx<'a>, functions: &'c Functions<'c>, sources: &'c [Arc<Source>]) -> Self {
        let (filters, thresholds, ctes, work_tables, pending) = Default::default();
        Self {
            cx,
            functions,
            sources,
            streams: cx.query.get().streams as usize,
            filters,
            thresholds,
            ctes,
            work_tables,
            pending,
            turns: None,
            made: None,
            site: Default::default(),
        }
    }

    /// The plan for an `Output`, with its columns named as given.
    pub fn output(&mut self, rel: Rel<'a>, names: impl Iterator<Item = String>) -> Result<Plan> {
        let RelOp::Output(output) = rel.op() else {
            return internal_err!("a plan starts with Output");
        };
        let input = self.lower(output.input, Cols::of(self.cx, output.cols))?;
        let columns =
            output.cols.iter().zip(names).map(|(col, name)| Ok((input.column(*col)?, name)));
        let plan = operators::plain_projection(columns.collect::<Result<Vec<_>>>()?, input.plan)?;
        Ok(self.measured(rel, plan))
    }

    /// An operator under a stopwatch, if operators are being measured and it runs on this node.
    fn measured(&mut self, rel: Rel<'a>, plan: Plan) -> Plan {
        match &mut self.made {
            Some(made) if !self.site.is_cutting() => {
                made.push_mut((rel, operators::stopwatch(plan))).1.clone()
            }
            _ => plan,
        }
    }

    fn field(&self, col: Col) -> Field {
        Field::new(
            self.cx.column_name(col),
            self.functions.data_type(self.cx.column_type(col)),
            true,
        )
    }

    fn schema(&self, cols: &[Col]) -> SchemaRef {
        Arc::new(Schema::new(cols.iter().map(|col| self.field(*col)).collect_vec()))
    }

    fn scalars<'s>(&'s self, input: &'s Lowered) -> Scalars<'a, 's> {
        Scalars {
            cx: self.cx,
            functions: self.functions,
            cols: &input.cols,
            schema: input.plan.properties().eq_properties.schema(),
        }
    }

    /// Only the columns needed, for an operator that copies or holds all that it is given.
    fn narrow(&mut self, rel: Rel<'a>, needed: Cols<'a>) -> Result<Lowered> {
        let lowered = self.lower(rel, needed)?;
        let kept = lowered.kept(needed);
        lowered.selected(&kept)
    }

    fn exactly(&mut self, rel: Rel<'a>, cols: &[Col]) -> Result<Plan> {
        Ok(self.lower(rel, Cols::of(self.cx, cols))?.arranged(cols.iter().copied())?.plan)
    }

    /// An operator that gives at least the columns needed.
    fn lower(&mut self, rel: Rel<'a>, needed: Cols<'a>) -> Result<Lowered> {
        let lowered = self.operator(rel, needed).and_then(|it| self.with_one_nan(rel, it))?;
        lowered.with(|plan| Ok(self.measured(rel, plan)))
    }

    /// The total of opposite infinities is a NaN of its own, as is that of any float computation.
    fn with_one_nan(&self, rel: Rel<'a>, rows: Lowered) -> Result<Lowered> {
        let calls = match rel.op() {
            RelOp::HashAgg(aggregate) if matches!(aggregate.step, Step::Single | Step::Final) => {
                aggregate.aggs
            }
            RelOp::SortAgg(aggregate) => aggregate.aggs,
            RelOp::Window(window) => window.calls,
            _ => &[],
        };
        let is_float = |col: Col| matches!(self.cx.column_type(col), Type::Float(_));
        let computed = calls.iter().map(|call| call.col).filter(|col| is_float(*col)).collect_vec();
        if computed.is_empty() {
            return Ok(rows);
        }
        let column = |(at, col): (usize, &Col)| match rows.at(at) {
            (values, name) if computed.contains(col) => {
                let options = self.functions.session.config().options().clone();
                (
                    weir_kernels::scalars::with_one_nan(
                        values,
                        self.field(*col).data_type().clone(),
                        options,
                    ),
                    name,
                )
            }
            other => other,
        };
        let columns = rows.cols.iter().enumerate().map(column).collect_vec();
        rows.with(|input| projected(columns, input))
    }

    fn operator(&mut self, rel: Rel<'a>, needed: Cols<'a>) -> Result<Lowered> {
        let cx = self.cx;
        let below = needed.union(cx, rel.uses());
        match *rel.op() {
            RelOp::With(_) | RelOp::Recursive(_) if self.site.is_cutting() => {
                self.within_task(|alone| alone.lower(rel, needed))
            }
            RelOp::TableScan(scan) => self.scan(scan, needed),
            RelOp::HashJoin(join) => self.hash_join(join, needed, below),
            op if let Some(join) = op.as_keyed_join() => {
                self.merge_join(join, rel.defines(cx), below)
            }
            RelOp::NestedLoopJoin(join) => self.nested_loop_join(join, needed, below),
            RelOp::HashAgg(aggregate) => self.aggregate(aggregate, rel.uses()),
            RelOp::SortAgg(SortAgg { keys, aggs, input }) => {
                let input = self.lower(input, rel.uses())?;
                self.grouped(operators::sorted_aggregate, keys, aggs, false, input)
            }
            RelOp::PerBucket(buckets) => self.per_bucket(buckets.input, needed),
            RelOp::Decode(decode) => {
                let codes =
                    cx.collect(decode.codes.iter().filter(|code| needed.contains(code.text)));
                let input = self.lower(
                    decode.input,
                    needed.union(cx, Cols::of(cx, cx.collect(codes.iter().map(|code| code.code)))),
                )?;
                let text = |code: &&weir_plan::Code| {
                    Ok((
                        code.text,
                        pick(
                            input.column(code.code)?,
                            self.functions.words(code.words, cx.column_type(code.text))?,
                        ),
                    ))
                };
                self.project(codes.iter().map(text).collect::<Result<_>>()?, input, needed)
            }
            RelOp::Window(window) => self.window(window, below),
            RelOp::Filter(filter) => {
                let input = self.lower(filter.input, below)?;
                let predicate = self.scalars(&input).all(filter.preds)?;
                self.filter(input, predicate, needed)
            }
            RelOp::ProbeFilter(filter) => {
                let input = self.lower(filter.input, below)?;
                let predicate = self.probe(filter.probe.id, input.column(filter.probe.col)?);
                self.filter(input, predicate, needed)
            }
            RelOp::BuildFilter(build) => {
                let input = self.lower(build.input, below)?;
                let filter = self.runtime_filter(build.id);
                let key = input.column(build.key)?;
                input.with(|input| Ok(filter.build_from(key, input)))
            }
            RelOp::Project(project) => {
                let input = self.lower(project.input, below)?;
                let input =
                    project.defs.iter().try_fold(input, |input, def| self.awaiting(input, def))?;
                let computed = project
                    .defs
                    .iter()
                    .filter(|def| self.async_call(def.expr).is_none())
                    .map(|def| Ok((def.col, self.scalars(&input).expr(def.expr)?)));
                self.project(computed.collect::<Result<_>>()?, input, needed)
            }
            RelOp::Exchange(exchange) => self.exchange(rel, exchange, below),
            RelOp::Sort(sort) => self.sort(sort, below),
            RelOp::Shortlist(list) => self.shortlist(list, below),
            RelOp::Limit(limit) => self.lower(limit.input, needed)?.with(|input| {
                Ok(Arc::new(GlobalLimitExec::new(
                    input,
                    limit.skip as usize,
                    limit.fetch.map(|fetch| fetch as usize),
                )))
            }),
            RelOp::Values(values) => self.values(values),
            RelOp::Union(union) => {
                let mut branches = Vec::new();
                let mut cols = Vec::new();
                for (branch, sources) in union.branches.iter().zip(union.sources) {
                    let branch = self.lower(*branch, Cols::of(cx, sources))?;
                    cols = union
                        .cols
                        .iter()
                        .zip(*sources)
                        .flat_map(|(col, from)| branch.positions(*from).map(|_| *col))
                        .collect();
                    branches.push(branch.arranged(sources.iter().copied())?.plan);
                }
                let plan = union_of(branches)?;
                Ok(Lowered { plan: if union.gathered { gathered(plan) } else { plan }, cols })
            }
            RelOp::Repeat(repeat) => self.repeat(repeat, needed, below),
            RelOp::Unnest(unnest) => self.unnest(unnest, needed, below),
            RelOp::With(with) => {
                let def = self.narrow(with.def, with.body.shared())?;
                let rows = Arc::new(SharedRows::default());
                self.ctes.insert(with.id, (rows.clone(), def.cols));
                self.lower(with.body, needed)?.with(|body| Ok(rows.around(body, def.plan)))
            }
            RelOp::CteScan(scan) => {
                let (rows, stored) = self
                    .ctes
                    .get(&scan.id)
                    .ok_or_else(|| internal_datafusion_err!("a CTE is read outside its scope"))?;
                let position = |def: &weir_plan::Def| {
                    stored.iter().position(|col| Some(*col) == def.expr.as_column())
                };
                let cols = scan.cols.iter().map(|def| def.col).collect_vec();
                Ok(Lowered {
                    plan: rows.reader(
                        scan.cols.iter().filter_map(position).collect(),
                        self.schema(&cols),
                        self.streams,
                    ),
                    cols,
                })
            }
            RelOp::Recursive(recursive) => {
                let rows = self.work_tables.entry(recursive.id).or_default().clone();
                let start = self.exactly(recursive.start, recursive.seeds)?;
                let step = self.exactly(recursive.step, recursive.grown)?;
                Ok(Lowered {
                    plan: rows.recursion(
                        start,
                        step,
                        recursive.distinct,
                        self.schema(recursive.cols),
                    ),
                    cols: recursive.cols.to_vec(),
                })
            }
            RelOp::WorkTable(table) => {
                let schema = self.schema(table.cols);
                Ok(Lowered {
                    plan: self.work_tables.entry(table.id).or_default().reader(schema),
                    cols: table.cols.to_vec(),
                })
            }
            RelOp::Chosen(chosen) => self.lower(chosen.input, needed),
            RelOp::Probing(probing) => self.lower(probing.input, needed),
            RelOp::Extension(extension) => self.extension(extension),
            RelOp::Added(node) => self.added(rel, node, needed),
            other => internal_err!("`{}` cannot run", other.name()),
        }
    }

    fn project(
        &self,
        computed: Vec<(Col, PhysicalExprRef)>,
        input: Lowered,
        needed: Cols,
    ) -> Result<Lowered> {
        let kept = input.kept(needed).into_iter().map(|at| (input.cols[at], input.at(at)));
        let added = computed
            .into_iter()
            .map(|(col, expr)| (col, (expr, self.cx.column_name(col).to_owned())));
        let (cols, exprs): (Vec<_>, Vec<_>) = kept.chain(added).unzip();
        Ok(Lowered { plan: projected(exprs, input.plan)?, cols })
    }

    fn runtime_filter(&mut self, id: Col) -> Arc<RuntimeFilter> {
        self.filters.entry(id).or_default().clone()
    }

    /// The test of a key against a runtime filter, which a shortlist above makes or else a join.
    fn probe(&mut self, id: Col, key: PhysicalExprRef) -> PhysicalExprRef {
        match self.thresholds.get(&id) {
            Some(threshold) => threshold.clone().probe(key),
            None => self.runtime_filter(id).probe(key),
        }
    }

    fn filter(&self, input: Lowered, predicate: PhysicalExprRef, needed: Cols) -> Result<Lowered> {
        let kept = input.kept(needed);
        let cols = kept.iter().map(|&at| input.cols[at]).collect();
        let filter = FilterExecBuilder::new(predicate, input.plan)
            .with_batch_size(self.functions.session.config().batch_size());
        Ok(Lowered { plan: Arc::new(filter.apply_projection(Some(kept))?.build()?), cols })
    }
}

/// DataFusion's union compares each of its inputs with every other, so a wide one is a tree of them.
fn union_of(branches: Vec<Plan>) -> Result<Plan> {
    const MOST_INPUTS: usize = 64;
    if branches.len() <= MOST_INPUTS {
        return UnionExec::try_new(branches);
    }
    let parts = branches.chunks(MOST_INPUTS).map(|part| UnionExec::try_new(part.to_vec()));
    union_of(parts.try_collect()?)
}
