//! Traces of requests: from a table, from a saved reply of Prometheus, or from a live query.

mod grid;
mod prometheus;
mod table;

use std::path::{Path, PathBuf};

use spotwright_files::text;
use spotwright_server::failure::Failure;
use spotwright_server::terminal;

use crate::simulator::models::Trace;

/// Where a command's trace comes from.
#[derive(Debug, clap::Args)]
pub struct Source {
    /// A CSV of timestamp,requests, or a saved reply of Prometheus's query_range; gzipped or not
    #[arg(value_name = "TRACE", required_unless_present = "prometheus_url")]
    #[arg(conflicts_with_all = ["prometheus_url", "query", "range", "step"])]
    path: Option<PathBuf>,
    /// The CSV's column of values [default: requests, or the only one]
    #[arg(long, value_name = "NAME", conflicts_with = "prometheus_url")]
    column: Option<String>,
    #[command(flatten)]
    live: prometheus::Args,
}

/// A trace with at least two values.
pub struct LoadedTrace {
    pub trace: Trace,
    /// The step of each row, in order of time. Steps in a gap have no row.
    pub rows: Vec<usize>,
    pub warnings: Vec<String>,
}

impl Source {
    /// Also prints the warnings.
    pub fn load(&self) -> Result<LoadedTrace, Failure> {
        let loaded = match &self.path {
            Some(path) => read(path, self.column.as_deref())?,
            None => self.live.fetch()?,
        };
        loaded.warnings.iter().for_each(|warning| terminal::warn(warning));
        Ok(loaded)
    }
}

/// Reads a file. `column` names a table's values where they are not the obvious ones.
pub fn read(path: &Path, column: Option<&str>) -> Result<LoadedTrace, Failure> {
    let text = text::read(path).map_err(Failure::input)?;
    if text.trim_start().starts_with('{') {
        prometheus::saved(path, &text)
    } else {
        table::read(path, text, column).map_err(Failure::input)
    }
}
