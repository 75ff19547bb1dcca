//! A table of benchmark results: a column of types, and a column for each benchmark.

use itertools::Itertools;
use spotwright_files::number::DecimalMark;
use spotwright_files::wording::{is_name, quoted};
use spotwright_files::{Column, Table, key, number};

use super::measurements::{Measurements, Scale};
use super::scale::Benchmark;
use super::table::source_of;
use crate::Error;

/// Columns that describe a run.
const NOT_RESULTS: &[&str] =
    &["cloud", "cores", "family", "node", "region", "threads", "vcpu", "vcpus"];
/// Keeps a snapshot's size in proportion, since each score is stored for every type.
const MAX_BENCHMARKS: usize = 32;

pub(super) fn read(table: &Table, warnings: &mut Vec<String>) -> Result<Vec<Measurements>, Error> {
    if table.column(&["tokenspers"]).and(table.column(&["nprompt"])).is_some() {
        let file = table.path.display();
        warnings
            .push(format!("{file}: not used; the bundled GPU scores already come from these runs"));
        return Ok(Vec::new());
    }
    let mut columns = published_columns(table);
    if columns.is_empty() {
        columns = own_columns(table, warnings)?;
    }
    let dated = table.rows().map(|row| row?.date()).fold_ok(None, Option::max)?;
    let empty = |scale| Measurements::new(scale, source_of(table, "", dated));
    let mut all = columns.into_iter().map(|(column, scale)| (column, empty(scale))).collect_vec();
    for row in table.rows() {
        let row = row?;
        let name = row.name(table.key_column)?;
        for (column, measurements) in &mut all {
            row.positive(*column)?.into_iter().for_each(|value| measurements.add(name, value));
        }
    }
    all.retain(|(_, measurements)| !measurements.is_empty());
    if all.is_empty() {
        return Err(table.header_error(
            "no column holds prices, sizes or scores; scores go in a column called cpu, memory_bandwidth, network, disk, gpu or a name of your own".into(),
        ));
    }
    Ok(all.into_iter().map(|(_, measurements)| measurements).collect())
}

/// The columns of Spare Cores' and ec2instances.info's surveys that grow in step with vCPUs. Their other columns are not read.
fn published_columns(table: &Table) -> Vec<(Column, Scale)> {
    let known = [
        ("stressngbest", Scale::STRESS_NG),
        ("bwmemrd256mbmbs", Scale::BW_MEM),
        ("coremarkallthreads", Scale::COREMARK),
    ];
    known.into_iter().filter_map(|(key, scale)| Some((table.column(&[key])?, scale))).collect()
}

fn own_columns(table: &Table, warnings: &mut Vec<String>) -> Result<Vec<(Column, Scale)>, Error> {
    let describes_the_run = |column: &Column| {
        [Some(table.key_column), table.date_column].contains(&Some(*column))
            || NOT_RESULTS.contains(&key(table.name(*column)).as_str())
    };
    let candidates: Vec<Column> =
        table.columns().filter(|column| !describes_the_run(column)).collect();
    if candidates.len() > MAX_BENCHMARKS {
        return Err(table.header_error(format!(
            "there are more than {MAX_BENCHMARKS} columns of scores, which is the limit"
        )));
    }
    let mut columns = Vec::<(Column, Scale)>::new();
    for column in candidates {
        let (name, scale) = (quoted(table.name(column)), scale_of(table.name(column)));
        let is_number = |text: &str| {
            number::parse(text, DecimalMark::Point) != Err(number::Unreadable::NotANumber)
        };
        if let Benchmark::Custom(custom) = &scale.benchmark {
            if !table.rows().flatten().any(|row| row.text(column).is_some_and(is_number)) {
                let file = table.path.display();
                warnings.push(format!(
                    "{file}: the column {name} is not used, since it holds no numbers"
                ));
                continue;
            }
            if !is_name(custom) {
                return Err(table.header_error(format!(
                    "{name} cannot name a score; use letters, digits, dots, dashes and underscores"
                )));
            }
        }
        if columns.iter().any(|(_, other)| other.benchmark == scale.benchmark) {
            let problem = format!("two columns hold {} scores; keep one", scale.benchmark.name());
            return Err(table.header_error(problem));
        }
        columns.push((column, scale));
    }
    Ok(columns)
}

fn scale_of(column: &str) -> Scale {
    let name = column.to_lowercase().replace(' ', "_");
    let stem = ["_per_vcpu", "-per-vcpu", "_per_gpu", "-per-gpu"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix));
    let (name, mut per_unit) = (stem.unwrap_or(&name), stem.is_some());
    let benchmark = match key(name).as_str() {
        "cpu" => Benchmark::Cpu,
        // As in a file of offers.
        "coremark" | "coremarksinglecore" => {
            per_unit = true;
            Benchmark::Cpu
        }
        "memorybandwidth" => Benchmark::MemoryBandwidth,
        "network" => Benchmark::Network,
        "disk" => Benchmark::Disk,
        "gpu" => Benchmark::Gpu,
        _ => Benchmark::Custom(name.into()),
    };
    Scale { benchmark, published: None, per_unit }
}
