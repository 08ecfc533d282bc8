//! Follows a column down to its source, to learn how many values it has.

use super::selectivity::selectivity;
use crate::{Col, Cols, ColumnStats, Cx, Def, Expr, ExprOp, Rel, RelOp, Table, Value};

/// What is known of a column's values.
#[derive(Clone, Copy)]
pub(crate) struct Lineage<'a> {
    /// The table column that it comes from, and the scan that read it.
    pub source: Option<Source<'a>>,
    /// The number of values at the source.
    pub domain: f64,
    /// The number left after filters. A join that keeps the column's rows does not lower it.
    pub distinct: f64,
    /// The number left after joins too.
    pub present: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub scan: Rel<'a>,
    pub table: Table<'a>,
    pub index: usize,
}

impl<'a> Lineage<'a> {
    fn unknown(distinct: f64) -> Self {
        Self { source: None, domain: distinct, distinct, present: distinct }
    }

    pub fn stats(self) -> Option<&'a ColumnStats> {
        self.source.map(|source| source.table.0.stats(source.index))
    }

    pub fn null_share(self) -> f64 {
        self.stats().map_or(0.0, |stats| stats.null_share)
    }

    fn at_most(self, count: f64) -> Self {
        Self {
            distinct: self.distinct.min(count).max(1.0),
            present: self.present.min(count).max(1.0),
            ..self
        }
    }

    /// One over the chance that a value of each is equal. Filters thin out a domain that both share.
    pub fn spread(self, other: Self) -> f64 {
        self.distinct.max(other.distinct).max(self.domain.min(other.domain))
    }
}

/// How many of `values`, each in `copies` rows, remain when a `share` of the rows is kept.
pub(super) fn drawn(values: f64, copies: f64, share: f64) -> f64 {
    values * (1.0 - (1.0 - share.min(1.0)).powf(copies.max(1.0))).max(share.min(1.0))
}

pub(super) fn cte<'a>(cx: &Cx<'a>, id: Col) -> Option<Rel<'a>> {
    cx.ctes.borrow().get(&id).copied()
}

/// The lineage of a column in whichever of `scope` gives it.
pub(super) fn find<'a>(cx: &Cx<'a>, scope: &[Rel<'a>], col: Col) -> Lineage<'a> {
    /// For a column of an enclosing query.
    const GUESS: f64 = 100.0;
    scope
        .iter()
        .find(|rel| rel.cols().contains(col))
        .map_or(Lineage::unknown(GUESS), |rel| lineage(cx, *rel, col))
}

pub(super) fn lineage<'a>(cx: &Cx<'a>, rel: Rel<'a>, col: Col) -> Lineage<'a> {
    let rel = rel.0.logical.get().filter(|logical| logical.cols().contains(col)).unwrap_or(rel);
    let known = cx.lineages.borrow().get(&(rel, col)).copied();
    known.unwrap_or_else(|| {
        let found = trace(cx, rel, col);
        cx.lineages.borrow_mut().insert((rel, col), found);
        found
    })
}

fn trace<'a>(cx: &Cx<'a>, rel: Rel<'a>, col: Col) -> Lineage<'a> {
    let stored = |table: Table<'a>, slots: &[crate::Slot]| {
        let index = slots.iter().find(|slot| slot.col == col).map_or(0, |slot| slot.index as usize);
        Lineage {
            source: Some(Source { scan: rel, table, index }),
            ..Lineage::unknown(table.stats(index).distinct.max(1.0))
        }
    };
    let defined = |defs: &[Def<'a>], input| {
        defs.iter().find(|def| def.col == col).map(|def| of_expr(cx, &[input], def.expr))
    };
    let found = match *rel.op() {
        RelOp::Scan(scan) => return stored(scan.table, scan.cols),
        RelOp::TableScan(scan) => return stored(scan.table, scan.cols),
        RelOp::Filter(filter) if filter.input.cols().contains(col) => {
            Some(filtered(cx, rel, filter.preds, col))
        }
        RelOp::Project(project) => defined(project.defs, project.input),
        RelOp::Repeat(repeat) if col == repeat.id => {
            Some(Lineage::unknown(repeat.sets.len() as f64))
        }
        RelOp::Repeat(repeat) => defined(repeat.keys, repeat.input),
        RelOp::CteScan(scan) => cte(cx, scan.id).and_then(|def| defined(scan.cols, def)),
        RelOp::Either(either) => Some(lineage(cx, either.inlined, col)),
        RelOp::Union(union) => union.cols.iter().position(|it| *it == col).and_then(|at| {
            let parts = union
                .branches
                .iter()
                .zip(union.sources)
                .map(|(branch, cols)| find(cx, &[*branch], cols[at]));
            // Columns of tables tend to share their values; computed ones, such as labels, do not.
            parts.reduce(|a, b| match (a.source, b.source) {
                (None, None) => Lineage::unknown(a.present + b.present),
                _ => {
                    if a.distinct >= b.distinct {
                        a
                    } else {
                        b
                    }
                }
            })
        }),
        _ => None,
    };
    let passed = || {
        rel.inputs()
            .iter()
            .find(|input| input.cols().contains(col))
            .map(|input| lineage(cx, *input, col))
    };
    let found = found.or_else(passed).unwrap_or_else(|| Lineage::unknown(rel.rows(cx)));
    match rel.op() {
        RelOp::Join(join) => {
            let partner = |pred: &Expr| {
                pred.as_equality()
                    .and_then(|(a, b)| [(a, b), (b, a)].into_iter().find(|pair| pair.0 == col))
            };
            let partners =
                join.on.iter().filter(|_| join.kind == crate::JoinKind::Inner).filter_map(partner);
            let least = partners
                .map(|(_, other)| find(cx, rel.inputs(), other).present)
                .fold(rel.rows(cx), f64::min);
            let side = rel
                .inputs()
                .iter()
                .find(|input| input.cols().contains(col))
                .map_or(1.0, |input| input.rows(cx));
            Lineage {
                present: drawn(found.present, side / found.present, rel.rows(cx) / side)
                    .min(least)
                    .max(1.0),
                ..found
            }
        }
        RelOp::Aggregate(_) => Lineage { distinct: found.present, ..found }.at_most(rel.rows(cx)),
        _ => found.at_most(rel.rows(cx)),
    }
}

fn filtered<'a>(cx: &Cx<'a>, rel: Rel<'a>, preds: &[Expr<'a>], col: Col) -> Lineage<'a> {
    let input = rel.inputs()[0];
    let before = lineage(cx, input, col);
    let own = cx.collect(
        preds.iter().copied().filter(|pred| pred.cols().len() == 1 && pred.cols().contains(col)),
    );
    let kept = selectivity(cx, &[input], own);
    let values = before.present * (kept / (1.0 - before.null_share()).max(0.01)).min(1.0);
    before.at_most(
        drawn(values, input.rows(cx) * kept / values, rel.rows(cx) / (input.rows(cx) * kept))
            .round(),
    )
}

pub(super) fn of_expr<'a>(cx: &Cx<'a>, scope: &[Rel<'a>], expr: Expr<'a>) -> Lineage<'a> {
    match expr.op() {
        ExprOp::Column(column) => find(cx, scope, column.col),
        // The histogram is in the units of the type before the cast.
        ExprOp::Cast(cast) => Lineage { source: None, ..of_expr(cx, scope, cast.arg) },
        ExprOp::Case(case)
            if case.whens.iter().all(|when| when.then.cols().is_empty())
                && case.otherwise.cols().is_empty() =>
        {
            Lineage::unknown(case.whens.len() as f64 + 1.0)
        }
        _ if expr.ty() == crate::Type::Bool => Lineage::unknown(2.0),
        _ => {
            let parts = expr.cols().iter().map(|col| find(cx, scope, col));
            let widest = parts
                .max_by(|a, b| a.distinct.total_cmp(&b.distinct))
                .unwrap_or(Lineage::unknown(1.0));
            let most = most_results(expr).unwrap_or(f64::MAX);
            Lineage { source: None, domain: widest.domain.min(most), ..widest }.at_most(most)
        }
    }
}

/// The number of values that a remainder or a part of a time comes to, whatever it is of.
fn most_results(expr: Expr) -> Option<f64> {
    /// The span of a column of times.
    const YEARS: f64 = 20.0;
    let ExprOp::Call(call) = expr.op() else { return None };
    let constant = call.args.iter().find_map(|arg| match arg.op() {
        ExprOp::Literal(literal) => Some(literal.value),
        _ => None,
    });
    match (call.func.name(), constant?) {
        ("%", Value::Int(divisor)) => Some(divisor.unsigned_abs().max(1) as f64),
        (function @ ("date_part" | "date_trunc"), Value::Str(unit)) => {
            let (within_next, in_a_year) = match unit.to_lowercase().as_str() {
                "year" => (YEARS, 1.0),
                "quarter" => (4.0, 4.0),
                "month" => (12.0, 12.0),
                "week" => (53.0, 53.0),
                "day" => (31.0, 365.0),
                "dow" | "isodow" => (7.0, 365.0),
                "hour" => (24.0, 8760.0),
                "minute" => (60.0, 525_600.0),
                _ => return None,
            };
            Some(if function == "date_part" { within_next } else { YEARS * in_a_year })
        }
        _ => None,
    }
}

/// The number of combinations of some columns at their sources. Columns of one scan are sampled together.
pub(super) fn combinations(columns: &[Lineage], count: impl Fn(&Lineage) -> f64) -> f64 {
    let mut total = 1.0;
    for (at, column) in columns.iter().enumerate() {
        let together = |other: &&Lineage| {
            column.source.zip(other.source).is_some_and(|(a, b)| a.scan.id() == b.scan.id())
        };
        if columns[..at].iter().any(|earlier| together(&earlier)) {
            continue;
        }
        let indexes: Vec<_> = columns
            .iter()
            .filter(together)
            .filter_map(|it| it.source)
            .map(|source| source.index)
            .collect();
        total *= match column.source.filter(|_| indexes.len() > 1) {
            Some(source) => source
                .table
                .distinct(&indexes)
                .min(columns.iter().filter(together).map(&count).product()),
            None => count(column),
        };
    }
    total.max(1.0)
}

pub(crate) fn distinct_rows<'a>(cx: &Cx<'a>, rel: Rel<'a>, cols: Cols<'a>) -> f64 {
    if cols.is_empty() {
        return 1.0;
    }
    let columns: Vec<_> = cols.iter().map(|col| find(cx, &[rel], col)).collect();
    let possible = combinations(&columns, |column| column.present);
    let rows = rel.rows(cx);
    // Rows fall at random among the combinations, but each value that is present does occur.
    let least = columns.iter().map(|column| column.present).fold(1.0, f64::max);
    (possible * -(-rows / possible).exp_m1()).max(least).min(rows)
}

pub(crate) fn null_share<'a>(cx: &Cx<'a>, rel: Rel<'a>, col: Col) -> f64 {
    match rel.op() {
        RelOp::Scan(_) | RelOp::TableScan(_) => find(cx, &[rel], col).null_share(),
        _ => rel
            .inputs()
            .iter()
            .find(|input| input.cols().contains(col))
            .map_or(0.0, |input| null_share(cx, *input, col)),
    }
}

pub(crate) fn match_share<'a>(cx: &Cx<'a>, left: Rel<'a>, a: Col, right: Rel<'a>, b: Col) -> f64 {
    let a = find(cx, &[left], a);
    let b = find(cx, &[right], b);
    (b.present / a.spread(b)).min(1.0)
}
