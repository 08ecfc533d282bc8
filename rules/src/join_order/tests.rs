//! The enumerator against brute force, on random join graphs.

use weir_plan::sample::{SampleCatalog, SampleEvaluator, SampleTable};
use weir_plan::{Arena, Rel, RelOp, Settings, Type, parse};

use super::*;

const MOST_INPUTS: usize = 8;
const GRAPHS: u64 = 200;

/// Tables `t0`, `t1` and so on, each with a column for every other one.
fn tables(random: &mut fastrand::Rng, count: usize) -> SampleCatalog {
    let table = |at| {
        let rows = 10u64.pow(random.u32(1..7)) * random.u64(1..10);
        (0..count).fold(SampleTable::new(&format!("t{at}"), rows), |table, other| {
            table.column(&format!("c{other}"), Type::Int(64), random.u64(1..=rows), 0.0)
        })
    };
    SampleCatalog((0..count).map(table).collect())
}

/// A filter over the product of all tables. Its equalities connect them, and may form cycles.
fn query(random: &mut fastrand::Rng, count: usize) -> String {
    let mut equalities = Vec::new();
    for at in 1..count {
        let parent = random.usize(..at);
        for other in (0..at).filter(|other| *other == parent || random.u8(..4) == 0) {
            equalities.push(format!("t{at}.c{other} = t{other}.c{at}"));
        }
    }
    let product = (1..count)
        .fold("Scan t0".to_owned(), |left, at| format!("Join Inner [] ({left}) (Scan t{at})"));
    format!("Filter [{}] ({product})", equalities.join(", "))
}

/// Tries every way to split every set into two that have plans and a predicate between them.
fn brute_force(search: &mut Search) {
    for set in subsets(search.graph.all()) {
        for part in subsets(set).filter(|part| *part != set) {
            if search.around(part, 0) & set != 0 {
                search.consider(part, set & !part);
            }
        }
    }
}

#[test]
fn dynamic_programming_finds_the_cheapest_order_and_greed_finds_one() {
    for seed in 0..GRAPHS {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(2..=MOST_INPUTS);
        let catalog = tables(&mut random, count);
        let text = query(&mut random, count);
        let arena = Arena::default();
        let settings = Settings::default();
        let cx = Cx::new(&arena, &SampleEvaluator, &settings);
        let plan: Rel = parse(&cx, &catalog, &text).unwrap();
        let RelOp::Filter(filter) = plan.op() else { panic!("{text}") };
        let scans = plan.nodes().filter(|rel| rel.inputs().is_empty());
        let inputs: Vec<_> =
            scans.map(|rel| estimate::Member { rel, kind: JoinKind::Inner, on: &[] }).collect();
        let cost = |enumerate: fn(&mut Search)| {
            let mut search = Search::new(&cx, &inputs, filter.preds, i64::MAX);
            enumerate(&mut search);
            search.best[&search.graph.all()].cost
        };
        let least = cost(brute_force);
        let exhaustive = cost(|search| assert!(search.exhaustive()));
        assert!((exhaustive / least - 1.0).abs() < 1e-9, "{exhaustive}, not {least}: {text}");
        assert!(cost(|search| search.greedy()) >= least * (1.0 - 1e-9), "{text}");
    }
}
