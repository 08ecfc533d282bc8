//! The rule catalogue, as Markdown.

use weir_rules_dsl::Source;
use weir_rules_dsl::ir::{Outcome, Program, Rule};

/// Text in a fence longer than any run of backticks within it.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}\n")
}

pub fn markdown(program: &Program, sources: &[Source]) -> String {
    let mut page = String::from(
        "# Rule catalogue\n\n`weir-rules doc` writes this page from the `.rules` files. ",
    );
    page += "Any rule can be turned off by name with `SET disable_rules`.\n";
    let own: Vec<_> = program.rules.values().filter(|rule| !rule.header.imported).collect();
    let in_phases = |physical| {
        let phases = program.phases.iter().filter(move |(_, phase)| phase.physical == physical);
        phases.map(|(name, phase)| {
            (format!("Phase `{name}`"), phase.header.docs.as_str(), name.as_str())
        })
    };
    let in_memo = [
        ("Transformations".to_owned(), "", "transform"),
        ("Implementations".to_owned(), "", "implement"),
    ];
    for (title, docs, stage) in in_phases(false).chain(in_memo).chain(in_phases(true)) {
        let rules =
            own.iter().filter(|rule| rule.phase.as_deref().unwrap_or(rule.kind.keyword()) == stage);
        let entries: String =
            rules.map(|rule| entry(rule, &sources[rule.header.span.file])).collect();
        if !entries.is_empty() {
            page += &format!("\n## {title}\n{}{entries}", paragraph(docs));
        }
    }
    page
}

/// A doc comment may use Markdown, but no HTML.
fn paragraph(docs: &str) -> String {
    let parts = docs
        .split('`')
        .enumerate()
        .map(|(at, part)| if at % 2 == 0 { part.replace('<', "&lt;") } else { part.to_owned() });
    if docs.is_empty() {
        String::new()
    } else {
        format!("\n{}\n", parts.collect::<Vec<_>>().join("`"))
    }
}

fn entry(rule: &Rule, source: &Source) -> String {
    // The lines of an example stay below its first, as they are in its file.
    let margin = format!("\n{}", " ".repeat("example \"".len()));
    let shown = |text: &str| text.replace("\r\n", "\n").replace(&margin, "\n   ");
    let examples = rule.examples.iter().map(|example| {
        let after = match &example.outcome {
            Outcome::Gives(after) => shown(&after.it),
            Outcome::Stops(guard) => format!("stopped by `{}`", guard.it),
        };
        format!("   {}\n=> {after}", shown(&example.before.it))
    });
    let examples = fenced("text", &examples.collect::<Vec<_>>().join("\n\n"));
    format!(
        "\n### {}\n\nIn `{}`.\n{}\n{examples}",
        rule.header.name,
        source.path,
        paragraph(&rule.header.docs)
    )
}
