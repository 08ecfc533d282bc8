//! What the syntax tree says through aliases, because DataFusion's binder has no place for it.

use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{JoinType, LogicalPlan};
use weir_plan::{Hint, Method, SettingError, Strategy};

/// An alias that marks a view or CTE, which a bound plan does not tell from a subquery.
pub const NAMED_ONCE: &str = "named once";

pub const HINT_MARK: &str = "join hint ";

const STRATEGIES: [(&str, Strategy); 4] = [
    ("broadcast", Strategy::BroadcastJoin),
    ("shuffle", Strategy::ShuffleJoin),
    ("bucket", Strategy::BucketJoin),
    ("colocate", Strategy::ColocateJoin),
];

const METHODS: [(&str, Method); 3] =
    [("hash", Method::Hashing), ("merge", Method::Merging), ("nestloop", Method::Looping)];

pub fn parse_hint(words: &str) -> Result<Hint> {
    let mut hint = Hint { strategy: None, method: None, mirrored: false };
    for word in words.split_whitespace() {
        let repeated = match (
            STRATEGIES.iter().find(|it| it.0 == word),
            METHODS.iter().find(|it| it.0 == word),
        ) {
            (Some((_, strategy)), _) => hint.strategy.replace(*strategy).is_some(),
            (_, Some((_, method))) => hint.method.replace(*method).is_some(),
            _ => {
                return plan_err!(
                    "{}",
                    SettingError::unknown(
                        "join hint",
                        word,
                        STRATEGIES.map(|it| it.0).into_iter().chain(METHODS.map(|it| it.0))
                    )
                );
            }
        };
        if repeated {
            return plan_err!("the join hints `{}` contradict each other", words.trim());
        }
    }
    Ok(hint)
}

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
