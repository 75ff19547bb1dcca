//! Delimited text as people save it.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use csv::StringRecord;
use itertools::Itertools;

use crate::number::{self, DecimalMark, Unreadable};
use crate::wording::{is_name, quoted, some_of};
use crate::{Error, dates};

/// Two years of daily prices for a region are 25 MiB.
const MAX_MIB: usize = 64;
const MAX_LINE_BYTES: usize = 64 << 10;
/// How far down the header may be, below titles and notes.
const MAX_TITLE_ROWS: usize = 50;
/// Enough rows to meet a number that shows the decimal mark.
const SAMPLE_ROWS: usize = 200;

const DATE_COLUMNS: &[&str] = &["date", "time", "timestamp", "asof", "ranat", "stressngdate"];

/// The column by which a kind of table's header is told from its titles.
pub struct Heading {
    /// The [`key`]s that the column may have.
    pub keys: &'static [&'static str],
    /// With its article, such as `an InstanceType`.
    pub name: &'static str,
    /// A sentence on the columns that are needed.
    pub advice: &'static str,
}

pub struct Table {
    pub path: PathBuf,
    text: String,
    delimiter: u8,
    header: StringRecord,
    header_line: u64,
    decimal_mark: DecimalMark,
    /// By column, whether its dates put the day first, if some show that and none contradicts them.
    date_orders: Vec<OnceCell<Option<dates::Order>>>,
    pub key_column: Column,
    pub date_column: Option<Column>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Column(usize);

pub struct Row<'a> {
    table: &'a Table,
    pub line: u64,
    cells: StringRecord,
}

/// A column's name without case or punctuation, so that `Spot Price` and `spot_price` are both `spotprice`.
pub fn key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Table {
    pub fn read(path: &Path, heading: &Heading) -> Result<Self, Error> {
        Self::parse(path, crate::text::read(path)?, heading)
    }

    pub fn parse(path: &Path, text: String, heading: &Heading) -> Result<Self, Error> {
        if text.len() > MAX_MIB << 20 {
            let problem = format!("is over the limit of {MAX_MIB} MiB for a table");
            return Err(Error::in_file(path, problem));
        }
        let text =
            if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text };
        if let Some(at) = text.lines().position(|line| line.len() > MAX_LINE_BYTES) {
            let problem = format!("the line is over the limit of {} KiB", MAX_LINE_BYTES >> 10);
            return Err(on_line(path, at as u64 + 1, problem));
        }
        let headers = [b',', b';', b'\t', b'|'].into_iter().filter_map(|delimiter| {
            records(&text, delimiter).take(MAX_TITLE_ROWS).find_map(|(line, cells)| {
                let named = cells.iter().filter(|cell| !cell.is_empty()).count();
                let key_column = find(&cells, heading.keys).filter(|_| named > 1)?;
                Some((line, delimiter, key_column, cells))
            })
        });
        let Some((header_line, delimiter, key_column, header)) =
            headers.min_by_key(|(line, ..)| *line)
        else {
            let first = text.trim_start().lines().next().unwrap_or_default();
            let (name, start) = (heading.name, quoted(first));
            let problem = if heading.keys.contains(&key(first).as_str()) {
                format!("the header has only one column, {start}")
            } else {
                format!("no header with {name} column; the file starts with {start}")
            };
            return Err(Error::in_file(path, format!("{problem}. {}", heading.advice)));
        };
        let twice = header.iter().map(key).filter(|key| !key.is_empty()).duplicates().min();
        if let Some(twice) = twice {
            let problem = format!("two columns are called {}; keep one", quoted(&twice));
            return Err(on_line(path, header_line, problem));
        }
        let table = Self {
            path: path.into(),
            decimal_mark: usual_mark(&text, delimiter, header_line),
            date_column: find(&header, DATE_COLUMNS),
            date_orders: vec![OnceCell::new(); header.len()],
            text,
            delimiter,
            header,
            header_line,
            key_column,
        };
        if table.rows().next().is_none() {
            return Err(table.header_error("there are no rows below the header".into()));
        }
        Ok(table)
    }

    /// The column with the first of these [`key`]s that the table has.
    pub fn column(&self, keys: &[&str]) -> Option<Column> {
        find(&self.header, keys)
    }

    /// As [`Self::column`]. `name` is what to call it when it is missing.
    pub fn required(&self, keys: &[&str], name: &str) -> Result<Column, Error> {
        self.column(keys).ok_or_else(|| {
            self.header_error(format!(
                "the column {name} is missing; the header has {}",
                some_of(&self.header)
            ))
        })
    }

    /// The columns that have a name.
    pub fn columns(&self) -> impl Iterator<Item = Column> {
        (0..self.header.len()).map(Column).filter(|column| !key(self.name(*column)).is_empty())
    }

    pub fn name(&self, column: Column) -> &str {
        self.header.get(column.0).unwrap_or_default()
    }

    pub fn rows(&self) -> impl Iterator<Item = Result<Row<'_>, Error>> {
        let width = |cells: &StringRecord| {
            (0..cells.len()).rfind(|at| cells.get(*at) != Some("")).map_or(0, |at| at + 1)
        };
        let columns = width(&self.header);
        records(&self.text, self.delimiter)
            // Files joined end to end repeat their header.
            .filter(|(line, cells)| *line > self.header_line && *cells != self.header)
            .map(move |(line, cells)| {
                let row = Row { table: self, line, cells };
                if row.cells.len() < columns || width(&row.cells) > self.header.len() {
                    return Err(row.error(format!(
                        "the row has {} fields, but the header has {columns}; look for a cut-off line or a stray separator or quote",
                        row.cells.len()
                    )));
                }
                Ok(row)
            })
    }

    pub fn header_error(&self, problem: String) -> Error {
        on_line(&self.path, self.header_line, problem)
    }
}

impl Row<'_> {
    /// `None` for an empty cell or a column that the table lacks.
    pub fn text(&self, column: impl Into<Option<Column>>) -> Option<&str> {
        self.cells.get(column.into()?.0).filter(|cell| !cell.is_empty())
    }

    /// A name that can be a node label's value.
    pub fn name(&self, column: Column) -> Result<&str, Error> {
        let name = self.text(column).filter(|text| is_name(text));
        name.ok_or_else(|| {
            self.refuse(
                column,
                "is not a name; use up to 63 letters, digits, dots, dashes and underscores",
            )
        })
    }

    /// The `value` that was read from `column`, which must not be empty. `advice` says what to give.
    pub fn filled(&self, column: Column, value: Option<f64>, advice: &str) -> Result<f64, Error> {
        value.ok_or_else(|| self.refuse(column, &format!("is empty; {advice}")))
    }

    /// A number for which `holds` is true. `wanted` completes "… is not".
    pub fn number(
        &self,
        column: impl Into<Option<Column>>,
        wanted: &str,
        holds: impl Fn(f64) -> bool,
    ) -> Result<Option<f64>, Error> {
        let column = column.into();
        let Some((column, text)) = column.zip(self.text(column)) else { return Ok(None) };
        match number::parse(text, self.table.decimal_mark) {
            Ok(number) if holds(number) => Ok(Some(number)),
            Err(Unreadable::Ambiguous) => {
                Err(self.refuse(column, "could be a fraction or thousands; write it with no thousands separator and with the same decimal mark as the other numbers"))
            }
            _ => Err(self.refuse(column, &format!("is not {wanted}"))),
        }
    }

    pub fn price(&self, column: impl Into<Option<Column>>) -> Result<Option<f64>, Error> {
        self.number(column, "a price; write dollars an hour, above 0, such as 0.0374", is_plausible)
    }

    pub fn positive(&self, column: impl Into<Option<Column>>) -> Result<Option<f64>, Error> {
        self.number(column, "a number above 0 and up to 1e12", is_plausible)
    }

    /// vCPUs, or memory in GiB or MiB.
    pub fn size(&self, column: impl Into<Option<Column>>) -> Result<Option<f64>, Error> {
        self.number(column, "a size from 0.001 to 1e9", |size| (1e-3..=1e9).contains(&size))
    }

    pub fn date(&self) -> Result<Option<DateTime<Utc>>, Error> {
        let filled = self.table.date_column.filter(|column| self.text(*column).is_some());
        filled.map(|column| self.time(column)).transpose()
    }

    pub fn time(&self, column: Column) -> Result<DateTime<Utc>, Error> {
        let proved = || {
            let rows = self.table.rows().flatten();
            rows.filter_map(|row| dates::Order::proved_by(row.text(column)?)).all_equal_value().ok()
        };
        let order = || *self.table.date_orders.get(column.0)?.get_or_init(proved);
        let time = dates::parse(self.text(column).unwrap_or_default(), order);
        time.map_err(|problem| self.refuse(column, &problem.to_string()))
    }

    /// An error that names the line, the column and the cell, followed by `problem`.
    pub fn refuse(&self, column: Column, problem: &str) -> Error {
        let cell = quoted(self.text(column).unwrap_or_default());
        self.error(format!("{} {cell} {problem}", self.table.name(column).escape_debug()))
    }

    pub fn error(&self, problem: String) -> Error {
        on_line(&self.table.path, self.line, problem)
    }
}

fn on_line(path: &Path, line: u64, problem: String) -> Error {
    Error::at(format!("{}:{line}", path.display()), problem)
}

/// Positive, and far enough from the ends of `f64` that sums and ratios stay finite.
fn is_plausible(number: f64) -> bool {
    (1e-9..=1e12).contains(&number)
}

fn find(header: &StringRecord, keys: &[&str]) -> Option<Column> {
    keys.iter().find_map(|wanted| header.iter().position(|name| key(name) == *wanted)).map(Column)
}

/// The records that are neither blank nor comments, each with its line.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    // Reading cannot fail: the text is in memory and is UTF-8, and rows may have any length.
    reader.from_reader(text.as_bytes()).into_records().flatten().filter_map(|cells| {
        let position = cells.position()?;
        // The reader's position is before any empty lines that it skipped.
        let rest = text.as_bytes().get(position.byte() as usize..)?;
        let skipped = rest.iter().take_while(|byte| **byte == b'\n').count();
        let content = cells.iter().any(|cell| !cell.is_empty()) && !cells.get(0)?.starts_with("# ");
        content.then(|| (position.line() + skipped as u64, cells.clone()))
    })
}

/// The decimal mark that most of the first rows show.
fn usual_mark(text: &str, delimiter: u8, header_line: u64) -> DecimalMark {
    let sample = records(text, delimiter).filter(|(line, _)| *line > header_line).take(SAMPLE_ROWS);
    let marks: Vec<_> = sample
        .flat_map(|(_, cells)| cells.iter().filter_map(DecimalMark::proved_by).collect::<Vec<_>>())
        .collect();
    let commas = marks.iter().filter(|mark| **mark == DecimalMark::Comma).count();
    if commas * 2 > marks.len() { DecimalMark::Comma } else { DecimalMark::Point }
}
