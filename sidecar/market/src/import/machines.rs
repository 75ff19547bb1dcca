//! Sizes of GCP and Azure machines: the user's tables over the bundled one.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use spotwright_benchmarks_data::tables::{MachineRow, other_clouds};
use spotwright_benchmarks_data::{self as bundled, kebab_case};
use spotwright_files::{Table, dates};
use spotwright_optimizer::{Bytes, Gpu, InstanceType, Market, Millicores, Resources, Source};

use super::cloud::{Cloud, type_key};
use super::measurements::{Measurements, Scale};
use super::reservations;
use super::table::source_of;
use crate::Error;
use crate::builder::source;

const VCPU_COLUMNS: &[&str] = &["vcpus", "vcpu"];
const MIB_COLUMNS: &[&str] = &["memorymib"];
const GIB_COLUMNS: &[&str] = &["memorygib", "memory"];
const BUNDLED_ORIGIN: &str = "Spare Cores (CC-BY-SA-4.0)";

/// Published tables list some of these as x86.
const GCP_ARM_FAMILIES: &[&str] = &["a4x", "c4a", "n4a", "t2a"];
/// GPU models that Azure puts in a size's name.
const AZURE_NVIDIA_GPUS: &[&str] = &["t4", "a10", "a100", "h100", "h200"];
const AZURE_AMD_GPUS: &[&str] = &["mi300x", "v620", "v710"];
const AMD_GPU: &str = "amd.com/gpu";

type ByKey = BTreeMap<String, MachineRow>;

pub(super) struct Machines {
    given: ByKey,
    given_by: Option<Source>,
    bundled: LazyCell<ByKey>,
}

impl Default for Machines {
    fn default() -> Self {
        let bundled =
            || other_clouds().into_iter().map(|row| (type_key(&row.instance_type), row)).collect();
        Self { given: ByKey::new(), given_by: None, bundled: LazyCell::new(bundled) }
    }
}

impl Machines {
    pub(super) fn are_in(table: &Table) -> bool {
        table.column(VCPU_COLUMNS).is_some()
            && table.column(MIB_COLUMNS).or(table.column(GIB_COLUMNS)).is_some()
    }

    /// Returns how many machines it took.
    pub(super) fn read(&mut self, table: &Table) -> Result<usize, Error> {
        let vcpus = table.required(VCPU_COLUMNS, "vcpus")?;
        let (memory, mib_each) = match table.column(MIB_COLUMNS) {
            Some(column) => (column, 1.0),
            None => (table.required(GIB_COLUMNS, "memory_gib")?, 1024.0),
        };
        let named = |key: &str| table.column(&[key]);
        let [arch, allocation, status, disk] =
            ["cpuarchitecture", "cpuallocation", "status", "localdiskgb"].map(named);
        let [gpus, gpu_model, gpu_memory] =
            ["gpucount", "gpumodel", "gpumemorytotalmib"].map(named);
        let mut count = 0;
        for row in table.rows() {
            let row = row?;
            let name = row.name(table.key_column)?;
            if Cloud::of_type(name) == Cloud::Aws
                || row.text(status).is_some_and(|s| s.eq_ignore_ascii_case("inactive"))
            {
                continue;
            }
            let size = |column| row.filled(column, row.size(column)?, "give the machine's size");
            let amount = |column| row.number(column, "a number from 0 up", |n| n >= 0.0);
            let text = |column| row.text(column).unwrap_or_default().replace(char::is_control, " ");
            let machine = MachineRow {
                instance_type: name.into(),
                vcpus: size(vcpus)?.ceil() as u32,
                memory_mib: (size(memory)? * mib_each).ceil() as u64,
                cpu_architecture: text(arch),
                cpu_allocation: text(allocation),
                gpu_count: amount(gpus)?.unwrap_or(0.0) as u32,
                gpu_model: text(gpu_model),
                gpu_memory_total_mib: amount(gpu_memory)?.map(|mib| mib as u64),
                local_disk_gb: amount(disk)?.map(|gb| gb as u64),
                ..MachineRow::default()
            };
            self.given.insert(type_key(name), machine);
            count += 1;
        }
        if count > 0 {
            self.given_by = Some(source_of(table, "instance-types", None));
        }
        Ok(count)
    }

    /// The type with this [`type_key`], with no offerings.
    pub(super) fn instance_type(&self, cloud: Cloud, key: &str) -> Option<InstanceType> {
        if cloud == Cloud::Aws {
            return bundled::instance_type(key);
        }
        let row = self.given.get(key).or_else(|| self.bundled.get(key))?;
        let mut built = InstanceType::default();
        built.name.clone_from(&row.instance_type);
        built.cpu = Millicores::from_vcpus(row.vcpus.into());
        built.memory = Bytes::from_mib(row.memory_mib);
        built.local_disk = Bytes(row.local_disk_gb.unwrap_or(0).saturating_mul(1_000_000_000));
        built.burstable = matches!(&*row.cpu_allocation.to_lowercase(), "shared" | "burstable");
        let describe = if cloud == Cloud::Gcp { gcp } else { azure };
        let traits = describe(key, row, &mut built);
        let arm = traits.arm || row.cpu_architecture.eq_ignore_ascii_case("arm64");
        built.arch = if arm { "arm64" } else { "amd64" }.into();
        if let Some((resource, model)) = traits.gpu.filter(|_| row.gpu_count > 0) {
            let count = u64::from(row.gpu_count);
            built.kubelet.capacity.extended.insert(resource.into(), count);
            let gpu = built.gpu.insert(Gpu::default());
            gpu.name = model;
            gpu.memory = row.gpu_memory_total_mib.map(|total| Bytes::from_mib(total / count));
            built.scores.gpu = bundled::gpu_score(gpu);
        }
        Some(built)
    }

    /// Gives a GCP or Azure market the bundled benchmarks, and credits its sizes.
    pub(super) fn add_bundled_scores(&self, market: &mut Market) {
        let sizes = || source("instance-types", BUNDLED_ORIGIN, None);
        market.sources.push(self.given_by.clone().unwrap_or_else(sizes));

        let newest = self.bundled.values().filter_map(|row| row.stressng_date.as_deref()).max();
        let as_of = newest.and_then(|text| dates::parse(text, || None).ok());
        let [mut cpu, mut bandwidth] = [Scale::STRESS_NG, Scale::BW_MEM]
            .map(|scale| Measurements::new(scale, source("", BUNDLED_ORIGIN, as_of)));
        for (key, row) in self.bundled.iter() {
            row.stressng_best.into_iter().for_each(|value| cpu.add(key, value));
            row.bw_mem_rd_256mb_mb_s.into_iter().for_each(|value| bandwidth.add(key, value));
        }
        cpu.apply(market);
        bandwidth.apply(market);

        // GPUs are the same in every cloud, so their scores are those measured on EC2.
        let ec2 = bundled::aws_market("");
        (market.gpu_benchmark, market.reference.gpu) = (ec2.gpu_benchmark, ec2.reference.gpu);
        market.sources.extend(ec2.sources.into_iter().filter(|source| source.name == "gpu-scores"));
    }
}

/// What a machine's name tells.
struct Traits {
    arm: bool,
    /// The resource that pods request, and the model.
    gpu: Option<(&'static str, String)>,
}

fn gcp(key: &str, row: &MachineRow, built: &mut InstanceType) -> Traits {
    built.name = key.into();
    built.family = key.split('-').next().unwrap_or(key).into();
    built.labels.insert("cloud.google.com/machine-family".into(), built.family.clone());
    built.kubelet = reservations::gke(built);
    let tpu = built.family.starts_with("ct") || built.family.starts_with("tpu");
    Traits {
        arm: GCP_ARM_FAMILIES.contains(&built.family.as_str()),
        gpu: (!tpu).then(|| (Resources::NVIDIA_GPU, kebab_case(&row.gpu_model))),
    }
}

/// Sizes are named series, vCPUs, features, then accelerator and version: `NC24ads_A100_v4`.
fn azure(key: &str, row: &MachineRow, built: &mut InstanceType) -> Traits {
    let name = row.instance_type.get(row.instance_type.len() - key.len()..).unwrap_or(key);
    let (size, version) = name.split_at(name.find('_').unwrap_or(name.len()));
    let mut letters = size.split(|c: char| !c.is_ascii_alphabetic());
    let (series, features) =
        (letters.next().unwrap_or_default(), letters.next_back().unwrap_or_default());
    built.name = format!("Standard_{name}");
    built.family = [series, features, version].concat();
    built.burstable |= series.eq_ignore_ascii_case("b");
    built.kubelet = reservations::aks(built);

    let named = |models: &[&str]| key.split('_').find(|part| models.contains(part));
    let family = built.family.to_ascii_lowercase();
    let gpu = match (named(AZURE_NVIDIA_GPUS), named(AZURE_AMD_GPUS), family.as_str()) {
        (Some(model), ..) => Some((Resources::NVIDIA_GPU, model.into())),
        (_, Some(model), _) => Some((AMD_GPU, model.into())),
        (.., "nvas_v4") => Some((AMD_GPU, "mi25".into())),
        // These carry FPGAs.
        (.., "nps") => None,
        _ => Some((Resources::NVIDIA_GPU, kebab_case(&row.gpu_model))),
    };
    Traits { arm: features.contains(['p', 'P']), gpu }
}
