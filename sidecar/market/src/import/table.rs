//! Every table that Spotwright reads about a market has a column of instance types.

use std::path::Path;

use chrono::{DateTime, Utc};
use spotwright_files::{Error, Heading, Table, dates};
use spotwright_optimizer::Source;

use crate::builder::source;

const TYPES: Heading = Heading {
    keys: &["instancetype", "machinetype", "vmsize", "instancefamily", "family"],
    name: "an InstanceType",
    advice: "Offers need the columns InstanceType, AZ and SpotPrice",
};

pub(super) fn parse(path: &Path, text: String) -> Result<Table, Error> {
    Table::parse(path, text, &TYPES)
}

/// Credits the table's file for the figures called `name`. `dated` is the newest date among its rows.
pub(super) fn source_of(table: &Table, name: &str, dated: Option<DateTime<Utc>>) -> Source {
    let file = table.path.file_name().unwrap_or_default().to_string_lossy();
    let as_of = dated.or_else(|| dates::in_file_name(&table.path));
    source(name, &file.replace(char::is_control, " "), as_of)
}
