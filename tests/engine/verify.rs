//! The verifier passes sound rules, and catches unsound ones.

use weir_executor::optimizer::{self as weir_optimizer, Optimizer};
use weir_verify::{Comparison, Effort, Verifier};

mod unsound {
    super::weir_optimizer::rules!("tests/unsound");
}

#[test]
fn the_built_in_rules_are_sound() {
    let (status, output, error) = crate::command::run(&["verify", "--firings", "25"], "");
    let faults: Vec<_> = output.lines().filter(|line| !line.starts_with("ok")).collect();
    let skipped = "skipped      RunExtension: the rows of an extension node are not known";
    assert_eq!((status, faults, error), (Some(0), vec![skipped], String::new()));
    assert_eq!(output.lines().count(), Optimizer::default().rules().count());
}

#[test]
fn a_crate_of_rules_needs_one_line() {
    weir_verify::verify_rules(&my_rules::RULES);
}

#[test]
fn a_wrong_rule_of_each_kind_is_caught_and_shrunk() {
    let all = Optimizer::default().with_rules(&unsound::RULES).unwrap();
    for rule in unsound::RULES.rules {
        let mut optimizer = all.clone();
        let others: Vec<_> =
            unsound::RULES.rules.iter().map(|it| it.name).filter(|it| *it != rule.name).collect();
        optimizer.set("disable_rules", &others.join(",")).unwrap();
        let finding =
            Verifier::new(optimizer, Effort::default()).unwrap().verify(&[rule], |_| {}).remove(0);
        let text = finding.to_string();
        assert!(!finding.passed(), "{text}");
        if rule.name == "Unreachable" {
            assert!(text.starts_with("NEVER FIRED"), "{text}");
        } else {
            let inserts = text.lines().filter(|line| line.starts_with("INSERT"));
            let rows: usize = inserts.map(|line| line.matches('(').count()).sum();
            assert!(rows <= 3 && text.matches("  gives ").count() == 2, "{text}");
        }
    }
}

#[test]
fn a_dropped_guard_is_caught() {
    let optimizer = Optimizer::default();
    let rules = ["EliminateNullTest", "MergeLimits"].map(|name| optimizer.rule(name).unwrap());
    let verifier = Verifier::new(optimizer, Effort::default()).unwrap();
    let guards = verifier.drop_guards(&verifier.verify(&rules, |_| {}));
    let caught: Vec<_> =
        guards.iter().filter(|(_, caught)| *caught).map(|(guard, _)| guard.name).collect();
    assert_eq!(caught, ["never_null", "same_order"]);
}

#[test]
fn random_queries_agree_in_every_way() {
    let duckdb = std::env::var_os("WEIR_DUCKDB").map(Into::into);
    let comparison = Comparison { optimizer: Optimizer::default(), seed: 0, queries: 200, duckdb };
    let compared = comparison.run(|fault| println!("{fault}")).unwrap();
    assert_eq!(compared.faults, 0);
    assert!(compared.answered > 180 && (comparison.duckdb.is_none() || compared.with_duckdb > 150));
}

#[test]
fn random_queries_notice_a_wrong_rule() {
    let optimizer = Optimizer::default().with_rules(&unsound::RULES).unwrap();
    let comparison = Comparison { optimizer, seed: 0, queries: 40, duckdb: None };
    assert!(comparison.run(|_| {}).unwrap().faults > 0);
}
