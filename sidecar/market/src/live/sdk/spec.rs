//! From a record of DescribeInstanceTypes to a [`Spec`].

use aws_sdk_ec2::types::{InstanceTypeInfo, NetworkInfo};
use spotwright_benchmarks_data::Spec;

use crate::live::records::identifier;

/// False for Macs, which are valid records of types that no Linux node can use.
pub(super) fn runs_linux(info: &InstanceTypeInfo) -> bool {
    let architectures = info.processor_info().map_or(&[][..], |p| p.supported_architectures());
    !architectures.iter().any(|arch| arch.as_str().ends_with("_mac"))
}

/// `None` when the record lacks what every node has.
pub(super) fn from_sdk(info: &InstanceTypeInfo) -> Option<Spec> {
    let processor = info.processor_info()?;
    let arch = processor.supported_architectures().iter().find_map(|arch| match arch.as_str() {
        "x86_64" => Some("amd64"),
        "arm64" => Some("arm64"),
        _ => None,
    });
    let (disk, ebs) = (info.instance_storage_info(), info.ebs_info());
    let mut spec = Spec {
        name: identifier(info.instance_type()?.as_str())?,
        arch: arch?.into(),
        vcpus: positive(info.v_cpu_info()?.default_v_cpus())?,
        memory_mib: positive(info.memory_info()?.size_in_mib())?,
        burstable: info.burstable_performance_supported() == Some(true),
        cpu_manufacturer: text(processor.manufacturer()),
        clock_ghz: processor.sustained_clock_speed_in_ghz().filter(|ghz| ghz.is_finite()),
        hypervisor: text(info.hypervisor().map(|hypervisor| hypervisor.as_str())),
        nitro_enclaves: info.nitro_enclaves_support().is_some_and(|s| s.as_str() == "supported"),
        ebs_attachments: ebs.and_then(|ebs| positive(ebs.maximum_ebs_attachments())),
        ebs_dedicated: (ebs.and_then(|ebs| ebs.attachment_limit_type()))
            .is_some_and(|limit| limit.as_str() == "dedicated"),
        nested_virtualization: (processor.supported_features().iter())
            .any(|feature| feature.as_str() == "nested-virtualization"),
        local_disk_gb: disk.and_then(|disk| positive(disk.total_size_in_gb())),
        local_nvme: disk
            .and_then(|d| d.nvme_support())
            .is_some_and(|s| s.as_str() != "unsupported"),
        ..Spec::default()
    };
    add_network(&mut spec, info.network_info()?)?;
    if let Some(ebs) = ebs
        && let Some(bandwidth) = ebs.ebs_optimized_info()
    {
        let by_default = ebs.ebs_optimized_support().is_some_and(|s| s.as_str() == "default");
        spec.ebs_baseline_mbps = positive(bandwidth.baseline_bandwidth_in_mbps());
        spec.ebs_max_mbps = positive(bandwidth.maximum_bandwidth_in_mbps()).filter(|_| by_default);
    }
    add_devices(&mut spec, info);
    Some(spec)
}

fn add_network(spec: &mut Spec, network: &NetworkInfo) -> Option<()> {
    let cards = network.network_cards();
    let default = network.default_network_card_index().unwrap_or(0);
    let card = cards.iter().find(|card| card.network_card_index() == Some(default));
    let enis = card.and_then(|card| card.maximum_network_interfaces());
    spec.enis = positive(enis.or(network.maximum_network_interfaces()))?;
    spec.ipv4_per_eni = positive(network.ipv4_addresses_per_interface())?;
    spec.efas = network.efa_info().and_then(|efa| positive(efa.maximum_efa_interfaces()));
    let gbps: f64 = cards.iter().filter_map(|card| card.baseline_bandwidth_in_gbps()).sum();
    spec.network_gbps = Some(gbps).filter(|gbps| gbps.is_finite() && *gbps > 0.0);
    spec.encryption_in_transit = network.encryption_in_transit_supported() == Some(true);
    Some(())
}

fn add_devices(spec: &mut Spec, info: &InstanceTypeInfo) {
    if let Some(gpu) = info.gpu_info().and_then(|gpus| gpus.gpus().first()) {
        (spec.gpu_manufacturer, spec.gpu_name) = (text(gpu.manufacturer()), text(gpu.name()));
        spec.gpus = gpu.count().and_then(|count| count.try_into().ok());
        spec.gpu_memory_mib = gpu.memory_info().and_then(|memory| positive(memory.size_in_mib()));
    }
    if let Some(device) = info.neuron_info().and_then(|neuron| neuron.neuron_devices().first()) {
        (spec.accelerator_manufacturer, spec.accelerator_name) =
            ("AWS".into(), text(device.name()));
        spec.accelerators = positive(device.count());
        let cores: Option<u32> = device.core_info().and_then(|cores| positive(cores.count()));
        spec.neuron_cores = cores.zip(spec.accelerators).map(|(each, n)| each.saturating_mul(n));
    } else if let Some(device) =
        info.inference_accelerator_info().and_then(|i| i.accelerators().first())
    {
        spec.accelerator_manufacturer = text(device.manufacturer());
        (spec.accelerator_name, spec.accelerators) =
            (text(device.name()), positive(device.count()));
    }
}

fn positive<From: Into<i64>, To: TryFrom<i64>>(number: Option<From>) -> Option<To> {
    Some(number?.into()).filter(|number| *number > 0)?.try_into().ok()
}

fn text(text: Option<&str>) -> String {
    text.unwrap_or_default().into()
}
