//! The select list: what `*` stands for, and the names of columns.

use std::borrow::Cow;
use std::fmt::{self, Write};

use sqlparser::ast;
use sqlparser::ast::{
    ExcludeSelectItem, RenameSelectItem, SelectItem, SelectItemQualifiedWildcardKind, Spanned,
    WildcardAdditionalOptions,
};
use weir_plan::Expr;

use super::Binder;
use super::block::{Item, Source};
use super::nested::unnest_argument;
use super::scope::{Named, Reach, Wanted};
use super::select::Entry;
use crate::engine::Kind;
use crate::error::{Error, Result, unsupported};
use crate::refuse;

/// An expression of a longer text than this is named for its function or its position.
const LONGEST_NAME: usize = 40;

/// Text that refuses to grow long, so that a large expression is not printed to the end.
struct ShortText(String);

impl Write for ShortText {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        self.0 += more;
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

impl<'a, 's> Binder<'a, 's> {
    /// The name of a column that has no alias.
    pub(super) fn column_name(&self, expr: &ast::Expr, position: usize) -> &'a str {
        if let Some(name) = self.own_name(expr) {
            return name;
        }
        let mut text = ShortText(String::new());
        let name = match expr {
            _ if write!(text, "{expr}").is_ok() => text.0,
            ast::Expr::Function(call) => call.name.to_string().to_lowercase(),
            _ => format!("column{}", position + 1),
        };
        // `COUNT(*)` and `count(*)` are one name.
        self.cx.text(&if name.contains(['\'', '"']) { name } else { name.to_lowercase() })
    }

    /// The name of a column or field that is only read or cast, in the letter case that it has.
    fn own_name(&self, expr: &ast::Expr) -> Option<&'a str> {
        let path = match expr {
            ast::Expr::Identifier(name) => std::slice::from_ref(name),
            ast::Expr::CompoundIdentifier(path) => path,
            ast::Expr::Nested(inner) | ast::Expr::Cast { expr: inner, .. } => {
                return self.own_name(inner);
            }
            ast::Expr::Subquery(query) => {
                return match &query.body.as_select()?.projection[..] {
                    [SelectItem::UnnamedExpr(only)] => self.own_name(only),
                    [SelectItem::ExprWithAlias { expr: _, alias }] => Some(self.name(alias)),
                    _ => None,
                };
            }
            _ => return None,
        };
        let path: Vec<_> = path.iter().map(|name| self.wanted(name)).collect();
        let (name, qualifier) = path.split_last()?;
        let scope = &self.blocks.last()?.scope;
        let found = scope.position(qualifier, *name).ok().flatten();
        Some(found.map_or(name.text, |at| scope.all()[at].name))
    }

    /// Lists the items of the innermost select, without binding them.
    pub(super) fn list_items(&mut self, list: &[Entry<'s>]) -> Result<()> {
        for entry in list {
            match *entry {
                Entry::Star => {
                    let all = self.columns_of(&[]);
                    self.block().items.extend(all);
                }
                Entry::Expr(expr, alias) => self.add_item(expr, alias),
                Entry::Written(SelectItem::UnnamedExpr(expr)) => self.add_item(expr, None),
                Entry::Written(SelectItem::ExprWithAlias { expr, alias }) => {
                    self.add_item(expr, Some(alias))
                }
                Entry::Written(SelectItem::ExprWithAliases { expr: _, aliases: _ }) => {
                    return refuse!("an expression takes only one alias");
                }
                Entry::Written(item @ SelectItem::Wildcard(options)) => {
                    self.wildcard(None, options).map_err(|error| error.or_at(|| item.span()))?
                }
                Entry::Written(item @ SelectItem::QualifiedWildcard(of, options)) => {
                    self.wildcard(Some(of), options).map_err(|error| error.or_at(|| item.span()))?
                }
            }
        }
        Ok(())
    }

    fn add_item(&mut self, expr: &'s ast::Expr, alias: Option<&ast::Ident>) {
        let position = self.block().items.len();
        let name = alias.map_or_else(|| self.column_name(expr, position), |alias| self.name(alias));
        let block = self.block();
        block.items.push(Item { name, source: Source::Written(expr) });
        if alias.is_some() {
            let key = if name.chars().any(char::is_uppercase) {
                name.to_lowercase().into()
            } else {
                Cow::Borrowed(name)
            };
            block.aliases.entry(key).or_default().push(position);
        }
    }

    /// The columns of a table of the innermost select, or of all its tables.
    fn columns_of(&mut self, table: &[Wanted]) -> Vec<Item<'a, 's>> {
        let cx = self.cx;
        let is_given = |it: &&Named| it.reach != Reach::Named && it.is_of(table);
        let columns = self.block().scope.all().iter().filter(is_given);
        columns.map(|it| Item { name: it.name, source: Source::Bound(cx.read(it.col)) }).collect()
    }

    /// The fields of a struct, each with its name.
    pub(super) fn fields_of(&mut self, record: Expr<'a>) -> Result<Vec<(&'a str, Expr<'a>)>> {
        if self.engine.kind(record.ty()) != Kind::Struct {
            return refuse!(
                "`.*` takes a table or a struct, not {}",
                self.engine.type_name(record.ty())
            );
        }
        let record = self.once(record);
        let names = self.engine.field_names(record.ty());
        let field = |name: &String| {
            Ok((self.cx.text(name), self.field(record, Wanted { text: name, is_quoted: true })?))
        };
        names.iter().map(field).collect()
    }

    fn wildcard(
        &mut self,
        of: Option<&'s SelectItemQualifiedWildcardKind>,
        options: &'s WildcardAdditionalOptions,
    ) -> Result<()> {
        let bound = |(name, value)| Item { name, source: Source::Bound(value) };
        let mut items = match of {
            None if self.block().scope.all().is_empty()
                && self.block().stand_in.inputs().is_empty()
                && self.block().stand_in.cols().is_empty() =>
            {
                return refuse!("`*` needs a FROM");
            }
            None => self.columns_of(&[]),
            Some(SelectItemQualifiedWildcardKind::Expr(record)) => {
                let record = self.expr(record)?;
                self.fields_of(record)?.into_iter().map(bound).collect()
            }
            Some(SelectItemQualifiedWildcardKind::ObjectName(name)) => {
                let path = self.wanted_path(name)?;
                let columns = self.columns_of(&path);
                if columns.is_empty() {
                    let record = self.find_path(&path, name.span())?;
                    let record = record
                        .ok_or_else(|| Error::new(format!("there is no table `{name}` here")))?;
                    self.fields_of(record)?.into_iter().map(bound).collect()
                } else {
                    columns
                }
            }
        };
        self.apply_options(&mut items, options)?;
        self.block().items.extend(items);
        Ok(())
    }

    /// EXCLUDE, REPLACE and RENAME.
    fn apply_options(
        &mut self,
        items: &mut Vec<Item<'a, 's>>,
        options: &'s WildcardAdditionalOptions,
    ) -> Result<()> {
        let WildcardAdditionalOptions {
            wildcard_token: _,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        unsupported([
            (opt_ilike.is_some(), "`* ILIKE`"),
            (opt_alias.is_some(), "an alias for `*`"),
        ])?;
        let excluded = match opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => &[],
        };
        let mut excluded =
            excluded.iter().map(|name| self.wanted_path(name)).collect::<Result<Vec<_>>>()?;
        if let Some(ast::ExceptSelectItem { first_element, additional_elements }) = opt_except {
            excluded.extend(
                [first_element]
                    .into_iter()
                    .chain(additional_elements)
                    .map(|name| vec![self.wanted(name)]),
            );
        }
        for path in &excluded {
            let Some((name, qualifier)) = path.split_last() else { continue };
            let col = if qualifier.is_empty() {
                None
            } else {
                self.block().scope.find(qualifier, *name)?
            };
            let is_of_table = |item: &Item| {
                qualifier.is_empty()
                    || matches!(item.source, Source::Bound(value) if value.as_column() == col)
            };
            let found = items[position(items, *name)?].name;
            let before = items.len();
            items.retain(|item| item.name != found || !is_of_table(item));
            if items.len() == before {
                return refuse!("`*` has no such column `{found}`");
            }
        }
        for replacement in opt_replace.iter().flat_map(|ast::ReplaceSelectItem { items }| items) {
            let ast::ReplaceSelectElement { expr, column_name, as_keyword: _ } = &**replacement;
            let found = items[position(items, self.wanted(column_name))?].name;
            items
                .iter_mut()
                .filter(|item| item.name == found)
                .for_each(|item| item.source = Source::Written(expr));
        }
        let renamed = match opt_rename {
            Some(RenameSelectItem::Single(one)) => std::slice::from_ref(one),
            Some(RenameSelectItem::Multiple(several)) => several,
            None => &[],
        };
        let found = renamed
            .iter()
            .map(|it| position(items, self.wanted(&it.ident)))
            .collect::<Result<Vec<_>>>()?;
        for (at, ast::IdentWithAlias { ident: _, alias }) in found.into_iter().zip(renamed) {
            items[at].name = self.name(alias);
        }
        Ok(())
    }

    /// The columns of an item of the select list: one, or each field of a struct that it unnests.
    pub(super) fn item_columns(
        &mut self,
        at: usize,
        name: &'a str,
    ) -> Result<Vec<(&'a str, Expr<'a>)>> {
        let value = self.item(at)?;
        let source = self.block().items[at].source;
        match source {
            Source::Written(written)
                if unnest_argument(written).is_some() && self.block().structs.remove(&value) =>
            {
                self.fields_of(value)
            }
            Source::Written(_) | Source::Bound(_) => Ok(vec![(name, value)]),
        }
    }
}

fn position(items: &[Item], name: Wanted) -> Result<usize> {
    name.among(items.iter().map(|item| item.name))
        .ok_or_else(|| Error::new(format!("`*` has no column `{}`", name.text)))
}
