//! Weir's built-in rules. They are in the `rules` folder; this crate adds one look-up, the join
//! order, and is built exactly as a crate of your own rules is.

mod join_order;

use join_order::best_order;
pub use weir_plan as plan;

weir_plan::rules!(pub "rules");
