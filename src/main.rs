//! The `weir` command, with only the built-in rules.

fn main() {
    weir::Program::default().main()
}
