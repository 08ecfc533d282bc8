//! Knows DataFusion's own functions by their types. A program may register another under any name.

use std::any::Any;
use std::sync::{Arc, LazyLock};

use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use foldhash::HashMap;

/// What a plan puts before the name of a program's function, if a built-in one has that name too.
pub(super) const USER_PREFIX: &str = "user.";

/// A scalar, aggregate or window function.
pub trait Function: Sized + 'static {
    fn own_name(&self) -> &str;
    fn implementation(&self) -> &dyn Any;
    /// DataFusion's own, by each of their names.
    fn all_built_in() -> &'static HashMap<String, Arc<Self>>;

    fn is_built_in(&self) -> bool {
        let own = self.implementation().type_id();
        Self::all_built_in()
            .get(self.own_name())
            .is_some_and(|it| it.implementation().type_id() == own)
    }

    /// Its name if it is built in, and otherwise nothing.
    fn built_in_name(&self) -> &str {
        if self.is_built_in() { self.own_name() } else { "" }
    }

    /// What rules know it by. One that names a built-in function never meets another.
    fn name_in_plans(&self) -> String {
        let name = self.own_name();
        let is_taken = || {
            ScalarUDF::all_built_in().contains_key(name)
                || AggregateUDF::all_built_in().contains_key(name)
                || WindowUDF::all_built_in().contains_key(name)
        };
        if !self.is_built_in() && is_taken() {
            format!("{USER_PREFIX}{name}")
        } else {
            name.to_owned()
        }
    }
}

macro_rules! function {
    ($kind:ty, $defaults:ident) => {
        impl Function for $kind {
            fn own_name(&self) -> &str {
                self.name()
            }

            fn implementation(&self) -> &dyn Any {
                &**self.inner()
            }

            fn all_built_in() -> &'static HashMap<String, Arc<Self>> {
                static ALL: LazyLock<HashMap<String, Arc<$kind>>> = LazyLock::new(|| {
                    let mut all = HashMap::default();
                    for function in SessionStateDefaults::$defaults() {
                        let names =
                            function.aliases().iter().cloned().chain([function.name().to_owned()]);
                        all.extend(names.map(|name| (name, function.clone())));
                    }
                    all
                });
                &ALL
            }
        }
    };
}

function!(ScalarUDF, default_scalar_functions);
function!(AggregateUDF, default_aggregate_functions);
function!(WindowUDF, default_window_functions);

/// The function that a rule means by a name, among those `registered` in a session.
pub fn named<'f, F: Function>(
    registered: &'f std::collections::HashMap<String, Arc<F>>,
    name: &str,
) -> Option<&'f Arc<F>> {
    if let Some(own) = name.strip_prefix(USER_PREFIX) {
        return registered.get(own);
    }
    // The session's copy of a built-in function has its settings, such as the time zone.
    let found = registered.get(name);
    found.filter(|it| it.is_built_in()).or(F::all_built_in().get(name)).or(found)
}
