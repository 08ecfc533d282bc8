//! What the optimizer did for a query, and what its plan then gave.

use weir_optimizer::Report;
use weir_plan::{Cx, Rel, RelOp, describe};

use crate::operators::Plan;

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

impl Traced {
    /// Reads the counts, once the query has run.
    pub(crate) fn count_rows(&mut self) {
        for operator in &mut self.plan {
            operator.actual =
                operator.runs_as.take().and_then(|plan| plan.metrics()?.output_rows());
        }
    }
}
