//! The cost model: a weighted sum of the bytes processed, held and sent.

use weir_plan::{
    Agg, Cols, Cx, Dist, HashAgg, HashJoin, MergeJoin, NestedLoopJoin, Rel, RelOp, Step, TableScan,
    Type, run_count, unevenness,
};

use crate::properties::{Delivered, Enforcer, Layout, only_logical};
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
/// A key column in a hash table is one machine word.
const KEY_BYTES: f64 = 8.0;
/// A row of this width is held at the cost of its bytes. Another costs the geometric mean of the two.
const USUAL_ROW_BYTES: f64 = 32.0;
/// A probe that misses every cache, relative to one that hits.
const SLOWEST_PROBE: f64 = 12.0;
/// Keeps costs finite whatever a setting says.
const MOST_WEIGHT: f64 = 1e12;
/// Holding a row in a table that must spill, relative to one that fits.
const OUT_OF_MEMORY: f64 = 100.0;
/// Adding a value to the set of a DISTINCT call, in bytes. With groups, each has a set of its own.
const SET_INSERT: f64 = 100.0;
/// The same where integers are counted, which DataFusion does for all groups at once.
const INTEGER_SET_INSERT: f64 = 24.0;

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
        let weight = |setting: settings::Number| setting.get(cx).clamp(0.0, MOST_WEIGHT);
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
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn operator(&self, op: Rel<'a>, output: Size, inputs: &[Size]) -> f64 {
        match *op.op() {
            RelOp::TableScan(scan) => self.total(self.scan(scan, output), 0.0, 0.0),
            RelOp::MergeJoin(join) => self.merge_join(join, output, inputs[0], inputs[1]),
            RelOp::HashJoin(join) => self.hash_join(join, output, inputs[0], inputs[1]),
            RelOp::NestedLoopJoin(join) => self.nested_loop(join, output, inputs[0], inputs[1]),
            RelOp::HashAgg(aggregate) => self.hash_aggregate(aggregate, output, inputs[0]),
            RelOp::Sort(sort) if sort.step == Step::Final => self.total(inputs[0].bytes, 0.0, 0.0),
            RelOp::Sort(_) => self.total(inputs[0].bytes, output.bytes, 0.0),
            RelOp::With(_) => {
                let rate = self.cx.setting("cbo_cte_reuse_rate", 1.0f64).clamp(0.0, MOST_WEIGHT);
                self.total(0.0, inputs[1].bytes * rate / 2.0, 0.0)
            }
            RelOp::Filter(_) => self.total(inputs[0].rows * ROW_OVERHEAD, 0.0, 0.0),
            RelOp::Project(_)
            | RelOp::Window(_)
            | RelOp::Repeat(_)
            | RelOp::Unnest(_)
            | RelOp::CteScan(_) => self.total(output.bytes, 0.0, 0.0),
            // These hand rows on as they are.
            RelOp::Output(_)
            | RelOp::Limit(_)
            | RelOp::Union(_)
            | RelOp::Values(_)
            | RelOp::Chosen(_)
            | RelOp::Recursive(_)
            | RelOp::WorkTable(_)
            | RelOp::Received(_)
            | RelOp::Needs(_)
            // The search adds this as an enforcer, and post-rules add the others.
            | RelOp::Exchange(_)
            | RelOp::SortAgg(_)
            | RelOp::PerBucket(_)
            | RelOp::Decode(_)
            | RelOp::BuildFilter(_)
            | RelOp::ProbeFilter(_)
            | RelOp::Shortlist(_)
            | only_logical!() => self.total(0.0, 0.0, 0.0),
        }
    }

    /// What multiplies the cost of an operator together with all that is below it.
    pub fn subtree_factor(&self, op: Rel<'a>) -> f64 {
        match op.op() {
            // All that is below runs in one task, while the other nodes wait.
            RelOp::With(_) | RelOp::Recursive(_) => self.nodes,
            _ => 1.0,
        }
    }

    fn merge_join(&self, join: MergeJoin, output: Size, left: Size, right: Size) -> f64 {
        let copies = if join.broadcast { self.nodes * self.streams } else { 1.0 };
        let compared =
            (left.rows + right.rows * copies) * MERGE_STEP * (1 + join.keys.len()) as f64;
        let held = if join.broadcast { right.bytes * self.nodes } else { 0.0 };
        self.total(compared + 2.0 * output.bytes, held, 0.0)
    }

    fn hash_join(&self, join: HashJoin, output: Size, left: Size, right: Size) -> f64 {
        let misses = (KEY_BYTES * join.keys.len() as f64 * right.rows / CACHED_BYTES).ln();
        let probes = left.rows * ROW_OVERHEAD * (1 + join.keys.len()) as f64;
        // Holding a row costs about the same whatever its width, which the output pays for.
        let held = (right.bytes * right.rows * USUAL_ROW_BYTES).sqrt();
        // Past the limit it spills, and fails if one key has most of the rows.
        let per_node = (right.bytes + TABLE_ENTRY * right.rows)
            / if join.broadcast { 1.0 } else { self.nodes };
        let held = if per_node > self.memory_limit / 2.0 { held * OUT_OF_MEMORY } else { held };
        if join.broadcast {
            // One stream builds the table while the node's others wait.
            let work = held * self.streams + probes * misses.clamp(1.0, SLOWEST_PROBE);
            self.total(work + output.bytes, held * self.nodes, 0.0)
        } else {
            let misses = misses - self.nodes.max(self.streams).ln();
            self.total(held + probes * misses.clamp(1.0, SLOWEST_PROBE) + output.bytes, held, 0.0)
        }
    }

    fn nested_loop(&self, join: NestedLoopJoin, output: Size, left: Size, right: Size) -> f64 {
        let penalty = if join.on.is_empty() {
            settings::CROSS_JOIN_PENALTY.get(self.cx).clamp(0.0, MOST_WEIGHT)
        } else {
            1.0
        };
        let work = penalty * PAIR * left.rows * right.rows + output.bytes;
        self.total(work, right.bytes * self.nodes, 0.0)
    }

    fn hash_aggregate(&self, aggregate: HashAgg, output: Size, input: Size) -> f64 {
        let is_serial = aggregate.keys.is_empty()
            && matches!(aggregate.step, Step::Single | Step::Final)
            && input.rows > SPLIT_ROWS;
        let insert = |agg: &Agg| match (agg.func.name(), agg.func.0.params) {
            ("count", [Type::Int(_) | Type::UInt(_)]) => INTEGER_SET_INSERT,
            _ if aggregate.keys.is_empty() => SET_INSERT,
            _ => 3.0 * SET_INSERT,
        };
        let inserts: f64 = aggregate.aggs.iter().filter(|agg| agg.distinct).map(insert).sum();
        let waiting = if is_serial { self.nodes.max(self.streams) } else { 1.0 };
        self.total((input.bytes + input.rows * inserts) * waiting, output.bytes, 0.0)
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
