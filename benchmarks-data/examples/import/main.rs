//! Rewrites the embedded tables from published data. `README.md` lists the files that it reads.
//!
//! Usage: `cargo run -p spotwright-benchmarks-data --example import -- DATA_FOLDER [TABLES_FOLDER]`

mod bands;
mod benchmarks;
mod folder;
mod medians;
mod other_clouds;
mod specs;
mod spot_estimate;

use std::path::PathBuf;
use std::process::ExitCode;

use folder::{Folder, Result};
use spotwright_benchmarks_data::tables::ZoneRow;
use spotwright_optimizer::Source;

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1).map(PathBuf::from);
    let Some(data) = arguments.next() else {
        eprintln!("usage: import DATA_FOLDER [TABLES_FOLDER]");
        return ExitCode::from(2);
    };
    let tables =
        arguments.next().unwrap_or_else(|| concat!(env!("CARGO_MANIFEST_DIR"), "/tables").into());
    match import(&Folder(data), &Folder(tables)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn import(data: &Folder, tables: &Folder) -> Result<()> {
    // Everything is read before anything is written, so a bad input leaves the old tables whole.
    let catalog = specs::read(data)?;
    let network = specs::network_bandwidth(data)?;
    let (cpu, cpu_date) = benchmarks::cpu(data, &catalog)?;
    let (bandwidth, bandwidth_date) = benchmarks::memory_bandwidth(data, &catalog)?;
    let (gpus, gpu_date) = benchmarks::gpus(data, &catalog)?;
    let estimate = spot_estimate::prices(data, &catalog)?;
    let machines = other_clouds::machines(data)?;
    let zones: Vec<ZoneRow> = data.rows("specs/zone_names_one_account.csv")?;

    let (listed, observed) = (Some(estimate.listed.as_str()), Some(estimate.observed.as_str()));
    let sources = [
        source(
            "spot-prices",
            "list prices less each family's typical saving in SpotLake",
            observed,
            true,
        ),
        source("on-demand-prices", "AWS list prices, from karpenter-provider-aws", listed, false),
        source("interruptions", "each type's typical band in SpotLake", observed, true),
        source("instance-types", "EC2's specs, from moto and karpenter-provider-aws", None, false),
        source("cpu-scores", "ec2instances.info (MIT)", Some(&cpu_date), false),
        source(
            "memory-bandwidth-scores",
            "Spare Cores (CC-BY-SA-4.0)",
            Some(&bandwidth_date),
            false,
        ),
        source("gpu-scores", "Spare Cores (CC-BY-SA-4.0)", Some(&gpu_date), false),
    ];
    tables.write("ec2_specs.csv", catalog.values().map(|entry| &entry.spec))?;
    tables.write("network_bandwidth.csv", network)?;
    tables.write("cpu_scores.csv", cpu)?;
    tables.write("us-east-1.csv", estimate.rows)?;
    tables.write("sources.csv", sources)?;
    tables.write("cc-by-sa/memory_bandwidth.csv", bandwidth)?;
    tables.write("cc-by-sa/gpu_scores.csv", gpus)?;
    tables.write("cc-by-sa/gcp_azure_machines.csv", machines)?;
    tables.write("cc-by-sa/zone_names.csv", zones)
}

fn source(name: &str, origin: &str, day: Option<&str>, estimated: bool) -> Source {
    let mut source = Source::default();
    (source.name, source.origin, source.estimated) = (name.into(), origin.into(), estimated);
    source.as_of = day.map(|day| format!("{day}T00:00:00Z"));
    source
}
