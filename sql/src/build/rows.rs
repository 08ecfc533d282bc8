//! A relation that is being built, to which expressions add columns.

use foldhash::{HashMap, HashSet};
use weir_plan::{
    Agg, Aggregate, And, Case, Col, Cols, Compare, Comparison, Cx, Def, Expr, Filter, Func, Key,
    Limit, Project, Rel, Step, Value, Values, When, Window,
};

/// An operand of more nodes than this is computed into a column before it is repeated.
const REPEATABLE_SIZE: u32 = 64;
/// A longer name than this would make plans hard to read.
const LONGEST_NAME: usize = 30;

/// A relation that is being built.
#[derive(Clone)]
pub struct Rows<'a> {
    /// The plan, without the columns that are still to be added.
    pub rel: Rel<'a>,
    /// The order of its rows, where an ORDER BY below gave one.
    pub order: &'a [Key],
    /// What must hold for a row to reach the expression being built, within a CASE or COALESCE.
    pub guards: Vec<Expr<'a>>,
    /// Whether the expression being built is a lambda's body, no part of which can be a column.
    pub in_lambda: bool,
    pending: Pending<'a>,
}

/// Columns still to be added, so that many make one projection.
#[derive(Clone, Default)]
struct Pending<'a> {
    defs: Vec<Def<'a>>,
    by_expr: HashMap<Expr<'a>, Col>,
    cols: HashSet<Col>,
}

/// A call without arguments, such as `row_number()`, in a new column.
pub fn window_call<'a>(cx: &Cx<'a>, func: Func<'a>) -> Agg<'a> {
    let col = cx.column(func.name(), func.0.result);
    Agg { col, func, args: &[], distinct: false, order: &[], filter: None }
}

impl<'a> Rows<'a> {
    /// The rows of a plan, in no order.
    pub fn new(rel: Rel<'a>) -> Self {
        Self { rel, order: &[], guards: Vec::new(), in_lambda: false, pending: Pending::default() }
    }

    /// One row and no columns, for expressions that stand alone.
    pub fn unit(cx: &Cx<'a>) -> Self {
        Self::new(cx.rel(Values { cols: &[], rows: &[&[]] }))
    }

    /// The plan so far.
    pub fn plan(&mut self, cx: &Cx<'a>) -> Rel<'a> {
        if !self.pending.defs.is_empty() {
            let defs = cx.list(&std::mem::take(&mut self.pending).defs);
            self.rel = cx.rel(Project { defs, input: self.rel });
        }
        self.rel
    }

    /// Whether the rows have a column, rather than an enclosing query.
    pub fn has(&self, col: Col) -> bool {
        self.rel.cols().contains(col) || self.pending.cols.contains(&col)
    }

    fn define(&mut self, cx: &Cx<'a>, expr: Expr<'a>, name: &str) -> Col {
        if let Some(col) = self.pending.by_expr.get(&expr) {
            return *col;
        }
        if !self.pending.defs.is_empty()
            && expr.cols().iter().any(|col| self.pending.cols.contains(&col))
        {
            self.plan(cx);
        }
        let is_short = name.len() <= LONGEST_NAME && !name.contains([' ', '(']);
        let col = cx.computed_column(if is_short { name } else { "expr" }, expr);
        self.pending.defs.push(Def { col, expr });
        self.pending.by_expr.insert(expr, col);
        self.pending.cols.insert(col);
        col
    }

    /// A column that holds an expression.
    pub fn column(&mut self, cx: &Cx<'a>, expr: Expr<'a>, name: &str) -> Col {
        expr.as_column().unwrap_or_else(|| self.define(cx, expr, name))
    }

    /// The same, but never a column of an enclosing query, which an outer join could not pad.
    pub fn own_column(&mut self, cx: &Cx<'a>, expr: Expr<'a>, name: &str) -> Col {
        match expr.as_column() {
            Some(col) if self.has(col) => col,
            Some(col) => self.define(cx, expr, cx.column_name(col)),
            None => self.define(cx, expr, name),
        }
    }

    /// The expression in a form that can be repeated without being evaluated again.
    pub fn once(&mut self, cx: &Cx<'a>, expr: Expr<'a>) -> Expr<'a> {
        if self.in_lambda || !expr.volatile() && expr.size() <= REPEATABLE_SIZE {
            return expr;
        }
        self.computed_ahead(cx, expr)
    }

    /// The expression as a column of the plan.
    pub fn computed_ahead(&mut self, cx: &Cx<'a>, expr: Expr<'a>) -> Expr<'a> {
        let col = self.column(cx, self.guarded(cx, expr), "operand");
        self.plan(cx);
        cx.read(col)
    }

    /// If the expression can fail, it is computed only for the rows that pass the guards.
    pub fn guarded(&self, cx: &Cx<'a>, expr: Expr<'a>) -> Expr<'a> {
        if !expr.fallible() || self.guards.is_empty() {
            return expr;
        }
        let test = cx.expr(And { args: cx.list(&self.guards) });
        let whens = cx.list(&[When { test, then: expr }]);
        cx.expr(Case { whens, otherwise: cx.literal(Value::Null, expr.ty()) })
    }

    /// Keeps the rows for which all the predicates hold.
    pub fn filter(&mut self, cx: &Cx<'a>, preds: &[Expr<'a>]) {
        self.rel = cx.rel(Filter { preds: cx.list(preds), input: self.plan(cx) });
    }

    /// OFFSET and LIMIT, in the order of the rows.
    pub fn limit(&mut self, cx: &Cx<'a>, skip: i64, fetch: Option<i64>) {
        if skip > 0 || fetch.is_some() {
            self.rel = cx.rel(Limit { skip, fetch, order: self.order, input: self.plan(cx) });
        }
    }

    /// Groups the rows, which loses their order.
    pub fn aggregate(&mut self, cx: &Cx<'a>, keys: &[Col], aggs: &[Agg<'a>]) {
        let keys = Cols::of(cx, keys);
        let input = self.plan(cx);
        *self = Self::new(cx.rel(Aggregate {
            step: Step::Single,
            keys,
            aggs: cx.list(aggs),
            input,
            by: None,
        }));
    }

    /// Adds calls of window functions.
    pub fn window(
        &mut self,
        cx: &Cx<'a>,
        partition: Cols<'a>,
        order: &'a [Key],
        calls: &[Agg<'a>],
    ) {
        let input = self.plan(cx);
        self.rel =
            cx.rel(Window { partition, order, calls: cx.list(calls), input, batched: false });
    }

    /// Adds `row_number()` or `rank()` over the order of the rows.
    pub fn ranked(&mut self, cx: &Cx<'a>, function: &str, partition: Cols<'a>) -> Col {
        let call = window_call(cx, weir_plan::resolve(cx, cx.text(function), &[]));
        self.window(cx, partition, self.order, &[call]);
        call.col
    }

    /// DISTINCT ON: keeps the first row of each partition.
    pub fn first_of_each(&mut self, cx: &Cx<'a>, partition: Cols<'a>) {
        let number = cx.read(self.ranked(cx, "row_number", partition));
        let one = cx.literal(Value::Int(1), number.ty());
        self.filter(cx, &[cx.expr(Compare { op: Comparison::Eq, a: number, b: one })]);
    }
}
