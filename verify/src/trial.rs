//! Runs one case with and without a rule, and says whether the rule was right.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use itertools::Itertools;
use tokio::runtime::Runtime;
use weir_executor::{Bench, Rows};
use weir_optimizer::{Error, Optimizer, Trace};
use weir_plan::examples::apply_once;
use weir_plan::rel_exprs;
use weir_plan::runtime::{Binder, Guard, RuleInfo};
use weir_plan::sample::SampleCatalog;
use weir_plan::{Catalog, Cx, Lenience, Node, Query, Rel, RelOp, describe, print};

use crate::case::Case;
use crate::reading::read;
use crate::reference::{Reference, Stop};
use crate::shapes::flaw;
use crate::tables::Database;
use crate::volatility::{misuse, while_planning};

/// The ways of breaking ties that are tried before a result is called wrong.
const WITNESSES: u64 = 100;
const LONGEST_RUN: Duration = Duration::from_secs(20);

type Table = Vec<Vec<String>>;

pub enum Verdict {
    /// The rule did not fire. So many tests of its pattern passed.
    Idle(usize),
    /// The plan is nonsense, or fails without the rule too.
    Unknown,
    Right,
    Wrong(Fault),
}

/// A plan with its rows, or with what went wrong.
pub struct Run {
    plan: Vec<String>,
    rows: Result<Table, String>,
}

pub struct Fault {
    without: Run,
    with: Run,
}

/// What a plan may give.
struct Truth {
    run: Run,
    /// The positions of the columns that it is ordered by.
    order: Vec<usize>,
    /// Predicates have no order, and may move, so one that can fail may fail on rows that others remove.
    /// The part of a subquery that reads no outer row may run though there is no such row.
    may_fail: bool,
}

/// Whether a correlated operator has an input that can fail and reads no outer row.
fn runs_regardless(rel: Rel) -> bool {
    let is_risky = |input: &Rel| input.fallible() && input.outer().is_empty();
    !rel.outer().is_empty() && rel.inputs().iter().any(is_risky)
}

enum Attempt {
    Idle(usize),
    Unknown,
    Ran(Run),
    /// Wrong, whatever its rows.
    Broke(Run),
}

pub struct Judge<'o> {
    optimizer: &'o Optimizer,
    rule: &'static RuleInfo,
    lenience: Lenience,
    runtime: Runtime,
}

pub fn runtime() -> Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().build().expect("a runtime without threads can be made")
}

fn text<'a>(cx: &Cx<'a>, rows: Rows<'a>) -> Table {
    rows.iter().map(|row| row.iter().map(|value| print(cx, *value)).collect()).collect()
}

fn lines<'a>(cx: &Cx<'a>, plan: Rel<'a>) -> Vec<String> {
    describe(cx, plan, |_| String::new())
}

fn column(table: &Table, at: usize) -> Vec<&String> {
    table.iter().map(|row| &row[at]).collect()
}

impl<'o> Judge<'o> {
    pub fn new(optimizer: &'o Optimizer, rule: &'static RuleInfo, lenience: Lenience) -> Self {
        Self { optimizer, rule, lenience, runtime: runtime() }
    }

    /// Some work on a case's plan, in a context of its own. None if the case is nonsense.
    fn on_plan<T>(
        &self,
        (case, database): (&Case, &Database),
        off: &str,
        work: impl for<'a> FnOnce(&Cx<'a>, &Bench<'a>, &Optimizer, Rel<'a>) -> T,
    ) -> Option<T> {
        let mut optimizer = self.optimizer.clone();
        case.settings.iter().try_for_each(|(name, value)| optimizer.set(name, value)).ok()?;
        let already = optimizer.settings().get("disable_rules")?.to_string();
        optimizer.set("disable_rules", &case.off.iter().chain(&[off, &already]).join(",")).ok()?;
        let result = database.workbench.with(optimizer.settings(), |cx, bench| {
            cx.query.set(Query::on(case.nodes, case.streams));
            let plan = read(cx, bench, &case.plan)?;
            for (name, definition) in SampleCatalog::default().views() {
                let (table, types) = bench.table(name)?;
                bench.assumed.take();
                cx.add_view(table, &types, read(cx, bench, definition)?);
            }
            (plan.outer().is_empty() && plan.shared().is_empty())
                .then(|| work(cx, bench, &optimizer, plan))
        });
        result.ok()?
    }

    fn truth(&self, on: (&Case, &Database), seed: u64) -> Option<Truth> {
        self.on_plan(on, "", |cx, bench, _, plan| {
            let rows = text(cx, Reference::rows(cx, bench, plan, seed).ok()?);
            let RelOp::Output(output) = plan.op() else { return None };
            let order = output
                .order
                .iter()
                .map_while(|key| output.cols.iter().position(|col| *col == key.col));
            let may_fail = plan.nodes().any(|rel| {
                let has_failing_test = matches!(
                    rel.op(),
                    RelOp::Filter(_) | RelOp::Join(_) | RelOp::Apply(_) | RelOp::Quantify(_)
                ) && rel_exprs(cx, rel).iter().any(|pred| pred.fallible());
                has_failing_test || runs_regardless(rel)
            });
            Some(Truth {
                run: Run { plan: lines(cx, plan), rows: Ok(rows) },
                order: order.collect(),
                may_fail,
            })
        })?
    }

    /// The rule alone, once, and then the reference evaluator.
    fn directly<'a>(&self, cx: &Cx<'a>, bench: &Bench<'a>, plan: Rel<'a>) -> Attempt {
        cx.watch.start(self.rule.key);
        cx.watch.lenience.set(self.lenience);
        let sets = self.optimizer.rule_sets();
        let Some(after) = while_planning(|| apply_once(cx, &sets, self.rule, plan)) else {
            let binder = Binder::new(cx, Vec::new());
            let misses = plan.nodes().filter_map(|rel| (self.rule.miss)(&binder, Node::Rel(rel)));
            return Attempt::Idle(misses.map(|miss| miss.passed).max().unwrap_or(0));
        };
        let run = |rows| Run { plan: lines(cx, after), rows };
        if let Some(problem) = cx.take_failure().or_else(|| flaw(cx, plan, after)) {
            return Attempt::Broke(run(Err(problem)));
        }
        match Reference::rows(cx, bench, after, 0) {
            Ok(rows) => Attempt::Ran(run(Ok(text(cx, rows)))),
            Err(Stop::Fails(error)) => Attempt::Ran(run(Err(error))),
            Err(Stop::Beyond) => Attempt::Unknown,
        }
    }

    fn execute<'a>(&self, cx: &Cx<'a>, bench: &Bench<'a>, plan: Rel<'a>) -> Run {
        let running = async { tokio::time::timeout(LONGEST_RUN, bench.run(cx, plan)).await };
        let rows =
            match std::panic::catch_unwind(AssertUnwindSafe(|| self.runtime.block_on(running))) {
                Ok(Ok(rows)) => rows.map(|rows| text(cx, rows)).map_err(|error| error.to_string()),
                Ok(Err(_)) => Err("it does not end".to_owned()),
                Err(_) => Err("it panics".to_owned()),
            };
        Run { plan: lines(cx, plan), rows }
    }

    /// The whole optimizer with the rule forced, and then the executor.
    fn in_optimizer<'a>(
        &self,
        cx: &Cx<'a>,
        bench: &Bench<'a>,
        optimizer: &Optimizer,
        plan: Rel<'a>,
    ) -> Attempt {
        let trace = Trace::forcing(self.rule, self.lenience);
        let (best, trace) = while_planning(|| optimizer.trace(cx, plan, trace));
        let Some(last) = trace.own_steps().last() else { return Attempt::Idle(trace.progress()) };
        let broke = |node, problem: String| {
            let plan = if let Node::Rel(rel) = node { lines(cx, rel) } else { Vec::new() };
            Attempt::Broke(Run { plan, rows: Err(problem) })
        };
        for step in trace.own_steps() {
            if let Some(problem) = misuse(cx, step.before, step.after) {
                return broke(step.after, problem.to_owned());
            }
        }
        match best {
            Ok(best) if trace.took_effect() => Attempt::Ran(self.execute(cx, bench, best.plan)),
            Ok(_) | Err(Error::Hint(_)) => Attempt::Unknown,
            // With its rivals gone, a memo rule may leave no plan.
            Err(Error::NoPlan(_)) if !optimizer.is_rewrite(self.rule) => Attempt::Unknown,
            Err(error) => broke(last.after, error.to_string()),
        }
    }

    /// Whether some way of breaking ties gives these rows, or else they have all that every way has.
    fn allows(&self, on: (&Case, &Database), truth: &Truth, rows: &Table) -> Option<bool> {
        let same = |other: &Table| {
            other.iter().sorted().eq(rows.iter().sorted())
                && truth.order.iter().all(|&at| column(other, at) == column(rows, at))
        };
        let first = truth.run.rows.as_ref().ok()?;
        let mut witnesses = vec![first.clone()];
        for seed in 1..=WITNESSES {
            if witnesses.last().is_some_and(same) {
                return Some(true);
            }
            witnesses.push(self.truth(on, seed)?.run.rows.ok()?);
        }
        if witnesses.iter().map(|it| it.iter().sorted().collect_vec()).all_equal() {
            return Some(false);
        }
        let width = witnesses.iter().flatten().next().map_or(0, Vec::len);
        let keeps = |fact: &dyn Fn(&Table) -> Vec<String>| {
            !witnesses.iter().map(fact).all_equal() || fact(rows) == fact(first)
        };
        let values =
            |at| move |table: &Table| column(table, at).into_iter().cloned().sorted().collect();
        Some(
            keeps(&|table| vec![String::new(); table.len()])
                && (0..width).all(|at| keeps(&values(at))),
        )
    }

    /// Also the guards that failed in the rule.
    pub fn judge(&self, case: &Case, database: &Database) -> (Verdict, Vec<&'static Guard>) {
        let on = (case, database);
        let mut refused = Vec::new();
        let direct = case.direct && self.optimizer.is_rewrite(self.rule);
        // A plan with no meaning may break any rule, so none is shown one.
        let Some(truth) = self.truth(on, 0) else { return (Verdict::Unknown, refused) };
        let attempt = self.on_plan(on, "", |cx, bench, optimizer, plan| {
            let attempt = if direct {
                self.directly(cx, bench, plan)
            } else {
                self.in_optimizer(cx, bench, optimizer, plan)
            };
            refused.extend(cx.watch.refusals.take().iter().map(|refusal| refusal.guard));
            attempt
        });
        let with = match attempt.unwrap_or(Attempt::Unknown) {
            Attempt::Idle(progress) => return (Verdict::Idle(progress), refused),
            Attempt::Unknown if direct => {
                return self.judge(&Case { direct: false, ..case.clone() }, database);
            }
            Attempt::Unknown => return (Verdict::Unknown, refused),
            Attempt::Broke(run) => run,
            Attempt::Ran(run) => {
                match run.rows.as_ref().map(|rows| self.allows(on, &truth, rows)) {
                    Ok(Some(true)) => return (Verdict::Right, refused),
                    Ok(None) => return (Verdict::Unknown, refused),
                    Err(_) if truth.may_fail => return (Verdict::Unknown, refused),
                    Ok(Some(false)) | Err(_) => run,
                }
            }
        };
        if !direct && with.rows.is_err() && self.fails_without(on) {
            return (Verdict::Unknown, refused);
        }
        (Verdict::Wrong(Fault { without: truth.run, with }), refused)
    }

    /// Whether the case fails with the rule off too, other than for want of the rule.
    fn fails_without(&self, on: (&Case, &Database)) -> bool {
        let fails = self.on_plan(on, self.rule.name, |cx, bench, optimizer, plan| {
            match while_planning(|| optimizer.optimize(cx, plan)) {
                Ok(best) => self.execute(cx, bench, best.plan).rows.is_err(),
                Err(error) => !matches!(error, Error::NoPlan(_)),
            }
        });
        fails.unwrap_or(true)
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (title, run) in [("Without the rule", &self.without), ("With it", &self.with)] {
            writeln!(f, "{title}:")?;
            run.plan.iter().try_for_each(|line| writeln!(f, "    {line}"))?;
            match &run.rows {
                Ok(rows) if rows.is_empty() => writeln!(f, "  gives no rows")?,
                Ok(rows) => writeln!(
                    f,
                    "  gives {}",
                    rows.iter().map(|row| format!("({})", row.join(", "))).join(", ")
                )?,
                Err(error) => writeln!(f, "  is wrong: {error}")?,
            }
        }
        Ok(())
    }
}
