//! What a logical plan means: each operator by its definition, a row at a time.

use std::cmp::Ordering;

use fastrand::Rng;
use foldhash::HashMap;
use itertools::Itertools;
use weir_executor::{Bench, Row, Rows};
use weir_plan::{
    Agg, Col, Cols, Compare, Cx, Def, Expr, ExprOp, Frame, FrameEnd, FrameUnit, Grouping, JoinKind,
    Key, Rel, RelOp, Step, Value,
};

const MOST_ROWS: usize = 600;

/// Why a plan has no rows.
#[derive(Clone)]
pub enum Stop {
    /// It fails, or reads a column that it does not have.
    Fails(String),
    /// It has an operator with no definition here, or too many rows.
    Beyond,
}

type Outcome<T> = Result<T, Stop>;

/// Its rows have the columns of the enclosing queries too.
pub struct Reference<'a, 'c> {
    pub cx: &'c Cx<'a>,
    pub bench: &'c Bench<'c>,
    /// Decides what SQL leaves open: the order of rows whose keys are equal.
    ties: Rng,
    /// The rows of each CTE, and of each recursion's last round.
    held: HashMap<Col, Vec<Row<'a>>>,
    added: HashMap<Col, Rows<'a>>,
    values: HashMap<Expr<'a>, Option<Expr<'a>>>,
}

fn literal(expr: Expr) -> Value {
    if let ExprOp::Literal(literal) = expr.op() { literal.value } else { Value::Null }
}

fn with<'a>(row: &Row<'a>, more: impl IntoIterator<Item = (Col, Expr<'a>)>) -> Row<'a> {
    let mut row = row.clone();
    row.extend(more);
    row
}

impl<'a, 'c> Reference<'a, 'c> {
    /// The rows of an `Output`, in its order.
    pub fn rows(
        cx: &'c Cx<'a>,
        bench: &'c Bench<'c>,
        plan: Rel<'a>,
        seed: u64,
    ) -> Outcome<Rows<'a>> {
        let RelOp::Output(output) = plan.op() else { return Err(Stop::Beyond) };
        let (held, added, values) = Default::default();
        let mut this = Self { cx, bench, ties: Rng::with_seed(seed), held, added, values };
        let rows = this.rel(output.input, &Row::default())?;
        let rows = this.sorted(rows, output.order)?;
        rows.iter().map(|row| this.pick(row, output.cols.iter().copied())).collect()
    }

    fn get(&self, row: &Row<'a>, col: Col) -> Outcome<Expr<'a>> {
        let missing = || Stop::Fails(format!("`{}` is not given", self.cx.column_name(col)));
        row.get(&col).copied().ok_or_else(missing)
    }

    fn pick(&self, row: &Row<'a>, cols: impl Iterator<Item = Col>) -> Outcome<Vec<Expr<'a>>> {
        cols.map(|col| self.get(row, col)).collect()
    }

    fn constant(&self, value: Value<'a>, col: Col) -> (Col, Expr<'a>) {
        (col, self.cx.literal(value, self.cx.column_type(col)))
    }

    fn bound(&self, expr: Expr<'a>, row: &Row<'a>) -> Expr<'a> {
        match expr.as_column() {
            Some(col) => row[&col],
            None => expr.map_inputs(self.cx, |input| self.bound(input, row)),
        }
    }

    pub fn value(&mut self, expr: Expr<'a>, row: &Row<'a>) -> Outcome<Expr<'a>> {
        self.pick(row, expr.cols().iter())?;
        let cx = self.cx;
        let bound = self.bound(expr, row);
        let value = self.values.entry(bound).or_insert_with(|| cx.evaluator.evaluate(cx, bound));
        value.ok_or_else(|| Stop::Fails(format!("`{}` fails", weir_plan::print(cx, bound))))
    }

    /// All are computed, as they have no order.
    fn holds(&mut self, preds: &[Expr<'a>], row: &Row<'a>) -> Outcome<bool> {
        let values: Vec<_> = preds.iter().map(|pred| self.value(*pred, row)).try_collect()?;
        Ok(values.into_iter().all(|value| literal(value) == Value::Bool(true)))
    }

    fn defined(&mut self, defs: &[Def<'a>], row: &Row<'a>) -> Outcome<Vec<(Col, Expr<'a>)>> {
        defs.iter().map(|def| Ok((def.col, self.value(def.expr, row)?))).collect()
    }

    fn compare(keys: &[Key], a: &Row<'a>, b: &Row<'a>) -> Ordering {
        let by = |key: &Key| {
            let nulls = if key.nulls_first { Ordering::Less } else { Ordering::Greater };
            let float = |bits: i64| f64::from_bits(bits as u64);
            let order = match (literal(a[&key.col]), literal(b[&key.col])) {
                (Value::Null, Value::Null) => return Ordering::Equal,
                (Value::Null, _) => return nulls,
                (_, Value::Null) => return nulls.reverse(),
                (a, b) if a.whole().is_some() => a.whole().cmp(&b.whole()),
                (Value::Bool(a), Value::Bool(b)) => a.cmp(&b),
                (Value::Str(a), Value::Str(b)) => a.cmp(b),
                (Value::Float(a), Value::Float(b)) => float(a).total_cmp(&float(b)),
                _ => Ordering::Equal,
            };
            if key.descending { order.reverse() } else { order }
        };
        keys.iter().map(by).fold(Ordering::Equal, Ordering::then)
    }

    pub fn sorted(&mut self, mut rows: Vec<Row<'a>>, keys: &[Key]) -> Outcome<Vec<Row<'a>>> {
        rows.iter().try_for_each(|row| self.pick(row, keys.iter().map(|it| it.col)).map(drop))?;
        self.ties.shuffle(&mut rows);
        rows.sort_by(|a, b| Self::compare(keys, a, b));
        Ok(rows)
    }

    pub fn groups(&self, rows: Vec<Row<'a>>, keys: Cols<'a>) -> Outcome<Vec<Vec<Row<'a>>>> {
        let mut groups: Vec<(Vec<Expr>, Vec<Row>)> = Vec::new();
        for row in rows {
            let key = self.pick(&row, keys.iter())?;
            match groups.iter_mut().find(|group| group.0 == key) {
                Some(group) => group.1.push(row),
                None => groups.push((key, vec![row])),
            }
        }
        Ok(groups.into_iter().map(|group| group.1).collect())
    }

    pub fn call(&mut self, agg: &Agg<'a>, rows: &[Row<'a>]) -> Outcome<(Col, Expr<'a>)> {
        let mut args = Vec::new();
        for row in self.sorted(rows.to_vec(), agg.order)? {
            if self.holds(agg.filter.as_slice(), &row)? {
                let values = agg.args.iter().map(|arg| self.value(*arg, &row)).try_collect()?;
                if !(agg.distinct && args.contains(&values)) {
                    args.push(values);
                }
            }
        }
        let value = self.bench.aggregate(self.cx, agg.func, &args);
        Ok((agg.col, value.map_err(|error| Stop::Fails(error.to_string()))?))
    }

    /// `shown` has what each result has besides its keys and aggregates.
    fn aggregate(
        &mut self,
        rows: Vec<Row<'a>>,
        keys: Cols<'a>,
        aggs: &[Agg<'a>],
        shown: &Row<'a>,
    ) -> Outcome<Vec<Row<'a>>> {
        let groups = if keys.is_empty() { vec![rows] } else { self.groups(rows, keys)? };
        let result = |group: Vec<Row<'a>>| {
            let values: Vec<_> = aggs.iter().map(|agg| self.call(agg, &group)).try_collect()?;
            Ok(with(shown, keys.iter().map(|key| (key, group[0][&key])).chain(values)))
        };
        groups.into_iter().map(result).collect()
    }

    /// The keys that a grouping set leaves out, and its id.
    fn outside(&self, keys: &[Def<'a>], id: Col, set: &Grouping<'a>) -> Vec<(Col, Expr<'a>)> {
        let absent = keys.iter().filter(|key| !set.keys.contains(key.col));
        let absent = absent.map(|key| self.constant(Value::Null, key.col));
        absent.chain([self.constant(Value::Int(set.id), id)]).collect()
    }

    fn extended(
        &mut self,
        input: Rel<'a>,
        defs: &[Def<'a>],
        outer: &Row<'a>,
    ) -> Outcome<Vec<Row<'a>>> {
        self.rel(input, outer)?.iter().map(|row| Ok(with(row, self.defined(defs, row)?))).collect()
    }

    /// The right side is computed anew for each left row, so this is `Apply` too.
    fn join(
        &mut self,
        (kind, on): (JoinKind, &[Expr<'a>]),
        (left, right): (Rel<'a>, Rel<'a>),
        outer: &Row<'a>,
    ) -> Outcome<Vec<Row<'a>>> {
        use JoinKind::*;
        let mirrored = match kind {
            Right => Some(Left),
            RightSemi => Some(Semi),
            RightAnti => Some(Anti),
            RightMark(col) => Some(Mark(col)),
            _ => None,
        };
        if let Some(kind) = mirrored {
            return self.join((kind, on), (right, left), outer);
        }
        let padding = |side: Rel<'a>| {
            side.cols().iter().map(|col| self.constant(Value::Null, col)).collect_vec()
        };
        let no_left = padding(left);
        let no_right = padding(right);
        let mut rows = Vec::new();
        let lefts = self.rel(left, outer)?;
        let fixed =
            right.outer().disjoint(left.cols()).then(|| self.rel(right, outer)).transpose()?;
        let mut unmatched = fixed.iter().flatten().map(Some).collect_vec();
        for row in lefts {
            let rights = fixed.clone().map_or_else(|| self.rel(right, &row), Ok)?;
            let mut matches = Vec::new();
            for (at, other) in rights.into_iter().enumerate() {
                let pair = with(&row, other);
                if self.holds(on, &pair)? {
                    matches.push(pair);
                    unmatched.get_mut(at).map(Option::take);
                }
            }
            match kind {
                Left | Full if matches.is_empty() => rows.push(with(&row, no_right.clone())),
                Semi | Anti => {
                    rows.extend(Some(row).filter(|_| matches.is_empty() == (kind == Anti)))
                }
                Mark(col) => {
                    rows.push(with(&row, [self.constant(Value::Bool(!matches.is_empty()), col)]))
                }
                _ => rows.extend(matches),
            }
        }
        let alone = unmatched.into_iter().flatten().filter(|_| kind == Full);
        rows.extend(alone.map(|row| with(row, no_left.clone())));
        Ok(rows)
    }

    /// The rows of a sorted partition that a frame holds for the one at a position.
    fn framed<'r>(
        frame: Frame,
        order: &[Key],
        rows: &'r [Row<'a>],
        at: usize,
    ) -> Outcome<&'r [Row<'a>]> {
        // Each row's place in the frame's unit. Without offsets, RANGE counts as GROUPS does.
        let steps = rows.windows(2).map(|pair| {
            frame.unit == FrameUnit::Rows || Self::compare(order, &pair[0], &pair[1]).is_ne()
        });
        let places = [false].into_iter().chain(steps).scan(0, |place: &mut i64, step| {
            *place += i64::from(step);
            Some(*place)
        });
        let places = places.collect_vec();
        let count = |offset| {
            literal(offset).whole().filter(|_| frame.unit != FrameUnit::Range).ok_or(Stop::Beyond)
        };
        let place = |end, unbounded| match end {
            FrameEnd::Unbounded => Ok(unbounded),
            FrameEnd::CurrentRow => Ok(places[at]),
            FrameEnd::Preceding(offset) => count(offset).map(|it| places[at].saturating_sub(it)),
            FrameEnd::Following(offset) => count(offset).map(|it| places[at].saturating_add(it)),
        };
        let (first, last) = (place(frame.start, i64::MIN)?, place(frame.end, i64::MAX)?);
        let span =
            places.partition_point(|it| *it < first)..places.partition_point(|it| *it <= last);
        Ok(rows.get(span).unwrap_or_default())
    }

    fn window(&mut self, it: weir_plan::Window<'a>, outer: &Row<'a>) -> Outcome<Vec<Row<'a>>> {
        let input = self.rel(it.input, outer)?;
        let mut rows = Vec::new();
        for group in self.groups(input, it.partition)? {
            let group = self.sorted(group, it.order)?;
            for (at, row) in group.iter().enumerate() {
                let call = |call: &Agg<'a>| match (call.func.name(), call.func.0.frame) {
                    ("row_number", _) => Ok(self.constant(Value::Int(at as i64 + 1), call.col)),
                    (_, Some(frame)) => self
                        .call(call, Self::framed(frame, it.order, &group, at)?)
                        .or(Err(Stop::Beyond)),
                    _ => Err(Stop::Beyond),
                };
                rows.push(with(row, it.calls.iter().map(call).collect::<Outcome<Vec<_>>>()?));
            }
        }
        Ok(rows)
    }

    fn recursive(
        &mut self,
        it: weir_plan::Recursive<'a>,
        outer: &Row<'a>,
    ) -> Outcome<Vec<Row<'a>>> {
        let mut all = Vec::new();
        let mut next = (it.start, it.seeds);
        while all.len() <= MOST_ROWS / 4 {
            let known = all.len();
            for row in self.rel(next.0, outer)? {
                let values = self.pick(&row, next.1.iter().copied())?;
                if !(it.distinct && all.contains(&values)) {
                    all.push(values);
                }
            }
            if all.len() == known {
                return Ok(all
                    .into_iter()
                    .map(|row| with(outer, it.cols.iter().copied().zip(row)))
                    .collect());
            }
            self.added.insert(it.id, all[known..].to_vec());
            next = (it.step, it.grown);
        }
        Err(Stop::Beyond)
    }

    fn held(&self, id: Col) -> Outcome<Vec<Row<'a>>> {
        self.held.get(&id).cloned().ok_or_else(|| Stop::Fails("a CTE is not defined".to_owned()))
    }

    pub fn rel(&mut self, rel: Rel<'a>, outer: &Row<'a>) -> Outcome<Vec<Row<'a>>> {
        let rows = self.rows_of(rel, outer)?;
        if rows.len() > MOST_ROWS { Err(Stop::Beyond) } else { Ok(rows) }
    }

    fn rows_of(&mut self, rel: Rel<'a>, outer: &Row<'a>) -> Outcome<Vec<Row<'a>>> {
        let cx = self.cx;
        let mut rows = Vec::new();
        let named =
            |cols: &[Col], values: Vec<Expr<'a>>| with(outer, cols.iter().copied().zip(values));
        match *rel.op() {
            RelOp::Scan(it) if it.partitions.is_none() && it.buckets.is_none() => {
                for row in self.bench.rows_of(cx, it.table).or(Err(Stop::Beyond))? {
                    rows.push(with(
                        outer,
                        it.cols.iter().map(|slot| (slot.col, row[slot.index as usize])),
                    ));
                }
            }
            RelOp::Values(it) => {
                for row in it.rows {
                    rows.push(named(
                        it.cols,
                        row.iter().map(|it| self.value(*it, outer)).try_collect()?,
                    ));
                }
            }
            RelOp::Filter(it) => {
                for row in self.rel(it.input, outer)? {
                    rows.extend(self.holds(it.preds, &row)?.then_some(row));
                }
            }
            RelOp::Project(it) => return self.extended(it.input, it.defs, outer),
            RelOp::Join(it) => return self.join((it.kind, it.on), (it.left, it.right), outer),
            RelOp::Apply(it) => return self.join((it.kind, it.on), (it.left, it.right), outer),
            RelOp::PerRow(it) => {
                let domain = self.rel(it.domain, outer)?;
                if domain.len() != self.groups(domain, it.keys)?.len() {
                    return Err(Stop::Fails("the domain has a key twice".to_owned()));
                }
                return self.join((JoinKind::Inner, &[]), (it.domain, it.input), outer);
            }
            RelOp::Aggregate(it)
                if it.step == Step::Single
                    && it.aggs.iter().all(|agg| agg.func.0.result == cx.column_type(agg.col)) =>
            {
                let input = self.rel(it.input, outer)?;
                return self.aggregate(input, it.keys, it.aggs, outer);
            }
            RelOp::GroupingSets(it) => {
                let input = self.extended(it.input, it.keys, outer)?;
                for set in it.sets {
                    let shown = with(outer, self.outside(it.keys, it.id, set));
                    rows.extend(self.aggregate(input.clone(), set.keys, it.aggs, &shown)?);
                }
            }
            RelOp::Repeat(it) => {
                for (row, set) in
                    self.extended(it.input, it.keys, outer)?.iter().cartesian_product(it.sets)
                {
                    rows.push(with(row, self.outside(it.keys, it.id, set)));
                }
            }
            RelOp::Window(it) => return self.window(it, outer),
            RelOp::Limit(it) => {
                let input = self.rel(it.input, outer)?;
                let after = self.sorted(input, it.order)?.into_iter().skip(it.skip as usize);
                rows.extend(after.take(it.fetch.map_or(usize::MAX, |count| count as usize)));
            }
            RelOp::Union(it) => {
                for (branch, cols) in it.branches.iter().zip(it.sources) {
                    for row in self.rel(*branch, outer)? {
                        rows.push(named(it.cols, self.pick(&row, cols.iter().copied())?));
                    }
                }
            }
            RelOp::MatchCopies(it) => {
                let lefts = self.rel(it.left, outer)?;
                let rights = self.rel(it.right, outer)?;
                let mut spare: Vec<_> = rights
                    .iter()
                    .map(|row| self.pick(row, it.pairs.iter().map(|it| it.1)))
                    .try_collect()?;
                for row in self.sorted(lefts, &[])? {
                    let key = self.pick(&row, it.pairs.iter().map(|it| it.0))?;
                    let taken =
                        spare.iter().position(|other| *other == key).map(|at| spare.remove(at));
                    rows.extend(
                        Some(row).filter(|_| taken.is_some() == (it.kind == JoinKind::Semi)),
                    );
                }
            }
            RelOp::Quantify(it) => {
                let test = cx.expr(Compare { op: it.op, a: it.arg, b: cx.read(it.value) });
                for row in self.rel(it.left, outer)? {
                    let others = self.rel(it.right, &row)?;
                    let answers: Vec<_> = others
                        .iter()
                        .map(|other| self.value(test, other).map(literal))
                        .try_collect()?;
                    let any = [Value::Bool(true), Value::Null]
                        .into_iter()
                        .find(|it| answers.contains(it));
                    rows.push(with(
                        &row,
                        [self.constant(any.unwrap_or(Value::Bool(false)), it.col)],
                    ));
                }
            }
            RelOp::OneRow(it) => rows.push(match &self.rel(it.input, outer)?[..] {
                [] => with(outer, [self.constant(Value::Null, it.col)]),
                [only] => named(&[it.col], vec![self.get(only, it.value)?]),
                _ => return Err(Stop::Fails("a scalar subquery has two rows".to_owned())),
            }),
            RelOp::With(it) => {
                let def = self.rel(it.def, outer)?;
                self.held.insert(it.id, def);
                return self.rel(it.body, outer);
            }
            RelOp::CteScan(it) => {
                for row in self.held(it.id)? {
                    rows.push(with(outer, self.defined(it.cols, &row)?));
                }
            }
            RelOp::Either(it) => {
                let way = if self.ties.bool() { it.reader } else { it.inlined };
                return self.rel(way, outer);
            }
            RelOp::Recursive(it) => return self.recursive(it, outer),
            RelOp::WorkTable(it) => {
                let added = self.added.get(&it.id).ok_or(Stop::Beyond)?;
                rows.extend(added.iter().map(|values| named(it.cols, values.clone())));
            }
            RelOp::Added(node) => {
                let given = crate::added::meaning(self, node, outer)?;
                rows.extend(given.into_iter().map(|row| with(outer, row)));
            }
            _ => return Err(Stop::Beyond),
        }
        Ok(rows)
    }
}
