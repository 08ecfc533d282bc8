//! A small catalog and evaluator, for examples and tests that run without an executor.

use crate::{
    Catalog, ColumnStats, Comparison, Cx, Design, Edge, Evaluator, Expr, ExprOp, Fails, ForeignKey,
    Func, FuncInfo, Merge, PartitionFacts, Point, Table, TableFacts, Type, Value,
};
use std::any::Any;

/// A table that has statistics and no rows.
pub struct SampleTable {
    name: String,
    rows: f64,
    columns: Vec<(String, Type, ColumnStats)>,
    design: Design,
    /// Whether the values of a column without NULLs are sure to be those of its statistics.
    has_ranges: bool,
    provider: Option<Box<dyn Any>>,
}

impl SampleTable {
    /// A table with no columns yet.
    pub fn new(name: &str, rows: u64) -> Self {
        Self {
            name: name.to_owned(),
            rows: rows as f64,
            columns: Vec::new(),
            design: Design::default(),
            has_ranges: true,
            provider: None,
        }
    }

    /// Gives it buckets, partitions or keys.
    pub fn designed(self, design: Design) -> Self {
        Self { design: Design { name: self.name.clone(), ..design }, ..self }
    }

    /// Gives it what [`TableFacts::provider`] returns.
    pub fn provided_by(self, provider: impl Any) -> Self {
        Self { provider: Some(Box::new(provider)), ..self }
    }

    /// Leaves open what values its columns have, apart from the estimates.
    pub fn without_ranges(self) -> Self {
        Self { has_ranges: false, ..self }
    }

    /// Adds a column whose values are spread from 1 to `distinct`. With no NULLs it is `NOT NULL`.
    pub fn column(mut self, name: &str, ty: Type, distinct: u64, null_share: f64) -> Self {
        let distinct = (distinct as f64).min(self.rows);
        let stats = ColumnStats {
            distinct,
            null_share,
            histogram: vec![Point::Number(1.0), Point::Number(distinct)],
        };
        self.columns.push((name.to_owned(), ty, stats));
        self
    }
}

impl TableFacts for SampleTable {
    fn name(&self) -> &str {
        &self.name
    }

    fn column_name(&self, index: usize) -> Option<&str> {
        self.columns.get(index).map(|(name, ..)| name.as_str())
    }

    fn never_null(&self, index: usize) -> bool {
        self.stats(index).null_share == 0.0
    }

    fn dictionary(&self, index: usize) -> Option<&[String]> {
        static WORDS: std::sync::LazyLock<[String; 3]> =
            std::sync::LazyLock::new(|| ["east", "north", "west"].map(String::from));
        (matches!(self.columns[index].1, Type::Text(_))
            && self.has_ranges
            && !self.design.is_plain())
        .then(|| WORDS.as_slice())
    }

    fn range(&self, index: usize) -> Option<(i64, i64)> {
        let (.., stats) = self.columns.get(index)?;
        (self.has_ranges && self.never_null(index)).then_some((1, stats.distinct as i64))
    }

    fn provider(&self) -> Option<&dyn Any> {
        self.provider.as_deref()
    }

    fn design(&self) -> &Design {
        &self.design
    }

    fn rows(&self) -> f64 {
        self.rows
    }

    fn stats(&self, index: usize) -> &ColumnStats {
        &self.columns[index].2
    }
}

/// The columns of each of the fixed tables.
const COLUMNS: usize = 5;

/// Tables in memory.
pub struct SampleCatalog(pub Vec<SampleTable>);

impl Default for SampleCatalog {
    /// The tables of examples: `a`, `b`, `c` and `d`, of 1,000,000, 10,000, 100 and 10 rows. Each
    /// has `k` (all different, never NULL), `x` (1,000 values), `y` (10 values, half NULL), `i` (a
    /// 32-bit integer) and `s` (text). `e`, `f`, `g` and `v` have the same columns, and the designs
    /// that the language reference gives. `t` has `k`, the date `day`, the decimal `price`, the double
    /// `ratio` and the boolean `flag`.
    fn default() -> Self {
        let table = |(name, rows)| {
            SampleTable::new(name, rows)
                .column("k", Type::Int(64), rows, 0.0)
                .column("x", Type::Int(64), 1000, 0.01)
                .column("y", Type::Int(64), 10, 0.5)
                .column("i", Type::Int(32), 100, 0.01)
                .column("s", Type::Text(0), 100, 0.01)
        };
        let partition = |low: Option<i64>, high: Option<i64>| PartitionFacts {
            low: low.map(Edge::Int),
            high: high.map(Edge::Int),
            nulls: low.is_none(),
            bucket_rows: vec![1000; 8],
            runs: 8,
        };
        let by_k = Design {
            sort_key: vec![0],
            bucket_columns: vec![0],
            partitions: vec![partition(None, None)],
            ..Design::default()
        };
        let grouped = Design { group: Some("main".to_owned()), ..by_k.clone() };
        let e = Design {
            partition_column: Some(1),
            partitions: vec![
                partition(None, Some(100)),
                partition(Some(100), Some(200)),
                partition(Some(200), None),
            ],
            foreign_keys: vec![ForeignKey {
                columns: vec![1],
                parent: "f".to_owned(),
                key: vec![0],
            }],
            ..grouped.clone()
        };
        let merges = vec![None, None, Some(Merge::Sum), Some(Merge::Max), Some(Merge::Replace)];
        let designed = [
            table(("e", 1_000_000)).designed(e),
            table(("f", 10_000)).designed(Design { unique_keys: vec![vec![0]], ..grouped }),
            table(("g", 100_000)).designed(Design {
                sort_key: vec![0, 1],
                merges,
                partitions: vec![PartitionFacts { runs: 300, ..partition(None, None) }],
                ..by_k
            }),
        ];
        let plain = [("a", 1_000_000), ("b", 10_000), ("c", 100), ("d", 10), ("v", 10)].map(table);
        let typed = SampleTable::new("t", 10_000)
            .without_ranges()
            .column("k", Type::Int(64), 10_000, 0.0)
            .column("day", Type::Date, 1000, 0.01)
            .column("price", Type::Decimal(10, 2), 1000, 0.01)
            .column("ratio", Type::Float(64), 1000, 0.01)
            .column("flag", Type::Bool, 2, 0.01);
        Self(plain.into_iter().chain(designed).chain([typed]).collect())
    }
}

impl Catalog for SampleCatalog {
    fn table(&self, name: &str) -> Option<(Table<'_>, Vec<Type>)> {
        let table = self.0.iter().find(|table| table.name == name)?;
        Some((Table(table), table.columns.iter().map(|(_, ty, _)| *ty).collect()))
    }

    fn views(&self) -> &[(&str, &str)] {
        match self.table("v").filter(|(_, types)| types.len() == COLUMNS).and(self.table("a")) {
            Some(_) => &[(
                "v",
                "Output [a.y, n] [] (Aggregate Single [a.y] [n := count(), m := max(a.x)] (Scan a))",
            )],
            None => &[],
        }
    }
}

fn holds(op: Comparison, order: std::cmp::Ordering) -> bool {
    match op {
        Comparison::Eq | Comparison::Same => order.is_eq(),
        Comparison::Ne | Comparison::Differs => order.is_ne(),
        Comparison::Lt => order.is_lt(),
        Comparison::Le => order.is_le(),
        Comparison::Gt => order.is_gt(),
        Comparison::Ge => order.is_ge(),
    }
}

/// Accepts any function name, and computes only with integers. `random` is volatile, division and `sum` can
/// fail, `median` does not merge, and `count` is 0 for no rows.
pub struct SampleEvaluator;

impl Evaluator for SampleEvaluator {
    fn runs_on_batches(&self, func: Func) -> bool {
        func.0.mergeable
    }

    fn resolve<'a>(&self, cx: &Cx<'a>, name: &str, args: &[Type]) -> Result<Func<'a>, String> {
        let result = match name {
            "count" => Type::Int(64),
            "like" | "ilike" | "starts_with" => Type::Bool,
            "date_part" => Type::Int(32),
            _ => args.last().copied().unwrap_or(Type::Int(64)),
        };
        let fails = match name {
            "/" | "%" => Fails::ByLastArgument,
            "only_row" => Fails::Sometimes,
            "sum" => Fails::OnOverflow,
            _ => Fails::Never,
        };
        let volatile = name == "random";
        let mergeable = name != "median";
        let strict = name != "only_row";
        let plain = FuncInfo::plain(cx.text(name), cx.list(args), result);
        Ok(Func(cx.store(FuncInfo { strict, volatile, fails, mergeable, ..plain })))
    }

    fn evaluate<'a>(&self, cx: &Cx<'a>, expr: Expr<'a>) -> Option<Expr<'a>> {
        let int = |operand: Expr<'a>| match self.evaluate(cx, operand)?.op() {
            ExprOp::Literal(crate::Literal {
                value: Value::Int(number) | Value::Days(number),
                ..
            }) => Some(*number),
            _ => None,
        };
        let value = match *expr.op() {
            ExprOp::Literal(literal) => literal.value,
            ExprOp::Cast(cast) => match self.evaluate(cx, cast.arg)?.op() {
                ExprOp::Literal(constant) => crate::cast_constant(*constant, cast.to)?.value,
                _ => return None,
            },
            ExprOp::Compare(compare) => {
                Value::Bool(holds(compare.op, int(compare.a)?.cmp(&int(compare.b)?)))
            }
            ExprOp::Call(crate::Call { func, args: &[unit, day] })
                if func.name() == "date_part" && day.ty() == Type::Date =>
            {
                let date = crate::calendar_date(cx, int(day)?)?;
                let parts = [("year", date.year), ("month", date.month), ("day", date.day)];
                Value::Int(parts.into_iter().find(|(name, _)| unit == crate::string(cx, name))?.1)
            }
            ExprOp::Call(crate::Call { func, args: &[a, b] })
                if !matches!(expr.ty(), Type::Decimal(..)) =>
            {
                Value::Int(match func.name() {
                    "+" => int(a)?.checked_add(int(b)?)?,
                    "-" => int(a)?.checked_sub(int(b)?)?,
                    "*" => int(a)?.checked_mul(int(b)?)?,
                    "/" => int(a)?.checked_div(int(b)?)?,
                    "%" => int(a)?.checked_rem(int(b)?)?,
                    _ => return None,
                })
            }
            _ => return None,
        };
        Some(cx.literal(value, expr.ty()))
    }

    fn on_empty<'a>(&self, cx: &Cx<'a>, func: Func<'a>) -> Result<Expr<'a>, String> {
        Ok(cx.literal(
            if func.name() == "count" { Value::Int(0) } else { Value::Null },
            func.0.result,
        ))
    }

    /// It knows `upper(text)`, and comparisons of `text` with a string.
    fn tabulate<'a>(
        &self,
        cx: &Cx<'a>,
        expr: Expr<'a>,
        text: crate::Col,
        words: &[&'a str],
    ) -> Option<&'a [Expr<'a>]> {
        let value = |word: &&str| match *expr.op() {
            ExprOp::Call(call) if call.func.name() == "upper" && call.args == [cx.read(text)] => {
                Some(Value::Str(cx.text(&word.to_uppercase())))
            }
            ExprOp::Compare(compare) if compare.a == cx.read(text) => match compare.b.op() {
                ExprOp::Literal(crate::Literal { value: Value::Str(other), .. }) => {
                    Some(Value::Bool(holds(compare.op, word.cmp(other))))
                }
                _ => None,
            },
            _ => None,
        };
        let values: Vec<_> =
            words.iter().map(value).chain([Some(Value::Null)]).collect::<Option<_>>()?;
        Some(cx.collect(values.into_iter().map(|value| cx.literal(value, expr.ty()))))
    }

    fn bucket(&self, key: &[Expr], buckets: i64) -> Option<i64> {
        match key.first()?.op() {
            ExprOp::Literal(crate::Literal { value: Value::Int(number), .. }) => {
                Some(number.rem_euclid(buckets))
            }
            _ => None,
        }
    }

    fn show(&self, value: Value, ty: Type) -> String {
        crate::constants::text(crate::Literal { value, ty }).unwrap_or_else(|| format!("{value:?}"))
    }
}
