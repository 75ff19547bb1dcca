//! Training files of every kind, read into one form.

mod borg;
mod plain;
#[cfg(test)]
mod records_tests;
mod rows;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use chrono::DateTime;
use spotwright_controllers::risk::model::{Job, Resource, Source};
use spotwright_files::wording::{quoted, some_of};
use spotwright_files::{Error, Heading, Table, dates, key};

const HEADING: Heading = Heading {
    keys: &["time", "timestamp", "starts", "times", "step"],
    name: "a time",
    advice: "A table needs the columns time, job, failed_after or failed, and at least one feature.",
};
/// Seconds from a row to its `next` use.
pub(crate) const DEMAND_STEP: f64 = 300.0;

/// What the rows say about failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Failures {
    Nothing,
    Whether,
    When,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Example {
    pub line: u64,
    /// All times are in seconds.
    pub time: f64,
    pub job: Job,
    /// NaN is missing.
    pub features: Vec<f32>,
    /// Zero if only the fact is known.
    pub failed_after: Option<f64>,
    /// For how long a failure would have been seen.
    pub watched_for: f64,
    /// By [`Resource`].
    pub next: [Option<f64>; 2],
}

impl Example {
    /// `None` if the data ends within the horizon. That goes for a failure too, or the last rows would all be failures.
    pub fn fails_within(&self, horizon: Option<u32>) -> Option<bool> {
        let Some(horizon) = horizon.map(f64::from) else {
            return Some(self.failed_after.is_some());
        };
        (self.watched_for >= horizon)
            .then(|| self.failed_after.is_some_and(|after| after <= horizon))
    }
}

/// What to leave out of the files.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Selection {
    /// Leave out a job's rows; repeatable
    #[arg(long = "exclude-job", value_name = "JOB")]
    excluded_jobs: Vec<String>,
    /// A column that is not a feature; repeatable
    #[arg(long = "ignore", value_name = "COLUMN", value_delimiter = ',')]
    ignored_columns: Vec<String>,
}

#[derive(Debug)]
pub struct Dataset {
    pub(crate) source: Source,
    pub(crate) files: Vec<PathBuf>,
    /// For records, the clusters that they come from.
    pub(crate) clusters: Vec<String>,
    pub(crate) features: Vec<String>,
    pub(crate) failures: Failures,
    /// In the files' order.
    pub(crate) rows: Vec<Example>,
    pub(crate) job_names: HashMap<Job, String>,
    pub(crate) notes: Vec<String>,
}

impl Dataset {
    /// Reads files, and the CSV files in folders. All must be of one kind.
    pub fn read(paths: &[PathBuf], selection: &Selection) -> Result<Self, Error> {
        let mut whole: Option<Self> = None;
        for path in paths {
            for file in files_at(path)? {
                let part = read_table(&Table::read(&file, &HEADING)?, selection)?;
                match &mut whole {
                    Some(whole) => whole.append(part, &file)?,
                    None => whole = Some(part),
                }
            }
        }
        let mut data = whole.ok_or_else(|| Error::at("the command line", "name a file"))?;
        for name in &selection.excluded_jobs {
            if data.job_names.remove(&job(name)).is_none() {
                return Err(data.error(format!("no job is called {}", quoted(name))));
            }
            data.rows.retain(|row| row.job != job(name));
        }
        if data.rows.is_empty() {
            return Err(data.error("no row is left to learn from"));
        }
        Ok(data)
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub(crate) fn feature(&self, name: &str) -> Option<usize> {
        self.features.iter().position(|feature| key(feature) == key(name))
    }

    pub(crate) fn error(&self, problem: impl Into<String>) -> Error {
        Error::at(some_of(self.files.iter().map(|file| file.to_string_lossy())), problem)
    }

    fn append(&mut self, mut part: Self, file: &Path) -> Result<(), Error> {
        let order: Option<Vec<_>> = self.features.iter().map(|name| part.feature(name)).collect();
        let shape = |data: &Self| (data.source, data.failures, data.features.len());
        let Some(order) = order.filter(|_| shape(self) == shape(&part)) else {
            return Err(Error::in_file(file, "its columns differ from those of the first file"));
        };
        rows::check_size(file, self.rows.len() + part.rows.len(), order.len())?;
        for row in &mut part.rows {
            row.features = order.iter().map(|at| row.features[*at]).collect();
        }
        self.files.append(&mut part.files);
        self.rows.append(&mut part.rows);
        self.job_names.extend(part.job_names);
        self.clusters.append(&mut part.clusters);
        self.clusters.sort();
        self.clusters.dedup();
        Ok(())
    }
}

fn read_table(table: &Table, selection: &Selection) -> Result<Dataset, Error> {
    let has = |name| table.column(&[name]).is_some();
    let borg = match key(table.name(table.key_column)).as_str() {
        "starts" => borg::tasks_2011,
        "step" => borg::usage_2011,
        _ if has("kagglefailed") || has("collection") && !has("job") => borg::sample_2019,
        _ => return plain::read(table, &selection.ignored_columns),
    };
    if !selection.ignored_columns.is_empty() {
        return Err(table.header_error("a Borg file's features are fixed; drop --ignore".into()));
    }
    borg(table)
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let listed = fs::read_dir(path).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> =
        listed.map_err(|error| Error::in_file(path, format!("cannot be read: {error}")))?;
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        !name.starts_with('.') && name.trim_end_matches(".gz").ends_with(".csv")
    });
    files.sort();
    if files.is_empty() { Err(Error::in_file(path, "holds no .csv file")) } else { Ok(files) }
}

/// FNV-1a, since saved models outlive any release of the standard library's hasher.
fn job(name: &str) -> Job {
    name.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// A date, or a number of seconds.
pub fn parse_time(text: &str) -> Option<f64> {
    let date = || Some(dates::parse(text, || None).ok()?.timestamp_millis() as f64 / 1000.0);
    text.parse().ok().filter(|seconds: &f64| seconds.is_finite()).or_else(date)
}

/// A date if `seconds` looks like a Unix time, as a trace's own clock does not.
pub fn time_text(seconds: f64) -> String {
    let date =
        DateTime::from_timestamp(seconds as i64, 0).filter(|_| (1e9..1e10).contains(&seconds));
    date.map_or_else(|| format!("second {seconds}"), dates::rfc3339)
}
