//! A node's capacity and reservations on AWS, as Karpenter counts them for Amazon Linux 2023.

use spotwright_optimizer::{Attachments, Bytes, Kubelet, Millicores, Resources};

use crate::Spec;

/// Karpenter's default `vmMemoryOverheadPercent`.
const VM_MEMORY_SHARE: f64 = 0.075;
/// Graviton kernels set this aside for contiguous allocations.
const GRAVITON_RESERVED_MIB: u64 = 64;
/// The default root volume.
const ROOT_VOLUME: Bytes = Bytes::from_gib(20);
/// aws-node and kube-proxy use the host's address, so they need none from an interface.
const HOST_NETWORK_PODS: u32 = 2;
/// The most EBS volumes that the CSI driver lets a Xen type have.
const XEN_VOLUMES: u32 = 39;
/// The EBS volumes of most older types, for one whose own figure is unknown.
const USUAL_VOLUMES: u32 = 27;

impl Spec {
    pub(crate) fn kubelet(&self) -> Kubelet {
        let mut kubelet = Kubelet::default();
        kubelet.capacity = self.capacity();
        kubelet.gross_memory = Some(Bytes::from_mib(self.gross_mib()));
        kubelet.reserved_cpu = reserved_cpu(kubelet.capacity.cpu);
        kubelet.reserved_memory = Bytes::from_mib(255);
        kubelet.reserved_memory_per_pod = Bytes::from_mib(11);
        kubelet.reserved_storage = Bytes::from_gib(1);
        kubelet.eviction_memory = Bytes::from_mib(100);
        kubelet.eviction_storage_share = 0.1;
        kubelet
    }

    pub(crate) fn attachments(&self) -> Attachments {
        let mut attachments = Attachments::default();
        attachments.interfaces = self.enis;
        attachments.pods_per_interface = self.ipv4_per_eni.saturating_sub(1);
        let volumes = self.ebs_attachments.unwrap_or(USUAL_VOLUMES);
        attachments.volumes =
            if self.hypervisor == "xen" { volumes.min(XEN_VOLUMES) } else { volumes };
        attachments.shared = !self.ebs_dedicated;
        attachments
    }

    fn gross_mib(&self) -> u64 {
        let kernel = if self.arch == "arm64" { GRAVITON_RESERVED_MIB } else { 0 };
        self.memory_mib.saturating_sub(kernel)
    }

    fn capacity(&self) -> Resources {
        let mib = self.gross_mib();
        let memory =
            Bytes::from_mib(mib.saturating_sub((mib as f64 * VM_MEMORY_SHARE).ceil() as u64));
        let mut capacity = Resources::new(Millicores::from_vcpus(self.vcpus.into()), memory);
        capacity.ephemeral_storage = ROOT_VOLUME;
        // Each interface keeps its first address for itself.
        let addresses = self.enis.saturating_mul(self.ipv4_per_eni.saturating_sub(1));
        capacity.pods = Some(addresses.saturating_add(HOST_NETWORK_PODS));

        let gpus_by =
            |maker: &str| self.gpus.filter(|_| self.gpu_manufacturer.eq_ignore_ascii_case(maker));
        let extended = [
            (Resources::NVIDIA_GPU, gpus_by("nvidia")),
            ("amd.com/gpu", gpus_by("amd")),
            ("habana.ai/gaudi", gpus_by("habana")),
            ("aws.amazon.com/neuron", self.neuron_cores.and(self.accelerators)),
            ("aws.amazon.com/neuroncore", self.neuron_cores),
            ("vpc.amazonaws.com/efa", self.efas),
            (
                "vpc.amazonaws.com/pod-eni",
                self.pod_enis.or_else(|| crate::spec(&self.name)?.pod_enis),
            ),
        ];
        capacity.extended = extended
            .into_iter()
            .filter_map(|(name, count)| count.filter(|n| *n > 0).map(|n| (name.into(), n.into())))
            .collect();
        capacity
    }
}

/// CPU that EKS and GKE reserve: 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
pub fn reserved_cpu(capacity: Millicores) -> Millicores {
    // From, to, and hundredths of a percent.
    let tiers = [(0, 1000, 600), (1000, 2000, 100), (2000, 4000, 50), (4000, u64::MAX, 25)];
    let held = tiers.map(|(from, to, share)| {
        capacity.0.min(to).saturating_sub(from).saturating_mul(share) / 10_000
    });
    Millicores(held.iter().sum())
}
