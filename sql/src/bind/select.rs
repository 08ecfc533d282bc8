//! SELECT.

use sqlparser::ast;
use sqlparser::ast::{Distinct, GroupByExpr, SelectFlavor, SelectItem};
use weir_plan::{Col, Cols, Key};

use super::Binder;
use super::block::{Block, Place, Source, Stage};
use super::group::{GroupBy, set_apart};
use super::order::OrderBy;
use super::scope::{Named, Relation};
use crate::build::{Rows, replaced};
use crate::error::{Result, unsupported};

/// One entry of a select list.
#[derive(Clone, Copy)]
pub(super) enum Entry<'s> {
    Written(&'s SelectItem),
    Expr(&'s ast::Expr, Option<&'s ast::Ident>),
    /// All the columns of the input.
    Star,
}

/// The clauses that apply to the rows of FROM. By default they give those rows as they are.
pub(super) struct Clauses<'s> {
    pub list: Vec<Entry<'s>>,
    pub selection: Option<&'s ast::Expr>,
    pub group_by: GroupBy<'s>,
    pub having: Option<&'s ast::Expr>,
    pub named_windows: &'s [ast::NamedWindowDefinition],
    pub qualify: Option<&'s ast::Expr>,
    pub distinct: Option<&'s Distinct>,
    pub order_by: OrderBy<'s>,
}

impl Default for Clauses<'_> {
    fn default() -> Self {
        Self {
            list: vec![Entry::Star],
            selection: None,
            group_by: GroupBy::Nothing,
            having: None,
            named_windows: &[],
            qualify: None,
            distinct: None,
            order_by: OrderBy::Keys(&[]),
        }
    }
}

impl<'s> Clauses<'s> {
    pub fn ordered_by(self, order: Option<&'s ast::OrderBy>) -> Result<Self> {
        Ok(Self { order_by: OrderBy::of(order)?, ..self })
    }
}

/// The columns that the clauses after FROM come to.
struct Outputs<'a> {
    columns: Vec<Named<'a>>,
    order: &'a [Key],
    distinct_on: Option<Vec<Col>>,
}

impl<'a, 's> Binder<'a, 's> {
    pub(super) fn select(
        &mut self,
        select: &'s ast::Select,
        order: Option<&'s ast::OrderBy>,
    ) -> Result<Relation<'a>> {
        let ast::Select {
            select_token: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
            // Neither can change a result.
            optimizer_hints: _,
            distribute_by: _,
        } = select;
        unsupported([
            (select_modifiers.is_some(), "a SELECT modifier"),
            (top.is_some(), "TOP"),
            (exclude.is_some(), "EXCLUDE after the select list"),
            (into.is_some(), "INTO within a query"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!sort_by.is_empty(), "SORT BY"),
            (value_table_mode.is_some(), "SELECT AS STRUCT or AS VALUE"),
        ])?;
        let list = match flavor {
            SelectFlavor::FromFirstNoSelect => vec![Entry::Star],
            SelectFlavor::Standard | SelectFlavor::FromFirst => {
                projection.iter().map(Entry::Written).collect()
            }
        };
        let group_by = match group_by {
            GroupByExpr::Expressions(keys, modifiers)
                if keys.is_empty() && modifiers.is_empty() =>
            {
                GroupBy::Nothing
            }
            GroupByExpr::Expressions(keys, modifiers) => {
                GroupBy::Keys(keys.iter().collect(), modifiers)
            }
            GroupByExpr::All(modifiers) => {
                unsupported([(!modifiers.is_empty(), "GROUP BY ALL with a modifier")])?;
                GroupBy::All
            }
        };
        let clauses = Clauses {
            list,
            selection: selection.as_ref(),
            group_by,
            having: having.as_ref(),
            named_windows: named_window,
            qualify: qualify.as_ref(),
            distinct: distinct.as_ref(),
            order_by: OrderBy::of(order)?,
        };
        let input = self.from(self.unit(), from, false)?;
        self.select_over(input, clauses)
    }

    pub(super) fn select_over(
        &mut self,
        mut input: Relation<'a>,
        clauses: Clauses<'s>,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        if clauses.group_by.has_sets() {
            set_apart(cx, &mut input);
        }
        let (block, outputs) = self.within(input, "WHERE", |binder| binder.clauses(&clauses))?;
        let Outputs { mut columns, order, distinct_on } = outputs;
        let mut rows = self.stacked(block, &mut columns, order, distinct_on.as_deref())?;
        let scope = columns.into_iter().collect();
        match clauses.distinct {
            Some(Distinct::Distinct) => {
                let order = if order.is_empty() { order } else { rows.order };
                let carried: Vec<_> = order.iter().map(|key| key.col).collect();
                let mut distinct = self.distinct(Relation { rows, scope }, &carried)?;
                distinct.rows.order = order;
                Ok(distinct)
            }
            Some(Distinct::On(_) | Distinct::All) | None => {
                rows.plan(cx);
                Ok(Relation { rows, scope })
            }
        }
    }

    fn clauses(&mut self, clauses: &Clauses<'s>) -> Result<Outputs<'a>> {
        let cx = self.cx;
        self.block().named_windows = clauses.named_windows;
        self.list_items(&clauses.list)?;
        self.filter(clauses.selection)?;
        let block = self.block();
        block.stand_in = block.rows().plan(cx);
        block.stages[1..].fill(Rows::new(block.stand_in));

        let after_aliases =
            |stage, clause| Place { prefers_aliases: true, ..Place::new(stage, clause) };
        self.at(after_aliases(Stage::Input, "GROUP BY"), |binder| {
            binder.group_by(&clauses.group_by)
        })?;
        if clauses.having.is_some() {
            self.block().grouping.get_or_insert_default();
        }
        self.at(after_aliases(Stage::Grouped, "HAVING"), |binder| binder.filter(clauses.having))?;
        self.at(after_aliases(Stage::Windowed, "QUALIFY"), |binder| {
            binder.filter(clauses.qualify)
        })?;

        self.block().place = Place::new(Stage::Output, "the select list");
        let mut columns = Vec::with_capacity(self.block().items.len());
        let mut selected = Vec::with_capacity(columns.capacity());
        for at in 0..self.block().items.len() {
            let name = self.block().items[at].name;
            for (name, value) in self.item_columns(at, name)? {
                let col = self.block().column(cx, value, name);
                self.block().values.insert((at, Stage::Output), cx.read(col));
                columns.push(Named::new(name, col));
                selected.push(value);
            }
        }
        if let GroupBy::All = clauses.group_by {
            self.group_by_all(&selected)?;
        }

        self.block().place = after_aliases(Stage::Output, "ORDER BY");
        let is_distinct = matches!(clauses.distinct, Some(Distinct::Distinct));
        let order = self.order_by(clauses.order_by, &columns, &selected, is_distinct)?;
        let distinct_on = match clauses.distinct {
            Some(Distinct::On(keys)) => {
                let key = |key| {
                    let key = self.output_or_expr(key, &columns, "DISTINCT ON")?;
                    let key = self.engine.sort_key(key)?;
                    Ok(self.block().column(cx, key, "key"))
                };
                Some(keys.iter().map(key).collect::<Result<_>>()?)
            }
            Some(Distinct::All | Distinct::Distinct) | None => None,
        };
        Ok(Outputs { columns, order, distinct_on })
    }

    /// Keeps the rows of the current stage for which a condition holds.
    pub(super) fn filter(&mut self, condition: Option<&'s ast::Expr>) -> Result<()> {
        let cx = self.cx;
        if let Some(condition) = condition {
            let preds = self.conjuncts(condition)?;
            self.rows().filter(cx, &preds);
        }
        Ok(())
    }

    /// The value of an item at the current stage. It sees only the aliases before its own.
    pub(super) fn item(&mut self, at: usize) -> Result<weir_plan::Expr<'a>> {
        let block = self.block();
        let place = Place { aliases: at, prefers_aliases: false, ..block.place };
        match block.items[at].source {
            Source::Bound(value) => Ok(value),
            Source::Written(written) => match self.written_key(written) {
                Some(key) => Ok(key),
                None => self.at(place, |binder| binder.expr(written)),
            },
        }
    }

    /// Stacks the stages, with the grouping, the windows and the expansion between them.
    fn stacked(
        &mut self,
        mut block: Block<'a, 's>,
        columns: &mut [Named<'a>],
        order: &'a [Key],
        distinct_on: Option<&[Col]>,
    ) -> Result<Rows<'a>> {
        let cx = self.cx;
        let stand_in = block.stand_in;
        let mut rows = Rows::new(stand_in);
        let mut stack = |rows: &mut Rows<'a>, stage: Stage| {
            rows.rel = replaced(cx, block.stages[stage as usize].plan(cx), stand_in, rows.rel);
        };
        stack(&mut rows, Stage::Grouped);
        for (&(partition, order), calls) in &block.windows {
            rows.window(cx, partition, order, &calls.values().copied().collect::<Vec<_>>());
        }
        stack(&mut rows, Stage::Windowed);
        if !block.expansions.is_empty() {
            self.engine.unnest(&mut rows, &block.expansions, block.keeps_empty);
        }
        stack(&mut rows, Stage::Output);
        let is_grouped = block.grouping.is_some() || !block.aggregates.is_empty();
        let inherited =
            if is_grouped || !block.expansions.is_empty() { &[] } else { block.stages[0].order };
        rows.order = if order.is_empty() { inherited } else { order };
        if let Some(keys) = distinct_on {
            rows.first_of_each(cx, Cols::of(cx, keys));
        }
        if is_grouped {
            return self.grouped(block, rows, columns);
        }
        let input = block.stages[Stage::Input as usize].plan(cx);
        rows.rel = replaced(cx, rows.rel, stand_in, input);
        Ok(rows)
    }
}
