//! Puts some files together with the built-in declarations that they may use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use weir_plan::runtime::RuleSet;
use weir_rules_dsl::Source;

/// The crates whose files are built in, each building on those before it.
static LAYERS: [(&str, &RuleSet); 2] =
    [("weir-plan", &weir_plan::RULES), ("weir-rules", &weir_rules::RULES)];

pub struct Project {
    pub sources: Vec<Source>,
}

pub fn read(paths: &[PathBuf]) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for path in paths {
        let found = Source::read_all(Path::new(""), path)?;
        ensure!(!found.is_empty(), "there is no .rules file in {}", path.display());
        sources.extend(found);
    }
    Ok(sources)
}

/// The folder of the crate that a file belongs to.
pub fn crate_of(file: &Path) -> Option<PathBuf> {
    std::path::absolute(file)
        .ok()?
        .ancestors()
        .find(|folder| folder.join("Cargo.toml").is_file())
        .map(Path::to_owned)
}

impl Project {
    pub fn built_in() -> Self {
        Self::layered(LAYERS.len() - 1, Vec::new())
    }

    /// One project for each crate that the files belong to.
    pub fn of_paths(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut crates: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for source in read(paths)? {
            let files = crates.entry(crate_of(source.path.as_ref())).or_default();
            files.retain(|other: &Source| other.path != source.path);
            files.push(source);
        }
        Ok(crates.into_values().map(Self::of_files).collect())
    }

    /// Files of one crate. Those of Weir's own crates replace the copies that are built in.
    pub fn of_files(files: Vec<Source>) -> Self {
        let folder = files.first().and_then(|file| crate_of(file.path.as_ref()));
        let manifest = folder
            .and_then(|folder| std::fs::read_to_string(folder.join("Cargo.toml")).ok())
            .unwrap_or_default();
        let layer = LAYERS.iter().position(|(name, _)| {
            manifest.lines().any(|line| line == format!("name = \"{name}\""))
        });
        Self::layered(layer.unwrap_or(LAYERS.len()), files)
    }

    fn layered(layer: usize, mut files: Vec<Source>) -> Self {
        let below = LAYERS[..layer].iter().flat_map(|(_, set)| set.sources);
        let mut sources: Vec<_> =
            below.map(|(path, text)| Source::imported(0, *path, *text)).collect();
        for (path, text) in LAYERS.get(layer).iter().flat_map(|(_, set)| set.sources) {
            let given = files.iter().position(|file| {
                std::path::absolute(&file.path).is_ok_and(|file| file.ends_with(path))
            });
            sources.push(given.map_or_else(|| Source::new(*path, *text), |at| files.remove(at)));
        }
        sources.append(&mut files);
        Self { sources }
    }
}
