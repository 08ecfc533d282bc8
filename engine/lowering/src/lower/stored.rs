//! Scans of Weir's own tables.

use datafusion::common::Result;
use foldhash::HashMap;
use itertools::Itertools;
use weir_formats::parquet;
use weir_kernels::operators;
use weir_plan::{Cols, Rel, Slot, TableScan};

use super::Lowering;
use super::lowered::Lowered;
use crate::source::{Stored, TabletScan};

impl<'a> Lowering<'a, '_> {
    /// The scan below gives each bucket as a stream of its own.
    pub(super) fn per_bucket(&mut self, input: Rel<'a>, needed: Cols<'a>) -> Result<Lowered> {
        self.turns = Some(vec![Vec::new(); self.streams]);
        self.lower(input, needed)?
            .with(|input| Ok(operators::in_turn(input, self.turns.take().unwrap_or_default())))
    }

    pub(super) fn stored_scan(
        &mut self,
        table: &dyn Stored,
        mut scan: TableScan<'a>,
        needed: Cols<'a>,
    ) -> Result<Lowered> {
        let cx = self.cx;
        let schema = table.schema();
        let tablets = table.tablets(scan.partitions, scan.buckets)?;
        let streams = if scan.parallel || scan.by.is_some() { self.streams } else { 1 };
        let merging = scan.merging && tablets.iter().any(|(_, runs)| runs.len() > 1);
        if !merging && scan.by.is_none() && scan.order.is_empty() {
            let (reading, cols) = self.reading(scan, needed, true)?;
            let groups =
                tablets.iter().flat_map(|(_, runs)| runs).flat_map(|run| run.iter().cloned());
            return Ok(Lowered {
                plan: parquet::parquet_scan(reading, self.site.share(groups), streams),
                cols,
            });
        }
        let mut merged_by = scan.order.iter().map(|key| key.col).collect_vec();
        for &index in table.design().sort_key.iter().filter(|_| merging) {
            let known =
                scan.cols.iter().find(|slot| slot.index == index as i64).map(|slot| slot.col);
            let field = schema.field(index);
            let col = known
                .unwrap_or_else(|| cx.column(field.name(), self.functions.ty(field.data_type())));
            scan.cols = cx.collect(
                scan.cols
                    .iter()
                    .copied()
                    .chain(known.is_none().then_some(Slot { col, index: index as i64 })),
            );
            merged_by.push(col);
        }
        let (reading, cols) =
            self.reading(scan, needed.union(cx, Cols::of(cx, &merged_by)), true)?;
        let position = |key: &weir_plan::Key| cols.iter().position(|col| *col == key.col);
        let order = scan.order.iter().filter_map(position).collect();
        let task = self.site.task;
        let mut lists = vec![Vec::new(); streams];
        let homes = scan.by.map(|scheme| self.homes(scheme, task.count));
        let mut parts = HashMap::default();
        for (at, (bucket, tablet)) in tablets.into_iter().enumerate() {
            let home = homes
                .as_ref()
                .map_or(at % task.count * streams + at / task.count % streams, |homes| {
                    homes[bucket]
                });
            let Some(stream) =
                home.checked_sub(task.index * streams).filter(|stream| *stream < streams)
            else {
                continue;
            };
            let part = self.turns.as_mut().map_or(stream, |turns| {
                let next = parts.len();
                *parts.entry(bucket).or_insert_with(|| *turns[stream].push_mut(next))
            });
            lists.resize(lists.len().max(part + 1), Vec::new());
            lists[part].push(tablet);
        }
        let plan = table.scan(TabletScan { files: reading, order, merging, streams: lists });
        Ok(Lowered { plan, cols })
    }
}
