//! The cluster as it would be after the plan, with every name looked up once.

use std::collections::HashMap;
use std::fmt;

use super::labels::{self, Machine};
use super::{Findings, ViolationKind as Kind};
use crate::{
    CapacityType, InstanceType, Labels, LateLabels, Market, NodeGroup, NodePool, NodeSelector,
    Placed, Plan, Pod, Request, Requirement, RunningNode, Taint, TaintEffect, Workload, Zone,
    label,
};

pub(super) struct Scene<'a> {
    pub market: &'a Market,
    pub zones: &'a [Zone],
    pub request: &'a Request,
    pub plan: &'a Plan,
    /// Each workload's position in the request, by id.
    pub index: HashMap<&'a str, usize>,
    /// The plan's node groups, then the running nodes.
    pub candidates: Vec<Candidate<'a>>,
    late: LateLabels,
}

/// Identical new nodes, or one running node.
pub(super) struct Candidate<'a> {
    pub origin: Origin<'a>,
    pub nodes: u64,
    pub labels: &'a Labels,
    pub taints: &'a [Taint],
    /// `None` for a running node whose labels do not name a spot or on-demand offering.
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

#[derive(Clone, Copy)]
pub(super) struct Bought<'a> {
    pub group: &'a NodeGroup,
    pub machine: Machine<'a>,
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

impl<'a> Scene<'a> {
    /// Reports, and leaves out, whatever the plan names that does not exist.
    pub fn new(
        market: &'a Market,
        zones: &'a [Zone],
        request: &'a Request,
        plan: &'a Plan,
        found: &mut Findings,
    ) -> Self {
        let index = request.workloads.iter().enumerate().map(|(i, w)| (w.id.as_str(), i)).collect();
        let mut scene = Self {
            market,
            zones,
            request,
            plan,
            index,
            candidates: Vec::new(),
            late: LateLabels::of(request),
        };
        let mut types = HashMap::new();
        let mut type_named =
            |name: &'a str| *types.entry(name).or_insert_with(|| market.instance_type(name));

        for group in &plan.nodes {
            let candidate = scene.new_site(group, type_named(&group.instance_type), found);
            scene.candidates.extend(candidate);
        }

        let mut arrivals: HashMap<&str, Vec<Added>> = HashMap::new();
        for placement in &plan.on_running_nodes {
            let added = scene.resolve(&placement.pods, found);
            arrivals.entry(&placement.node).or_default().extend(added);
        }
        for node in &request.running_nodes {
            let added = arrivals.remove(node.name.as_str()).unwrap_or_default();
            if node.unschedulable && !added.is_empty() {
                found.add(Kind::RunningNode, &node.name, "takes no new pods");
            }
            scene.candidates.push(Candidate {
                origin: Origin::Running(node),
                nodes: 1,
                labels: &node.labels,
                taints: &node.taints,
                offering: OfferingKey::of_running(market, zones, &node.labels),
                instance_type: node.labels.get(label::INSTANCE_TYPE).and_then(|n| type_named(n)),
                added,
                daemon_sets: Vec::new(),
            });
        }
        for stray in plan.on_running_nodes.iter().filter(|p| arrivals.contains_key(&*p.node)) {
            found.add(Kind::RunningNode, &stray.node, "is not a running node");
        }
        scene
    }

    fn new_site(
        &self,
        group: &'a NodeGroup,
        instance_type: Option<&'a InstanceType>,
        found: &mut Findings,
    ) -> Option<Candidate<'a>> {
        let key = OfferingKey::of_group(group);
        let pools = &self.request.node_pools;
        let pool = pools.iter().find(|pool| Some(&pool.name) == group.node_pool.as_ref());
        let machine = instance_type.and_then(|instance_type| {
            Some(Machine {
                market: self.market,
                zones: self.zones,
                instance_type,
                offering: key.find(instance_type)?,
                pool,
            })
        });
        let Some(machine) = machine else {
            found.add(Kind::Offering, key, "is not for sale");
            return None;
        };
        if pool.is_none() && (group.node_pool.is_some() || !pools.is_empty()) {
            found.add(Kind::NodePool, key, "belongs to none of the request's NodePools");
        }
        let mut candidate = Candidate {
            origin: Origin::New(Bought { group, machine, pool }),
            nodes: group.count.into(),
            labels: &group.labels,
            taints: &group.taints,
            offering: Some(key),
            instance_type,
            added: self.resolve(&group.pods, found),
            daemon_sets: Vec::new(),
        };
        let capacity = &machine.instance_type.kubelet.capacity;
        let gained = |key: &str| self.late.get(group.node_pool.as_deref(), capacity, key);
        let runs = |d: &&Workload| {
            d.pod
                .node_selectors
                .iter()
                .all(|s| s.selects(|key| candidate.label(key).or(gained(key))))
                && candidate.untolerated_by(&d.pod).is_none()
        };
        candidate.daemon_sets = self.request.daemon_sets.iter().filter(runs).collect();
        Some(candidate)
    }

    fn resolve(&self, pods: &[Placed], found: &mut Findings) -> Vec<Added<'a>> {
        let resolve = |placed: &Placed| {
            let Some(&index) = self.index.get(placed.workload.as_str()) else {
                found.add(Kind::PodCount, &placed.workload, "is not in the request");
                return None;
            };
            Some(Added {
                index,
                workload: &self.request.workloads[index],
                count: placed.count.into(),
            })
        };
        pods.iter().filter(|placed| placed.count > 0).filter_map(resolve).collect()
    }

    pub fn bought(&self) -> impl Iterator<Item = (&Candidate<'a>, Bought<'a>)> {
        self.candidates.iter().map_while(|candidate| match candidate.origin {
            Origin::New(bought) => Some((candidate, bought)),
            Origin::Running(_) => None,
        })
    }

    pub fn running(&self) -> impl Iterator<Item = (&Candidate<'a>, &'a RunningNode)> {
        self.candidates.iter().filter_map(|candidate| match candidate.origin {
            Origin::New(_) => None,
            Origin::Running(node) => Some((candidate, node)),
        })
    }

    /// Each workload's new pods on the candidates that `wanted` accepts.
    pub fn placed(&self, wanted: impl Fn(&Candidate) -> bool) -> Vec<u64> {
        let mut pods = vec![0u64; self.request.workloads.len()];
        for candidate in self.candidates.iter().filter(|candidate| wanted(candidate)) {
            for added in &candidate.added {
                pods[added.index] = pods[added.index].saturating_add(added.count * candidate.nodes);
            }
        }
        pods
    }
}

impl<'a> Candidate<'a> {
    pub fn label(&self, key: &str) -> Option<&'a str> {
        self.labels.get(key).map(String::as_str).or_else(|| match self.origin {
            Origin::New(_) if key == label::HOSTNAME => Some(labels::UNKNOWN_HOSTNAME),
            Origin::New(bought) => bought.machine.label(key),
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

    pub fn is_spot(&self) -> bool {
        match self.origin {
            Origin::New(bought) => bought.group.capacity_type == CapacityType::Spot,
            Origin::Running(_) => self.label(label::CAPACITY_TYPE) == Some("spot"),
        }
    }

    /// The pods that each node holds whatever the plan adds, with their number.
    pub fn settled(&self) -> impl Iterator<Item = (&'a Pod, u64)> {
        let (pods, daemons): (&[Workload], &[Workload]) = match self.origin {
            Origin::New(_) => (&[], &[]),
            Origin::Running(node) => (&node.pods, &node.daemons),
        };
        let running = pods.iter().chain(daemons).filter(|w| w.count > 0);
        running
            .map(|w| (&w.pod, w.count.into()))
            .chain(self.daemon_sets.iter().map(|d| (&d.pod, 1)))
    }
}

impl fmt::Display for Candidate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.origin {
            Origin::New(bought) => OfferingKey::of_group(bought.group).fmt(f),
            Origin::Running(node) => f.write_str(&node.name),
        }
    }
}

impl<'a> OfferingKey<'a> {
    fn of_group(group: &'a NodeGroup) -> Self {
        Self {
            instance_type: &group.instance_type,
            zone: &group.zone.0,
            capacity_type: group.capacity_type,
        }
    }

    fn of_running(market: &Market, zones: &'a [Zone], labels: &'a Labels) -> Option<Self> {
        let by_id = market.zone_id_label.as_ref().and_then(|key| labels.get(key));
        let zone = by_id.or_else(|| {
            let name = labels.get(label::ZONE)?;
            Some(zones.iter().find(|zone| zone.name == *name).map_or(name, |zone| &zone.id.0))
        })?;
        let capacity_type = match labels.get(label::CAPACITY_TYPE)?.as_str() {
            "spot" => CapacityType::Spot,
            "on-demand" | "reserved" => CapacityType::OnDemand,
            _ => return None,
        };
        Some(Self { instance_type: labels.get(label::INSTANCE_TYPE)?, zone, capacity_type })
    }

    pub fn find<'t>(&self, instance_type: &'t InstanceType) -> Option<&'t crate::Offering> {
        let mut offerings = instance_type.offerings.iter();
        offerings.find(|o| o.zone.0 == self.zone && o.capacity_type == self.capacity_type)
    }
}

impl fmt::Display for OfferingKey<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} in {}", self.capacity_type.as_str(), self.instance_type, self.zone)
    }
}
