//! The types of random queries, their constants, and the expressions that give each.

#[derive(Clone, Copy, PartialEq)]
pub enum Ty {
    Int,
    Decimal,
    Double,
    Text,
    Date,
    Bool,
    Timestamp,
    Interval,
    List,
}

use Ty::*;

impl Ty {
    pub fn name(self) -> &'static str {
        [
            "int",
            "decimal(6,1)",
            "double",
            "varchar",
            "date",
            "boolean",
            "timestamp",
            "interval",
            "int[]",
        ][self as usize]
    }

    pub fn literals(self) -> &'static [&'static str] {
        match self {
            Int => &["0", "1", "2", "3", "-1", "5"],
            Decimal => &["1.0", "1.5", "2.0", "-0.5"],
            Double => &["1e0::double", "2.5::double", "0::double"],
            Text => &["'a'", "'b'", "'ab'", "''"],
            Date => &["date '2020-01-01'", "date '2020-01-02'", "date '2021-03-01'"],
            Bool => &["true", "false"],
            Timestamp => &[
                "timestamp '2020-01-01 00:00:00'",
                "timestamp '2020-01-02 12:00:00'",
                "timestamp '2020-01-31 23:59:59.5'",
                "timestamp '2020-02-29 06:30:00'",
            ],
            Interval => &[
                "interval '1 day'",
                "interval '24 hours'",
                "interval '36 hours'",
                "interval '-90 minutes'",
            ],
            List => &[
                "[1, 2]::int[]",
                "[1]::int[]",
                "[]::int[]",
                "[1, null]::int[]",
                "[2, 0, 2]::int[]",
            ],
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Int | Decimal | Double)
    }

    /// A value in a form that both engines print alike, and in which equal values look the same.
    pub fn shown(self, value: &str) -> String {
        match self {
            Timestamp => format!("{value}::varchar"),
            Interval => format!("'s' || round(epoch({value}) * 10)::bigint"),
            _ => value.to_owned(),
        }
    }
}

pub const COLUMNS: [(&str, Ty); 10] = [
    ("a", Int),
    ("b", Int),
    ("k", Int),
    ("d", Decimal),
    ("f", Double),
    ("s", Text),
    ("t", Date),
    ("m", Timestamp),
    ("v", Interval),
    ("l", List),
];

/// A result's type, its text, and the types of the operands that `{0}`, `{1}` and so on stand for.
pub const FORMS: &[(Ty, &str, &[Ty])] = &[
    (Int, "{0} «/¦//» nullif({1}, 0)::bigint", &[Int, Int]),
    (Int, "{0} // 2", &[Int]),
    (Int, "{0} % 3", &[Int]),
    (Int, "{0}::int", &[Decimal]),
    (Int, "{0}::bigint", &[Double]),
    (Int, "{0}::int", &[Bool]),
    (Int, "{0} - {1}", &[Date, Date]),
    (Int, "extract(day from {0})", &[Timestamp]),
    (Int, "hour({0})", &[Timestamp]),
    (Int, "isodow({0})", &[Date]),
    (Int, "date_diff('month', {0}, {1})", &[Date, Date]),
    (Int, "date_diff('hour', {0}, {1})", &[Timestamp, Timestamp]),
    (Int, "extract(day from {0} - {1})", &[Timestamp, Timestamp]),
    (Int, "len({0})", &[List]),
    (Int, "{0}[{1}::bigint]", &[List, Int]),
    (Int, "length({0})", &[Text]),
    (Int, "sign({0})", &[Decimal]),
    (Int, "if({0}, {1}, {2})", &[Bool, Int, Int]),
    (Decimal, "{0} «/ 4¦* 0.25»", &[Decimal]),
    (Decimal, "1.0 * {0} «/ 1000000¦* 0.000001»", &[Int]),
    (Decimal, "round({0})", &[Decimal]),
    (Decimal, "{0}::decimal(12, 1)", &[Int]),
    (Double, "{0} / 4", &[Double]),
    (Double, "{0} ^ 2", &[Int]),
    (Double, "{0}::double", &[Int]),
    (Double, "epoch({0})::double", &[Interval]),
    (Text, "{0}::varchar", &[Int]),
    (Text, "{0}::varchar", &[Date]),
    (Text, "{0}::varchar", &[Timestamp]),
    (Text, "'n' || {0} + 1", &[Int]),
    (Text, "«to_char({0}, 'YYYY-MM-DD HH24')¦strftime({0}, '%Y-%m-%d %H')»", &[Timestamp]),
    (Text, "monthname({0})", &[Date]),
    (Text, "substring({0} from 2)", &[Text]),
    (Date, "{0}::date", &[Timestamp]),
    (Date, "{0} + ({1} % 40)::int", &[Date, Int]),
    (Date, "last_day({0})", &[Date]),
    (Timestamp, "{0}::timestamp", &[Date]),
    (Timestamp, "{0} + {1}", &[Date, Interval]),
    (Timestamp, "{0} - {1}", &[Timestamp, Interval]),
    (Timestamp, "{0} + interval '1 month'", &[Timestamp]),
    (Timestamp, "{0} - interval '1 year'", &[Timestamp]),
    (Timestamp, "date_trunc('week', {0})::timestamp", &[Timestamp]),
    (Timestamp, "time_bucket(interval '6 hours', {0})", &[Timestamp]),
    (Interval, "{0} - {1}", &[Timestamp, Timestamp]),
    (Interval, "{0} + {1}", &[Interval, Interval]),
    (Interval, "{0} * ({1} % 4)::int", &[Interval, Int]),
    (Interval, "-{0}", &[Interval]),
    (List, "[{0}, {1}]::int[]", &[Int, Int]),
    (List, "{0}[2:3]", &[List]),
    (List, "list_transform({0}, lambda x: x * 2)::int[]", &[List]),
    (List, "list_filter({0}, lambda x: x > 1)", &[List]),
    (Bool, "«({0}, {1}) = ({2}, {3})¦{0} = {2} and {1} = {3}»", &[Int, Text, Int, Text]),
    (Bool, "«({0}, {1}) < ({2}, {3})¦{0} < {2} or {0} = {2} and {1} < {3}»", &[Int, Int, Int, Int]),
    (
        Bool,
        "«({0}, {1}) in ((1, 2), (0, null))¦{0} = 1 and {1} = 2 or {0} = 0 and null»",
        &[Int, Int],
    ),
    (
        Bool,
        "«{0} = any({1})¦case when {1} is not null then {0} in (select unnest({1})) end»",
        &[Int, List],
    ),
    (Bool, "«{0} similar to '(a|b)_%'¦regexp_full_match({0}, '(a|b)..*')»", &[Text]),
    (Bool, "{0} - {1} > interval '1 day'", &[Timestamp, Timestamp]),
    (Bool, "{0} < {1}", &[Date, Timestamp]),
    (Bool, "{0} isnull", &[Int]),
];
