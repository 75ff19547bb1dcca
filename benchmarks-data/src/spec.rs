//! An EC2 instance type as DescribeInstanceTypes reports it.

use serde::{Deserialize, Serialize};
use spotwright_optimizer::{Bytes, Gpu, InstanceType, Millicores};

use crate::tables::{self, NETWORK, SPECS};

/// The facts about an EC2 type from which its labels, capacity and scores follow.
///
/// Names and manufacturers are as EC2 spells them. Empty text and `None` mean that it has no such part.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// `InstanceType`.
    pub name: String,
    /// `amd64` or `arm64`.
    pub arch: String,
    /// `VCpuInfo.DefaultVCpus`.
    pub vcpus: u32,
    /// `MemoryInfo.SizeInMiB`.
    pub memory_mib: u64,
    /// `BurstablePerformanceSupported`.
    pub burstable: bool,
    /// `ProcessorInfo.Manufacturer`.
    pub cpu_manufacturer: String,
    /// `ProcessorInfo.SustainedClockSpeedInGhz`.
    pub clock_ghz: Option<f64>,
    /// `Hypervisor`; empty on bare metal.
    pub hypervisor: String,
    /// `MaximumNetworkInterfaces` of the default network card.
    pub enis: u32,
    /// `NetworkInfo.Ipv4AddressesPerInterface`.
    pub ipv4_per_eni: u32,
    /// Branch interfaces, which EC2 does not report. `None` takes the bundled figure.
    pub pod_enis: Option<u32>,
    /// `NetworkInfo.EfaInfo.MaximumEfaInterfaces`.
    pub efas: Option<u32>,
    /// `BaselineBandwidthInGbps`, summed over the network cards. Used only for types that Karpenter does not list.
    pub network_gbps: Option<f64>,
    /// `NetworkInfo.EncryptionInTransitSupported`.
    pub encryption_in_transit: bool,
    /// Whether `NitroEnclavesSupport` is `supported`.
    pub nitro_enclaves: bool,
    /// `EbsOptimizedInfo.BaselineBandwidthInMbps`.
    pub ebs_baseline_mbps: Option<u32>,
    /// `EbsOptimizedInfo.MaximumBandwidthInMbps`, only where `EbsOptimizedSupport` is `default`.
    pub ebs_max_mbps: Option<u32>,
    /// `EbsInfo.MaximumEbsAttachments`. `None` takes the usual figure.
    pub ebs_attachments: Option<u32>,
    /// Whether `EbsInfo.AttachmentLimitType` is `dedicated`, so that network interfaces do not count against it.
    pub ebs_dedicated: bool,
    /// Whether `ProcessorInfo.SupportedFeatures` has `nested-virtualization`.
    pub nested_virtualization: bool,
    /// `InstanceStorageInfo.TotalSizeInGB`.
    pub local_disk_gb: Option<u64>,
    /// Whether the instance store has `NvmeSupport` other than `unsupported`.
    pub local_nvme: bool,
    /// `GpuInfo.Gpus[0].Manufacturer`.
    pub gpu_manufacturer: String,
    /// `GpuInfo.Gpus[0].Name`.
    pub gpu_name: String,
    /// `GpuInfo.Gpus[0].Count`, which is 0 for a fraction of a GPU.
    pub gpus: Option<u32>,
    /// `GpuInfo.Gpus[0].MemoryInfo.SizeInMiB`.
    pub gpu_memory_mib: Option<u64>,
    /// `AWS` for a Neuron device, else `InferenceAcceleratorInfo.Accelerators[0].Manufacturer`.
    pub accelerator_manufacturer: String,
    /// The name of the Neuron device, else of the inference accelerator.
    pub accelerator_name: String,
    /// How many of them.
    pub accelerators: Option<u32>,
    /// Neuron cores of all devices together; `None` when the accelerators are not Neuron devices.
    pub neuron_cores: Option<u32>,
}

/// The bundled facts about the type called `name`.
pub fn spec(name: &str) -> Option<&'static Spec> {
    tables::find(&SPECS, name, |spec| &spec.name)
}

/// The bundled type called `name`, with no offerings.
pub fn instance_type(name: &str) -> Option<InstanceType> {
    spec(name).map(Spec::instance_type)
}

/// Gives an EC2 type from a snapshot that lacks them its attachment limits and features.
pub fn complete(stored: &mut InstanceType) {
    if stored.attachments.is_some() {
        return;
    }
    let vcpus = u32::try_from(stored.cpu.0 / 1000).unwrap_or(u32::MAX);
    let known = instance_type(&stored.name).unwrap_or_else(|| {
        Spec::assumed(&stored.name, vcpus, stored.memory.0 >> 20).instance_type()
    });
    (stored.attachments, stored.features) = (known.attachments, known.features);
    stored.kubelet.gross_memory =
        known.kubelet.gross_memory.filter(|_| known.memory == stored.memory);
}

/// A hardware name as Karpenter writes it in a label: `RTX PRO 4500` is `rtx-pro-4500`.
pub fn kebab_case(name: &str) -> String {
    name.to_lowercase().replace(' ', "-")
}

impl Spec {
    /// A type known only by name and size.
    ///
    /// Its architecture is read from the name. Its network interfaces, which limit its pods, are those
    /// of the nearest size of m5, whose limits most Nitro families share.
    pub fn assumed(name: &str, vcpus: u32, memory_mib: u64) -> Self {
        let m5 = SPECS.iter().filter(|spec| spec.family() == "m5");
        let nearest = m5.min_by_key(|spec| spec.vcpus.abs_diff(vcpus));
        let (enis, ipv4_per_eni) = nearest.map_or((0, 0), |spec| (spec.enis, spec.ipv4_per_eni));
        let mut spec =
            Self { name: name.into(), vcpus, memory_mib, enis, ipv4_per_eni, ..Self::default() };
        let graviton = spec.scheme().is_some_and(|scheme| scheme.options.starts_with('g'));
        spec.arch = if graviton || spec.family() == "a1" { "arm64" } else { "amd64" }.into();
        spec
    }

    /// The type with Karpenter's labels, capacity and reservations and the bundled scores, but no offerings.
    pub fn instance_type(&self) -> InstanceType {
        let mut built = InstanceType::default();
        built.name.clone_from(&self.name);
        built.family = self.family().into();
        built.arch.clone_from(&self.arch);
        // EC2 does not flag t1, which is throttled like the later t families.
        built.burstable = self.burstable || self.scheme().is_some_and(|s| s.category == "t");
        built.cpu = Millicores::from_vcpus(self.vcpus.into());
        built.memory = Bytes::from_mib(self.memory_mib);
        built.local_disk = Bytes(self.local_disk_gb.unwrap_or(0).saturating_mul(1_000_000_000));
        built.kubelet = self.kubelet();
        built.attachments = Some(self.attachments());
        built.features.extend(self.nested_virtualization.then(|| "nested-virtualization".into()));
        if built.kubelet.capacity.gpus() > 0 {
            let gpu = built.gpu.insert(Gpu::default());
            gpu.name = kebab_case(&self.gpu_name);
            gpu.memory = self.gpu_memory_mib.map(Bytes::from_mib);
        }
        built.scores = self.scores(built.gpu.as_ref());
        built.labels = self.labels();
        built
    }

    /// The name up to the dot.
    pub fn family(&self) -> &str {
        self.name.split_once('.').map_or(&self.name, |(family, _)| family)
    }

    /// The letters before the generation, such as `c` or `inf`.
    pub fn category(&self) -> Option<&str> {
        self.scheme().map(|scheme| scheme.category)
    }

    /// The digits after the category.
    pub fn generation(&self) -> Option<&str> {
        self.scheme().map(|scheme| scheme.generation)
    }

    /// Karpenter takes bandwidth from a list of its own, since network cards can share one limit and so do not add up.
    pub(crate) fn listed_network_mbps(&self) -> Option<u32> {
        tables::find(&NETWORK, &self.name, |row| &row.instance_type).map(|row| row.mbps)
    }

    fn scheme(&self) -> Option<Scheme<'_>> {
        let (category, rest) = split_while(self.family(), char::is_ascii_lowercase);
        // The high-memory families put their size first: u-6tb1 is generation 1.
        let sized = rest
            .strip_prefix('-')
            .and_then(|rest| split_while(rest, char::is_ascii_digit).1.strip_prefix("tb"));
        let (generation, options) = split_while(sized.unwrap_or(rest), char::is_ascii_digit);
        (!category.is_empty() && !generation.is_empty()).then_some(Scheme {
            category,
            generation,
            options,
        })
    }
}

/// The parts of a family's name: `c7gn` is `c`, `7` and `gn`.
struct Scheme<'a> {
    category: &'a str,
    generation: &'a str,
    options: &'a str,
}

fn split_while(text: &str, holds: fn(&char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !holds(&c)).unwrap_or(text.len()))
}
