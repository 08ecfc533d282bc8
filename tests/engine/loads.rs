//! `COPY .. FROM`.

use crate::db::Db;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, name TEXT NOT NULL, day DATE, price DECIMAL(9, 2) DEFAULT 7)";
const CLEAN: &str = "id,name,day,price\n1,Ann,2024-01-13,1200.50\n2,Bo,2024-02-01,\n";
const ROWS: &str = "1 Ann 2024-01-13 1200.50 | 2 Bo 2024-02-01 NULL";

/// The table's rows after the load, or its error. A load that fails must leave none.
fn load(bytes: impl AsRef<[u8]>, options: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let mut db = Db::after(TABLE);
    let path = folder.path().join("in.csv");
    std::fs::write(&path, bytes).unwrap();
    let outcome = db.attempt(&format!("COPY t FROM '{}' {options}", path.display()));
    let rows = db.run("SELECT * FROM t ORDER BY id LIMIT 2");
    outcome.inspect_err(|_| assert_eq!(rows, "")).map(|_| rows)
}

#[test]
fn csv_as_people_save_it_loads_like_a_clean_file() {
    for text in [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', ", "),
        CLEAN.replace(',', ";").replace('.', ","),
        format!("Sales, by day\n\n{}\n,,,\n", CLEAN.replace("\n2", "\n\n2")),
        CLEAN.replace("id,name,day,price\n", ""),
        CLEAN.replace("id,name", "ID,Customer"),
        "price,DAY,name,id\n\"1,200.50\",01/13/2024,Ann,001\nNA,02/01/2024,Bo,2.0".to_owned(),
        CLEAN.replace("-13", "-13 00:00:00"),
    ] {
        assert_eq!(load(&text, "").as_deref(), Ok(ROWS), "{text}");
    }
    assert_eq!(load("name,id\n Ann ,1\n", "").unwrap(), "1  Ann  NULL 7.00");
    assert_eq!(
        load("a:b:c:d\n1:Ann:-:-\n", "(HEADER, DELIMITER ':', NULL '-')").unwrap(),
        "1 Ann NULL NULL"
    );
}

#[test]
fn a_late_row_settles_how_the_dates_are_written() {
    let many: String = (1..9000).map(|id| format!("{id},n,01/02/2024,1\n")).collect();
    assert!(
        load(format!("{many}9000,n,25/02/2024,1\n"), "").unwrap().starts_with("1 n 2024-02-01")
    );
    assert!(load(&many, "").unwrap_err().contains("the day or the month first"));
}

#[test]
fn a_bad_row_fails_the_load_with_file_line_and_column() {
    for (row, cause) in [
        (&b"x,Cy,,"[..], "line 5, column `id`: `x` is not"),
        (b"3.5,Cy,,", "line 5, column `id`: `3.5` is not"),
        (b"3000000000,Cy,,", "line 5, column `id`"),
        (b"3,Cy,2024-02-30,", "line 5, column `day`"),
        (b"3,Cy,,12345678.00", "line 5, column `price`"),
        (b"3,,,", "line 5, column `name`: it has no value"),
        (b"1,Cy,,", "line 5, column `id`: `1` would be in the unique key twice"),
        (b"3,Cy", "line 5 has 2 cells"),
        (b"3,Z\xf6e,,", "line 5, column 2 is not UTF-8"),
        (b"3,Cy,,\"1\r\n4,Di,,", "line 5 opens a quote"),
    ] {
        let error =
            load([CLEAN.replace('\n', "\r\n").as_bytes(), b"\r\n", row, b"\r\n"].concat(), "")
                .unwrap_err();
        assert!(error.contains(&format!("in.csv: {cause}")), "{cause}: {error}");
    }
    assert!(load("id,nome\n1,Ann\n", "").unwrap_err().contains("names the column `nome`"));
    assert!(load("x,Ann,y,z\n", "").unwrap_err().contains("may be a header or a row"));
}

#[test]
fn what_copy_writes_it_loads() {
    let folder = tempfile::tempdir().unwrap();
    let mut db = Db::after(TABLE);
    db.run("INSERT INTO t VALUES (1, 'Ann', '2024-01-13', 1200.5), (2, 'Bo', '2024-02-01', NULL)");
    for file in ["out.csv", "out.parquet"] {
        let path = folder.path().join(file).display().to_string();
        assert_eq!(
            db.run(&format!(
                "COPY t TO '{path}'; TRUNCATE t; COPY t FROM '{path}'; SELECT * FROM t ORDER BY id"
            )),
            ROWS
        );
        db.fails(&format!("COPY t FROM '{path}'"), "column `id`");
    }
    db.run("CREATE TABLE narrow (id INT, name INT, day DATE, price DOUBLE)");
    db.fails(
        &format!("COPY narrow FROM '{}/out.parquet'", folder.path().display()),
        "out.parquet: row 1, column `name`: `Ann` is not",
    );
}
