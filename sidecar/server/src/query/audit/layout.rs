//! Which pod is on which node, today or under a plan, and what follows from that.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use spotwright_core::cluster::{Exposure, LivePod};
use spotwright_core::{NodePrice, OfferingKey};
use spotwright_optimizer::{
    CapacityType, Labels, Market, NodeGroup, Offering, Placed, Plan, Resources, label,
};
use spotwright_proto::v1::{AuditResponse, AuditedNode, Bill, CostShare, NodeChange, PodMove};

use super::Audit;
use crate::query::figures::quantity;
use crate::query::reply::{allocatable, count};

#[derive(Clone)]
pub(super) struct Node {
    pub name: String,
    pub labels: Labels,
    pub pods: Vec<Arc<LivePod>>,
    pub is_new: bool,
    offering: Option<OfferingKey>,
    /// Before commitments.
    price: Option<NodePrice>,
    risk: f64,
    allocatable: Resources,
    daemons: Resources,
}

pub(super) struct Layout {
    pub nodes: Vec<Node>,
}

/// A pod, the node that it leaves, and the index of the one that it goes to.
pub(super) type Move = (Arc<LivePod>, String, usize);

impl Node {
    fn new(audit: &Audit, name: String, labels: &Labels, allocatable: &Resources) -> Self {
        let offering = audit.catalog.key_of(labels);
        let is_spot = CapacityType::of_node(labels) == CapacityType::Spot;
        let known = offering.as_ref().and_then(|key| audit.catalog.offering(key));
        let unknown = if is_spot { Offering::BAND_RISK[4] } else { 0.0 };
        Self {
            name,
            labels: labels.clone(),
            pods: Vec::new(),
            is_new: false,
            price: audit.catalog.price(labels, &audit.request.policy),
            risk: known.map_or(unknown, Offering::planned_risk),
            offering,
            allocatable: allocatable.clone(),
            daemons: Resources::default(),
        }
    }

    fn of_group(audit: &Audit, name: String, group: &NodeGroup) -> Self {
        let mut node = Self::new(audit, name, &group.labels, &group.allocatable);
        let daemons =
            audit.request.daemon_sets.iter().filter(|own| group.daemon_sets.contains(&own.id));
        daemons.for_each(|daemon| node.daemons.grow(&daemon.pod.requests));
        Self { is_new: true, ..node }
    }

    pub fn cost(&self) -> f64 {
        self.price.map_or(0.0, |price| price.hourly.0)
    }

    pub fn pool(&self) -> &str {
        self.labels.get(label::NODE_POOL).map_or("", String::as_str)
    }

    fn fill(&self) -> f64 {
        let requests = self.pods.iter().map(|pod| &pod.shape.requests);
        self.allocatable.filled_by(requests.chain([&self.daemons]))
    }

    pub fn idle_cost(&self) -> f64 {
        self.cost() * (1.0 - self.fill())
    }

    /// Each pod with its share of the node. The shares add up to 1.
    pub fn shares(&self) -> impl Iterator<Item = (&Arc<LivePod>, f64)> {
        // A pod that requests nothing still takes a slot.
        let size =
            |pod: &Arc<LivePod>| pod.shape.requests.largest_share(&self.allocatable).max(1e-6);
        let all: f64 = self.pods.iter().map(size).sum();
        self.pods.iter().map(move |pod| (pod, size(pod) / all))
    }

    fn message(&self) -> AuditedNode {
        AuditedNode {
            name: self.name.clone(),
            node_pool: self.pool().into(),
            instance_type: self.labels.get(label::INSTANCE_TYPE).cloned().unwrap_or_default(),
            zone: self.offering.as_ref().map(|key| key.zone.0.clone()).unwrap_or_default(),
            capacity_type: CapacityType::of_node(&self.labels).as_str().into(),
            hourly_price_usd: self.price.map(|price| price.hourly.0),
            allocatable: Some(allocatable(&self.allocatable)),
            ..AuditedNode::default()
        }
    }
}

impl Layout {
    pub fn today(audit: &Audit) -> Self {
        let nodes = audit.dump.fleet.iter().map(|state| {
            let mut node = Node::new(audit, state.name.clone(), &state.labels, &state.allocatable);
            state.daemons.iter().for_each(|daemon| node.daemons.grow(&daemon.pod.requests));
            Node { pods: state.pods.clone(), ..node }
        });
        Self { nodes: nodes.collect() }
    }

    /// Today's layout once `plan` is carried out. Its workloads must have the ids of the audit's request.
    pub fn after(&self, audit: &Audit, plan: &Plan) -> (Self, Vec<Move>) {
        let mut evicted = HashMap::<&str, Vec<_>>::new();
        for node in &plan.delete {
            for (id, pods) in audit.pods.get(node).into_iter().flatten() {
                evicted.entry(id).or_default().extend(pods.iter().map(|pod| (pod, node)));
            }
        }
        let stays = |node: &&Node| plan.delete.binary_search(&node.name).is_err();
        let mut nodes: Vec<_> = self.nodes.iter().filter(stays).cloned().collect();
        let index: HashMap<_, _> =
            nodes.iter().zip(0..).map(|(node, at)| (node.name.clone(), at)).collect();
        let on_running = plan.on_running_nodes.iter();
        let mut arrivals: Vec<(usize, &[Placed])> =
            on_running.filter_map(|on| Some((*index.get(&on.node)?, &on.pods[..]))).collect();
        let groups = plan.nodes.iter().flat_map(|group| (0..group.count).map(move |_| group));
        let names = (1..).map(|n| format!("new-{n}")).filter(|name| !audit.pods.contains_key(name));
        for (group, name) in groups.zip(names) {
            arrivals.push((nodes.len(), &group.pods));
            nodes.push(Node::of_group(audit, name, group));
        }
        let mut moves = Vec::new();
        for (at, placed) in
            arrivals.into_iter().flat_map(|(at, all)| all.iter().map(move |own| (at, own)))
        {
            let Some(left) = evicted.get_mut(&*placed.workload) else { continue };
            for (pod, from) in left.drain(left.len().saturating_sub(placed.count as usize)..) {
                nodes[at].pods.push(pod.clone());
                moves.push((pod.clone(), from.clone(), at));
            }
        }
        moves.sort_by_cached_key(|(pod, ..)| pod.key());
        (Self { nodes }, moves)
    }

    /// The sum of the nodes' prices.
    pub fn cost(&self) -> f64 {
        self.nodes.iter().map(Node::cost).sum()
    }

    /// Each pod's part of that, by `namespace/name`.
    pub fn pod_costs(&self) -> HashMap<String, f64> {
        let of_node = |node: &'_ Node| {
            Vec::from_iter(node.shares().map(|(pod, share)| (pod.key(), share * node.cost())))
        };
        self.nodes.iter().flat_map(of_node).collect()
    }

    pub fn bill(&self, hourly_cost_usd: f64, gap: Option<f64>) -> Bill {
        let nodes = || self.nodes.iter();
        let exposure = Exposure::of(nodes().map(|node| (node.offering.as_ref(), &node.pods[..])));
        let interrupted: f64 = nodes().map(|node| node.risk * node.pods.len() as f64).sum();
        let largest = exposure.largest_pool();
        Bill {
            hourly_cost_usd,
            nodes: count(self.nodes.len() as u64),
            unpriced_nodes: count(nodes().filter(|node| node.price.is_none()).count() as u64),
            gap,
            idle_hourly_cost_usd: nodes().map(Node::idle_cost).sum(),
            pod_interruption_share: interrupted / exposure.pods.max(1) as f64,
            largest_pool: largest.map(|(pool, _)| pool.to_string()).unwrap_or_default(),
            largest_pool_share: largest.map_or(0.0, |(_, share)| share),
            replicas_on_one_spot_node: exposure
                .together
                .iter()
                .map(|(id, _)| id.to_string())
                .collect(),
            single_replicas_on_spot: exposure.single.iter().map(ToString::to_string).collect(),
        }
    }

    /// Adds to `reply` what changes from this layout to `after`.
    pub fn describe(&self, after: &Self, moves: &[Move], reply: &mut AuditResponse) {
        let fills: HashMap<_, _> =
            after.nodes.iter().map(|node| (&node.name, node.fill())).collect();
        let proposed = |node: &Node| fills.get(&node.name).copied().unwrap_or(0.0);
        let running = |node: &Node| AuditedNode {
            fill: node.fill(),
            proposed_fill: proposed(node),
            ..node.message()
        };
        let new = |node: &Node| AuditedNode {
            proposed_fill: node.fill(),
            labels: node.labels.clone(),
            ..node.message()
        };
        reply.nodes = self.nodes.iter().map(running).collect();
        reply.launch = after.nodes.iter().filter(|node| node.is_new).map(new).collect();
        reply.moves = (moves.iter())
            .map(|(pod, from, to)| PodMove {
                pod: pod.key(),
                to: after.nodes[*to].name.clone(),
                from: from.clone(),
            })
            .collect();

        let (pod_costs, by_source) =
            (after.pod_costs(), moves.iter().into_group_map_by(|(_, from, _)| from));
        let change = |node: &Node| {
            let own = by_source.get(&node.name).map_or(&[][..], Vec::as_slice);
            let targets = || own.iter().map(|(.., to)| &after.nodes[*to]);
            let on_new = own.iter().filter(|(.., to)| after.nodes[*to].is_new);
            NodeChange {
                node: node.name.clone(),
                hourly_saving_usd: node.cost()
                    - on_new.filter_map(|(pod, ..)| pod_costs.get(&pod.key())).sum::<f64>(),
                pods: count(own.len() as u64),
                to: targets().map(|node| node.name.clone()).sorted().dedup().collect(),
                risk: node.risk,
                proposed_risk: targets().map(|node| node.risk).sum::<f64>()
                    / own.len().max(1) as f64,
            }
        };
        reply.changes =
            self.nodes.iter().filter(|node| !fills.contains_key(&node.name)).map(change).collect();
        reply.changes.sort_by(|a, b| b.hourly_saving_usd.total_cmp(&a.hourly_saving_usd));

        reply.node_pools = self.shares(after, |node, _| node.pool());
        reply.namespaces = self.shares(after, |_, pod| pod.map_or("", |pod| &pod.shape.namespace));
        reply.workloads = self.shares(after, |_, pod| pod.map_or("", |pod| &pod.workload));
    }

    /// Cost by `owner`, the dearest first. It is asked about each pod, and about each node that has none.
    fn shares(
        &self,
        after: &Self,
        owner: for<'a> fn(&'a Node, Option<&'a LivePod>) -> &'a str,
    ) -> Vec<CostShare> {
        let mut sums = BTreeMap::<&str, CostShare>::new();
        for (layout, is_today) in [(self, true), (after, false)] {
            for node in &layout.nodes {
                let (cost, idle) = (node.cost(), node.idle_cost());
                let of_pods = node.shares().map(|(pod, share)| (Some(&**pod), share));
                for (pod, share) in of_pods.chain(node.pods.is_empty().then_some((None, 1.0))) {
                    let sum = sums.entry(owner(node, pod)).or_default();
                    if is_today {
                        sum.hourly_cost_usd += share * cost;
                        sum.idle_hourly_cost_usd += share * idle;
                    } else {
                        sum.proposed_hourly_cost_usd += share * cost;
                    }
                }
            }
        }
        let named = sums.into_iter().map(|(name, sum)| CostShare { name: name.into(), ..sum });
        named.sorted_by(|a, b| b.hourly_cost_usd.total_cmp(&a.hourly_cost_usd)).collect()
    }

    pub fn price_warnings(&self, market: &Market) -> Vec<String> {
        /// The reply lists every node, so a warning need not.
        const MOST_NAMED: usize = 10;
        let describe = |has: fn(Option<NodePrice>) -> bool, what: String| {
            let nodes: Vec<_> = self.nodes.iter().filter(|node| has(node.price)).collect();
            let names = nodes.iter().take(MOST_NAMED).map(|node| &node.name).join(", ");
            let more = if nodes.len() > MOST_NAMED { " and more" } else { "" };
            (!nodes.is_empty())
                .then(|| format!("{} {what}: {names}{more}", quantity(nodes.len() as u64, "node")))
        };
        let unpriced =
            format!("with no price in {} will stay, and count in neither bill", market.region);
        let inexact = "with no price in their own zone count as the dearest of their type".into();
        let warnings = [
            describe(|price| price.is_none(), unpriced),
            describe(|price| price.is_some_and(|price| !price.is_exact), inexact),
        ];
        warnings.into_iter().flatten().collect()
    }
}
