//! The rules alone, and within the optimizer. Neither builds DataFusion.

use weir_optimizer::plan::Type;
use weir_optimizer::plan::sample::{SampleCatalog, SampleTable};
use weir_optimizer::{Error, Optimizer};

#[test]
fn examples() {
    weir_optimizer::check_examples(&my_rules::RULES);
}

#[test]
fn counting_a_key_reads_no_column() -> Result<(), Error> {
    let catalog =
        SampleCatalog(vec![SampleTable::new("users", 500).column("id", Type::Int(64), 500, 0.0)]);
    let optimizer = Optimizer::default().with_rules(&my_rules::RULES)?;
    assert_eq!(
        optimizer.optimize_text(
            &catalog,
            "Output [n] [] (Aggregate Single [] [n := count(users.id)] (Scan users))"
        )?,
        "Output [n] [] (HashAgg Single [] [n := count()] (TableScan users [] [] [] None false))"
    );
    Ok(())
}

#[test]
fn a_built_in_rule_can_be_turned_off() -> Result<(), Error> {
    let catalog = SampleCatalog(vec![SampleTable::new("tiny_log", 50_000).column(
        "id",
        Type::Int(64),
        500,
        0.0,
    )]);
    let query = "Output [tiny_log.id] [] (Filter [tiny_log.id > 1] (Scan tiny_log))";
    let mut optimizer = Optimizer::default().with_rules(&my_rules::RULES)?;
    assert_eq!(
        optimizer.optimize_text(&catalog, query)?,
        "Output [tiny_log.id] [] (TableScan tiny_log [tiny_log.id > 1] [] None false)"
    );
    optimizer.set("disable_rules", "PushFilterIntoScan")?;
    assert!(optimizer.optimize_text(&catalog, query)?.contains("Exchange Gather (Filter"));
    Ok(())
}
