//! A file as it is written: each token but the commas, with the comments around it.

use std::collections::HashMap;
use std::mem::take;

use pest::Parser as _;

use crate::parse::{Grammar, Pair, Rule, tokens};

pub struct Node<'i> {
    pub rule: Rule,
    /// The text of a token. It is empty for a node with children.
    pub text: &'i str,
    pub children: Vec<Node<'i>>,
    /// The comments on the lines above it. An empty one is a blank line.
    pub above: Vec<&'i str>,
    /// The comment that follows it on its line.
    pub beside: Option<&'i str>,
}

impl<'i> Node<'i> {
    /// The tree of a text that has no syntax error. Its last child is the end of the text.
    pub fn of_file(text: &'i str) -> Vec<Self> {
        let mut builder = Builder::new(text);
        let files = Grammar::parse(Rule::file, text).into_iter().flatten();
        let items = files.flat_map(Pair::into_inner).filter(|pair| pair.as_rule() == Rule::item);
        let mut nodes: Vec<_> = items.map(|item| builder.node(item)).collect();
        nodes.push(builder.token(Rule::EOI, text.len(), ""));
        nodes
    }

    pub fn has_comments(&self) -> bool {
        self.beside.is_some() || self.above.iter().any(|line| !line.is_empty())
    }
}

struct Builder<'i> {
    text: &'i str,
    /// By the start of the token that follows them.
    above: HashMap<usize, Vec<&'i str>>,
    /// By the end of the token that it follows.
    beside: HashMap<usize, &'i str>,
}

impl<'i> Builder<'i> {
    fn new(text: &'i str) -> Self {
        let (mut above, mut beside) = (HashMap::new(), HashMap::new());
        let mut waiting = Vec::new();
        let mut end_on_this_line = None;
        for token in tokens(text) {
            match token.kind {
                Rule::space => {
                    let breaks = token.text.matches('\n').count();
                    end_on_this_line = end_on_this_line.filter(|_| breaks == 0);
                    waiting.extend((breaks > 1 && waiting.last() != Some(&"")).then_some(""));
                }
                // A doc comment belongs to what follows, wherever it stands.
                Rule::comment => {
                    match end_on_this_line.filter(|_| !token.text.starts_with("///")) {
                        Some(end) => _ = beside.insert(end, token.text.trim_end()),
                        None => waiting.push(token.text.trim_end()),
                    }
                }
                _ if token.text == "," => {}
                _ => {
                    if !waiting.is_empty() {
                        above.insert(token.start, take(&mut waiting));
                    }
                    end_on_this_line = Some(token.start + token.text.len());
                }
            }
        }
        above.insert(text.len(), waiting);
        Self { text, above, beside }
    }

    fn token(&mut self, rule: Rule, start: usize, text: &'i str) -> Node<'i> {
        let above = self.above.remove(&start).unwrap_or_default();
        let beside = self.beside.remove(&(start + text.len()));
        Node { rule, text, children: Vec::new(), above, beside }
    }

    /// The tokens in a range for which the grammar has no rule.
    fn marks(&mut self, start: usize, end: usize, nodes: &mut Vec<Node<'i>>) {
        let between = &self.text[start..end];
        if !between.trim().is_empty() {
            let marks =
                tokens(between).filter(|it| !matches!(it.kind, Rule::space | Rule::comment));
            nodes.extend(marks.map(|mark| self.token(Rule::mark, start + mark.start, mark.text)));
        }
    }

    fn node(&mut self, pair: Pair<'i>) -> Node<'i> {
        let (rule, span) = (pair.as_rule(), pair.as_span());
        if pair.clone().into_inner().next().is_none() {
            return self.token(rule, span.start(), span.as_str());
        }
        let mut children = Vec::new();
        let mut at = span.start();
        for part in pair.into_inner() {
            self.marks(at, part.as_span().start(), &mut children);
            at = part.as_span().end();
            match part.as_rule() {
                Rule::doc | Rule::mk_comma => {}
                Rule::fields => children.extend(self.parts_of(part)),
                _ => children.push(self.node(part)),
            }
        }
        self.marks(at, span.end(), &mut children);
        if children.len() == 1 {
            return children.remove(0);
        }
        // Comments at its ends are outside a node, so that they do not break its line.
        let above = children.first_mut().map(|first| take(&mut first.above)).unwrap_or_default();
        let beside = children.last_mut().and_then(|last| last.beside.take());
        Node { rule, text: "", children, above, beside }
    }

    fn parts_of(&mut self, list: Pair<'i>) -> Vec<Node<'i>> {
        let parts = list.into_inner().filter(|part| part.as_rule() != Rule::mk_comma);
        parts.map(|part| self.node(part)).collect()
    }
}
