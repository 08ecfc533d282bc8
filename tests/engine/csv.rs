//! CSV files whose header, quotes or spellings must be worked out.

use crate::db::Db;

/// The rows of a query over a folder with these files, or its error.
fn query(files: &[(&str, &str)], sql: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    Db::over(folder.path()).attempt(sql).map(|rows| rows.replace('\n', " | "))
}

#[track_caller]
fn assert_gives(text: &str, sql: &str, rows: &str) {
    assert_eq!(query(&[("t.csv", text)], sql).as_deref(), Ok(rows), "{text}");
}

#[track_caller]
fn assert_fails(text: &str, sql: &str, cause: &str) {
    let outcome = query(&[("t.csv", text)], sql);
    assert!(outcome.as_ref().is_err_and(|error| error.contains(cause)), "{text}: {outcome:?}");
}

#[test]
fn a_first_row_of_data_is_not_taken_for_names() {
    for text in [
        "1,2.5,abc\n2,3.5,def\n3,4.5,ghi\n",
        "ann;2024-01-13\nbo;2024-01-14\ncy;2024-01-15\n",
        "7\n8\n9\n",
        "A001,Widget\nA002,Gadget\nA003,Gizmo\n",
        "Smith, J\t10\nDoe, J\t20\nLee, K\t30\n",
        "red,NA,true\nblue,4,false\ngreen,5,true\n",
        "yes,low\nno,low\nyes,high\n",
    ] {
        assert_gives(text, "SELECT count(column1) FROM t", "3");
    }
}

#[test]
fn a_header_is_found_among_words_notes_and_other_separators() {
    for text in [
        "name,type\nid,int\nname,text\n",
        ",name\n0,ann\n1,bo\n",
        "# a comment, with a comma\nname,v\na,1\nb,2\n",
        "Report,,\nGenerated,2020-01-01,\nname,v,w\na,1,2\nb,3,4\n",
        "name\tcity, state\nann\tAustin, TX\nbo\tReno, NV\n",
        "Name;Preis, EUR\nApfel;1,5\nBirne;2,5\n",
        "name\nAction|Comedy\nDrama|War\n",
    ] {
        assert_gives(text, "SELECT count(name) FROM t", "2");
    }
}

#[test]
fn years_can_head_columns() {
    assert_gives("land,2023,2024\nPeru,1.5,2\nChad,3,4\n", "SELECT sum(\"2024\") FROM t", "6");
}

#[test]
fn a_first_row_that_may_be_either_is_an_error() {
    for text in [
        "0,1,2\n5,9,4\n7,3,3\n",
        "al,Paris,\nbo,Rome,2020-01-01\ncy,Oslo,2020-01-03\n",
        "alice,NA\nbob,3\ncarol,4\n",
        "product,10,20,50\nbolt,1.25,2.40,5.50\n",
        "country,2019,2020\nFR,1850,2015\nDE,1930,2044\n",
    ] {
        assert_fails(text, "FROM t", "may be a header or data");
    }
    assert_fails("a,b,c\nfirst,1,2,3\nsecond,4,5,6\nthird,7,8,9\n", "FROM t", "line 2 has 4 cells");
}

#[test]
fn a_repeated_name_gets_a_number() {
    assert_gives("polls,Polls,polls_1\n1,2,3\n", "SELECT polls, polls_2, polls_1 FROM t", "1 2 3");
}

#[test]
fn quotes_that_enclose_no_cell_are_text() {
    let lengths = "SELECT length(title) FROM t";
    assert_gives("id\ttitle\n1\t\"Weird Al\" Yankovic\n", lengths, "19");
    assert_gives("id\ttitle\n1\t\"Giliap\n2\tMiddle\n3\tThe 12\"\n", lengths, "7 | 6 | 7");
    assert_gives("id\ttitle\n1\t\"two\nlines\"\n2\t\"a \"\"b\"\"\"\n", lengths, "9 | 5");
    assert_fails("id,title\n1,\"Giliap\n2,The 12\" Single\n", lengths, "line 2 opens a quote");
}

#[test]
fn a_column_that_reads_two_ways_fails_only_its_readers() {
    for (cells, cause) in [
        (["\"1,783\"", "12"], "thousands or decimals"),
        (["01/02/2024", "01/03/2024"], "the day or the month first"),
        (["12/25/45", "12/31/99"], "either century"),
    ] {
        let text = format!("id,other\n1,{}\n2,{}\n", cells[0], cells[1]);
        assert_gives(&text, "SELECT id FROM t", "1 | 2");
        assert_fails(&text, "SELECT id FROM t WHERE other IS NOT NULL", cause);
    }
}

#[test]
fn cells_get_the_type_that_their_writer_meant() {
    let column = "SELECT x FROM t";
    assert_gives("id,x\n1,\"1,2\"\n2,\"3,15\"\n3,7\n", column, "1,2 | 3,15 | 7");
    assert_gives("id,x\n1,1234e567\n2,15\n", column, "1234e567 | 15");
    assert_gives("id,x\n1,1/11/99\n2,12/25/07\n", column, "1999-01-11 | 2007-12-25");
    assert_gives("id,x\n1,2024-03-01 10:00\n", column, "2024-03-01T10:00:00");
    assert_gives("id,x\n1,13.03.2024 1:05 PM\n", column, "2024-03-13T13:05:00");
}

#[test]
fn the_files_of_a_folder_are_matched_by_name() {
    let files = [
        ("t/p=1/a.csv", "x,y\n1,2\n"),
        ("t/p=2/b.csv", "Y;X;z\n4;3;new\n"),
        ("t/p=3/empty.csv", ""),
    ];
    assert_eq!(query(&files, "SELECT * FROM t ORDER BY x").unwrap(), "1 2 NULL 1 | 3 4 new 2");
    let unrelated = [("t/a.csv", "x,y\n1,2\n"), ("t/b.csv", "v,w\n3,4\n")];
    assert!(query(&unrelated, "FROM t").unwrap_err().contains("its header differs"));
}
