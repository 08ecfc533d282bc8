//! What the optimizer did for a query, and what its plan then gave.

use weir_kernels::operator::Plan;
use weir_optimizer::{Error, Optimized, Optimizer, Report, Trace, explain};
use weir_plan::{Cx, Rel, RelOp, describe};

/// What [`Session::trace`](crate::Session::trace) is to find out.
#[derive(Clone, Default)]
pub struct Inquiry {
    /// A rule to account for.
    pub rule: Option<String>,
    /// Whether to run the query too, and count each operator's rows.
    pub run: bool,
}

/// One operator of the final plan.
#[derive(Clone, Debug)]
pub struct Operator {
    /// As in EXPLAIN, indented by two spaces for each operator above.
    pub text: String,
    /// Whether it is an exchange.
    pub moves_rows: bool,
    /// The rows that the optimizer expected of it.
    pub estimated: f64,
    /// The rows that it gave, if it ran on this node.
    pub actual: Option<usize>,
    #[cfg_attr(not(feature = "storage"), expect(dead_code, reason = "only a Session counts rows"))]
    runs_as: Option<Plan>,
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
    pub plan: Vec<Operator>,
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
                self.traced = Some(Traced {
                    imported: self.imported.clone(),
                    why: trace.why(cx, best.as_ref().ok().map(|best| best.plan)),
                    report: trace.report(cx),
                    ..Traced::default()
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
}

/// `lowered` has each operator with what it became.
pub(crate) fn operators<'a>(
    cx: &Cx<'a>,
    plan: Rel<'a>,
    lowered: &[(Rel<'a>, Plan)],
) -> Vec<Operator> {
    let mut rels = Vec::new();
    let lines = describe(cx, plan, |rel| {
        rels.push(rel);
        String::new()
    });
    let lowered: foldhash::HashMap<_, _> = lowered.iter().cloned().collect();
    let operator = |(text, rel): (String, Rel<'a>)| Operator {
        text,
        moves_rows: matches!(rel.op(), RelOp::Exchange(_)),
        estimated: rel.rows(cx),
        actual: None,
        runs_as: lowered
            .get(&if let RelOp::Output(it) = rel.op() { it.input } else { rel })
            .cloned(),
    };
    lines.into_iter().zip(rels).map(operator).collect()
}

#[cfg(feature = "storage")]
impl Traced {
    /// Reads the counts, once the query has run.
    pub(crate) fn count_rows(&mut self) {
        for operator in &mut self.plan {
            operator.actual =
                operator.runs_as.take().and_then(|plan| plan.metrics()?.output_rows());
        }
    }
}
