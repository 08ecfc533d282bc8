//! Databases that earlier versions wrote. `tests/formats/NAME.sql` wrote each, and must never do so again.

use std::path::Path;

use crate::damage::copy_folder;
use crate::db::Db;
use crate::exports::contents;

const LATEST: u8 = 4;
/// SQLite keeps `user_version` in the four bytes that end here.
const FORMAT_BYTE: usize = 63;

fn copy_of(name: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    copy_folder(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name),
        folder.path(),
    );
    folder
}

fn format_of(folder: &Path) -> u8 {
    std::fs::read(folder.join("catalog.sqlite")).unwrap()[FORMAT_BYTE]
}

#[test]
fn a_folder_that_is_not_this_format_is_refused_and_left_alone() {
    let folder = copy_of("3");
    let catalog = folder.path().join("catalog.sqlite");
    let create = ["sql", "--db", folder.path().to_str().unwrap(), "-c", "CREATE TABLE x (a INT)"];
    let runs = contents(&folder.path().join("runs"));
    let mut bytes = std::fs::read(&catalog).unwrap();
    bytes[FORMAT_BYTE] = LATEST + 1;
    std::fs::write(&catalog, bytes).unwrap();
    assert!(crate::command::run(&create, "").2.contains("it has format 5"));
    std::fs::remove_file(&catalog).unwrap();
    assert!(crate::command::run(&create, "").2.contains("the catalog is missing"));
    assert!(contents(&folder.path().join("runs")) == runs);
}

#[test]
fn databases_with_masks_open_whole() {
    for name in ["2", "3", "4"] {
        let folder = copy_of(name);
        for write in ["SELECT 1", "CREATE TABLE other (a INT)", "ALTER TABLE items COMPACT"] {
            Db::at(folder.path()).run(write);
            let mut db = Db::at(folder.path());
            assert_eq!(
                db.run("SELECT count(*), sum(id), min(id), max(id) FROM items"),
                "17 162 1 18"
            );
            assert_eq!(
                db.run("SELECT * FROM items WHERE id BETWEEN 8 AND 11 ORDER BY id"),
                "8 old | 10 new | 11 old"
            );
        }
        assert_eq!(format_of(folder.path()), LATEST);
    }
}

#[test]
fn a_database_of_format_1_opens_whole_and_a_write_upgrades_it() {
    let folder = copy_of("1");
    let mut db = Db::at(folder.path());
    let totals = "SELECT shop, sum(total) AS total FROM sales GROUP BY shop";
    assert_eq!(db.run(&format!("{totals} ORDER BY shop")), "1 15.00 | 2 7.50");
    assert_eq!(db.run("SELECT * FROM totals ORDER BY shop"), "1 15.00 | 2 7.50");
    assert_eq!(db.run("SELECT * FROM named WHERE id = 2"), "2 east 2026-02-01 7.50");
    assert_eq!(
        db.run("SELECT * FROM odd WHERE at IS NOT NULL"),
        "2026-01-01T10:00:00 1 days [1, 2] 0.5"
    );
    assert_eq!(format_of(folder.path()), 1);
    db.fails("INSERT INTO sales VALUES ('2026-01-01', 9, 1, 'x')", "foreign key");
    assert_eq!(db.run("INSERT INTO sales VALUES ('2026-01-05', 1, 1, 'c'); SELECT total, note FROM sales WHERE shop = 1"), "16.00 c");
    assert_eq!(format_of(folder.path()), LATEST);
    db.run("UPDATE shops SET name = 'west' WHERE id = 2");
    assert_eq!(
        Db::at(folder.path()).run("SELECT * FROM named WHERE id = 2"),
        "2 west 2026-02-01 7.50"
    );
}

#[test]
fn compacting_gives_an_old_run_checksums() {
    let folder = copy_of("1");
    Db::at(folder.path()).run("ALTER TABLE shops COMPACT");
    for (path, mut bytes) in contents(&folder.path().join("runs")) {
        if let Some(at) = bytes.windows(4).position(|text| text == b"east") {
            bytes[at] = b'f';
            std::fs::write(path, bytes).unwrap();
        }
    }
    Db::at(folder.path()).fails("SELECT * FROM shops", "a checksum differs");
}

#[test]
fn totals_that_overflow_can_be_repaired_one_key_at_a_time() {
    let folder = copy_of("2-overflowed");
    let mut db = Db::at(folder.path());
    db.fails("SELECT * FROM visits", "`hits` overflows Int32 for the key `a`");
    db.run("DELETE FROM visits WHERE page = 'a'");
    db.fails("SELECT * FROM visits", "`hits` overflows Int32 for the key `b`");
    db.run("UPDATE visits SET hits = 0 WHERE page = 'b'; ALTER TABLE visits COMPACT");
    assert_eq!(db.run("SELECT * FROM visits ORDER BY page"), "b 0 5 | c 3 6");
}

#[test]
fn only_a_write_to_its_table_drops_an_expired_partition() {
    let folder = copy_of("2-expired");
    let runs = contents(&folder.path().join("runs"));
    let mut db = Db::at(folder.path());
    assert_eq!(db.run("SHOW PARTITIONS FROM log; ANALYZE; SELECT count(*) FROM log"), "1");
    assert_eq!(format_of(folder.path()), 2);
    assert_eq!(db.run("CREATE TABLE other (a INT); SELECT count(*) FROM log"), "1");
    assert!(contents(&folder.path().join("runs")) == runs);
    assert_eq!(db.run("INSERT INTO log VALUES (now(), 2); SELECT n FROM log"), "2");
}

#[test]
fn views_and_defaults_keep_the_meaning_that_they_were_written_for() {
    let folder = copy_of("3-dialect");
    let mut db = Db::at(folder.path());
    let old = "2 1 0.916666 2026-01-02";
    assert_eq!(db.run("SELECT * FROM old"), old);
    db.run(
        "CREATE VIEW new AS SELECT price::INT, whole FROM log, old; REFRESH MATERIALIZED VIEW kept",
    );
    assert_eq!(format_of(folder.path()), LATEST);
    assert_eq!(Db::at(folder.path()).run("SELECT * FROM old"), old);
    assert_eq!(db.run("SELECT * FROM new, kept"), "3 2 2");
    assert_eq!(db.run("SELECT price::INT AS whole FROM log"), "3");
    assert!(db.run("SHOW CREATE TABLE log").contains("TIMESTAMP(9)"));
    db.run("INSERT INTO log (at) SELECT at FROM log");
    assert_eq!(db.run("SELECT DISTINCT at, n FROM log"), "2026-01-01T10:00:00.123456789 5");
    let shown = db.run("SHOW CREATE VIEW old");
    db.run(&shown.replacen("old CREATE VIEW old", "CREATE VIEW again", 1));
    assert_eq!(db.run("SELECT * FROM again WHERE whole = 2"), old);
    assert!(db.run("SHOW CREATE TABLE log").contains("DEFAULT (6 # 3)"));
    db.run("CREATE TABLE fresh (k INT, n INT DEFAULT 6 ^ 3, s TEXT DEFAULT 'a''''b')");
    assert_eq!(db.run("INSERT INTO fresh (k) VALUES (1); FROM fresh"), "1 216 a''b");
    assert_eq!(Db::at(copy_of("4").path()).run("SELECT * FROM powers"), "8.0 3");
}
