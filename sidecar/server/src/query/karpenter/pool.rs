//! The NodePools to print, and the types that each allows.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use spotwright_optimizer::{
    Labels, Market, NodeGroup, NodePool, Plan, Pod, Request, Requirement, Workload, label,
};

/// Karpenter wants 15 types before it consolidates spot to spot, and EC2 Fleet does well with as many.
const ENOUGH_TYPES: usize = 15;
/// So that no one workload depends on a type or two, however many the pool lists.
const ENOUGH_TYPES_PER_WORKLOAD: usize = 5;
/// Labels whose values the printed pool does not narrow.
const UNNARROWED: [&str; 3] = [label::ZONE, label::CAPACITY_TYPE, label::REGION];

/// The user's NodePool by name, or else the custom labels and whether the nodes have GPUs.
type Key = (Option<String>, Labels, bool);

pub struct Pools<'a> {
    pub market: &'a Market,
    pub request: &'a Request,
    pools: BTreeMap<Key, Pool<'a>>,
}

#[derive(Default)]
pub struct Pool<'a> {
    pub name: String,
    /// The user's NodePool that this one stands beside.
    pub original: Option<&'a NodePool>,
    /// Custom labels that pods select, where there is no original.
    pub labels: Labels,
    /// Nodes in the plan, by type.
    pub planned: BTreeMap<String, u64>,
    /// One node of each allowed type.
    pub types: BTreeMap<String, NodeGroup>,
    /// Cost of the plan's nodes.
    pub cost: f64,
    /// True once another search would add nothing worth having.
    pub exhausted: bool,
    workloads: BTreeMap<&'a str, &'a Workload>,
}

impl<'a> Pools<'a> {
    pub fn new(market: &'a Market, request: &'a Request, plan: &Plan) -> Self {
        let by_id: BTreeMap<_, _> = request.workloads.iter().map(|w| (w.id.as_str(), w)).collect();
        let mut this = Self { market, request, pools: BTreeMap::new() };
        for group in &plan.nodes {
            let key = this.key(group);
            let pool = this.pools.entry(key).or_default();
            *pool.planned.entry(group.instance_type.clone()).or_default() += u64::from(group.count);
            pool.cost += group.price.0 * f64::from(group.count);
            pool.allow(group);
            let placed = group.pods.iter().filter_map(|p| by_id.get_key_value(p.workload.as_str()));
            pool.workloads.extend(placed.map(|(id, workload)| (*id, *workload)));
        }
        let mut labelled = 0;
        for ((original, labels, gpu), pool) in &mut this.pools {
            pool.original = request.node_pools.iter().find(|p| Some(&p.name) == original.as_ref());
            pool.labels = labels.clone();
            let kind = if *gpu { "-gpu" } else { "" };
            pool.name = match original {
                Some(name) => name_beside(name),
                None if labels.is_empty() => format!("spotwright{kind}"),
                None => {
                    labelled += 1;
                    format!("spotwright{kind}-{labelled}")
                }
            };
        }
        this
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pool<'a>> {
        self.pools.values()
    }

    /// Each pool with the nodes that `plan` buys for it.
    pub fn with_nodes_of<'p>(
        &mut self,
        plan: &'p Plan,
    ) -> impl Iterator<Item = (&mut Pool<'a>, Vec<&'p NodeGroup>)> {
        let mut shares = plan.nodes.iter().into_group_map_by(|group| self.key(group));
        self.pools.iter_mut().map(move |(key, pool)| (pool, shares.remove(key).unwrap_or_default()))
    }

    fn key(&self, group: &NodeGroup) -> Key {
        if group.node_pool.is_some() {
            return (group.node_pool.clone(), Labels::new(), false);
        }
        let machine = self.market.instance_type(&group.instance_type);
        let mut custom = group.labels.clone();
        custom.retain(|key, _| {
            !is_reserved(key)
                && Some(key) != self.market.zone_id_label.as_ref()
                && machine.is_none_or(|machine| !machine.labels.contains_key(key))
        });
        (None, custom, group.allocatable.gpus() > 0)
    }
}

impl Pool<'_> {
    /// Returns whether the type is new.
    pub fn allow(&mut self, node: &NodeGroup) -> bool {
        let new = !self.types.contains_key(&node.instance_type);
        if new {
            self.types.insert(node.instance_type.clone(), node.clone());
        }
        new
    }

    pub fn is_diverse(&self) -> bool {
        self.types.len() >= ENOUGH_TYPES
            && self.workloads.values().all(|w| self.fitting(w).count() >= ENOUGH_TYPES_PER_WORKLOAD)
    }

    /// A `minValues` that some workload's types do not reach, with the values that they do have.
    pub fn unmet_min_values(&self) -> Option<(&Requirement, BTreeSet<&String>)> {
        let requirements = self.original.iter().flat_map(|pool| &pool.requirements);
        requirements.filter(|r| !is_unnarrowed(&r.key)).find_map(|requirement| {
            let least = usize::try_from(requirement.min_values?).ok()?;
            self.workloads.values().find_map(|workload| {
                let values: BTreeSet<_> =
                    self.fitting(workload).filter_map(|n| n.labels.get(&requirement.key)).collect();
                (values.len() < least).then_some((requirement, values))
            })
        })
    }

    pub fn caveats(&self) -> Option<String> {
        let name = &self.name;
        if let Some((requirement, _)) = self.unmet_min_values() {
            return Some(format!(
                "NodePool {name} may not reach minValues of {} for some pods, which Karpenter then puts in your own pool",
                requirement.key
            ));
        }
        (self.types.len() < ENOUGH_TYPES).then(|| {
            format!(
                "NodePool {name} has only {} instance types that fit at a like price; keep a broader NodePool beside it",
                self.types.len()
            )
        })
    }

    /// Types that hold one pod of `workload` and that its selectors allow in some zone.
    fn fitting<'s>(&'s self, workload: &'s Workload) -> impl Iterator<Item = &'s NodeGroup> {
        let Pod { requests, node_selectors, .. } = &workload.pod;
        // The original pool supplies a custom label that it has a requirement on.
        let of_pool = move |key: &String| {
            let mut own = self.original.iter().flat_map(|pool| &pool.requirements);
            !is_reserved(key) && own.any(|own| own.key == *key)
        };
        self.types.values().filter(move |NodeGroup { allocatable: free, labels, .. }| {
            let met =
                |r: &Requirement| is_unnarrowed(&r.key) || of_pool(&r.key) || r.matches(labels);
            requests.cpu <= free.cpu
                && requests.memory <= free.memory
                && requests.extended.iter().all(|(name, count)| *count <= free.extended(name))
                && node_selectors.iter().all(|s| s.terms.iter().any(|term| term.iter().all(met)))
        })
    }
}

fn is_unnarrowed(key: &str) -> bool {
    UNNARROWED.contains(&key) || key.ends_with("/zone-id")
}

/// Kubernetes, Karpenter and its providers set these labels, and a NodePool's template may not.
pub fn is_reserved(key: &str) -> bool {
    let Some((domain, _)) = key.split_once('/') else { return false };
    let users_own = ["node-restriction.kubernetes.io", "kops.k8s.io"];
    let under =
        |root: &str| domain.strip_suffix(root).is_some_and(|r| r.is_empty() || r.ends_with('.'));
    let reserved = under("kubernetes.io")
        || under("k8s.io")
        || domain.starts_with("karpenter.")
        || (domain == "eks.amazonaws.com" && is_auto_mode_label(key));
    reserved && !users_own.into_iter().any(under)
}

fn is_auto_mode_label(key: &str) -> bool {
    key.contains("/instance-") || key.ends_with("/compute-type") || key.ends_with("/nodeclass")
}

/// A pool's name is also a label value, which holds 63 characters.
fn name_beside(name: &str) -> String {
    const SUFFIX: &str = "-spotwright";
    let stem: String = name.chars().take(63 - SUFFIX.len()).collect();
    format!("{}{SUFFIX}", stem.trim_end_matches('.'))
}
