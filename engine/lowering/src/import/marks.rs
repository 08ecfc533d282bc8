//! What the syntax tree says through aliases, because DataFusion's binder has no place for it.

use datafusion::logical_expr::{JoinType, LogicalPlan};
use weir_plan::Hint;
use weir_sql::parse_hint;

/// An alias that marks a view or CTE, which a bound plan does not tell from a subquery.
pub const NAMED_ONCE: &str = "named once";

pub const HINT_MARK: &str = "join hint ";

/// The right input of a join without its hint, and that hint.
pub fn unhinted(right: &LogicalPlan) -> (&LogicalPlan, Option<Hint>) {
    if let LogicalPlan::Join(join) = right
        && join.join_type == JoinType::LeftSemi
        && let LogicalPlan::SubqueryAlias(alias) = &*join.right
        && let Some(words) = alias.alias.table().strip_prefix(HINT_MARK)
    {
        return (&join.left, parse_hint(words).ok());
    }
    (right, None)
}
