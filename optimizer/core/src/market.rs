//! What is for sale. Nothing here is particular to one cloud: that knowledge arrives as data.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Bytes, Labels, Millicores, Resources, UsdPerHour, ZoneId, label};

/// One region's instance types, prices and availability.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Market {
    /// `aws`, `gcp`, `azure` or another name.
    pub cloud: String,
    /// The region's name.
    pub region: String,
    /// When the prices held, in RFC 3339, if known.
    pub as_of: Option<String>,
    /// The zones that offerings refer to.
    pub zones: Vec<Zone>,
    /// The node label that carries a zone's id, where the cloud has one.
    pub zone_id_label: Option<String>,
    /// The benchmark behind [`Scores::cpu`].
    pub cpu_benchmark: String,
    /// The benchmark behind [`Scores::gpu`].
    pub gpu_benchmark: String,
    /// The scores that count as a ratio of 1 under a preference, on this market's scales.
    pub reference: Scores,
    /// CPU of the DaemonSets that every node is assumed to run, by name. A request's own of that name takes its place.
    pub assumed_daemon_sets: BTreeMap<String, Millicores>,
    /// Where the figures come from.
    pub sources: Vec<Source>,
    /// Caveats that every plan on this market repeats as warnings.
    pub notes: Vec<String>,
    /// The types on sale. Names must be unique.
    pub instance_types: Vec<InstanceType>,
}

impl Market {
    /// Whether any price is an estimate.
    pub fn estimated(&self) -> bool {
        self.instance_types.iter().flat_map(|t| &t.offerings).any(|o| o.price_estimated)
    }

    /// The type called `name`.
    pub fn instance_type(&self, name: &str) -> Option<&InstanceType> {
        self.instance_types.iter().find(|t| t.name == name)
    }

    /// The geometric mean of one benchmark over a family's types, if any of them has a score.
    pub fn family_score(
        &self,
        family: &str,
        benchmark: impl Fn(&Scores) -> Option<Score>,
    ) -> Option<f64> {
        let types = self.instance_types.iter().filter(|t| t.family.eq_ignore_ascii_case(family));
        let logs: Vec<_> = types.filter_map(|t| Some(benchmark(&t.scores)?.value.ln())).collect();
        (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
    }

    /// The id and the name of a node's zone, if its labels give both.
    pub fn zone_in(&self, labels: &Labels) -> Option<(ZoneId, String)> {
        let id = labels.get(self.zone_id_label.as_ref()?)?;
        Some((ZoneId(id.clone()), labels.get(label::ZONE)?.clone()))
    }

    /// The zones in order of id, with assumed names corrected by the `known` ones of an account.
    pub fn zones_named(&self, known: impl IntoIterator<Item = (ZoneId, String)>) -> Vec<Zone> {
        let mut zones = self.zones.clone();
        zones.sort_by(|a, b| a.id.cmp(&b.id));
        for zone in zones.iter_mut().filter(|zone| zone.name.is_empty()) {
            zone.name.clone_from(&zone.id.0);
        }
        for (id, name) in known {
            let Some(zone) = zones.iter_mut().find(|zone| zone.id == id && zone.name_assumed)
            else {
                continue;
            };
            zone.name_assumed = false;
            let freed = std::mem::replace(&mut zone.name, name.clone());
            // Names stay unique: the zone that was assumed to have this one takes the freed one.
            if let Some(other) = zones.iter_mut().find(|z| z.name_assumed && z.name == name) {
                other.name = freed;
            }
        }
        zones
    }
}

/// An availability zone.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Zone {
    /// What offerings and plans call it.
    pub id: ZoneId,
    /// The value of `topology.kubernetes.io/zone`. If empty, the id is.
    pub name: String,
    /// True when the name was not read from the user's account.
    pub name_assumed: bool,
}

impl Zone {
    /// Whether `name` is its id or its name.
    pub fn is_called(&self, name: &str) -> bool {
        self.id.0 == name || self.name == name
    }
}

/// The origin and age of one kind of figure.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Source {
    /// The kind of figure, such as `spot-prices`.
    pub name: String,
    /// Who published or measured it.
    pub origin: String,
    /// When it was read or measured, in RFC 3339, if known.
    pub as_of: Option<String>,
    /// True when the figures are estimates.
    pub estimated: bool,
}

/// A machine that can be bought.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstanceType {
    /// Such as `c7i.large`.
    pub name: String,
    /// Such as `c7i`.
    pub family: String,
    /// `amd64` or `arm64`.
    pub arch: String,
    /// True when the type cannot sustain its benchmark score.
    pub burstable: bool,
    /// Advertised vCPUs.
    pub cpu: Millicores,
    /// Advertised memory.
    pub memory: Bytes,
    /// Instance store, all disks together.
    pub local_disk: Bytes,
    /// The GPU model. Their number is an extended resource in `kubelet.capacity`.
    pub gpu: Option<Gpu>,
    /// What a node of this type reports and holds back.
    pub kubelet: Kubelet,
    /// How many network interfaces and volumes it takes, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachments: Option<Attachments>,
    /// Abilities that no label shows and that a node class may need, such as `nested-virtualization`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub features: BTreeSet<String>,
    /// How fast it is.
    pub scores: Scores,
    /// Cloud-specific node labels. The optimizer adds type, architecture, OS, region, zone and capacity type.
    pub labels: Labels,
    /// Where and how it is sold: at most one entry per zone and capacity type.
    pub offerings: Vec<Offering>,
}

impl InstanceType {
    /// How it is sold in the zone with this id.
    pub fn offering(&self, zone: &str, capacity_type: CapacityType) -> Option<&Offering> {
        self.offerings_of(capacity_type).find(|offering| offering.zone.0 == zone)
    }

    /// Its offerings of one capacity type.
    pub fn offerings_of(&self, capacity_type: CapacityType) -> impl Iterator<Item = &Offering> {
        self.offerings.iter().filter(move |offering| offering.capacity_type == capacity_type)
    }
}

/// What can be attached to a machine.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Attachments {
    /// Network interfaces that can give pods their addresses.
    pub interfaces: u32,
    /// The pods that each of them has addresses for.
    pub pods_per_interface: u32,
    /// Block volumes, the node's own disks among them.
    pub volumes: u32,
    /// True when each network interface after the first takes the place of a volume.
    pub shared: bool,
}

/// A GPU model.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Gpu {
    /// Such as `a10g`.
    pub name: String,
    /// Memory of one GPU.
    pub memory: Option<Bytes>,
}

/// A node's capacity and reservations before a [`NodeClass`](super::NodeClass) changes them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Kubelet {
    /// Capacity as the node reports it: memory is net of the virtual machine's share.
    pub capacity: Resources,
    /// The memory that the virtual machine takes its share of, if known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gross_memory: Option<Bytes>,
    /// CPU reserved for Kubernetes.
    pub reserved_cpu: Millicores,
    /// Memory reserved for Kubernetes, whatever the number of pod slots.
    pub reserved_memory: Bytes,
    /// Further memory reserved for each pod slot.
    pub reserved_memory_per_pod: Bytes,
    /// Ephemeral storage reserved for Kubernetes.
    pub reserved_storage: Bytes,
    /// Free memory below which pods are evicted.
    pub eviction_memory: Bytes,
    /// Share of ephemeral storage that must stay free, from 0 to 1.
    pub eviction_storage_share: f64,
    /// Allocatable memory seen on real nodes of this type. It replaces the formula.
    pub observed_memory: Option<Bytes>,
}

/// Benchmark results. `None` takes the market's lowest, marked as inferred.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Scores {
    /// The market's CPU benchmark, per vCPU.
    pub cpu: Option<Score>,
    /// MB/s per vCPU.
    pub memory_bandwidth: Option<Score>,
    /// Baseline Gbit/s per vCPU.
    pub network: Option<Score>,
    /// Baseline block storage Mbit/s per vCPU.
    pub disk: Option<Score>,
    /// The market's GPU benchmark, per GPU.
    pub gpu: Option<Score>,
    /// Users' own benchmarks per vCPU, by name. A pod selects one through [`Hardware::score`](super::Hardware::score).
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub custom: BTreeMap<String, Score>,
}

/// One benchmark result; more is better.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// Positive and finite.
    pub value: f64,
    /// True when it was deduced from other hardware.
    pub inferred: bool,
}

impl Score {
    /// A result measured on, or published for, this family.
    pub fn measured(value: f64) -> Self {
        Self { value, inferred: false }
    }

    /// A result deduced from other hardware.
    pub fn inferred(value: f64) -> Self {
        Self { value, inferred: true }
    }

    /// Another figure that rests on the same evidence.
    #[must_use]
    pub fn with_value(self, value: f64) -> Self {
        Self { value, ..self }
    }
}

/// How a node is paid for.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CapacityType {
    /// Spare capacity that can be interrupted.
    #[default]
    Spot,
    /// List price, or a commitment's rate.
    OnDemand,
}

impl CapacityType {
    /// The value of `karpenter.sh/capacity-type`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Spot => "spot",
            Self::OnDemand => "on-demand",
        }
    }
}

/// An instance type in a zone with a capacity type. A spot offering is also called a pool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Offering {
    /// One of the market's zones.
    pub zone: ZoneId,
    /// Spot or on-demand.
    pub capacity_type: CapacityType,
    /// The price to plan on. Positive and finite.
    pub price: UsdPerHour,
    /// True when the price was not observed.
    pub price_estimated: bool,
    /// Standard deviation of the recent price over its mean.
    pub volatility: Option<f64>,
    /// Share of nodes interrupted in a month. Unknown counts as 25% on spot; on-demand counts as 0.
    pub risk: Option<f64>,
    /// True when the risk was deduced from other types or dates.
    pub risk_estimated: bool,
    /// The most nodes that can be had, running ones included; 0 is unusable.
    /// Unknown takes [`Policy::unknown_cap`](super::Policy::unknown_cap) on spot and is no limit on-demand.
    pub cap: Option<u32>,
    /// The Spot Placement Score of a single node. Only the SpotVerse baselines read it.
    pub placement_score: Option<u8>,
}

impl Offering {
    /// Monthly risk of each Spot Advisor band, from "under 5%" to "over 20%".
    pub const BAND_RISK: [f64; 5] = [0.025, 0.075, 0.125, 0.175, 0.25];

    /// An offering of which only the price is known.
    pub fn new(zone: ZoneId, capacity_type: CapacityType, price: UsdPerHour) -> Self {
        Self { zone, capacity_type, price, ..Self::default() }
    }

    /// The monthly risk that plans count on.
    pub fn planned_risk(&self) -> f64 {
        match self.capacity_type {
            CapacityType::Spot => self.risk.unwrap_or(Self::BAND_RISK[4]),
            CapacityType::OnDemand => 0.0,
        }
    }
}
