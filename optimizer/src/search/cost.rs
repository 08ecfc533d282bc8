//! The cost model: a weighted sum of the bytes processed, held and sent.

use weir_plan::{Agg, Cols, Cx, Dist, Rel, RelOp, Step, TableScan, Type, run_count, unevenness};

use super::properties::{Delivered, Enforcer, Layout};
use crate::settings;

/// Bytes of keys that fit in the processor's caches. Probes slow down as a table outgrows it.
const CACHED_BYTES: f64 = 100_000.0;
/// What each row costs whatever its columns, in bytes.
const ROW_OVERHEAD: f64 = 8.0;
/// Decoding a byte of a file, relative to passing one on.
const DECODE: f64 = 4.0;
/// Hashing and copying a byte into another stream.
const REPARTITION: f64 = 2.0;
/// Fewer rows than this gain nothing from more cores.
const SPLIT_ROWS: f64 = 16_384.0;
/// Comparing a pair of rows in a nested loop, in bytes.
const PAIR: f64 = 8.0;

/// Advancing past a row in a merge, for each level of its tree or each key compared, in bytes.
const MERGE_STEP: f64 = 40.0;
/// What a hash table holds for each row, besides the row.
const TABLE_ENTRY: f64 = 24.0;
const OUT_OF_MEMORY: f64 = 100.0;
/// Adding a value to the set of a DISTINCT call, in bytes. With groups, each has a set of its own.
const SET_INSERT: f64 = 100.0;
/// The same where integers are counted, which DataFusion does for all groups at once.
const INTEGER_SET_INSERT: f64 = 24.0;
/// What a plan that a hard gate forbids costs, relative to its own cost. It is still a plan of last resort.
pub(super) const FORBIDDEN: f64 = 1e6;

#[derive(Clone, Copy)]
pub(super) struct Size {
    rows: f64,
    bytes: f64,
}

impl Size {
    pub fn of<'a>(cx: &Cx<'a>, rel: Rel<'a>, cols: Cols<'a>) -> Self {
        let width = |col| match cx.column_type(col) {
            Type::Null | Type::Token => 0.0,
            Type::Bool => 1.0,
            Type::Int(bits) | Type::UInt(bits) | Type::Float(bits) => bits as f64 / 8.0,
            Type::Date => 4.0,
            Type::Timestamp(_) => 8.0,
            Type::Decimal(..) | Type::State => 16.0,
            Type::Text(_) | Type::Other(_) => 24.0,
        };
        let rows = rel.rows(cx);
        Self { rows, bytes: rows * (ROW_OVERHEAD + cols.iter().map(width).sum::<f64>()) }
    }
}

pub(super) struct CostModel<'a, 'c> {
    cx: &'c Cx<'a>,
    cpu: f64,
    memory: f64,
    /// Zero on one node, where every exchange is local.
    network: f64,
    nodes: f64,
    streams: f64,
    memory_limit: f64,
}

impl<'a, 'c> CostModel<'a, 'c> {
    pub fn new(cx: &'c Cx<'a>) -> Self {
        let nodes = cx.query.get().nodes as f64;
        let streams = cx.query.get().streams as f64;
        let weight = |setting: settings::Number| setting.get(cx).clamp(0.0, 1e12);
        let network = if nodes > 1.0 { weight(settings::NETWORK_WEIGHT) } else { 0.0 };
        Self {
            cx,
            cpu: weight(settings::CPU_WEIGHT),
            memory: weight(settings::MEMORY_WEIGHT),
            network,
            nodes,
            streams,
            memory_limit: match cx.setting("query_mem_limit", 0) {
                ..=0 => f64::MAX,
                bytes => bytes as f64,
            },
        }
    }

    fn total(&self, cpu: f64, memory: f64, network: f64) -> f64 {
        // Never zero, so that of two plans that are otherwise equal the smaller wins.
        1.0 + self.cpu * cpu + self.memory * memory + self.network * network
    }

    fn scan(&self, scan: TableScan<'a>, output: Size) -> f64 {
        let cx = self.cx;
        let TableScan { table, partitions, buckets, .. } = scan;
        let rows = |partitions, buckets| {
            table.design().rows_in(partitions, buckets).map(|(_, rows)| rows as f64).sum::<f64>()
        };
        let share = if partitions.or(buckets).is_some() {
            rows(partitions, buckets) / rows(None, None).max(1.0)
        } else {
            1.0
        };
        let uneven = scan.by.is_some() && output.rows * share > SPLIT_ROWS;
        let waiting = if uneven { unevenness(cx, table, partitions, buckets) } else { 1.0 };
        let levels = match scan.order {
            [] => 0.0,
            _ => (run_count(cx, table, partitions) as f64 / (self.nodes * self.streams))
                .max(1.1)
                .log2(),
        };
        (DECODE * output.bytes + MERGE_STEP * levels * output.rows) * share * waiting
    }

    /// The cost of an operator alone.
    pub fn operator(&self, op: Rel<'a>, output: Size, inputs: &[Size]) -> f64 {
        let parallelism = self.nodes.max(self.streams);
        match (*op.op(), inputs) {
            (RelOp::TableScan(scan), _) => self.total(self.scan(scan, output), 0.0, 0.0),
            (RelOp::MergeJoin(join), [left, right]) => {
                let copies = if join.broadcast { self.nodes * self.streams } else { 1.0 };
                let compared =
                    (left.rows + right.rows * copies) * MERGE_STEP * (1 + join.keys.len()) as f64;
                self.total(
                    compared + 2.0 * output.bytes,
                    if join.broadcast { right.bytes * self.nodes } else { 0.0 },
                    0.0,
                )
            }
            (RelOp::HashJoin(join), [left, right]) => {
                let misses = (8.0 * join.keys.len() as f64 * right.rows / CACHED_BYTES).ln();
                let probes = left.rows * ROW_OVERHEAD * (1 + join.keys.len()) as f64;
                // Holding a row costs about the same whatever its width, which the output pays for.
                let held = (right.bytes * right.rows * 32.0).sqrt();
                // Past the limit it spills, and fails if one key has most of the rows.
                let per_node = (right.bytes + TABLE_ENTRY * right.rows)
                    / if join.broadcast { 1.0 } else { self.nodes };
                let held =
                    if per_node > self.memory_limit / 2.0 { held * OUT_OF_MEMORY } else { held };
                if join.broadcast {
                    // One stream builds the table while the node's others wait.
                    self.total(
                        held * self.streams + probes * misses.clamp(1.0, 12.0) + output.bytes,
                        held * self.nodes,
                        0.0,
                    )
                } else {
                    self.total(
                        held + probes * (misses - parallelism.ln()).clamp(1.0, 12.0) + output.bytes,
                        held,
                        0.0,
                    )
                }
            }
            (RelOp::NestedLoopJoin(join), [left, right]) => {
                let penalty = if join.on.is_empty() {
                    settings::CROSS_JOIN_PENALTY.get(self.cx).clamp(0.0, 1e12)
                } else {
                    1.0
                };
                self.total(
                    penalty * PAIR * left.rows * right.rows + output.bytes,
                    right.bytes * self.nodes,
                    0.0,
                )
            }
            (RelOp::HashAgg(aggregate), [input]) => {
                let serial = aggregate.keys.is_empty()
                    && matches!(aggregate.step, Step::Single | Step::Final)
                    && input.rows > SPLIT_ROWS;
                let insert = |agg: &Agg| match (agg.func.name(), agg.func.0.params) {
                    ("count", [Type::Int(_) | Type::UInt(_)]) => INTEGER_SET_INSERT,
                    _ if aggregate.keys.is_empty() => SET_INSERT,
                    _ => 3.0 * SET_INSERT,
                };
                let work = input.bytes
                    + input.rows
                        * aggregate.aggs.iter().filter(|agg| agg.distinct).map(insert).sum::<f64>();
                let weight = aggregate.weight.map_or(1.0, |percent| percent as f64 / 100.0);
                weight
                    * self.total(work * if serial { parallelism } else { 1.0 }, output.bytes, 0.0)
            }
            (RelOp::Sort(sort), [input]) if sort.step == Step::Final => {
                self.total(input.bytes, 0.0, 0.0)
            }
            (RelOp::Sort(_), [input]) => self.total(input.bytes, output.bytes, 0.0),
            (RelOp::With(with), [_, def]) => match settings::CTE_REUSE_RATE.get(self.cx) {
                rate if rate < 0.0 && with.optional => f64::INFINITY,
                rate => self.total(0.0, def.bytes * rate.clamp(0.0, 1e12) / 2.0, 0.0),
            },
            (RelOp::Chosen(chosen), _)
                if !chosen.reader && settings::CTE_REUSE_RATE.get(self.cx) == 0.0 =>
            {
                1e100
            }
            (RelOp::Filter(_), [input]) => self.total(input.rows * ROW_OVERHEAD, 0.0, 0.0),
            (
                RelOp::Project(_)
                | RelOp::Window(_)
                | RelOp::Repeat(_)
                | RelOp::Unnest(_)
                | RelOp::CteScan(_),
                _,
            ) => self.total(output.bytes, 0.0, 0.0),
            _ => self.total(0.0, 0.0, 0.0),
        }
    }

    pub fn enforcer(&self, enforcer: Enforcer, size: Size, input: Delivered) -> f64 {
        let bytes = size.bytes;
        match enforcer {
            Enforcer::Sort(Step::Final, _) => self.total(bytes, 0.0, 0.0),
            Enforcer::Sort(..) => self.total(bytes * size.rows.log2().max(1.0) / 4.0, bytes, 0.0),
            Enforcer::Exchange(Dist::Broadcast) => {
                self.total(bytes * (self.nodes - 1.0), 0.0, bytes * self.nodes)
            }
            Enforcer::Exchange(Dist::Hash(_) | Dist::Routed(..)) => {
                self.total(REPARTITION * bytes, 0.0, bytes)
            }
            Enforcer::Exchange(Dist::Gather | Dist::OrderedGather)
                if input.layout == Layout::Single =>
            {
                self.total(0.0, 0.0, 0.0)
            }
            Enforcer::Exchange(_) => self.total(size.rows, 0.0, bytes),
        }
    }
}
