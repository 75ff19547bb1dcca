//! What every reader does with a row.

use std::path::Path;

use spotwright_files::{Column, Error, Row, Table, key};

use super::{Dataset, Example, Failures, Source, job};

/// With these, training stays within about a gigabyte.
const MAX_ROWS: usize = 2_000_000;
const MAX_VALUES: usize = 50_000_000;
const MAX_FEATURES: usize = 500;

pub(super) fn check_size(file: &Path, rows: usize, features: usize) -> Result<(), Error> {
    if rows <= MAX_ROWS && features <= MAX_FEATURES && rows * features <= MAX_VALUES {
        return Ok(());
    }
    let limits = format!("{MAX_ROWS} rows, {MAX_FEATURES} features or {MAX_VALUES} values");
    Err(Error::in_file(file, format!("the data is over the limit of {limits}")))
}

pub(super) fn column(table: &Table, name: &str) -> Result<Column, Error> {
    table.required(&[&key(name)], name)
}

pub(super) fn feature(row: &Row, column: Column) -> Result<f32, Error> {
    let wanted = "a number; leave a missing value empty, and --ignore a column of text";
    Ok(row.number(column, wanted, |value| value.abs() <= 1e30)?.map_or(f32::NAN, |v| v as f32))
}

/// A duration or an amount of use.
pub(super) fn amount(row: &Row, column: impl Into<Option<Column>>) -> Result<Option<f64>, Error> {
    let wanted = "a number from 0 up; leave a missing value empty";
    row.number(column, wanted, |value| (0.0..=1e30).contains(&value))
}

pub(super) fn present<T>(value: Option<T>, row: &Row, column: Column) -> Result<T, Error> {
    value.ok_or_else(|| row.refuse(column, "is empty, and every row needs one"))
}

impl Dataset {
    pub(super) fn empty<'a>(
        table: &Table,
        source: Source,
        failures: Failures,
        features: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self {
            source,
            files: vec![table.path.clone()],
            clusters: Vec::new(),
            features: features.into_iter().map(String::from).collect(),
            failures,
            rows: Vec::new(),
            job_names: Default::default(),
            notes: Vec::new(),
        }
    }

    /// Adds a row, for its reader to fill in what became of it.
    pub(super) fn push(
        &mut self,
        row: &Row,
        time: f64,
        job_column: Column,
        features: Vec<f32>,
    ) -> Result<&mut Example, Error> {
        check_size(&self.files[0], self.rows.len() + 1, features.len())?;
        let name = present(row.text(job_column), row, job_column)?;
        let job = job(name);
        self.job_names.entry(job).or_insert_with(|| name.into());
        let (line, failed_after, watched_for, next) = (row.line, None, f64::INFINITY, [None; 2]);
        let example = Example { line, time, job, features, failed_after, watched_for, next };
        Ok(self.rows.push_mut(example))
    }
}
