//! A query in two spellings. Where DuckDB lacks a form, or departs from PostgreSQL, it gets what
//! PostgreSQL's manual says that the form means.

/// A part that differs is written `«Weir's¦DuckDB's»`. Such parts may be within each other.
pub fn either(weir: &str, duckdb: &str) -> String {
    format!("«{weir}¦{duckdb}»")
}

pub struct Spelled {
    pub weir: String,
    pub duckdb: String,
}

impl Spelled {
    pub fn new(marked: &str) -> Self {
        let mut spelled = Self { weir: String::new(), duckdb: String::new() };
        // For each enclosing part, whether its second spelling has begun.
        let mut parts = Vec::new();
        for next in marked.chars() {
            match next {
                '«' => parts.push(false),
                '¦' => parts.last_mut().into_iter().for_each(|is_second| *is_second = true),
                '»' => _ = parts.pop(),
                _ => {
                    spelled.weir.extend((!parts.contains(&true)).then_some(next));
                    spelled.duckdb.extend((!parts.contains(&false)).then_some(next));
                }
            }
        }
        spelled
    }
}
