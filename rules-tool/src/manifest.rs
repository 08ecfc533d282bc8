//! What a `Cargo.toml` says that rules depend on.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

/// It is empty for a manifest that cannot be read, which is Cargo's to report.
#[derive(Default)]
pub struct Manifest {
    pub name: String,
    /// Each package, with its folder if it is given by path.
    pub dependencies: Vec<(String, Option<PathBuf>)>,
}

fn table_in(folder: &Path) -> Option<Table> {
    std::fs::read_to_string(folder.join("Cargo.toml")).ok()?.parse().ok()
}

impl Manifest {
    pub fn read(folder: &Path) -> Self {
        let manifest = table_in(folder).unwrap_or_default();
        let workspace =
            folder.ancestors().find_map(|root| Some((root, table_in(root)?.remove("workspace")?)));
        let dependency = |(key, entry): (&String, &Value)| {
            let inherited = workspace
                .as_ref()
                .filter(|_| entry.get("workspace").is_some())
                .and_then(|(root, table)| Some((*root, table.get("dependencies")?.get(key)?)));
            let (base, entry) = inherited.unwrap_or((folder, entry));
            let text = |field| entry.get(field).and_then(Value::as_str);
            let path = text("path").and_then(|path| base.join(path).canonicalize().ok());
            (text("package").unwrap_or(key).to_owned(), path)
        };
        let name = manifest.get("package").and_then(|package| package.get("name")?.as_str());
        let dependencies = manifest.get("dependencies").and_then(Value::as_table);
        Self {
            name: name.unwrap_or_default().to_owned(),
            dependencies: dependencies.into_iter().flatten().map(dependency).collect(),
        }
    }
}
