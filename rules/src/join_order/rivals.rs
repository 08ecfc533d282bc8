//! The join orders that lost, for a trace.

use weir_plan::estimate::{InputSet, Member, join_shape};

use super::{Best, Search};

/// As many as a reader compares at a glance.
const MOST_RIVALS: usize = 5;

/// The chosen order, and the cheapest that end in another join. None if there was no choice.
pub(super) fn compared(search: &mut Search, inputs: &[Member]) -> Option<String> {
    let all = search.graph.all();
    let chosen = *search.best.get(&all)?;
    // A split is taken once, by its side that has the first input.
    let is_other_split =
        |set: &InputSet| set & 1 == 1 && ![all, chosen.left, all & !chosen.left].contains(set);
    let mut sides: Vec<_> = search.best.keys().copied().filter(is_other_split).collect();
    sides.sort_unstable();
    let mut rivals: Vec<_> = sides.iter().filter_map(|set| search.join(*set, all & !set)).collect();
    rivals.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    let line = |verdict, best: &Best| {
        format!(
            "{verdict} {}, at a cost of {:.0}",
            shape(search, inputs, all, best.left),
            best.cost
        )
    };
    let lost: Vec<_> = rivals.iter().take(MOST_RIVALS).map(|it| line("  over", it)).collect();
    (!lost.is_empty()).then(|| format!("{}\n{}", line("Join order", &chosen), lost.join("\n")))
}

/// The tables of a set, with `left` as the probe side of its last join.
fn shape(search: &Search, inputs: &[Member], set: InputSet, left: InputSet) -> String {
    if left == 0 {
        return join_shape(inputs[set.trailing_zeros() as usize].rel);
    }
    let [left, right] =
        [left, set & !left].map(|side| shape(search, inputs, side, search.best[&side].left));
    format!("({left} ⋈ {right})")
}
