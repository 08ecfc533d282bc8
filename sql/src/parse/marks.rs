//! Join hints, `ASOF JOIN .. ON`, `AS MATERIALIZED` and a frame's `EXCLUDE`, for which sqlparser has no hook.
//!
//! One pass takes their tokens out, and keeps what they say by its place in the text.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};
use weir_plan::{Hint, Method, SettingError, Strategy};

use crate::engine::Exclusion;
use crate::error::{Error, Result};
use crate::refuse;

const STRATEGIES: [(&str, Strategy); 4] = [
    ("broadcast", Strategy::BroadcastJoin),
    ("shuffle", Strategy::ShuffleJoin),
    ("bucket", Strategy::BucketJoin),
    ("colocate", Strategy::ColocateJoin),
];

const METHODS: [(&str, Method); 3] =
    [("hash", Method::Hashing), ("merge", Method::Merging), ("nestloop", Method::Looping)];

/// The words of a hint, with commas between.
pub(crate) fn hint_words(hint: Hint) -> String {
    let strategy = STRATEGIES.iter().find(|(_, it)| Some(*it) == hint.strategy).map(|it| it.0);
    let method = METHODS.iter().find(|(_, it)| Some(*it) == hint.method).map(|it| it.0);
    itertools::join(strategy.into_iter().chain(method), ", ")
}

/// The hint that some words, with spaces between them, make.
fn parse_hint(words: &str) -> Result<Hint> {
    let mut hint = Hint { strategy: None, method: None, mirrored: false };
    for word in words.split_whitespace() {
        let strategy = STRATEGIES.iter().find(|(name, _)| *name == word);
        let method = METHODS.iter().find(|(name, _)| *name == word);
        let repeated = match (strategy, method) {
            (Some((_, strategy)), _) => hint.strategy.replace(*strategy).is_some(),
            (_, Some((_, method))) => hint.method.replace(*method).is_some(),
            (None, None) => {
                let known = STRATEGIES.map(|it| it.0).into_iter().chain(METHODS.map(|it| it.0));
                return Err(Error::new(
                    SettingError::unknown("join hint", word, known).to_string(),
                ));
            }
        };
        if repeated {
            return refuse!("the join hints `{}` contradict each other", words.trim());
        }
    }
    Ok(hint)
}

/// What is said of one join.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct JoinMark {
    pub hint: Option<Hint>,
    pub as_of: bool,
}

/// What the tokens that were taken out of a text say.
#[derive(Clone, Debug, Default)]
pub struct Marks {
    /// Every join, by the place of its word JOIN. It is empty if nothing is said of any.
    joins: Vec<(Location, JoinMark)>,
    /// Each by the place of its function's or window's name.
    exclusions: Vec<(Location, Exclusion)>,
}

pub(super) fn keyword(tokens: &[TokenWithSpan], at: usize) -> Keyword {
    match tokens.get(at).map(|it| &it.token) {
        Some(Token::Word(word)) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

/// The number of tokens from `at` up to and with JOIN, if they are the rest of an ASOF join's name.
fn as_of_join(tokens: &[TokenWithSpan], at: usize) -> Option<usize> {
    let is_side = |at: &usize| {
        use Keyword::{FULL, INNER, LEFT, OUTER, RIGHT};
        matches!(keyword(tokens, *at), INNER | LEFT | RIGHT | FULL | OUTER)
    };
    let sides = (at..).take_while(is_side).count();
    (keyword(tokens, at + sides) == Keyword::JOIN).then_some(sides + 1)
}

/// What the words after an EXCLUDE say, and how many they are, if they end a window.
fn exclusion(tokens: &[TokenWithSpan], at: usize) -> Option<(Option<Exclusion>, usize)> {
    let word = |at: usize| match tokens.get(at).map(|it| &it.token) {
        Some(Token::Word(word)) => word.value.to_lowercase(),
        _ => String::new(),
    };
    let (exclusion, words) = match (word(at).as_str(), word(at + 1).as_str()) {
        ("current", "row") => (Some(Exclusion::CurrentRow), 2),
        ("no", "others") => (None, 2),
        ("group", _) => (Some(Exclusion::Group), 1),
        ("ties", _) => (Some(Exclusion::Ties), 1),
        _ => return None,
    };
    (tokens.get(at + words)?.token == Token::RParen).then_some((exclusion, words))
}

impl Marks {
    pub(super) fn take(tokens: &mut Vec<TokenWithSpan>) -> Result<Self> {
        let mut marks = Self::default();
        let mut taken = Vec::new();
        let mut as_of = false;
        // For each open parenthesis and the top level, the name of the last call or window in it.
        let mut names = vec![Location::empty()];
        for (at, next) in tokens.iter().enumerate() {
            let before = keyword(tokens, at.wrapping_sub(1));
            match (&next.token, keyword(tokens, at)) {
                (Token::LParen, _) => {
                    let name = match before {
                        Keyword::FILTER | Keyword::OVER | Keyword::GROUP => None,
                        Keyword::AS => tokens.get(at.wrapping_sub(2)),
                        _ => tokens.get(at.wrapping_sub(1)),
                    };
                    if let (Some(name), Some(last)) = (name, names.last_mut()) {
                        *last = name.span.start;
                    }
                    names.push(Location::empty());
                }
                (Token::RParen, _) if names.len() > 1 => _ = names.pop(),
                (_, Keyword::ASOF) if as_of_join(tokens, at + 1).is_some() => {
                    as_of = true;
                    taken.push(at..at + 1);
                }
                // Whether a CTE is computed once is the optimizer's choice, and changes no result.
                (_, Keyword::MATERIALIZED)
                    if tokens.get(at + 1).is_some_and(|it| it.token == Token::LParen) =>
                {
                    let first = at - usize::from(before == Keyword::NOT);
                    if keyword(tokens, first.wrapping_sub(1)) == Keyword::AS {
                        taken.push(first..at + 1);
                    }
                }
                (_, Keyword::JOIN) => {
                    let hint = take_hint(tokens, at + 1, &mut taken)?;
                    marks.joins.push((
                        next.span.start,
                        JoinMark { hint, as_of: std::mem::take(&mut as_of) },
                    ));
                }
                (_, Keyword::EXCLUDE)
                    if matches!(before, Keyword::ROW | Keyword::PRECEDING | Keyword::FOLLOWING) =>
                {
                    if let (Some((exclusion, words)), [.., owner, _]) =
                        (exclusion(tokens, at + 1), &names[..])
                    {
                        marks.exclusions.extend(exclusion.map(|it| (*owner, it)));
                        taken.push(at..at + 1 + words);
                    }
                }
                _ => {}
            }
        }
        if marks.joins.iter().all(|(_, mark)| *mark == JoinMark::default()) {
            marks.joins.clear();
        }
        if !taken.is_empty() {
            let taken: foldhash::HashSet<usize> = taken.into_iter().flatten().collect();
            let mut positions = 0..;
            tokens.retain(|_| positions.next().is_some_and(|at| !taken.contains(&at)));
        }
        Ok(marks)
    }

    /// What is said of the join whose right side starts at a place.
    pub(crate) fn join(&self, start: impl FnOnce() -> Location) -> JoinMark {
        if self.joins.is_empty() {
            return JoinMark::default();
        }
        let start = start();
        let before = self.joins.partition_point(|(place, _)| *place < start);
        self.joins[..before].last().map_or_else(JoinMark::default, |(_, mark)| *mark)
    }

    /// What the window of the function or definition whose name starts at a place excludes.
    pub(crate) fn exclusion(&self, name: Location) -> Option<Exclusion> {
        self.exclusions.iter().find(|(place, _)| *place == name).map(|(_, exclusion)| *exclusion)
    }
}

/// The hint in brackets at `at`, if there is one. Its tokens join those `taken`.
fn take_hint(
    tokens: &[TokenWithSpan],
    at: usize,
    taken: &mut Vec<std::ops::Range<usize>>,
) -> Result<Option<Hint>> {
    let [open, rest @ ..] = &tokens[at..] else { return Ok(None) };
    if open.token != Token::LBracket {
        return Ok(None);
    }
    let Some(length) = rest.iter().position(|it| it.token == Token::RBracket) else {
        return Err(Error::new("a join hint has no `]`").or_at(|| open.span));
    };
    taken.push(at..at + length + 2);
    let words = rest[..length].iter().filter(|it| it.token != Token::Comma);
    let words: String = words.map(|it| format!(" {}", it.token).to_lowercase()).collect();
    parse_hint(&words)
        .map(Some)
        .map_err(|error| error.or_at(|| open.span.union(&rest[length].span)))
}
