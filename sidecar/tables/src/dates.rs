//! When a file's figures held.

use std::path::Path;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, Utc};

/// Reads a date that starts with the year, with or without a time. No offset means UTC.
pub fn parse(text: &str) -> Option<DateTime<Utc>> {
    let text = text.replace('/', "-");
    if !text.get(..4)?.chars().all(|c| c.is_ascii_digit()) {
        return None;
    }
    let with_time = |format| NaiveDateTime::parse_from_str(&text, format).ok();
    let naive = || {
        let day = text.parse::<NaiveDate>().ok().map(|day| day.and_time(NaiveTime::MIN));
        day.or_else(|| ["%F %T%.f", "%FT%T%.f", "%F %R", "%FT%R"].into_iter().find_map(with_time))
    };
    naive().map(|time| time.and_utc()).or_else(|| text.parse().ok())
}

/// The day in a name such as `offers_2026-02-21.csv`.
pub fn in_file_name(path: &Path) -> Option<DateTime<Utc>> {
    let name = path.file_name()?.to_str()?;
    let shaped = |day: &&str| {
        day.char_indices()
            .all(|(at, c)| if at == 4 || at == 7 { c == '-' } else { c.is_ascii_digit() })
    };
    (0..name.len()).filter_map(|at| name.get(at..at + 10)).filter(shaped).find_map(parse)
}

pub fn rfc3339(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}
