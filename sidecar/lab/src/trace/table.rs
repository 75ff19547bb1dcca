//! A trace in a table: a column of times and one of values.

use std::path::Path;

use spotwright_files::dates::{self, Unreadable};
use spotwright_files::number::DecimalMark;
use spotwright_files::wording::{quoted, some_of};
use spotwright_files::{Column, Error, Heading, Row, Table, key};

use super::LoadedTrace;
use super::grid::{self, Sample};

const ADVICE: &str = "A trace starts with a header such as timestamp,requests";
const TIMES: Heading = Heading {
    keys: &[
        "timestamp",
        "datetime",
        "time",
        "date",
        "ts",
        "ds",
        "timestamputc",
        "timeutc",
        "period",
        "epoch",
    ],
    name: "a timestamp",
    advice: ADVICE,
};
const VALUES: Heading = Heading {
    keys: &["requests", "requestcount", "count", "hits", "rps", "rate", "value"],
    name: "a requests",
    advice: ADVICE,
};
/// The [`key`]s of what exports write for a missing value. A dash has the empty key.
const MISSING: [&str; 6] = ["", "nan", "na", "null", "none", "undefined"];

pub(super) fn read(path: &Path, text: String, column: Option<&str>) -> Result<LoadedTrace, Error> {
    // A title such as "Date,2026-02-21" would pass for a header by its time alone.
    let by_values = Table::parse(path, text.clone(), &VALUES).ok();
    let table = match by_values.filter(|table| table.column(TIMES.keys).is_some()) {
        Some(table) => table,
        None => Table::parse(path, text, &TIMES)?,
    };
    let time = table.required(TIMES.keys, "timestamp")?;
    let day = table.column(&["date", "day"]).filter(|_| key(table.name(time)) == "time");
    let values = value_column(&table, column, [Some(time), day])?;

    let (mut stamps, mut cells) = (Vec::new(), Vec::new());
    let mut marks = DecimalMarks::default();
    for row in table.rows() {
        let row = row?;
        let stamp = row.text(time).unwrap_or_default();
        stamps.push(match row.text(day).filter(|_| dates::is_only_clock(stamp)) {
            Some(day) => format!("{day} {stamp}"),
            None => stamp.to_owned(),
        });
        let value = match row.text(values).filter(|text| !MISSING.contains(&key(text).as_str())) {
            Some(text) => {
                marks.see(text, &row, values);
                row.number(values, "a number of requests, 0 or more", |value| value >= 0.0)?
            }
            None => None,
        };
        cells.push((row.line, value));
    }
    let ambiguity = marks.check()?;

    let source = path.display().to_string();
    let times = dates::parse_all(&stamps).map_err(|Unreadable { index, problem }| {
        let line = cells.get(index).map_or(0, |(line, _)| *line);
        let stamp = quoted(stamps.get(index).map_or("", String::as_str));
        Error::at(format!("{source}:{line}"), format!("{stamp} {problem}"))
    })?;
    let samples = times.into_iter().zip(cells);
    let samples = samples.map(|(time, (line, value))| Sample { time, value, line: Some(line) });
    let mut loaded = grid::align(&source, samples.collect())?;
    loaded.warnings.extend(ambiguity);
    Ok(loaded)
}

fn value_column(
    table: &Table,
    named: Option<&str>,
    times: [Option<Column>; 2],
) -> Result<Column, Error> {
    if let Some(name) = named {
        return table.required(&[key(name).as_str()], &quoted(name));
    }
    let others: Vec<_> = table.columns().filter(|column| !times.contains(&Some(*column))).collect();
    match (table.column(VALUES.keys), others.as_slice()) {
        (Some(column), _) | (None, &[column]) => Ok(column),
        (None, []) => Err(table.header_error(format!("no column holds values. {ADVICE}"))),
        (None, _) => Err(table.header_error(format!(
            "no column is called requests; choose one of {} with --column",
            some_of(others.iter().map(|column| table.name(*column)))
        ))),
    }
}

/// Notices counts such as 1.524 among whole numbers such as 987, where the point groups thousands.
#[derive(Default)]
struct DecimalMarks {
    has_whole: bool,
    has_fraction: bool,
    doubtful: Option<Error>,
}

impl DecimalMarks {
    fn see(&mut self, text: &str, row: &Row, column: Column) {
        if !text.contains(['.', ',']) {
            self.has_whole |= text != "0";
        } else if DecimalMark::proved_by(text).is_some() || text.contains(['e', 'E']) {
            self.has_fraction = true;
        } else if self.doubtful.is_none() {
            let problem = "could be a fraction or thousands; write it with no thousands separator";
            self.doubtful = Some(row.refuse(column, problem));
        }
    }

    /// Where every value has three decimals, they may well be rates, and get only a warning.
    fn check(self) -> Result<Option<String>, Error> {
        match self.doubtful.filter(|_| !self.has_fraction) {
            Some(error) if self.has_whole => Err(error),
            doubt => Ok(doubt.map(|error| format!("{error}. It was read as a fraction"))),
        }
    }
}
