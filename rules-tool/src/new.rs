//! `weir-rules new`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// The files that are the same in each new crate. `examples/my-weir` has them too.
const FILES: [(&str, &str); 4] = [
    ("src/main.rs", include_str!("../template/main.rs")),
    ("build.rs", include_str!("../template/build.rs")),
    ("rules/text.rules", include_str!("../template/text.rules")),
    (".gitignore", "/target\n"),
];
const MANIFEST: &str = include_str!("../template/manifest.toml");

/// Writes a crate that runs the whole command with its own rules.
pub fn write_crate(folder: &Path, checkout: Option<&Path>) -> Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    ensure!(
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(is_allowed)
            && name != "weir",
        "`{name}` cannot name the crate: use letters, digits, `-` and `_`, start with a letter, and leave `weir` to Weir"
    );
    let built_in = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let checkout = checkout.unwrap_or(&built_in).canonicalize().ok();
    let checkout = checkout
        .filter(|checkout| checkout.join("executor/Cargo.toml").is_file())
        .context("Weir's checkout is not there: name its folder with --weir")?;
    // A string of JSON is one of TOML too.
    let manifest =
        MANIFEST.replace("{name}", &name).replace("{checkout}", &serde_json::to_string(&checkout)?);
    // The versions that Weir is tested with.
    let lock = fs::read_to_string(checkout.join("Cargo.lock")).context("Weir's Cargo.lock")?;

    fs::create_dir(folder).with_context(|| folder.display().to_string())?;
    for (path, text) in
        FILES.into_iter().chain([("Cargo.toml", &*manifest), ("Cargo.lock", &*lock)])
    {
        let path = folder.join(path);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(&path, text).with_context(|| path.display().to_string())?;
    }
    Ok(())
}
