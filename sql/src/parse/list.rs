//! Lists in brackets, among them DuckDB's comprehensions.

use sqlparser::ast::{self, Expr, Ident};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

/// `[a, b]`, or `[value FOR name IN list IF condition]`, which stands for calls with lambdas.
pub(super) fn after_bracket(parser: &mut Parser) -> Result<Expr, ParserError> {
    let mut items = parser.parse_comma_separated0(Parser::parse_expr, Token::RBracket)?;
    let list = if items.len() == 1 && parser.parse_keyword(Keyword::FOR) {
        let name = parser.parse_identifier()?;
        parser.expect_keyword_is(Keyword::IN)?;
        let mut source = parser.parse_expr()?;
        if parser.parse_keyword(Keyword::IF) {
            source = with_lambda("array_filter", source, name.clone(), parser.parse_expr()?);
        }
        with_lambda("array_transform", source, name, items.remove(0))
    } else {
        Expr::Array(ast::Array { elem: items, named: false })
    };
    parser.expect_token(&Token::RBracket)?;
    Ok(list)
}

fn with_lambda(function: &str, list: Expr, name: Ident, body: Expr) -> Expr {
    let lambda = Expr::Lambda(ast::LambdaFunction {
        params: ast::OneOrManyWithParens::One(ast::LambdaFunctionParameter {
            name,
            data_type: None,
        }),
        body: Box::new(body),
        syntax: ast::LambdaSyntax::LambdaKeyword,
    });
    let args = [list, lambda].map(|arg| ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(arg)));
    let args = ast::FunctionArgumentList {
        duplicate_treatment: None,
        args: args.into(),
        clauses: Vec::new(),
    };
    Expr::Function(ast::Function {
        name: vec![Ident::new(function)].into(),
        uses_odbc_syntax: false,
        parameters: ast::FunctionArguments::None,
        args: ast::FunctionArguments::List(args),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}
