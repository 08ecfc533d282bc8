//! SQL functions that DataFusion lacks, or has with another meaning than PostgreSQL's.

mod format;
mod interval;
mod json;
mod list;
mod number;
mod number_picture;
mod pattern;
mod picture;
mod text;
mod time;
mod window;
mod zone;

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, plan_datafusion_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use foldhash::HashMap;

pub use self::interval::INTERVAL;
pub use self::number::average_type;
pub use self::number_picture::places_of;
pub use self::pattern::standard_regex;
pub use self::picture::strftime_of;
pub use self::time::{MICROSECONDS, is_iso_date};
pub use self::window::{Excluded, Reframed, Shift};
pub use self::zone::zone_named;

/// The types that a function takes in place of some given ones, and the type of its result.
type Types = Option<(Vec<DataType>, DataType)>;

/// A scalar function over whole arrays.
#[derive(Debug)]
pub struct Kernel {
    /// Its name with its parameters, as the manual shows them.
    pub signature: &'static str,
    /// What it gives. It is empty for a function that only syntax stands for.
    pub meaning: &'static str,
    /// Whether a NULL argument makes the result NULL.
    pub strict: bool,
    /// Whether some arguments make it fail.
    pub can_fail: bool,
    types: fn(&[DataType]) -> Types,
    /// It is given the type of its result.
    run: fn(&[ArrayRef], &DataType) -> Result<ArrayRef>,
}

impl Kernel {
    /// One that is strict and can fail.
    const fn new(
        signature: &'static str,
        meaning: &'static str,
        types: fn(&[DataType]) -> Types,
        run: fn(&[ArrayRef], &DataType) -> Result<ArrayRef>,
    ) -> Self {
        Self { signature, meaning, strict: true, can_fail: true, types, run }
    }

    const fn total(self) -> Self {
        Self { can_fail: false, ..self }
    }

    const fn lenient(self) -> Self {
        Self { strict: false, ..self }
    }

    /// The kernel behind a function, if it is one.
    pub fn of(function: &ScalarUDF) -> Option<&'static Self> {
        function.inner().downcast_ref::<Registered>().map(|it| it.0)
    }

    fn name(&self) -> &'static str {
        self.signature.split_once('(').map_or(self.signature, |(name, _)| name)
    }
}

/// The types of a function that has only one form.
fn exactly(given: &[DataType], params: &[DataType], result: DataType) -> Types {
    // Arrow would cast a list to its text.
    let is_flat = !given.iter().any(DataType::is_nested);
    (is_flat && given.len() == params.len()).then(|| (params.to_vec(), result))
}

/// Every kernel, under the heading that the manual lists it under.
pub const TOPICS: [(&str, &[Kernel]); 10] = [
    ("Dates and times", &time::KERNELS),
    ("Dates and times", &interval::KERNELS),
    ("Dates and times", &picture::KERNELS),
    ("Text", &format::KERNELS),
    ("Text", &pattern::KERNELS),
    ("Text", &text::KERNELS),
    ("Numbers", &number::KERNELS),
    ("Numbers", &number_picture::KERNELS),
    ("Lists, structs and maps", &list::KERNELS),
    ("JSON", &json::KERNELS),
];

/// Every kernel as a function, by its name.
pub fn all() -> &'static HashMap<&'static str, Arc<ScalarUDF>> {
    static ALL: LazyLock<HashMap<&'static str, Arc<ScalarUDF>>> = LazyLock::new(|| {
        let kernels = TOPICS.iter().flat_map(|(_, kernels)| *kernels);
        kernels.map(|kernel| (kernel.name(), Arc::new(Registered(kernel).into()))).collect()
    });
    &ALL
}

#[derive(Debug)]
struct Registered(&'static Kernel);

impl PartialEq for Registered {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Registered {}

impl std::hash::Hash for Registered {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl Registered {
    fn types(&self, given: &[DataType]) -> Result<(Vec<DataType>, DataType)> {
        (self.0.types)(given).ok_or_else(|| plan_datafusion_err!("it is {}", self.0.signature))
    }
}

impl ScalarUDFImpl for Registered {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        static ANY: LazyLock<Signature> =
            LazyLock::new(|| Signature::user_defined(Volatility::Immutable));
        &ANY
    }

    fn is_strict(&self) -> bool {
        self.0.strict
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        self.types(given).map(|(params, _)| params)
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        self.types(given).map(|(_, result)| result)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values =
            (self.0.run)(&ColumnarValue::values_to_arrays(&call.args)?, call.return_type())?;
        if call.args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_))) {
            return ScalarValue::try_from_array(&values, 0).map(ColumnarValue::Scalar);
        }
        Ok(ColumnarValue::Array(values))
    }
}
