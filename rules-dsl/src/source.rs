//! The files being checked, and places in them.

use std::ops::Range;
use std::path::Path;
use std::{fs, io};

/// One `.rules` file.
#[derive(Clone, Debug)]
pub struct Source {
    /// The path that messages show.
    pub path: String,
    /// The file's contents.
    pub text: String,
    /// For a file that another crate compiled, that crate's position among those that build on
    /// each other. Its names are visible, and nothing is generated for it.
    pub layer: Option<usize>,
    line_starts: Vec<usize>,
}

impl Source {
    /// A file of the crate being checked.
    pub fn new(path: impl Into<String>, text: impl Into<String>) -> Self {
        let text = text.into();
        let breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        Self { path: path.into(), text, layer: None, line_starts }
    }

    /// A file that the crate at some [`layer`](Self::layer) compiled.
    pub fn imported(layer: usize, path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { layer: Some(layer), ..Self::new(path, text) }
    }

    /// Reads `root/path`, or every `.rules` file under it in name order, named relative to `root`.
    pub fn read_all(root: &Path, path: &Path) -> io::Result<Vec<Self>> {
        let mut sources = Vec::new();
        for entry in walkdir::WalkDir::new(root.join(path)).follow_links(true).sort_by_file_name() {
            let entry = entry.map_err(|error| {
                let cause =
                    error.io_error().map_or_else(|| error.to_string(), io::Error::to_string);
                io::Error::other(format!("{}: {cause}", error.path().unwrap_or(path).display()))
            })?;
            let wanted = entry.depth() == 0 || entry.path().extension() == Some("rules".as_ref());
            if entry.file_type().is_file() && wanted {
                let name = entry.path().strip_prefix(root).unwrap_or(entry.path()).display();
                let text = fs::read_to_string(entry.path())
                    .map_err(|error| io::Error::other(format!("{name}: {error}")))?;
                sources.push(Self::new(name.to_string(), text));
            }
        }
        Ok(sources)
    }

    /// The line that holds a byte offset, counted from zero.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    /// The byte offset at which a line starts; the end of the text for a line past the last.
    pub fn line_start(&self, line: usize) -> usize {
        self.line_starts.get(line).copied().unwrap_or(self.text.len())
    }
}

/// A range of bytes in one source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The source's position in the list given to the checker.
    pub file: usize,
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

impl Span {
    /// The bytes covered.
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    /// The empty range at its start. A name there is not one that was written.
    pub(crate) fn before(self) -> Span {
        Span { end: self.start, ..self }
    }

    /// The empty range at its end.
    pub(crate) fn after(self) -> Span {
        Span { start: self.end, ..self }
    }

    pub(crate) fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }
}
