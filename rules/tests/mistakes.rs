//! Each check's exact message, as a user's build shows it. `TRYBUILD=overwrite` refreshes them.

#[test]
fn each_mistake_has_its_message() {
    trybuild::TestCases::new().compile_fail("tests/mistakes/*.rs");
}
