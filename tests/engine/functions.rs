//! Functions that a program registers, and those that ask about their arguments or files.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Int64Array};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::error::Result;
use datafusion::functions_aggregate::min_max::MinAccumulator;
use datafusion::logical_expr::async_udf::{AsyncScalarUDF, AsyncScalarUDFImpl};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility, create_udaf,
    create_udf,
};

use crate::db::Db;

const TABLE: &str = "CREATE TABLE t AS SELECT value AS x, nullif('A', chr(65 + CAST(value AS INT))) AS s FROM range(4)";

#[test]
fn an_aggregate_is_not_built_in_by_its_name() {
    let least = create_udaf(
        "max",
        vec![DataType::Int64],
        Arc::new(DataType::Int64),
        Volatility::Immutable,
        Arc::new(|_| Ok(Box::new(MinAccumulator::try_new(&DataType::Int64)?))),
        Arc::new(vec![DataType::Int64]),
    );
    let mut db = Db::after(TABLE);
    db.session.configure(|context| context.register_udaf(least));
    assert_eq!(db.run("SELECT max(x) FROM t"), "0");
    assert_eq!(db.run("SELECT max(x) FROM t GROUP BY x % 2 ORDER BY 1"), "0 | 1");
    assert_eq!(db.run("SELECT DISTINCT max(x) OVER () FROM t"), "0");
}

#[test]
fn a_scalar_function_is_not_built_in_by_its_name() {
    let constant = Arc::new(|_: &[ColumnarValue]| Ok(ColumnarValue::Scalar("never NULL".into())));
    let lower =
        create_udf("lower", vec![DataType::Utf8], DataType::Utf8, Volatility::Immutable, constant);
    let mut db = Db::after(TABLE);
    db.session.configure(|context| context.register_udf(lower));
    let padded = "SELECT count(*) FROM t a LEFT JOIN t b ON a.x = b.x + 3 WHERE lower(b.s) <> ''";
    assert_eq!(db.run(padded), "4");
}

/// Twelve divided by its argument, after a wait.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Share(Signature);

impl ScalarUDFImpl for Share {
    fn name(&self) -> &str {
        "share"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int64)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        datafusion::common::exec_err!("`share` must be awaited")
    }
}

#[async_trait::async_trait]
impl AsyncScalarUDFImpl for Share {
    async fn invoke_async_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        tokio::task::yield_now().await;
        let parts = call.args[0].to_array(call.number_rows)?;
        let shares = parts.as_primitive::<Int64Type>().iter().map(|parts| Some(12 / parts?));
        Ok(ColumnarValue::Array(Arc::new(shares.collect::<Int64Array>())))
    }
}

#[test]
fn an_async_function_can_stand_in_any_clause() {
    let share = Share(Signature::exact(vec![DataType::Int64], Volatility::Immutable));
    let mut db = Db::after(TABLE);
    db.session
        .configure(|it| it.register_udf(AsyncScalarUDF::new(Arc::new(share)).into_scalar_udf()));
    for (query, rows) in [
        ("SELECT share(4)", "3"),
        ("SELECT share(share(x)) FROM t WHERE x > 0 ORDER BY share(x)", "3 | 2 | 1"),
        ("SELECT CASE WHEN x > 0 THEN share(x) ELSE -1 END FROM t ORDER BY x", "-1 | 12 | 6 | 4"),
        ("SELECT x FROM t WHERE share(x + 1) = 4", "2"),
        ("SELECT sum(share(x + 1)) FROM t GROUP BY share(x + 5) ORDER BY 1", "7 | 18"),
        ("SELECT a.x, b.x FROM t a JOIN t b ON share(a.x + 1) = b.x", "3 3"),
        ("SELECT count(*) FROM t a JOIN t b ON share(a.x + b.x + 1) = 6", "2"),
        ("SELECT count(b.x) FROM t a LEFT JOIN t b ON share(a.x + b.x + 1) = 6", "2"),
        (
            "SELECT count(*) FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE share(a.x + b.x + 1) = 6)",
            "2",
        ),
    ] {
        assert_eq!(db.run(query), rows, "{query}");
    }
}

#[test]
fn functions_can_ask_about_metadata_and_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("f.parquet");
    let mut db = Db::after(&format!(
        "{TABLE}; COPY t TO '{0}'; CREATE EXTERNAL TABLE e STORED AS PARQUET LOCATION '{0}'",
        path.display()
    ));
    assert_eq!(
        db.run("SELECT arrow_metadata(with_metadata(x, 'unit', 'm'), 'unit') FROM t LIMIT 1"),
        "m"
    );
    let place = "SELECT file_row_index(), input_file_name() LIKE '%f.parquet' FROM e WHERE x = 2";
    assert_eq!(db.run(place), "2 true");
}
