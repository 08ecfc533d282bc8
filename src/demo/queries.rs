//! The TPC-H queries, from `tpchgen`'s templates and the benchmark's validation parameters.

use regex::{Captures, Regex};

/// Each query's parameters, and the rows that it returns at most.
const PARAMETERS: [(&str, Option<u32>); 22] = [
    ("90", None),
    ("15|BRASS|EUROPE", Some(100)),
    ("BUILDING|1995-03-15", Some(10)),
    ("1993-07-01", None),
    ("ASIA|1994-01-01", None),
    ("1994-01-01|0.06|24", None),
    ("FRANCE|GERMANY", None),
    ("BRAZIL|AMERICA|ECONOMY ANODIZED STEEL", None),
    ("green", None),
    ("1993-10-01", Some(20)),
    ("GERMANY|{fraction}", None),
    ("MAIL|SHIP|1994-01-01", None),
    ("special|requests", None),
    ("1995-09-01", None),
    ("1996-01-01", None),
    ("Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9", None),
    ("Brand#23|MED BOX", None),
    ("300", Some(100)),
    ("Brand#12|Brand#23|Brand#34|1|10|20", None),
    ("forest|1994-01-01|CANADA", None),
    ("SAUDI ARABIA", Some(100)),
    ("13|31|23|29|30|18|17", None),
];

/// The name and text of each query.
pub fn queries(scale: f64) -> Vec<(String, String)> {
    let marker = Regex::new(r":(\d+|s)| \(3\)").expect("a valid pattern");
    let query = |(number, (parameters, limit)): (i32, (&str, Option<u32>))| {
        let parameters = parameters.replace("{fraction}", &format!("{:.10}", 0.0001 / scale));
        let value = |found: &Captures| {
            let position = found.get(1).and_then(|digits| digits.as_str().parse::<usize>().ok());
            position
                .and_then(|position| parameters.split('|').nth(position - 1))
                .unwrap_or_default()
                .to_owned()
        };
        let text =
            marker.replace_all(tpchgen::q_and_a::queries::query(number).unwrap_or_default(), value);
        // One template makes a view, reads it and drops it; as a CTE it is a single statement.
        let sql = match text.split(';').map(str::trim).collect::<Vec<_>>()[..] {
            [view, query, _, ..] => format!(
                "{}) {query}",
                view.replacen("create view", "with", 1).replacen(") as", ") as (", 1)
            ),
            _ => text.trim().trim_end_matches(';').to_owned(),
        };
        (format!("q{number:02}"), limit.map_or(sql.clone(), |rows| format!("{sql} limit {rows}")))
    };
    (1..).zip(PARAMETERS).map(query).collect()
}
