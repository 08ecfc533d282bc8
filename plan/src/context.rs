//! The arena and tables of one query.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;

use bumpalo::Bump;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::estimate::Lineage;
use crate::overflow::Origin;
use crate::runtime::Carried;
use crate::settings::FromSetting;
use crate::{
    Col, Column, Evaluator, Expr, ExprOp, Literal, Query, Rel, RelOp, Settings, Type, Value, derive,
};

/// The memory of one query's plans, freed all at once.
pub struct Arena(Bump);

impl Default for Arena {
    fn default() -> Self {
        Self(Bump::with_capacity(FIRST_BYTES))
    }
}

/// What the arena and the tables start with: about what a query of TPC-H needs.
const FIRST_BYTES: usize = 96 << 10;
const FIRST_NODES: usize = 256;

/// Nodes by their operators. Each keeps its hash, so that growing visits no node.
struct Interned<T>(RefCell<HashTable<(u64, T)>>);

impl<T: Copy> Interned<T> {
    fn new() -> Self {
        Self(RefCell::new(HashTable::with_capacity(FIRST_NODES)))
    }

    fn len(&self) -> usize {
        self.0.borrow().len()
    }

    fn find(&self, hash: u64, is_it: impl Fn(T) -> bool) -> Option<T> {
        self.0.borrow().find(hash, |&(own, node)| own == hash && is_it(node)).map(|(_, node)| *node)
    }

    fn add(&self, hash: u64, node: T) -> T {
        self.0.borrow_mut().insert_unique(hash, (hash, node), |(hash, _)| *hash);
        node
    }
}

/// Everything that planning one query shares.
pub struct Cx<'a> {
    pub(crate) bump: &'a Bump,
    /// Looks functions up and computes constants.
    pub evaluator: &'a dyn Evaluator,
    /// The settings in force.
    pub settings: &'a Settings,
    /// What `query` is in rules.
    pub query: Cell<Query>,
    columns: RefCell<Vec<(&'a str, Type, Origin<'a>)>>,
    hasher: RandomState,
    rels: Interned<Rel<'a>>,
    exprs: Interned<Expr<'a>>,
    /// The expression that reads each column, once there is one.
    reads: RefCell<Vec<Option<Expr<'a>>>>,
    pub(crate) leaves: RefCell<derive::Leaves<'a>>,
    pub(crate) fresh: RefCell<HashMap<(u64, &'a str, Type), Col>>,
    pub(crate) properties: RefCell<HashMap<(usize, Rel<'a>), Carried<'a>>>,
    pub(crate) lineages: RefCell<HashMap<(Rel<'a>, Col), Lineage<'a>>>,
    /// The latest definition of each CTE, from which its readers are estimated.
    pub(crate) ctes: RefCell<HashMap<Col, Rel<'a>>>,
    pub(crate) bucketings: RefCell<HashMap<Rel<'a>, &'a [crate::Bucketing<'a>]>>,
    pub(crate) views: RefCell<Vec<crate::views::Definition<'a>>>,
    /// What rules report to, once it is started.
    pub watch: crate::Watch,
    failure: RefCell<Option<String>>,
}

impl Query {
    /// A query for this many nodes with this many streams each.
    pub fn on(nodes: i64, streams: i64) -> Self {
        Self { joins: 0, nodes, streams, designed: false, views: false }
    }
}

impl<'a> Cx<'a> {
    /// A context for one node with one stream; set `query` for another layout.
    pub fn new(arena: &'a Arena, evaluator: &'a dyn Evaluator, settings: &'a Settings) -> Self {
        Self {
            bump: &arena.0,
            evaluator,
            settings,
            query: Cell::new(Query::on(1, 1)),
            columns: RefCell::new(Vec::with_capacity(FIRST_NODES)),
            hasher: RandomState::default(),
            rels: Interned::new(),
            exprs: Interned::new(),
            reads: RefCell::new(Vec::with_capacity(FIRST_NODES)),
            leaves: Default::default(),
            fresh: Default::default(),
            properties: RefCell::new(HashMap::with_capacity_and_hasher(
                FIRST_NODES / 4,
                Default::default(),
            )),
            lineages: RefCell::new(HashMap::with_capacity_and_hasher(
                FIRST_NODES / 4,
                Default::default(),
            )),
            ctes: Default::default(),
            bucketings: Default::default(),
            views: Default::default(),
            watch: Default::default(),
            failure: Default::default(),
        }
    }

    /// The node for a relational operator.
    pub fn rel(&self, op: impl Into<RelOp<'a>>) -> Rel<'a> {
        self.intern_rel(op.into())
    }

    fn intern_rel(&self, op: RelOp<'a>) -> Rel<'a> {
        let op = op.canonical(self);
        match op {
            RelOp::With(with) => _ = self.ctes.borrow_mut().insert(with.id, with.def),
            RelOp::Scan(crate::Scan { table, .. })
            | RelOp::TableScan(crate::TableScan { table, .. })
                if !table.design().is_plain() =>
            {
                self.query.update(|query| Query { designed: true, ..query })
            }
            _ => {}
        }
        let hash = self.hasher.hash_one(op);
        let known = self.rels.find(hash, |rel| *rel.op() == op);
        known.unwrap_or_else(|| self.rels.add(hash, derive::rel(self, op, self.rels.len() as u32)))
    }

    /// The node for a scalar operator.
    pub fn expr(&self, op: impl Into<ExprOp<'a>>) -> Expr<'a> {
        self.intern_expr(op.into())
    }

    fn intern_expr(&self, op: ExprOp<'a>) -> Expr<'a> {
        let op = op.canonical(self);
        let hash = self.hasher.hash_one(op);
        self.exprs.find(hash, |expr| *expr.op() == op).unwrap_or_else(|| {
            let fallible = derive::can_fail(self, op);
            self.exprs.add(hash, derive::expr(self, op, self.exprs.len() as u32, fallible))
        })
    }

    /// The number of different expressions made so far.
    pub fn expr_count(&self) -> usize {
        self.exprs.len()
    }

    /// The expression that reads a column.
    pub fn read(&self, col: Col) -> Expr<'a> {
        let known = self.reads.borrow()[col.index()];
        known.unwrap_or_else(|| {
            let read = self.expr(Column { col });
            *self.reads.borrow_mut()[col.index()].insert(read)
        })
    }

    /// A constant.
    pub fn literal(&self, value: Value<'a>, ty: Type) -> Expr<'a> {
        self.expr(Literal { value, ty })
    }

    /// A new column. Its name is only for people.
    pub fn column(&self, name: &str, ty: Type) -> Col {
        self.column_from(name, ty, Origin::Unknown)
    }

    pub(crate) fn column_from(&self, name: &str, ty: Type, origin: Origin<'a>) -> Col {
        let mut columns = self.columns.borrow_mut();
        columns.push((self.text(name), ty, origin));
        self.reads.borrow_mut().push(None);
        Col(columns.len() as u32 - 1)
    }

    pub(crate) fn origin(&self, col: Col) -> Origin<'a> {
        self.columns.borrow()[col.index()].2
    }

    /// The name that a column is shown with.
    pub fn column_name(&self, col: Col) -> &'a str {
        self.columns.borrow()[col.index()].0
    }

    /// The type of a column.
    pub fn column_type(&self, col: Col) -> Type {
        self.columns.borrow()[col.index()].1
    }

    pub(crate) fn retype(&self, col: Col, ty: Type) {
        self.columns.borrow_mut()[col.index()].1 = ty;
    }

    /// Moves a value into the arena.
    pub fn store<T: Copy>(&self, value: T) -> &'a T {
        self.bump.alloc(value)
    }

    /// Copies a string into the arena.
    pub fn text(&self, text: &str) -> &'a str {
        self.bump.alloc_str(text)
    }

    /// Copies a list into the arena.
    pub fn list<T: Copy>(&self, items: &[T]) -> &'a [T] {
        self.bump.alloc_slice_copy(items)
    }

    /// Gathers a list in the arena.
    pub fn collect<T: Copy>(&self, items: impl IntoIterator<Item = T>) -> &'a [T] {
        let mut items = items.into_iter();
        let Some(first) = items.next() else { return &[] };
        let (least, most) = items.size_hint();
        let mut room = self.bump.alloc_slice_fill_copy(1 + most.unwrap_or(least.max(3)), first);
        let mut used = 1;
        for item in items {
            if used == room.len() {
                let larger = self.bump.alloc_slice_fill_copy(2 * used, first);
                larger[..used].copy_from_slice(room);
                room = larger;
            }
            room[used] = item;
            used += 1;
        }
        &room[..used]
    }

    /// The value of a setting, or `default` if it is not declared.
    pub fn setting<T: FromSetting<'a>>(&self, name: &str, default: T) -> T {
        self.settings.get(name).and_then(T::from_setting).unwrap_or(default)
    }

    /// Records an error in a look-up, which rules cannot handle. Planning ends with the first.
    pub fn fail(&self, message: String) {
        self.failure.borrow_mut().get_or_insert(message);
    }

    /// The error recorded, if any.
    pub fn take_failure(&self) -> Option<String> {
        self.failure.take()
    }
}
