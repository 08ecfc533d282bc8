//! How good the estimates and the chosen plans are: `plans DATA QUERIES`.

use std::error::Error;
use std::time::{Duration, Instant};

use weir_executor::{Inquiry, Session, SessionOptions};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SAMPLED_PLANS: usize = 20;
const RUNS: usize = 3;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// For each join, aggregate and filtered scan, the factor by which its estimate is off.
async fn errors(session: &mut Session, sql: &str) -> Result<Vec<f64>> {
    // Estimates leave out what runtime filters remove.
    session.set("enable_runtime_filters", "false")?;
    let traced = session.trace(sql, &Inquiry { rule: None, run: true }).await?;
    session.set("enable_runtime_filters", "true")?;
    let operators = traced.into_iter().flat_map(|traced| traced.plan);
    let estimated = |text: &str| ["Join ", "Agg ", " preds="].iter().any(|it| text.contains(it));
    let error = |estimated: f64, actual: f64| (estimated / actual).max(actual / estimated);
    let counted = operators.filter(|operator| estimated(&operator.text));
    Ok(counted.filter_map(|it| Some(error(it.estimated, it.actual?.max(1) as f64))).collect())
}

/// The best time of the plan that a seed gives, or None if a run fails or takes longer than `cap`.
async fn time(session: &mut Session, sql: &str, seed: usize, cap: Duration) -> Option<Duration> {
    session.set("cbo_random_plan_seed", &seed.to_string()).ok()?;
    let mut best = cap;
    for _ in 0..RUNS {
        let start = Instant::now();
        tokio::time::timeout(cap, session.sql(sql)).await.ok()?.ok()?;
        best = best.min(start.elapsed());
    }
    Some(best)
}

#[tokio::main]
async fn main() -> Result<()> {
    let [_, data, queries] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: plans DATA QUERIES".into());
    };
    let options = SessionOptions {
        data: Some(data.into()),
        memory_limit: Some(4 << 30),
        ..Default::default()
    };
    let mut session = Session::new(options)?;
    let mut all_errors = Vec::new();
    let mut gaps = Vec::new();
    let mut files: Vec<_> =
        std::fs::read_dir(queries)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.sort();
    for file in files.iter().filter(|file| file.extension() == Some("sql".as_ref())) {
        let sql = std::fs::read_to_string(file)?;
        let chosen =
            time(&mut session, &sql, 0, Duration::from_secs(60)).await.ok_or("it fails")?;
        all_errors.extend(errors(&mut session, &sql).await?);
        let mut best = chosen;
        for seed in 1..=SAMPLED_PLANS {
            best = time(&mut session, &sql, seed, chosen * 5 / 4)
                .await
                .map_or(best, |it| it.min(best));
        }
        gaps.push(chosen.div_duration_f64(best));
        println!("{}: chosen {chosen:.1?}, best {best:.1?}", file.display());
    }
    all_errors.sort_by(f64::total_cmp);
    let at =
        |share: f64| all_errors.get((share * all_errors.len() as f64) as usize).unwrap_or(&1.0);
    println!(
        "estimates are off by: median {:.2}, 90% {:.1}, 99% {:.0}",
        at(0.5),
        at(0.9),
        at(0.99)
    );
    let mean = (gaps.iter().map(|gap| gap.ln()).sum::<f64>() / gaps.len() as f64).exp();
    let worst = gaps.iter().copied().fold(1.0, f64::max);
    println!("chosen over best: geometric mean {mean:.2}, worst {worst:.2}");
    Ok(())
}
