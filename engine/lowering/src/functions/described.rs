//! A function that is told the metadata and nullability of its arguments, which a plan's types lack.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Described {
    function: Arc<ScalarUDF>,
    /// As the binder knows them, with the types that the function takes.
    args: Vec<FieldRef>,
    result: FieldRef,
    signature: Signature,
}

impl Described {
    pub fn new(function: Arc<ScalarUDF>, args: Vec<FieldRef>, result: FieldRef) -> Self {
        let signature = Signature::user_defined(function.signature().volatility);
        Self { function, args, result, signature }
    }
}

impl ScalarUDFImpl for Described {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, _: &[DataType]) -> Result<Vec<DataType>> {
        Ok(self.args.iter().map(|arg| arg.data_type().clone()).collect())
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.data_type().clone())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(self.result.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arg_fields = self.args.clone();
        let return_field = self.result.clone();
        self.function.invoke_with_args(ScalarFunctionArgs { arg_fields, return_field, ..call })
    }
}
