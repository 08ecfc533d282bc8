//! Joins. Weir holds the right side in memory and DataFusion the left, so the sides swap.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{JoinSide, JoinType, NullEquality, Result};
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter, JoinOn};
use datafusion::physical_plan::joins::{
    HashJoinExecBuilder, NestedLoopJoinExec, PartitionMode, SortMergeJoinExec,
};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};
use itertools::Itertools;
use weir_kernels::operator::cooperative;
use weir_kernels::operators;
use weir_kernels::operators::{Inequality, replay};
use weir_plan::{Band, Col, Cols, Expr, HashJoin, JoinKind, NestedLoopJoin};

use super::Lowering;
use super::lowered::Lowered;
use crate::functions::Scalars;
use crate::source::STORED_ORDER;

/// DataFusion's join type, and the positions and columns of its output that are needed.
fn shape(
    kind: JoinKind,
    build: &Lowered,
    probe: &Lowered,
    needed: Cols,
) -> (JoinType, Vec<usize>, Vec<Col>) {
    let both = || [&build.cols[..], &probe.cols].concat();
    let (join_type, all) = match kind {
        JoinKind::Inner => (JoinType::Inner, both()),
        JoinKind::Left => (JoinType::Right, both()),
        JoinKind::Right => (JoinType::Left, both()),
        JoinKind::Full => (JoinType::Full, both()),
        JoinKind::Semi => (JoinType::RightSemi, probe.cols.clone()),
        JoinKind::Anti => (JoinType::RightAnti, probe.cols.clone()),
        JoinKind::Mark(mark) => (JoinType::RightMark, [&probe.cols[..], &[mark]].concat()),
        JoinKind::RightSemi => (JoinType::LeftSemi, build.cols.clone()),
        JoinKind::RightAnti => (JoinType::LeftAnti, build.cols.clone()),
        JoinKind::RightMark(mark) => (JoinType::LeftMark, [&build.cols[..], &[mark]].concat()),
    };
    let (positions, cols) =
        all.into_iter().enumerate().filter(|(_, col)| needed.contains(*col)).unzip();
    (join_type, positions, cols)
}

fn key_pairs(join: HashJoin, build: &Lowered, probe: &Lowered) -> Result<JoinOn> {
    join.keys.iter().map(|&(left, right)| Ok((build.column(right)?, probe.column(left)?))).collect()
}

fn null_equality(join: HashJoin) -> NullEquality {
    if join.null_safe { NullEquality::NullEqualsNull } else { NullEquality::NullEqualsNothing }
}

fn kernel_kind(kind: JoinKind) -> operators::JoinKind {
    use operators::JoinKind as Kernel;
    match kind {
        JoinKind::Inner => Kernel::Inner,
        JoinKind::Left => Kernel::Left,
        JoinKind::Right => Kernel::Right,
        JoinKind::Full => Kernel::Full,
        JoinKind::Semi => Kernel::Semi,
        JoinKind::Anti => Kernel::Anti,
        JoinKind::Mark(_) => Kernel::Mark,
        JoinKind::RightSemi => Kernel::RightSemi,
        JoinKind::RightAnti => Kernel::RightAnti,
        JoinKind::RightMark(_) => Kernel::RightMark,
    }
}

fn packed(
    join: HashJoin,
    (filter, inequalities): (Option<JoinFilter>, Vec<Inequality>),
    cols: Vec<Col>,
    build: Lowered,
    probe: Lowered,
) -> Result<Lowered> {
    let mut output = Vec::new();
    let mut fields = Vec::new();
    for &col in cols.iter().dedup() {
        let sides = [(&build, JoinSide::Left), (&probe, JoinSide::Right)];
        let Some((input, side)) = sides.into_iter().find(|(input, _)| input.cols.contains(&col))
        else {
            output.push(ColumnIndex { index: 0, side: JoinSide::None });
            fields.push(Field::new("mark", DataType::Boolean, true).into());
            continue;
        };
        for index in input.positions(col) {
            output.push(ColumnIndex { index, side });
            let field = &input.plan.properties().eq_properties.schema().fields()[index];
            let padded = || Arc::new(field.as_ref().clone().with_nullable(true));
            fields.push(if field.is_nullable() { field.clone() } else { padded() });
        }
    }
    let operator = operators::Join {
        kind: kernel_kind(join.kind),
        build_keys: join.keys.iter().map(|key| build.position(key.1)).try_collect()?,
        probe_keys: join.keys.iter().map(|key| probe.position(key.0)).try_collect()?,
        null_safe: join.null_safe,
        filter,
        inequalities,
        output,
        schema: Arc::new(Schema::new(fields)),
        broadcast: join.broadcast,
        waits: !join.right.outer().is_empty(),
    };
    Ok(Lowered { plan: operators::hash_join(operator, probe.plan, build.plan), cols })
}

impl<'a> Lowering<'a, '_> {
    /// It is given the columns that it reads, and `also`.
    fn condition(
        &self,
        (preds, also): (&'a [Expr<'a>], Option<weir_plan::Col>),
        build: &Lowered,
        probe: &Lowered,
    ) -> Result<Option<JoinFilter>> {
        if preds.is_empty() {
            return Ok(None);
        }
        let read = weir_plan::any_reads(self.cx, (preds, also));
        let side = |input: &Lowered, side| {
            input
                .kept(read)
                .into_iter()
                .map(|index| (input.cols[index], ColumnIndex { index, side }))
                .collect_vec()
        };
        let (cols, indices): (Vec<_>, Vec<_>) =
            side(build, JoinSide::Left).into_iter().chain(side(probe, JoinSide::Right)).unzip();
        let schema: Arc<Schema> = self.schema(&cols);
        let test = Scalars { cx: self.cx, functions: self.functions, cols: &cols, schema: &schema }
            .all(preds)?;
        Ok(Some(JoinFilter::new(test, indices, schema)))
    }

    pub(super) fn hash_join(
        &mut self,
        join: HashJoin<'a>,
        needed: Cols<'a>,
        below: Cols<'a>,
    ) -> Result<Lowered> {
        let mut build = self.narrow(join.right, below)?;
        let mut probe = self.lower(join.left, below)?;
        if join.local_shuffle {
            let (built, probed) = key_pairs(join, &build, &probe)?.into_iter().unzip();
            build.plan = Arc::new(RepartitionExec::try_new(
                build.plan,
                Partitioning::Hash(built, self.streams),
            )?);
            probe.plan = Arc::new(RepartitionExec::try_new(
                probe.plan,
                Partitioning::Hash(probed, self.streams),
            )?);
        }
        let filter = self.condition((join.rest, None), &build, &probe)?;
        let (join_type, projection, cols) = shape(join.kind, &build, &probe, needed);
        if join.packed {
            let lowered = |band: &Band<'a>| {
                let build = self.scalars(&build).expr(band.right)?;
                let probe = self.scalars(&probe).expr(band.left)?;
                Ok(Inequality { build, probe, descending: band.rising })
            };
            let inequalities = join.bands.iter().map(lowered).collect::<Result<_>>()?;
            return packed(join, (filter, inequalities), cols, build, probe);
        }
        let on = key_pairs(join, &build, &probe)?;
        let plan = HashJoinExecBuilder::new(build.plan, probe.plan, on, join_type)
            .with_filter(filter)
            .with_projection(Some(projection))
            .with_partition_mode(if join.broadcast {
                PartitionMode::CollectLeft
            } else {
                PartitionMode::Partitioned
            })
            .with_null_equality(null_equality(join));
        Ok(Lowered { plan: plan.build_exec()?, cols })
    }

    pub(super) fn merge_join(
        &mut self,
        join: HashJoin<'a>,
        made: Cols<'a>,
        below: Cols<'a>,
    ) -> Result<Lowered> {
        let mut build = self.narrow(join.right, below)?;
        let probe = self.narrow(join.left, below)?;
        if join.broadcast {
            build.plan = replay(build.plan, probe.plan.output_partitioning().partition_count());
        }
        // DataFusion's merge join skips a condition that is given no column.
        let rest = (join.rest, join.keys.first().map(|key| key.0));
        let on = key_pairs(join, &build, &probe)?;
        let filter = self.condition(rest, &build, &probe)?;
        let (join_type, _, cols) = shape(join.kind, &build, &probe, below.union(self.cx, made));
        let options = vec![STORED_ORDER; on.len()];
        let plan = SortMergeJoinExec::try_new(
            build.plan,
            probe.plan,
            on,
            filter,
            join_type,
            options,
            null_equality(join),
        )?;
        Ok(Lowered { plan: Arc::new(plan), cols })
    }

    pub(super) fn nested_loop_join(
        &mut self,
        join: NestedLoopJoin<'a>,
        needed: Cols<'a>,
        below: Cols<'a>,
    ) -> Result<Lowered> {
        let build = self.narrow(join.right, below)?;
        let probe = self.narrow(join.left, below)?;
        let filter = self.condition((join.on, None), &build, &probe)?;
        let (join_type, projection, cols) = shape(join.kind, &build, &probe, needed);
        Ok(Lowered {
            plan: cooperative(Arc::new(NestedLoopJoinExec::try_new(
                build.plan,
                operators::paced(probe.plan),
                filter,
                &join_type,
                Some(projection),
            )?)),
            cols,
        })
    }
}
