//! The five phases do what DataFusion's five rules do.

use datafusion::execution::SessionStateBuilder;
use datafusion::optimizer::Optimizer;
use datafusion::prelude::SessionContext;
use datafusion_rules::{RULES, Rule, replacing};

#[test]
fn examples() {
    weir_rules_runtime::examples::check(&[&RULES]);
}

/// The optimized plan of each statement.
async fn plans(rules: Vec<Rule>) -> Vec<String> {
    let state = SessionStateBuilder::new().with_default_features().with_optimizer_rules(rules);
    let context = SessionContext::new_with_state(state.build());
    let mut plans = Vec::new();
    for sql in include_str!("../queries.sql").lines() {
        let plan = context.sql(sql).await.unwrap().into_optimized_plan().unwrap();
        plans.push(format!("{sql}\n{}", plan.display_indent_schema()));
    }
    plans
}

#[tokio::test]
async fn each_query_gets_the_plan_that_the_stock_rules_give() {
    let stock = Optimizer::new().rules;
    let expected = plans(stock.clone()).await;
    for (given, expected) in plans(replacing(&stock).unwrap()).await.iter().zip(&expected) {
        assert!(given == expected, "{given}\n\nand not\n\n{expected}");
    }
    for phase in RULES.phases {
        let others = stock.iter().filter(|rule| rule.name() != phase.name).cloned().collect();
        assert!(plans(others).await != expected, "no query needs {}", phase.name);
    }
}
