//! Groups of equivalent expressions.
//!
//! A group is represented by its first expression, and an expression in the memo has such
//! representatives as its inputs. Nodes are interned, so finding a duplicate is one look-up, and a
//! group's logical properties and estimates are simply those of its representative.

use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use weir_plan::{Cols, Cx, Delivered, Rel, RelOp, Size};

use super::GoalId;
use super::cost::size_of;
use crate::deeper;
use crate::properties::{Enforcer, Required};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct GroupId(pub usize);

pub(super) struct Group<'a> {
    pub first: Rel<'a>,
    pub logical: &'a [Rel<'a>],
    /// `None` until the implementation rules have run.
    pub physical: Option<&'a [Rel<'a>]>,
    pub explored: bool,
    /// The columns that operators above read, and so the size of what is really passed up.
    output: Option<(Cols<'a>, Size)>,
    pub goals: Vec<Goal<'a>>,
}

/// A required property, and what is known of the cost of meeting it.
#[derive(Clone, Copy)]
pub(super) struct Goal<'a> {
    pub required: Required<'a>,
    pub best: Option<Winner<'a>>,
    pub lower_bound: f64,
    pub upper_bound: f64,
    /// Its candidates are being costed.
    pub open: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Winner<'a> {
    pub op: Rel<'a>,
    pub inputs: &'a [GoalId],
    pub enforcers: [Option<Enforcer<'a>>; 2],
    pub delivered: Delivered<'a>,
    pub cost: f64,
    /// The cost without the enforcers.
    pub bare: f64,
}

pub(super) struct Memo<'a, 'c> {
    pub cx: &'c Cx<'a>,
    pub groups: Vec<Group<'a>>,
    homes: HashMap<Rel<'a>, GroupId>,
}

impl<'a, 'c> Memo<'a, 'c> {
    /// A memo with room for a plan of this many nodes, and for as many alternatives again.
    pub fn new(cx: &'c Cx<'a>, nodes: usize) -> Self {
        let homes = HashMap::with_capacity_and_hasher(4 * nodes, Default::default());
        Self { cx, groups: Vec::with_capacity(2 * nodes), homes }
    }

    /// The number of expressions.
    pub fn size(&self) -> usize {
        self.homes.len()
    }

    fn over_groups(&mut self, rel: Rel<'a>) -> Rel<'a> {
        rel.map_inputs(self.cx, |input| {
            let group = deeper(|| self.insert(input));
            self[group].first
        })
    }

    /// The group of a plan, made if need be. A physical one gets a group to itself.
    pub fn insert(&mut self, rel: Rel<'a>) -> GroupId {
        if let Some(group) = self.homes.get(&rel) {
            return *group;
        }
        let runs = !rel.op().is_logical()
            || rel.inputs().iter().any(|input| matches!(input.op(), RelOp::Needs(_)));
        let first = if runs { rel } else { self.over_groups(rel) };
        let group = *self.homes.entry(first).or_insert_with(|| {
            let only = self.cx.list(&[first]);
            let (logical, physical) = if runs { (&[][..], Some(only)) } else { (only, None) };
            first.set_members(logical);
            self.groups.push(Group {
                first,
                logical,
                physical,
                explored: false,
                output: None,
                goals: Vec::new(),
            });
            GroupId(self.groups.len() - 1)
        });
        self.homes.insert(rel, group);
        group
    }

    /// Adds a logical alternative to a group, and returns it if it is new there.
    pub fn add(&mut self, group: GroupId, rel: Rel<'a>) -> Option<Rel<'a>> {
        let rel = self.over_groups(rel);
        if self[group].logical.contains(&rel) {
            return None;
        }
        self.homes.entry(rel).or_insert(group);
        self[group].logical = self.cx.collect(self[group].logical.iter().copied().chain([rel]));
        self[group].first.set_members(self[group].logical);
        Some(rel)
    }

    pub fn goal(&mut self, group: GroupId, required: Required<'a>) -> usize {
        let goals = &mut self[group].goals;
        goals.iter().position(|goal| goal.required == required).unwrap_or_else(|| {
            goals.push(Goal {
                required,
                best: None,
                lower_bound: -1.0,
                upper_bound: 0.0,
                open: false,
            });
            goals.len() - 1
        })
    }

    /// Learns which of a group's columns matter from the first operator that reads it.
    pub fn note_reader(&mut self, parent: GroupId, op: Rel<'a>, group: GroupId) {
        if self[group].output.is_none() {
            let cx = self.cx;
            let first = self[group].first;
            let above = self[parent].output.map_or(Cols::default(), |(cols, _)| cols);
            let cols = first
                .cols()
                .intersect(cx, above)
                .union(cx, first.cols().intersect(cx, op.reads(cx)));
            self[group].output = Some((cols, size_of(cx, first, cols)));
        }
    }

    pub fn size_of(&self, group: GroupId) -> Size {
        let first = self[group].first;
        self[group].output.map_or_else(|| size_of(self.cx, first, first.cols()), |(_, size)| size)
    }

    /// An expression for which no rule gave a physical form.
    pub fn unimplemented(&self) -> Option<Rel<'a>> {
        self.groups
            .iter()
            .find(|group| group.physical.is_some_and(<[_]>::is_empty))
            .map(|group| group.first)
    }
}

impl<'a> Index<GroupId> for Memo<'a, '_> {
    type Output = Group<'a>;

    fn index(&self, group: GroupId) -> &Group<'a> {
        &self.groups[group.0]
    }
}

impl IndexMut<GroupId> for Memo<'_, '_> {
    fn index_mut(&mut self, group: GroupId) -> &mut Self::Output {
        &mut self.groups[group.0]
    }
}

impl<'a> Index<GoalId> for Memo<'a, '_> {
    type Output = Goal<'a>;

    fn index(&self, (group, goal): GoalId) -> &Goal<'a> {
        &self[group].goals[goal]
    }
}

impl IndexMut<GoalId> for Memo<'_, '_> {
    fn index_mut(&mut self, (group, goal): GoalId) -> &mut Self::Output {
        &mut self[group].goals[goal]
    }
}
