//! Parquet files and folders, as other programs write them.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::data_type::{
    DataType, FixedLenByteArray, FixedLenByteArrayType, Int64Type, Int96, Int96Type,
};
use datafusion::parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};
use datafusion::parquet::file::statistics::{Statistics, ValueStatistics};
use datafusion::parquet::file::writer::SerializedFileWriter;
use datafusion::parquet::schema::parser::parse_message_type;
use datafusion::prelude::SessionContext;

use crate::db::Db;

/// A data folder, and a session over it.
struct Data {
    folder: tempfile::TempDir,
    db: Db,
}

impl Data {
    /// With a file for the rows of each query.
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let data = Self { db: Db::over(folder.path()), folder };
        files.iter().for_each(|(name, query)| data.write(name, query));
        data
    }

    fn path(&self, name: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// Stock DataFusion computes the rows, so that Weir changes none on their way to the file.
    fn write(&self, name: &str, query: &str) {
        let rows =
            crate::block_on(async { SessionContext::new().sql(query).await?.collect().await });
        let rows = rows.unwrap();
        let file = File::create(self.path(name)).unwrap();
        let mut writer = ArrowWriter::try_new(file, rows[0].schema(), None).unwrap();
        rows.iter().for_each(|batch| writer.write(batch).unwrap());
        writer.close().unwrap();
    }

    /// The file `t.parquet`, with one column that is declared in Parquet's own terms.
    fn write_column<T: DataType>(&self, column: &str, values: &[T::T]) {
        let schema =
            Arc::new(parse_message_type(&format!("message m {{ required {column}; }}")).unwrap());
        let file = File::create(self.path("t.parquet")).unwrap();
        let mut writer = SerializedFileWriter::new(file, schema, Default::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut chunk = group.next_column().unwrap().unwrap();
        chunk.typed::<T>().write_batch(values, None, None).unwrap();
        chunk.close().unwrap();
        group.close().unwrap();
        writer.close().unwrap();
    }
}

#[test]
fn files_whose_columns_differ_are_one_table() {
    let mut data = Data::with(&[
        ("t/a.parquet", "SELECT CAST(1 AS INT) AS x, arrow_cast('a', 'LargeUtf8') AS s"),
        ("t/2024/deeper/b.PARQUET", "SELECT 'b' AS s, 5000000000 AS \"X\", 0.5 AS added"),
    ]);
    assert_eq!(
        data.db.run("SELECT s, \"X\", added FROM t ORDER BY s"),
        "a 1 NULL | b 5000000000 0.5"
    );
    data.write("t/c.parquet", "SELECT DATE '2024-01-01' AS s");
    data.db.fails("FROM t", "c.parquet: its column `s` is Date32");
}

#[test]
fn no_digit_is_lost_where_types_meet() {
    let times = "SELECT arrow_cast(1001, 'Timestamp(ns)') AS fine, arrow_cast(x, 'Timestamp(µs)') AS coarse FROM (VALUES (1), (253402214400000000)) v(x)";
    let mut data = Data::with(&[
        ("times.parquet", times),
        ("t/a.parquet", "SELECT 9007199254740993 AS x"),
        ("t/b.parquet", "SELECT 0.5 AS x"),
    ]);
    assert_eq!(
        data.db.run("SELECT fine = coarse, fine > coarse FROM times"),
        "false true | false false"
    );
    data.db.fails("FROM t", "would round an integer");
}

#[test]
fn folder_names_give_columns() {
    let mut data = Data::with(&[
        ("t/p=2/my%20col=a%2Fb/a.parquet", "SELECT 1 AS x"),
        ("t/p=10/my%20col=50%25/batch/a.parquet", "SELECT 2 AS x"),
        ("t/p=__HIVE_DEFAULT_PARTITION__/my%20col=c/a.parquet", "SELECT 3 AS x"),
        // Polars keeps the key in the files too.
        ("u/p=1/a.parquet", "SELECT 1 AS p, 7 AS x"),
    ]);
    assert_eq!(data.db.run("SELECT * FROM t ORDER BY p"), "1 2 a/b | 2 10 50% | 3 NULL c");
    assert_eq!(
        data.db.run("SELECT x FROM t WHERE \"my col\" = 'a/b' OR p IS NULL ORDER BY x"),
        "1 | 3"
    );
    assert_eq!(data.db.run("SELECT min(p), max(p), count(p) FROM t"), "2 10 2");
    assert_eq!(data.db.run("FROM u"), "1 7");
}

#[test]
fn each_statement_sees_the_files_that_are_there() {
    let mut data = Data::with(&[("t/p=1/a.parquet", "SELECT 1 AS x")]);
    let location = data.path("t");
    data.db.run(&format!(
        "CREATE EXTERNAL TABLE e STORED AS PARQUET LOCATION '{}/'; PREPARE total AS SELECT sum(x) FROM t",
        location.display()
    ));
    for (file, value, total) in
        [("t/p=1/a.parquet", 1, "1"), ("t/p=2/b.parquet", 10, "11"), ("t/p=1/a.parquet", 5, "15")]
    {
        data.write(file, &format!("SELECT {value} AS x"));
        for query in ["SELECT sum(x) FROM t", "SELECT sum(x) FROM e", "EXECUTE total"] {
            assert_eq!(data.db.run(query), total, "{query}");
        }
    }
}

#[test]
fn only_a_hidden_file_is_passed_over() {
    let one = "SELECT 1 AS x";
    let mut data =
        Data::with(&[("t/a.parquet", one), ("t/.b.parquet", one), ("t/_temporary/c.parquet", one)]);
    assert_eq!(data.db.run("SELECT sum(x) FROM t"), "1");
    data.write("t/000000_0", one);
    data.db.fails("SELECT sum(x) FROM t", "000000_0: a table's folder holds only");
}

#[test]
fn every_nan_is_the_one_nan() {
    let nans = "SELECT arrow_cast(x, 'Float16') AS half, arrow_cast(x, 'Dictionary(Int32, Float64)') AS coded, x FROM (VALUES (1.0), (-CAST('NaN' AS DOUBLE)), (CAST('NaN' AS DOUBLE))) v(x)";
    let mut data = Data::with(&[("t/p=1/a.parquet", nans)]);
    assert_eq!(
        data.db.run("SELECT min(half), min(coded), min(x), count(DISTINCT x) FROM t"),
        "1 1.0 1.0 2"
    );
}

#[test]
fn narrow_decimals_compare_and_add_as_decimals() {
    let narrow = "SELECT arrow_cast(x, 'Decimal32(9, 2)') AS d, arrow_cast(x, 'Decimal64(18, 2)') AS e FROM (VALUES (1.5), (9999999.0), (9999999.0), (9999999.0)) v(x)";
    let mut data = Data::with(&[("t.parquet", narrow)]);
    assert_eq!(
        data.db.run("SELECT d > 1, e = 1, d + 1, e * 2 FROM t WHERE d < 2"),
        "true false 2.50 3.00"
    );
    assert_eq!(data.db.run("SELECT sum(d) FROM t"), "29999998.50");
}

#[test]
fn times_reach_from_year_1_to_9999() {
    // The Julian numbers of 0001-01-01 and 9999-12-31.
    let midnights = [1_721_426, 5_373_484].map(|day| Int96::from(vec![0, 0, day]));
    let mut data = Data::with(&[]);
    data.write_column::<Int96Type>("int96 at", &midnights);
    assert_eq!(data.db.run("FROM t"), "0001-01-01T00:00:00 | 9999-12-31T00:00:00");
    for time in [
        "'2025-01-01'",
        "TIMESTAMP '2025-01-01'",
        "DATE '2025-01-01'",
        "now()",
        "TIMESTAMP '9000-01-01'",
    ] {
        assert_eq!(
            data.db.run(&format!("SELECT count(*) FROM t WHERE at > {time}")),
            "1",
            "{time}"
        );
    }
    for expr in [
        "coalesce(at, TIMESTAMP '2020-01-01')",
        "greatest(at, now())",
        "nullif(at, TIMESTAMP '0001-01-01')",
        "CASE WHEN at > now() THEN at ELSE DATE '2020-01-01' END",
        "at + (at - TIMESTAMP '9999-12-31')",
    ] {
        let last = data.db.run(&format!("SELECT CAST({expr} AS DATE) FROM t WHERE at > now()"));
        assert_eq!(last, "9999-12-31", "{expr}");
    }
    data.db.fails("SELECT date_bin(INTERVAL '1 day', at) FROM t", "exceeds the representable");
    data.db.lacks("SELECT * FROM t WHERE at > TIMESTAMP '2025-01-01'", "CAST");
}

#[test]
fn an_interval_keeps_its_months() {
    let parts = [14u32, 3, 1500].map(u32::to_le_bytes).concat();
    let mut data = Data::with(&[]);
    data.write_column::<FixedLenByteArrayType>(
        "fixed_len_byte_array(12) i (INTERVAL)",
        &[FixedLenByteArray::from(parts)],
    );
    assert_eq!(data.db.run("FROM t"), "14 mons 3 days 1.500000000 secs");
}

#[test]
fn bounds_that_no_row_reaches_are_not_the_extremes() {
    let mut data = Data::with(&[]);
    data.write_column::<Int64Type>("int64 x", &[17, 42]);
    let file = File::options().read(true).append(true).open(data.path("t.parquet")).unwrap();
    let mut footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap().into_builder();
    let group = footer.take_row_groups().remove(0);
    let loose = ValueStatistics::new(Some(0), Some(100), None, Some(0), false);
    let loose = Statistics::Int64(loose.with_min_is_exact(false).with_max_is_exact(false));
    let chunk = group.column(0).clone().into_builder().set_statistics(loose).build().unwrap();
    let group = group.into_builder().set_column_metadata(vec![chunk]).build().unwrap();
    // A reader takes the last footer.
    ParquetMetaDataWriter::new(file, &footer.add_row_group(group).build()).finish().unwrap();
    assert_eq!(data.db.run("SELECT min(x), max(x) FROM t"), "17 42");
}
