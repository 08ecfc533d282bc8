//! Tells a rule whether the memo has an aggregate in several stages.

use weir_plan::{Cx, Rel, RelOp, Step};

pub(crate) fn lacks_stages<'a>(_: &Cx<'a>, aggregate: Rel<'a>) -> bool {
    let is_last_stage =
        |member: Rel| matches!(member.op(), RelOp::Aggregate(it) if it.step == Step::Final);
    aggregate.is_group() && !aggregate.members().any(is_last_stage)
}
