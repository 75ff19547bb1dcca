//! Reads a table of use by series and time, and puts every series on one clock.

use std::collections::BTreeMap;
use std::path::Path;

use spotwright_control::placement::Load;
use spotwright_files::{Column, Error, Heading, Row, Table, dates};

use crate::simulator::models::usage::{Trace, Usage};

const HEADING: Heading = Heading {
    keys: &["vm", "job", "workload"],
    name: "a vm, job or workload",
    advice: "A usage trace has the columns workload, timestamp, cpu and memory, or those of the Bitbrains or Borg usage traces.",
};
const BOTH_REQUESTS: &str = "give both cpu_request and memory_request, or neither";
const BORG_STEP_SECONDS: f64 = 300.0;
const DAY_SECONDS: f64 = 86_400.0;
/// A pod's default lifetime. In less, few pods would be placed at all.
const LEAST_MINUTES: usize = 30;
const MOST_DAYS: f64 = 100.0;
/// About 240 MB.
const MOST_SAMPLES: usize = 10_000_000;

enum Clock {
    Timestamp(Column),
    /// Borg's five-minute steps.
    DayAndStep(Column, Column),
}

/// Seconds, then CPU, memory and storage. An empty cell is `None`.
type Sample = (f64, [Option<f64>; 3]);

#[derive(Default)]
struct Series {
    samples: Vec<Sample>,
    provisioned: Option<Load>,
}

pub fn read(path: &Path) -> Result<Trace, Error> {
    let table = Table::read(path, &HEADING)?;
    let clock = match table.column(&["day"]).zip(table.column(&["step"])) {
        Some((day, step)) => Clock::DayAndStep(day, step),
        None => Clock::Timestamp(table.required(&["timestamp", "time"], "timestamp")?),
    };
    let cpu = table.required(&["cpumhz", "cpupct", "cpu"], "cpu")?;
    let memory = table.required(&["memkb", "mempct", "memory"], "memory")?;
    let [reads, writes, cpu_request, memory_request] = [
        &["diskreadkbps"][..],
        &["diskwritekbps"],
        &["cpucapacitymhz", "cpurequest"],
        &["memcapacitykb", "memoryrequest"],
    ]
    .map(|keys| table.column(keys));
    if cpu_request.is_some() != memory_request.is_some() {
        return Err(table.header_error(BOTH_REQUESTS.into()));
    }

    let mut all = BTreeMap::<String, Series>::new();
    let mut column_times = clock.whole_column(&table)?.into_iter();
    for row in table.rows() {
        let row = row?;
        let seconds = column_times.next().map_or_else(|| clock.seconds(&row), Ok)?;
        let name =
            row.text(table.key_column).ok_or_else(|| row.refuse(table.key_column, "is empty"))?;
        let series = all.entry(name.into()).or_default();
        let kilobytes = amount(&row, reads)?.into_iter().chain(amount(&row, writes)?);
        let storage = kilobytes.reduce(|a, b| a + b).map(|kilobytes| kilobytes * 1024.0);
        series.samples.push((seconds, [amount(&row, cpu)?, amount(&row, memory)?, storage]));
        match (amount(&row, cpu_request)?, amount(&row, memory_request)?) {
            (Some(cpu), Some(memory)) => {
                let asked = Load { cpu, memory, storage: 0.0 };
                series.provisioned = Some(series.provisioned.unwrap_or_default().max(asked));
            }
            (None, None) => {}
            _ => return Err(row.error(BOTH_REQUESTS.into())),
        }
    }
    for (at, column) in [cpu, memory].into_iter().enumerate() {
        if all.values().flat_map(|series| &series.samples).all(|(_, values)| values[at].is_none()) {
            let name = table.name(column).escape_debug();
            return Err(table.header_error(format!("the column {name} is empty")));
        }
    }
    resample(all.into_values().collect()).map_err(|problem| Error::in_file(path, problem))
}

fn amount(row: &Row, column: impl Into<Option<Column>>) -> Result<Option<f64>, Error> {
    row.number(column, "a number from 0 to 1e15", |number| (0.0..=1e15).contains(&number))
}

impl Clock {
    /// Each row's seconds, where all timestamps have one form. Only then are their unit and order known.
    fn whole_column(&self, table: &Table) -> Result<Vec<f64>, Error> {
        let Self::Timestamp(column) = *self else { return Ok(Vec::new()) };
        let cells = table.rows().map(|row| Ok(row?.text(column).unwrap_or_default().to_owned()));
        let cells = cells.collect::<Result<Vec<_>, Error>>()?;
        let times = dates::parse_all(&cells).unwrap_or_default();
        Ok(times.iter().map(|time| time.timestamp_millis() as f64 / 1000.0).collect())
    }

    fn seconds(&self, row: &Row) -> Result<f64, Error> {
        let needed =
            |column: Column| amount(row, column)?.ok_or_else(|| row.refuse(column, "is empty"));
        match *self {
            Self::DayAndStep(day, step) => {
                Ok(needed(day)? * DAY_SECONDS + needed(step)? * BORG_STEP_SECONDS)
            }
            Self::Timestamp(column) => {
                needed(column).or_else(|_| Ok(row.time(column)?.timestamp() as f64))
            }
        }
    }
}

/// The step is the median gap between a series' samples, in whole minutes.
fn resample(mut all: Vec<Series>) -> Result<Trace, String> {
    all.iter_mut().for_each(|series| series.samples.sort_by(|a, b| a.0.total_cmp(&b.0)));
    let pairs = all.iter().flat_map(|series| series.samples.array_windows::<2>());
    let mut gaps: Vec<_> = pairs.map(|[a, b]| b.0 - a.0).filter(|gap| *gap > 0.0).collect();
    gaps.sort_by(f64::total_cmp);
    let gap = gaps.get(gaps.len() / 2).ok_or("no series has samples at two different times")?;
    let step_minutes = (gap / 60.0).round().max(1.0);
    let step = step_minutes * 60.0;

    let times = all.iter().flat_map(|series| &series.samples).map(|(time, _)| *time);
    let (first, last) = (times.clone().fold(f64::MAX, f64::min), times.fold(f64::MIN, f64::max));
    let days = (last - first) / DAY_SECONDS;
    if days > MOST_DAYS {
        return Err(format!(
            "it spans {days:.0} days, over the limit of {MOST_DAYS}; look for a stray time"
        ));
    }
    let (steps, step_minutes) =
        (((last - first) / step).round() as usize + 1, step_minutes as usize);
    if steps * step_minutes < LEAST_MINUTES {
        return Err(format!(
            "it spans under {LEAST_MINUTES} minutes, which is too little to replay"
        ));
    }
    if steps.saturating_mul(all.len()) > MOST_SAMPLES {
        let count = all.len();
        return Err(format!(
            "{count} series of {steps} steps are over the limit of {MOST_SAMPLES} samples"
        ));
    }
    let series = all.iter().map(|series| series.on_clock(first, step, steps)).collect();
    Ok(Trace { step_minutes, series })
}

impl Series {
    /// A value holds through gaps and empty cells. Before its first sample and after its last, a series is idle.
    fn on_clock(&self, first: f64, step: f64, steps: usize) -> Usage {
        let end = self.samples.last().map_or(first, |(time, _)| time + step);
        let (mut samples, mut held) = (self.samples.iter().peekable(), Load::ZERO);
        let at = |index: usize| {
            let time = first + index as f64 * step;
            while let Some((_, values)) = samples.next_if(|(at, _)| *at < time + step / 2.0) {
                let slots = [&mut held.cpu, &mut held.memory, &mut held.storage];
                slots
                    .into_iter()
                    .zip(values)
                    .for_each(|(slot, value)| *slot = value.unwrap_or(*slot));
            }
            if time < end { held } else { Load::ZERO }
        };
        Usage { samples: (0..steps).map(at).collect(), provisioned: self.provisioned }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Trace, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(file.path()).map_err(|error| error.to_string())
    }

    fn cpus(trace: &Trace) -> Vec<Vec<f64>> {
        trace.series.iter().map(|usage| usage.samples.iter().map(|l| l.cpu).collect()).collect()
    }

    #[test]
    fn puts_jittered_unordered_and_missing_samples_on_one_clock() {
        let trace = parsed(
            "Workload;Timestamp;CPU;Memory\nb;610;7;1\na;1805;4;1\na;0;1;1\na;1970-01-01T00:10:00Z;;1\n\
             a;2400;5;1\nb;1190;8;1\n",
        )
        .unwrap();
        assert_eq!(trace.step_minutes, 10);
        assert_eq!(cpus(&trace), [[1.0, 1.0, 1.0, 4.0, 5.0], [0.0, 7.0, 8.0, 0.0, 0.0]]);
    }

    #[test]
    fn reads_the_times_that_a_request_trace_may_have() {
        for (first, second) in [
            ("1771680600000", "1771682400000"),
            ("21/02/2026 13:30", "21/02/2026 14:00"),
            ("46074.5625", "46074.583333"),
        ] {
            let text = format!("workload,timestamp,cpu,memory\na,{first},1,1\na,{second},2,1\n");
            let trace = parsed(&text).unwrap();
            assert_eq!((trace.step_minutes, cpus(&trace)), (30, vec![vec![1.0, 2.0]]), "{first}");
        }
    }

    #[test]
    fn reads_the_columns_of_both_public_traces() {
        let borg = parsed("job,day,step,cpu_pct,mem_pct\n7,1,285,1,9\n7,2,0,2,9\n").unwrap();
        assert_eq!((borg.step_minutes, borg.series[0].provisioned), (15, None));
        let bitbrains = parsed(
            "vm,timestamp,cpu_capacity_mhz,cpu_mhz,mem_capacity_kb,mem_kb,disk_read_kbps,disk_write_kbps\n\
             4,0,2600,58,4000,100,1,2\n4,900,2600,58,4000,100,1,2\n",
        );
        let usage = &bitbrains.unwrap().series[0];
        assert_eq!(usage.samples, [Load { cpu: 58.0, memory: 100.0, storage: 3072.0 }; 2]);
        assert_eq!(usage.provisioned, Some(Load { cpu: 2600.0, memory: 4000.0, storage: 0.0 }));
    }

    #[test]
    fn names_what_is_wrong_with_a_trace() {
        for (rows, problem) in [
            ("a,0,-1,1", ":2: cpu \"-1\" is not a number"),
            ("a,0,NaN,1", ":2: cpu \"NaN\" is not a number"),
            ("a,0,,1\na,9000,,1", "the column cpu is empty"),
            ("a,soon,1,1", ":2: timestamp \"soon\" is not a time"),
            ("a,0,1,1\nb,9000,1,1", "two different times"),
            ("a,0,1,1\na,60,1,1", "under 30 minutes"),
            ("a,0,1,1\na,1376352049,1,1", "over the limit of 100"),
        ] {
            let error = parsed(&format!("workload,timestamp,cpu,memory\n{rows}\n")).unwrap_err();
            assert!(error.contains(problem), "{error}");
        }
        assert!(parsed("vm,timestamp,cpu\na,0,1\n").unwrap_err().contains("memory is missing"));
    }
}
