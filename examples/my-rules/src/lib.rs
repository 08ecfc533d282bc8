//! Two rules of one's own, as `docs/tutorial.md` builds them.

use weir_optimizer::plan::{Cx, Table};

weir_optimizer::rules!("rules");

fn named_like(_: &Cx, table: Table, prefix: &str) -> bool {
    table.name().starts_with(prefix)
}
