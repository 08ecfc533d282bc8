//! A trace as one web page, which needs no other file.

use serde_json::{Value, json};
use weir_executor::Traced;

pub fn query(sql: &str, traced: &Traced) -> Value {
    let steps = traced.report.applications.iter();
    let steps = steps.map(|it| json!({ "rule": it.rule, "stage": it.stage, "diff": it.diff }));
    let plan = traced.plan.iter().map(|it| {
        let losers = it.choice.iter().flat_map(|choice| &choice.losers);
        let losers = losers.map(|it| json!({ "text": it.text, "rule": it.rule, "cost": it.cost }));
        json!({
            "text": it.text,
            "exchange": it.moves_rows,
            "estimated": it.estimated,
            "basis": it.basis,
            "actual": it.actual,
            "ms": it.time.map(|time| time.as_secs_f64() * 1e3),
            "cost": it.choice.as_ref().map(|choice| choice.cost),
            "required": it.choice.as_ref().map(|choice| &choice.required),
            "losers": losers.collect::<Value>(),
        })
    });
    let rules = traced.report.counts.iter().map(|(rule, it)| {
        json!({ "rule": rule, "matched": it.matched, "fired": it.fired, "ms": it.time.as_secs_f64() * 1e3 })
    });
    json!({
        "sql": sql.trim(),
        "imported": traced.imported,
        "steps": steps.collect::<Value>(),
        "plan": plan.collect::<Value>(),
        "rules": rules.collect::<Value>(),
        "remarks": traced.report.remarks,
        "memo": traced.report.memo,
        "failure": traced.failure,
    })
}

pub fn whole(queries: Vec<Value>) -> String {
    // With no `<` in it, no text of a user's can end the element that holds it.
    let data = Value::from(queries).to_string().replace('<', "\\u003c");
    include_str!("page.html").replacen("QUERIES", &data, 1)
}
