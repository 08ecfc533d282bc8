//! A small catalog and evaluator, for examples and tests that run without an executor.

use crate::{
    Catalog, ColumnStats, Comparison, Cx, Evaluator, Expr, ExprOp, Fails, Func, FuncInfo, Point,
    Table, TableFacts, Type, Value,
};

/// A table that has statistics and no rows.
pub struct SampleTable {
    name: String,
    rows: f64,
    columns: Vec<(String, Type, ColumnStats)>,
}

impl SampleTable {
    /// A table with no columns yet.
    pub fn new(name: &str, rows: u64) -> Self {
        Self { name: name.to_owned(), rows: rows as f64, columns: Vec::new() }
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

    fn rows(&self) -> f64 {
        self.rows
    }

    fn stats(&self, index: usize) -> &ColumnStats {
        &self.columns[index].2
    }
}

/// Tables in memory.
pub struct SampleCatalog(pub Vec<SampleTable>);

impl Default for SampleCatalog {
    /// The tables of examples: `a`, `b`, `c` and `d`, of 1,000,000, 10,000, 100 and 10 rows. Each
    /// has `k` (all different, never NULL), `x` (1,000 values), `y` (10 values, half NULL), `i` (a
    /// 32-bit integer) and `s` (text).
    fn default() -> Self {
        let table = |(name, rows)| {
            SampleTable::new(name, rows)
                .column("k", Type::Int(64), rows, 0.0)
                .column("x", Type::Int(64), 1000, 0.01)
                .column("y", Type::Int(64), 10, 0.5)
                .column("i", Type::Int(32), 100, 0.01)
                .column("s", Type::Text(0), 100, 0.01)
        };
        Self([("a", 1_000_000), ("b", 10_000), ("c", 100), ("d", 10)].map(table).into())
    }
}

impl Catalog for SampleCatalog {
    fn table(&self, name: &str) -> Option<(Table<'_>, Vec<Type>)> {
        let table = self.0.iter().find(|table| table.name == name)?;
        Some((Table(table), table.columns.iter().map(|(_, ty, _)| *ty).collect()))
    }
}

/// Accepts any function name, and computes only with integers. `random` is volatile, division can
/// fail, `median` does not merge, and `count` is 0 for no rows.
pub struct SampleEvaluator;

impl Evaluator for SampleEvaluator {
    fn resolve<'a>(&self, cx: &Cx<'a>, name: &str, args: &[Type]) -> Result<Func<'a>, String> {
        let result = match name {
            "count" => Type::Int(64),
            "like" | "starts_with" => Type::Bool,
            _ => args.last().copied().unwrap_or(Type::Int(64)),
        };
        let fails = match name {
            "/" | "%" => Fails::ByLastArgument,
            "only_row" => Fails::Sometimes,
            _ => Fails::Never,
        };
        let (volatile, mergeable, strict) =
            (name == "random", name != "median", name != "only_row");
        let (name, params) = (cx.text(name), cx.list(args));
        Ok(Func(cx.store(FuncInfo {
            name,
            handle: 0,
            params,
            result,
            strict,
            volatile,
            fails,
            mergeable,
        })))
    }

    fn evaluate<'a>(&self, cx: &Cx<'a>, expr: Expr<'a>) -> Option<Expr<'a>> {
        let int = |operand: Expr<'a>| match self.evaluate(cx, operand)?.op() {
            ExprOp::Literal(crate::Literal { value: Value::Int(number), .. }) => Some(*number),
            _ => None,
        };
        let value = match *expr.op() {
            ExprOp::Literal(literal) => literal.value,
            ExprOp::Cast(cast) => Value::Int(
                int(cast.arg).filter(|&n| cast.to != Type::Int(32) || i32::try_from(n).is_ok())?,
            ),
            ExprOp::Compare(compare) => {
                let order = int(compare.a)?.cmp(&int(compare.b)?);
                Value::Bool(match compare.op {
                    Comparison::Eq | Comparison::Same => order.is_eq(),
                    Comparison::Ne | Comparison::Differs => order.is_ne(),
                    Comparison::Lt => order.is_lt(),
                    Comparison::Le => order.is_le(),
                    Comparison::Gt => order.is_gt(),
                    Comparison::Ge => order.is_ge(),
                })
            }
            ExprOp::Call(crate::Call { func, args: &[a, b] }) => Value::Int(match func.name() {
                "+" => int(a)?.checked_add(int(b)?)?,
                "-" => int(a)?.checked_sub(int(b)?)?,
                "*" => int(a)?.checked_mul(int(b)?)?,
                "/" => int(a)?.checked_div(int(b)?)?,
                _ => return None,
            }),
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

    fn show(&self, value: Value, _: Type) -> String {
        format!("{value:?}")
    }
}
