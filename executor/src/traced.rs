//! What the optimizer did for a query, and what its plan then gave.

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{RecordBatch, StringArray};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::physical_plan::execute_stream;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use weir_kernels::batch::Batches;
use weir_kernels::operator::{self, Plan, Run};
use weir_kernels::operators::Measured;
use weir_optimizer::{Choice, Error, Optimized, Optimizer, Report, Trace, explain};
use weir_plan::estimate::basis;
use weir_plan::{Cx, Rel, RelOp, describe};

/// What [`Session::trace`](crate::Session::trace) is to find out.
#[derive(Clone, Default)]
pub struct Inquiry {
    /// A rule to account for.
    pub rule: Option<String>,
    /// Whether to run the query too, and measure each operator.
    pub run: bool,
}

/// One operator of the final plan.
#[derive(Clone, Debug)]
pub struct TracedOperator {
    /// As in EXPLAIN, indented by two spaces for each operator above.
    pub text: String,
    /// Whether it is an exchange.
    pub moves_rows: bool,
    /// The rows that the optimizer expected of it.
    pub estimated: f64,
    /// What that estimate rests on.
    pub basis: String,
    /// Its cost and its rivals, if it stands for one choice of the search.
    pub choice: Option<Choice>,
    /// The rows that it gave, if it ran on this node.
    pub actual: Option<usize>,
    /// The time that it then took in all streams, without its inputs.
    pub time: Option<Duration>,
}

/// The answer to an [`Inquiry`].
#[derive(Clone, Debug, Default)]
pub struct Traced {
    /// The plan as imported.
    pub imported: String,
    /// Each application of a rule, and the memo.
    pub report: Report,
    /// What became of the rule that was asked about.
    pub why: String,
    /// The final plan, from the top.
    pub plan: Vec<TracedOperator>,
    /// Why there is no final plan.
    pub failure: Option<String>,
}

/// The plan as EXPLAIN shows it.
#[derive(Default)]
pub(crate) struct Explanation {
    pub imported: String,
    pub chosen: String,
    /// With an inquiry, the optimizer is traced.
    pub inquiry: Option<Inquiry>,
    pub traced: Option<Traced>,
    /// If it is not None, it gets the stopwatch of each operator of the final plan, from the top.
    pub stopwatches: Option<Vec<Option<Plan>>>,
}

fn operators<'a>(cx: &Cx<'a>, plan: Rel<'a>, trace: &Trace<'a>) -> Vec<TracedOperator> {
    // Enforcers and post-rules make several operators of one choice. It is shown at the one that
    // won, or else at the lowest.
    let mut bearers = foldhash::HashMap::default();
    for rel in plan.nodes() {
        let Some(choice) = trace.choice(cx, rel) else { continue };
        let bearer = bearers.entry(rel.estimated_as()).or_insert(rel);
        if bearer.op().name() != choice.operator {
            *bearer = rel;
        }
    }
    let operator = |(text, rel): (String, Rel<'a>)| TracedOperator {
        text,
        moves_rows: matches!(rel.op(), RelOp::Exchange(_)),
        estimated: rel.rows(cx),
        basis: basis(cx, rel),
        choice: trace.choice(cx, rel).filter(|_| bearers.get(&rel.estimated_as()) == Some(&rel)),
        actual: None,
        time: None,
    };
    describe(cx, plan, |_| String::new()).into_iter().zip(plan.nodes()).map(operator).collect()
}

impl Explanation {
    /// Optimizes a plan, and fills itself in.
    pub fn optimize<'a>(
        &mut self,
        optimizer: &Optimizer,
        cx: &Cx<'a>,
        plan: Rel<'a>,
    ) -> Result<Optimized<'a>, Error> {
        self.imported = describe(cx, plan, |_| String::new()).join("\n");
        let best = match &self.inquiry {
            Some(inquiry) => {
                let rule = inquiry.rule.as_ref().map(|name| optimizer.rule(name)).transpose()?;
                let (best, trace) =
                    optimizer.trace(cx, plan, rule.map(Trace::of).unwrap_or_default());
                let chosen = best.as_ref().ok().map(|best| best.plan);
                self.traced = Some(Traced {
                    imported: self.imported.clone(),
                    why: trace.why(cx, chosen),
                    report: trace.report(cx),
                    plan: chosen.map(|plan| operators(cx, plan, &trace)).unwrap_or_default(),
                    failure: None,
                });
                best?
            }
            None => optimizer.optimize(cx, plan)?,
        };
        self.chosen = explain(cx, best.plan).join("\n");
        if best.cut_short {
            self.chosen += "\nThe search stopped at its time or size limit.";
        }
        Ok(best)
    }

    /// `lowered` has each operator with its stopwatch.
    pub fn keep_stopwatches<'a>(&mut self, plan: Rel<'a>, lowered: &[(Rel<'a>, Plan)]) {
        let lowered: foldhash::HashMap<_, _> = lowered.iter().cloned().collect();
        self.stopwatches = Some(plan.nodes().map(|rel| lowered.get(&rel).cloned()).collect());
    }

    /// What each operator did, once the query has run.
    pub fn measurements(&self) -> impl Iterator<Item = Option<Measured>> + '_ {
        self.stopwatches.iter().flatten().map(|stopwatch| Measured::by(stopwatch.as_ref()?))
    }
}

struct Analysis(Plan, Arc<Explanation>);

/// The rows of EXPLAIN ANALYZE: the lines of EXPLAIN, each with what its operator did.
pub(crate) fn analysis(query: Plan, explanation: Explanation, schema: SchemaRef) -> Plan {
    operator::plan(
        Analysis(query, Arc::new(explanation)),
        Vec::new(),
        operator::unordered(schema, 1),
    )
}

impl operator::Operator for Analysis {
    fn name(&self) -> &'static str {
        "AnalyzeExec"
    }

    fn run(&self, Run { schema, context, .. }: Run) -> datafusion::common::Result<Batches> {
        let rows = execute_stream(self.0.clone(), context)?;
        let explanation = self.1.clone();
        let shown = async move {
            rows.try_for_each(|_| std::future::ready(Ok(()))).await?;
            let mut measurements = explanation.measurements();
            let line = |line: &str| match measurements.next().flatten() {
                Some(Measured { rows, time }) => {
                    format!("{line}  (actual: {rows} rows, {:.3} ms)", time.as_secs_f64() * 1e3)
                }
                None => line.to_owned(),
            };
            let texts =
                ["physical_plan".to_owned(), explanation.chosen.lines().map(line).join("\n")];
            let columns = texts.map(|text| Arc::new(StringArray::from(vec![text])) as _);
            Ok(RecordBatch::try_new(schema, columns.into())?)
        };
        Ok(futures::stream::once(shown).boxed())
    }
}
