//! The macro tracks the files that it read; this notices a new one.

fn main() {
    println!("cargo::rerun-if-changed=library");
}
