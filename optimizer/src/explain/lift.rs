//! The constraints of a request, each with the edit that removes it.

use std::borrow::Cow;

use spotwright_core::node_labels::AUTO_MODE_HARDWARE;

use crate::{
    CapacityType, Limits, Market, NodePool, Objective, Overhead, Pod, Policy, Request, Requirement,
    UsdPerHour, label,
};

/// A rule that more workloads or NodePools than this have is lifted for all of them at once,
/// since each lift takes a whole solve.
const MOST_NAMED: usize = 6;

pub(super) struct Lift {
    pub name: String,
    request: Box<dyn Fn(&mut Request)>,
    market: Option<fn(&mut Market)>,
}

impl Lift {
    fn new(name: impl Into<String>, edit: impl Fn(&mut Request) + 'static) -> Self {
        Self { name: name.into(), request: Box::new(edit), market: None }
    }

    pub fn apply<'a>(&self, market: &'a Market, request: &Request) -> (Cow<'a, Market>, Request) {
        let (mut market, mut request) = (Cow::Borrowed(market), request.clone());
        (self.request)(&mut request);
        if let Some(edit) = self.market {
            edit(market.to_mut());
        }
        (market, request)
    }
}

/// A name, and the edit that removes the rule. Whatever the edit changes has the rule.
type Rule<T> = (&'static str, fn(&mut T));

const POLICY_RULES: [Rule<Policy>; 7] = [
    ("pool share", |p| p.max_pool_share = 1.0),
    ("budget", |p| {
        p.budget = None;
        keep_bounded(p);
    }),
    ("max premium", |p| {
        p.max_premium = None;
        keep_bounded(p);
    }),
    ("namespace budgets", |p| p.namespace_budgets.clear()),
    ("included and excluded types", |p| (p.include, p.exclude) = (Vec::new(), Vec::new())),
    ("no burstable types", |p| p.allow_burstable = true),
    ("capacity type", |p| {
        for capacity_type in [CapacityType::Spot, CapacityType::OnDemand] {
            if !p.capacity_types.contains(&capacity_type) {
                p.capacity_types.push(capacity_type);
            }
        }
    }),
];

const POD_RULES: [Rule<Pod>; 11] = [
    ("node selectors", |p| p.node_selectors.retain(|s| s.from_volume)),
    ("volume zones", |p| p.node_selectors.retain(|s| !s.from_volume)),
    ("preferred node affinity", |p| p.preferred_nodes.clear()),
    ("topology spread", |p| p.spread.clear()),
    ("pod anti-affinity", |p| p.anti_affinity.clear()),
    ("pod affinity", |p| p.affinity.clear()),
    ("host ports", |p| p.host_ports.clear()),
    ("min-gpu-memory", |p| p.hardware.min_gpu_memory = None),
    ("min-cpu-score", |p| p.hardware.min_cpu_score = None),
    ("max-interruption", |p| p.hardware.max_interruption = None),
    ("max-spot-share", |p| p.hardware.max_spot_share = None),
];

const POOL_RULES: [Rule<NodePool>; 4] = [
    ("limits", |p| p.limits = Limits::default()),
    ("requirements", |p| p.requirements.retain(defines_nodes)),
    ("taints", |p| p.taints.clear()),
    ("weight", |p| p.weight = 0),
];

/// The objective `work` needs some limit on cost, so with none left it gets a budget that no plan reaches.
fn keep_bounded(policy: &mut Policy) {
    if policy.objective == Objective::Work && policy.max_premium.is_none() {
        policy.budget.get_or_insert(UsdPerHour(1e9));
    }
}

/// Without such a requirement a NodePool would lose its architecture, or a label that pods select.
fn defines_nodes(requirement: &Requirement) -> bool {
    let domain = requirement.key.split_once('/').map_or("", |(domain, _)| domain);
    requirement.key == label::ARCH
        || !(requirement.key.starts_with(AUTO_MODE_HARDWARE)
            || domain.ends_with("kubernetes.io")
            || domain.contains("karpenter.")
            || domain.contains("k8s."))
}

fn has<T: Clone + PartialEq>(thing: &T, remove: fn(&mut T)) -> bool {
    let mut without = thing.clone();
    remove(&mut without);
    without != *thing
}

pub(super) fn lifts(market: &Market, request: &Request) -> Vec<Lift> {
    let mut lifts = market_lifts(market, request);
    let any_burstable = market.instance_types.iter().any(|t| t.burstable);
    for (name, remove) in POLICY_RULES {
        if has(&request.policy, remove) && (any_burstable || name != "no burstable types") {
            lifts.push(Lift::new(name, move |r| remove(&mut r.policy)));
        }
    }
    for (rule, remove) in POD_RULES {
        let holders = request
            .workloads
            .iter()
            .enumerate()
            .filter(|(_, w)| w.count > 0 && has(&w.pod, remove));
        for (name, members) in batches(holders.map(|(i, w)| (i, w.id.clone())), "workloads") {
            lifts.push(Lift::new(format!("{rule} of {name}"), move |r| {
                members.iter().for_each(|i| remove(&mut r.workloads[*i].pod));
            }));
        }
    }
    for (rule, remove) in POOL_RULES {
        let holders = request.node_pools.iter().enumerate().filter(|(_, pool)| has(*pool, remove));
        for (name, members) in
            batches(holders.map(|(i, p)| (i, format!("NodePool {}", p.name))), "NodePools")
        {
            lifts.push(Lift::new(format!("{rule} of {name}"), move |r| {
                members.iter().for_each(|i| remove(&mut r.node_pools[*i]));
            }));
        }
    }
    lifts
}

fn batches(
    holders: impl Iterator<Item = (usize, String)>,
    plural: &str,
) -> Vec<(String, Vec<usize>)> {
    let mut each: Vec<_> = holders.map(|(i, name)| (name, vec![i])).collect();
    each.sort();
    if each.len() <= MOST_NAMED {
        return each;
    }
    vec![(format!("{} {plural}", each.len()), each.into_iter().flat_map(|(_, i)| i).collect())]
}

/// The constraints that depend on what the market holds.
fn market_lifts(market: &Market, request: &Request) -> Vec<Lift> {
    let policy = &request.policy;
    let mut lifts = Vec::new();
    let mut offerings = market.instance_types.iter().flat_map(|t| &t.offerings);
    if offerings.any(|o| o.cap.is_some() || o.capacity_type == CapacityType::Spot) {
        let uncap = |market: &mut Market| {
            let offerings = market.instance_types.iter_mut().flat_map(|t| &mut t.offerings);
            offerings.for_each(|offering| offering.cap = Some(u32::MAX));
        };
        lifts.push(Lift { market: Some(uncap), ..Lift::new("caps", |_| ()) });
    }

    let mut architectures: Vec<_> = market.instance_types.iter().map(|t| &t.arch).collect();
    architectures.sort();
    architectures.dedup();
    if architectures.iter().any(|arch| !policy.architectures.contains(arch)) {
        let all: Vec<String> = architectures.into_iter().cloned().collect();
        lifts.push(Lift::new("architecture", move |r| r.policy.architectures.clone_from(&all)));
    }

    let assumed = policy.overhead == Overhead::Karpenter && !market.assumed_daemon_sets.is_empty();
    if assumed || !request.daemon_sets.is_empty() {
        let lift = Lift::new("DaemonSets", |r| r.daemon_sets.clear());
        lifts.push(Lift { market: Some(|m| m.assumed_daemon_sets.clear()), ..lift });
    }
    lifts
}
