//! The final plan as EXPLAIN shows it, with why each join is or is not colocated.

use crate::{Placements, deeper};
use weir_plan::{Col, Cx, Dist, ExprOp, JoinKind, Layout, Rel, RelOp, Strategy, Table, describe};

/// One line for each operator, with its estimated rows. A fragment is what runs between exchanges.
pub fn explain<'a>(cx: &Cx<'a>, plan: Rel<'a>) -> Vec<String> {
    let placements = Placements::of(cx, plan);
    let mut roots = vec![plan];
    describe(cx, plan, |rel| {
        let fragment =
            roots.pop().map(|root| format!("  [fragment {}]", placements.fragment(root)));
        if let RelOp::Exchange(exchange) = rel.op() {
            roots.push(exchange.input);
        }
        format!(
            "{}{}  ({:.0} rows)",
            note(cx, rel, &placements).unwrap_or_default(),
            fragment.unwrap_or_default(),
            rel.rows(cx)
        )
    })
}

fn note<'a>(cx: &Cx<'a>, rel: Rel<'a>, placements: &Placements<'a>) -> Option<String> {
    match (*rel.op(), rel.op().as_join()) {
        (RelOp::TableScan(scan), _) if !scan.table.design().merges.is_empty() => {
            Some(format!("  PREAGGREGATION: {}", if scan.merging { "OFF" } else { "ON" }))
        }
        (op, Some((kind, left, right))) => {
            let keyed = op.as_keyed_join().filter(|join| !join.broadcast);
            let strategy = match (keyed, placements.layout(left)) {
                (None, _) if placements.is_single(right) => "GATHER",
                (None, _) => "BROADCAST",
                (_, Layout::Hashed(Some(_), _)) if is_routed(right) => "BUCKET_SHUFFLE",
                (_, Layout::Hashed(Some(_), _)) => "COLOCATE",
                _ => "PARTITIONED",
            };
            let colocate = match (strategy, op.as_keyed_join()) {
                ("COLOCATE", _) => "true".to_owned(),
                (_, join) => {
                    let reason = obstacle(cx, join.map_or(&[], |join| join.keys), left, right);
                    let other = "another plan costs less, or a hint or setting chose it";
                    format!("false, reason: {}", reason.as_deref().unwrap_or(other))
                }
            };
            Some(format!("  {} JOIN ({strategy}) colocate: {colocate}", in_sql(kind)))
        }
        _ => None,
    }
}

fn in_sql(kind: JoinKind) -> &'static str {
    match kind {
        JoinKind::Inner => "INNER",
        JoinKind::Left => "LEFT OUTER",
        JoinKind::Right => "RIGHT OUTER",
        JoinKind::Full => "FULL OUTER",
        JoinKind::Semi => "LEFT SEMI",
        JoinKind::Anti => "LEFT ANTI",
        JoinKind::Mark(_) => "LEFT MARK",
        JoinKind::RightSemi => "RIGHT SEMI",
        JoinKind::RightAnti => "RIGHT ANTI",
        JoinKind::RightMark(_) => "RIGHT MARK",
    }
}

fn is_routed(rel: Rel) -> bool {
    match rel.op() {
        RelOp::Exchange(exchange) => matches!(exchange.to, Dist::Routed(..)),
        RelOp::Sort(_) | RelOp::BuildFilter(_) | RelOp::Decode(_) => is_routed(rel.inputs()[0]),
        _ => false,
    }
}

/// The table column that a join key is, or why it is none.
fn stored<'a>(cx: &Cx<'a>, mut rel: Rel<'a>, mut col: Col) -> Result<(Table<'a>, usize), String> {
    loop {
        if let RelOp::TableScan(scan) = rel.op() {
            col = scan
                .codes
                .iter()
                .find(|def| def.col == col)
                .and_then(|def| def.expr.as_column())
                .unwrap_or(col);
        }
        match *rel.op() {
            RelOp::Scan(weir_plan::Scan { table, cols, .. })
            | RelOp::TableScan(weir_plan::TableScan { table, cols, .. }) => {
                return Ok((
                    table,
                    cols.iter().find(|slot| slot.col == col).map_or(0, |slot| slot.index as usize),
                ));
            }
            RelOp::Project(project)
                if let Some(def) = project.defs.iter().find(|def| def.col == col) =>
            {
                let what = if matches!(def.expr.op(), ExprOp::Cast(_)) {
                    "a cast"
                } else {
                    "an expression"
                };
                let translated =
                    if let ExprOp::Pick(pick) = def.expr.op() { pick.index } else { def.expr };
                col = translated.as_column().ok_or_else(|| {
                    format!("a key is {what}: {}", weir_plan::print(cx, def.expr))
                })?;
            }
            RelOp::Decode(decode)
                if let Some(code) = decode.codes.iter().find(|code| code.text == col) =>
            {
                col = code.code
            }
            _ => {}
        }
        let below = rel.inputs().iter().find(|input| input.cols().contains(col));
        rel = *below.ok_or_else(|| {
            format!("the key `{}` is not a column of a table", cx.column_name(col))
        })?;
    }
}

/// What in the query or its tables keeps a join on these keys from being colocated.
fn obstacle<'a>(cx: &Cx<'a>, keys: &[(Col, Col)], left: Rel<'a>, right: Rel<'a>) -> Option<String> {
    let traced: Vec<_> =
        keys.iter().map(|&(a, b)| Ok((stored(cx, left, a)?, stored(cx, right, b)?))).collect();
    let pairs: Vec<_> = traced.iter().flatten().copied().collect();
    let computed = traced.iter().find_map(|pair: &Result<_, String>| pair.clone().err());
    let between = |a: Table, b: Table| {
        let one = a.design();
        let other = b.design();
        let paired = |(x, y): (&usize, &usize)| pairs.contains(&((a, *x), (b, *y)));
        let columns = |table: Table| {
            let names: Vec<_> = table
                .design()
                .bucket_columns
                .iter()
                .filter_map(|at| table.column_name(*at))
                .collect();
            format!("{}({})", table.name(), names.join(", "))
        };
        if let Some(plain) = [a, b].iter().find(|table| table.design().bucket_columns.is_empty()) {
            return Some(format!("`{}` has no buckets", plain.name()));
        }
        match (&one.group, &other.group) {
            (Some(x), Some(y)) if x != y => {
                Some(format!("`{}` is in another group: `{y}`, not `{x}`", b.name()))
            }
            (x @ None, _) | (x, None) if one.name != other.name || one.partitions.len() > 1 => {
                Some(format!(
                    "`{}` is in no colocate group",
                    if x.is_none() { a } else { b }.0.name()
                ))
            }
            _ if one.bucket_columns.iter().zip(&other.bucket_columns).all(paired) => None,
            _ => computed.clone().or_else(|| {
                Some(format!(
                    "it is on other keys than the bucket columns {} = {}",
                    columns(a),
                    columns(b)
                ))
            }),
        }
    };
    let problems: Option<Vec<_>> = pairs.iter().map(|(a, b)| between(a.0, b.0)).collect();
    match problems {
        Some(problems) => problems
            .into_iter()
            .next()
            .or(computed)
            .or_else(|| Some("it has no equality".to_owned())),
        None if cx.setting("disable_colocate_join", false) => {
            Some("disable_colocate_join is set".to_owned())
        }
        None => None,
    }
}

/// Why a logical plan with a join hint has no physical one.
pub(crate) fn unmet_hint<'a>(cx: &Cx<'a>, plan: Rel<'a>) -> Option<String> {
    let below = || plan.inputs().iter().find_map(|input| deeper(|| unmet_hint(cx, *input)));
    let RelOp::Join(join) = plan.op() else { return below() };
    let keys = weir_rules::compiled::join_keys(cx, plan);
    let (problem, certain) = match join.hint.and_then(|hint| hint.strategy) {
        None => return below(),
        Some(Strategy::BroadcastJoin) => {
            ("a right or full join cannot broadcast here".to_owned(), false)
        }
        _ if keys.is_empty() => ("only a join on an equality can be partitioned".to_owned(), true),
        Some(Strategy::ShuffleJoin) => ("a nested loop cannot be partitioned".to_owned(), false),
        Some(Strategy::BucketJoin) => {
            ("the keys do not cover the bucket columns of the left side".to_owned(), false)
        }
        Some(Strategy::ColocateJoin) => match obstacle(cx, keys, join.left, join.right) {
            Some(problem) => (problem, true),
            None => ("the rows of one side have left their buckets".to_owned(), false),
        },
    };
    if certain { Some(problem) } else { below().or(Some(problem)) }
}
