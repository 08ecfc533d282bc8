//! Statements that hand a query's rows to one of DataFusion's sinks: `COPY .. TO`, and INSERT into a
//! table that is not stored.

mod csv;
mod folders;
mod staged;

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::datasource::listing::{ListingTable, ListingTableUrl};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{DmlStatement, LogicalPlan, WriteOp};
use datafusion::physical_expr::Distribution;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use url::Url;
use weir_kernels::operator::Plan;

use self::csv::keeping_empty_rows;
use self::folders::FolderNames;

/// A path as a URL, if it would otherwise be taken for a pattern.
fn literally(target: &str) -> Result<String> {
    if !target.contains(['*', '?', '[']) || target.contains("://") {
        return Ok(target.to_owned());
    }
    let path = std::path::absolute(target)?;
    let is_folder = path.is_dir() || target.ends_with(std::path::is_separator);
    let url = if is_folder { Url::from_directory_path(path) } else { Url::from_file_path(path) };
    url.map(String::from).map_err(|()| plan_datafusion_err!("`{target}` is not a path"))
}

/// Gives each operator above `rows` its input in the order and in the streams that it requires.
/// DataFusion's own optimizer would, and its operators believe that it has.
fn with_requirements_met(plan: Plan, rows: &Plan) -> Result<Plan> {
    let meet = |node: Plan| {
        if Arc::ptr_eq(&node, rows) {
            return Ok(Transformed::new(node, false, TreeNodeRecursion::Jump));
        }
        let placements = node.input_distribution_requirements().into_per_child();
        let mut inputs = Vec::new();
        let needs = placements.into_iter().zip(node.required_input_ordering());
        for (input, (placement, order)) in node.children().into_iter().zip(needs) {
            let mut input = input.clone();
            let is_split = input.output_partitioning().partition_count() > 1;
            if is_split && matches!(placement, Distribution::SinglePartition) {
                input = Arc::new(CoalescePartitionsExec::new(input));
            }
            if let Some(order) = order.map(|order| order.into_single())
                && !input.equivalence_properties().ordering_satisfy_requirement(order.clone())?
            {
                input =
                    Arc::new(SortExec::new(order.into(), input).with_preserve_partitioning(true));
            }
            inputs.push(input);
        }
        datafusion::physical_plan::replace_children_if_necessary(node, inputs).map(Transformed::yes)
    };
    Ok(plan.transform_down(meet)?.data)
}

/// Plans a statement whose query has been replaced by a table that stands for `rows`.
pub async fn plan(mut statement: LogicalPlan, rows: &Plan, session: &dyn Session) -> Result<Plan> {
    let mut folders = FolderNames::default();
    let target = match &mut statement {
        LogicalPlan::Copy(copy) => {
            copy.output_url = literally(&copy.output_url)?;
            folders = FolderNames::of_copy(copy, session)?;
            Some(ListingTableUrl::parse(&copy.output_url)?)
        }
        LogicalPlan::Dml(insert @ DmlStatement { op: WriteOp::Insert(_), .. })
            if let Some(table) =
                source_as_provider(&insert.target)?.downcast_ref::<ListingTable>() =>
        {
            folders = FolderNames::of_insert(insert, table, session)?;
            table.table_paths().first().cloned()
        }
        _ => None,
    };
    let sink = DefaultPhysicalPlanner::default().create_physical_plan(&statement, session).await?;
    let sink = keeping_empty_rows(with_requirements_met(sink, rows)?);
    Ok(match target {
        Some(target) => staged::staged(sink, target, folders),
        None => sink,
    })
}
