//! Extracts of Google's Borg traces. Each has columns that give the answer away, so features are listed by name.

use std::collections::BTreeMap;

use spotwright_control::risk::features::Use;
use spotwright_files::{Column, Error, Row, Table};

use super::rows::{amount, column, feature, present};
use super::{DEMAND_STEP, Dataset, Failures, Source};

/// Known when a task starts.
const TASK_FEATURES: [&str; 8] = [
    "scheduling_class",
    "priority",
    "cpu_request",
    "mem_request",
    "disk_request",
    "different_machine",
    "machine_cpu",
    "machine_mem",
];
/// It has 98% of the trace's failures, each after about 1,830 s.
const CRASH_LOOP: &str = "6336594489";
/// Not usage, which in this sample is a fingerprint of the collection and may be from after the event.
const INSTANCE_FEATURES: [&str; 9] = [
    "collection_type",
    "scheduling_class",
    "priority",
    "in_alloc",
    "has_constraint",
    "vertical_scaling",
    "scheduler",
    "cpu_request",
    "mem_request",
];
const USAGE_FEATURES: [&str; 6] =
    ["cpu_use", "cpu_change", "cpu_over_mean", "memory_use", "memory_change", "memory_over_mean"];
const STEPS_PER_HOUR: i64 = 12;

fn columns(table: &Table, names: &[&str]) -> Result<Vec<Column>, Error> {
    names.iter().map(|name| column(table, name)).collect()
}

fn values(row: &Row, columns: &[Column]) -> Result<Vec<f32>, Error> {
    columns.iter().map(|column| feature(row, *column)).collect()
}

fn needed(row: &Row, column: Column) -> Result<f64, Error> {
    present(amount(row, column)?, row, column)
}

fn word(row: &Row, column: Column) -> Result<String, Error> {
    present(row.text(column), row, column).map(str::to_ascii_uppercase)
}

pub(super) fn tasks_2011(table: &Table) -> Result<Dataset, Error> {
    let [end, outcome, submit, job] =
        ["end_s", "outcome", "submit_s", "job"].map(|n| column(table, n));
    let (end, outcome, submit, job) = (end?, outcome?, submit?, job?);
    let features = columns(table, &TASK_FEATURES)?;
    let names = TASK_FEATURES.into_iter().chain(["wait_s"]);
    let mut data = Dataset::empty(table, Source::Borg2011Tasks, Failures::When, names);
    let (mut trace_end, mut skipped) = (0.0_f64, 0);
    for row in table.rows() {
        let row = row?;
        if row.text(job) == Some(CRASH_LOOP) {
            skipped += 1;
            continue;
        }
        let start = needed(&row, table.key_column)?;
        trace_end = trace_end.max(amount(&row, end)?.unwrap_or(start));
        let failed_after = match word(&row, outcome)?.as_str() {
            "FAIL" | "EVICT" => Some(needed(&row, end)? - start),
            "FINISH" | "KILL" | "RUNNING" => None,
            _ => return Err(row.refuse(outcome, "is not FINISH, FAIL, EVICT, KILL or RUNNING")),
        };
        let mut values = values(&row, &features)?;
        values.push(amount(&row, submit)?.map_or(f32::NAN, |submit| (start - submit) as f32));
        data.push(&row, start, job, values)?.failed_after = failed_after;
    }
    for row in &mut data.rows {
        row.watched_for = trace_end - row.time;
    }
    if skipped > 0 {
        let note = format!("job {CRASH_LOOP} is left out: its {skipped} runs are one crash loop");
        data.notes.push(note);
    }
    Ok(data)
}

/// The label is `event`. Kaggle's own `failed` marks the event ENABLE.
pub(super) fn sample_2019(table: &Table) -> Result<Dataset, Error> {
    let (event, job) = (column(table, "event")?, column(table, "collection")?);
    let features = columns(table, &INSTANCE_FEATURES)?;
    let mut data =
        Dataset::empty(table, Source::Borg2019Sample, Failures::Whether, INSTANCE_FEATURES);
    for row in table.rows() {
        let row = row?;
        let failed = match word(&row, event)?.as_str() {
            "FAIL" | "EVICT" => true,
            "FINISH" => false,
            _ => continue,
        };
        // Zero is some time before the trace.
        if let Some(time) = amount(&row, table.key_column)?.filter(|time| *time > 0.0) {
            data.push(&row, time, job, values(&row, &features)?)?.failed_after =
                failed.then_some(0.0);
        }
    }
    let note = "this sample's share of failures comes from how it was drawn, so its probabilities and calibration hold for nothing else";
    data.notes.push(note.into());
    Ok(data)
}

pub(super) fn usage_2011(table: &Table) -> Result<Dataset, Error> {
    let [job, day, cpu, memory] = ["job", "day", "cpu_pct", "mem_pct"].map(|n| column(table, n));
    let (job, day, cpu, memory) = (job?, day?, cpu?, memory?);
    let mut data = Dataset::empty(table, Source::Borg2011Usage, Failures::Nothing, USAGE_FEATURES);
    let step_of = |time: f64| (time / DEMAND_STEP).min(1e15) as i64;
    let mut uses = BTreeMap::new();
    for row in table.rows() {
        let row = row?;
        let time = needed(&row, day)? * 86_400.0 + needed(&row, table.key_column)? * DEMAND_STEP;
        let job = data.push(&row, time, job, Vec::new())?.job;
        uses.insert((job, step_of(time)), [amount(&row, cpu)?, amount(&row, memory)?]);
    }
    for row in &mut data.rows {
        let (job, step) = (row.job, step_of(row.time));
        let at = |step| uses.get(&(job, step)).copied().unwrap_or_default();
        let (before, now) = (at(step - 1), at(step));
        let hour = uses.range((job, step + 1 - STEPS_PER_HOUR)..=(job, step));
        for resource in 0..2 {
            let known = hour.clone().filter_map(|(_, uses)| uses[resource]);
            let (sum, count) = known.fold((0.0, 0.0), |(sum, count), v| (sum + v, count + 1.0));
            let mean = (count > 0.0).then(|| sum / count);
            let used = Use { now: now[resource], before: before[resource], mean };
            let values = [used.now, used.change(), used.over_mean()];
            row.features.extend(values.map(|value| value.map_or(f32::NAN, |v| v as f32)));
        }
        row.next = at(step + 1);
    }
    Ok(data)
}
