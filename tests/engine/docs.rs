//! The SQL of the manual runs, and gives the plans that are shown.

use crate::db::Db;

#[test]
fn each_page_runs_from_top_to_bottom() {
    let block = regex::Regex::new(r"(?s)```sql\n(.*?)```(?:\s*```text\n(.*?)\n```)?").unwrap();
    for page in [include_str!("../../docs/tables.md"), include_str!("../../docs/post-rules.md")] {
        let (mut db, mut blocks) = (Db::after(""), 0);
        for found in block.captures_iter(page) {
            let last = db.run(&found[1]);
            if let Some(shown) = found.get(2) {
                assert_eq!(last, format!("physical_plan {}", shown.as_str().replace('\n', " | ")));
            }
            blocks += 1;
        }
        assert!(blocks >= 5);
    }
}
