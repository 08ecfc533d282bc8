//! `docs/functions.md` is generated from the library and the kernels. `WEIR_BLESS=1` writes it.

use std::collections::BTreeMap;
use std::fmt::Write;

use weir_sql::library;

const START: &str = "# Functions

Weir has all of DataFusion's [scalar](https://datafusion.apache.org/user-guide/sql/scalar_functions.html),
[aggregate](https://datafusion.apache.org/user-guide/sql/aggregate_functions.html) and
[window](https://datafusion.apache.org/user-guide/sql/window_functions.html) functions, and those on this page.
[The dialect](sql.md#functions) says where one of DataFusion's has PostgreSQL's meaning instead. A function that your program
registers hides any of the same name.

This page is generated from `sql/src/library/functions.sql` and `engine/kernels/src/functions`.
";

fn page() -> String {
    let definitions: Vec<_> = library::all_in_order().collect();
    let mut topics: Vec<_> = definitions.iter().map(|it| it.topic).collect();
    topics.dedup();
    let mut page = START.to_owned();
    for topic in topics {
        let own = definitions.iter().filter(|it| it.topic == topic);
        let kernels = weir_kernels::functions::TOPICS.iter().filter(|(other, _)| *other == topic);
        let kernels =
            kernels.flat_map(|(_, kernels)| *kernels).map(|it| (it.signature, it.meaning));
        let mut rows: Vec<_> =
            own.clone().map(|it| (it.signature, it.meaning)).chain(kernels).collect();
        rows.retain(|(_, meaning)| !meaning.is_empty());
        rows.sort_by_key(|(signature, _)| signature.split('(').next());
        write!(page, "\n## {topic}\n\n| Function | Result |\n|---|---|\n").unwrap();
        for (signature, meaning) in rows {
            let signature = match signature.split_once('(') {
                Some((symbol, operands)) if topic == "Operators" => {
                    match operands.trim_end_matches(')').split_once(", ") {
                        Some((left, right)) => format!("{left} {symbol} {right}"),
                        None => format!("{symbol}{}", operands.trim_end_matches(')')),
                    }
                }
                _ => signature.to_owned(),
            };
            writeln!(page, "| `{}` | {meaning} |", signature.replace('|', "\\|")).unwrap();
        }
        let mut aliases = BTreeMap::<_, Vec<_>>::new();
        own.filter_map(|it| Some((it.same_as?, it))).for_each(|(function, it)| {
            aliases.entry((it.gives_rows, function)).or_default().push(it.name)
        });
        for ((gives_rows, function), names) in aliases {
            let meaning =
                if gives_rows { "In FROM, a row for each item of" } else { "The same as" };
            writeln!(page, "| `{}` | {meaning} `{function}`. |", names.join("`, `")).unwrap();
        }
    }
    page
}

#[test]
fn the_page_of_functions_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md");
    if std::env::var_os("WEIR_BLESS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page(), "run with WEIR_BLESS=1 to write it");
}

#[test]
fn each_definition_parses_and_each_alias_names_a_function() {
    let mut db = crate::db::Db::after("");
    for definition in library::all_in_order() {
        definition.body().unwrap_or_else(|error| panic!("{}: {error}", definition.signature));
        if let Some(function) = definition.same_as {
            let outcome =
                db.attempt(&format!("SELECT {function}(NULL, NULL, NULL, NULL, NULL, NULL, NULL)"));
            assert!(
                !outcome.is_err_and(|error| error.contains("there is no function")),
                "{function}"
            );
        }
    }
}
