//! A table of Jobs, one pod a row.

use std::path::Path;
use std::time::Duration;

use spotwright_files::{Error, Heading, Table};
use spotwright_optimizer::{Bytes, Millicores, Resources};

use crate::simulator::Job;

const HEADING: Heading = Heading {
    keys: &["starts", "startseconds", "start"],
    name: "a start_s",
    advice: "Jobs need the columns start_s, duration_s, vcpus and memory_gib",
};
/// Of those that start within the replay.
const MOST_JOBS: usize = 200_000;

/// The Jobs that start within `length`, in order.
pub fn read(path: &Path, length: Duration) -> Result<Vec<Job>, Error> {
    let table = Table::read(path, &HEADING)?;
    let duration = table.required(&["durations", "durationseconds", "duration"], "duration_s")?;
    let cpu = table.required(&["vcpus", "vcpu", "cpus", "cpu"], "vcpus")?;
    let memory = table.required(&["memorygib", "memorygb"], "memory_gib")?;
    let mut jobs = Vec::new();
    for row in table.rows() {
        let row = row?;
        let seconds = |column| {
            let number = row.number(column, "a number of seconds from 0 to 1e9", |own| {
                (0.0..=1e9).contains(&own)
            })?;
            row.filled(column, number, "write seconds").map(Duration::from_secs_f64)
        };
        let size = |column| row.filled(column, row.size(column)?, "write what the pod requests");
        let requests = Resources::new(
            Millicores((size(cpu)? * 1000.0).round() as u64),
            Bytes((size(memory)? * f64::from(1 << 30)) as u64),
        );
        let job = Job { start: seconds(table.key_column)?, duration: seconds(duration)?, requests };
        jobs.extend((job.start < length).then_some(job));
        if jobs.len() > MOST_JOBS {
            return Err(row.error(format!(
                "over {MOST_JOBS} Jobs start within the replay, which is the limit"
            )));
        }
    }
    if jobs.is_empty() {
        return Err(table.header_error(
            "no Job starts within the replay; start_s counts seconds from its start".into(),
        ));
    }
    jobs.sort_by_key(|job| job.start);
    Ok(jobs)
}
