//! The names of time zones.

use datafusion::arrow::array::timezone::Tz;

/// Those of PostgreSQL's default abbreviations that have one meaning in common use, and that the
/// IANA database has no zone for.
const ABBREVIATIONS: [(&str, &str); 16] = [
    ("Z", "+00:00"),
    ("BST", "+01:00"),
    ("CEST", "+02:00"),
    ("EEST", "+03:00"),
    ("SGT", "+08:00"),
    ("HKT", "+08:00"),
    ("JST", "+09:00"),
    ("KST", "+09:00"),
    ("AEST", "+10:00"),
    ("AEDT", "+11:00"),
    ("EDT", "-04:00"),
    ("CDT", "-05:00"),
    ("CST", "-06:00"),
    ("MDT", "-06:00"),
    ("PDT", "-07:00"),
    ("PST", "-08:00"),
];

/// Arrow's spelling of an offset, an IANA zone or an abbreviation, in any letter case.
pub fn zone_named(written: &str) -> Option<&str> {
    if written.parse::<Tz>().is_ok() {
        return Some(written);
    }
    let zones = chrono_tz::TZ_VARIANTS.iter().map(|zone| (zone.name(), zone.name()));
    let mut known = zones.chain(ABBREVIATIONS);
    known.find(|(name, _)| name.eq_ignore_ascii_case(written)).map(|(_, zone)| zone)
}
