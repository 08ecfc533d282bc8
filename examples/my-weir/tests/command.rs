//! Each subcommand has the crate's rule, function and table.

use std::process::Command;

const RULE: &str = "EliminateSecondUpper";
const QUERY: &str = "SELECT upper(upper(value::TEXT)) FROM range(3)";

fn output(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn my_weir(args: &[&str]) -> String {
    output(env!("CARGO_BIN_EXE_my-weir"), args)
}

#[test]
fn the_rule_shapes_plans_and_can_be_turned_off() {
    let explain = format!("EXPLAIN {QUERY}");
    assert!(!my_weir(&["sql", "-c", &explain]).contains("upper(upper("));
    let off = format!("disable_rules={RULE}");
    assert!(my_weir(&["sql", "--set", &off, "-c", &explain]).contains("upper(upper("));
}

#[test]
fn the_tools_know_the_rule() {
    assert!(my_weir(&["why", RULE, "-c", QUERY]).contains("was applied"));
    assert!(my_weir(&["trace", "-c", QUERY]).contains(&format!("{RULE} (normalize)")));
    assert!(my_weir(&["verify", RULE]).starts_with("ok"));
    assert!(my_weir(&["completions", "fish"]).contains("complete -c my-weir"));
}

#[test]
fn sql_has_the_function_and_the_table_with_or_without_workers() {
    let query = "SELECT fahrenheit(celsius) FROM readings ORDER BY 1";
    for nodes in [&[][..], &["--nodes", "2"]] {
        let args = [&["sql", "--format", "csv", "--no-header", "-c", query], nodes].concat();
        assert_eq!(output(env!("CARGO_BIN_EXE_extended"), &args), "32.0\n212.0\n");
    }
}
