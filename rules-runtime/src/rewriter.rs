//! Rewriting a whole tree, for a plan type that has no search.

use std::cell::RefCell;

use crate::{Algebra, AnyNode, Arena, Context, Error, Host, Log, Phase, Report, Rewriter};

impl<A: Algebra> Rewriter<A> {
    /// A context with this rewriter's settings. Each call that rewrites takes one of its own.
    pub fn context<'a>(&'a self, arena: &'a Arena) -> Context<'a> {
        Context::new(arena, self.settings())
    }

    /// Runs every phase on a tree.
    pub fn rewrite<'a, N>(&self, cx: &A::Cx<'a>, tree: N) -> Result<N, Error>
    where
        N: Copy + Into<A::Node<'a>> + TryFrom<A::Node<'a>>,
    {
        Ok(self.run(cx, tree.into(), None)?.try_into().unwrap_or(tree))
    }

    /// Tries the rules of one of its [`phases`](Self::phases) on the top node alone, for an engine
    /// that walks its plans by itself. The result is `None` if no rule fires.
    pub fn rewrite_root<'a, N>(
        &self,
        cx: &A::Cx<'a>,
        phase: &Phase<A>,
        root: N,
    ) -> Result<Option<N>, Error>
    where
        N: Into<A::Node<'a>> + TryFrom<A::Node<'a>>,
    {
        let root = root.into();
        if root.top_bit() & phase.tops == 0 {
            return Ok(None);
        }
        let mut rules = self.active_rules(cx, None::<&RefCell<Log<'a, A>>>);
        let result = crate::rewrite::run_at_root(&mut rules, phase, root)?;
        let result = result.and_then(|node| node.try_into().ok());
        cx.context().take_failure().map_or(Ok(result), |failure| Err(Error::Function(failure)))
    }

    /// Each rule that fires in rewriting a tree, with what it changes.
    pub fn trace<'a>(&self, cx: &A::Cx<'a>, tree: impl Into<A::Node<'a>>) -> Result<Report, Error> {
        Ok(self.logged(cx, tree.into(), Log::default())?.report(cx))
    }

    /// What becomes of one rule in rewriting a tree: what it changes, or where it stops.
    pub fn why<'a>(
        &self,
        cx: &A::Cx<'a>,
        rule: &str,
        tree: impl Into<A::Node<'a>>,
    ) -> Result<String, Error> {
        Ok(self.logged(cx, tree.into(), Log::of(self.rule(rule)?))?.why(cx, || None))
    }

    fn logged<'a>(
        &self,
        cx: &A::Cx<'a>,
        tree: A::Node<'a>,
        log: Log<'a, A>,
    ) -> Result<Log<'a, A>, Error> {
        log.start(cx.context());
        let log = RefCell::new(log);
        self.run(cx, tree, Some(&log))?;
        Ok(log.into_inner())
    }

    fn run<'a>(
        &self,
        cx: &A::Cx<'a>,
        tree: A::Node<'a>,
        log: Option<&RefCell<Log<'a, A>>>,
    ) -> Result<A::Node<'a>, Error> {
        let result = self.active_rules(cx, log).run_phases(self.phases().0, tree)?;
        cx.context().take_failure().map_or(Ok(result), |failure| Err(Error::Function(failure)))
    }
}
