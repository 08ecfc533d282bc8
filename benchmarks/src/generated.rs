//! Rules that share their roots with the built-in ones, and match no plan of the benchmark.

/// Each pattern, and an example that it matches. `$` stands for the rule's number.
const SHAPES: [(&str, &str); 5] = [
    (
        "Filter { preds: _, input: Limit { skip: $, input, .. } }",
        "Filter [a.x > 1] (Limit $ None [] (Scan a))",
    ),
    (
        "Filter { preds: [.., Compare { b: Literal { value: Int(-$), .. }, .. }, ..], input }",
        "Filter [a.x > -$] (Scan a)",
    ),
    (
        "Join { on: [], left: Limit { fetch: Some($), input, .. }, right: _, .. }",
        "Join Inner [] (Limit 0 $ [] (Scan a)) (Scan b)",
    ),
    (
        "Aggregate { input: Window { input: Limit { skip: $, input, .. }, .. }, .. }",
        "Aggregate Single [] [] (Window [] [] [] (Limit $ None [] (Scan a)))",
    ),
    (
        "Project { defs: [Def { expr: Literal { value: Int($), .. }, .. }], input }",
        "Project [t := $] (Scan a)",
    ),
];

pub fn rules(count: usize) -> String {
    let rule = |number: usize| {
        let (pattern, example) = SHAPES[number % SHAPES.len()];
        let [pattern, example] =
            [pattern, example].map(|text| text.replace('$', &number.to_string()));
        format!(
            "#[allow(volatile, unused, reason = \"generated\")]\nrewrite Generated{number}({pattern}) in normalize {{\n    prefer large: input.rows() > 10;\n    input\n}}\nexample \"{example}\" => \"Scan a\";\n"
        )
    };
    (1..=count).map(rule).collect()
}
