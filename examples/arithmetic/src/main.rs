//! `arithmetic TERM` simplifies a term, and shows each step. `arithmetic TERM RULE` says why a rule
//! did or did not fire.

use weir_rules_runtime::{Arena, Error, Rewriter, parse, print};

weir_rules_runtime::rules!("rules");

fn simplify(text: &str, rule: Option<&str>) -> Result<String, Error> {
    let rewriter = Rewriter::new(&RULES)?;
    let arena = Arena::default();
    let cx = rewriter.context(&arena);
    let term: compiled::Term = parse(&cx, text)?;
    match rule {
        Some(rule) => rewriter.why(&cx, rule, term),
        None => {
            Ok(rewriter.trace(&cx, term)?.to_string() + &print(&cx, rewriter.rewrite(&cx, term)?))
        }
    }
}

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match simplify(args.first().map_or("", String::as_str), args.get(1).map(String::as_str)) {
        Ok(text) => println!("{text}"),
        Err(error) => {
            eprintln!("{error}");
            std::process::exit(1);
        }
    }
}

#[test]
fn examples() {
    weir_rules_runtime::examples::check(&[&RULES]);
}

#[test]
fn differentiates_a_square() {
    let shown = simplify("Derive 'x' (Multiply (Variable 'x') (Variable 'x'))", None).unwrap();
    assert!(shown.starts_with("Differentiate (simplify)"), "{shown}");
    assert!(shown.ends_with("\nMultiply (Variable 'x') (Number 2)"), "{shown}");
}

#[test]
fn names_the_guard_that_stops_a_rule() {
    let why = simplify("Add (Variable 'x') (Variable 'y')", Some("Collect")).unwrap();
    assert!(why.contains("require same") && why.contains("y = Variable 'y'"), "{why}");
}
