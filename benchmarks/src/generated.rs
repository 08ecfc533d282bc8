//! Rules that share their roots with the built-in ones, and match no plan of the benchmark.

/// Each pattern, and an example that it matches. `N` stands for the rule's number.
const SHAPES: [(&str, &str); 5] = [
    (
        "Filter { preds: _, input: Limit { skip: N, input, .. } }",
        "Filter [a.x > 1] (Limit N None [] (Scan a))",
    ),
    (
        "Filter { preds: [.., Compare { b: Literal { value: Int(-N), .. }, .. }, ..], input }",
        "Filter [a.x > -N] (Scan a)",
    ),
    (
        "Join { on: [], left: Limit { fetch: Some(N), input, .. }, right: _, .. }",
        "Join Inner [] (Limit 0 N [] (Scan a)) (Scan b)",
    ),
    (
        "Aggregate { input: Window { input: Limit { skip: N, input, .. }, .. }, .. }",
        "Aggregate Single [] [] (Window [] [] [] (Limit N None [] (Scan a)))",
    ),
    (
        "Project { defs: [Def { expr: Literal { value: Int(N), .. }, .. }], input }",
        "Project [t := N] (Scan a)",
    ),
];

pub fn rules(count: usize) -> String {
    let rule = |number: usize| {
        let (pattern, example) = SHAPES[number % SHAPES.len()];
        let [pattern, example] = [pattern, example].map(|text| {
            text.replace("None", "none").replace('N', &number.to_string()).replace("none", "None")
        });
        format!(
            "#[allow(volatile, unused, reason = \"generated\")]\nrewrite Generated{number}({pattern}) in normalize {{\n    prefer large: input.rows() > 10;\n    input\n}}\nexample \"{example}\" => \"Scan a\";\n"
        )
    };
    (1..=count).map(rule).collect()
}
