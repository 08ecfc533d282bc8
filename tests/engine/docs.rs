//! The SQL and the commands of the manual run, and give what is shown.

use std::path::Path;

use regex::Regex;

use crate::command::run;
use crate::db::Db;

#[test]
fn each_page_runs_from_top_to_bottom() {
    let block = Regex::new(r"(?s)```sql\n(.*?)```(?:\s*```text\n(.*?)\n```)?").unwrap();
    for page in [include_str!("../../docs/tables.md"), include_str!("../../docs/post-rules.md")] {
        let mut db = Db::after("");
        let mut blocks = 0;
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

#[test]
fn each_command_runs() {
    assert_eq!(run(&["demo", "--scale", "0.01"], "").0, Some(0));
    let data = concat!(env!("CARGO_TARGET_TMPDIR"), "/tpch-0.01");
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension() == Some("md".as_ref()));
    let text: String = pages
        .chain([root.join("README.md")])
        .map(|page| std::fs::read_to_string(page).unwrap())
        .collect();
    let command = Regex::new(r"(?m)^weir (.*)|^\$ weir (.*)\n((?s).*?)```").unwrap();
    let word = Regex::new(r#""([^"]*)"|(\S+)"#).unwrap();
    let mut commands = 0;
    for found in command.captures_iter(&text) {
        let line = found.get(1).or(found.get(2)).unwrap().as_str().split(" > ").next().unwrap();
        let words = word.captures_iter(line).map(|it| it.get(1).or(it.get(2)).unwrap().as_str());
        let mut args: Vec<_> = words.map(|word| if word == "DIR" { data } else { word }).collect();
        // One that needs certificates and other machines is only parsed.
        args.extend(line.contains("--tls-ca").then_some("--help"));
        let (status, output, error) = run(&args, "");
        assert_eq!(status, Some(0), "weir {line}: {error}");
        if let Some(shown) = found.get(3) {
            assert_eq!((output + &error).trim(), shown.as_str().trim());
        }
        commands += 1;
    }
    assert!(commands >= 6);
}
