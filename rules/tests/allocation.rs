//! A pattern that does not match allocates nothing.

use weir_plan::runtime::{Binder, Carried};
use weir_plan::sample::{SampleCatalog, SampleEvaluator};
use weir_plan::{Arena, Cx, Rel, Settings, parse};

#[test]
fn matchers_that_fail_allocate_nothing() {
    let arena = Arena::default();
    let settings = Settings::default();
    let catalog = SampleCatalog::default();
    let cx = Cx::new(&arena, &SampleEvaluator, &settings);
    // Each has the root of several rules' patterns, and fails all of them further down.
    let plans = [
        "Filter [a.x > 1, a.y > 1] (Scan a)",
        "Project [t := 1] (Scan a)",
        "Window [] [] [] (Scan a)",
    ];
    let plans: Vec<Rel> = plans.iter().map(|text| parse(&cx, &catalog, text).unwrap()).collect();
    let mut binder = Binder::new(&cx, vec![u32::MAX; weir_rules::RULES.rules.len()]);
    binder.context = Carried::NOTHING;
    let normalize = weir_rules::RULES
        .matchers
        .iter()
        .filter(|info| info.stage == weir_plan::runtime::Stage::Phase("normalize"));
    // Relational operators are the first kind of node.
    let matchers: Vec<_> = normalize.filter(|info| info.kind == 0).map(|info| info.run).collect();
    assert!(!matchers.is_empty());

    let mark = || std::ptr::from_ref(cx.store(0u8)).addr();
    let before = mark();
    let heap = allocation_counter::measure(|| {
        assert!(
            plans
                .iter()
                .all(|plan| matchers.iter().all(|run| run(&mut binder, (*plan).into()).is_none()))
        );
    });
    assert_eq!((heap.count_total, before.abs_diff(mark())), (0, 1));
}
