//! The reference of all that rules can use, as Markdown.

use weir_rules_dsl::Source;
use weir_rules_dsl::ir::{Header, Program};

use crate::catalogue::fenced;

/// A declaration as its users need it: without its body.
pub fn signature(program: &Program, sources: &[Source], header: &Header) -> String {
    let text = &sources[header.extent.file].text[header.extent.range()];
    let is_this = |other: &Header| other.span == header.span;
    let before = |end: &str| text.split(end).next().unwrap_or(text).trim_end().to_owned();
    if let Some(alias) = program.aliases.get(&header.key).filter(|it| is_this(&it.header)) {
        let params = alias.params.iter().map(|it| format!("{}: {}", it.name, program.show(&it.ty)));
        let params = params.collect::<Vec<_>>().join(", ");
        format!("pattern {}({params}) for {}", header.name, program.show(&alias.ty))
    } else if program.rules.get(&header.key).is_some_and(|it| is_this(&it.header)) {
        before(" {\n")
    } else if text.starts_with("operator") {
        text.split_once("} where").map_or(text.to_owned(), |(fields, _)| format!("{fields}}}"))
    } else if text.starts_with("phase") {
        before(" =").trim_end_matches(';').to_owned()
    } else if ["fn", "property", "extern"].iter().any(|word| text.starts_with(word)) {
        before("{").trim_start_matches("extern ").trim_end_matches(';').to_owned()
    } else {
        text.to_owned()
    }
}

/// Each public declaration that is not a rule, by file. With `only_own`, imported files are left out.
pub fn markdown(program: &Program, sources: &[Source], only_own: bool) -> String {
    let mut page = String::from(
        "# Reference\n\n`weir-rules reference` writes this page from the `.rules` files. It has each \
         operator, type, function, property, pattern, constant, setting and phase that your rules can \
         use. `f(x, y)` may be written `x.f(y)`.\n",
    );
    let is_rule = |header: &Header| program.rules.values().any(|it| it.header.span == header.span);
    let mut headers: Vec<_> = program
        .headers()
        .filter(|header| !header.private && !is_rule(header))
        .filter(|header| !only_own || !header.imported)
        .collect();
    headers.sort_by_key(|header| header.extent);
    headers.dedup_by_key(|header| header.extent);
    for headers in headers.chunk_by(|a, b| a.span.file == b.span.file) {
        let entry = |header: &&Header| {
            let docs = header.docs.lines().map(|line| format!("/// {line}").trim_end().to_owned());
            let lines = docs.chain([signature(program, sources, header)]);
            lines.collect::<Vec<_>>().join("\n")
        };
        let entries = headers.iter().map(entry).collect::<Vec<_>>().join("\n\n");
        let path = &sources[headers[0].span.file].path;
        page += &format!("\n## `{path}`\n\n{}", fenced("text", &entries));
    }
    page
}
