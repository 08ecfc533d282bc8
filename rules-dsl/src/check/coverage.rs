//! Which values patterns leave unmatched, after Maranget's usefulness algorithm.

use super::Checker;
use crate::ir::{Arm, Kinds, Literal, Pattern, Program, Ty};
use crate::{Code, Span, ast};

/// The question is NP-hard, so the search gives up after this many rows.
const FUEL: usize = 200_000;
static WILD: Pattern = Pattern::Wild;

/// One way in which a value can be built.
enum Shape<'p> {
    Operator(usize),
    /// An operator that a later crate declares.
    Extension,
    Variant(usize, usize),
    Option(bool),
    Length(usize),
    Product(usize),
    Exactly(&'p Pattern),
    /// Any value, with what the function of this key gives for it.
    Viewed(&'p str),
}

type Row<'p> = Vec<&'p Pattern>;

struct Search<'p> {
    program: &'p Program,
    fuel: usize,
}

/// Names a value that `candidate` matches and none of `earlier` does.
pub(super) fn unmatched(
    program: &Program,
    earlier: &[&Pattern],
    candidate: &Pattern,
) -> Option<String> {
    let rows = earlier.iter().map(|&pattern| vec![pattern]).collect();
    let path = Search { program, fuel: FUEL }.witness(rows, &[candidate])?;
    Some(if path.is_empty() { "every value".to_owned() } else { path.join(" with ") })
}

/// Whether some value may match both.
pub(super) fn overlap(a: &Pattern, b: &Pattern) -> bool {
    let pairwise = |a: &[Pattern], b: &[Pattern]| a.iter().zip(b).all(|(a, b)| overlap(a, b));
    match (a.bare(), b.bare()) {
        (Pattern::Wild, _) | (_, Pattern::Wild) => true,
        (Pattern::Or(arms), other) | (other, Pattern::Or(arms)) => {
            arms.iter().any(|arm| overlap(arm, other))
        }
        (Pattern::Node(kinds, a), Pattern::Node(others, b)) => {
            kinds.meets(*others)
                && a.iter()
                    .all(|(name, a)| b.iter().all(|(other, b)| name != other || overlap(a, b)))
        }
        (Pattern::Variant(_, i, a), Pattern::Variant(_, j, b)) => i == j && pairwise(a, b),
        (Pattern::Struct(_, a), Pattern::Struct(_, b)) | (Pattern::Tuple(a), Pattern::Tuple(b)) => {
            pairwise(a, b)
        }
        (Pattern::Option(Some(a)), Pattern::Option(Some(b))) => overlap(a, b),
        (Pattern::View(f, a), Pattern::View(g, b)) => f != g || overlap(a, b),
        (Pattern::View(..), _) | (_, Pattern::View(..)) => true,
        (Pattern::List(a, a_gaps), Pattern::List(b, b_gaps)) => {
            match (a_gaps.is_empty(), b_gaps.is_empty()) {
                (true, true) => a.len() == b.len() && pairwise(a, b),
                (true, false) => a.len() >= b.len(),
                (false, true) => a.len() <= b.len(),
                (false, false) => true,
            }
        }
        (a, b) => a == b,
    }
}

impl<'p> Search<'p> {
    fn witness(&mut self, rows: Vec<Row<'p>>, candidate: &[&'p Pattern]) -> Option<Vec<String>> {
        if rows.iter().any(|row| row.iter().all(|pattern| *pattern.bare() == Pattern::Wild)) {
            return None;
        }
        self.fuel = self.fuel.saturating_sub(rows.len() + candidate.len());
        let Some((first, rest)) =
            candidate.split_first().filter(|_| self.fuel > 0 && !rows.is_empty())
        else {
            return Some(Vec::new());
        };
        if let Pattern::Or(arms) = first.bare() {
            return arms
                .iter()
                .find_map(|arm| self.witness(rows.clone(), &[&[arm], rest].concat()));
        }
        let mut flat = Vec::new();
        rows.into_iter().for_each(|row| flatten(row, &mut flat));
        let column: Vec<_> =
            std::iter::once(first.bare()).chain(flat.iter().map(|row| row[0])).collect();
        self.shapes(&column).iter().find_map(|shape| {
            let parts = self.parts(first.bare(), shape, true)?;
            let narrow =
                |row: &Row<'p>| Some([&self.parts(row[0], shape, false)?, &row[1..]].concat());
            let mut path =
                self.witness(flat.iter().filter_map(narrow).collect(), &[&parts, rest].concat())?;
            path.splice(..0, self.describe(shape));
            Some(path)
        })
    }

    /// The shapes that a column's values can take, as far as its patterns tell them apart.
    fn shapes(&self, column: &[&'p Pattern]) -> Vec<Shape<'p>> {
        static TRUTHS: [Pattern; 2] =
            [Pattern::Literal(Literal::Bool(true)), Pattern::Literal(Literal::Bool(false))];
        match column.iter().find(|pattern| ***pattern != Pattern::Wild) {
            Some(Pattern::Node(kinds, _)) => {
                let sort = self.program.members(*kinds).next().map(|operator| operator.sort);
                let all = self.program.operators.values().enumerate();
                all.filter(|(_, operator)| Some(operator.sort) == sort)
                    .map(|(i, _)| Shape::Operator(i))
                    .chain((sort == self.program.searched()).then_some(Shape::Extension))
                    .collect()
            }
            Some(Pattern::Variant(named, ..)) => (0..self.program.variants(*named).len())
                .map(|i| Shape::Variant(*named, i))
                .collect(),
            Some(Pattern::View(function, _)) => vec![Shape::Viewed(function)],
            Some(Pattern::Option(_)) => vec![Shape::Option(false), Shape::Option(true)],
            Some(Pattern::Struct(_, parts) | Pattern::Tuple(parts)) => {
                vec![Shape::Product(parts.len())]
            }
            Some(Pattern::Literal(Literal::Bool(_))) => TRUTHS.iter().map(Shape::Exactly).collect(),
            Some(Pattern::List(..)) => {
                let longest = column.iter().map(|pattern| pattern.parts().len()).max().unwrap_or(0);
                (0..=2 * longest + 1).map(Shape::Length).collect()
            }
            _ => vec![Shape::Exactly(column[0])],
        }
    }

    /// The patterns for a shape's parts, if the pattern admits that shape. A list search may or
    /// may not match, so it counts as matching only when `hopeful`.
    fn parts(&self, pattern: &'p Pattern, shape: &Shape<'p>, hopeful: bool) -> Option<Row<'p>> {
        let arity = match *shape {
            Shape::Operator(i) => self.program.operators[i].fields.len(),
            Shape::Variant(named, i) => self.program.variants(named)[i].args.len(),
            Shape::Option(some) => usize::from(some),
            Shape::Length(count) | Shape::Product(count) => count,
            Shape::Viewed(_) => 1,
            Shape::Exactly(_) | Shape::Extension => 0,
        };
        let parts = match (pattern, shape) {
            (Pattern::Wild, _) => vec![&WILD; arity],
            (Pattern::Node(kinds, given), &Shape::Operator(i)) if kinds.has(i) => {
                let given = |name: &str| {
                    given
                        .iter()
                        .find(|(field, _)| field == name)
                        .map_or(&WILD, |(_, pattern)| pattern)
                };
                self.program.operators[i].fields.iter().map(|field| given(&field.name)).collect()
            }
            (Pattern::Variant(_, i, _), Shape::Variant(_, j)) if i == j => pattern.parts(),
            (Pattern::Option(_), Shape::Option(_))
            | (Pattern::Struct(..) | Pattern::Tuple(_), Shape::Product(_)) => pattern.parts(),
            (Pattern::List(items, gaps), Shape::Length(_)) if items.len() <= arity => {
                match gaps.as_slice() {
                    [] => pattern.parts(),
                    [(at, _)] => items[..*at]
                        .iter()
                        .chain(vec![&WILD; arity - items.len()])
                        .chain(&items[*at..])
                        .collect(),
                    _ if hopeful || items.iter().all(|item| *item.bare() == Pattern::Wild) => {
                        vec![&WILD; arity]
                    }
                    _ => return None,
                }
            }
            (_, Shape::Exactly(value)) if pattern == *value => Vec::new(),
            (Pattern::View(function, inner), Shape::Viewed(other)) if function == other => {
                vec![&**inner]
            }
            (Pattern::View(..), _) | (_, Shape::Viewed(_)) if hopeful => vec![&WILD; arity],
            _ => return None,
        };
        (parts.len() == arity).then_some(parts)
    }

    fn describe(&self, shape: &Shape) -> Option<String> {
        Some(match *shape {
            Shape::Operator(i) => format!("`{}`", self.program.operators[i].header.name),
            Shape::Variant(named, i) => format!("`{}`", self.program.variants(named)[i].name),
            Shape::Option(some) => (if some { "`Some`" } else { "`None`" }).to_owned(),
            Shape::Length(count) => format!("a list of {count}"),
            Shape::Exactly(Pattern::Literal(Literal::Bool(truth))) => format!("`{truth}`"),
            Shape::Extension => "the operators of other crates".to_owned(),
            Shape::Exactly(_) | Shape::Product(_) | Shape::Viewed(_) => return None,
        })
    }
}

/// Makes a row of each alternative in the first column.
fn flatten<'p>(mut row: Row<'p>, flat: &mut Vec<Row<'p>>) {
    row[0] = row[0].bare();
    match row[0] {
        Pattern::Or(arms) => {
            arms.iter().for_each(|arm| flatten([&[arm], &row[1..]].concat(), flat))
        }
        _ => flat.push(row),
    }
}

fn anything(ty: &Ty) -> Pattern {
    match ty {
        Ty::Node(_, kinds) if *kinds != Kinds::ALL => Pattern::Node(*kinds, Vec::new()),
        _ => Pattern::Wild,
    }
}

impl Checker {
    pub(super) fn irrefutable(&mut self, pattern: &Pattern, ty: &Ty, span: Span) {
        if let Some(case) =
            unmatched(&self.program, &[pattern], &anything(&self.program.resolve(ty)))
        {
            self.error(Code::Incomplete, span, format!("this pattern does not cover {case}"))
                .fix("use `match`, or `require name: let .. = ..;`");
        }
    }

    pub(super) fn cover(&mut self, ty: &Ty, arms: &[Arm], written: &[ast::Arm], subject: Span) {
        let mut certain: Vec<&Pattern> = Vec::new();
        for (arm, written) in arms.iter().zip(written) {
            let rivals: Vec<_> =
                certain.iter().copied().filter(|earlier| overlap(earlier, &arm.pattern)).collect();
            if !rivals.is_empty() && unmatched(&self.program, &rivals, &arm.pattern).is_none() {
                self.error(
                    Code::Shadowed,
                    written.pattern.span,
                    "earlier arms match everything that this one does",
                );
            }
            certain.extend(arm.condition.is_empty().then_some(&arm.pattern));
        }
        if let Some(case) = unmatched(&self.program, &certain, &anything(ty)) {
            self.error(Code::Incomplete, subject, format!("this `match` does not cover {case}"))
                .fix("add an arm for it, or `_ =>`");
        }
    }
}
