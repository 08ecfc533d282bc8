//! sqlparser's generic dialect, with PostgreSQL's precedence and some of DuckDB's forms.

use std::any::TypeId;

use sqlparser::ast::{BinaryOperator, Expr};
use sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

/// Between sqlparser's precedences of `*` (40) and `::` (50).
const POWER_PRECEDENCE: u8 = 45;

#[derive(Debug)]
pub(crate) struct WeirDialect;

/// Methods that answer as the generic dialect's do.
macro_rules! as_generic {
    ($($method:ident)*) => { $(fn $method(&self) -> bool { GenericDialect.$method() })* };
}

/// Methods for forms that the generic dialect lacks.
macro_rules! turned_on {
    ($($method:ident)*) => { $(fn $method(&self) -> bool { true })* };
}

/// How many tokens the `^` or `**` that comes next has.
fn power_tokens(parser: &Parser) -> Option<usize> {
    match parser.peek_token_ref().token {
        Token::Caret => Some(1),
        Token::Mul if parser.peek_nth_token_ref(1).token == Token::Mul => Some(2),
        _ => None,
    }
}

fn at_isnull(parser: &Parser) -> bool {
    matches!(&parser.peek_token_ref().token, Token::Word(word)
        if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("isnull"))
}

impl Dialect for WeirDialect {
    /// sqlparser asks for the generic dialect by its type in places, such as for `//`.
    fn dialect(&self) -> TypeId {
        TypeId::of::<GenericDialect>()
    }

    fn is_delimited_identifier_start(&self, ch: char) -> bool {
        GenericDialect.is_delimited_identifier_start(ch)
    }

    /// In the generic dialect `#` and `@` may be in a name, which hides operators such as `#>` and `@>`.
    fn is_identifier_start(&self, ch: char) -> bool {
        ch != '#' && GenericDialect.is_identifier_start(ch)
    }

    fn is_identifier_part(&self, ch: char) -> bool {
        !matches!(ch, '#' | '@') && GenericDialect.is_identifier_part(ch)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        Some(Ok(match parser.peek_token_ref().token {
            Token::StringConcat => self.prec_value(Precedence::PgOther),
            Token::Placeholder(ref mark) if mark == "?" => self.prec_value(Precedence::PgOther),
            _ if power_tokens(parser).is_some() => POWER_PRECEDENCE,
            _ if at_isnull(parser) => self.prec_value(Precedence::Is),
            _ => return None,
        }))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        if parser.consume_token(&Token::LBracket) {
            return Some(super::list::after_bracket(parser));
        }
        // A plain name. sqlparser would first try it as a type, and write out the error of that attempt.
        let next = parser.peek_token_ref();
        let Token::Word(word) = &next.token else { return None };
        let is_name = matches!(
            parser.peek_nth_token_ref(1).token,
            Token::Word(_)
                | Token::Period
                | Token::Comma
                | Token::RParen
                | Token::Eq
                | Token::Neq
                | Token::Lt
                | Token::LtEq
                | Token::Gt
                | Token::GtEq
                | Token::Plus
                | Token::Minus
                | Token::Mul
                | Token::Div
        );
        if word.keyword != Keyword::NoKeyword || !is_name {
            return None;
        }
        let name = word.to_ident(next.span);
        parser.advance_token();
        Some(Ok(Expr::Identifier(name)))
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        if at_isnull(parser) {
            parser.advance_token();
            return Some(Ok(Expr::IsNull(Box::new(left.clone()))));
        }
        let (op, tokens) = match parser.peek_token_ref().token {
            Token::Placeholder(_) => match parser.peek_nth_token_ref(1).token {
                Token::Pipe => (BinaryOperator::QuestionPipe, 2),
                Token::Ampersand => (BinaryOperator::QuestionAnd, 2),
                _ => (BinaryOperator::Question, 1),
            },
            Token::Sharp => (BinaryOperator::PGBitwiseXor, 1),
            Token::Overlap => (BinaryOperator::PGOverlap, 1),
            Token::CaretAt => (BinaryOperator::PGStartsWith, 1),
            _ => (BinaryOperator::PGExp, power_tokens(parser)?),
        };
        (0..tokens).for_each(|_| parser.advance_token());
        let right = parser.parse_subexpr(precedence);
        Some(right.map(|right| Expr::BinaryOp {
            left: Box::new(left.clone()),
            op,
            right: Box::new(right),
        }))
    }

    turned_on! {
        supports_lambda_keyword_syntax supports_notnull_operator
        supports_numeric_literal_underscores supports_order_by_all supports_select_expr_star
    }

    as_generic! {
        allow_extract_custom allow_extract_single_quotes support_map_literal_syntax
        supports_add_column_if_not_exists supports_aggregate_order_by_with_empty_args
        supports_aliased_function_args supports_alter_column_position supports_array_join_syntax
        supports_array_typedef_with_brackets supports_asc_desc_in_column_definition
        supports_bitwise_shift_operators supports_comma_join_constraint
        supports_comma_separated_set_assignments supports_comma_separated_trim supports_comment_on
        supports_comment_optimizer_hint supports_comparison_in_between_low_bound
        supports_connect_by supports_constraint_keyword_without_name supports_copy_from_stdin_data
        supports_create_index_with_clause supports_create_view_comment_syntax
        supports_cte_without_as supports_data_type_signed_suffix supports_data_type_zerofill_suffix
        supports_detach supports_dictionary_syntax supports_empty_projections
        supports_exclude_constraint supports_explain_with_utility_options
        supports_extract_comma_syntax supports_filter_during_aggregation supports_from_first_select
        supports_group_by_expr supports_group_by_with_modifier supports_in_table_expression
        supports_install supports_interpolate supports_interval_options supports_key_column_option
        supports_left_associative_joins_without_parens supports_limit_by supports_limit_comma
        supports_literal_prefix_in_qualified_name supports_load_extension
        supports_map_typedef_with_parentheses supports_match_against supports_match_recognize
        supports_multiline_comment_hints supports_named_fn_args_with_assignment_operator
        supports_nested_comments supports_optimize_table supports_parens_around_table_factor
        supports_parenthesized_set_variables supports_partition_by_after_order_by
        supports_pipe_operator supports_prewhere supports_projection_trailing_commas
        supports_quote_delimited_string supports_select_format
        supports_select_item_multi_column_alias supports_select_wildcard_except
        supports_select_wildcard_exclude supports_select_wildcard_ilike
        supports_select_wildcard_rename supports_select_wildcard_replace supports_set_names
        supports_settings supports_singular_value_keyword supports_sql_option_without_value
        supports_start_transaction_modifier supports_string_escape_constant supports_struct_literal
        supports_table_inheritance_markers supports_table_partitions
        supports_tilde_like_match_operator supports_try_convert supports_unicode_string_literal
        supports_update_order_by supports_user_host_grantee supports_values_as_table_factor
        supports_window_clause_named_window_reference supports_window_function_null_treatment_arg
        supports_with_fill supports_xml_expressions
    }
}
