//! The cluster as it would be after the plan, with every name looked up once.

use std::collections::HashMap;
use std::fmt;

use super::{Findings, ViolationKind as Kind, labels};
use crate::{
    CapacityType, InstanceType, Labels, LateLabels, Market, NodeGroup, NodePool, NodeSelector,
    Offering, Placed, Plan, Pod, Request, Requirement, RunningNode, Taint, TaintEffect, Workload,
    Zone, label,
};

pub(super) struct Cluster<'a> {
    pub market: &'a Market,
    pub zones: &'a [Zone],
    pub request: &'a Request,
    pub plan: &'a Plan,
    /// Each workload's position in the request, by id.
    pub index: HashMap<&'a str, usize>,
    /// The plan's node groups, then the running nodes.
    pub nodes: Vec<Node<'a>>,
    late: LateLabels,
}

/// Identical new nodes, or one running node.
pub(super) struct Node<'a> {
    pub origin: Origin<'a>,
    pub count: u64,
    pub labels: &'a Labels,
    pub taints: &'a [Taint],
    /// `None` for a running node whose labels do not name a type and a zone.
    pub offering: Option<OfferingKey<'a>>,
    /// `None` for a running node of a type that the market lacks.
    pub instance_type: Option<&'a InstanceType>,
    /// What the plan puts on each node.
    pub added: Vec<Added<'a>>,
    /// The request's DaemonSets that a new node runs.
    pub daemon_sets: Vec<&'a Workload>,
}

#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    New(Bought<'a>),
    Running(&'a RunningNode),
}

/// A node group, with all that fixes the cloud's labels for it.
#[derive(Clone, Copy)]
pub(super) struct Bought<'a> {
    pub group: &'a NodeGroup,
    pub market: &'a Market,
    pub zones: &'a [Zone],
    pub instance_type: &'a InstanceType,
    pub offering: &'a Offering,
    pub pool: Option<&'a NodePool>,
}

#[derive(Clone, Copy)]
pub(super) struct Added<'a> {
    pub index: usize,
    pub workload: &'a Workload,
    pub count: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OfferingKey<'a> {
    pub instance_type: &'a str,
    pub zone: &'a str,
    pub capacity_type: CapacityType,
}

impl<'a> Cluster<'a> {
    /// Reports, and leaves out, whatever the plan names that does not exist.
    pub fn new(
        market: &'a Market,
        zones: &'a [Zone],
        request: &'a Request,
        plan: &'a Plan,
        found: &mut Findings,
    ) -> Self {
        let index = request.workloads.iter().enumerate().map(|(i, w)| (w.id.as_str(), i)).collect();
        let late = LateLabels::of(request);
        let mut cluster = Self { market, zones, request, plan, index, nodes: Vec::new(), late };
        let mut types = HashMap::new();
        let mut type_named =
            |name: &'a str| *types.entry(name).or_insert_with(|| market.instance_type(name));

        for group in &plan.nodes {
            let node = cluster.new_node(group, type_named(&group.instance_type), found);
            cluster.nodes.extend(node);
        }

        let mut arrivals: HashMap<&str, Vec<Added>> = HashMap::new();
        for placement in &plan.on_running_nodes {
            let added = cluster.resolve(&placement.pods, found);
            arrivals.entry(&placement.node).or_default().extend(added);
        }
        for running in &request.running_nodes {
            let added = arrivals.remove(running.name.as_str()).unwrap_or_default();
            if running.unschedulable && !added.is_empty() {
                found.add(Kind::RunningNode, &running.name, "takes no new pods");
            }
            cluster.nodes.push(Node {
                origin: Origin::Running(running),
                count: 1,
                labels: &running.labels,
                taints: &running.taints,
                offering: OfferingKey::of_running(market, zones, &running.labels),
                instance_type: running.labels.get(label::INSTANCE_TYPE).and_then(|n| type_named(n)),
                added,
                daemon_sets: Vec::new(),
            });
        }
        for stray in plan.on_running_nodes.iter().filter(|p| arrivals.contains_key(&*p.node)) {
            found.add(Kind::RunningNode, &stray.node, "is not a running node");
        }
        cluster
    }

    fn new_node(
        &self,
        group: &'a NodeGroup,
        instance_type: Option<&'a InstanceType>,
        found: &mut Findings,
    ) -> Option<Node<'a>> {
        let key = OfferingKey::of_group(group);
        let Self { market, zones, request: Request { node_pools: pools, .. }, .. } = *self;
        let pool = pools.iter().find(|pool| Some(&pool.name) == group.node_pool.as_ref());
        let offering = instance_type.and_then(|sold| key.find(sold));
        let Some((sold, offering)) = instance_type.zip(offering) else {
            found.add(Kind::Offering, key, "is not for sale");
            return None;
        };
        if pool.is_none() && (group.node_pool.is_some() || !pools.is_empty()) {
            found.add(Kind::NodePool, key, "belongs to none of the request's NodePools");
        }
        let bought = Bought { group, market, zones, instance_type: sold, offering, pool };
        let mut node = Node {
            origin: Origin::New(bought),
            count: group.count.into(),
            labels: &group.labels,
            taints: &group.taints,
            offering: Some(key),
            instance_type,
            added: self.resolve(&group.pods, found),
            daemon_sets: Vec::new(),
        };
        let gained =
            |key: &str| self.late.get(group.node_pool.as_deref(), &sold.kubelet.capacity, key);
        let selects = |rule: &NodeSelector| rule.selects(|key| node.label(key).or(gained(key)));
        let runs = |d: &&Workload| {
            d.pod.node_selectors.iter().all(selects) && node.untolerated_by(&d.pod).is_none()
        };
        node.daemon_sets = self.request.daemon_sets.iter().filter(runs).collect();
        Some(node)
    }

    fn resolve(&self, pods: &[Placed], found: &mut Findings) -> Vec<Added<'a>> {
        let resolve = |placed: &Placed| {
            let Some(&index) = self.index.get(placed.workload.as_str()) else {
                found.add(Kind::PodCount, &placed.workload, "is not in the request");
                return None;
            };
            let (workload, count) = (&self.request.workloads[index], placed.count.into());
            Some(Added { index, workload, count })
        };
        pods.iter().filter(|placed| placed.count > 0).filter_map(resolve).collect()
    }

    pub fn bought(&self) -> impl Iterator<Item = (&Node<'a>, Bought<'a>)> {
        self.nodes.iter().map_while(|node| match node.origin {
            Origin::New(bought) => Some((node, bought)),
            Origin::Running(_) => None,
        })
    }

    pub fn running(&self) -> impl Iterator<Item = (&Node<'a>, &'a RunningNode)> {
        self.nodes.iter().filter_map(|node| match node.origin {
            Origin::New(_) => None,
            Origin::Running(running) => Some((node, running)),
        })
    }

    /// Each workload's new pods on the nodes that `wanted` accepts.
    pub fn placed(&self, wanted: impl Fn(&Node) -> bool) -> Vec<u64> {
        let mut pods = vec![0u64; self.request.workloads.len()];
        for node in self.nodes.iter().filter(|node| wanted(node)) {
            for added in &node.added {
                pods[added.index] = pods[added.index].saturating_add(added.count * node.count);
            }
        }
        pods
    }
}

impl<'a> Node<'a> {
    pub fn label(&self, key: &str) -> Option<&'a str> {
        self.labels.get(key).map(String::as_str).or_else(|| match self.origin {
            Origin::New(_) if key == label::HOSTNAME => Some(labels::UNKNOWN_HOSTNAME),
            Origin::New(bought) => bought.label(key),
            Origin::Running(_) => None,
        })
    }

    pub fn meets(&self, requirement: &Requirement) -> bool {
        requirement.allows(self.label(&requirement.key))
    }

    pub fn is_selected_by(&self, selector: &NodeSelector) -> bool {
        selector.terms.iter().any(|term| !term.is_empty() && term.iter().all(|r| self.meets(r)))
    }

    pub fn untolerated_by(&self, pod: &Pod) -> Option<&'a Taint> {
        self.taints.iter().find(|taint| {
            taint.effect != TaintEffect::PreferNoSchedule
                && !pod.tolerations.iter().any(|t| t.tolerates(taint))
        })
    }

    pub fn sold_as(&self) -> Option<&'a Offering> {
        self.offering?.find(self.instance_type?)
    }

    pub fn is_spot(&self) -> bool {
        match self.origin {
            Origin::New(bought) => bought.group.capacity_type == CapacityType::Spot,
            Origin::Running(_) => CapacityType::of_node(self.labels) == CapacityType::Spot,
        }
    }

    /// The pods that each node holds whatever the plan adds, with their number.
    pub fn residents(&self) -> impl Iterator<Item = (&'a Pod, u64)> {
        let running = match self.origin {
            Origin::New(_) => None,
            Origin::Running(running) => Some(running.residents().filter(|w| w.count > 0)),
        };
        let running = running.into_iter().flatten().map(|w| (&w.pod, w.count.into()));
        running.chain(self.daemon_sets.iter().map(|d| (&d.pod, 1)))
    }
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.origin {
            Origin::New(bought) => OfferingKey::of_group(bought.group).fmt(f),
            Origin::Running(running) => f.write_str(&running.name),
        }
    }
}

impl<'a> OfferingKey<'a> {
    fn of_group(group: &'a NodeGroup) -> Self {
        let NodeGroup { instance_type, zone, capacity_type, .. } = group;
        Self { instance_type, zone: &zone.0, capacity_type: *capacity_type }
    }

    fn of_running(market: &Market, zones: &'a [Zone], labels: &'a Labels) -> Option<Self> {
        let by_id = market.zone_id_label.as_ref().and_then(|key| labels.get(key));
        let zone = by_id.or_else(|| {
            let name = labels.get(label::ZONE)?;
            Some(zones.iter().find(|zone| zone.name == *name).map_or(name, |zone| &zone.id.0))
        })?;
        let capacity_type = CapacityType::of_node(labels);
        Some(Self { instance_type: labels.get(label::INSTANCE_TYPE)?, zone, capacity_type })
    }

    fn find<'t>(&self, instance_type: &'t InstanceType) -> Option<&'t Offering> {
        instance_type.offering(self.zone, self.capacity_type)
    }
}

impl fmt::Display for OfferingKey<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} in {}", self.capacity_type.as_str(), self.instance_type, self.zone)
    }
}
