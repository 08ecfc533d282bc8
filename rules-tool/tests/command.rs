//! The command, run as a user and an editor run it.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

const RULE: &str = "rewrite EliminateSkip(l @ Limit { fetch: None, .. }) in finish {\n    prefer idle: l.skip == 0; // 🌊\n    select([], l.input)\n}\n";

fn tool(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir-rules"));
    command.current_dir(folder).args(args).env("XDG_CACHE_HOME", folder);
    command
}

fn run(folder: &Path, args: &[&str]) -> (Option<i32>, String) {
    let output = tool(folder, args).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

#[test]
fn new_writes_the_crate_of_the_example_and_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let read =
        |crate_folder: &Path, file| std::fs::read_to_string(crate_folder.join(file)).unwrap();
    assert_eq!(run(folder.path(), &["new", "mine"]).0, Some(0));
    let made = folder.path().join("mine");
    for file in ["src/main.rs", "build.rs", "rules/text.rules"] {
        assert_eq!(read(&made, file), read(&workspace().join("examples/my-weir"), file));
    }
    let mut cargo = Command::new(env!("CARGO"));
    let described =
        cargo.current_dir(&made).args(["metadata", "--no-deps", "--format-version=1"]).output();
    let described: Value = serde_json::from_slice(&described.unwrap().stdout).unwrap();
    assert_eq!(
        described["packages"][0]["dependencies"][0]["path"],
        json!(workspace().canonicalize().unwrap())
    );

    std::fs::write(made.join("src/main.rs"), "edited").unwrap();
    for refused in [&["new", "mine"][..], &["new", "a\"b"], &["new", "other", "--weir", "."]] {
        assert_eq!(run(folder.path(), refused).0, Some(1));
    }
    assert_eq!(read(&made, "src/main.rs"), "edited");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn check_fails_on_errors_and_on_lints_only_when_strict() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("lint.rules"), RULE).unwrap();
    std::fs::write(folder.path().join("error.rules"), RULE.replace("l.skip", "l.skpi")).unwrap();
    assert_eq!(run(folder.path(), &["check", "lint.rules"]).0, Some(0));
    assert_eq!(run(folder.path(), &["check", "--strict", "lint.rules"]).0, Some(1));
    let (status, said) = run(folder.path(), &["check", "error.rules"]);
    assert!(
        status == Some(1)
            && said.contains("error.rules:2:20")
            && said.contains("did you mean `skip`?"),
        "{said}"
    );
    let (status, said) = run(folder.path(), &["check", "absent.rules"]);
    assert!(status == Some(1) && said.contains("absent.rules"), "{said}");
}

#[test]
fn fmt_rewrites_only_without_check() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.rules");
    let messy = RULE.replace("    ", "").replace(" == ", "==");
    std::fs::write(&file, &messy).unwrap();
    assert_eq!(
        (run(folder.path(), &["fmt", "--check", "."]).0, std::fs::read_to_string(&file).unwrap()),
        (Some(1), messy)
    );
    assert_eq!(
        (run(folder.path(), &["fmt", "."]).0, std::fs::read_to_string(&file).unwrap()),
        (Some(0), RULE.to_owned())
    );
}

#[test]
fn the_projects_own_rules_are_formatted_and_free_of_lints() {
    let folders =
        ["rules-runtime/library", "plan/operators", "plan/library", "rules/rules", "examples"];
    assert_eq!(
        run(workspace(), &[&["fmt", "--check"][..], &folders].concat()),
        (Some(0), String::new())
    );
    assert_eq!(
        run(workspace(), &[&["check", "--strict"][..], &folders].concat()),
        (Some(0), String::new())
    );
}

#[test]
fn the_generated_pages_are_current() {
    for (command, page) in [("doc", "docs/rules.md"), ("reference", "docs/reference.md")] {
        let path = workspace().join(page);
        let (status, text) = run(workspace(), &[command]);
        if std::env::var_os(weir_plan::examples::BLESS).is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        let is_current = status == Some(0) && std::fs::read_to_string(path).unwrap() == text;
        assert!(is_current, "{page}: run the tests with WEIR_BLESS=1");
    }
}

#[test]
fn expand_shows_rust_or_suggests_a_name() {
    let (status, rust) = run(workspace(), &["expand", "ExchangeSortToMerge"]);
    assert!(
        status == Some(0) && rust.contains("RelOp::Exchange(") && syn::parse_file(&rust).is_ok(),
        "{rust}"
    );
    assert!(
        run(workspace(), &["expand", "ExchangeSortMerge"])
            .1
            .contains("did you mean `ExchangeSortToMerge`?")
    );
}

#[test]
fn the_largest_file_is_checked_and_a_larger_or_deeper_one_refused_under_a_cap() {
    let folder = tempfile::tempdir().unwrap();
    let rule =
        |at| format!("/// {}\nfn f{at}(x: Int) -> Int {{ x + {at} }}\n", "word ".repeat(400));
    let largest: String = (0..2000).map(rule).collect();
    let deep = format!("fn f() -> Int {{ {} }}", "(".repeat(1 << 20));
    for (text, status) in [(&largest, 0), (&largest.repeat(2), 1), (&deep, 1)] {
        std::fs::write(folder.path().join("large.rules"), text).unwrap();
        let capped = r#"ulimit -v 1048576; ulimit -t 120; exec "$0" check large.rules"#;
        let mut shell = Command::new("sh");
        shell.args(["-c", capped, env!("CARGO_BIN_EXE_weir-rules")]).current_dir(&folder);
        let output = shell.output().unwrap();
        let refused = String::from_utf8([output.stdout, output.stderr].concat())
            .unwrap()
            .contains("limit of");
        assert_eq!((output.status.code(), refused), (Some(status), status == 1));
    }
}
