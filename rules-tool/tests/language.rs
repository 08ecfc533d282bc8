//! Properties of the parser, checker and formatter, over the built-in files and mutations of them.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use weir_rules_dsl::{Code, MAX_FILE_BYTES, MAX_NESTING, Source, check, format, parse};

const RULE: &str = "phase mine after finish: up;\n\n/// Why.\nrewrite Skip(Limit { skip: 0, fetch: None, input, .. }) in mine {\n    input // kept\n}\nexample \"Limit 0 None [] (Scan a)\" => \"Scan a\";\n";

const LAYERS: [&[(&str, &str)]; 3] =
    [weir_rules_runtime::LIBRARY, weir_plan::RULES.sources, weir_rules::RULES.sources];

fn built_in() -> impl Iterator<Item = &'static (&'static str, &'static str)> {
    LAYERS.into_iter().flatten()
}

/// The built-in files, as a crate that builds on them has them.
fn imported() -> impl Iterator<Item = Source> {
    let files = |(layer, files): (usize, &'static [(&str, &str)])| {
        files.iter().map(move |(path, text)| Source::imported(layer, *path, *text))
    };
    LAYERS.into_iter().enumerate().flat_map(files)
}

fn codes(text: &str) -> Vec<Code> {
    let sources: Vec<_> = imported().chain([Source::new("mine.rules", text)]).collect();
    check(&sources)
        .1
        .iter()
        .inspect(|found| assert!(found.render(&sources).contains("mine.rules")))
        .map(|found| found.code)
        .collect()
}

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// Pieces that keep strings and comments whole.
fn pieces(text: &str) -> Vec<&str> {
    let token = regex::Regex::new(r#"//.*\n|"(?:\\.|[^"])*"|\s+|\w+|(?s:.)"#).unwrap();
    token.find_iter(text).map(|found| found.as_str()).collect()
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn formatting_keeps_the_tree_and_comments(file in any::<prop::sample::Index>(), gaps in prop::collection::vec(0..6usize, 64)) {
        let text = file.get(&built_in().collect::<Vec<_>>()).1;
        let mut gaps = gaps.iter().cycle().map(|gap| [" ", "   ", "\t", "\n", "\r\n\t", "\n\n\n "][*gap]);
        let messy: String = pieces(text).into_iter().map(|piece| if piece.trim().is_empty() { gaps.next().unwrap() } else { piece }).collect();
        let tidy = format(&Source::new("", messy)).unwrap();
        prop_assert_eq!(parse(0, &tidy), parse(0, text));
        prop_assert_eq!(&format(&Source::new("", &tidy)).unwrap(), &tidy);
        let comments = |text| pieces(text).into_iter().filter(|piece| piece.starts_with("//")).collect::<Vec<_>>();
        prop_assert_eq!(comments(&tidy), comments(text));
    }

    #[test]
    fn mutated_files_get_messages_that_point_into_them(edits in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, u8)>(), 40)) {
        let mut files: Vec<_> = built_in().map(|(path, text)| (path, pieces(text))).collect();
        let all = files.iter().flat_map(|(_, pieces)| pieces.clone()).chain(["é", "\u{feff}", "99999999999999999999"]).collect::<Vec<_>>();
        for (at, (place, other, kind)) in edits.iter().enumerate() {
            let count = files.len();
            let pieces = &mut files[(at * 7 + usize::from(*kind)) % count].1;
            let place = place.index(pieces.len());
            // A word put for a word usually still parses, and so reaches the checker.
            let is_word = |piece: &&&str| piece.starts_with(char::is_alphabetic);
            let word = *other.get(&all.iter().filter(is_word).collect::<Vec<_>>());
            match (kind % 8, pieces[place..].iter_mut().find(|piece| piece.starts_with(char::is_alphabetic))) {
                (2.., Some(target)) => *target = word,
                (0, _) => _ = pieces.remove(place),
                _ => pieces.insert(place, *other.get(&all)),
            }
        }
        let sources: Vec<_> = files.iter().map(|(path, pieces)| Source::new(**path, pieces.concat())).collect();
        let diagnostics = check(&sources).1;
        prop_assert!(!diagnostics.is_empty());
        for found in diagnostics {
            prop_assert!(found.render(&sources).contains(&sources[found.span.file].path));
        }
    }
}

#[test]
fn files_as_editors_save_them_mean_the_same() {
    let variants = [
        RULE.replace('\n', "\r\n"),
        format!("\u{feff}{RULE}"),
        RULE.replace("    ", "\t"),
        RULE.trim_end().to_owned(),
    ];
    for text in variants {
        assert_eq!(codes(&text), []);
        assert_eq!(format(&Source::new("", text)).unwrap(), RULE);
    }
    assert_eq!(codes(&RULE.replace("kept", "größer 表 🌊")), []);
}

#[test]
fn formatting_keeps_the_text_in_an_examples_quotes() {
    for sql in ["'a   b'", "/* it's */ 'a   b'", "$$a   b$$", r#"\"a   b\""#, r"E'\\'a   b'"] {
        let text = RULE.replace("Limit 0 None [] (Scan a)", &format!("SELECT {sql}"));
        assert!(format(&Source::new("", text)).unwrap().contains(sql), "{sql}");
    }
}

#[test]
fn a_form_of_rust_gets_the_form_of_this_language() {
    for (body, hint) in [
        ("require preds.is_empty(); f", "a guard has a name"),
        ("select([preds[0]], f)", "`list.get(index)`"),
        ("let p = preds.first()?; f", "let Some(x)"),
        ("return f", "no `return`"),
        ("select(preds.iter(), f)", "leave the call out"),
        ("select(preds.map(|p| p + 1), f)", "`integer( )`"),
    ] {
        let text = format!("rewrite R(f @ Filter {{ preds, .. }}) in finish {{\n{body}\n}}");
        let sources: Vec<_> = imported().chain([Source::new("mine.rules", text)]).collect();
        let said = check(&sources).1[0].render(&sources);
        assert!(said.contains(hint), "{said}");
    }
}

#[test]
fn a_logical_operator_needs_a_rule() {
    let facts =
        "columns = []; estimate = 1; not_null = []; unique_keys = []; deterministic = true;";
    let text = format!("{RULE}operator Idle: Logical {{}} where {{ {facts} }}");
    assert_eq!(codes(&text), [Code::Unused]);
}

#[test]
fn nesting_is_accepted_up_to_the_limit_and_refused_past_it() {
    let nested = |open: &str, close: &str, depth| {
        format!(
            "#[allow(unused, reason = \"a test\")]\nfn f(x: bool) -> bool {{ {}x{} }}",
            open.repeat(depth),
            close.repeat(depth)
        )
    };
    assert_eq!(codes(&nested("(", ")", MAX_NESTING - 1)), []);
    for (open, close) in [
        ("(", ")"),
        ("[", "]"),
        ("{", "}"),
        ("!", ""),
        ("x && ", ""),
        ("if ", " { x } else { x }"),
        ("require a: ", ""),
    ] {
        assert_eq!(codes(&nested(open, close, 5_000)), [Code::Syntax], "{open}");
    }
    assert_eq!(codes(&" ".repeat(MAX_FILE_BYTES + 1)), [Code::Syntax]);
}

#[test]
fn a_file_at_each_limit_is_accepted() {
    let function = |body: String| {
        format!("#[allow(unused, reason = \"a test\")]\nfn f(n: Int) -> bool {{ {body} }}\n")
    };
    // Each part of the tuple doubles the ways, and the last multiplies them by as many as it lists.
    let ways = |last: &str| {
        let parts =
            "(a, 0) | (0, a), (b, 0) | (0, b), (c, 0) | (0, c), (d, 0) | (0, d), (e, 0) | (0, e)";
        function(format!(
            "let p = (n, n); match (p, p, p, p, p, p) {{ ({parts}, {last}) => a + b + c + d + e + g > 0, _ => false }}"
        ))
    };
    assert_eq!(codes(&ways("(g, 0) | (0, g)")), []);
    assert_eq!(codes(&ways("(g, 0) | (0, g) | (1, g)")), [Code::Syntax]);
    let tuple = |parts: usize| function(format!("({0}) == ({0})", vec!["n"; parts].join(", ")));
    assert_eq!(codes(&tuple(6)), []);
    assert!(codes(&tuple(7)).contains(&Code::Type));

    let comment = "// A line of a file that has as many bytes as a file may have.\n";
    let padding = comment.repeat((MAX_FILE_BYTES - RULE.len()) / comment.len());
    assert_eq!(codes(&(padding + RULE)), []);
}

#[test]
fn unclosed_brackets_do_not_make_parsing_exponential() {
    for open in [
        "(",
        "[",
        "f(",
        "Some(",
        "{ let y = ",
        "Not { arg: ",
        "match x { _ => ",
        "match x { _ => { ",
    ] {
        assert_eq!(
            codes(&format!("fn g(x: bool) -> bool {{ {}?", open.repeat(25))),
            [Code::Syntax],
            "{open}"
        );
    }
}

#[test]
fn all_errors_of_a_file_come_in_one_run() {
    let text = "fn a( -> Int { 1 }\nfn b() -> Int { true }\nfn c() -> Int { a() + d() }\n";
    assert_eq!(codes(text), [Code::Syntax, Code::Type, Code::Unknown]);
}
