//! The code in the manual is code that compiles: each block is part of a file that the build uses.

use std::path::Path;

use weir_rules_dsl::Source;

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_block_of_rules_or_rust_is_compiled() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folders = ["plan", "rules/rules", "rules/tests/reference", "examples", "tests/added"];
    let rules = folders
        .iter()
        .flat_map(|folder| Source::read_all(&root, folder.as_ref()).unwrap())
        .map(|source| source.text);
    let rust = [
        "examples/my-rules/src/lib.rs",
        "examples/my-rules/build.rs",
        "examples/my-rules/tests/rules.rs",
        "examples/my-weir/src/main.rs",
        "examples/my-weir/src/bin/extended.rs",
        "examples/plugin.rs",
        "examples/arithmetic/src/main.rs",
        "examples/datafusion-rules/src/expr.rs",
        "examples/datafusion-rules/src/opaque.rs",
        "examples/ledger/src/main.rs",
        "examples/top-k/src/main.rs",
        "optimizer/tests/own.rs",
        "rules/tests/reference.rs",
        "tests/engine/plugin.rs",
        "tests/engine/verify.rs",
    ];
    let compiled = words(&rules.chain(rust.map(read)).collect::<String>());
    let block = regex::Regex::new(r"(?s)```(?:weir|rust)\n(.*?)```").unwrap();
    for page in [
        "README.md",
        "docs/tutorial.md",
        "docs/your-command.md",
        "docs/language.md",
        "docs/operators.md",
        "docs/plan-types.md",
        "docs/datafusion.md",
        "docs/post-rules.md",
    ] {
        let text = read(page);
        let parts: Vec<_> = block
            .captures_iter(&text)
            .flat_map(|found| found.get(1).unwrap().as_str().split("\n\n"))
            .collect();
        assert!(!parts.is_empty(), "{page} has no code");
        for part in parts {
            assert!(
                compiled.contains(&words(part)),
                "{page} has code that no compiled file has:\n{part}"
            );
        }
    }
}

#[test]
fn the_sql_page_gives_each_setting_with_its_default() {
    let page = read("docs/sql.md");
    let optimizer = weir_optimizer::Optimizer::default();
    let listed = |(info, value): &(&weir_plan::runtime::SettingInfo, _)| {
        page.contains(&format!("| `{}` | {value} |", info.name))
    };
    assert_eq!(
        optimizer
            .settings()
            .iter()
            .filter(|setting| !listed(setting))
            .map(|(info, _)| info.name)
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn the_editor_grammar_marks_a_rule() {
    let grammar: serde_json::Value =
        serde_json::from_str(&read("editors/weir.tmLanguage.json")).unwrap();
    let patterns = grammar["patterns"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|pattern| regex::Regex::new(pattern["match"].as_str()?).ok());
    let marked: Vec<_> = patterns
        .filter_map(|pattern| {
            Some(pattern.find("rewrite Name(x) in normalize { require safe: true; }")?.as_str())
        })
        .collect();
    assert!(marked.contains(&"rewrite Name") && marked.contains(&"require safe"), "{marked:?}");
}
