//! What the binder asks about tables, types and functions.

use weir_plan::{Agg, Col, Comparison, Expr, Key, Type};

use crate::build::Rows;
use crate::error::Result;
use crate::statement::{Statement, TableName};

/// Finds tables and views.
pub trait Catalog<'a> {
    /// What a name in FROM means. Each call gives new columns.
    fn table(&self, name: &TableName) -> Result<Found<'a, '_>>;
    /// The rows of a table function for constant arguments. None if there is no such function.
    fn table_function(&self, name: &str, args: &[Expr<'a>]) -> Result<Option<Table<'a>>>;
    /// The rows that an UPDATE or DELETE may change. The last column numbers them.
    fn changed_table(&self) -> Result<Table<'a>>;
    /// The default of a column of the table that is written, if it has one that is not SQL text.
    fn default_value(&self, rows: &mut Rows<'a>, column: usize) -> Result<Option<Expr<'a>>>;
}

/// What a name in FROM means.
pub enum Found<'a, 's> {
    /// Rows to read.
    Table(Table<'a>),
    /// The rows of a view that something else has bound.
    Planned(Table<'a>),
    /// A query that is yet to be bound, and the names that it gives its first columns.
    View(&'s Statement, &'s [String]),
}

/// Rows with named columns.
pub struct Table<'a> {
    /// The plan.
    pub rows: Rows<'a>,
    /// Each column with its name.
    pub columns: Vec<(&'a str, Col)>,
    /// Sets of columns that are never NULL and determine all the others.
    pub keys: Vec<Vec<Col>>,
}

/// A type as SQL writes it.
#[allow(missing_docs, reason = "each is the SQL type of its name")]
pub enum SqlType {
    Text,
    Binary,
    Time,
    Interval,
    Decimal { precision: u64, scale: i64 },
    Timestamp { digits: u64, zoned: bool },
    List { item: Type, length: Option<u64> },
    Struct(Vec<(String, Type)>),
    Map { key: Type, value: Type },
}

/// The family of a type. Types of one family differ only in width or layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the SQL type of its name")]
pub enum Kind {
    Null,
    Boolean,
    Integer,
    Decimal,
    Float,
    Text,
    Binary,
    Date,
    Time,
    Timestamp,
    Interval,
    /// The time between two timestamps, which SQL calls an interval too.
    Elapsed,
    List,
    Struct,
    Map,
    Other,
}

impl Kind {
    /// Its name in the library.
    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::Decimal => "decimal",
            Self::Float => "float",
            Self::Text => "text",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Time => "time",
            Self::Timestamp => "timestamp",
            Self::Interval => "interval",
            Self::Elapsed => "elapsed",
            Self::List => "list",
            Self::Struct => "struct",
            Self::Map => "map",
            Self::Other => "other",
        }
    }
}

/// How a function is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FunctionKind {
    /// For each row.
    Scalar,
    /// For each row, with lambdas among its arguments.
    HigherOrder,
    /// For each group, or with OVER.
    Aggregate,
    /// Only with OVER.
    Window,
}

/// A function that a name can mean.
#[derive(Clone, Copy)]
pub struct Function {
    /// How it is called.
    pub kind: FunctionKind,
    /// Whether a program has registered it. It then hides any function of the library.
    pub is_users: bool,
}

/// A function's name and arguments.
#[derive(Clone, Copy)]
pub struct Call<'a, 'c> {
    /// The name, in lower case unless it was quoted.
    pub name: &'c str,
    /// Whether it means the built-in function even if a program has registered one of that name.
    pub built_in: bool,
    /// Whether it has DataFusion's meaning, where PostgreSQL's differs.
    pub is_stock: bool,
    /// The arguments.
    pub args: &'c [Expr<'a>],
    /// The name of each argument that has one. It is empty if none has.
    pub labels: &'c [Option<String>],
}

/// One key of an ORDER BY.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "as in SQL")]
pub struct SortKey<'a> {
    pub expr: Expr<'a>,
    pub descending: bool,
    pub nulls_first: bool,
}

/// What a call of an aggregate or window function says besides its arguments.
#[derive(Clone, Default)]
pub struct Modifiers<'a> {
    /// `DISTINCT`.
    pub distinct: bool,
    /// `FILTER (WHERE ..)`.
    pub filter: Option<Expr<'a>>,
    /// `ORDER BY` among the arguments, or `WITHIN GROUP`.
    pub order: Vec<SortKey<'a>>,
    /// Whether the order is that of `WITHIN GROUP`. Its key is then the first argument too.
    pub within_group: bool,
    /// True for `IGNORE NULLS`, and false for `RESPECT NULLS`.
    pub ignore_nulls: Option<bool>,
    /// `OVER (..)`.
    pub over: Option<Over<'a>>,
}

/// A window.
#[derive(Clone)]
#[allow(missing_docs, reason = "as in SQL")]
pub struct Over<'a> {
    pub partition: Vec<Expr<'a>>,
    pub order: Vec<SortKey<'a>>,
    pub frame: Option<Frame<'a>>,
    pub exclusion: Option<Exclusion>,
}

/// The rows of a partition that a window function sees.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "as in SQL")]
pub struct Frame<'a> {
    pub units: FrameUnits,
    pub start: FrameBound<'a>,
    pub end: FrameBound<'a>,
}

impl Frame<'_> {
    /// Whether it ends at some distance from the current row's value.
    pub fn measures_values(self) -> bool {
        let has_offset =
            |end| matches!(end, FrameBound::Preceding(Some(_)) | FrameBound::Following(Some(_)));
        self.units == FrameUnits::Range && (has_offset(self.start) || has_offset(self.end))
    }
}

impl<'a> From<Frame<'a>> for weir_plan::Frame<'a> {
    fn from(frame: Frame<'a>) -> Self {
        use weir_plan::{FrameEnd, FrameUnit};
        let end = |bound| match bound {
            FrameBound::CurrentRow => FrameEnd::CurrentRow,
            FrameBound::Preceding(offset) => {
                offset.map_or(FrameEnd::Unbounded, FrameEnd::Preceding)
            }
            FrameBound::Following(offset) => {
                offset.map_or(FrameEnd::Unbounded, FrameEnd::Following)
            }
        };
        let unit = match frame.units {
            FrameUnits::Rows => FrameUnit::Rows,
            FrameUnits::Range => FrameUnit::Range,
            FrameUnits::Groups => FrameUnit::Groups,
        };
        Self { unit, start: end(frame.start), end: end(frame.end) }
    }
}

/// What a frame's offsets count.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "as in SQL")]
pub enum FrameUnits {
    Rows,
    Range,
    Groups,
}

/// One end of a frame. An offset is a constant, and None is UNBOUNDED.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "as in SQL")]
pub enum FrameBound<'a> {
    Preceding(Option<Expr<'a>>),
    CurrentRow,
    Following(Option<Expr<'a>>),
}

/// The rows that `EXCLUDE` takes out of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "as in SQL")]
pub enum Exclusion {
    CurrentRow,
    Group,
    Ties,
}

/// A resolved call of an aggregate or window function.
pub struct Resolved<'a> {
    /// The call.
    pub call: Agg<'a>,
    /// The type that its column must be cast to, if it is computed in another.
    pub cast_to: Option<Type>,
    /// The order of its window.
    pub order: &'a [Key],
}

/// An argument of a higher-order function.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    /// An ordinary one.
    Value(Expr<'a>),
    /// A lambda with this many parameters.
    Lambda(usize),
}

/// Binds the body of the lambda at a position among the arguments, with its parameters as these columns.
pub type LambdaBody<'a, 'f> = &'f mut dyn FnMut(usize, &[Col]) -> Result<Expr<'a>>;

/// One list that an `Unnest` expands.
#[derive(Clone, Copy, PartialEq)]
pub struct Expansion {
    /// The lists.
    pub list: Col,
    /// How many levels of nesting it takes away.
    pub depth: usize,
    /// The column for the items.
    pub item: Col,
}

/// Types and functions. Where a method takes [`Rows`], it may compute operands ahead there.
pub trait Engine<'a> {
    /// The plan's type for one of SQL's.
    fn ty(&self, written: SqlType) -> Result<Type>;
    /// The family of a type.
    fn kind(&self, ty: Type) -> Kind;
    /// The type as SQL writes it.
    fn type_name(&self, ty: Type) -> String;
    /// The type of a list's items.
    fn item_type(&self, list: Type) -> Option<Type>;
    /// The names of a struct's fields.
    fn field_names(&self, record: Type) -> Vec<String>;
    /// A constant of type BYTEA.
    fn bytes(&self, bytes: Vec<u8>) -> Expr<'a>;
    /// The literal that an expression without columns comes to.
    fn constant(&self, expr: Expr<'a>) -> Result<Expr<'a>>;

    /// CAST, or TRY_CAST if `lenient`.
    fn cast(&self, expr: Expr<'a>, to: Type, lenient: bool) -> Result<Expr<'a>>;
    /// The type of a column of a set operation that has values of both types.
    fn union_type(&self, a: Type, b: Type) -> Result<Type>;
    /// Values of which any may be the result, as those of a CASE, cast to one type.
    fn unify(&self, values: &[Expr<'a>]) -> Result<&'a [Expr<'a>]>;
    /// Values that are to be compared with each other, cast to one type.
    fn comparable(&self, values: &[Expr<'a>]) -> Result<&'a [Expr<'a>]>;
    /// A comparison.
    fn compare(&self, op: Comparison, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>>;
    /// The value in a form in which equal values are grouped together.
    fn grouping_key(&self, value: Expr<'a>) -> Expr<'a>;
    /// A value that sorts as this one should.
    fn sort_key(&self, value: Expr<'a>) -> Result<Expr<'a>>;
    /// An infix operator other than a comparison, by its symbol.
    fn operator(&self, symbol: &str, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>>;
    /// An infix operator or a comparison with DataFusion's meaning, where PostgreSQL's differs.
    fn stock_operator(&self, symbol: &str, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>>;
    /// Unary minus.
    fn negative(&self, value: Expr<'a>) -> Result<Expr<'a>>;
    /// LIKE or ILIKE, with `\` as the pattern's escape.
    fn like(&self, text: Expr<'a>, pattern: Expr<'a>, ignores_case: bool) -> Result<Expr<'a>>;

    /// The function of a name.
    fn function(&self, name: &str) -> Option<Function>;
    /// The names of all functions, for suggestions.
    fn function_names(&self) -> Vec<String>;
    /// A call of a scalar function.
    fn scalar(&self, rows: &mut Rows<'a>, call: Call<'a, '_>) -> Result<Expr<'a>>;
    /// A call of a higher-order function.
    fn higher_order(
        &self,
        name: &str,
        args: &[Argument<'a>],
        body: LambdaBody<'a, '_>,
    ) -> Result<Expr<'a>>;
    /// A call of an aggregate, or of a window function if it has `over`.
    fn aggregate(
        &self,
        rows: &mut Rows<'a>,
        call: Call<'a, '_>,
        modifiers: &Modifiers<'a>,
    ) -> Result<Resolved<'a>>;
    /// Expands lists side by side. With `keeps_empty`, a row without items stays, with NULLs.
    fn unnest(&self, rows: &mut Rows<'a>, lists: &[Expansion], keeps_empty: bool);
}
