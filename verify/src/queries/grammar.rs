//! Random SQL that has one right answer, in the dialect that Weir and DuckDB share.

use fastrand::Rng;
use itertools::Itertools;

use super::forms::{COLUMNS, FORMS, Ty, Ty::*};
use super::spelling::{Spelled, either};

const COMPARISONS: [&str; 10] = ["=", "=", "=", "=", "=", "<>", "<", "<=", ">", ">="];
const DIRECTIONS: [&str; 4] = ["", " desc", " nulls first", " desc nulls last"];

/// Marks a grand total within a subquery that may read the columns of an enclosing query.
pub const CORRELATED_TOTAL: &str = "/* correlated */ ";

/// A longer query takes DuckDB too long, and is too hard to read when it shows a fault.
const LONGEST_QUERY: usize = 2500;

/// The columns in reach.
type Scope = Vec<(String, Ty)>;

pub struct Grammar {
    rng: Rng,
    aliases: usize,
    ctes: Vec<(String, Vec<Ty>)>,
}

fn both(a: &Scope, b: &Scope) -> Scope {
    [&a[..], b].concat()
}

fn numbered(alias: &str, types: &[Ty]) -> Scope {
    types.iter().enumerate().map(|(at, ty)| (format!("{alias}.c{at}"), *ty)).collect()
}

impl Grammar {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), aliases: 0, ctes: Vec::new() }
    }

    /// Statements that make the tables, each with what only Weir adds to it.
    pub fn tables(&mut self) -> Vec<(String, &'static str)> {
        let mut statements = Vec::new();
        for table in ["t0", "t1", "t2", "te"] {
            let columns = "a int, b bigint, k int not null, d decimal(6,1), f double, s varchar, t date, \
                 m timestamp, v interval, l int[]";
            let design = self.pick(&[
                "",
                " duplicate key(k, a) distributed by hash(k) buckets 4 properties ('colocate_with' = 'g')",
                " duplicate key(a) distributed by hash(a) buckets 4 properties ('colocate_with' = 'g')",
                " partition by date_trunc('day', t) distributed by hash(b, s) buckets 3",
            ]);
            statements.push((format!("create or replace table {table} ({columns})"), design));
            for _ in 0..if table == "te" { 0 } else { self.rng.usize(1..3) } {
                let rows = (0..self.rng.usize(1..5)).map(|_| self.row()).join(", ");
                statements.push((format!("insert into {table} values {rows}"), ""));
            }
        }
        statements
    }

    pub fn statement(&mut self) -> Spelled {
        self.aliases = 0;
        let types = self.types(1..4);
        let depth = self.pick(&[1, 1, 2, 2, 3]);
        let query = self.query(&types, &Scope::new(), depth, false);
        let shown = types.iter().enumerate().map(|(at, ty)| ty.shown(&format!("c{at}"))).join(", ");
        Some(Spelled::new(&format!("select {shown} from ({query}) result")))
            .filter(|text| text.weir.len() < LONGEST_QUERY)
            .unwrap_or_else(|| self.statement())
    }

    fn row(&mut self) -> String {
        let value = |(name, ty): (&str, Ty)| {
            if name != "k" && self.chance(22) { "null" } else { self.pick(ty.literals()) }
        };
        format!("({})", COLUMNS.map(value).join(", "))
    }

    fn chance(&mut self, percent: usize) -> bool {
        self.rng.usize(..100) < percent
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn maybe(&mut self, percent: usize, part: impl FnOnce(&mut Self) -> String) -> String {
        if self.chance(percent) { part(self) } else { String::new() }
    }

    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("x{}", self.aliases)
    }

    fn ty(&mut self) -> Ty {
        let others = [Decimal, Double, Text, Text, Date, Bool, Timestamp, Interval, List];
        if self.chance(50) { Int } else { self.pick(&others) }
    }

    fn types(&mut self, count: std::ops::Range<usize>) -> Vec<Ty> {
        (0..self.rng.usize(count)).map(|_| self.ty()).collect()
    }

    fn column(&mut self, ty: Ty, scope: &Scope) -> Option<String> {
        let fitting = scope.iter().filter(|it| it.1 == ty).collect_vec();
        let nearest = if self.chance(40) { fitting.len().saturating_sub(4) } else { 0 };
        Some(self.rng.choice(&fitting[nearest..])?.0.clone())
    }

    fn leaf(&mut self, ty: Ty, scope: &Scope) -> String {
        match self.column(ty, scope) {
            Some(column) if self.chance(85) => column,
            _ if self.chance(15) => format!("null::{}", ty.name()),
            _ => self.pick(ty.literals()).to_owned(),
        }
    }

    /// One of the [`FORMS`] of a type.
    fn form(&mut self, ty: Ty, scope: &Scope, depth: i32) -> String {
        let (_, text, operands) =
            self.pick(&FORMS.iter().filter(|form| form.0 == ty).collect_vec());
        let filled = operands.iter().enumerate().fold((*text).to_owned(), |text, (at, ty)| {
            text.replace(&format!("{{{at}}}"), &format!("({})", self.value(*ty, scope, depth - 1)))
        });
        format!("({filled})")
    }

    fn value(&mut self, ty: Ty, scope: &Scope, depth: i32) -> String {
        if ty == Bool {
            return self.test(scope, depth);
        } else if depth <= 0 || self.chance(50) {
            return self.leaf(ty, scope);
        } else if self.chance(35) {
            return self.form(ty, scope, depth);
        }
        let a = self.value(ty, scope, depth - 1);
        let b = self.value(ty, scope, depth - 1);
        match self.rng.usize(..100) {
            0..15 => format!("coalesce({a}, {b})"),
            15..30 => {
                let rest = self.maybe(70, |_| format!(" else {b}"));
                format!("case when {} then {a}{rest} end", self.test(scope, depth - 1))
            }
            30..37 => format!("{}({a}, {b})", self.pick(&["nullif", "greatest", "least"])),
            37..70 => format!("({})", self.query(&[ty], scope, depth - 1, true)),
            _ if ty.is_number() => format!("({a} {} {b})", self.pick(&["+", "-", "*"])),
            70..85 if ty == Text => format!("concat({a}, upper({b}))"),
            _ if ty == Text => format!("({a} || {b})"),
            _ => a,
        }
    }

    fn test(&mut self, scope: &Scope, depth: i32) -> String {
        if self.chance(8) {
            return self.form(Bool, scope, depth.min(1));
        }
        let ty = Some(self.ty()).filter(|ty| *ty != Bool).unwrap_or(Int);
        let not = self.pick(&["", "not "]);
        let below = depth - 1;
        let value = |this: &mut Self| this.value(ty, scope, below);
        let test = match if depth > 0 { self.rng.usize(..100) } else { self.rng.usize(60..100) } {
            0..22 => {
                let word = self.pick(&["and", "or"]);
                format!("{} {word} {}", self.test(scope, below), self.test(scope, below))
            }
            22..26 => format!("not {}", self.test(scope, below)),
            26..30 => format!(
                "{} is {not}{}",
                self.test(scope, below),
                self.pick(&["null", "true", "false"])
            ),
            30..32 => self.row_in(not, scope, below),
            32..41 => format!("{not}exists ({})", self.query(&[ty], scope, below, false)),
            41..52 => {
                format!("{} {not}in ({})", value(self), self.query(&[ty], scope, below, false))
            }
            52..60 => {
                let op = self.pick(&COMPARISONS[3..]);
                let word = self.pick(&["any", "all"]);
                let query = self.query(&[ty], scope, below, false);
                format!("{} {op} {word} (select * from ({query}) {})", value(self), self.alias())
            }
            60..64 => format!("{} is {not}null", value(self)),
            64..67 => {
                let reach = if self.chance(30) { scope } else { &Scope::new() };
                let items = (0..self.rng.usize(1..6)).map(|_| self.leaf(ty, reach)).join(", ");
                format!("{} {not}in ({items})", value(self))
            }
            67..70 => format!("{} is {not}distinct from {}", value(self), value(self)),
            70..72 => format!("{} {not}between {} and {}", value(self), value(self), value(self)),
            _ => {
                let mixed = ty.is_number() && self.chance(15);
                let other = if mixed { self.pick(&[Int, Decimal, Double]) } else { ty };
                format!(
                    "{} {} {}",
                    value(self),
                    self.pick(&COMPARISONS),
                    self.value(other, scope, below)
                )
            }
        };
        format!("({test})")
    }

    /// `(a, b) IN (subquery)`. It is the OR of a comparison with each row.
    fn row_in(&mut self, not: &str, scope: &Scope, depth: i32) -> String {
        let [a, b] = [self.leaf(Int, scope), self.leaf(Int, scope)];
        let query = self.query(&[Int, Int], scope, depth, false);
        let alias = self.alias();
        let any = |outcome| {
            format!(
                "exists (from ({query}) {alias} where ({a} = {alias}.c0 and {b} = {alias}.c1) is {outcome})"
            )
        };
        either(
            &format!("({a}, {b}) {not}in ({query})"),
            &format!(
                "{not}case when {} then true when {} then null else false end",
                any("true"),
                any("null")
            ),
        )
    }

    /// A join that adds columns in a way of its own.
    fn special_join(&mut self, scope: &Scope) -> (String, Scope) {
        let alias = self.alias();
        let table = self.pick(&["t0", "t1", "t2"]);
        let side = self.pick(&["", "left "]);
        let text = match (self.rng.usize(..4), self.column(List, scope), self.column(Int, scope)) {
            (0, Some(list), _) => {
                format!(" cross join unnest({list}) with ordinality {alias}(c0, c1)")
            }
            // No two rows of the right side are equally near.
            (1, _, Some(key)) => format!(
                " asof {side}join (select distinct a as c0, a + 1 as c1 from {table}) {alias} on {key} {} {alias}.c0",
                self.pick(&COMPARISONS[6..])
            ),
            (2, ..) => format!(
                " cross join (select * from (select s, a from {table}) pivot (sum(a) for s in ('a' as c0, 'b' as c1))) {alias}"
            ),
            _ => format!(
                " cross join (select c0, length(name) as c1 from (select a, k from {table}) unpivot (c0 for name in (a, k))) {alias}"
            ),
        };
        (text, numbered(&alias, &[Int, Int]))
    }

    fn table(&mut self, outer: &Scope, depth: i32) -> (String, Scope) {
        let alias = self.alias();
        if !self.ctes.is_empty() && self.chance(35) {
            let (name, types) = self.pick(&self.ctes.clone());
            (format!("{name} {alias}"), numbered(&alias, &types))
        } else if depth > 0 && self.chance(35) {
            let types = [vec![Int], self.types(0..3)].concat();
            (
                format!("({}) {alias}", self.query(&types, outer, depth - 1, false)),
                numbered(&alias, &types),
            )
        } else {
            let name = if self.chance(8) { "te" } else { self.pick(&["t0", "t1", "t2"]) };
            (
                format!("{name} {alias}"),
                COLUMNS.map(|(it, ty)| (format!("{alias}.{it}"), ty)).to_vec(),
            )
        }
    }

    fn joins(&mut self, outer: &Scope, depth: i32) -> (String, Scope) {
        let (mut text, mut scope) = self.table(outer, depth);
        for _ in 0..self.pick(if outer.is_empty() { &[0, 1, 1, 2, 3] } else { &[0, 0, 0, 1, 2] }) {
            if self.chance(6) {
                let (join, added) = self.special_join(&scope);
                text += &join;
                scope.extend(added);
                continue;
            }
            let kinds = [
                "",
                "",
                "left",
                "left",
                "right",
                "full",
                "cross",
                "lateral",
                "left semi",
                "left anti",
            ];
            let kind = self.pick(&kinds);
            let added = if kind == "lateral" {
                let alias = self.alias();
                let types = [Int, self.ty()];
                let query = self.query(&types, &both(outer, &scope), depth - 1, false);
                text += &if self.chance(50) {
                    format!(" cross join lateral ({query}) {alias}")
                } else {
                    format!(" left join lateral ({query}) {alias} on true")
                };
                numbered(&alias, &types)
            } else {
                let (table, added) = self.table(outer, depth);
                let all = both(&scope, &added);
                let mut on = String::new();
                if kind != "cross" {
                    on = if self.chance(75) {
                        format!(" on {} = {}", self.leaf(Int, &scope), self.leaf(Int, &added))
                    } else {
                        format!(" on {}", self.test(&all, 0))
                    };
                    let reach = if kind.is_empty() { both(outer, &all) } else { all };
                    let word = self.pick(&["and", "and", "or"]);
                    on +=
                        &self.maybe(40, |this| format!(" {word} {}", this.test(&reach, depth - 1)));
                }
                let words =
                    kind.strip_prefix("left ").map_or(kind.to_owned(), |bare| either(kind, bare));
                text += &format!(" {words} join {table}{on}");
                added
            };
            scope.extend(added.into_iter().filter(|_| !kind.starts_with("left ")));
        }
        (text, scope)
    }

    fn function(&mut self, ty: Ty) -> &'static str {
        self.pick(match ty {
            Double => &["min", "max", "sum", "avg"][..],
            Int | Decimal => &["min", "max", "sum", "sum"],
            Bool => &["min", "bool_and", "bool_or"],
            Text | Date | Timestamp | Interval | List => &["min", "max"],
        })
    }

    fn filter(&mut self, percent: usize, scope: &Scope) -> String {
        self.maybe(percent, |this| format!(" filter (where {})", this.test(scope, 0)))
    }

    fn aggregate(&mut self, ty: Ty, scope: &Scope, depth: i32) -> String {
        let distinct = self.pick(&["", "", "distinct "]);
        let call = match self.column(ty, scope) {
            _ if ty == Int && self.chance(20) => "count(*)".to_owned(),
            _ if ty == Int && self.chance(25) => format!("count({distinct}{})", self.pick(scope).0),
            Some(column) if self.chance(30) => {
                let otherwise = self.value(ty, scope, depth - 1);
                format!("{}({distinct}coalesce({column}, {otherwise}))", self.function(ty))
            }
            Some(column) => format!("{}({distinct}{column})", self.function(ty)),
            None => return self.leaf(ty, &Scope::new()),
        };
        call + &self.filter(20, scope)
    }

    fn window(&mut self, ty: Ty, scope: &Scope) -> String {
        let partition = self.maybe(60, |this| format!("partition by {}", this.pick(scope).0));
        let order = format!(" order by {}{}", self.pick(scope).0, self.pick(&DIRECTIONS));
        if ty == Int && self.chance(40) {
            let call = self.pick(&["rank()", "dense_rank()", "count(*)"]);
            return format!("{call} over ({partition}{order})::int");
        }
        let Some(column) = self.column(ty, scope) else { return self.leaf(ty, scope) };
        let frames = [
            "",
            " range between current row and unbounded following",
            " groups between 1 preceding and 1 following",
            " groups between 1 preceding and current row exclude current row",
            " range between unbounded preceding and unbounded following exclude group",
            " range between unbounded preceding and current row exclude ties",
        ];
        let frame = self.maybe(75, |this| order + this.pick(&frames));
        format!(
            "{}({column}){} over ({partition}{frame})",
            self.function(ty),
            self.filter(10, scope)
        )
    }

    fn with_cte(&mut self, types: &[Ty], outer: &Scope, depth: i32, one_row: bool) -> String {
        let name = self.alias();
        let mut own = vec![Int, self.ty()];
        let definition = if self.chance(30) {
            own[1] = Int;
            let reach = both(outer, &numbered(&name, &own));
            format!(
                "recursive {name} as (select {}::bigint as c0, 0::bigint as c1 {} select (c0 + 1)::bigint, c1 + 1 from {name} where c1 < 3{})",
                self.leaf(Int, outer),
                self.pick(&["union", "union all"]),
                self.maybe(50, |this| format!(" and {}", this.test(&reach, 0)))
            )
        } else {
            format!("{name} as ({})", self.query(&own, outer, depth - 1, false))
        };
        self.ctes.push((name, own));
        let body = self.query(types, outer, depth - 1, one_row);
        self.ctes.pop();
        format!("with {definition} select * from ({body}) {}", self.alias())
    }

    /// The select list, and GROUP BY with its HAVING.
    fn grouped(
        &mut self,
        types: &[Ty],
        (outer, scope): (&Scope, &Scope),
        depth: i32,
    ) -> (Vec<String>, String) {
        let keys: Scope = (0..self.rng.usize(1..4))
            .map(|_| self.pick(scope))
            .unique_by(|it| it.0.clone())
            .collect();
        let list = keys.iter().map(|key| &key.0).join(", ");
        let reach = both(outer, &keys);
        let note = if outer.is_empty() { "" } else { CORRELATED_TOTAL };
        let by = match self.rng.usize(..8) {
            3 => format!(
                "{note}{}",
                either(&format!("{list} with rollup"), &format!("rollup({list})"))
            ),
            0 => format!("{note}rollup({list})"),
            1 => format!("{note}cube({list})"),
            2 => format!("{note}grouping sets (({list}), ({}), ())", keys[0].0),
            _ => list,
        };
        let item = |ty: &Ty| {
            if self.chance(55) {
                self.aggregate(*ty, scope, depth)
            } else {
                self.value(*ty, &reach, depth - 1)
            }
        };
        let items = types.iter().map(item).collect();
        let having = self.maybe(40, |this| {
            if this.chance(50) {
                format!(
                    " having {} {} {}",
                    this.aggregate(Int, scope, 0),
                    this.pick(&COMPARISONS),
                    this.value(Int, &reach, depth)
                )
            } else {
                format!(" having {}", this.test(&reach, depth))
            }
        });
        (items, format!(" group by {by}{having}"))
    }

    fn query(&mut self, types: &[Ty], outer: &Scope, depth: i32, one_row: bool) -> String {
        if !one_row && depth > 0 && self.chance(15) {
            let op = self.pick(&[
                "union",
                "union all",
                "union all",
                "intersect",
                "except",
                "intersect all",
                "except all",
            ]);
            return format!(
                "({}) {op} ({})",
                self.query(types, outer, depth - 1, false),
                self.query(types, outer, depth - 1, false)
            );
        } else if depth > 0 && self.chance(12) {
            return self.with_cte(types, outer, depth, one_row);
        }
        let (from, scope) = self.joins(outer, depth);
        let reach = both(outer, &scope);
        let mut rest = self.maybe(75, |this| {
            let first = if !outer.is_empty() && this.chance(60) {
                format!(
                    "{} {} {}",
                    this.leaf(Int, &scope),
                    this.pick(&COMPARISONS),
                    this.leaf(Int, outer)
                )
            } else {
                this.test(&reach, depth)
            };
            format!(
                " where {first}{}",
                this.maybe(30, |this| format!(" and {}", this.test(&reach, depth)))
            )
        });
        let whole = self.chance(if one_row { 60 } else { 10 });
        let items = if whole {
            types.iter().map(|ty| self.aggregate(*ty, &scope, depth)).collect_vec()
        } else if self.chance(28) {
            let (items, clause) = self.grouped(types, (outer, &scope), depth);
            rest += &clause;
            items
        } else {
            let item = |ty: &Ty| {
                if self.chance(15) {
                    self.window(*ty, &scope)
                } else {
                    self.value(*ty, &reach, depth)
                }
            };
            types.iter().map(item).collect()
        };
        // A limit orders by every column, so that ties cannot matter.
        if one_row && !(whole && items.iter().any(|item| item.contains(')'))) || self.chance(20) {
            let keys =
                (1..=types.len()).map(|at| format!("{at}{}", self.pick(&DIRECTIONS))).join(", ");
            let keys = if self.chance(15) { "all" } else { &keys };
            let count = if one_row { 1 } else { self.pick(&[0, 1, 1, 2, 3, 5]) };
            let offset = self.pick(&["", "", "", " offset 1", " offset 2"]);
            let limit = format!(" limit {count}{offset}");
            let limit = match self.rng.usize(..10) {
                0 => either(&format!("{offset} fetch first {count} rows only"), &limit),
                1 => either(&format!(" limit (select count(*) + {count} from te){offset}"), &limit),
                _ => limit,
            };
            rest += &format!(" order by {keys}{limit}");
        }
        let items =
            items.iter().enumerate().map(|(at, item)| format!("{item} as c{at}")).join(", ");
        format!("select {}{items} from {from}{rest}", self.maybe(15, |_| "distinct ".to_owned()))
    }
}
