//! Plans as numbers, for another process of the same build. Tables, functions and the evaluator's
//! handles go by number, and the sender ships what those stand for.

use std::collections::BTreeMap;

use foldhash::HashMap;
use indexmap::IndexSet;

use crate::{Col, Cols, Cx, Expr, Fails, Func, FuncInfo, Rel, Table, Type};

/// A value that can be sent.
pub trait Wire<'a>: Copy {
    /// Adds the value.
    fn put(self, out: &mut Encoder<'a>);
    /// Takes a value. None if the message is not one that `put` made.
    fn get(from: &mut Decoder<'a, '_>) -> Option<Self>;
}

/// A message being made.
#[derive(Default)]
pub struct Encoder<'a> {
    numbers: Vec<i64>,
    texts: IndexSet<&'a str>,
    tables: IndexSet<Table<'a>>,
    columns: std::collections::BTreeSet<Col>,
    exprs: HashMap<Expr<'a>, i64>,
    /// Sent in place of other nodes.
    stand_ins: HashMap<Rel<'a>, Rel<'a>>,
}

/// A message being read.
pub struct Decoder<'a, 'm> {
    /// The context that values are made in.
    pub cx: &'m Cx<'a>,
    numbers: std::slice::Iter<'m, i64>,
    texts: &'m [String],
    tables: &'m [Table<'a>],
    columns: BTreeMap<i64, Col>,
    exprs: Vec<Expr<'a>>,
}

/// The numbers and strings of a value, and the tables that it reads.
pub fn encode<'a>(
    cx: &Cx<'a>,
    value: impl Wire<'a>,
    stand_ins: HashMap<Rel<'a>, Rel<'a>>,
) -> (Vec<i64>, Vec<String>, Vec<Table<'a>>) {
    let mut out = Encoder { stand_ins, ..Encoder::default() };
    value.put(&mut out);
    // The columns go first and in order, because sets of them iterate in the order of their making.
    let body = std::mem::take(&mut out.numbers);
    cx.collect(
        out.columns
            .iter()
            .map(|col| (col.index() as i64, cx.column_name(*col), cx.column_type(*col))),
    )
    .put(&mut out);
    (
        [out.numbers, body].concat(),
        out.texts.into_iter().map(str::to_owned).collect(),
        out.tables.into_iter().collect(),
    )
}

/// The value that [`encode`] was given.
pub fn decode<'a, T: Wire<'a>>(
    cx: &Cx<'a>,
    numbers: &[i64],
    texts: &[String],
    tables: &[Table<'a>],
) -> Option<T> {
    let mut from = Decoder {
        cx,
        numbers: numbers.iter(),
        texts,
        tables,
        columns: BTreeMap::new(),
        exprs: Vec::new(),
    };
    let columns: &[(i64, &str, Type)] = Wire::get(&mut from)?;
    from.columns = columns.iter().map(|&(id, name, ty)| (id, cx.column(name, ty))).collect();
    T::get(&mut from)
}

impl<'a> Decoder<'a, '_> {
    fn index(&mut self) -> Option<usize> {
        i64::get(self)?.try_into().ok()
    }
}

macro_rules! wire {
    ($($ty:ty: |$value:ident, $out:ident| $put:expr, |$from:ident| $get:expr;)*) => {$(
        impl<'a> Wire<'a> for $ty {
            fn put(self, $out: &mut Encoder<'a>) {
                let $value = self;
                $put
            }

            fn get($from: &mut Decoder<'a, '_>) -> Option<Self> {
                $get
            }
        }
    )*};
}

wire! {
    i64: |number, out| out.numbers.push(number), |from| from.numbers.next().copied();
    f64: |number, out| (number.to_bits() as i64).put(out), |from| Some(f64::from_bits(i64::get(from)? as u64));
    bool: |truth, out| i64::from(truth).put(out), |from| Some(i64::get(from)? != 0);
    &'a str: |text, out| (out.texts.insert_full(text).0 as i64).put(out), |from| Some(from.cx.text(from.texts.get(from.index()?)?));
    Table<'a>: |table, out| (out.tables.insert_full(table).0 as i64).put(out), |from| from.tables.get(from.index()?).copied();
    Col: |col, out| { out.columns.insert(col); (col.index() as i64).put(out) }, |from| i64::get(from).and_then(|id| from.columns.get(&id).copied());
    Cols<'a>: |cols, out| { (cols.len() as i64).put(out); cols.iter().for_each(|col| col.put(out)) }, |from| Some(Cols::of(from.cx, Wire::get(from)?));
    Rel<'a>: |rel, out| out.stand_ins.get(&rel).unwrap_or(&rel).op().put(out), |from| Some(from.cx.rel(crate::RelOp::get(from)?));
}

/// One that has been sent before goes by its number.
impl<'a> Wire<'a> for Expr<'a> {
    fn put(self, out: &mut Encoder<'a>) {
        let known = out.exprs.get(&self).copied();
        known.put(out);
        if known.is_none() {
            self.op().put(out);
            out.exprs.insert(self, out.exprs.len() as i64);
        }
    }

    fn get(from: &mut Decoder<'a, '_>) -> Option<Self> {
        match Option::<i64>::get(from)? {
            Some(known) => from.exprs.get(known as usize).copied(),
            None => {
                let expr = from.cx.expr(crate::ExprOp::get(from)?);
                Some(*from.exprs.push_mut(expr))
            }
        }
    }
}

impl<'a> Wire<'a> for Func<'a> {
    fn put(self, out: &mut Encoder<'a>) {
        let FuncInfo { name, handle, params, result, strict, volatile, fails, mergeable, frame } =
            *self.0;
        (name, handle as i64, params, result, frame).put(out);
        (fails as i64, strict, volatile, mergeable).put(out);
    }

    fn get(from: &mut Decoder<'a, '_>) -> Option<Self> {
        let (name, handle, params, result, frame) = <(_, i64, _, _, _)>::get(from)?;
        let (fails, strict, volatile, mergeable) = <(i64, _, _, _)>::get(from)?;
        let all = [Fails::Never, Fails::ByLastArgument, Fails::Sometimes, Fails::OnOverflow];
        let fails = *all.get(fails as usize)?;
        Some(Func(from.cx.store(FuncInfo {
            name,
            handle: handle as usize,
            params,
            result,
            strict,
            volatile,
            fails,
            mergeable,
            frame,
        })))
    }
}

impl<'a, T: Wire<'a>> Wire<'a> for Option<T> {
    fn put(self, out: &mut Encoder<'a>) {
        self.is_some().put(out);
        self.into_iter().for_each(|value| value.put(out));
    }

    fn get(from: &mut Decoder<'a, '_>) -> Option<Self> {
        if bool::get(from)? { T::get(from).map(Some) } else { Some(None) }
    }
}

impl<'a, T: Wire<'a>> Wire<'a> for &'a [T] {
    fn put(self, out: &mut Encoder<'a>) {
        (self.len() as i64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn get(from: &mut Decoder<'a, '_>) -> Option<Self> {
        let items: Vec<_> = (0..from.index()?).map(|_| T::get(from)).collect::<Option<_>>()?;
        Some(from.cx.list(&items))
    }
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),*))*) => {$(
        impl<'a, $($part: Wire<'a>),*> Wire<'a> for ($($part),*) {
            fn put(self, out: &mut Encoder<'a>) {
                $(self.$at.put(out);)*
            }

            fn get(from: &mut Decoder<'a, '_>) -> Option<Self> {
                Some(($($part::get(from)?),*))
            }
        }
    )*};
}

weir_rules_runtime::each_tuple!(tuples);
