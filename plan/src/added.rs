//! Relational operators that other crates declare.

use std::fmt;
use std::hash::{Hash, Hasher};

use weir_rules_runtime::{Parsed, Record, Tid, TidAble, TidExt, Walk};

use crate::runtime::{Printer, Reader};
use crate::wire::{Decoder, Encoder, Wire};
use crate::{Algebra, Cx, Leaf};

/// The struct that `rules!` generates for an `operator` of your own.
pub trait Declared<'a>:
    Walk<'a, Algebra> + Record<'a, Algebra> + Wire<'a> + TidAble<'a> + Hash + fmt::Debug
{
    /// Its name in rules.
    const NAME: &'static str;
    /// Its name, with a number if a crate that it builds on has that name too.
    const KEY: &'static str;
    /// Whether it can stand in a plan before the search.
    const LOGICAL: bool;
    /// Whether it can run.
    const PHYSICAL: bool;

    /// The operator with its `#[unordered]` fields sorted.
    #[doc(hidden)]
    fn canonical(self, cx: &Cx<'a>) -> Self;

    /// Fills in the answer to a question about one of its facts, if it states that fact.
    #[doc(hidden)]
    fn answer(&self, cx: &Cx<'a>, question: &mut dyn Tid<'a>);
}

/// How to make an added operator from notation or from a message.
#[derive(Clone, Copy)]
pub struct OperatorInfo {
    /// [`Declared::NAME`].
    pub name: &'static str,
    /// [`Declared::KEY`].
    pub key: &'static str,
    /// Reads its fields.
    pub read: for<'a> fn(&mut Reader<'a, '_>) -> Parsed<Added<'a>>,
    /// Receives its fields.
    pub get: for<'a> fn(&mut Decoder<'a, '_>) -> Option<Added<'a>>,
}

/// An operator of any [`Declared`] type.
#[derive(Clone, Copy)]
pub struct Added<'a>(&'a dyn Erased<'a>);

/// [`Declared`], in the form that a trait object can have.
trait Erased<'a>: fmt::Debug {
    fn as_tid(&self) -> &dyn Tid<'a>;
    /// Its name and its key.
    fn names(&self) -> (&'static str, &'static str);
    /// Whether it is logical, and whether it is physical.
    fn stages(&self) -> (bool, bool);
    fn equals(&self, other: Added<'a>) -> bool;
    fn feed(&self, state: &mut dyn Hasher);
    fn visit(&self, defining: bool, visit: &mut dyn FnMut(Leaf<'a>));
    fn changed(&self, cx: &Cx<'a>, change: &mut dyn FnMut(Leaf<'a>) -> Leaf<'a>) -> Added<'a>;
    fn write(&self, out: &mut Printer<'a, '_>);
    fn send(&self, out: &mut Encoder<'a>);
    fn ask(&self, cx: &Cx<'a>, question: &mut dyn Tid<'a>);
}

impl<'a, T: Declared<'a>> Erased<'a> for T {
    fn as_tid(&self) -> &dyn Tid<'a> {
        self
    }

    fn names(&self) -> (&'static str, &'static str) {
        (T::NAME, T::KEY)
    }

    fn stages(&self) -> (bool, bool) {
        (T::LOGICAL, T::PHYSICAL)
    }

    fn equals(&self, other: Added<'a>) -> bool {
        other.get() == Some(self)
    }

    fn feed(&self, mut state: &mut dyn Hasher) {
        (T::KEY, self).hash(&mut state);
    }

    fn visit(&self, defining: bool, mut visit: &mut dyn FnMut(Leaf<'a>)) {
        self.walk(defining, &mut visit);
    }

    fn changed(&self, cx: &Cx<'a>, mut change: &mut dyn FnMut(Leaf<'a>) -> Leaf<'a>) -> Added<'a> {
        Added::new(cx, self.rebuild(cx, &mut change))
    }

    fn write(&self, out: &mut Printer<'a, '_>) {
        self.write_fields(out);
    }

    fn send(&self, out: &mut Encoder<'a>) {
        self.put(out);
    }

    fn ask(&self, cx: &Cx<'a>, question: &mut dyn Tid<'a>) {
        self.answer(cx, question);
    }
}

impl<'a> Added<'a> {
    /// Wraps an operator.
    pub fn new(cx: &Cx<'a>, op: impl Declared<'a>) -> Self {
        Self(cx.store(op.canonical(cx)))
    }

    /// The operator, if it is of this type.
    pub fn get<T: Declared<'a>>(self) -> Option<&'a T> {
        self.0.as_tid().downcast_ref()
    }

    /// [`Declared::NAME`].
    pub fn name(self) -> &'static str {
        self.0.names().0
    }

    /// [`Declared::KEY`].
    pub fn key(self) -> &'static str {
        self.0.names().1
    }

    /// [`Declared::LOGICAL`].
    pub fn is_logical(self) -> bool {
        self.0.stages().0
    }

    /// [`Declared::PHYSICAL`].
    pub fn is_physical(self) -> bool {
        self.0.stages().1
    }

    #[doc(hidden)]
    pub fn answer(self, cx: &Cx<'a>, question: &mut dyn Tid<'a>) {
        self.0.ask(cx, question);
    }

    /// Reads the fields of the operator of this name. None if the context has no such operator.
    pub(crate) fn read(from: &mut Reader<'a, '_>, name: &str) -> Option<Parsed<Self>> {
        let info = from.cx.operators.iter().rfind(|info| info.name == name)?;
        Some((info.read)(from))
    }

    pub(crate) fn write(self, out: &mut Printer<'a, '_>) {
        self.0.write(out);
    }
}

impl<'a> Walk<'a, Algebra> for Added<'a> {
    fn walk(self, defining: bool, visit: &mut impl FnMut(Leaf<'a>)) {
        self.0.visit(defining, visit);
    }

    fn rebuild(self, cx: &Cx<'a>, change: &mut impl FnMut(Leaf<'a>) -> Leaf<'a>) -> Self {
        self.0.changed(cx, change)
    }
}

impl<'a> Wire<'a> for Added<'a> {
    fn put(self, out: &mut Encoder<'a>) {
        self.key().put(out);
        self.0.send(out);
    }

    fn get(from: &mut Decoder<'a, '_>) -> Option<Self> {
        let key = <&str>::get(from)?;
        let Some(info) = from.cx.operators.iter().find(|info| info.key == key) else {
            from.cx.fail(format!("it does not have the operator `{key}`"));
            return None;
        };
        (info.get)(from)
    }
}

impl PartialEq for Added<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.equals(*other)
    }
}

impl Eq for Added<'_> {}

impl Hash for Added<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.feed(state);
    }
}

impl fmt::Debug for Added<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
