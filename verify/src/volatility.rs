//! A volatile call cannot be checked by its values, so its place in the plan is checked instead.

use std::cell::Cell;
use std::sync::Arc;

use foldhash::HashMap;
use weir_executor::datafusion::arrow::datatypes::DataType;
use weir_executor::datafusion::error::Result;
use weir_executor::datafusion::functions::math;
use weir_executor::datafusion::logical_expr::{
    ColumnarValue, Documentation, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use weir_plan::{Cx, Expr, ExprOp, Node, RelOp};
use weir_plan::{expr_inputs, rel_exprs};

thread_local!(static PLANNING: Cell<bool> = const { Cell::new(false) });

/// Stands in for `random()`. It has one value while planning and another while running, so results
/// can be compared, and a rule that computes it early is caught.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Random(Arc<ScalarUDF>);

pub fn random() -> ScalarUDF {
    Random(math::random()).into()
}

impl ScalarUDFImpl for Random {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        self.0.return_type(args)
    }

    /// This marks it as the built-in one, which cannot fail. Guards against failure would otherwise
    /// hide a missing one against volatility.
    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(ColumnarValue::Scalar(if PLANNING.get() { 0.25f64 } else { 2.0 }.into()))
    }
}

pub fn while_planning<T>(work: impl FnOnce() -> T) -> T {
    PLANNING.set(true);
    let result = work();
    PLANNING.set(false);
    result
}

/// For each call, the number of tables and groupings below each of its copies. In a subquery that is
/// without and with those of the enclosing queries, as it may be computed once or for each of their rows.
type Places = HashMap<usize, Vec<[usize; 2]>>;

fn in_expr<'a>(cx: &Cx<'a>, expr: Expr<'a>, below: [usize; 2], places: &mut Places) {
    if let ExprOp::Call(call) = expr.op()
        && call.func.0.volatile
    {
        places.entry(call.func.0.handle).or_default().push(below);
    }
    expr_inputs(cx, expr).iter().for_each(|input| in_expr(cx, *input, below, places));
}

/// Returns the tables and groupings of the node. `around` has those of the queries that enclose it.
fn in_node<'a>(cx: &Cx<'a>, node: Node<'a>, around: usize, places: &mut Places) -> usize {
    match node {
        Node::Expr(expr) => {
            in_expr(cx, expr, [0; 2], places);
            0
        }
        Node::Rel(rel) => {
            let encloses =
                matches!(rel.op(), RelOp::Apply(_) | RelOp::PerRow(_) | RelOp::Quantify(_));
            let below = rel.inputs().iter().fold(0, |before, input| {
                let around = around + if encloses { before } else { 0 };
                before + in_node(cx, Node::Rel(*input), around, places)
            });
            let below = below.max(1);
            rel_exprs(cx, rel)
                .iter()
                .for_each(|expr| in_expr(cx, *expr, [below, around + below], places));
            below + usize::from(matches!(rel.op(), RelOp::Aggregate(_) | RelOp::Repeat(_)))
        }
    }
}

/// What a step does to a volatile call that it must not.
pub fn misuse<'a>(cx: &Cx<'a>, before: Node<'a>, after: Node<'a>) -> Option<&'static str> {
    let [(had, before), (has, after)] = [before, after].map(|node| {
        let mut places = Places::default();
        (in_node(cx, node, 0, &mut places), places)
    });
    before.iter().find_map(|(call, old)| match after.get(call)? {
        new if new.len() > old.len() => Some("it copies a volatile call"),
        new if has == had
            && new.iter().any(|at| !old.as_flattened().iter().any(|was| at.contains(was))) =>
        {
            Some("it moves a volatile call across a join or a grouping")
        }
        _ => None,
    })
}
