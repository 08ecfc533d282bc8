//! Tables of the data folder.

use crate::{block_on, rows, session_on};

const QUERY: &str =
    "SELECT name, (day + INTERVAL '1 day')::DATE, price * 2, zip FROM t ORDER BY name";
const CLEAN: &str = "name,day,price,zip\nAnn,2024-01-13,1200.50,01234\nBo,2024-02-01,3.25,\n";

fn query(file: &str, bytes: &[u8]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(file), bytes).unwrap();
    block_on(rows(&mut session_on(folder.path()), QUERY))
}

#[test]
fn csv_as_people_save_it_reads_like_a_clean_file() {
    let variants = [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace(',', ";").replace('.', ","),
        format!("Sales, by day\n\n{CLEAN}"),
        format!("Sales,,,\n,,,\n{}\n,,,\n", CLEAN.replace("\nBo", "\n\nBo")),
        CLEAN.replace("name,day", "NAME, Day"),
        CLEAN.replace("2024-01-13", "13/01/2024").replace("2024-02-01", "01/02/2024"),
        CLEAN.replace("1200.50", "\"1,200.50\""),
        CLEAN.replace("Ann,", "\"Ann\","),
        format!("Sales, by day, in euros\n{CLEAN}"),
        CLEAN.replace("zip\n", "zip,\n").replace("01234", "01234,late").replace("3.25,", "3.25,,"),
    ];
    for text in variants {
        assert_eq!(
            query("T.CSV", text.as_bytes()).as_deref(),
            Ok("Ann 2024-01-14 2401.00 01234\nBo 2024-02-02 6.50 NULL"),
            "{text}"
        );
    }
}

#[test]
fn csv_that_is_broken_or_ambiguous_names_the_cause() {
    let failures: [(Vec<u8>, &str); 8] = [
        (
            CLEAN.replace("2024-01-13", "03/01/2024").replace("2024-02-01", "01/02/2024").into(),
            "the day or the month first",
        ),
        (
            CLEAN.replace("1200.50", "\"1,200\"").replace("3.25", "3").into(),
            "thousands or decimals",
        ),
        (format!("{CLEAN}Cy,2024-03-01,1,2,3\n").into(), "line 4 has 5 cells"),
        ([CLEAN.as_bytes(), b"Z\xf6e,,,\n"].concat(), "UTF-8"),
        (Vec::new(), "no header"),
        ("name,price\n1,Ann,10\n2,Bo,20\n3,Cy,30\n".into(), "line 2 has 3 cells"),
        ("name\nSmith, J\nLee, K\nWu, L\n".into(), "line 2 has 2 cells"),
        ("price\r\n1,5\r\n2,25\r\n3,5\r\n".into(), "line 2 has 2 cells"),
    ];
    for (bytes, cause) in failures {
        let error = query("t.csv", &bytes).unwrap_err();
        assert!(error.contains(cause) && error.contains("t.csv"), "{error}");
    }
}

#[test]
fn a_changed_file_never_meets_its_old_metadata() {
    let folder = tempfile::tempdir().unwrap();
    let mut session = session_on(folder.path());
    let path = folder.path().join("t.parquet");
    block_on(async {
        for (values, nulls) in [("(1), (2)", "0"), ("(NULL), (7)", "1")] {
            session
                .sql(&format!(
                    "COPY (SELECT * FROM (VALUES {values}) v(x)) TO '{}'",
                    path.display()
                ))
                .await
                .unwrap();
            assert_eq!(
                rows(&mut session, "SELECT 2 - count(*) FROM t WHERE x IS NOT NULL").await.unwrap(),
                nulls
            );
        }
        assert_eq!(rows(&mut session, "ANALYZE").await.unwrap(), "");
        let refusal = rows(&mut session, "DROP TABLE t").await.unwrap_err();
        assert!(refusal.contains("is a file") && path.exists(), "{refusal}");
        assert_eq!(rows(&mut session, "SELECT x FROM t WHERE x > 5").await.unwrap(), "7");
    });
}

#[test]
fn a_folder_is_a_table_with_its_partition_columns() {
    let folder = tempfile::tempdir().unwrap();
    let mut session = session_on(folder.path());
    let root = folder.path().display().to_string();
    block_on(async {
        let source = "COPY (SELECT * FROM (VALUES (1, 'a'), (2, 'b')) v(x, part)) TO";
        session
            .sql(&format!("{source} '{root}/split/' STORED AS PARQUET PARTITIONED BY (part)"))
            .await
            .unwrap();
        for file in ["one", "two"] {
            session.sql(&format!("{source} '{root}/whole/{file}.parquet'")).await.unwrap();
        }
        assert_eq!(
            rows(
                &mut session,
                "SELECT sum(s.x) FROM split s JOIN whole w ON s.x = w.x WHERE s.part = 'b'"
            )
            .await
            .unwrap(),
            "4"
        );
        let numbered = "COPY (SELECT 1 AS x, m, '0' || m AS code FROM (VALUES (2), (10)) v(m)) TO";
        let copy =
            format!("{numbered} '{root}/months/' STORED AS PARQUET PARTITIONED BY (m, code)");
        session.sql(&copy).await.unwrap();
        assert_eq!(
            rows(&mut session, "SELECT max(m), max(code) FROM months").await.unwrap(),
            "10 02"
        );
        let misspelt = rows(&mut session, "SELECT * FROM monts").await.unwrap_err();
        assert!(misspelt.contains("did you mean `months`?"), "{misspelt}");
    });
}

#[test]
fn a_marker_for_a_missing_value_is_null_except_among_text() {
    assert_eq!(
        query("t.csv", CLEAN.replace("Bo", "NA").replace("3.25", "N/A").as_bytes())
            .unwrap()
            .lines()
            .last(),
        Some("NA 2024-02-02 NULL NULL")
    );
}

/// The second is too large to hold, and so is read for each query.
#[test]
fn a_long_csv_file_is_read_in_stretches_that_lose_no_row() {
    for padding in [0, 500] {
        let row = |at| format!("\u{feff}a,{at},\"two\r\nlines\",{:padding$}\r\n\r\n", "");
        let folder = tempfile::tempdir().unwrap();
        let text = (0..140_000).map(row).collect::<String>();
        std::fs::write(folder.path().join("t.csv"), format!("w,n,note,blank\r\n{text}")).unwrap();
        let mut session = session_on(folder.path());
        for (query, expected) in [
            ("SELECT sum(n), count(DISTINCT w), max(length(note)) FROM t", "9799930000 1 10"),
            ("SELECT count(*) FROM t", "140000"),
            ("SELECT n FROM t LIMIT 2", "0\n1"),
        ] {
            assert_eq!(block_on(rows(&mut session, query)).as_deref(), Ok(expected));
        }
    }
}

#[test]
fn decimals_keep_every_digit_however_they_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let vast = "9".repeat(38);
    let text = format!(
        "a,b\n.5,{vast}\n-.25,-{vast}\n+7,0\n3.,NA\n-0.0,1\n\"123,456,789,012,345.678\",2\n"
    );
    std::fs::write(folder.path().join("t.csv"), text).unwrap();
    assert_eq!(
        block_on(rows(&mut session_on(folder.path()), "SELECT * FROM t ORDER BY a")).unwrap(),
        format!(
            "-0.250 -{vast}\n0.000 1\n0.500 {vast}\n3.000 NULL\n7.000 0\n123456789012345.678 2"
        )
    );
}
