//! Short forms that sqlparser lacks, turned into the long ones that it reads.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::marks::keyword;

/// The tokens have no white space.
pub(super) fn for_parser(tokens: &mut Vec<TokenWithSpan>) {
    spell_out_percent(tokens);
    let places = missing_selects(tokens);
    if places.is_empty() {
        return;
    }
    let mut places = places.into_iter().peekable();
    for (at, next) in std::mem::take(tokens).into_iter().enumerate() {
        if places.next_if_eq(&at).is_some() {
            tokens.extend(
                [Token::make_keyword("SELECT"), Token::Mul]
                    .map(|token| TokenWithSpan::new(token, next.span)),
            );
        }
        tokens.push(next);
    }
}

/// `TABLESAMPLE (10%)`. Nowhere else can a number and `%` come before a closing parenthesis.
fn spell_out_percent(tokens: &mut [TokenWithSpan]) {
    for at in 2..tokens.len() {
        if let [Token::Number(..), Token::Mod, Token::RParen] =
            [2, 1, 0].map(|back| &tokens[at - back].token)
        {
            tokens[at - 1].token = Token::make_keyword("PERCENT");
        }
    }
}

/// How far the query within one pair of parentheses has come.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Start,
    /// It has begun with FROM, and has no SELECT yet.
    BareFrom,
    Other,
}

/// The positions at which a query such as `FROM t WHERE ..` needs `SELECT *`.
fn missing_selects(tokens: &[TokenWithSpan]) -> Vec<usize> {
    use Keyword as K;
    let mut places = Vec::new();
    let mut enclosing = Vec::new();
    let mut progress = Progress::Start;
    for (at, next) in tokens.iter().enumerate() {
        progress = match (&next.token, keyword(tokens, at), progress) {
            (Token::LParen, ..) => {
                enclosing.push(progress);
                Progress::Start
            }
            (Token::RParen, ..) => enclosing.pop().unwrap_or(progress),
            (Token::VerticalBarRightAngleBracket, ..)
            | (_, K::SELECT | K::DELETE | K::UPDATE | K::SHOW | K::COPY, _) => Progress::Other,
            (_, K::UNION | K::INTERSECT, _) => Progress::Start,
            // `* EXCEPT (a)` is no set operation.
            (_, K::EXCEPT, _) if at > 0 && tokens[at - 1].token != Token::Mul => Progress::Start,
            (_, K::FROM, Progress::Start) if !follows_is_distinct(tokens, at) => Progress::BareFrom,
            (_, K::WHERE | K::GROUP | K::HAVING | K::QUALIFY, Progress::BareFrom)
                if tokens[at - 1].token != Token::Period =>
            {
                places.push(at);
                Progress::Other
            }
            _ => progress,
        };
    }
    places
}

fn follows_is_distinct(tokens: &[TokenWithSpan], at: usize) -> bool {
    keyword(tokens, at.wrapping_sub(1)) == Keyword::DISTINCT
        && matches!(keyword(tokens, at.wrapping_sub(2)), Keyword::IS | Keyword::NOT)
}
