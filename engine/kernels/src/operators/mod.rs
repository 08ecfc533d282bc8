//! The relational operators that DataFusion lacks, or in which it is wrong or slow.

mod awaited;
mod calls;
mod hash_aggregate;
mod hash_join;
mod in_turn;
mod paced;
mod project;
mod provider_scan;
mod recursion;
mod relabel;
mod repeat;
mod runtime_filter;
mod shared;
mod shortlist;
mod sliding;
mod sort;
mod sorted_aggregate;
mod window;

pub use self::awaited::{AsyncCall, awaited};
pub use self::calls::Call;
pub use self::hash_aggregate::hash_aggregate;
pub use self::hash_join::{Inequality, Join, JoinKind, hash_join};
pub use self::in_turn::in_turn;
pub use self::paced::paced;
pub use self::project::{plain_projection, projected};
pub use self::provider_scan::PendingScan;
pub use self::recursion::WorkRows;
pub use self::relabel::relabeled;
pub use self::repeat::repeat;
pub use self::runtime_filter::RuntimeFilter;
pub use self::shared::{SharedRows, replay};
pub use self::shortlist::{Shortlist, TopNThreshold, shortlist};
pub use self::sliding::{Sliding, SlidingCall, sliding};
pub use self::sort::{merged, sort};
pub use self::sorted_aggregate::{Grouping, sorted_aggregate};
pub use self::window::{Ranking, Window, WindowCall, window};
