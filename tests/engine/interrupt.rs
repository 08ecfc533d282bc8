//! Planning stops when it is interrupted.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};

use crate::db::Db;

#[test]
fn an_interruption_ends_only_the_statement_that_is_being_planned() {
    let mut db = Db::after("CREATE TABLE t AS SELECT 1 AS x");
    let interrupter = db.session.interrupter();
    let body = move |args: &[ColumnarValue]| {
        interrupter.interrupt();
        Ok(args[0].clone())
    };
    let stop = create_udf(
        "stop",
        vec![DataType::Int64],
        DataType::Int64,
        Volatility::Immutable,
        Arc::new(body),
    );
    db.session.configure(|context| context.register_udf(stop));
    // The binder computes the first call, and a rule the second.
    for query in ["SELECT abs(stop(1)), x + 1 FROM t", "SELECT x FROM t WHERE x = stop(1)"] {
        db.fails(query, "planning was interrupted");
        assert_eq!(db.run("SELECT x + 1 FROM t"), "2");
    }
}
