//! The examples of `docs/language.md`, compiled and run.

use weir_rules::plan::{Cx, Expr, ExprOp, Rel, Value};

weir_rules::rules!("tests/reference");

/// The bytes of a string constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bytes<'a>(&'a [u8]);

fn bytes_of<'a>(_: &Cx<'a>, e: Expr<'a>) -> Option<Bytes<'a>> {
    match e.op() {
        ExprOp::Literal(weir_rules::plan::Literal { value: Value::Str(text), .. }) => {
            Some(Bytes(text.as_bytes()))
        }
        _ => None,
    }
}

fn is_ascii(_: &Cx, bytes: Bytes) -> bool {
    bytes.0.is_ascii()
}

fn height(_: &Cx, r: Rel) -> i64 {
    std::iter::successors(Some(r), |r| r.inputs().first().copied()).count() as i64
}

#[test]
fn examples() {
    weir_optimizer::check_examples(&RULES);
}
