//! Scans, of Parquet files and of any other table provider.

use std::sync::Arc;

use datafusion::common::{Result, internal_datafusion_err};
use datafusion::logical_expr as df;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions;
use indexmap::IndexMap;
use itertools::Itertools;
use weir_formats::parquet;
use weir_formats::parquet::{Bound, Codes, ParquetScan, Test};
use weir_kernels::operators::PendingScan;
use weir_plan::{Col, Cols, Expr, ExprOp, Slot, TableScan};

use super::Lowering;
use super::lowered::Lowered;
use crate::functions::{Callable, Scalars, operator};
use crate::source::Storage;

impl<'a> Lowering<'a, '_> {
    pub(super) fn scan(&mut self, scan: TableScan<'a>, needed: Cols<'a>) -> Result<Lowered> {
        let source = self.sources.iter().find(|source| source.table() == scan.table);
        let source = source
            .ok_or_else(|| {
                internal_datafusion_err!("a rule made up the table `{}`", scan.table.name())
            })?
            .clone();
        let streams = if scan.parallel { self.streams } else { 1 };
        let provider = match &source.storage {
            Storage::Parquet(table) => {
                let (reading, cols) = self.reading(scan, needed, false)?;
                return Ok(Lowered {
                    plan: parquet::parquet_scan(
                        reading,
                        self.site.share(table.groups.iter().cloned()),
                        streams,
                    ),
                    cols,
                });
            }
            Storage::Stored(table) => return self.stored_scan(&**table, scan, needed),
            Storage::Provider(provider) => provider.clone(),
        };
        let filters = scan.preds.iter().filter_map(|pred| self.exported(*pred, &scan)).collect();
        let limit = scan
            .limit
            .filter(|_| scan.preds.is_empty() && scan.probes.is_empty())
            .map(|limit| limit as usize);
        let pending = Arc::new(PendingScan::new(
            provider,
            scan.cols.iter().map(|slot| slot.index as usize).collect(),
            filters,
            limit,
        ));
        let cols = scan.cols.iter().map(|slot| slot.col).collect_vec();
        let rows = Lowered { plan: pending.operator(self.schema(&cols), streams), cols };
        self.pending.push(pending);
        let mut tests = Vec::new();
        for probe in scan.probes {
            tests.push(self.probe(probe.id, rows.column(probe.col)?));
        }
        if !scan.preds.is_empty() {
            tests.insert(0, self.scalars(&rows).all(scan.preds)?);
        }
        match tests
            .into_iter()
            .reduce(|a, b| Arc::new(expressions::BinaryExpr::new(a, Operator::And, b)))
        {
            Some(test) => self.filter(rows, test, needed),
            None => Ok(rows),
        }
    }

    /// How to read and test the rows of a table's files, and the columns that this gives.
    pub(super) fn reading(
        &mut self,
        scan: TableScan<'a>,
        needed: Cols<'a>,
        stored: bool,
    ) -> Result<(ParquetScan, Vec<Col>)> {
        let slot = |col: Col| scan.cols.iter().position(|slot| slot.col == col);
        // Safe predicates on the same columns make one test. Those that can fail make one too, in which
        // each may guard another.
        let mut groups: IndexMap<_, Vec<Expr>> = IndexMap::new();
        for &pred in scan.preds {
            let is_safe = !pred.fallible() && !pred.volatile();
            groups.entry(is_safe.then(|| pred.cols())).or_default().push(pred);
        }
        let mut tests = Vec::new();
        for (safe_cols, preds) in groups {
            let read = weir_plan::any_reads(self.cx, self.cx.list(&preds));
            let cols = read.iter().collect_vec();
            let schema = self.schema(&cols);
            let expr =
                Scalars { cx: self.cx, functions: self.functions, cols: &cols, schema: &schema }
                    .all(&preds)?;
            let bounds = preds.iter().filter_map(|pred| self.bound(*pred)).collect();
            tests.push(Test {
                columns: cols.into_iter().filter_map(slot).collect(),
                schema,
                expr,
                bounds,
                keys: None,
                threshold: None,
                risky: safe_cols.is_none(),
            });
        }
        for probe in scan.probes {
            let schema = self.schema(&[probe.col]);
            let expr = self.probe(probe.id, Arc::new(expressions::Column::new("key", 0)));
            tests.push(Test {
                columns: slot(probe.col).into_iter().collect(),
                schema,
                expr,
                bounds: Vec::new(),
                keys: self.filters.get(&probe.id).cloned(),
                threshold: self.thresholds.get(&probe.id).cloned(),
                risky: false,
            });
        }
        let (mut output, mut cols): (Vec<_>, Vec<_>) = scan
            .cols
            .iter()
            .map(|slot| slot.col)
            .enumerate()
            .filter(|(_, col)| needed.contains(*col))
            .unzip();
        let mut codes = Vec::new();
        for def in scan.codes.iter().filter(|def| needed.contains(def.col)) {
            let found =
                def.expr.as_column().and_then(slot).and_then(|at| {
                    Some((at, scan.table.dictionary(scan.cols[at].index as usize)?))
                });
            let (at, words) =
                found.ok_or_else(|| internal_datafusion_err!("a rule made up a dictionary"))?;
            output.push(at);
            cols.push(def.col);
            codes.push(Codes::new(words));
        }
        let columns = scan.cols.iter().map(|slot| slot.index as usize).collect();
        let schema = self.schema(&cols);
        let scan = ParquetScan {
            table: scan.table.name().to_owned(),
            columns,
            output,
            codes,
            tests,
            limit: scan.limit.map(|limit| limit as usize),
            schema,
            // A few first rows are not worth whole blocks.
            cached: stored && scan.limit.is_none(),
        };
        Ok((scan, cols))
    }

    /// The comparison of a column with a constant that a predicate is, if it is one.
    fn bound(&self, pred: Expr<'a>) -> Option<Bound> {
        let ExprOp::Compare(compare) = pred.op() else { return None };
        let (ExprOp::Column(_), ExprOp::Literal(literal)) = (compare.a.op(), compare.b.op()) else {
            return None;
        };
        Some((operator(compare.op), self.functions.scalar(literal.value, literal.ty).ok()?))
    }

    /// A predicate as DataFusion writes it, for a provider that can filter by itself.
    fn exported(&self, expr: Expr<'a>, scan: &TableScan<'a>) -> Option<df::Expr> {
        let all = |exprs: &[Expr<'a>]| {
            exprs.iter().map(|expr| self.exported(*expr, scan)).collect::<Option<Vec<_>>>()
        };
        let one = |expr| self.exported(expr, scan);
        Some(match *expr.op() {
            _ if expr.fallible() || expr.volatile() => return None,
            ExprOp::Column(column) => {
                let Slot { index, .. } = scan.cols.iter().find(|slot| slot.col == column.col)?;
                df::ident(scan.table.column_name(*index as usize)?)
            }
            ExprOp::Literal(literal) => {
                df::lit(self.functions.scalar(literal.value, literal.ty).ok()?)
            }
            ExprOp::Compare(compare) => {
                df::binary_expr(one(compare.a)?, operator(compare.op), one(compare.b)?)
            }
            ExprOp::And(and) => all(and.args)?.into_iter().tree_reduce(df::and)?,
            ExprOp::Or(or) => all(or.args)?.into_iter().tree_reduce(df::or)?,
            ExprOp::Not(not) => !one(not.arg)?,
            ExprOp::IsNull(test) => one(test.arg)?.is_null(),
            ExprOp::InList(list) => one(list.arg)?.in_list(all(list.items)?, false),
            ExprOp::Cast(cast) if !cast.lenient => {
                df::cast(one(cast.arg)?, self.functions.data_type(cast.to))
            }
            ExprOp::Call(call) => {
                match (self.functions.callable(call.func), all(call.args)?.as_slice()) {
                    (Callable::Like { case_insensitive: false }, [text, pattern]) => {
                        text.clone().like(pattern.clone())
                    }
                    (Callable::Scalar(udf), args) => udf.call(args.to_vec()),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }
}
