//! The functions that every `.rules` file can call. They are described in `library/`.

use std::cmp::Ordering;

use crate::{Context, Nested};

weir_rules_macros::compile!(crate::base, [] pub "library");

fn position(index: i64, len: usize) -> usize {
    usize::try_from(index).unwrap_or(0).min(len)
}

/// The first element whose key no other is `better` than.
fn best<A: Copy>(list: &[A], key: impl Fn(A) -> f64, better: Ordering) -> Option<A> {
    let keyed = list.iter().map(|&item| (key(item), item));
    let keep = |best: (f64, A), next: (f64, A)| {
        if next.0.total_cmp(&best.0) == better { next } else { best }
    };
    keyed.reduce(keep).map(|(_, item)| item)
}

/// Functions of one expression. `'a` and the context, `cx`, are implied.
macro_rules! short {
    ($cx:ident; $(fn $name:ident $(<$($generic:ident $(: $bound:path)?),*>)? ($($param:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline]
        fn $name<'a $($(, $generic: Copy $(+ $bound)?)*)?>($cx: &Context<'a>, $($param: $ty),*) -> $result {
            _ = $cx;
            $body
        }
    )*};
}

short! { cx;
    fn list_len<A>(list: &[A]) -> i64 = list.len() as i64;
    fn list_is_empty<A>(list: &[A]) -> bool = list.is_empty();
    fn list_contains<A: PartialEq>(list: &[A], value: A) -> bool = list.contains(&value);
    fn first<A>(list: &[A]) -> Option<A> = list.first().copied();
    fn last<A>(list: &[A]) -> Option<A> = list.last().copied();
    fn get<A>(list: &[A], index: i64) -> Option<A> = list.get(usize::try_from(index).ok()?).copied();
    fn take<A>(list: &'a [A], count: i64) -> &'a [A] = &list[..position(count, list.len())];
    fn skip<A>(list: &'a [A], count: i64) -> &'a [A] = &list[position(count, list.len())..];
    fn take_while<A>(list: &'a [A], test: impl Fn(A) -> bool) -> &'a [A] =
        &list[..list.iter().take_while(|item| test(**item)).count()];
    fn reverse<A>(list: &[A]) -> &'a [A] = cx.collect(list.iter().rev().copied());
    fn enumerate<A>(list: &[A]) -> &'a [(i64, A)] = cx.collect((0..).zip(list.iter().copied()));
    fn zip<A, B>(list: &[A], other: &[B]) -> &'a [(A, B)] =
        cx.collect(list.iter().copied().zip(other.iter().copied()));
    fn unzip<A, B>(pairs: &[(A, B)]) -> (&'a [A], &'a [B]) =
        (list_map(cx, pairs, |pair| pair.0), list_map(cx, pairs, |pair| pair.1));
    fn list_map<A, B>(list: &[A], change: impl Fn(A) -> B) -> &'a [B] =
        cx.collect(list.iter().copied().map(change));
    fn map_all<A, B>(list: &[A], change: impl Fn(A) -> Option<B>) -> Option<&'a [B]> =
        Some(cx.collect(list.iter().copied().map_while(change))).filter(|all| all.len() == list.len());
    fn flat_map<A, B>(list: &[A], expand: impl Fn(A) -> &'a [B]) -> &'a [B] =
        cx.collect(list.iter().copied().flat_map(expand).copied());
    fn list_filter<A>(list: &[A], test: impl Fn(A) -> bool) -> &'a [A] =
        cx.collect(list.iter().copied().filter(|&item| test(item)));
    fn filter_map<A, B>(list: &[A], pick: impl Fn(A) -> Option<B>) -> &'a [B] =
        cx.collect(list.iter().copied().filter_map(pick));
    fn min_by<A>(list: &[A], key: impl Fn(A) -> f64) -> Option<A> = best(list, key, Ordering::Less);
    fn max_by<A>(list: &[A], key: impl Fn(A) -> f64) -> Option<A> = best(list, key, Ordering::Greater);
    fn find<A>(list: &[A], test: impl Fn(A) -> bool) -> Option<A> = list.iter().copied().find(|&item| test(item));
    fn find_map<A, B>(list: &[A], pick: impl Fn(A) -> Option<B>) -> Option<B> = list.iter().copied().find_map(pick);
    fn find_index<A>(list: &[A], test: impl Fn(A) -> bool) -> Option<i64> =
        list.iter().copied().position(test).map(|at| at as i64);
    fn any<A>(list: &[A], test: impl Fn(A) -> bool) -> bool = list.iter().copied().any(test);
    fn all<A>(list: &[A], test: impl Fn(A) -> bool) -> bool = list.iter().copied().all(test);
    fn fold<A, B>(list: &[A], start: B, step: impl Fn(B, A) -> B) -> B = list.iter().copied().fold(start, step);
    fn int_sum(list: &[i64]) -> i64 = list.iter().copied().fold(0, i64::saturating_add);
    fn float_sum(list: &[f64]) -> f64 = list.iter().sum();

    fn is_some<A>(option: Option<A>) -> bool = option.is_some();
    fn is_none<A>(option: Option<A>) -> bool = option.is_none();
    fn is_some_and<A>(option: Option<A>, test: impl Fn(A) -> bool) -> bool = option.is_some_and(test);
    fn is_none_or<A>(option: Option<A>, test: impl Fn(A) -> bool) -> bool = option.is_none_or(test);
    fn option_map<A, B>(option: Option<A>, change: impl Fn(A) -> B) -> Option<B> = option.map(change);
    fn and_then<A, B>(option: Option<A>, change: impl Fn(A) -> Option<B>) -> Option<B> = option.and_then(change);
    fn option_filter<A>(option: Option<A>, test: impl Fn(A) -> bool) -> Option<A> = option.filter(|value| test(*value));
    fn or<A>(option: Option<A>, other: Option<A>) -> Option<A> = option.or(other);
    fn unwrap_or<A>(option: Option<A>, default: A) -> A = option.unwrap_or(default);
    fn to_list<A>(option: Option<A>) -> &'a [A] = cx.collect(option);

    fn to_float(n: i64) -> f64 = n as f64;
    fn to_int(n: f64) -> i64 = n as i64;
    fn add(a: i64, b: i64) -> i64 = a.saturating_add(b);
    fn subtract(a: i64, b: i64) -> i64 = a.saturating_sub(b);
    fn multiply(a: i64, b: i64) -> i64 = a.saturating_mul(b);
    fn divide(a: i64, b: i64) -> i64 = if b == 0 { 0 } else { a.saturating_div(b) };
    fn remainder(a: i64, b: i64) -> i64 = a.checked_rem(b).unwrap_or(0);
    fn checked_add(a: i64, b: i64) -> Option<i64> = a.checked_add(b);
    fn checked_sub(a: i64, b: i64) -> Option<i64> = a.checked_sub(b);
    fn checked_mul(a: i64, b: i64) -> Option<i64> = a.checked_mul(b);
    fn checked_div(a: i64, b: i64) -> Option<i64> = a.checked_div(b);
    fn float_min(a: f64, b: f64) -> f64 = a.min(b);
    fn float_max(a: f64, b: f64) -> f64 = a.max(b);
    fn sqrt(n: f64) -> f64 = n.sqrt();
    fn ln(n: f64) -> f64 = n.ln();
    fn log2(n: f64) -> f64 = n.log2();
    fn pow(n: f64, power: f64) -> f64 = n.powf(power);

    fn text_concat(text: &str, more: &str) -> &'a str = cx.text(&[text, more].concat());
    fn text_len(text: &str) -> i64 = text.chars().count() as i64;
    fn text_contains(text: &str, part: &str) -> bool = text.contains(part);
    fn strip_prefix(text: &'a str, prefix: &str) -> Option<&'a str> = text.strip_prefix(prefix);
    fn strip_suffix(text: &'a str, suffix: &str) -> Option<&'a str> = text.strip_suffix(suffix);
    fn to_lowercase(text: &str) -> &'a str = cx.text(&text.to_lowercase());
    fn to_uppercase(text: &str) -> &'a str = cx.text(&text.to_uppercase());
    fn text_trim(text: &'a str) -> &'a str = text.trim();
    fn text_replace(text: &str, from: &str, to: &str) -> &'a str = cx.text(&text.replace(from, to));
    fn split(text: &'a str, separator: &str) -> &'a [&'a str] = cx.collect(text.split(separator));
    fn chars(text: &'a str) -> &'a [&'a str] = cx.collect(text.split_inclusive(|_| true));
    fn join(pieces: &[&str], separator: &str) -> &'a str = cx.text(&pieces.join(separator));
    fn parse_int(text: &str) -> Option<i64> = text.parse().ok();
    fn to_text(n: i64) -> &'a str = cx.text(&n.to_string());

    fn node_inputs<N: Nested<'a>>(node: N) -> &'a [N] = node.inputs(cx);
    fn node_map_inputs<N: Nested<'a>>(node: N, change: impl Fn(N) -> N) -> N = node.map_inputs(cx, &change);
}

fn node_size<'a, N: Nested<'a>>(cx: &Context<'a>, node: N) -> i64 {
    let below = node.inputs(cx).iter().map(|input| crate::deeper(|| node_size(cx, *input)));
    below.fold(1, i64::saturating_add)
}

#[inline]
fn list_concat<'a, A: Copy>(cx: &Context<'a>, list: &'a [A], more: &'a [A]) -> &'a [A] {
    match (list, more) {
        ([], all) | (all, []) => all,
        _ => cx.collect(list.iter().chain(more).copied()),
    }
}

fn unique<'a, A: Copy + PartialEq>(cx: &Context<'a>, list: &[A]) -> &'a [A] {
    let firsts = list.iter().enumerate().filter(|(at, item)| !list[..*at].contains(item));
    cx.collect(firsts.map(|(_, item)| *item))
}

fn sort_by<'a, A: Copy>(cx: &Context<'a>, list: &[A], key: impl Fn(A) -> f64) -> &'a [A] {
    let mut keyed: Vec<_> = list.iter().map(|&item| (key(item), item)).collect();
    keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
    cx.collect(keyed.into_iter().map(|(_, item)| item))
}

fn partition<'a, A: Copy>(
    cx: &Context<'a>,
    list: &[A],
    test: impl Fn(A) -> bool,
) -> (&'a [A], &'a [A]) {
    let all = cx.arena.bump().alloc_slice_copy(list);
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
