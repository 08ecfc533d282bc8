//! What lowering needs of a cluster. The crate `weir-cluster` supplies it.

use std::sync::Arc;

use datafusion::common::Result;
use foldhash::HashMap;
use weir_kernels::operator::Plan;
use weir_plan::{Cols, Cx, Dist, Rel};

use crate::functions::Functions;
use crate::source::Source;

/// One of the runs of a fragment, each of which is on one worker.
#[derive(Clone, Copy)]
pub struct Task {
    pub index: usize,
    pub count: usize,
}

impl Task {
    pub const ONLY: Self = Self { index: 0, count: 1 };
}

/// A part of a plan between exchanges.
#[derive(Clone, Copy)]
pub struct Fragment<'a> {
    pub root: Rel<'a>,
    pub needed: Cols<'a>,
    /// Where its rows go, among this many tasks.
    pub to: Dist<'a>,
    pub readers: usize,
}

/// A fragment that the coordinator has lowered, and all that a worker needs to lower it again.
pub struct Outgoing<'a, 'c> {
    pub cx: &'c Cx<'a>,
    pub functions: &'c Functions<'c>,
    pub sources: &'c [Arc<Source>],
    pub fragment: Fragment<'a>,
    /// What replaces each exchange at which it receives rows.
    pub stand_ins: HashMap<Rel<'a>, Rel<'a>>,
    /// Its operators, and those among them that receive rows.
    pub rows: Plan,
    pub inputs: Vec<Plan>,
    /// What EXPLAIN ANALYZE calls its exchange.
    pub label: String,
    pub tasks: usize,
    /// The positions of the columns to hash, if it is a shuffle.
    pub keys: Vec<usize>,
}

/// The workers of one query.
pub trait Workers {
    /// The name of the node for each task.
    fn nodes(&self) -> &[String];

    /// Takes note of a plan's functions and constants. The error names one that the workers lack.
    fn prepare(&self, functions: &Functions) -> Result<(), String>;

    /// The operator that has the workers run a fragment, and receives its rows.
    fn send(&self, outgoing: Outgoing) -> Result<Plan>;
}
