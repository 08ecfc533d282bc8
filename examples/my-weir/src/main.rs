//! The `weir` command, with the rules in the folder `rules`.

weir::rules!("rules");

fn main() {
    weir::main(&RULES)
}

#[test]
fn examples() {
    weir::check_examples(&RULES);
}

#[test]
fn rules_are_sound() {
    weir::verify_rules(&RULES);
}
