//! Where spaces go, and where a line that is too long breaks. The style is rustfmt's.

use pretty::DocAllocator;

use super::tree::Node;
use super::{Arena, BLANK_LINE, Doc, INDENT, prose};
use crate::parse::Rule;

/// Infix operators, from the loosest to the tightest.
const PRECEDENCE: [&[&str]; 5] =
    [&["||"], &["&&"], &["==", "!=", "<=", ">=", "<", ">"], &["+", "-"], &["*", "/", "%"]];

type Nodes<'a> = &'a [Node<'a>];

#[derive(Clone, Copy)]
pub struct Layout<'a>(pub &'a Arena<'a>);

fn is_call(node: &Node) -> bool {
    node.rule == Rule::test || node.rule == Rule::member && node.children.len() > 2
}

fn is_operation(node: &Node) -> bool {
    matches!(node.rule, Rule::expr | Rule::tests | Rule::condition)
}

/// Whether a node opens a bracket on its first line and closes it on its last.
fn opens_bracket(node: &Node) -> bool {
    match node.rule {
        Rule::record | Rule::list | Rule::tuple | Rule::block | Rule::match_expr => true,
        Rule::call => matches!(&node.children[1].children[..], [_, only, _] if opens_bracket(only)),
        _ => false,
    }
}

/// Whether a value that is too long starts beside its `=`, and not below.
fn starts_beside(node: &Node) -> bool {
    let is_chain = is_operation(node) && node.children.iter().all(|it| it.rule != Rule::infix);
    opens_bracket(node) || is_chain || matches!(node.rule, Rule::if_chain | Rule::call)
}

fn is_spaced(left: &Node, right: &Node) -> bool {
    let joins_left = matches!(right.text, ";" | ":" | "(" | "<" | "]")
        || matches!(right.rule, Rule::args | Rule::pattern_args | Rule::names | Rule::generics);
    !joins_left && !matches!(left.text, "." | ".." | "#[")
}

impl<'a> Layout<'a> {
    fn text(self, text: &'a str) -> Doc<'a> {
        self.0.text(text)
    }

    /// Text that is there only if the group around it breaks.
    fn if_broken(self, text: &'a str) -> Doc<'a> {
        self.text(text).flat_alt(self.0.nil())
    }

    fn above(self, node: &'a Node) -> Doc<'a> {
        let lines = node.above.strip_prefix(&[""]).unwrap_or(&node.above);
        if lines.is_empty() { self.0.nil() } else { prose::comments(self.0, lines) }
    }

    fn beside(self, node: &'a Node) -> Doc<'a> {
        node.beside.map_or(self.0.nil(), |comment| self.0.space() + comment + self.0.hardline())
    }

    fn commented(self, node: &'a Node, doc: Doc<'a>) -> Doc<'a> {
        self.above(node) + doc + self.beside(node)
    }

    fn doc(self, node: &'a Node) -> Doc<'a> {
        self.commented(node, self.bare(node))
    }

    /// A node without the comments at its ends.
    fn bare(self, node: &'a Node) -> Doc<'a> {
        match (node.rule, &node.children[..]) {
            (_, []) => self.text(node.text),
            (Rule::expr | Rule::tests | Rule::condition, parts) => self.operation(parts),
            (Rule::pattern, parts) => self.infixed(parts, |node| node.text == "|"),
            (Rule::item, parts) => self.0.concat(parts.iter().map(|part| match part.rule {
                Rule::attribute => self.doc(part) + self.0.hardline(),
                Rule::private => self.doc(part) + " ",
                _ => self.doc(part),
            })),
            (Rule::block | Rule::body, parts) => self.block(parts, false).group(),
            (Rule::arms, parts) => self.block(parts, true),
            (Rule::facts, [word, block @ ..]) => self.doc(word) + " " + self.block(block, true),
            (Rule::alt, [word, name, block @ ..]) => {
                self.doc(word) + " " + self.doc(name) + " " + self.block(block, false).group()
            }
            (Rule::if_chain, parts) => {
                self.0.intersperse(parts.iter().map(|part| self.ungrouped(part)), " ").group()
            }
            (Rule::fn_item | Rule::open_fn | Rule::rule_item, [head @ .., body])
                if body.text != ";" =>
            {
                (self.row(node.rule, head) + " " + self.ungrouped(body)).group()
            }
            (Rule::phase_item, [head @ .., context]) if context.rule == Rule::context => {
                self.row(node.rule, head) + self.0.softline().nest(INDENT) + self.doc(context)
            }
            (
                Rule::binding | Rule::guard | Rule::fact | Rule::const_item | Rule::alias_item,
                [head @ .., value, end],
            ) => self.row(node.rule, head) + self.assigned(value) + self.doc(end),
            (Rule::check, [head @ .., value]) => self.row(node.rule, head) + self.assigned(value),
            (Rule::closure, [open, params @ .., close, body]) => {
                let params = self.0.intersperse(params.iter().map(|it| self.doc(it)), ", ");
                self.doc(open) + params + self.doc(close) + " " + self.result(body, "", true)
            }
            (Rule::arm, [pattern, guard @ .., arrow, value]) => {
                // A result that opened its bracket beside a wrapped guard would be hard to find.
                let result = self.result(value, ",", guard.is_empty());
                let guard = match guard {
                    [] => self.0.nil(),
                    _ => (self.0.line() + self.row(node.rule, guard)).nest(INDENT).group(),
                };
                self.doc(pattern) + guard + " " + self.doc(arrow) + " " + result
            }
            (Rule::example, [word, before, arrow, after @ ..]) => {
                let quoted = |it: &'a Node| self.commented(it, prose::example(self.0, it.text));
                let after = match after {
                    [plan, end] => quoted(plan) + self.doc(end),
                    stops => self.row(node.rule, stops),
                };
                // On a line of its own, the result starts below the plan that it replaces.
                let indent = ("example".len() - "=>".len()) as isize;
                let result = (self.0.line() + self.doc(arrow) + " " + after).nest(indent);
                (self.doc(word) + " " + quoted(before) + result).group()
            }
            (rule, parts) => self.row(rule, parts),
        }
    }

    /// A node whose blocks break with the group around it.
    fn ungrouped(self, node: &'a Node) -> Doc<'a> {
        match (node.rule, &node.children[..]) {
            (Rule::block | Rule::body, parts) => self.commented(node, self.block(parts, false)),
            (Rule::branch, [head @ .., block]) => {
                self.commented(node, self.row(node.rule, head) + " " + self.ungrouped(block))
            }
            _ => self.doc(node),
        }
    }

    /// Nodes side by side. Those between two brackets are a list.
    fn row(self, rule: Rule, mut nodes: Nodes<'a>) -> Doc<'a> {
        let mut doc = self.0.nil();
        let mut left = None;
        while let Some(first) = nodes.first() {
            let closing = match first.text {
                "(" => Some(")"),
                "[" => Some("]"),
                "{" => Some("}"),
                "<" => Some(">"),
                _ => None,
            };
            let last = nodes.iter().position(|node| Some(node.text) == closing).unwrap_or(0);
            if left.is_some_and(|left| is_spaced(left, first)) {
                doc += " ";
            }
            doc += if last == 0 { self.doc(first) } else { self.list(rule, &nodes[..=last]) };
            left = Some(&nodes[last]);
            nodes = &nodes[last + 1..];
        }
        doc
    }

    /// Items with commas between them, in brackets.
    fn list(self, rule: Rule, nodes: Nodes<'a>) -> Doc<'a> {
        let [open, items @ .., close] = nodes else { unreachable!("a list has two brackets") };
        let has_comments = nodes.iter().any(Node::has_comments);
        let is_token = |node: &Node| node.children.is_empty();
        let stays_open = match items {
            [] => true,
            [only] if rule == Rule::args && opens_bracket(only) => true,
            [first @ .., last] => {
                let is_short = |node| is_token(node) || is_operation(node) && is_path(node);
                last.rule == Rule::closure && first.iter().all(is_short)
            }
        };
        if stays_open && !has_comments {
            let items = self.0.intersperse(items.iter().map(|item| self.doc(item)), ", ");
            return self.doc(open) + items + self.doc(close);
        }
        let may_end_in_comma = match rule {
            Rule::tuple | Rule::tuple_pattern => items.len() > 1,
            Rule::record | Rule::pattern_fields => {
                items.last().is_some_and(|last| !matches!(last.rule, Rule::base | Rule::rest))
            }
            Rule::attribute | Rule::variant | Rule::generics | Rule::test => false,
            Rule::fn_ty | Rule::list_ty | Rule::tuple_ty | Rule::option_ty => false,
            Rule::rule_item | Rule::example => false,
            _ => true,
        };
        let fills_lines = open.text == "[" && items.iter().all(is_token);
        let between = if fills_lines { self.0.softline() } else { self.0.line() };
        let items = items.iter().enumerate().map(|(at, item)| {
            let last_comma = self.if_broken(if may_end_in_comma { "," } else { "" });
            let comma = if at + 1 < items.len() { self.text(",") } else { last_comma };
            self.commented(item, self.bare(item) + comma)
        });
        let edge = if open.text == "{" { self.0.line() } else { self.0.line_() };
        self.enclosed(open, edge, self.0.intersperse(items, between), close).group()
    }

    fn enclosed(self, open: &'a Node, edge: Doc<'a>, inside: Doc<'a>, close: &'a Node) -> Doc<'a> {
        let inside = (edge.clone() + inside + self.above(close)).nest(INDENT);
        self.doc(open) + inside + edge + close.text + self.beside(close)
    }

    /// One node to a line, with the blank lines that the author left between them.
    pub fn stack(self, nodes: Nodes<'a>) -> Doc<'a> {
        let lines = nodes.iter().enumerate().map(|(at, node)| {
            let is_apart = at > 0 && node.above.first() == Some(&"");
            let blank = if is_apart { self.text(BLANK_LINE) } else { self.0.nil() };
            let end = if at > 0 { self.0.hardline() } else { self.0.nil() };
            blank + end + self.doc(node)
        });
        self.0.concat(lines)
    }

    fn block(self, nodes: Nodes<'a>, always_breaks: bool) -> Doc<'a> {
        let [open, lines @ .., close] = nodes else { unreachable!("a block has two braces") };
        let edge = if always_breaks { self.0.hardline() } else { self.0.line() };
        self.enclosed(open, edge, self.stack(lines), close)
    }

    /// What follows `=` or the name of a guard.
    fn assigned(self, value: &'a Node) -> Doc<'a> {
        if starts_beside(value) {
            self.0.space() + self.doc(value)
        } else {
            (self.0.line() + self.doc(value)).nest(INDENT).group()
        }
    }

    /// The result of an arm or closure. On one line it ends in `end`. On several it gets braces,
    /// unless it has brackets of its own and those `may_serve`.
    fn result(self, value: &'a Node, end: &'a str, may_serve: bool) -> Doc<'a> {
        let starts_with_brace = |node: &Node| {
            std::iter::successors(Some(node), |it| it.children.first()).any(|it| it.text == "{")
        };
        match &value.children[..] {
            parts @ [_, only, _]
                if value.rule == Rule::block
                    && !parts.iter().chain([value]).any(Node::has_comments)
                    && !starts_with_brace(only) =>
            {
                self.result(only, end, may_serve)
            }
            _ if value.rule == Rule::block => self.doc(value),
            _ if may_serve && opens_bracket(value) => self.doc(value) + end,
            _ => {
                let inside = (self.0.line_() + self.doc(value)).nest(INDENT);
                let close = self.text("}").flat_alt(end);
                (self.if_broken("{") + inside + self.0.line_() + close).group()
            }
        }
    }

    /// Operands and infix operators. The loosest operators break first.
    fn operation(self, nodes: Nodes<'a>) -> Doc<'a> {
        let is_among =
            |level: &[&str], node: &Node| node.rule == Rule::infix && level.contains(&node.text);
        let loosest =
            PRECEDENCE.iter().find(|level| nodes.iter().any(|node| is_among(level, node)));
        match loosest {
            Some(level) => self.infixed(nodes, |node| is_among(level, node)),
            None => self.chain(nodes),
        }
    }

    fn infixed(self, nodes: Nodes<'a>, is_operator: impl Fn(&Node) -> bool) -> Doc<'a> {
        let mut operands = nodes.split(&is_operator).map(|operand| self.operation(operand));
        let first = operands.next().unwrap_or(self.0.nil());
        let operators = nodes.iter().filter(|node| is_operator(node));
        let rest = operators.zip(operands).map(|(op, it)| self.0.line() + self.doc(op) + " " + it);
        (first + self.0.concat(rest).nest(INDENT)).group()
    }

    /// One operand. A chain of several calls breaks before each.
    fn chain(self, nodes: Nodes<'a>) -> Doc<'a> {
        let joined = |nodes: Nodes<'a>| {
            self.0.concat(nodes.iter().map(|node| match node.rule {
                Rule::let_test => self.doc(node) + " ",
                _ => self.doc(node),
            }))
        };
        let first_call = nodes.iter().position(is_call).unwrap_or(nodes.len());
        let (head, calls) = nodes.split_at(first_call);
        let starts_with_call = head.iter().any(|node| node.rule == Rule::call);
        if calls.iter().filter(|node| is_call(node)).count() + usize::from(starts_with_call) < 2 {
            return joined(nodes);
        }
        let calls = calls.chunk_by(|_, next| !is_call(next)).map(|it| self.0.line_() + joined(it));
        (joined(head) + self.0.concat(calls).nest(INDENT)).group()
    }
}

/// Whether an operation only reads fields.
fn is_path(node: &Node) -> bool {
    node.children.iter().all(|it| it.rule == Rule::lower || it.rule == Rule::member && !is_call(it))
}
