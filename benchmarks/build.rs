#[path = "src/generated.rs"]
mod generated;

fn main() -> std::io::Result<()> {
    let folder = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default());
    let rules = folder.join("generated.rules");
    std::fs::write(&rules, generated::rules(1000))?;
    println!("cargo::rerun-if-changed=src/generated.rs");
    std::fs::write(folder.join("rules.rs"), format!("weir_optimizer::rules!({rules:?});"))
}
