//! Weir as the planner of a DataFusion program: `cargo run --example plugin`.

use datafusion::error::Result;
use datafusion::prelude::SessionContext;

#[tokio::main]
async fn main() -> Result<()> {
    let context = SessionContext::new();
    context
        .sql("CREATE TABLE bids (lot INT, amount INT) AS VALUES (1, 10), (1, 25), (2, 7)")
        .await?;

    weir_executor::install(&context);

    // Stock DataFusion refuses a correlated subquery with LIMIT.
    let query = "SELECT lot, amount, (SELECT amount FROM bids b WHERE b.lot = a.lot AND b.amount > a.amount ORDER BY amount LIMIT 1) AS next FROM bids a";
    context.sql(query).await?.show().await?;
    context.sql(query).await?.explain(false, false)?.show().await
}
