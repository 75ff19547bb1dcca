//! The audit's request with one thing changed, and the solving of all such requests.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;
use spotwright_controllers::cpu_timer;
use spotwright_core::cluster::Pin;
use spotwright_core::cluster::PodPin;
use spotwright_optimizer::{
    CapacityType, Market, NodeSelector, Operator, Plan, Pod, Request, Requirement, RunningNode,
    label,
};

use super::right_size::Reductions;
use super::{Audit, paid};
use crate::failure::Failure;
use crate::query::Stop;

/// More would only add memory: there are a dozen solves.
const MOST_THREADS: usize = 4;
/// A solve's time is CPU time, so that a busy machine gives the same answer, up to this many times later.
const MOST_STRETCH: u32 = 10;
/// The timeout is for a cluster of up to this many pods, and grows in step beyond that.
const PODS_PER_TIMEOUT: f64 = 3000.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Variant {
    Proposal,
    // The options.
    Arm64,
    Spot,
    RightSize,
    Unblock,
    WiderNodePools,
    NodeGroups,
    // Steps towards the proposal.
    NoNewNodes,
    NoMoreSpot,
    // Without one kind of scheduling rule.
    NoAntiAffinity,
    NoSpread,
}

pub(super) struct Solved {
    pub proposal: Plan,
    /// Those that differ from the proposal's request.
    others: BTreeMap<Variant, Plan>,
}

impl Solved {
    pub fn plan(&self, variant: Variant) -> Option<&Plan> {
        self.others.get(&variant)
    }

    /// Whether time ran out on any solve before it had looked at a node.
    pub fn is_unfinished(&self) -> bool {
        let mut plans = self.others.values().chain([&self.proposal]);
        plans.any(|plan| plan.search.stopped && plan.gap >= 1.0)
    }

    /// Dollars an hour below the proposal. Two searches differ by chance, so it is never negative.
    pub fn saving(&self, variant: Variant) -> f64 {
        self.plan(variant).map_or(0.0, |plan| (paid(&self.proposal) - paid(plan)).max(0.0))
    }
}

/// Whether a user can lift it by changing an annotation, a budget or a setting.
pub(super) fn is_liftable(pin: &Pin) -> bool {
    !matches!(
        pin,
        Pin::NoNodePool | Pin::Unsettled | Pin::Pod(_, PodPin::Unmodelled | PodPin::NoController)
    )
}

/// Whether it keeps a node or a pod off spot.
pub(super) fn forbids_spot(rule: &Requirement) -> bool {
    rule.key == label::CAPACITY_TYPE && !rule.allows(Some("spot"))
}

/// Whether it narrows a NodePool's instance types.
pub(super) fn narrows_types(rule: &Requirement) -> bool {
    rule.key.contains("/instance-")
}

impl Variant {
    const ALL: [Self; 11] = [
        Self::Proposal,
        Self::Arm64,
        Self::Spot,
        Self::RightSize,
        Self::Unblock,
        Self::WiderNodePools,
        Self::NodeGroups,
        Self::NoNewNodes,
        Self::NoMoreSpot,
        Self::NoAntiAffinity,
        Self::NoSpread,
    ];

    fn request(self, audit: &Audit, reductions: &Reductions) -> Request {
        let mut request = audit.request.clone();
        let Request { running_nodes: nodes, node_pools: pools, policy, daemon_sets, .. } =
            &mut request;
        let pool_rules = pools.iter_mut().flat_map(|pool| &mut pool.requirements);
        match self {
            Self::Proposal => {}
            Self::Arm64 if audit.market().instance_types.iter().all(|t| t.arch != "arm64") => {}
            Self::Arm64 => {
                let daemons = daemon_sets.iter_mut().map(|daemon| &mut daemon.pod);
                let of_pods = movable_pods(nodes).chain(daemons).flat_map(own_rules);
                allow(pool_rules.chain(of_pods), label::ARCH, "arm64");
                let rules = pools.iter_mut().flat_map(|pool| &mut pool.requirements);
                rules
                    .filter(|rule| rule.operator == Operator::In)
                    .for_each(|rule| allow_graviton(rule, audit.market()));
                if !policy.architectures.iter().any(|arch| arch == "arm64") {
                    policy.architectures.push("arm64".into());
                }
            }
            Self::Spot => {
                let of_pods = movable_pods(nodes).flat_map(own_rules);
                allow(pool_rules.chain(of_pods), label::CAPACITY_TYPE, "spot");
            }
            Self::RightSize => {
                for pods in nodes.iter_mut().flat_map(|node| &mut node.pods) {
                    let Some([cpu, memory]) = reductions.get(pods.owner()) else { continue };
                    let requests = &mut pods.pod.requests;
                    requests.cpu.0 = requests.cpu.0.saturating_sub(*cpu);
                    requests.memory.0 = requests.memory.0.saturating_sub(*memory);
                }
            }
            Self::Unblock => {
                let pinned = nodes.iter_mut().zip(&audit.pins);
                pinned.for_each(|(node, pins)| node.movable = pins.iter().all(is_liftable));
            }
            Self::WiderNodePools => {
                let has_movable = |name: &String| {
                    let mut movable = nodes.iter().filter(|node| node.movable);
                    movable.any(|node| node.labels.get(label::NODE_POOL) == Some(name))
                };
                for pool in pools.iter_mut().filter(|pool| has_movable(&pool.name)) {
                    pool.requirements.retain(|rule| !narrows_types(rule));
                }
            }
            Self::NodeGroups => {
                for (node, pins) in nodes.iter_mut().zip(&audit.pins) {
                    node.movable |= *pins == [Pin::NoNodePool] && is_ordinary(node);
                }
            }
            Self::NoNewNodes => {
                // With no term, it selects no type.
                let nothing = NodeSelector::new("no new nodes", Vec::new());
                pools.iter_mut().for_each(|pool| pool.node_class.launchable.push(nothing.clone()));
                keep_on_demand(nodes);
                policy.commitments.clear();
            }
            Self::NoMoreSpot => {
                keep_on_demand(nodes);
                policy.commitments.clear();
            }
            Self::NoAntiAffinity => movable_pods(nodes).for_each(|pod| pod.anti_affinity.clear()),
            Self::NoSpread => movable_pods(nodes).for_each(|pod| pod.spread.clear()),
        }
        request
    }
}

fn movable_pods(nodes: &mut [RunningNode]) -> impl Iterator<Item = &mut Pod> {
    let movable = nodes.iter_mut().filter(|node| node.movable);
    movable.flat_map(|node| &mut node.pods).map(|pods| &mut pods.pod)
}

fn keep_on_demand(nodes: &mut [RunningNode]) {
    let on_demand = nodes.iter_mut().filter(|node| {
        node.movable && CapacityType::of_node(&node.labels) == CapacityType::OnDemand
    });
    on_demand.flat_map(|node| &mut node.pods).for_each(|pods| pods.pod.keep_off_spot("as today"));
}

fn own_rules(pod: &mut Pod) -> impl Iterator<Item = &mut Requirement> {
    pod.node_selectors.iter_mut().flat_map(|selector| selector.terms.iter_mut().flatten())
}

/// Adds `value` to each list of allowed values for `key`. A `NotIn` stays, since it is a deliberate no.
fn allow<'a>(rules: impl Iterator<Item = &'a mut Requirement>, key: &str, value: &str) {
    for rule in rules.filter(|rule| rule.key == key && rule.operator == Operator::In) {
        if !rule.allows(Some(value)) {
            rule.values.push(value.into());
        }
    }
}

/// Widens a NodePool's list of makers, or of families by the arm64 ones of the same categories.
fn allow_graviton(rule: &mut Requirement, market: &Market) {
    if rule.key.ends_with("/instance-cpu-manufacturer") {
        rule.values.push("aws".into());
    } else if rule.key.ends_with("/instance-family") {
        let arm = market.instance_types.iter().filter(|own| own.arch == "arm64");
        let families = arm.filter_map(|own| own.name.split('.').next()).unique();
        let is_like = |family: &&str| rule.values.iter().any(|own| own.get(..1) == family.get(..1));
        let more: Vec<_> = families.filter(is_like).map(String::from).collect();
        rule.values.extend(more);
    }
}

/// A Linux worker on EC2, which Karpenter could take over.
fn is_ordinary(node: &RunningNode) -> bool {
    !node.labels.contains_key("node-role.kubernetes.io/control-plane")
        && node.labels.get(label::OS).is_none_or(|os| os == "linux")
}

/// The proposal gets twice the `timeout`, and each option three quarters of it, so that chance
/// understates what an option saves.
pub(super) fn solve(
    audit: &Audit,
    reductions: &Reductions,
    timeout: Duration,
    stop: Stop,
) -> Result<Solved, Failure> {
    let scale = (audit.dump.cluster.pods.rows.len() as f64 / PODS_PER_TIMEOUT).max(1.0);
    let (queue, is_due) = (Mutex::new(Variant::ALL.into_iter()), AtomicBool::new(false));
    let next = || queue.lock().next();
    let work = || -> Vec<_> {
        let requests = std::iter::from_fn(next).map(|own| (own, own.request(audit, reductions)));
        let differing = requests
            .filter(|(own, request)| *own == Variant::Proposal || *request != audit.request);
        let solve = |(variant, request)| {
            let share = match variant {
                Variant::Proposal => 2.0,
                // With no node to buy, its first choice often strands a pod.
                Variant::NoNewNodes => 1.75,
                _ => 0.75,
            };
            let limit = Duration::try_from_secs_f64(timeout.as_secs_f64() * scale * share)
                .unwrap_or(Duration::MAX);
            let is_spent = cpu_timer(limit, limit.saturating_mul(MOST_STRETCH - 1));
            let stop = || is_due.load(Ordering::Relaxed) || is_spent();
            (variant, spotwright_optimizer::plan(audit.market(), &request, &stop))
        };
        differing.map(solve).collect()
    };
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
    let plans = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        // `stop` may be asked only on this thread.
        while !workers.iter().all(|worker| worker.is_finished()) {
            is_due.store(stop.is_due(), Ordering::Relaxed);
            if (stop.abandoned)() {
                queue.lock().by_ref().for_each(drop);
            }
            thread::sleep(Duration::from_millis(10));
        }
        workers.into_iter().map(|worker| worker.join()).collect::<Result<Vec<_>, _>>()
    });
    let plans = plans.map_err(|_| Failure::failed("internal error, please report it"))?;
    let mut others = BTreeMap::new();
    for (variant, plan) in plans.into_iter().flatten() {
        others.insert(variant, plan?);
    }
    let proposal = others.remove(&Variant::Proposal);
    Ok(Solved {
        proposal: proposal.ok_or_else(|| Failure::failed("the call was cancelled"))?,
        others,
    })
}
