//! Keeps the recorder's rows in a folder of CSV files, of which the oldest give way.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use chrono::TimeDelta;
use spotwright_control::risk::{Record, features};
use spotwright_files::dates::rfc3339;

pub const RECORDS_VERSION: &str = "1";
/// The columns that are not features, in the order of the records.
pub const RECORDS_COLUMNS: [&str; 8] = [
    "spotwright_records",
    "cluster",
    "time",
    "job",
    "failed_after",
    "watched_for",
    "next_cpu",
    "next_memory",
];

pub struct Limits {
    pub file_bytes: usize,
    pub folder_bytes: u64,
}

/// All files joined are still within the limit of one table.
pub const LIMITS: Limits = Limits { file_bytes: 4 << 20, folder_bytes: 60 << 20 };

/// It keeps no state, so a new leader goes on where the last one stopped, even in mid-line.
pub fn append(folder: &Path, cluster: &str, rows: &[Record], limits: Limits) -> io::Result<()> {
    let Some(first) = rows.first() else { return Ok(()) };
    let prefix = format!("records-v{RECORDS_VERSION}-");
    fs::create_dir_all(folder)?;
    let ours = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(&prefix) && name.ends_with(".csv")
    };
    let mut files: Vec<_> =
        fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(ours).collect();
    files.sort();
    if files
        .last()
        .map(|last| whole_lines(last))
        .transpose()?
        .is_none_or(|size| size >= limits.file_bytes)
    {
        files.push(folder.join(format!("{prefix}{}.csv", first.at.format("%Y%m%dT%H%M%SZ"))));
    }
    let Some((newest, older)) = files.split_last() else { return Ok(()) };
    let mut file = File::options().create(true).append(true).open(newest)?;
    let size = file.metadata()?.len();
    let text = encode(size == 0, cluster, rows)?;

    // Room is made first, in case the disk is full.
    let mut total = size + text.len() as u64;
    for old in older.iter().rev().filter(|old| *old != newest) {
        total += fs::metadata(old)?.len();
        if total > limits.folder_bytes {
            fs::remove_file(old)?;
        }
    }
    file.write_all(&text).inspect_err(|_| _ = file.set_len(size))
}

/// Cuts off a line that a crash left unfinished, and returns the size.
fn whole_lines(path: &Path) -> io::Result<usize> {
    let bytes = fs::read(path)?;
    let size = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    if size < bytes.len() {
        File::options().write(true).open(path)?.set_len(size as u64)?;
    }
    Ok(size)
}

fn encode(with_header: bool, cluster: &str, rows: &[Record]) -> io::Result<Vec<u8>> {
    let mut table = csv::Writer::from_writer(Vec::new());
    if with_header {
        table.write_record(RECORDS_COLUMNS.into_iter().chain(features::names()))?;
    }
    let seconds = |span: TimeDelta| span.num_seconds() as f32;
    let cell = |value: f32| if value.is_finite() { value.to_string() } else { String::new() };
    for row in rows {
        let names =
            [RECORDS_VERSION.into(), cluster.into(), rfc3339(row.at), row.workload.to_string()];
        let [cpu, memory] = row.next.map(|next| next.map_or(f32::NAN, |next| next as f32));
        let outcomes =
            [row.failed_after.map_or(f32::NAN, seconds), seconds(row.watched_for), cpu, memory];
        table.write_record(
            names.into_iter().chain(outcomes.iter().chain(&row.features).copied().map(cell)),
        )?;
    }
    table.into_inner().map_err(|error| error.into_error())
}
