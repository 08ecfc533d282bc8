//! Where the rows of each node of a final plan are, which says how it is cut into tasks.

use foldhash::HashMap;
use weir_plan::{Cx, Delivered, Key, Layout, Rel, RelOp};

use crate::deeper;
use crate::properties::delivered;

/// What each node of a physical plan gives, and the fragment that it is in.
pub struct Placements<'a>(HashMap<Rel<'a>, (Delivered<'a>, usize)>);

impl<'a> Placements<'a> {
    /// Fragments are numbered from 0 at the top, in the order in which EXPLAIN shows them.
    pub fn of(cx: &Cx<'a>, plan: Rel<'a>) -> Self {
        let mut all = Self(HashMap::default());
        all.add(cx, plan, 0, &mut 0);
        all
    }

    fn add(
        &mut self,
        cx: &Cx<'a>,
        rel: Rel<'a>,
        fragment: usize,
        last: &mut usize,
    ) -> Delivered<'a> {
        let below = if let RelOp::Exchange(_) = rel.op() {
            std::mem::replace(last, *last + 1) + 1
        } else {
            fragment
        };
        let inputs: Vec<_> =
            rel.inputs().iter().map(|input| deeper(|| self.add(cx, *input, below, last))).collect();
        let delivered = delivered(cx, rel, inputs);
        self.0.insert(rel, (delivered, fragment));
        delivered
    }

    pub(crate) fn layout(&self, rel: Rel<'a>) -> Layout<'a> {
        self.0[&rel].0.layout
    }

    /// Whether all its rows are in one stream.
    pub fn is_single(&self, rel: Rel<'a>) -> bool {
        self.layout(rel) == Layout::OneStream
    }

    /// The order of each of its streams.
    pub fn order(&self, rel: Rel<'a>) -> &'a [Key] {
        self.0[&rel].0.order
    }

    /// The number of its fragment.
    pub fn fragment(&self, rel: Rel<'a>) -> usize {
        self.0[&rel].1
    }
}
