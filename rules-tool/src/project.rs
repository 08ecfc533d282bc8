//! Puts some files together with the declarations that their crate builds on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use weir_rules_dsl::Source;

use crate::manifest::Manifest;

/// The crates whose files are built in, each building on those before it.
static LAYERS: [(&str, &[(&str, &str)]); 3] = [
    ("weir-rules-runtime", weir_rules_runtime::LIBRARY),
    ("weir-plan", weir_plan::RULES.sources),
    ("weir-rules", weir_rules::RULES.sources),
];
/// These crates hand on the `rules!` of `weir-rules`.
const BUILT_ON_ALL: [&str; 3] = ["weir", "weir-executor", "weir-optimizer"];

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

fn built_in_layer(name: &str) -> Option<usize> {
    let name = if BUILT_ON_ALL.contains(&name) { "weir-rules" } else { name };
    LAYERS.iter().position(|(layer, _)| *layer == name)
}

/// The built-in files of the first so many layers.
fn built_in_below(layer: usize) -> Vec<Source> {
    let layers = LAYERS[..layer].iter().enumerate();
    layers
        .flat_map(|(at, (_, files))| files.iter().map(move |it| Source::imported(at, it.0, it.1)))
        .collect()
}

/// What a crate's rules build on: the rules that a dependency exports, or else the built-in layers
/// up to the last that it depends on. `visited` ends a circle of dependencies.
fn imports_of(manifest: &Manifest, visited: &mut Vec<PathBuf>) -> Vec<Source> {
    for (name, folder) in &manifest.dependencies {
        if let (None, Some(folder)) = (built_in_layer(name), folder)
            && !visited.contains(folder)
            && let Some(exported) = exported_rules(folder)
        {
            visited.push(folder.clone());
            let mut sources = imports_of(&Manifest::read(folder), visited);
            let layer = sources.last().and_then(|last| last.layer).map_or(0, |last| last + 1);
            sources
                .extend(exported.into_iter().map(|it| Source::imported(layer, it.path, it.text)));
            return sources;
        }
    }
    let last = manifest.dependencies.iter().filter_map(|(name, _)| built_in_layer(name)).max();
    built_in_below(last.map_or(LAYERS.len(), |last| last + 1))
}

/// The `rules` folder of a crate that lets others build on it.
fn exported_rules(folder: &Path) -> Option<Vec<Source>> {
    let library = std::fs::read_to_string(folder.join("src/lib.rs")).ok()?;
    let exports = library.split_whitespace().collect::<String>().contains("rules!(pub");
    Source::read_all(Path::new(""), &folder.join("rules")).ok().filter(|_| exports)
}

impl Project {
    pub fn built_in() -> Self {
        Self::own_layer(LAYERS.len() - 1, Vec::new())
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

    /// Files of one crate.
    pub fn of_files(mut files: Vec<Source>) -> Self {
        let folder = files.first().and_then(|file| crate_of(file.path.as_ref()));
        let manifest = folder.map(|folder| Manifest::read(&folder)).unwrap_or_default();
        if let Some(layer) = LAYERS.iter().position(|(name, _)| *name == manifest.name) {
            return Self::own_layer(layer, files);
        }
        let mut sources = imports_of(&manifest, &mut Vec::new());
        sources.append(&mut files);
        Self { sources }
    }

    /// Files of one of Weir's own crates. They replace the copies that are built in.
    fn own_layer(layer: usize, mut files: Vec<Source>) -> Self {
        let mut sources = built_in_below(layer);
        for (path, text) in LAYERS[layer].1 {
            let given = files.iter().position(|file| {
                std::path::absolute(&file.path).is_ok_and(|file| file.ends_with(path))
            });
            sources.push(given.map_or_else(|| Source::new(*path, *text), |at| files.remove(at)));
        }
        sources.append(&mut files);
        Self { sources }
    }
}
