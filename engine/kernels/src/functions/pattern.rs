//! Regular expressions, and the patterns of LIKE and SIMILAR TO.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, ListBuilder, StringViewArray, StringViewBuilder,
};
use datafusion::arrow::datatypes::DataType::{Int64, Utf8View};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use itertools::Itertools;
use regex::{Captures, Regex};

use super::{Kernel, exactly};

fn list_of_text() -> DataType {
    DataType::new_list(Utf8View, true)
}

pub(super) const KERNELS: [Kernel; 5] = [
    Kernel::new(
        "regexp_extract(text, pattern, group)",
        "What a group of a regular expression first matches, or empty text.",
        |given| exactly(given, &[Utf8View, Utf8View, Int64], Utf8View),
        extract,
    ),
    Kernel::new(
        "regexp_extract_all(text, pattern, group)",
        "A list of all that a group of a regular expression matches.",
        |given| exactly(given, &[Utf8View, Utf8View, Int64], list_of_text()),
        extract_all,
    ),
    Kernel::new(
        "regexp_split_to_array(text, pattern)",
        "The parts of a text between the matches of a regular expression.",
        |given| exactly(given, &[Utf8View, Utf8View], list_of_text()),
        split,
    ),
    Kernel::new(
        "like_escape(pattern, escape)",
        "",
        |given| exactly(given, &[Utf8View, Utf8View], Utf8View),
        |args, _| translated(args, like_pattern),
    ),
    Kernel::new(
        "similar_escape(pattern, escape)",
        "",
        |given| exactly(given, &[Utf8View, Utf8View], Utf8View),
        |args, _| translated(args, similar_regex),
    ),
];

/// The pattern with the `regex` crate's spelling of PostgreSQL's word boundaries, if it is a valid one.
pub fn standard_regex(pattern: &str) -> Result<String> {
    let mut chars = pattern.chars();
    let mut standard = String::new();
    while let Some(next) = chars.next() {
        standard.push(next);
        match (next == '\\').then(|| chars.next()).flatten() {
            Some('y') => standard += "b",
            Some('Y') => standard += "B",
            Some('m') => standard += "b{start}",
            Some('M') => standard += "b{end}",
            other => standard.extend(other),
        }
    }
    match Regex::new(&standard) {
        // The flags come apart from the pattern, and `x` makes a comment of what follows `#`.
        Err(regex::Error::Syntax(report)) if Regex::new(&format!("(?x){standard}")).is_err() => {
            let cause = report.rsplit("error: ").next().unwrap_or_default();
            exec_err!("'{pattern}' is not a regular expression that Weir can match: {cause}")
        }
        _ => Ok(standard),
    }
}

/// Calls `see` for each row with its text, compiled pattern and group, or with None if any is NULL.
fn each_row<'t>(
    args: &'t [ArrayRef],
    mut see: impl FnMut(Option<(&'t str, &Regex, usize)>),
) -> Result<()> {
    let mut groups = args.get(2).map(|groups| groups.as_primitive::<Int64Type>().iter());
    let mut last: Option<Regex> = None;
    for (text, pattern) in args[0].as_string_view().iter().zip(args[1].as_string_view()) {
        let group = groups.as_mut().map_or(Some(0), |groups| groups.next().flatten());
        let (Some(text), Some(pattern), Some(group)) = (text, pattern, group) else {
            see(None);
            continue;
        };
        let regex = match last.take().filter(|last| last.as_str() == pattern) {
            Some(same) => same,
            None => Regex::new(pattern).map_err(|error| exec_datafusion_err!("{error}"))?,
        };
        let Some(group) = usize::try_from(group).ok().filter(|group| *group < regex.captures_len())
        else {
            return exec_err!("the pattern '{pattern}' has no group {group}");
        };
        see(Some((text, last.insert(regex), group)));
    }
    Ok(())
}

fn extract(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let mut texts = StringViewBuilder::with_capacity(args[0].len());
    each_row(args, |row| {
        texts.append_option(row.map(|(text, regex, group)| {
            let found = if group == 0 {
                regex.find(text)
            } else {
                regex.captures(text).and_then(|all| all.get(group))
            };
            found.map_or("", |found| found.as_str())
        }))
    })?;
    Ok(Arc::new(texts.finish()))
}

fn extract_all(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringViewBuilder::new());
    each_row(args, |row| {
        lists.append_option(row.map(|(text, regex, group)| {
            regex
                .captures_iter(text)
                .map(move |all: Captures| all.get(group).map(|found| found.as_str()))
        }))
    })?;
    Ok(Arc::new(lists.finish()))
}

fn split(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringViewBuilder::new());
    each_row(args, |row| {
        lists.append_option(row.map(|(text, regex, _)| {
            // An empty match at either end splits nothing off.
            let cuts = regex
                .find_iter(text)
                .filter(|cut| !cut.is_empty() || (1..text.len()).contains(&cut.start()));
            let ends = [0]
                .into_iter()
                .chain(cuts.flat_map(|cut| [cut.start(), cut.end()]))
                .chain([text.len()]);
            ends.tuples().map(|(start, end)| Some(&text[start..end]))
        }))
    })?;
    Ok(Arc::new(lists.finish()))
}

fn translated(args: &[ArrayRef], translate: fn(&str, Option<char>) -> String) -> Result<ArrayRef> {
    let one = |(pattern, escape): (&str, &str)| match escape.chars().at_most_one() {
        Ok(escape) => Ok(translate(pattern, escape)),
        Err(_) => exec_err!("ESCAPE takes one character, not '{escape}'"),
    };
    let rows = args[0].as_string_view().iter().zip(args[1].as_string_view());
    Ok(Arc::new(
        rows.map(|(pattern, escape)| pattern.zip(escape).map(one).transpose())
            .collect::<Result<StringViewArray>>()?,
    ))
}

/// The same pattern with `\` as its escape.
fn like_pattern(pattern: &str, escape: Option<char>) -> String {
    let mut chars = pattern.chars();
    let mut standard = String::new();
    while let Some(next) = chars.next() {
        let is_escape = Some(next) == escape;
        standard.extend((is_escape || next == '\\').then_some('\\'));
        standard.extend(if is_escape { chars.next() } else { Some(next) });
    }
    standard
}

/// A regular expression that matches what a pattern of SIMILAR TO does.
fn similar_regex(pattern: &str, escape: Option<char>) -> String {
    let mut chars = pattern.chars();
    let mut regex = "(?s)^(?:".to_owned();
    let mut in_brackets = 0usize;
    while let Some(next) = chars.next() {
        match next {
            _ if Some(next) == escape => match chars.next() {
                // As in PostgreSQL, `\d` and its like keep their meaning.
                Some(class @ ('d' | 'D' | 's' | 'S' | 'w' | 'W')) => regex.extend(['\\', class]),
                plain => regex += &regex::escape(&String::from_iter(plain)),
            },
            '[' => {
                in_brackets += 1;
                regex.push(next);
            }
            ']' => {
                in_brackets = in_brackets.saturating_sub(1);
                regex.push(next);
            }
            '%' if in_brackets == 0 => regex += ".*",
            '_' if in_brackets == 0 => regex.push('.'),
            '.' | '^' | '$' if in_brackets == 0 => regex.extend(['\\', next]),
            '\\' => regex += "\\\\",
            _ => regex.push(next),
        }
    }
    regex + ")$"
}
