//! The rows of the embedded tables. The importer writes the same types that this crate reads.

use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use spotwright_optimizer::Source;

use crate::Spec;

/// A family's CPU score.
#[derive(Debug, Serialize, Deserialize)]
pub struct CpuRow {
    /// Such as `c7i`.
    pub family: String,
    /// The median over its sizes, in iterations a second.
    pub coremark_per_vcpu: f64,
    /// True when it comes from other families with the same processor.
    pub inferred: bool,
}

/// A type's memory bandwidth.
#[derive(Debug, Serialize, Deserialize)]
pub struct MemoryBandwidthRow {
    /// Such as `c7i.large`.
    pub instance_type: String,
    /// Reads on all threads.
    pub mb_per_s_per_vcpu: f64,
    /// True when it comes from the nearest size with the same processor.
    pub inferred: bool,
}

/// A type's baseline network bandwidth, as Karpenter lists it.
#[derive(Debug, Serialize, Deserialize)]
pub struct NetworkRow {
    /// Such as `c7i.large`.
    pub instance_type: String,
    /// For the whole machine.
    pub mbps: u32,
}

/// A GPU model's measured speed.
#[derive(Debug, Serialize, Deserialize)]
pub struct GpuRow {
    /// Such as `a10g`.
    pub model: String,
    /// Memory of one GPU.
    pub memory_mib: u64,
    /// The median over the types that carry it.
    pub tokens_per_s: f64,
}

/// How a type is sold in the offline market.
#[derive(Debug, Serialize, Deserialize)]
pub struct PriceRow {
    /// Such as `c7i.large`.
    pub instance_type: String,
    /// Zone ids, separated by spaces.
    pub zones: String,
    /// The list price of an hour.
    pub on_demand_usd: f64,
    /// Estimated. Empty for a type that is not sold on spot.
    pub spot_saving_percent: Option<f64>,
    /// Estimated, from 0 (under 5% a month) to 4 (over 20%). Empty for a family newer than the sample.
    pub interruption_band: Option<usize>,
}

/// A zone as one account names it.
#[derive(Debug, Serialize, Deserialize)]
pub struct ZoneRow {
    /// Such as `us-east-1`.
    pub region: String,
    /// Such as `use1-az1`.
    pub zone_id: String,
    /// Such as `us-east-1d`.
    pub zone_name: String,
}

/// A machine of GCP or Azure, with Spare Cores' column names.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MachineRow {
    /// Such as `n2-standard-2` or `Standard_D2s_v5`.
    pub instance_type: String,
    /// Advertised vCPUs.
    pub vcpus: u32,
    /// Advertised memory.
    pub memory_mib: u64,
    /// `X86_64` or `ARM64`.
    pub cpu_architecture: String,
    /// `DEDICATED`, `SHARED` or `BURSTABLE`.
    pub cpu_allocation: String,
    /// GPUs, or other accelerators.
    pub gpu_count: u32,
    /// Empty when unknown.
    pub gpu_model: String,
    /// Of all GPUs together.
    pub gpu_memory_total_mib: Option<u64>,
    /// Of all local disks together.
    pub local_disk_gb: Option<u64>,
    /// stress-ng's bogo operations a second, on the best number of threads.
    pub stressng_best: Option<f64>,
    /// Memory reads on all threads.
    pub bw_mem_rd_256mb_mb_s: Option<f64>,
    /// The day of the measurements.
    pub stressng_date: Option<String>,
}

/// The machines of GCP and Azure.
pub fn other_clouds() -> Vec<MachineRow> {
    rows(include_str!("../tables/cc-by-sa/gcp_azure_machines.csv"))
}

type Table<Row> = LazyLock<Vec<Row>>;

// Tables that are looked up by `find` are sorted by their first column.
pub(crate) static SPECS: Table<Spec> = Table::new(|| rows(include_str!("../tables/ec2_specs.csv")));
pub(crate) static CPU: Table<CpuRow> =
    Table::new(|| rows(include_str!("../tables/cpu_scores.csv")));
pub(crate) static NETWORK: Table<NetworkRow> =
    Table::new(|| rows(include_str!("../tables/network_bandwidth.csv")));
pub(crate) static PRICES: Table<PriceRow> =
    Table::new(|| rows(include_str!("../tables/us-east-1.csv")));
pub(crate) static SOURCES: Table<Source> =
    Table::new(|| rows(include_str!("../tables/sources.csv")));
pub(crate) static MEMORY_BANDWIDTH: Table<MemoryBandwidthRow> =
    Table::new(|| rows(include_str!("../tables/cc-by-sa/memory_bandwidth.csv")));
pub(crate) static GPUS: Table<GpuRow> =
    Table::new(|| rows(include_str!("../tables/cc-by-sa/gpu_scores.csv")));
pub(crate) static ZONES: Table<ZoneRow> =
    Table::new(|| rows(include_str!("../tables/cc-by-sa/zone_names.csv")));

fn rows<Row: DeserializeOwned>(text: &str) -> Vec<Row> {
    let rows =
        csv::Reader::from_reader(text.as_bytes()).into_deserialize().collect::<Result<_, _>>();
    rows.expect("the embedded tables are written by the importer and read by the tests")
}

pub(crate) fn find<'a, Row>(
    table: &'a [Row],
    key: &str,
    key_of: fn(&Row) -> &str,
) -> Option<&'a Row> {
    table.get(table.binary_search_by(|row| key_of(row).cmp(key)).ok()?)
}
