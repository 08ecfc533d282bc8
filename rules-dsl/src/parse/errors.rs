//! Words for what the grammar expected.

use pest::Parser as _;
use pest::error::{ErrorVariant, InputLocation};

use super::grammar::Grammar;
use super::{Pair, Rule, tokens};
use crate::{Code, Diagnostic, Span};

/// The words that a rule or declaration can start with.
pub const ITEM_WORDS: [&str; 20] = [
    "private",
    "const",
    "pattern",
    "node",
    "class",
    "open",
    "rewrite",
    "transform",
    "implement",
    "post",
    "example",
    "fn",
    "property",
    "extern",
    "function",
    "phase",
    "setting",
    "enum",
    "struct",
    "operator",
];

/// How a fixed word or mark is written.
pub(super) fn spelling(rule: Rule) -> Option<&'static str> {
    Some(match rule {
        Rule::kw_after => "after",
        Rule::kw_alt => "alt",
        Rule::kw_class => "class",
        Rule::kw_const => "const",
        Rule::kw_for => "for",
        Rule::kw_node => "node",
        Rule::kw_open => "open",
        Rule::kw_pattern => "pattern",
        Rule::kw_where => "where",
        Rule::kw_else => "else",
        Rule::kw_enum => "enum",
        Rule::kw_example => "example",
        Rule::kw_extern => "extern",
        Rule::kw_function => "function",
        Rule::kw_if => "if",
        Rule::kw_in => "in",
        Rule::kw_let => "let",
        Rule::kw_match => "match",
        Rule::kw_operator => "operator",
        Rule::kw_phase => "phase",
        Rule::kw_setting => "setting",
        Rule::kw_stops => "stops",
        Rule::kw_struct => "struct",
        Rule::kw_type => "type",
        Rule::kw_with => "with",
        Rule::mk_arrow => "=>",
        Rule::mk_returns => "->",
        Rule::mk_colon => ":",
        Rule::mk_comma => ",",
        Rule::mk_equals => "=",
        Rule::mk_semi => ";",
        Rule::mk_open => "(",
        Rule::mk_close => ")",
        Rule::mk_begin => "{",
        Rule::mk_end => "}",
        Rule::mk_shut => "]",
        _ => return None,
    })
}

/// Parts that may always continue an expression or pattern are left out: they are never the fix.
fn describe(rule: Rule) -> Option<String> {
    let words = match rule {
        Rule::item | Rule::one_item | Rule::rule_kind | Rule::fn_kind => "a rule or declaration",
        Rule::expr | Rule::tests | Rule::condition | Rule::prefix => "an expression",
        Rule::pattern | Rule::operation | Rule::wildcard | Rule::arm => "a pattern",
        Rule::lower | Rule::assign | Rule::field_pattern | Rule::field | Rule::fact => {
            "a lower-case name"
        }
        Rule::upper | Rule::variant => "a capitalised name",
        Rule::named_ty => "a type",
        Rule::string => "a string",
        Rule::names => "`(`",
        Rule::signed => "a number",
        _ => return spelling(rule).map(|text| format!("`{text}`")),
    };
    Some(words.to_owned())
}

/// Parses a broken item again, alone, to learn where it goes wrong.
pub(super) fn explain(file: usize, broken: &Pair) -> Diagnostic {
    let text = broken.as_str();
    let mut at = 0;
    let mut expected = Vec::new();
    if let Err(error) = Grammar::parse(Rule::one_item, text) {
        let (InputLocation::Pos(start) | InputLocation::Span((start, _))) = error.location;
        at = start.min(text.trim_end().len());
        if let ErrorVariant::ParsingError { positives, .. } = error.variant {
            expected = positives.into_iter().filter_map(describe).collect();
        }
    }
    expected.sort();
    expected.dedup();
    let found = tokens(&text[at..]).find(|token| token.kind != Rule::space);
    let (skipped, found) = found.map_or((0, ""), |token| (token.start, token.text));
    let start = broken.as_span().start() + at + skipped;
    let mut message = match expected.as_slice() {
        [] => "unexpected text".to_owned(),
        all => format!("expected {}", all.join(" or ")),
    };
    if !found.is_empty() {
        message += &format!(", found `{}`", found.lines().next().unwrap_or_default());
    }
    let mut error =
        Diagnostic::new(Code::Syntax, Span { file, start, end: start + found.len() }, message);
    if expected.iter().any(|words| words.ends_with("declaration")) {
        error.suggest(found, ITEM_WORDS);
    }
    let (before, rest) = text.split_at(at + skipped);
    if let Some(form) = own_form(before, rest, &expected) {
        error.fix(form);
    }
    error
}

/// How this language writes what seems to be meant, mostly as Rust would have it.
fn own_form(before: &str, rest: &str, expected: &[String]) -> Option<&'static str> {
    let last_line = before.lines().last().unwrap_or_default().trim();
    let is_guard = last_line.contains("require ") || last_line.contains("prefer ");
    Some(match tokens(rest).next()?.text {
        _ if is_guard && !last_line.contains(':') => "a guard has a name: `require name: test;`",
        _ if last_line.ends_with("return") => {
            "there is no `return`: the last expression is the result"
        }
        _ if last_line.ends_with('/') && rest.starts_with('*') || rest.starts_with("/*") => {
            "a comment starts with `//`"
        }
        "[" => "for an element, write `list.get(index)`, or match the list with a pattern",
        "?" | "else" => "to stop a rule, write `require name: let Some(x) = value;`",
        "as" => "an `Int` converts to a `Float` by itself, and `to_int` converts back",
        "'" => "text is in double quotes",
        "<" | ">" | "<=" | ">=" | "==" | "!=" if expected.iter().any(|it| it == "`)`") => {
            "a pattern has no comparisons: match the operator that stands for one, or use a guard"
        }
        _ => return None,
    })
}
