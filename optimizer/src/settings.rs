//! The settings that the optimizer itself reads. Rules declare theirs in `.rules` files.

use std::borrow::Cow;

use weir_plan::runtime::SettingInfo;
use weir_plan::{Cx, Setting};

pub(crate) const DISABLE_RULES: &str = "disable_rules";

/// A numeric setting, by its position in [`DECLARED`].
#[derive(Clone, Copy)]
pub(crate) struct Number(usize);

impl Number {
    pub fn get(self, cx: &Cx) -> f64 {
        let info = &DECLARED[self.0];
        match cx.settings.get(info.name).unwrap_or(&info.default) {
            Setting::Int(value) => *value as f64,
            Setting::Float(value) => *value,
            _ => 0.0,
        }
    }
}

macro_rules! numbers {
    ($($at:literal $constant:ident $name:literal = $kind:ident($default:literal): $docs:literal;)*) => {
        $(pub(crate) const $constant: Number = Number($at);)*
        pub(crate) static DECLARED: &[SettingInfo] = &[
            $(SettingInfo { name: $name, docs: $docs, default: Setting::$kind($default), choices: &[] },)*
            SettingInfo {
                name: DISABLE_RULES,
                docs: "Rules that never fire, by name, with commas between.",
                default: Setting::Str(Cow::Borrowed("")),
                choices: &[],
            },
        ];
    };
}

numbers! {
    0 TIMEOUT "new_planner_optimize_timeout" = Int(3000): "Milliseconds after which the search stops exploring.";
    1 MEMO_LIMIT "cbo_max_memo_expressions" = Int(100_000): "Logical expressions after which the search stops exploring.";
    2 CPU_WEIGHT "cbo_cpu_cost_weight" = Float(0.5): "The cost of processing a byte.";
    3 MEMORY_WEIGHT "cbo_memory_cost_weight" = Float(2.0): "The cost of holding a byte.";
    4 NETWORK_WEIGHT "cbo_network_cost_weight" = Float(1.5): "The cost of sending a byte to another node.";
    5 CROSS_JOIN_PENALTY "cross_join_cost_penalty" = Float(1.0): "Multiplies the work of a join without a condition.";
    6 RANDOM_PLAN "cbo_random_plan_seed" = Int(0): "Other than 0, scrambles the costs, so that the search gives some valid plan.";
}
