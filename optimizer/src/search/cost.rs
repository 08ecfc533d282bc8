//! From the work that operators state to the one number that the search compares.

use weir_plan::{
    Cols, Cx, Delivered, Layout, ROW_OVERHEAD, Rel, RelOp, Size, Type, Work, cost, cost_weights,
    exchange_work, sort_work,
};

use crate::properties::Enforcer;

/// A cost model of your own.
pub trait CostModel: Send + Sync {
    /// The cost of one operator, without its inputs. Less is better.
    fn cost<'a>(&self, cx: &Cx<'a>, weighed: &Weighed<'a, '_>) -> f64;
}

/// An operator that the search is considering.
pub struct Weighed<'a, 's> {
    /// Its name.
    pub operator: &'static str,
    /// Its node. An `Exchange` or `Sort` that the search adds by itself has none yet.
    pub node: Option<Rel<'a>>,
    /// The size of its rows.
    pub output: Size,
    /// The sizes of its inputs.
    pub inputs: &'s [Size],
    /// What it states as its `cost`.
    pub work: Work,
    /// What the built-in model makes of that.
    pub built_in: f64,
}

/// The size of these columns of a plan's rows.
pub(super) fn size_of<'a>(cx: &Cx<'a>, rel: Rel<'a>, cols: Cols<'a>) -> Size {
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
    Size { rows, bytes: rows * (ROW_OVERHEAD(cx) + cols.iter().map(width).sum::<f64>()) }
}

/// Keeps sums of costs finite, whatever a model or an operator says.
const MOST_COST: f64 = 1e200;

pub(super) struct Costs<'a, 'c> {
    cx: &'c Cx<'a>,
    weights: Work,
    model: Option<&'c dyn CostModel>,
}

impl<'a, 'c> Costs<'a, 'c> {
    pub fn new(cx: &'c Cx<'a>, model: Option<&'c dyn CostModel>) -> Self {
        Self { cx, weights: cost_weights(cx), model }
    }

    fn total(
        &self,
        operator: &'static str,
        node: Option<Rel<'a>>,
        output: Size,
        inputs: &[Size],
        work: Work,
    ) -> f64 {
        let Work { cpu, memory, network } = self.weights;
        // Never zero, so that of two plans that are otherwise equal the smaller wins.
        let built_in = 1.0 + cpu * work.cpu + memory * work.memory + network * work.network;
        let weighed = || Weighed { operator, node, output, inputs, work, built_in };
        let cost = self.model.map_or(built_in, |model| model.cost(self.cx, &weighed()));
        if cost.is_nan() { MOST_COST } else { cost.clamp(0.0, MOST_COST) }
    }

    /// The cost of an operator alone.
    pub fn operator(&self, op: Rel<'a>, output: Size, inputs: &[Size]) -> f64 {
        let sum = |sizes: &[Size]| {
            let add = |sum: Size, it: &Size| Size {
                rows: sum.rows + it.rows,
                bytes: sum.bytes + it.bytes,
            };
            sizes.iter().fold(Size { rows: 0.0, bytes: 0.0 }, add)
        };
        let (first, others) = inputs.split_at(inputs.len().min(1));
        let work = cost(self.cx, op, output, sum(first), sum(others));
        self.total(op.op().name(), Some(op), output, inputs, work)
    }

    /// What multiplies the cost of an operator together with all that is below it.
    pub fn subtree_factor(&self, op: Rel<'a>) -> f64 {
        match op.op() {
            // All that is below runs in one task, while the other nodes wait.
            RelOp::With(_) | RelOp::Recursive(_) => self.cx.query.get().nodes as f64,
            _ => 1.0,
        }
    }

    pub fn enforcer(&self, enforcer: Enforcer<'a>, size: Size, input: Delivered) -> f64 {
        let is_one_stream = matches!(input.layout, Layout::OneStream);
        let (operator, work) = match enforcer {
            Enforcer::Sort(step, _) => ("Sort", sort_work(self.cx, step, size)),
            Enforcer::Exchange(to) => ("Exchange", exchange_work(self.cx, to, size, is_one_stream)),
        };
        self.total(operator, None, size, &[size], work)
    }
}
