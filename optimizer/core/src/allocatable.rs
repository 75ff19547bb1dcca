//! What pods can use of a node: capacity less reservations and the eviction threshold.

use std::collections::BTreeMap;

use crate::{Bytes, InstanceType, Millicores, NodeClass, NodeOverlay, Resources, Threshold};

impl InstanceType {
    /// Allocatable resources under `class`, before DaemonSets, as Karpenter computes them.
    pub fn allocatable(&self, class: &NodeClass) -> Resources {
        let kubelet = &self.kubelet;
        let (kube, system) = (&class.kube_reserved, &class.system_reserved);
        let pods = self.pod_slots(class);

        let reserved_pods =
            if class.reserve_for_default_pods { kubelet.capacity.pods } else { pods };
        let per_pod =
            kubelet.reserved_memory_per_pod.0.saturating_mul(reserved_pods.unwrap_or(0).into());
        let memory = kubelet.observed_memory.unwrap_or_else(|| {
            let capacity = self.memory_capacity(class);
            let reserved =
                kube.memory.unwrap_or(Bytes(kubelet.reserved_memory.0.saturating_add(per_pod)));
            let eviction =
                class.eviction_memory.map_or(kubelet.eviction_memory, |t| t.of(capacity));
            less(capacity, [reserved, system.memory.unwrap_or_default(), eviction])
        });

        let volume = class.disk.unwrap_or(kubelet.capacity.ephemeral_storage);
        let is_local = (class.use_local_disk && self.local_disk.0 > 0)
            || (class.use_larger_local_disk && self.local_disk > volume);
        let disk = if is_local { self.local_disk } else { volume };
        let eviction = class
            .eviction_storage
            .unwrap_or(Threshold::Share(kubelet.eviction_storage_share))
            .of(disk);
        let reserved = kube.ephemeral_storage.unwrap_or(kubelet.reserved_storage);
        let ephemeral_storage =
            less(disk, [reserved, system.ephemeral_storage.unwrap_or_default(), eviction]);

        let reserved_cpu =
            [kube.cpu.unwrap_or(kubelet.reserved_cpu), system.cpu.unwrap_or_default()];
        let cpu = Millicores(
            reserved_cpu.iter().fold(kubelet.capacity.cpu.0, |left, r| left.saturating_sub(r.0)),
        );

        Resources {
            cpu,
            memory,
            ephemeral_storage,
            pods,
            volumes: self.volume_slots(class),
            extended: kubelet.capacity.extended.clone(),
        }
    }

    fn pod_slots(&self, class: &NodeClass) -> Option<u32> {
        let vcpus = u32::try_from(self.cpu.0 / 1000).unwrap_or(u32::MAX);
        let by_core = class.pods_per_core.filter(|n| *n > 0).map(|n| n.saturating_mul(vcpus));
        let by_addresses = self.pods_with_addresses(class.reserved_interfaces);
        let by_addresses =
            by_addresses.filter(|_| class.max_pods.is_none() || class.limited_by_addresses);
        [class.max_pods, by_addresses, by_core, class.pod_ceiling].into_iter().flatten().min()
    }

    fn pods_with_addresses(&self, reserved_interfaces: u32) -> Option<u32> {
        let all = self.kubelet.capacity.pods?;
        Some(match self.attachments.filter(|_| reserved_interfaces > 0) {
            Some(has) if reserved_interfaces >= has.interfaces => 0,
            Some(has) => {
                all.saturating_sub(reserved_interfaces.saturating_mul(has.pods_per_interface))
            }
            None => all,
        })
    }

    fn memory_capacity(&self, class: &NodeClass) -> Bytes {
        let Some((gross, share)) = self.kubelet.gross_memory.zip(class.memory_overhead) else {
            return self.kubelet.capacity.memory;
        };
        // Karpenter rounds the overhead up to whole mebibytes.
        let overhead = Bytes::from_mib(((gross.0 >> 20) as f64 * share).ceil() as u64);
        Bytes(gross.0.saturating_sub(overhead.0))
    }

    /// The volumes that pods can attach, if there is a known limit.
    ///
    /// Shared slots are counted as if every network interface were attached, since the CNI adds them as pods arrive.
    pub fn volume_slots(&self, class: &NodeClass) -> Option<u32> {
        let has = self.attachments?;
        let interfaces = if has.shared { has.interfaces.saturating_sub(1) } else { 0 };
        let taken = class.block_devices.unwrap_or(1).saturating_add(interfaces);
        // The EBS driver reports at least one.
        Some(has.volumes.saturating_sub(taken).max(1))
    }
}

impl Resources {
    /// Adds the resources of the overlays that apply to a node, the heaviest of which comes first.
    pub fn overlay<'a>(&mut self, overlays: impl DoubleEndedIterator<Item = &'a NodeOverlay>) {
        let added: BTreeMap<_, _> =
            overlays.rev().flat_map(|overlay| overlay.capacity.clone()).collect();
        // Huge pages are set aside from the memory that other pods could use.
        for (_, bytes) in added.iter().filter(|(name, _)| name.starts_with("hugepages-")) {
            self.memory.0 = self.memory.0.saturating_sub(*bytes);
        }
        self.extended.extend(added);
    }
}

impl Threshold {
    fn of(self, capacity: Bytes) -> Bytes {
        match self {
            Self::Bytes(bytes) => bytes,
            // The kubelet reads 100% as "never evict".
            Self::Share(1.0) => Bytes(0),
            // In Karpenter's order of operations, so that it rounds up to the same byte.
            Self::Share(share) => {
                let percent = (share * 1e9).round() / 1e7;
                Bytes((capacity.0 as f64 / 100.0 * percent).ceil() as u64)
            }
        }
    }
}

fn less(capacity: Bytes, held: [Bytes; 3]) -> Bytes {
    Bytes(held.iter().fold(capacity.0, |left, h| left.saturating_sub(h.0)))
}
