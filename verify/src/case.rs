//! One whole query, and how it is to be planned.

use fastrand::Rng;
use itertools::Itertools;
use weir_plan::examples::settings_and_plan;
use weir_plan::{Settings, Type, print};

use crate::reading::read;
use crate::tables::Database;

#[derive(Clone)]
pub struct Case {
    pub settings: Vec<(String, String)>,
    /// The rules that are off.
    pub off: Vec<&'static str>,
    /// In plan notation, under an `Output`.
    pub plan: String,
    pub nodes: i64,
    pub streams: i64,
    /// Whether a rewrite rule meets the plan as it is, rather than after the rules before it.
    pub direct: bool,
}

impl Case {
    /// A query around a text in the form of an example, if that is a plan that can run.
    pub fn complete(text: &str, database: &Database, rng: &mut Rng) -> Option<Self> {
        let (changes, plan) = settings_and_plan(text).ok()?;
        let plan = if plan.starts_with("Output ") {
            plan.to_owned()
        } else {
            with_output(plan, database, rng)?
        };
        let mut settings = Vec::new();
        // Tiny tables would otherwise always be read as one stream, and joined in one way.
        if rng.usize(..5) > 0 {
            settings.push(("single_stream_row_limit".to_owned(), "0".to_owned()));
            settings.push(("cbo_random_plan_seed".to_owned(), rng.u32(1..1000).to_string()));
        }
        settings.extend(changes.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        let nodes = [1, 1, 2, 3][rng.usize(..4)];
        let streams = [1, 2, 2, 3][rng.usize(..4)];
        Some(Self { settings, off: Vec::new(), plan, nodes, streams, direct: rng.usize(..4) > 0 })
    }
}

fn with_output(text: &str, database: &Database, rng: &mut Rng) -> Option<String> {
    let completed = database.workbench.with(&Settings::default(), |cx, bench| {
        let plan = read(cx, bench, text)?;
        // What a plan reads from outside, an enclosing query gives.
        let tables = plan.outer().iter().filter_map(|col| cx.column_name(col).split_once('.'));
        let text = tables.map(|(table, _)| table).unique().fold(text.to_owned(), |inner, table| {
            format!("Apply Inner [] (Scan {table}) ({inner})")
        });
        let mut cols = plan.cols().union(cx, plan.outer()).iter().collect_vec();
        cols.retain(|col| cx.column_type(*col) != Type::Token);
        rng.shuffle(&mut cols);
        if rng.usize(..3) == 0 {
            cols.truncate(rng.usize(1..3));
        }
        let cols = cols.iter().map(|col| print(cx, *col)).collect_vec();
        let order = match rng.usize(..8) {
            0 => cols.first()?.clone(),
            1 => format!("{} DESC", cols.first()?),
            _ => String::new(),
        };
        (!cols.is_empty()).then(|| format!("Output [{}] [{order}] ({text})", cols.join(", ")))
    });
    completed.ok()?
}
