//! Weir's built-in rules. They are in the `rules` folder; this crate adds two look-ups,
//! and is built exactly as a crate of your own rules is.

mod join_order;
mod stages;

use join_order::best_order;
use stages::lacks_stages;
pub use weir_plan as plan;

weir_plan::rules!(pub "rules");
