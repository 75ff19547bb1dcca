//! The constraints of a request, each with the edit that removes it.

use std::borrow::Cow;

use itertools::Itertools;
use spotwright_core::node_labels::AUTO_MODE_HARDWARE;

use crate::model::Relaxations;
use crate::{
    CapacityType, Limits, Market, NodePool, Objective, Overhead, Pod, Policy, Request, Requirement,
    UsdPerHour, label,
};

/// A rule that more workloads or NodePools than this have is removed for all of them at once,
/// since each removal takes a whole solve.
const MOST_NAMED: usize = 6;

pub(super) struct Constraint {
    pub name: String,
    request: Box<dyn Fn(&mut Request)>,
    market: Option<fn(&mut Market)>,
}

impl Constraint {
    fn new(name: impl Into<String>, edit: impl Fn(&mut Request) + 'static) -> Self {
        Self { name: name.into(), request: Box::new(edit), market: None }
    }

    pub fn removed_from<'a>(
        &self,
        market: &'a Market,
        request: &Request,
    ) -> (Cow<'a, Market>, Request) {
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

const POLICY_RULES: [Rule<Policy>; 6] = [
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

pub(super) fn constraints(market: &Market, request: &Request) -> Vec<Constraint> {
    let mut all = of_market(market, request);
    let in_force = Relaxations::none(request);
    all.extend(
        in_force
            .pool_share
            .map(|_| Constraint::new("pool share", |r| r.policy.max_pool_share = 1.0)),
    );
    if in_force.spread_replicas && request.workloads.iter().any(|workload| workload.count > 1) {
        all.push(Constraint::new("spread replicas", |r| r.policy.spread_replicas = Some(false)));
    }
    let any_burstable = market.instance_types.iter().any(|t| t.burstable);
    for (name, remove) in POLICY_RULES {
        if has(&request.policy, remove) && (any_burstable || name != "no burstable types") {
            all.push(Constraint::new(name, move |r| remove(&mut r.policy)));
        }
    }
    let workloads = request.workloads.iter().enumerate().filter(|(_, workload)| workload.count > 0);
    let pods = workloads.map(|(at, workload)| (workload.id.clone(), at, &workload.pod));
    all.extend(of_each(&POD_RULES, pods, "workloads", |r, at| &mut r.workloads[at].pod));
    let pools = (0..)
        .zip(&request.node_pools)
        .map(|(at, pool)| (format!("NodePool {}", pool.name), at, pool));
    all.extend(of_each(&POOL_RULES, pools, "NodePools", |r, at| &mut r.node_pools[at]));
    all
}

/// A constraint for each rule that each of `things` has. They come with their names, and the indices that `get` takes.
fn of_each<'a, T: Clone + PartialEq + 'static>(
    rules: &[Rule<T>],
    things: impl Iterator<Item = (String, usize, &'a T)>,
    plural: &str,
    get: fn(&mut Request, usize) -> &mut T,
) -> Vec<Constraint> {
    let (things, mut all) = (things.sorted_by(|a, b| a.0.cmp(&b.0)).collect_vec(), Vec::new());
    for &(rule, remove) in rules {
        let holders = things.iter().filter(|(.., thing)| has(*thing, remove)).collect_vec();
        for batch in holders.chunks(if holders.len() > MOST_NAMED { holders.len() } else { 1 }) {
            let name = match batch {
                [(name, ..)] => format!("{rule} of {name}"),
                _ => format!("{rule} of {} {plural}", batch.len()),
            };
            let indices = batch.iter().map(|(_, at, _)| *at).collect_vec();
            all.push(Constraint::new(name, move |r| {
                indices.iter().for_each(|at| remove(get(r, *at)))
            }));
        }
    }
    all
}

/// The constraints that depend on what the market holds.
fn of_market(market: &Market, request: &Request) -> Vec<Constraint> {
    let policy = &request.policy;
    let mut found = Vec::new();
    let mut offerings = market.instance_types.iter().flat_map(|t| &t.offerings);
    if offerings.any(|o| o.cap.is_some() || o.capacity_type == CapacityType::Spot) {
        let uncap = |market: &mut Market| {
            let offerings = market.instance_types.iter_mut().flat_map(|t| &mut t.offerings);
            offerings.for_each(|offering| offering.cap = Some(u32::MAX));
        };
        found.push(Constraint { market: Some(uncap), ..Constraint::new("caps", |_| ()) });
    }

    let all = market.instance_types.iter().map(|t| &t.arch).sorted().dedup().cloned().collect_vec();
    if all.iter().any(|arch| !policy.architectures.contains(arch)) {
        found.push(Constraint::new("architecture", move |r| {
            r.policy.architectures.clone_from(&all)
        }));
    }

    let assumed = policy.overhead == Overhead::Karpenter && !market.assumed_daemon_sets.is_empty();
    if assumed || !request.daemon_sets.is_empty() {
        let constraint = Constraint::new("DaemonSets", |r| r.daemon_sets.clear());
        found.push(Constraint { market: Some(|m| m.assumed_daemon_sets.clear()), ..constraint });
    }
    found
}
