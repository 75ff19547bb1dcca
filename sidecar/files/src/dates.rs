//! Dates and times as logs, dashboards and spreadsheets write them. A time with no offset is UTC.
//!
//! One cell rarely shows whether it counts seconds or milliseconds, or puts the day first. A whole
//! column often does. Where it does not, the order is never guessed.

use std::path::Path;

use chrono::{
    DateTime, FixedOffset, Month, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeDelta,
    Utc, Weekday,
};

/// The days from a spreadsheet's day 0 to 1970.
const SPREADSHEET_EPOCH: f64 = 25_569.0;
/// As Unix seconds this is the year 5138, and as milliseconds 1973.
const TOO_MANY_SECONDS: f64 = 1e11;

type Times = Vec<DateTime<Utc>>;

/// Why a cell was not read. The text completes a sentence about the cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("is not a time; write the year first, as in 2026-02-21 or 2026-02-21T09:30:00Z")]
    NotATime,
    #[error("could have the day or the month first; write the year first, as in 2026-02-21")]
    Ambiguous,
}

#[derive(Debug, PartialEq)]
pub struct Unreadable {
    pub index: usize,
    pub problem: Problem,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

impl Order {
    const BOTH: [Self; 2] = [Self::DayFirst, Self::MonthFirst];

    /// The order of a date that can be read in only one, such as 21/02/2026.
    pub fn proved_by(cell: &str) -> Option<Self> {
        match Self::BOTH.map(|order| free_form(cell, order).map(|_| order)) {
            [Some(order), None] | [None, Some(order)] => Some(order),
            _ => None,
        }
    }
}

/// One cell. `order` is asked only if the cell could have the day or the month first.
pub fn parse(cell: &str, order: impl FnOnce() -> Option<Order>) -> Result<DateTime<Utc>, Problem> {
    if let Some(time) = year_first(cell) {
        return Ok(time);
    }
    match Order::BOTH.map(|order| free_form(cell, order)) {
        [Some(day_first), Some(month_first)] if day_first != month_first => match order() {
            Some(Order::DayFirst) => Ok(day_first),
            Some(Order::MonthFirst) => Ok(month_first),
            None => Err(Problem::Ambiguous),
        },
        [day_first, month_first] => day_first.or(month_first).ok_or(Problem::NotATime),
    }
}

/// A column of times, which may also be numbers in any unit.
pub fn parse_all(cells: &[String]) -> Result<Times, Unreadable> {
    if cells.first().is_some_and(|cell| number(cell).is_some()) {
        return numeric(cells);
    }
    if let Ok(times) = read_each(cells, year_first) {
        return Ok(times);
    }
    match Order::BOTH.map(|order| read_each(cells, |cell| free_form(cell, order))) {
        [Ok(day_first), Ok(month_first)] if day_first != month_first => {
            match (runs_past_midnight(&day_first), runs_past_midnight(&month_first)) {
                (true, false) => Ok(day_first),
                (false, true) => Ok(month_first),
                _ => {
                    let index =
                        day_first.iter().zip(&month_first).take_while(|(a, b)| a == b).count();
                    Err(Unreadable { index, problem: Problem::Ambiguous })
                }
            }
        }
        [Ok(times), _] | [_, Ok(times)] => Ok(times),
        [Err(a), Err(b)] => Err(if a.index > b.index { a } else { b }),
    }
}

/// Samples that go on from one day into the next show the order, since the wrong one puts a month between them.
fn runs_past_midnight(times: &Times) -> bool {
    let crosses = |[a, b]: &[DateTime<Utc>; 2]| {
        a.date_naive() != b.date_naive() && (*b - *a).abs() < TimeDelta::days(1)
    };
    times.array_windows().any(crosses)
}

/// The usual form, with or without a time. It is tried first, since it is many times as quick to read.
fn year_first(text: &str) -> Option<DateTime<Utc>> {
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
    (0..name.len()).filter_map(|at| name.get(at..at + 10)).filter(shaped).find_map(year_first)
}

pub fn rfc3339(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Whether `text` starts with a time of day, and so lacks a date.
pub fn is_only_clock(text: &str) -> bool {
    text.find(':').is_some_and(|colon| colon <= 2)
}

fn read_each<T>(cells: &[String], read: impl Fn(&str) -> Option<T>) -> Result<Vec<T>, Unreadable> {
    cells
        .iter()
        .enumerate()
        .map(|(index, cell)| read(cell).ok_or(Unreadable { index, problem: Problem::NotATime }))
        .collect()
}

fn number(cell: &str) -> Option<f64> {
    cell.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite())
}

/// Digits such as 202602210930, a spreadsheet's days, or Unix time in any unit down to nanoseconds.
fn numeric(cells: &[String]) -> Result<Times, Unreadable> {
    let compact = |cell: &str| {
        let fits = matches!(cell.len(), 8 | 12 | 14) && matches!(cell.get(..2), Some("19" | "20"));
        let time = NaiveDateTime::parse_from_str(&format!("{cell:0<14}"), "%Y%m%d%H%M%S");
        time.ok().filter(|_| fits).map(|time| time.and_utc())
    };
    if let Ok(times) = read_each(cells, compact) {
        return Ok(times);
    }
    let numbers = read_each(cells, number)?;
    let are_days = numbers.iter().all(|days| (SPREADSHEET_EPOCH..80_000.0).contains(days))
        && numbers.iter().any(|days| days.fract() != 0.0);
    let largest = numbers.iter().copied().fold(0.0, f64::max);
    let per_second = [1.0, 1e3, 1e6].into_iter().find(|unit| largest / unit < TOO_MANY_SECONDS);
    read_each(cells, |cell| {
        let count = number(cell)?;
        let seconds = if are_days {
            ((count - SPREADSHEET_EPOCH) * 86_400.0).round()
        } else {
            count / per_second.unwrap_or(1e9)
        };
        DateTime::from_timestamp_millis((seconds * 1000.0).round() as i64)
    })
}

/// A date in figures or with the month's name, then perhaps a time of day, AM or PM, and an offset.
fn free_form(cell: &str, order: Order) -> Option<DateTime<Utc>> {
    let text = cell.trim_matches(['[', ']']).to_ascii_lowercase();
    let (date, clock, rest) = split_at_clock(&text)?;
    let mut fields: Vec<&str> = date.split(|c: char| !c.is_alphanumeric()).collect();
    let (mut half_day, mut offset) = ("", FixedOffset::east_opt(0)?);
    // JavaScript ends with the zone's name in brackets.
    for word in rest.split('(').next()?.split_whitespace() {
        match word.trim_start_matches("utc").trim_start_matches("gmt") {
            "" | "z" => {}
            "am" | "pm" => half_day = word,
            zone if zone.starts_with(['+', '-']) => offset = utc_offset(zone)?,
            // As `date` prints it. The name of any other zone makes a fourth field, and so an error.
            year => fields.push(year),
        }
    }
    let hour = if half_day.is_empty() { "%H" } else { "%I" };
    let suffix = if half_day.is_empty() { "" } else { "%p" };
    let clock = format!("{}{half_day}", clock.replace(',', "."));
    let time = ["%M:%S%.f", "%M"].into_iter().find_map(|minutes| {
        NaiveTime::parse_from_str(&clock, &format!("{hour}:{minutes}{suffix}")).ok()
    })?;
    let local = day(&fields, order)?.and_time(time);
    Some(local.and_local_timezone(offset).single()?.to_utc())
}

/// What comes before the time of day, that time, and what follows it.
fn split_at_clock(text: &str) -> Option<(&str, &str, &str)> {
    let Some(colon) = text.find(':') else { return Some((text, "0:00", "")) };
    let before = text.get(..colon)?.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    // A web server's log has a colon after the year.
    let (date, time) =
        text.split_at_checked(if colon - before > 2 { colon + 1 } else { before })?;
    let end = time.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c));
    let (clock, rest) = time.split_at_checked(end.unwrap_or(time.len()))?;
    Some((date, clock, rest))
}

/// `+02:00`, `+0200`, `+02` or `+2`.
fn utc_offset(text: &str) -> Option<FixedOffset> {
    let digits: i32 = text.replace(':', "").parse().ok()?;
    let (hours, minutes) = if text.len() > 3 { (digits / 100, digits % 100) } else { (digits, 0) };
    FixedOffset::east_opt(hours.checked_mul(3600)?.checked_add(minutes * 60)?)
}

fn day(words: &[&str], order: Order) -> Option<NaiveDate> {
    let is_field =
        |word: &&str| !["", "t", "at", "of"].contains(word) && word.parse::<Weekday>().is_err();
    let fields: Vec<&str> = words.iter().copied().filter(is_field).collect();
    let &[a, b, c] = fields.as_slice() else { return None };
    let named = |word: &str| word.replace("sept", "sep").get(..3)?.parse::<Month>().ok();
    // The letters are those of 1st, 2nd, 3rd and 4th, and the T before a time.
    let figure = |word: &str| word.trim_end_matches(|c| "stndrh".contains(c)).parse::<u32>().ok();
    let (year, month, day) = match order {
        _ if a.len() == 4 && figure(a).is_some_and(|year| year > 31) => (a, b, c),
        _ if named(a).is_some() => (c, a, b),
        Order::MonthFirst if named(b).is_none() => (c, a, b),
        _ => (c, b, a),
    };
    let year = match figure(year)? {
        short @ 0..69 => 2000 + short,
        short @ 69..100 => 1900 + short,
        full => full,
    };
    let month = named(month).map(|month| month.number_from_month()).or_else(|| figure(month))?;
    NaiveDate::from_ymd_opt(year.try_into().ok()?, month, figure(day)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[&str]) -> Result<Vec<String>, Unreadable> {
        let cells: Vec<_> = cells.iter().map(|cell| cell.to_string()).collect();
        Ok(parse_all(&cells)?.into_iter().map(rfc3339).collect())
    }

    #[test]
    fn reads_one_moment_however_it_is_spelled() {
        for cell in [
            "2026-02-21T13:30:00Z",
            "2026-02-21 15:30:00+02:00",
            "2026-02-21T15:30+02",
            "2026/2/21 13:30",
            "2026.02.21 13:30:00,000 UTC",
            "21.02.2026 13:30",
            "21/02/26 19:00 +0530",
            "2/21/2026 1:30:00 PM",
            "2/21/2026 1:30pm",
            "21-Feb-2026 13:30",
            "February 21st, 2026 at 1:30 PM",
            "Sat, 21 Feb 2026 13:30:00 GMT",
            "Sat Feb 21 13:30:00 UTC 2026",
            "Sat Feb 21 2026 14:30:00 GMT+0100 (Central European Standard Time)",
            "[21/Feb/2026:09:30:00 -0400]",
            "202602211330",
            "20260221133000",
            "46074.5625",
            "1771680600",
            "1771680600.0",
            "1771680600000",
            "1771680600000000000",
        ] {
            assert_eq!(read(&[cell]), Ok(vec!["2026-02-21T13:30:00Z".into()]), "{cell}");
        }
    }

    #[test]
    fn the_whole_column_shows_whether_the_day_comes_first() {
        let july = Ok(vec!["1995-07-01T23:59:00Z".into(), "1995-07-02T00:00:00Z".into()]);
        assert_eq!(read(&["01/07/1995 23:59", "02/07/1995 00:00"]), july);
        assert_eq!(read(&["07/01/1995 23:59", "07/02/1995 00:00"]), july);
    }

    #[test]
    fn a_date_that_could_be_read_in_two_ways_is_refused() {
        let ambiguous = Err(Unreadable { index: 0, problem: Problem::Ambiguous });
        assert_eq!(read(&["07/01/1995 23:58", "07/01/1995 23:59"]), ambiguous);
        assert_eq!(read(&["01/07/1995", "01/08/1995", "01/09/1995"]), ambiguous);
        assert_eq!(parse("01/07/1995", || None), Err(Problem::Ambiguous));
        let proved = parse("01/07/1995", || Order::proved_by("13/07/1995"));
        assert_eq!(proved.map(rfc3339).as_deref(), Ok("1995-07-01T00:00:00Z"));
    }

    #[test]
    fn names_the_cell_that_is_no_time() {
        for cell in [
            "",
            "soon",
            "13:30",
            "31/02/2026 13:30",
            "2026-02-21 13:30 EST",
            "é:é",
            "1 1 1 1:1 +99999999",
        ] {
            assert_eq!(
                read(&["02/21/2026 13:29", cell]),
                Err(Unreadable { index: 1, problem: Problem::NotATime }),
                "{cell}"
            );
        }
        assert_eq!(
            read(&["60", "1e300"]),
            Err(Unreadable { index: 1, problem: Problem::NotATime })
        );
    }
}
