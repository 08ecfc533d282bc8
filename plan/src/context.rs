//! The arena and tables of one query.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use weir_rules_runtime::{Arena, Context};

use crate::estimate::Lineage;
use crate::overflow::Origin;
use crate::{
    Col, Column, Estimator, Evaluator, Expr, ExprOp, Literal, OperatorInfo, Query, Rel, RelOp,
    Settings, Type, Value, derive, frames,
};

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

/// Everything that planning one query shares. It has the methods of a [`Context`] too.
pub struct Cx<'a> {
    context: Context<'a>,
    /// Looks functions up and computes constants.
    pub evaluator: &'a dyn Evaluator,
    /// Has the last word on each estimate of rows.
    pub estimator: Option<&'a dyn Estimator>,
    /// The operators of other crates that notation and messages may name.
    pub operators: &'a [OperatorInfo],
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

    pub(crate) lineages: RefCell<HashMap<(Rel<'a>, Col), Lineage<'a>>>,
    /// The latest definition of each CTE, from which its readers are estimated.
    pub(crate) ctes: RefCell<HashMap<Col, Rel<'a>>>,
    pub(crate) bucketings: RefCell<HashMap<Rel<'a>, &'a [crate::Bucketing<'a>]>>,
    pub(crate) views: RefCell<Vec<crate::views::Definition<'a>>>,
}

impl<'a> std::ops::Deref for Cx<'a> {
    type Target = Context<'a>;

    #[inline]
    fn deref(&self) -> &Context<'a> {
        &self.context
    }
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
        arena.reserve(FIRST_BYTES);
        let context = Context::new(arena, settings);
        context.reserve(FIRST_NODES / 4);
        Self {
            context,
            evaluator,
            estimator: None,
            operators: &[],
            query: Cell::new(Query::on(1, 1)),
            columns: RefCell::new(Vec::with_capacity(FIRST_NODES)),
            hasher: RandomState::default(),
            rels: Interned::new(),
            exprs: Interned::new(),
            reads: RefCell::new(Vec::with_capacity(FIRST_NODES)),
            leaves: Default::default(),
            fresh: Default::default(),
            lineages: RefCell::new(HashMap::with_capacity_and_hasher(
                FIRST_NODES / 4,
                Default::default(),
            )),
            ctes: Default::default(),
            bucketings: Default::default(),
            views: Default::default(),
        }
    }

    /// The node for a relational operator.
    pub fn rel(&self, op: impl Into<RelOp<'a>>) -> Rel<'a> {
        self.intern_rel(op.into())
    }

    fn intern_rel(&self, op: RelOp<'a>) -> Rel<'a> {
        let mut op = op.canonical(self);
        frames::settle(self, &mut op);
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
        let op = match op {
            ExprOp::Literal(Literal { value, ty }) => Literal { value: value.typed(ty), ty }.into(),
            _ => op.canonical(self),
        };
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
}
