//! Times the checker, and planning with 1,000 more rules: `cargo run --release -p weir-benchmarks`.

mod generated;

use std::hint::black_box;
use std::time::Instant;

use weir_optimizer::plan::sample::{SampleCatalog, SampleEvaluator};
use weir_optimizer::plan::{self, Arena, Cx, Query};
use weir_optimizer::{Error, Optimizer};
use weir_rules_dsl::Source;

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

const PLANS: [&str; 3] = [
    "Output [a.x] [] (Filter [a.x > 5, a.y < 3] (Scan a))",
    "Output [t] [t] (Project [t := n + 1] (Aggregate Single [c.s] [n := sum(a.y)] (Filter [a.x = b.k, b.x = c.k, c.y = d.k, d.x = 3] (Join Inner [] (Join Inner [] (Join Inner [] (Scan a) (Scan b)) (Scan c)) (Scan d)))))",
    "Output [a.k] [] (Filter [a.y > v] (Apply Inner [] (Scan a) (OneRow v m (Aggregate Single [] [m := max(b.y)] (Filter [b.x = a.x] (Scan b))))))",
];

/// The best time of each job in milliseconds. They take turns, so that noise falls on all alike.
fn best<const N: usize>(rounds: usize, jobs: [&dyn Fn() -> f64; N]) -> [f64; N] {
    (0..rounds).fold([f64::MAX; N], |best, _| std::array::from_fn(|at| best[at].min(jobs[at]())))
}

fn timed<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    black_box(work());
    start.elapsed().as_secs_f64() * 1e3
}

fn planning(optimizer: &Optimizer, text: &str) -> f64 {
    let arena = Arena::default();
    let catalog = SampleCatalog::default();
    let cx = Cx::new(&arena, &SampleEvaluator, optimizer.settings());
    cx.query.set(Query::on(1, 2));
    let query = plan::parse(&cx, &catalog, text).expect("valid notation");
    timed(|| optimizer.optimize(&cx, query).expect("a plan").cost)
}

fn checking(sources: &[Source]) -> f64 {
    timed(|| assert_eq!(weir_rules_dsl::check(sources).1, []))
}

fn main() -> Result<(), Error> {
    let plain = Optimizer::default();
    let loaded = Optimizer::default().with_rules(&RULES)?;
    for text in PLANS {
        let [without, with] = best(2000, [&|| planning(&plain, text), &|| planning(&loaded, text)]);
        println!(
            "planning: {without:.4} ms; with 1,000 more rules {with:.4} ms ({:+.1}%)",
            (with / without - 1.0) * 100.0
        );
    }
    let layers = [weir_rules_runtime::LIBRARY, plan::RULES.sources, weir_rules::RULES.sources];
    // The first so many layers are checked already, as a crate's dependencies are.
    let files = |checked: usize| {
        layers.into_iter().enumerate().flat_map(move |(layer, files)| {
            files.iter().map(move |&(path, text)| Source::new(path, text)).map(move |mut source| {
                source.layer = (layer < checked).then_some(layer);
                source
            })
        })
    };
    let built_in: Vec<_> = files(layers.len() - 1).collect();
    let [small, large] = [200, 2000].map(|count| {
        files(layers.len())
            .chain([Source::new("generated.rules", generated::rules(count))])
            .collect::<Vec<_>>()
    });
    let [built_in, small, large] =
        best(10, [&|| checking(&built_in), &|| checking(&small), &|| checking(&large)]);
    println!(
        "checking: built-in rules {built_in:.1} ms; 200 more {small:.1} ms; 2,000 more {large:.1} ms ({:.1}x)",
        large / small
    );
    Ok(())
}
