//! GROUP BY.

use foldhash::HashMap;
use itertools::Itertools;
use sqlparser::ast;
use sqlparser::ast::GroupByWithModifier;
use weir_plan::any_rename;
use weir_plan::{
    Case, Col, Cols, Compare, Comparison, Cx, Def, Expr, GroupingSets, Rel, Type, Value, When,
};

use super::Binder;
use super::block::{Block, GroupKey, Grouping, Source, Stage};
use super::literal::position_in;
use super::scope::{Named, Reach, Relation};
use crate::build::Rows;
use crate::engine::{Call, Engine, Kind, Modifiers, Over};
use crate::error::{Error, Result};
use crate::refuse;

/// A cube has a set for each subset of its keys.
const MAX_CUBE_KEYS: usize = 12;
/// As many as the largest cube has, which is also PostgreSQL's limit.
const MAX_GROUPING_SETS: usize = 1 << MAX_CUBE_KEYS;

pub(super) enum GroupBy<'s> {
    Nothing,
    /// By each item of the select list that has no aggregate.
    All,
    Keys(Vec<&'s ast::Expr>, &'s [GroupByWithModifier]),
}

impl GroupBy<'_> {
    pub fn has_sets(&self) -> bool {
        use ast::Expr::{Cube, GroupingSets, Rollup};
        let is_sets = |key: &&ast::Expr| matches!(key, Cube(_) | GroupingSets(_) | Rollup(_));
        matches!(self, Self::Keys(keys, modifiers) if !modifiers.is_empty() || keys.iter().any(is_sets))
    }
}

/// Gives a column of its own to each name for a value that another has too. A grouping set may have one without the other.
pub(super) fn set_apart<'a>(cx: &Cx<'a>, input: &mut Relation<'a>) {
    let mut seen = foldhash::HashSet::default();
    let mut defs = Vec::new();
    for column in input.scope.edit().iter_mut().filter(|it| it.reach == Reach::Always) {
        if !seen.insert(column.col) {
            let expr = cx.read(column.col);
            column.col = cx.column(column.name, expr.ty());
            defs.push(weir_plan::Def { col: column.col, expr });
        }
    }
    if !defs.is_empty() {
        input.rows.rel =
            cx.rel(weir_plan::Project { defs: cx.list(&defs), input: input.rows.plan(cx) });
    }
}

/// The keys of each grouping set.
type Sets<'s> = Vec<Vec<&'s ast::Expr>>;

fn rollup<'s>(parts: &[Vec<&'s ast::Expr>]) -> Sets<'s> {
    (0..=parts.len()).rev().map(|count| parts[..count].concat()).collect()
}

fn cube<'s>(parts: &[Vec<&'s ast::Expr>]) -> Result<Sets<'s>> {
    if parts.len() > MAX_CUBE_KEYS {
        return refuse!("CUBE has more than the limit of {MAX_CUBE_KEYS} keys");
    }
    Ok(parts.iter().cloned().powerset().map(|set| set.concat()).collect())
}

/// Each set of one element with each set of the others.
fn product<'s>(elements: impl Iterator<Item = &'s ast::Expr>) -> Result<Sets<'s>> {
    let mut all = vec![Vec::new()];
    for element in elements {
        let sets = sets_of(element)?;
        if all.len() * sets.len() > MAX_GROUPING_SETS {
            return refuse!(
                "GROUP BY has more than the limit of {MAX_GROUPING_SETS} grouping sets"
            );
        } else if let [only] = &sets[..] {
            all.iter_mut().for_each(|set: &mut Vec<_>| set.extend(only));
        } else {
            all = all.iter().cartesian_product(&sets).map(|(a, b)| [&a[..], b].concat()).collect();
        }
    }
    Ok(all)
}

fn sets_of(element: &ast::Expr) -> Result<Sets<'_>> {
    fn parts(lists: &[Vec<ast::Expr>]) -> Sets<'_> {
        lists.iter().map(|list| list.iter().collect()).collect()
    }
    Ok(match element {
        ast::Expr::Rollup(lists) => rollup(&parts(lists)),
        ast::Expr::Cube(lists) => cube(&parts(lists))?,
        ast::Expr::GroupingSets(sets) => {
            sets.iter().map(|set| product(set.iter())).flatten_ok().try_collect()?
        }
        ast::Expr::Tuple(keys) => product(keys.iter())?,
        key => vec![vec![key]],
    })
}

/// The expression with each part that is a key replaced by that key's column.
pub(super) fn substituted<'a>(
    cx: &Cx<'a>,
    expr: Expr<'a>,
    keys: &HashMap<Expr<'a>, Col>,
) -> Expr<'a> {
    match keys.get(&expr) {
        Some(key) => cx.read(*key),
        None if expr.cols().is_empty() && !expr.volatile() => expr,
        None => expr.map_inputs(cx, |part| substituted(cx, part, keys)),
    }
}

/// One value for all that are equal. Intervals such as 1 day and 24 hours are, and no spelling can
/// replace the other, so each takes the least that is among the rows. Any other value is its own.
pub(super) fn representative<'a>(
    cx: &Cx<'a>,
    engine: &dyn Engine<'a>,
    rows: &mut Rows<'a>,
    value: Expr<'a>,
) -> Result<Expr<'a>> {
    if engine.kind(value.ty()) != Kind::Interval || value.cols().is_empty() {
        return Ok(value);
    }
    let value = cx.read(rows.own_column(cx, rows.guarded(cx, value), "key"));
    let length = rows.column(cx, engine.sort_key(value)?, "length");
    let over =
        Over { partition: vec![cx.read(length)], order: Vec::new(), frame: None, exclusion: None };
    let call = Call { name: "min", built_in: true, is_stock: false, args: &[value], labels: &[] };
    let least =
        engine.aggregate(rows, call, &Modifiers { over: Some(over), ..Modifiers::default() })?.call;
    rows.window(cx, Cols::of(cx, &[length]), &[], &[least]);
    Ok(cx.read(least.col))
}

/// Makes the stages above a grouping read its groups.
struct Regrouping<'a, 'c> {
    cx: &'c Cx<'a>,
    keys: HashMap<Expr<'a>, Col>,
    /// The keys that are columns of the input, where the groups have other columns for them.
    renamed: Vec<(Col, Col)>,
    stand_in: Rel<'a>,
    groups: Rel<'a>,
}

impl<'a> Regrouping<'a, '_> {
    fn plan(&self, rel: Rel<'a>) -> Rel<'a> {
        self.chain(rel, true)
    }

    /// Only first inputs lead to the stand-in. The others are subqueries, which may read the keys.
    fn chain(&self, rel: Rel<'a>, leads_to_input: bool) -> Rel<'a> {
        let cx = self.cx;
        if leads_to_input && rel == self.stand_in {
            return self.groups;
        } else if !leads_to_input && rel.outer().disjoint(self.stand_in.cols()) {
            return rel;
        }
        let mut is_first = leads_to_input;
        let rel = rel.map_inputs(cx, |input| self.chain(input, std::mem::take(&mut is_first)));
        let rel = rel.map_exprs(cx, |expr| substituted(cx, expr, &self.keys));
        if self.renamed.is_empty() { rel } else { weir_plan::rel_rename(cx, rel, &self.renamed) }
    }
}

impl<'a, 's> Binder<'a, 's> {
    pub(super) fn group_by(&mut self, group_by: &GroupBy<'s>) -> Result<()> {
        let cx = self.cx;
        let GroupBy::Keys(keys, modifiers) = group_by else { return Ok(()) };
        let each = || keys.iter().map(|key| vec![*key]).collect_vec();
        let sets = match modifiers {
            [] => product(keys.iter().copied())?,
            [GroupByWithModifier::Rollup] => rollup(&each()),
            [GroupByWithModifier::Cube] => cube(&each())?,
            _ => return refuse!("GROUP BY .. {} is not supported", modifiers.iter().join(" ")),
        };
        let has_sets = sets.len() > 1;
        self.block().grouping = Some(Grouping::default());
        // A key of many sets is bound once.
        let mut known = HashMap::<&ast::Expr, Col>::default();
        let mut bound = Vec::new();
        for set in sets {
            let mut cols = Vec::new();
            for key in set {
                let col = match known.get(key) {
                    Some(col) => *col,
                    None => self.group_key(key, has_sets)?,
                };
                known.insert(key, *cols.push_mut(col));
            }
            bound.push(Cols::of(cx, &cols));
        }
        self.block().grouping.get_or_insert_default().sets =
            has_sets.then(|| (cx.column("set", Type::Int(64)), bound));
        Ok(())
    }

    /// The item of the select list that a key means by its position or its alias.
    fn item_meant(&mut self, key: &ast::Expr) -> Result<Option<usize>> {
        if let ast::Expr::Identifier(name) = key {
            let name = self.wanted(name);
            let is_input = self.block().scope.find(&[], name)?.is_some();
            return Ok(if is_input { None } else { self.alias(name) });
        }
        position_in(key, self.block().items.len(), "GROUP BY")
    }

    fn group_key(&mut self, key: &'s ast::Expr, has_sets: bool) -> Result<Col> {
        let before = self.rows().rel;
        let item = self.item_meant(key)?;
        let (written, value) = match item {
            Some(at) => (self.block().items[at].source, self.item(at)?),
            None => (Source::Written(key), self.expr(key)?),
        };
        // What has made columns of its own, or reads none, cannot be told by its value alone.
        let has_columns = self.rows().rel != before || self.block().early_unnest.is_some();
        let is_unique = has_columns || value.volatile() || value.cols().is_empty();
        let col = self.add_key(value, has_sets)?;
        if let (true, Source::Written(written)) = (is_unique, written) {
            self.block().grouping.get_or_insert_default().written.push((written, col));
        }
        Ok(col)
    }

    fn add_key(&mut self, value: Expr<'a>, has_sets: bool) -> Result<Col> {
        let (cx, engine) = (self.cx, self.engine);
        let block = self.block();
        let key = representative(cx, engine, &mut block.stages[Stage::Input as usize], value)?;
        let key = engine.grouping_key(key);
        let keys = &mut block.grouping.get_or_insert_default().keys;
        let GroupKey { input: _, output } = *keys.entry(value).or_insert_with(|| {
            let input = block.stages[Stage::Input as usize].own_column(cx, key, "key");
            // A set that leaves a key out has NULL for it, so that is not the input's column.
            GroupKey {
                input,
                output: if has_sets { cx.column(cx.column_name(input), key.ty()) } else { input },
            }
        });
        block.made.insert(output);
        Ok(output)
    }

    pub(super) fn group_by_all(&mut self, selected: &[Expr<'a>]) -> Result<()> {
        let input = self.block().stand_in.cols();
        self.block().grouping.get_or_insert_default();
        let is_key = |value: &&Expr| {
            (!value.cols().is_empty() || value.volatile()) && value.cols().subset(input)
        };
        selected.iter().filter(is_key).try_for_each(|value| self.add_key(*value, false).map(drop))
    }

    /// The column of a key that is written just like this, after the grouping.
    pub(super) fn written_key(&self, written: &ast::Expr) -> Option<Expr<'a>> {
        let block = self.blocks.last().filter(|block| block.place.stage != Stage::Input)?;
        let (_, col) = block.grouping.as_ref()?.written.iter().find(|(key, _)| *key == written)?;
        Some(self.cx.read(*col))
    }

    /// `GROUPING(args)`: a bit for each argument that the row's set leaves out.
    pub(super) fn grouping_bits(&mut self, args: &[Expr<'a>]) -> Result<Expr<'a>> {
        let cx = self.cx;
        let block = self.block();
        let Some(Grouping { keys, written: _, sets }) =
            block.grouping.as_ref().filter(|_| block.place.stage != Stage::Input)
        else {
            return refuse!("GROUPING needs a GROUP BY, and cannot stand before it");
        };
        let is_key = |col: &Col| keys.values().any(|key| key.output == *col);
        let key =
            |arg: &Expr<'a>| keys.get(arg).map(|key| key.output).or(arg.as_column().filter(is_key));
        let Some(args) = args.iter().map(key).collect::<Option<Vec<_>>>() else {
            return refuse!("the arguments of GROUPING must be grouping keys");
        };
        if args.is_empty() || args.len() >= i32::BITS as usize {
            return refuse!("GROUPING takes from 1 to 31 arguments");
        }
        let number = |n, width| cx.literal(Value::Int(n), Type::Int(width));
        let Some((id, sets)) = sets else { return Ok(number(0, 32)) };
        let when = |(set, at): (&Cols, i64)| {
            let bits = args.iter().fold(0, |bits, arg| bits << 1 | i64::from(!set.contains(*arg)));
            let test = cx.expr(Compare { op: Comparison::Eq, a: cx.read(*id), b: number(at, 64) });
            (bits != 0).then(|| When { test, then: number(bits, 32) })
        };
        Ok(match cx.collect(sets.iter().zip(0..).filter_map(when)) {
            [] => number(0, 32),
            whens => cx.expr(Case { whens, otherwise: number(0, 32) }),
        })
    }

    /// Puts the grouping under the later stages, and checks that they read nothing but its groups.
    pub(super) fn grouped(
        &self,
        mut block: Block<'a, 's>,
        above: Rows<'a>,
        columns: &mut [Named<'a>],
    ) -> Result<Rows<'a>> {
        let cx = self.cx;
        let mut grouping = block.grouping.take().unwrap_or_default();
        let mut regrouped = regroup(cx, &mut block, &grouping, &above, columns);
        let mut strays = stray_columns(cx, block.stand_in, &regrouped, columns);
        if !strays.is_empty() && grouping.sets.is_none() {
            // A table's key determines its other columns, so grouping by those too changes no group.
            let is_key = |col: &Col| grouping.keys.contains_key(&cx.read(*col));
            let determined = block.scope.keys.iter().filter(|(key, _)| key.iter().all(is_key));
            let determined =
                Cols::of(cx, &determined.flat_map(|(_, cols)| cols).copied().collect_vec());
            let added = strays.intersect(cx, determined).iter();
            grouping
                .keys
                .extend(added.map(|col| (cx.read(col), GroupKey { input: col, output: col })));
            regrouped = regroup(cx, &mut block, &grouping, &above, columns);
            strays = strays.minus(cx, determined);
        }
        let Some(stray) = strays.iter().next() else { return Ok(regrouped) };
        let name = block
            .scope
            .all()
            .iter()
            .find(|it| it.col == stray)
            .map_or(cx.column_name(stray), |it| it.name);
        let place = block.late_reads.iter().find(|(col, _)| *col == stray).map(|(_, place)| *place);
        Err(Error {
            message: format!("`{name}` must be a grouping key or within an aggregate"),
            place,
        })
    }
}

fn regroup<'a>(
    cx: &Cx<'a>,
    block: &mut Block<'a, '_>,
    grouping: &Grouping<'a, '_>,
    above: &Rows<'a>,
    columns: &mut [Named<'a>],
) -> Rows<'a> {
    let aggs = block.aggregates.values().copied().collect_vec();
    let mut groups = Rows::new(block.stages[Stage::Input as usize].plan(cx));
    match &grouping.sets {
        None => {
            groups.aggregate(cx, &grouping.keys.values().map(|key| key.input).collect_vec(), &aggs)
        }
        Some((id, sets)) => {
            let keys = cx.collect(
                grouping.keys.values().map(|key| Def { col: key.output, expr: cx.read(key.input) }),
            );
            let sets = cx.collect(
                sets.iter().zip(0..).map(|(keys, id)| weir_plan::Grouping { id, keys: *keys }),
            );
            groups.rel = cx.rel(GroupingSets {
                keys,
                id: *id,
                sets,
                aggs: cx.list(&aggs),
                input: groups.rel,
            });
        }
    }
    // A constant is the same constant after the grouping, not the key that equals it.
    let moved = |(value, key): &(&Expr, &GroupKey)| {
        (!value.cols().is_empty() || value.volatile()) && value.as_column() != Some(key.output)
    };
    let keys: HashMap<_, _> =
        grouping.keys.iter().filter(moved).map(|(value, key)| (*value, key.output)).collect();
    let renamed =
        keys.iter().filter_map(|(value, key)| Some((value.as_column()?, *key))).collect_vec();
    columns.iter_mut().for_each(|column| column.col = any_rename(cx, column.col, &renamed));
    let order = any_rename(cx, above.order, &renamed);
    let mut rows = Rows::new(
        Regrouping { cx, keys, renamed, stand_in: block.stand_in, groups: groups.rel }
            .plan(above.rel),
    );
    rows.order = order;
    rows
}

/// The columns of the input that are read above the grouping, though the groups do not have them.
fn stray_columns<'a>(
    cx: &Cx<'a>,
    input: Rel<'a>,
    rows: &Rows<'a>,
    columns: &[Named<'a>],
) -> Cols<'a> {
    let given = columns.iter().map(|it| it.col).chain(rows.order.iter().map(|key| key.col));
    let missing = Cols::of(cx, &given.filter(|col| !rows.has(*col)).collect_vec());
    rows.rel.outer().union(cx, missing).intersect(cx, input.cols())
}
