//! The binder's questions about types and functions.

use std::cell::{Ref, RefCell};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::{NullHandling, Result, ScalarValue, UnnestOptions};
use datafusion::logical_expr as df;
use datafusion::logical_expr::{LogicalPlan, TableSource};
use foldhash::HashMap;
use weir_kernels::builtin::Function as _;
use weir_plan::{Arena, Col, Comparison, Cx, Expr, Settings, Type, Unnest};
use weir_sql::build::Rows;
use weir_sql::sqlparser::ast;
use weir_sql::{
    Argument, Body, Call, Engine, Expansion, Function, FunctionKind, Kind, LambdaBody, Modifiers,
    Options, Resolved, SqlType, Statement,
};

use super::error::{binding_error, planning_error};
use super::query::SqlQuery;
use super::types;
use crate::functions::{self, Callable, Functions};
use crate::import::{Importer, Tables};

/// Functions that are built here from others, and so have no implementation to look up.
pub(super) const COMPOSED: [&str; 4] = ["typeof", "timezone", "make_interval", "to_number"];

/// A call of a table function.
#[derive(Clone)]
pub(super) struct TableCall {
    pub name: String,
    pub args: Vec<ScalarValue>,
    pub source: Arc<dyn TableSource>,
}

/// What binding finds that a statement depends on.
#[derive(Clone, Default)]
pub(super) struct Notes {
    pub tables: Vec<TableCall>,
    /// Those of the table functions that give views.
    pub plans: Vec<LogicalPlan>,
    /// A call without arguments of each function that a program has registered, or whose value may change.
    pub calls: Vec<df::Expr>,
}

pub(super) struct SqlEngine<'a, 'c> {
    pub cx: &'c Cx<'a>,
    pub functions: &'c Functions<'c>,
    pub query: &'c SqlQuery,
    /// It has DataFusion's meaning of each operation, on which this builds.
    pub importer: RefCell<Importer<'a, 'c>>,
    pub notes: RefCell<Notes>,
    /// The columns of each scan, and their fields.
    pub scanned: RefCell<Vec<(&'a [Col], SchemaRef)>>,
    /// The calls whose results have metadata.
    pub described: RefCell<HashMap<Expr<'a>, FieldRef>>,
}

/// Arrow's type for one that SQL writes.
pub fn sql_type(
    session: &dyn Session,
    written: &ast::DataType,
    options: &Options,
) -> Result<DataType> {
    let arena = Arena::default();
    let functions = Functions::new(session)?;
    let settings = Settings::default();
    let cx = Cx::new(&arena, &functions, &settings);
    let nothing = Body::Insert { columns: Vec::new(), by_name: false, source: None };
    let statement = Statement::new(nothing, Default::default(), options).map_err(planning_error)?;
    let query = SqlQuery::new(Arc::new(statement), options.clone());
    let ty = weir_sql::bind_type(
        written,
        &SqlEngine::new(&cx, &functions, &|_| None, &query, query.started),
        options,
    );
    Ok(functions.data_type(ty.map_err(planning_error)?))
}

impl<'a, 'c> SqlEngine<'a, 'c> {
    pub fn new(
        cx: &'c Cx<'a>,
        functions: &'c Functions<'c>,
        tables: Tables<'a, 'c>,
        query: &'c SqlQuery,
        started: chrono::DateTime<chrono::Utc>,
    ) -> Self {
        let importer = RefCell::new(Importer::new(cx, functions, tables, started));
        Self {
            cx,
            functions,
            query,
            importer,
            notes: RefCell::default(),
            scanned: RefCell::default(),
            described: RefCell::default(),
        }
    }

    /// Operations as DataFusion means them.
    pub fn stock(&self) -> Ref<'_, Importer<'a, 'c>> {
        self.importer.borrow()
    }

    pub fn data_type(&self, expr: Expr) -> DataType {
        self.functions.data_type(expr.ty())
    }

    pub fn kind_of(&self, expr: Expr) -> Kind {
        self.kind(expr.ty())
    }

    /// A call of a built-in function that needs nothing computed ahead. A constant one is folded.
    pub fn built_in(&self, name: &str, args: &[Expr<'a>]) -> Result<Expr<'a>> {
        let types: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
        let call = self.stock().call(self.functions.by_name(self.cx, name, &types, &[])?, args)?;
        Ok(self.folded(call))
    }

    /// The value of an expression that reads no column, unless computing it fails.
    pub fn folded(&self, expr: Expr<'a>) -> Expr<'a> {
        let is_constant = expr.cols().is_empty() && !expr.volatile();
        is_constant
            .then(|| weir_plan::Evaluator::evaluate(self.functions, self.cx, expr))
            .flatten()
            .unwrap_or(expr)
    }

    pub fn note_call(&self, call: df::Expr) {
        let calls = &mut self.notes.borrow_mut().calls;
        if !calls.contains(&call) {
            calls.push(call);
        }
    }
}

impl<'a> Engine<'a> for SqlEngine<'a, '_> {
    fn ty(&self, written: SqlType) -> weir_sql::Result<Type> {
        types::arrow_type(written, self.functions)
            .map(|it| self.functions.ty(&it))
            .map_err(binding_error)
    }

    fn kind(&self, ty: Type) -> Kind {
        match ty {
            Type::Int(_) | Type::UInt(_) => Kind::Integer,
            Type::Text(_) => Kind::Text,
            Type::Decimal(..) => Kind::Decimal,
            Type::Timestamp(_) => Kind::Timestamp,
            _ => types::kind(&self.functions.data_type(ty)),
        }
    }

    fn type_name(&self, ty: Type) -> String {
        types::name(&self.functions.data_type(ty))
    }

    fn item_type(&self, list: Type) -> Option<Type> {
        types::item_of(&self.functions.data_type(list))
            .map(|item| self.functions.ty(item.data_type()))
    }

    fn field_names(&self, record: Type) -> Vec<String> {
        match self.functions.data_type(record) {
            DataType::Struct(fields) => fields.iter().map(|field| field.name().clone()).collect(),
            DataType::Dictionary(_, values) => self.field_names(self.functions.ty(&values)),
            _ => Vec::new(),
        }
    }

    fn bytes(&self, bytes: Vec<u8>) -> Expr<'a> {
        self.functions.literal(self.cx, &ScalarValue::Binary(Some(bytes)))
    }

    fn constant(&self, expr: Expr<'a>) -> weir_sql::Result<Expr<'a>> {
        self.functions
            .constant(self.cx, expr)
            .map(|value| self.functions.literal(self.cx, &value))
            .map_err(binding_error)
    }

    fn cast(&self, expr: Expr<'a>, to: Type, lenient: bool) -> weir_sql::Result<Expr<'a>> {
        self.converted(expr, to, lenient).map_err(binding_error)
    }

    fn union_type(&self, a: Type, b: Type) -> weir_sql::Result<Type> {
        self.union_of(a, b).map_err(binding_error)
    }

    fn unify(&self, values: &[Expr<'a>]) -> weir_sql::Result<&'a [Expr<'a>]> {
        self.unified(values).map_err(binding_error)
    }

    fn comparable(&self, values: &[Expr<'a>]) -> weir_sql::Result<&'a [Expr<'a>]> {
        self.made_comparable(values).map_err(binding_error)
    }

    fn compare(&self, op: Comparison, a: Expr<'a>, b: Expr<'a>) -> weir_sql::Result<Expr<'a>> {
        self.compared(op, a, b).map_err(binding_error)
    }

    fn grouping_key(&self, value: Expr<'a>) -> Expr<'a> {
        self.stock().one_zero_within(value)
    }

    fn sort_key(&self, value: Expr<'a>) -> weir_sql::Result<Expr<'a>> {
        self.by_length(value).and_then(|key| self.stock().one_zero(key)).map_err(binding_error)
    }

    fn operator(&self, symbol: &str, a: Expr<'a>, b: Expr<'a>) -> weir_sql::Result<Expr<'a>> {
        self.operation(symbol, a, b).map_err(binding_error)
    }

    fn stock_operator(&self, symbol: &str, a: Expr<'a>, b: Expr<'a>) -> weir_sql::Result<Expr<'a>> {
        self.stock_operation(symbol, a, b).map_err(binding_error)
    }

    fn negative(&self, value: Expr<'a>) -> weir_sql::Result<Expr<'a>> {
        match self.kind_of(value) {
            Kind::Null
            | Kind::Integer
            | Kind::Decimal
            | Kind::Float
            | Kind::Timestamp
            | Kind::Interval => self
                .stock()
                .negative(value)
                .map(|negated| self.folded(negated))
                .map_err(binding_error),
            Kind::Elapsed => self.negative(self.cast(value, self.ty(SqlType::Interval)?, false)?),
            _ => weir_sql::refuse!("`-` does not take {}", self.type_name(value.ty())),
        }
    }

    fn like(
        &self,
        text: Expr<'a>,
        pattern: Expr<'a>,
        ignores_case: bool,
    ) -> weir_sql::Result<Expr<'a>> {
        self.stock().like_pattern(text, pattern, ignores_case).map_err(binding_error)
    }

    fn function(&self, name: &str) -> Option<Function> {
        let session = self.functions.session;
        let (kind, is_users) = if let Some(udf) = session.scalar_functions().get(name) {
            (FunctionKind::Scalar, !udf.is_built_in())
        } else if let Some(udf) = session.aggregate_functions().get(name) {
            (FunctionKind::Aggregate, !udf.is_built_in())
        } else if let Some(udf) = session.window_functions().get(name) {
            (FunctionKind::Window, !udf.is_built_in())
        } else if session.higher_order_functions().contains_key(name) {
            (FunctionKind::HigherOrder, true)
        } else if functions::all().contains_key(name) || COMPOSED.contains(&name) {
            (FunctionKind::Scalar, false)
        } else {
            return None;
        };
        Some(Function { kind, is_users })
    }

    fn function_names(&self) -> Vec<String> {
        let session = self.functions.session;
        let scalar = session
            .scalar_functions()
            .keys()
            .chain(session.higher_order_functions().keys())
            .chain(functions::all().keys());
        scalar
            .chain(session.aggregate_functions().keys())
            .chain(session.window_functions().keys())
            .cloned()
            .collect()
    }

    fn scalar(&self, rows: &mut Rows<'a>, call: Call<'a, '_>) -> weir_sql::Result<Expr<'a>> {
        self.scalar_call(rows, call).map_err(|error| self.call_error(call, error))
    }

    fn higher_order(
        &self,
        name: &str,
        args: &[Argument<'a>],
        body: LambdaBody<'a, '_>,
    ) -> weir_sql::Result<Expr<'a>> {
        self.with_lambdas(name, args, body)
    }

    fn aggregate(
        &self,
        rows: &mut Rows<'a>,
        call: Call<'a, '_>,
        modifiers: &Modifiers<'a>,
    ) -> weir_sql::Result<Resolved<'a>> {
        self.aggregate_call(rows, call, modifiers).map_err(|error| self.call_error(call, error))
    }

    fn unnest(&self, rows: &mut Rows<'a>, lists: &[Expansion], keeps_empty: bool) {
        let cx = self.cx;
        let null_handling =
            if keeps_empty { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
        let depths = lists.iter().map(|it| Some(it.depth)).collect();
        let callable = Callable::Unnest {
            depths,
            options: UnnestOptions { null_handling, recursions: Vec::new() },
        };
        let func = self.functions.func(cx, "unnest", callable, ([], &DataType::Null), |_| {});
        let args = cx.collect(lists.iter().map(|it| it.list));
        rows.rel = cx.rel(Unnest {
            func,
            args,
            cols: cx.collect(lists.iter().map(|it| it.item)),
            input: rows.plan(cx),
        });
    }
}
