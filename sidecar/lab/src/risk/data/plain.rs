//! A table of the user's own, and the agent's records, which are one with two more columns.

use spotwright_controllers::risk::records::{RECORDS_COLUMNS, RECORDS_VERSION};
use spotwright_files::wording::quoted;
use spotwright_files::{Column, Error, Row, Table, key};

use super::rows::{amount, column, feature, present};
use super::{Dataset, Failures, Resource, Source};

pub(super) fn read(table: &Table, ignored: &[String]) -> Result<Dataset, Error> {
    let optional = |name: &str| table.column(&[&key(name)]);
    let [version, cluster, _, _, failed_after, watched_for, next_cpu, next_memory] =
        RECORDS_COLUMNS.map(optional);
    let (job, failed) = (column(table, "job")?, optional("failed"));
    let failures = match (failed_after, failed) {
        (Some(_), Some(_)) => {
            return Err(table.header_error("keep only one of failed_after and failed".into()));
        }
        (Some(_), None) => Failures::When,
        (None, Some(_)) => Failures::Whether,
        (None, None) if next_cpu.or(next_memory).is_some() => Failures::Nothing,
        (None, None) => {
            let problem = "there is nothing to predict: the column failed_after, failed, next_cpu or next_memory is missing";
            return Err(table.header_error(problem.into()));
        }
    };
    let features = feature_columns(table, ignored)?;
    let source = if version.is_some() { Source::Records } else { Source::Table };
    let mut data = Dataset::empty(table, source, failures, features.iter().map(|c| table.name(*c)));
    let mut clusters = std::collections::BTreeSet::new();
    for row in table.rows() {
        let row = row?;
        if let Some(version) = version {
            if row.text(version) != Some(RECORDS_VERSION) {
                let problem = format!("is not version {RECORDS_VERSION}; use a newer Spotwright");
                return Err(row.refuse(version, &problem));
            }
            clusters.extend(row.text(cluster).map(String::from));
        }
        let values = features.iter().map(|c| feature(&row, *c)).collect::<Result<_, _>>()?;
        let example = data.push(&row, time(&row, table.key_column)?, job, values)?;
        example.failed_after = match failed {
            Some(failed) => has_failed(&row, failed)?.then_some(0.0),
            None => amount(&row, failed_after)?,
        };
        example.watched_for = amount(&row, watched_for)?.unwrap_or(f64::INFINITY);
        example.next = [amount(&row, next_cpu)?, amount(&row, next_memory)?];
    }
    data.clusters = clusters.into_iter().collect();
    for resource in Resource::ALL.into_iter().filter(|r| optional(r.next_column()).is_some()) {
        if data.feature(resource.use_column()).is_none() {
            let (next, now) = (resource.next_column(), resource.use_column());
            data.notes.push(format!("{next} cannot be trained for without the column {now}"));
        }
    }
    Ok(data)
}

fn feature_columns(table: &Table, ignored: &[String]) -> Result<Vec<Column>, Error> {
    let mut others = vec![table.key_column];
    others
        .extend(RECORDS_COLUMNS.iter().chain(&["failed"]).filter_map(|n| table.column(&[&key(n)])));
    for name in ignored {
        let missing =
            || table.header_error(format!("there is no column {} to ignore", quoted(name)));
        others.push(table.column(&[&key(name)]).ok_or_else(missing)?);
    }
    let features: Vec<_> = table.columns().filter(|column| !others.contains(column)).collect();
    if features.is_empty() {
        return Err(table.header_error("there is no column of features to predict from".into()));
    }
    Ok(features)
}

fn time(row: &Row, column: Column) -> Result<f64, Error> {
    let wanted = "a number of seconds, or a date";
    match row.number(column, wanted, |seconds| seconds.abs() <= 1e15) {
        Ok(seconds) => present(seconds, row, column),
        Err(error) if row.text(column).is_some_and(|text| text.parse::<f64>().is_ok()) => {
            Err(error)
        }
        Err(_) => Ok(row.time(column)?.timestamp_millis() as f64 / 1000.0),
    }
}

fn has_failed(row: &Row, column: Column) -> Result<bool, Error> {
    match row.text(column).unwrap_or_default().to_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => {
            let flag = row.number(column, "1 or 0", |flag| flag == 0.0 || flag == 1.0)?;
            Ok(present(flag, row, column)? == 1.0)
        }
    }
}
