//! The states of aggregates and window functions.

mod average;
mod checked_sum;
mod extremes;
mod framed;
mod ordered;
mod ordered_groups;
mod queued;
mod staged;

pub use self::average::with_places;
pub use self::checked_sum::CheckedSum;
pub use self::extremes::in_total_order;
pub use self::framed::{Frame, Framed};
pub use self::ordered::Ordered;
pub use self::queued::for_sliding;
pub use self::staged::{Staged, groups_accumulator};
