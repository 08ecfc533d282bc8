//! Functions as planning sees them: handles with traits, which the executor evaluates.

use std::any::Any;
use std::sync::Arc;

use crate::{Cx, Expr, Frame, Type};

/// When a function can raise an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Fails {
    /// For no input.
    #[default]
    Never,
    /// Not if its last argument is a positive constant, as with division.
    ByLastArgument,
    /// For some input.
    Sometimes,
    /// Only for an argument beyond some range, as with addition. Bounds may prove that there is none.
    OnOverflow,
}

/// A function, resolved for its argument types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FuncInfo<'a> {
    /// The name in SQL.
    pub name: &'a str,
    /// What the evaluator knows it by.
    pub handle: usize,
    /// The types of its arguments.
    pub params: &'a [Type],
    /// The type of its result.
    pub result: Type,
    /// A NULL argument makes the result NULL.
    pub strict: bool,
    /// Two calls with the same arguments may differ.
    pub volatile: bool,
    /// When it can raise an error.
    pub fails: Fails,
    /// As an aggregate, it can be computed in parts.
    pub mergeable: bool,
    /// Its frame, if it is a window function that has a use for one.
    pub frame: Option<Frame<'a>>,
}

impl<'a> FuncInfo<'a> {
    /// A function that is not strict, volatile or mergeable, cannot fail and has no handle yet.
    pub fn plain(name: &'a str, params: &'a [Type], result: Type) -> Self {
        let (strict, volatile, fails, mergeable, frame) = Default::default();
        Self { name, handle: usize::MAX, params, result, strict, volatile, fails, mergeable, frame }
    }
}

/// A handle to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Func<'a>(pub &'a FuncInfo<'a>);

impl<'a> Func<'a> {
    /// The name in SQL.
    pub fn name(self) -> &'a str {
        self.0.name
    }
}

/// Looks functions up and computes constants.
pub trait Evaluator {
    /// The function of a name that takes these types, once they are cast to its `params`.
    fn resolve<'a>(&self, cx: &Cx<'a>, name: &str, args: &[Type]) -> Result<Func<'a>, String>;
    /// The scalar function for these arguments. The type of its result may depend on the literals.
    fn resolve_call<'a>(
        &self,
        cx: &Cx<'a>,
        name: &str,
        args: &[Expr<'a>],
    ) -> Result<Func<'a>, String> {
        self.resolve(cx, name, cx.collect(args.iter().map(|arg| arg.ty())))
    }

    /// An aggregate or window function with a frame, or with none as a plain aggregate.
    fn with_frame<'a>(
        &self,
        cx: &Cx<'a>,
        func: Func<'a>,
        frame: Option<Frame<'a>>,
    ) -> Result<Func<'a>, String> {
        Ok(Func(cx.store(FuncInfo { frame, ..*func.0 })))
    }

    /// What the executor keeps behind the function of an `Extension`.
    fn payload(&self, _func: Func) -> Option<Arc<dyn Any>> {
        None
    }

    /// The literal that an expression without columns comes to, unless computing it fails.
    fn evaluate<'a>(&self, cx: &Cx<'a>, expr: Expr<'a>) -> Option<Expr<'a>>;
    /// The literal that an aggregate gives for no rows.
    fn on_empty<'a>(&self, cx: &Cx<'a>, func: Func<'a>) -> Result<Expr<'a>, String>;
    /// The literals that an expression comes to with its one column as each word, and then as NULL.
    fn tabulate<'a>(
        &self,
        cx: &Cx<'a>,
        expr: Expr<'a>,
        text: crate::Col,
        words: &[&'a str],
    ) -> Option<&'a [Expr<'a>]>;

    /// The bucket, among this many, of a row whose bucket columns equal these literals.
    fn bucket(&self, key: &[Expr], buckets: i64) -> Option<i64>;

    /// Whether a window function, with its frame, can be computed for a whole batch of rows at once.
    fn runs_on_batches(&self, _func: Func) -> bool {
        false
    }

    /// Whether planning is to stop. It is asked very often.
    fn is_interrupted(&self) -> bool {
        false
    }

    /// A literal as SQL shows it, for the types that only the evaluator understands.
    fn show(&self, value: crate::Value, ty: Type) -> String;
}

/// What a statement fails with once [`Evaluator::is_interrupted`] holds.
pub const INTERRUPTED: &str = "planning was interrupted";
