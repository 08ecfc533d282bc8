//! The meaning of operators that other crates declare.

use weir_executor::datafusion::error::{DataFusionError, Result};
use weir_executor::{self as executor, Row};
use weir_plan::{Added, Agg, Cols, Cx, Expr, Key, Rel};

use crate::reference::{Reference, Stop};

/// The evaluator, within one row of the enclosing queries.
struct Within<'a, 'c, 'r> {
    reference: &'r mut Reference<'a, 'c>,
    outer: &'r Row<'a>,
    /// Why it last gave an error.
    stop: Option<Stop>,
}

impl Within<'_, '_, '_> {
    fn noted<T>(&mut self, outcome: Result<T, Stop>) -> Result<T> {
        outcome.map_err(|stop| {
            self.stop = Some(stop);
            DataFusionError::Execution("the plan has no rows".to_owned())
        })
    }
}

impl<'a> executor::Reference<'a> for Within<'a, '_, '_> {
    fn cx(&self) -> &Cx<'a> {
        self.reference.cx
    }

    fn rows(&mut self, plan: Rel<'a>) -> Result<Vec<Row<'a>>> {
        let outcome = self.reference.rel(plan, self.outer);
        self.noted(outcome)
    }

    fn value(&mut self, expr: Expr<'a>, row: &Row<'a>) -> Result<Expr<'a>> {
        let outcome = self.reference.value(expr, row);
        self.noted(outcome)
    }

    fn sorted(&mut self, rows: Vec<Row<'a>>, keys: &[Key]) -> Result<Vec<Row<'a>>> {
        let outcome = self.reference.sorted(rows, keys);
        self.noted(outcome)
    }

    fn groups(&mut self, rows: Vec<Row<'a>>, keys: Cols<'a>) -> Result<Vec<Vec<Row<'a>>>> {
        self.noted(self.reference.groups(rows, keys))
    }

    fn aggregate(&mut self, call: &Agg<'a>, rows: &[Row<'a>]) -> Result<Expr<'a>> {
        let outcome = self.reference.call(call, rows).map(|(_, value)| value);
        self.noted(outcome)
    }
}

pub fn meaning<'a>(
    reference: &mut Reference<'a, '_>,
    node: Added<'a>,
    outer: &Row<'a>,
) -> Result<Vec<Row<'a>>, Stop> {
    let operators = reference.bench.operators.clone();
    let mut within = Within { reference, outer, stop: None };
    operators.find(node).and_then(|it| it.meaning(node, &mut within)).map_err(|error| match error {
        DataFusionError::NotImplemented(_) => Stop::Beyond,
        other => within.stop.unwrap_or(Stop::Fails(other.to_string())),
    })
}
