//! The language's functions on lists, sets, options and numbers.

use crate::{Col, Cols, Cx};

fn position(index: i64, len: usize) -> usize {
    usize::try_from(index).unwrap_or(0).min(len)
}

/// Functions that need nothing from the context but are called like the rest.
macro_rules! plain {
    ($(fn $name:ident $(<$($generic:tt $(: $bound:path)?),*>)? ($($param:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline]
        pub fn $name $(<$($generic $(: $bound)?),*>)? (_: &Cx, $($param: $ty),*) -> $result {
            $body
        }
    )*};
}

plain! {
    fn list_len<A>(list: &[A]) -> i64 = list.len() as i64;
    fn list_is_empty<A>(list: &[A]) -> bool = list.is_empty();
    fn list_contains<A: PartialEq>(list: &[A], item: A) -> bool = list.contains(&item);
    fn list_first<A: Copy>(list: &[A]) -> Option<A> = list.first().copied();
    fn list_get<A: Copy>(list: &[A], index: i64) -> Option<A> = list.get(usize::try_from(index).ok()?).copied();
    fn list_take<'a, A>(list: &'a [A], count: i64) -> &'a [A] = &list[..position(count, list.len())];
    fn list_skip<'a, A>(list: &'a [A], count: i64) -> &'a [A] = &list[position(count, list.len())..];
    fn list_find<A: Copy>(list: &[A], test: impl Fn(A) -> bool) -> Option<A> = list.iter().copied().find(|&item| test(item));
    fn list_any<A: Copy>(list: &[A], test: impl Fn(A) -> bool) -> bool = list.iter().copied().any(test);
    fn list_all<A: Copy>(list: &[A], test: impl Fn(A) -> bool) -> bool = list.iter().copied().all(test);
    fn list_fold<A: Copy, B>(list: &[A], start: B, step: impl Fn(B, A) -> B) -> B = list.iter().copied().fold(start, step);
    fn set_len(set: Cols) -> i64 = set.len() as i64;
    fn set_is_empty(set: Cols) -> bool = set.is_empty();
    fn set_contains(set: Cols, col: Col) -> bool = set.contains(col);
    fn set_subset(set: Cols, other: Cols) -> bool = set.subset(other);
    fn set_disjoint(set: Cols, other: Cols) -> bool = set.disjoint(other);
    fn option_map<A, B>(option: Option<A>, change: impl Fn(A) -> B) -> Option<B> = option.map(change);
    fn option_unwrap_or<A>(option: Option<A>, default: A) -> A = option.unwrap_or(default);
    fn int_min(a: i64, b: i64) -> i64 = a.min(b);
    fn int_max(a: i64, b: i64) -> i64 = a.max(b);
    fn int_saturating_add(a: i64, b: i64) -> i64 = a.saturating_add(b);
    fn int_saturating_sub(a: i64, b: i64) -> i64 = a.saturating_sub(b).max(0);
    fn int_subtract(a: i64, b: i64) -> i64 = a.saturating_sub(b);
    fn int_multiply(a: i64, b: i64) -> i64 = a.saturating_mul(b);
    fn int_divide(a: i64, b: i64) -> i64 = a.checked_div(b).unwrap_or(0);
    fn int_to_float(a: i64) -> f64 = a as f64;
    fn float_min(a: f64, b: f64) -> f64 = a.min(b);
    fn float_max(a: f64, b: f64) -> f64 = a.max(b);
}

pub fn list_concat<'a, A: Copy>(cx: &Cx<'a>, a: &'a [A], b: &'a [A]) -> &'a [A] {
    match (a, b) {
        ([], all) | (all, []) => all,
        _ => cx.collect(a.iter().chain(b).copied()),
    }
}

pub fn list_unique<'a, A: Copy + PartialEq>(cx: &Cx<'a>, list: &[A]) -> &'a [A] {
    cx.collect(
        list.iter()
            .enumerate()
            .filter(|(at, item)| !list[..*at].contains(item))
            .map(|(_, item)| *item),
    )
}

pub fn list_sort_by<'a, A: Copy>(cx: &Cx<'a>, list: &[A], key: impl Fn(A) -> f64) -> &'a [A] {
    let mut keyed: Vec<_> = list.iter().map(|&item| (key(item), item)).collect();
    keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
    cx.collect(keyed.into_iter().map(|(_, item)| item))
}

pub fn list_enumerate<'a, A: Copy>(cx: &Cx<'a>, list: &[A]) -> &'a [(i64, A)] {
    cx.collect((0..).zip(list.iter().copied()))
}

pub fn list_zip<'a, A: Copy, B: Copy>(cx: &Cx<'a>, a: &[A], b: &[B]) -> &'a [(A, B)] {
    cx.collect(a.iter().copied().zip(b.iter().copied()))
}

pub fn list_map<'a, A: Copy, B: Copy>(cx: &Cx<'a>, list: &[A], change: impl Fn(A) -> B) -> &'a [B] {
    cx.collect(list.iter().copied().map(change))
}

pub fn list_flat_map<'a, A: Copy, B: Copy>(
    cx: &Cx<'a>,
    list: &[A],
    expand: impl Fn(A) -> &'a [B],
) -> &'a [B] {
    cx.collect(list.iter().copied().flat_map(expand).copied())
}

pub fn list_filter<'a, A: Copy>(cx: &Cx<'a>, list: &[A], test: impl Fn(A) -> bool) -> &'a [A] {
    cx.collect(list.iter().copied().filter(|&item| test(item)))
}

pub fn list_filter_map<'a, A: Copy, B: Copy>(
    cx: &Cx<'a>,
    list: &[A],
    pick: impl Fn(A) -> Option<B>,
) -> &'a [B] {
    cx.collect(list.iter().copied().filter_map(pick))
}

pub fn list_partition<'a, A: Copy>(
    cx: &Cx<'a>,
    list: &[A],
    test: impl Fn(A) -> bool,
) -> (&'a [A], &'a [A]) {
    let all = cx.bump.alloc_slice_copy(list);
    let mut passed = 0;
    let mut failed = list.len();
    for &item in list {
        if test(item) {
            all[passed] = item;
            passed += 1;
        } else {
            failed -= 1;
            all[failed] = item;
        }
    }
    all[passed..].reverse();
    all.split_at(passed)
}

pub fn list_to_set<'a>(cx: &Cx<'a>, list: &[Col]) -> Cols<'a> {
    Cols::of(cx, list)
}

pub fn set_to_list<'a>(cx: &Cx<'a>, set: Cols<'a>) -> &'a [Col] {
    cx.collect(set.iter())
}

pub fn set_union<'a>(cx: &Cx<'a>, a: Cols<'a>, b: Cols<'a>) -> Cols<'a> {
    a.union(cx, b)
}

pub fn set_minus<'a>(cx: &Cx<'a>, a: Cols<'a>, b: Cols<'a>) -> Cols<'a> {
    a.minus(cx, b)
}

pub fn set_intersect<'a>(cx: &Cx<'a>, a: Cols<'a>, b: Cols<'a>) -> Cols<'a> {
    a.intersect(cx, b)
}

pub fn option_to_list<'a, A: Copy>(cx: &Cx<'a>, option: Option<A>) -> &'a [A] {
    cx.collect(option)
}
