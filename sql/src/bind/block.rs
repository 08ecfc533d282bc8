//! One SELECT while it is bound.
//!
//! Its clauses are bound in the order in which names come into sight, which is not the order in which
//! they run: the select list holds aggregates that run before it. So each stage of the plan is built
//! over the same stand-in, and the stages are stacked at the end.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use sqlparser::ast;
use sqlparser::tokenizer::Span;
use weir_plan::{Agg, Col, Cols, Cx, Expr, Key, Rel};

use super::nested::EarlyUnnest;
use super::scope::{Relation, Scope};
use crate::build::Rows;
use crate::engine::Expansion;

/// The rows that an expression is evaluated for, in the order in which they come about.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Hash)]
pub(super) enum Stage {
    /// Those of FROM.
    Input,
    /// The groups, if there is an aggregate.
    Grouped,
    /// Those with the values of window functions.
    Windowed,
    /// Those that `unnest` in the select list makes.
    Output,
}

/// Where an expression stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    pub stage: Stage,
    /// The clause, as a message names it.
    pub clause: &'static str,
    /// How many items of the select list may be read by their aliases.
    pub aliases: usize,
    /// Whether an alias hides a column of an enclosing query, and one that is not a grouping key.
    pub prefers_aliases: bool,
}

impl Place {
    pub const fn new(stage: Stage, clause: &'static str) -> Self {
        Self { stage, clause, aliases: usize::MAX, prefers_aliases: false }
    }
}

/// One column of a select list.
pub(super) struct Item<'a, 's> {
    pub name: &'a str,
    pub source: Source<'a, 's>,
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a, 's> {
    Written(&'s ast::Expr),
    /// One that `*` stands for.
    Bound(Expr<'a>),
}

/// The keys of a GROUP BY.
#[derive(Default)]
pub(super) struct Grouping<'a, 's> {
    /// The column of the groups for each key, and that of the input which holds it.
    pub keys: IndexMap<Expr<'a>, GroupKey>,
    /// The keys that would be bound differently a second time, such as subqueries, as they are written.
    pub written: Vec<(&'s ast::Expr, Col)>,
    /// With ROLLUP, CUBE or GROUPING SETS: the column that numbers the sets, and each one's keys.
    pub sets: Option<(Col, Vec<Cols<'a>>)>,
}

#[derive(Clone, Copy)]
pub(super) struct GroupKey {
    pub input: Col,
    pub output: Col,
}

pub(super) struct Block<'a, 's> {
    pub scope: Scope<'a>,
    /// Whether a name is looked for here only after all other blocks.
    pub is_last_resort: bool,
    /// What the stages after the first are built over.
    pub stand_in: Rel<'a>,
    pub stages: [Rows<'a>; 4],
    pub place: Place,
    pub items: Vec<Item<'a, 's>>,
    /// The positions of the items that have aliases, by those in lower case.
    pub aliases: HashMap<Cow<'a, str>, Vec<usize>>,
    /// The value of each item at each stage at which it has been bound.
    pub values: HashMap<(usize, Stage), Expr<'a>>,
    pub named_windows: &'s [ast::NamedWindowDefinition],
    pub grouping: Option<Grouping<'a, 's>>,
    /// Within PIVOT, the test of the rows that belong to the column being bound.
    pub pivot_filter: Option<Expr<'a>>,
    /// The aggregate calls, each by what it is apart from its column.
    pub aggregates: IndexMap<Agg<'a>, Agg<'a>>,
    /// The window calls of each partitioning and order, likewise.
    pub windows: IndexMap<(Cols<'a>, &'a [Key]), IndexMap<Agg<'a>, Agg<'a>>>,
    /// The lists that the select list expands.
    pub expansions: Vec<Expansion>,
    pub early_unnest: Option<EarlyUnnest<'a>>,
    /// The structs that `unnest` is to give the fields of.
    pub structs: HashSet<Expr<'a>>,
    /// Whether a row stays that has nothing to expand.
    pub keeps_empty: bool,
    /// The columns that come about between the stages.
    pub made: HashSet<Col>,
    /// Where columns of the input are read after the grouping, for messages.
    pub late_reads: Vec<(Col, Span)>,
}

impl<'a> Block<'a, '_> {
    pub fn new(
        cx: &Cx<'a>,
        Relation { mut rows, scope }: Relation<'a>,
        clause: &'static str,
    ) -> Self {
        let stand_in = rows.plan(cx);
        Self {
            scope,
            is_last_resort: false,
            stand_in,
            stages: [rows, Rows::new(stand_in), Rows::new(stand_in), Rows::new(stand_in)],
            place: Place::new(Stage::Input, clause),
            items: Vec::new(),
            aliases: HashMap::default(),
            values: HashMap::default(),
            named_windows: &[],
            grouping: None,
            pivot_filter: None,
            aggregates: IndexMap::default(),
            windows: IndexMap::default(),
            expansions: Vec::new(),
            early_unnest: None,
            structs: HashSet::default(),
            keeps_empty: false,
            made: HashSet::default(),
            late_reads: Vec::new(),
        }
    }

    /// The rows of the stage that is being bound.
    pub fn rows(&mut self) -> &mut Rows<'a> {
        &mut self.stages[self.place.stage as usize]
    }

    /// A column of this block's own rows that holds an expression.
    pub fn column(&mut self, cx: &Cx<'a>, expr: Expr<'a>, name: &str) -> Col {
        let is_grouped = self.place.stage != Stage::Input && !expr.cols().is_empty();
        let key = self.grouping.as_ref().filter(|_| is_grouped).and_then(|it| it.keys.get(&expr));
        match key.map(|key| key.output).or(expr.as_column()) {
            Some(col) if self.made.contains(&col) => col,
            _ => self.rows().own_column(cx, expr, name),
        }
    }

    /// The rows of FROM with all that has been added to them, for a block that has no later stage.
    pub fn into_input(self) -> Relation<'a> {
        let [rows, ..] = self.stages;
        Relation { rows, scope: self.scope }
    }
}

/// Adds a call to those of an operator unless it has the same already, and gives its column.
pub(super) fn interned<'a>(calls: &mut IndexMap<Agg<'a>, Agg<'a>>, call: Agg<'a>) -> Col {
    let first = calls.first().map_or(call.col, |(key, _)| key.col);
    calls.entry(Agg { col: first, ..call }).or_insert(call).col
}

type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
