//! Specs from DescribeInstanceTypes records, and from Karpenter's tables for types that EC2 no longer lists.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;
use serde_json::Value;
use spotwright_benchmarks_data::Spec;
use spotwright_benchmarks_data::tables::NetworkRow;

use crate::folder::{Folder, Result};

const LABELS: &str = "specs/karpenter_instance_types.csv";

/// Every type, by name.
pub type Catalog = BTreeMap<String, Entry>;

pub struct Entry {
    pub spec: Spec,
    pub threads_per_core: Option<u32>,
    pub sold_on_spot: bool,
}

#[derive(Deserialize)]
struct EniLimits {
    instance_type: String,
    default_card_max_enis: u32,
    ipv4_per_eni: u32,
    trunking: bool,
    branch_enis: u32,
}

pub fn read(data: &Folder) -> Result<Catalog> {
    const RECORDS: &str = "api/describe-instance-types.json.gz";
    let limits: Vec<EniLimits> = data.rows("specs/eni_limits.csv")?;
    let limits: BTreeMap<_, _> =
        limits.iter().map(|row| (row.instance_type.as_str(), row)).collect();

    let mut catalog = Catalog::new();
    let reply = data.json(RECORDS)?;
    let records =
        reply["InstanceTypes"].as_array().ok_or_else(|| data.at(RECORDS, "no InstanceTypes"))?;
    for record in records {
        // Macs are neither, and Karpenter does not launch them.
        let runs = |arch| lists(&record["ProcessorInfo"]["SupportedArchitectures"], arch);
        let arch = match (runs("x86_64"), runs("arm64")) {
            (true, _) => "amd64",
            (_, true) => "arm64",
            _ => continue,
        };
        let entry = from_record(record, arch).ok_or_else(|| {
            data.at(RECORDS, format!("{} lacks its size or network limits", record["InstanceType"]))
        })?;
        catalog.insert(entry.spec.name.clone(), entry);
    }
    for row in data.rows::<BTreeMap<String, String>>(LABELS)? {
        let name = row.get("instance_type").ok_or_else(|| data.at(LABELS, "no instance_type"))?;
        if !catalog.contains_key(name) {
            let spec = limits.get(name.as_str()).and_then(|limits| from_labels(&row, limits));
            let spec = spec.ok_or_else(|| {
                data.at(LABELS, format!("{name} lacks its size or network limits"))
            })?;
            catalog
                .insert(name.clone(), Entry { spec, threads_per_core: None, sold_on_spot: true });
        }
    }
    // Where EC2's record differs, Karpenter's limits win, so that allocatable equals its published table.
    for (name, Entry { spec, .. }) in &mut catalog {
        if let Some(row) = limits.get(name.as_str()) {
            (spec.enis, spec.ipv4_per_eni) = (row.default_card_max_enis, row.ipv4_per_eni);
            spec.pod_enis = row.trunking.then_some(row.branch_enis);
        }
    }
    Ok(catalog)
}

pub fn network_bandwidth(data: &Folder) -> Result<Vec<NetworkRow>> {
    let listed = data.rows(LABELS)?.into_iter().filter_map(|row| {
        Some(NetworkRow {
            mbps: label(&row, "network-bandwidth")?,
            instance_type: row.get("instance_type")?.clone(),
        })
    });
    let mut rows: Vec<_> = listed.collect();
    rows.sort_by(|a, b| a.instance_type.cmp(&b.instance_type));
    Ok(rows)
}

fn label<T: FromStr>(row: &BTreeMap<String, String>, key: &str) -> Option<T> {
    row.get(&format!("karpenter.k8s.aws/instance-{key}"))?.parse().ok()
}

fn lists(list: &Value, item: &str) -> bool {
    list.as_array().is_some_and(|list| list.iter().any(|value| value == item))
}

fn from_record(record: &Value, arch: &str) -> Option<Entry> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let count = |value: &Value| u32::try_from(value.as_u64()?).ok();
    let (network, ebs, disk) =
        (&record["NetworkInfo"], &record["EbsInfo"], &record["InstanceStorageInfo"]);
    let cards = network["NetworkCards"].as_array()?;
    let default_card = cards.get(count(&network["DefaultNetworkCardIndex"])? as usize)?;
    let gbps: Option<f64> = cards.iter().map(|card| card["BaselineBandwidthInGbps"].as_f64()).sum();
    let gpu = &record["GpuInfo"]["Gpus"][0];
    let neuron = &record["NeuronInfo"]["NeuronDevices"][0];
    let accelerator = if neuron.is_null() {
        &record["InferenceAcceleratorInfo"]["Accelerators"][0]
    } else {
        neuron
    };
    let spec = Spec {
        name: record["InstanceType"].as_str()?.into(),
        arch: arch.into(),
        vcpus: count(&record["VCpuInfo"]["DefaultVCpus"])?,
        memory_mib: record["MemoryInfo"]["SizeInMiB"].as_u64()?,
        burstable: record["BurstablePerformanceSupported"] == true,
        cpu_manufacturer: text(&record["ProcessorInfo"]["Manufacturer"]),
        clock_ghz: record["ProcessorInfo"]["SustainedClockSpeedInGhz"].as_f64(),
        hypervisor: text(&record["Hypervisor"]),
        enis: count(&default_card["MaximumNetworkInterfaces"])?,
        ipv4_per_eni: count(&network["Ipv4AddressesPerInterface"])?,
        pod_enis: None,
        efas: count(&network["EfaInfo"]["MaximumEfaInterfaces"]),
        network_gbps: gbps.filter(|gbps| *gbps > 0.0),
        encryption_in_transit: network["EncryptionInTransitSupported"] == true,
        nitro_enclaves: record["NitroEnclavesSupport"] == "supported",
        ebs_baseline_mbps: count(&ebs["EbsOptimizedInfo"]["BaselineBandwidthInMbps"]),
        ebs_max_mbps: count(&ebs["EbsOptimizedInfo"]["MaximumBandwidthInMbps"])
            .filter(|_| ebs["EbsOptimizedSupport"] == "default"),
        ebs_attachments: count(&ebs["MaximumEbsAttachments"]),
        ebs_dedicated: ebs["AttachmentLimitType"] == "dedicated",
        nested_virtualization: lists(
            &record["ProcessorInfo"]["SupportedFeatures"],
            "nested-virtualization",
        ),
        local_disk_gb: disk["TotalSizeInGB"].as_u64(),
        local_nvme: !disk.is_null() && disk["NvmeSupport"] != "unsupported",
        gpu_manufacturer: text(&gpu["Manufacturer"]),
        gpu_name: text(&gpu["Name"]),
        gpus: count(&gpu["Count"]),
        gpu_memory_mib: gpu["MemoryInfo"]["SizeInMiB"].as_u64(),
        accelerator_manufacturer: if neuron.is_null() {
            text(&accelerator["Manufacturer"])
        } else {
            "AWS".into()
        },
        accelerator_name: text(&accelerator["Name"]),
        accelerators: count(&accelerator["Count"]),
        neuron_cores: count(&neuron["Count"])
            .zip(count(&neuron["CoreInfo"]["Count"]))
            .map(|(n, each)| n * each),
    };
    Some(Entry {
        spec,
        threads_per_core: count(&record["VCpuInfo"]["DefaultThreadsPerCore"]),
        sold_on_spot: lists(&record["SupportedUsageClasses"], "spot"),
    })
}

/// Reads only the labels: the table's allocatable columns are what the tests check us against.
fn from_labels(row: &BTreeMap<String, String>, limits: &EniLimits) -> Option<Spec> {
    let local_disk_gb = label(row, "local-nvme");
    Some(Spec {
        name: limits.instance_type.clone(),
        arch: row.get("kubernetes.io/arch")?.clone(),
        vcpus: label(row, "cpu")?,
        memory_mib: label(row, "memory")?,
        cpu_manufacturer: label(row, "cpu-manufacturer")?,
        clock_ghz: label(row, "cpu-sustained-clock-speed-mhz").map(|mhz: f64| mhz / 1000.0),
        hypervisor: label(row, "hypervisor")?,
        enis: limits.default_card_max_enis,
        ipv4_per_eni: limits.ipv4_per_eni,
        encryption_in_transit: label(row, "encryption-in-transit-supported")?,
        ebs_max_mbps: label(row, "ebs-bandwidth"),
        local_disk_gb,
        local_nvme: local_disk_gb.is_some(),
        gpu_manufacturer: label(row, "gpu-manufacturer")?,
        gpu_name: label(row, "gpu-name")?,
        gpus: label(row, "gpu-count"),
        gpu_memory_mib: label(row, "gpu-memory"),
        ..Spec::default()
    })
}
