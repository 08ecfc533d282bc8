//! The functions of the language itself.

/// The signatures, in the order in which overloads are tried. `A` and `B` stand for any type.
/// Each is `name`, the receiver's family, parameters and result; `family_name` is its Rust name.
pub const BUILTINS: &[Builtin] = &[
    list("len", &["[A]"], "Int"),
    list("is_empty", &["[A]"], "bool"),
    list("contains", &["[A]", "A"], "bool"),
    list("first", &["[A]"], "?A"),
    list("get", &["[A]", "Int"], "?A"),
    list("take", &["[A]", "Int"], "[A]"),
    list("skip", &["[A]", "Int"], "[A]"),
    list("unique", &["[A]"], "[A]"),
    list("enumerate", &["[A]"], "[(Int,A)]"),
    list("zip", &["[A]", "[B]"], "[(A,B)]"),
    list("map", &["[A]", "A>B"], "[B]"),
    list("flat_map", &["[A]", "A>[B]"], "[B]"),
    list("filter", &["[A]", "A>bool"], "[A]"),
    list("filter_map", &["[A]", "A>?B"], "[B]"),
    list("partition", &["[A]", "A>bool"], "([A],[A])"),
    list("sort_by", &["[A]", "A>Float"], "[A]"),
    list("find", &["[A]", "A>bool"], "?A"),
    list("any", &["[A]", "A>bool"], "bool"),
    list("all", &["[A]", "A>bool"], "bool"),
    list("fold", &["[A]", "B", "B A>B"], "B"),
    of("set", "len", &["Cols"], "Int"),
    of("set", "is_empty", &["Cols"], "bool"),
    of("set", "contains", &["Cols", "Col"], "bool"),
    of("set", "subset", &["Cols", "Cols"], "bool"),
    of("set", "disjoint", &["Cols", "Cols"], "bool"),
    of("set", "intersect", &["Cols", "Cols"], "Cols"),
    of("option", "map", &["?A", "A>B"], "?B"),
    of("option", "unwrap_or", &["?A", "A"], "A"),
    of("option", "to_list", &["?A"], "[A]"),
    of("int", "min", &["Int", "Int"], "Int"),
    of("int", "max", &["Int", "Int"], "Int"),
    of("int", "saturating_add", &["Int", "Int"], "Int"),
    of("int", "saturating_sub", &["Int", "Int"], "Int"),
    of("float", "min", &["Float", "Float"], "Float"),
    of("float", "max", &["Float", "Float"], "Float"),
    of("col", "ty", &["Col"], "Type"),
    of("expr", "ty", &["Expr"], "Type"),
    of("expr", "cols", &["Expr"], "Cols"),
    of("expr", "size", &["Expr"], "Int"),
    of("expr", "volatile", &["Expr"], "bool"),
    of("expr", "fallible", &["Expr"], "bool"),
    of("expr", "inputs", &["Expr"], "[Expr]"),
    of("expr", "map_inputs", &["Expr", "Expr>Expr"], "Expr"),
    of("rel", "cols", &["Rel"], "Cols"),
    of("rel", "outer", &["Rel"], "Cols"),
    of("rel", "shared", &["Rel"], "Cols"),
    of("rel", "reads", &["Rel"], "Cols"),
    of("rel", "defines", &["Rel"], "Cols"),
    of("rel", "rows", &["Rel"], "Float"),
    of("rel", "size", &["Rel"], "Int"),
    of("rel", "volatile", &["Rel"], "bool"),
    of("rel", "fallible", &["Rel"], "bool"),
    of("rel", "exprs", &["Rel"], "[Expr]"),
    of("rel", "inputs", &["Rel"], "[Rel]"),
    of("rel", "map_inputs", &["Rel", "Rel>Rel"], "Rel"),
    of("rel", "map_exprs", &["Rel", "Expr>Expr"], "Rel"),
    of("rel", "rename", &["Rel", "[(Col,Col)]"], "Rel"),
    of("rel", "needs", &["Rel", "Dist"], "Need"),
    of("ordered", "needs", &["Rel", "Dist", "[Key]"], "Need"),
    of("any", "reads", &["A"], "Cols"),
    of("any", "exprs", &["A"], "[Expr]"),
    of("any", "map_exprs", &["A", "Expr>Expr"], "A"),
    of("any", "rename", &["A", "[(Col,Col)]"], "A"),
    of("any", "fresh", &["A", "Str", "Type"], "Col"),
];

/// One overload. In a signature `?A` is an option, and `A B>C` a closure.
#[derive(Debug)]
pub struct Builtin {
    pub family: &'static str,
    pub name: &'static str,
    pub params: &'static [&'static str],
    pub result: &'static str,
}

type Text = &'static str;

const fn of(family: Text, name: Text, params: &'static [Text], result: Text) -> Builtin {
    Builtin { family, name, params, result }
}

const fn list(name: Text, params: &'static [Text], result: Text) -> Builtin {
    of("list", name, params, result)
}
