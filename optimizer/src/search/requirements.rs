//! What a physical expression requires of its inputs, given what is required of it.

use weir_plan::{Col, Cols, Cx, Dist, Needs, Rel, RelOp, bucketings, distinct_rows};

use crate::properties::Required;

/// A hash of fewer values than this leaves the streams uneven.
const VALUES_PER_STREAM: f64 = 16.0;

/// The candidate lists of inputs and their requirements. None if the expression is not legal here.
pub(super) fn of_inputs<'a>(
    cx: &Cx<'a>,
    group: Rel<'a>,
    op: Rel<'a>,
    parent: Required<'a>,
) -> &'a [&'a [(Rel<'a>, Required<'a>)]] {
    let ctes = match *op.op() {
        RelOp::Chosen(chosen) if chosen.reader && !parent.ctes.contains(chosen.id) => {
            return &[];
        }
        RelOp::With(with) if with.optional => parent.ctes.union(cx, Cols::of(cx, &[with.id])),
        _ => parent.ctes,
    };
    let stated = |input: &Rel<'a>| {
        let needs = if let RelOp::Needs(needs) = input.op() {
            *needs
        } else {
            Needs { dist: Dist::Any, order: &[], input: *input }
        };
        let ctes = ctes.intersect(cx, needs.input.shared());
        let own = Required { dist: needs.dist, order: needs.order, ctes };
        let required = match (needs.dist, parent.dist) {
            // These hold only directly under the operator that asked.
            (Dist::Parent, Dist::Broadcast | Dist::OrderedGather | Dist::Routed(..)) => {
                Required { dist: Dist::Any, ..own }
            }
            (Dist::Parent, _) => Required { ctes, ..parent },
            _ => own,
        };
        (needs.input, required)
    };
    let inputs =
        if matches!(op.op(), RelOp::Needs(_)) { std::slice::from_ref(&op) } else { op.inputs() };
    let stated = cx.collect(inputs.iter().map(stated));
    let stored = if cx.query.get().designed {
        from_storage(cx, group, op, stated, parent)
    } else {
        Vec::new()
    };
    cx.collect(std::iter::once(stated).chain(aligned(cx, stated, parent.dist)).chain(stored))
}

/// Where an operator keeps its first input's buckets or order and the parent wants them, the
/// requirements that ask that input for them.
fn from_storage<'a>(
    cx: &Cx<'a>,
    group: Rel<'a>,
    op: Rel<'a>,
    stated: &[(Rel<'a>, Required<'a>)],
    parent: Required<'a>,
) -> Vec<&'a [(Rel<'a>, Required<'a>)]> {
    let Some((&(input, own), others)) = stated.split_first() else { return Vec::new() };
    let keeps_order = matches!(op.op(), RelOp::Filter(_) | RelOp::Project(_))
        && parent.order.iter().all(|key| input.cols().contains(key.col));
    let order = if keeps_order { parent.order } else { own.order };
    let wanted = |scheme| match parent.dist {
        Dist::Buckets(other, ..) => other == scheme,
        Dist::Grouped(keys) => bucketings(cx, group)
            .iter()
            .any(|it| it.scheme == scheme && it.among(cx, keys).is_some()),
        _ => false,
    };
    let within = match own.dist {
        Dist::Any | Dist::RoundRobin => Some(input.cols()),
        Dist::Grouped(keys) => Some(keys),
        _ => None,
    };
    let strict =
        matches!(own.dist, Dist::Grouped(_)) || !matches!(parent.dist, Dist::Buckets(.., false));
    let placed = bucketings(cx, input).iter().filter(|it| wanted(it.scheme));
    let placed =
        placed.filter_map(|it| Some(Dist::Buckets(it.scheme, it.among(cx, within?)?, strict)));
    let dists = placed.chain((order != own.order).then_some(own.dist));
    let list = |dist| {
        cx.collect(
            [(input, Required { dist, order, ..own })].into_iter().chain(others.iter().copied()),
        )
    };
    dists.map(list).collect()
}

/// The same requirements with the parent's hash columns in the parent's order, so that no exchange
/// is needed between the two. Both sides of a join are permuted alike.
fn aligned<'a>(
    cx: &Cx<'a>,
    stated: &[(Rel<'a>, Required<'a>)],
    parent: Dist<'a>,
) -> Option<&'a [(Rel<'a>, Required<'a>)]> {
    let with =
        |&(input, required): &(Rel<'a>, Required<'a>), dist| (input, Required { dist, ..required });
    if let [only @ (input, Required { dist: Dist::Grouped(keys), .. })] = stated {
        let (wanted, dist) = match parent {
            Dist::Hash(cols) | Dist::Paired(cols) => (Cols::of(cx, cols), Dist::Hash(cols)),
            Dist::Grouped(cols) if cols != *keys => (cols, parent),
            _ => return None,
        };
        let streams = (cx.query.get().nodes * cx.query.get().streams) as f64;
        let spreads =
            || wanted == *keys || distinct_rows(cx, *input, wanted) >= VALUES_PER_STREAM * streams;
        return (wanted.subset(*keys) && spreads()).then(|| cx.list(&[with(only, dist)]));
    }
    let (Dist::Hash(wanted) | Dist::Paired(wanted)) = parent else { return None };
    match stated {
        [left, right] => {
            let keys = |side: &(Rel<'a>, Required<'a>)| match side.1.dist {
                Dist::Hash(cols) | Dist::Paired(cols) if cols.len() == wanted.len() => Some(cols),
                _ => None,
            };
            let (l, r) = keys(left).zip(keys(right))?;
            let order: Vec<_> = wanted
                .iter()
                .map(|col| (0..l.len()).find(|&at| l[at] == *col || r[at] == *col))
                .collect::<Option<_>>()?;
            let permuted = |side, cols: &[Col]| {
                let cols = cx.collect(order.iter().map(|&at| cols[at]));
                with(
                    side,
                    if matches!(left.1.dist, Dist::Hash(_)) {
                        Dist::Hash(cols)
                    } else {
                        Dist::Paired(cols)
                    },
                )
            };
            (!order.is_sorted()).then(|| cx.list(&[permuted(left, l), permuted(right, r)]))
        }
        _ => None,
    }
}
