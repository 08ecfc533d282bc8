//! Gives each call the frame that its place in a plan calls for.

use crate::{Agg, Aggregate, Cx, Frame, FrameEnd, FrameUnit, Func, HashAgg, RelOp, Window};

/// The window functions whose result does not depend on a frame.
const FRAMELESS: [&str; 8] =
    ["cume_dist", "dense_rank", "lag", "lead", "ntile", "percent_rank", "rank", "row_number"];

impl Frame<'_> {
    /// SQL's frame for a window with or without an ORDER BY.
    pub fn default_for(is_ordered: bool) -> Self {
        let (unit, end) = if is_ordered {
            (FrameUnit::Range, FrameEnd::CurrentRow)
        } else {
            (FrameUnit::Rows, FrameEnd::Unbounded)
        };
        Self { unit, start: FrameEnd::Unbounded, end }
    }

    /// Whether the function of this name has any use for a frame.
    pub fn matters_to(function: &str) -> bool {
        !FRAMELESS.contains(&function)
    }
}

pub(crate) fn frame<'a>(_: &Cx<'a>, func: Func<'a>) -> Option<Frame<'a>> {
    func.0.frame
}

pub(crate) fn with_frame<'a>(cx: &Cx<'a>, func: Func<'a>, frame: Frame<'a>) -> Func<'a> {
    reframed(cx, func, Some(frame))
}

fn reframed<'a>(cx: &Cx<'a>, func: Func<'a>, frame: Option<Frame<'a>>) -> Func<'a> {
    cx.evaluator.with_frame(cx, func, frame).unwrap_or_else(|error| {
        cx.fail(error);
        func
    })
}

/// The calls with a frame each if `frame` is one, or else with none.
fn all_framed<'a>(cx: &Cx<'a>, calls: &'a [Agg<'a>], frame: Option<Frame<'a>>) -> &'a [Agg<'a>] {
    let is_wrong = |call: &Agg| {
        call.func.0.frame.is_some() != frame.is_some() && Frame::matters_to(call.func.name())
    };
    let mended = |call: &Agg<'a>| {
        if is_wrong(call) { Agg { func: reframed(cx, call.func, frame), ..*call } } else { *call }
    };
    if calls.iter().any(is_wrong) { cx.collect(calls.iter().map(mended)) } else { calls }
}

/// The operator with the default frame for each aggregate in a window, and no frame in an aggregate.
#[inline]
pub(crate) fn settle<'a>(cx: &Cx<'a>, op: &mut RelOp<'a>) {
    match op {
        RelOp::Window(Window { calls, order, .. }) => {
            *calls = all_framed(cx, calls, Some(Frame::default_for(!order.is_empty())))
        }
        RelOp::Aggregate(Aggregate { aggs, .. }) | RelOp::HashAgg(HashAgg { aggs, .. }) => {
            *aggs = all_framed(cx, aggs, None)
        }
        _ => {}
    }
}
