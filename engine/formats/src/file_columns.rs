//! `input_file_name()` and `file_row_index()`. Only a scan of files can compute them, so a table gets
//! them as further columns.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, SchemaBuilder, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, Result, plan_datafusion_err};
use datafusion::functions::core::file_row_index::FileRowIndexFunc;
use datafusion::functions::core::input_file_name::InputFileNameFunc;
use datafusion::logical_expr as df;
use datafusion::logical_expr::{ScalarUDF, TableType};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::projection::ProjectionExec;
use weir_kernels::operator::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileColumn {
    Name,
    RowIndex,
}

impl FileColumn {
    /// The one that a function stands for.
    pub fn of(function: &ScalarUDF) -> Option<Self> {
        let name = function.inner().is::<InputFileNameFunc>().then_some(Self::Name);
        name.or(function.inner().is::<FileRowIndexFunc>().then_some(Self::RowIndex))
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Name, Self::RowIndex].into_iter().find(|column| column.name() == name)
    }

    /// The name of the column, which no other can have without quotes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Name => "input_file_name()",
            Self::RowIndex => "file_row_index()",
        }
    }

    pub fn data_type(self) -> DataType {
        match self {
            Self::Name => DataType::Utf8,
            Self::RowIndex => DataType::Int64,
        }
    }

    pub fn function(self) -> ScalarUDF {
        match self {
            Self::Name => InputFileNameFunc::new().into(),
            Self::RowIndex => FileRowIndexFunc::new().into(),
        }
    }

    fn call(self, session: &dyn Session) -> Result<PhysicalExprRef> {
        session.create_physical_expr(self.function().call(Vec::new()), &DFSchema::empty())
    }
}

/// A table of files, with some such columns after its own.
#[derive(Debug)]
pub struct WithFileColumns {
    table: Arc<dyn TableProvider>,
    added: Vec<FileColumn>,
    schema: SchemaRef,
}

impl WithFileColumns {
    pub fn new(table: Arc<dyn TableProvider>, added: &[FileColumn]) -> Self {
        let mut schema = SchemaBuilder::from(&*table.schema());
        schema
            .extend(added.iter().map(|column| Field::new(column.name(), column.data_type(), true)));
        Self { table, added: added.to_vec(), schema: Arc::new(schema.finish()) }
    }
}

#[async_trait]
impl TableProvider for WithFileColumns {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[df::Expr],
        limit: Option<usize>,
    ) -> Result<Plan> {
        let scan = self.table.scan(session, None, &[], limit).await?;
        let wanted =
            projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        if scan.is::<EmptyExec>() {
            return Ok(Arc::new(EmptyExec::new(Arc::new(self.schema.project(&wanted)?))));
        }
        let column = |at: usize| {
            let name = self.schema.field(at).name();
            let value = match at.checked_sub(scan.schema().fields().len()) {
                Some(added) => self.added[added].call(session)?,
                None => Arc::new(Column::new(name, at)),
            };
            Ok((value, name.clone()))
        };
        let columns = wanted.into_iter().map(column).collect::<Result<Vec<_>>>()?;
        let within =
            scan.try_swapping_with_projection(&ProjectionExec::try_new(columns, scan.clone())?)?;
        within.ok_or_else(|| plan_datafusion_err!("this table's scan cannot tell of its files"))
    }
}
