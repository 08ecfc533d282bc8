//! Visiting and rebuilding the fields of any declared type.

use crate::{Algebra, Host};

/// A value of the rule language. Its leaves are the nodes in it, and whatever else the plan type
/// looks for.
pub trait Walk<'a, A: Algebra>: Copy + PartialEq {
    /// Shows `_visit` each leaf, in field order. `_defining` holds within a `#[defines]` field.
    #[inline]
    fn walk(self, _defining: bool, _visit: &mut impl FnMut(A::Leaf<'a>)) {}

    /// The value with each leaf changed to one of the same kind, in field order.
    #[inline]
    fn rebuild(
        self,
        _cx: &A::Cx<'a>,
        _change: &mut impl FnMut(A::Leaf<'a>) -> A::Leaf<'a>,
    ) -> Self {
        self
    }
}

impl<A: Algebra> Walk<'_, A> for bool {}
impl<A: Algebra> Walk<'_, A> for i64 {}
impl<A: Algebra> Walk<'_, A> for f64 {}
impl<'a, A: Algebra> Walk<'a, A> for &'a str {}

impl<'a, A: Algebra, T: Walk<'a, A>> Walk<'a, A> for Option<T> {
    fn walk(self, defining: bool, visit: &mut impl FnMut(A::Leaf<'a>)) {
        self.into_iter().for_each(|item| item.walk(defining, visit));
    }

    fn rebuild(self, cx: &A::Cx<'a>, change: &mut impl FnMut(A::Leaf<'a>) -> A::Leaf<'a>) -> Self {
        self.map(|item| item.rebuild(cx, change))
    }
}

impl<'a, A: Algebra, T: Walk<'a, A>> Walk<'a, A> for &'a [T] {
    fn walk(self, defining: bool, visit: &mut impl FnMut(A::Leaf<'a>)) {
        self.iter().for_each(|item| item.walk(defining, visit));
    }

    /// A list that does not change is not copied.
    fn rebuild(self, cx: &A::Cx<'a>, change: &mut impl FnMut(A::Leaf<'a>) -> A::Leaf<'a>) -> Self {
        let mut rebuilt = self.iter().map(|item| item.rebuild(cx, change));
        let Some((at, new)) = rebuilt.by_ref().enumerate().find(|(at, new)| *new != self[*at])
        else {
            return self;
        };
        cx.context().collect(self[..at].iter().copied().chain([new]).chain(rebuilt))
    }
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),*))*) => {$(
        impl<'a, A: Algebra, $($part: Walk<'a, A>),*> Walk<'a, A> for ($($part),*) {
            fn walk(self, defining: bool, visit: &mut impl FnMut(A::Leaf<'a>)) {
                $(self.$at.walk(defining, visit);)*
            }

            fn rebuild(self, cx: &A::Cx<'a>, change: &mut impl FnMut(A::Leaf<'a>) -> A::Leaf<'a>) -> Self {
                ($(self.$at.rebuild(cx, change)),*)
            }
        }
    )*};
}

crate::each_tuple!(tuples);
