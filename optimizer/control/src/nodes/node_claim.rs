//! One planned node, pinned to its zone and capacity type.

use std::sync::Arc;

use spotwright_core::cluster::{LivePod, Order, Pool};
use spotwright_optimizer::{Labels, Market, NodeGroup, label};

/// With a dash and the suffix, a name stays within the 63 characters of a label's value.
const LONGEST_PREFIX: usize = 50;
/// Labels that the cloud provider sets, so that a claim need not.
const PROVIDER_DOMAINS: [&str; 3] = ["kubernetes.io", "karpenter.sh", "k8s.aws"];

/// A node to claim.
#[derive(Debug, Clone)]
pub struct NewClaim {
    pub name: String,
    pub policy: String,
    pub pool: Arc<Pool>,
    pub order: Order,
    /// The label values that select the offering.
    pub pins: Labels,
    /// Values for the NodePool's requirements on labels of its own. Without them the node counts as drifted.
    pub custom_labels: Labels,
    pub pods: Vec<Arc<LivePod>>,
    /// Types that hold the same pods, and that the cloud may launch in place of the pinned one.
    pub alternatives: Vec<String>,
    /// Whether a taint holds the node for `pods`.
    pub is_reserved: bool,
}

impl NewClaim {
    /// Karpenter fills claims in order of name, so `index` keeps a plan's nodes in the plan's order.
    pub fn new(
        policy: &str,
        pool: &Arc<Pool>,
        market: &Market,
        (group, pods): (&NodeGroup, &[Arc<LivePod>]),
        order: &Order,
        index: usize,
    ) -> Self {
        let prefix: String = pool.name.chars().take(LONGEST_PREFIX).collect();
        let name = format!("{}-{}-{index:03}", prefix.trim_end_matches(['-', '.']), order.plan);
        let order =
            Order { pods: pods.len(), node_pool_generation: pool.generation, ..order.clone() };
        Self {
            name,
            policy: policy.into(),
            pool: pool.clone(),
            order,
            pins: pins(group, market),
            custom_labels: custom_labels(group, pool, market),
            pods: pods.to_vec(),
            alternatives: Vec::new(),
            is_reserved: false,
        }
    }
}

fn pins(group: &NodeGroup, market: &Market) -> Labels {
    let zone = market.zones.iter().find(|zone| zone.id == group.zone);
    let zone = match (zone, &market.zone_id_label) {
        (Some(zone), Some(id_label)) if zone.name_assumed => (id_label.clone(), zone.id.0.clone()),
        (Some(zone), _) => (label::ZONE.into(), zone.name.clone()),
        (None, _) => (label::ZONE.into(), group.zone.0.clone()),
    };
    Labels::from([
        (label::INSTANCE_TYPE.into(), group.instance_type.clone()),
        (label::CAPACITY_TYPE.into(), group.capacity_type.as_str().into()),
        zone,
    ])
}

fn custom_labels(group: &NodeGroup, pool: &Pool, market: &Market) -> Labels {
    let of_type = market.instance_type(&group.instance_type).map(|t| &t.labels);
    let from_provider = |key: &String| {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let reserved = PROVIDER_DOMAINS.iter().any(|d| domain.ends_with(d))
            && !domain.ends_with("node-restriction.kubernetes.io");
        reserved || of_type.is_some_and(|labels| labels.contains_key(key))
    };
    let keys = pool.plan.requirements.iter().map(|r| &r.key).filter(|key| !from_provider(key));
    keys.filter_map(|key| Some((key.clone(), group.labels.get(key)?.clone()))).collect()
}
