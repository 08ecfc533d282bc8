//! Small steps on top of sqlparser's parser, for clauses whose words are not its keywords.

use weir_sql::sqlparser::ast::Ident;
use weir_sql::sqlparser::parser::{Parser, ParserError};
use weir_sql::sqlparser::tokenizer::Token;

/// The name that an identifier stands for.
pub(crate) fn normalized(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_lowercase() }
}

pub(super) type Parsed<T> = Result<T, ParserError>;

pub(super) trait Words: Sized {
    /// Takes these words if they come next, in any letter case.
    fn eat(&mut self, words: &str) -> bool;
    fn need(&mut self, words: &str) -> Parsed<()>;
    fn name(&mut self) -> Parsed<String>;
    /// A value in either kind of quotes, a number or a word.
    #[cfg(feature = "storage")]
    fn text(&mut self) -> Parsed<String>;
    /// Items with commas between, in parentheses.
    fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>>;
    fn at(&self, token: Token) -> bool;
    fn fail<T>(&self, wanted: &str) -> Parsed<T>;
}

impl Words for Parser<'_> {
    fn eat(&mut self, words: &str) -> bool {
        let is = |(at, word): (usize, &str)| matches!(&self.peek_nth_token_ref(at).token, Token::Word(next) if next.quote_style.is_none() && next.value.eq_ignore_ascii_case(word));
        let found = words.split(' ').enumerate().all(is);
        words.split(' ').filter(|_| found).for_each(|_| self.advance_token());
        found
    }

    fn need(&mut self, words: &str) -> Parsed<()> {
        if self.eat(words) { Ok(()) } else { self.fail(words) }
    }

    fn name(&mut self) -> Parsed<String> {
        self.parse_identifier().map(|name| normalized(&name))
    }

    #[cfg(feature = "storage")]
    fn text(&mut self) -> Parsed<String> {
        let sign = if self.consume_token(&Token::Minus) { "-" } else { "" };
        _ = self.eat("DATE") || self.eat("TIMESTAMP");
        let text = match &self.peek_token_ref().token {
            Token::Word(word) => word.value.clone(),
            Token::SingleQuotedString(text)
            | Token::DoubleQuotedString(text)
            | Token::EscapedStringLiteral(text)
            | Token::Number(text, _) => text.clone(),
            _ => return self.fail("a value"),
        };
        self.advance_token();
        Ok(format!("{sign}{text}"))
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect_token(&Token::LParen)?;
        let mut items = Vec::new();
        while !self.consume_token(&Token::RParen) {
            items.push(item(self)?);
            if !self.consume_token(&Token::Comma) && !self.at(Token::RParen) {
                return self.fail("`,` or `)`");
            }
        }
        Ok(items)
    }

    fn at(&self, token: Token) -> bool {
        self.peek_token_ref().token == token
    }

    fn fail<T>(&self, wanted: &str) -> Parsed<T> {
        self.expected(wanted, self.peek_token())
    }
}

pub(super) fn refusal<T>(message: impl ToString) -> Parsed<T> {
    Err(ParserError::ParserError(message.to_string()))
}
