//! Karpenter's NodePools.

use kube::ResourceExt;
use spotwright_core::cluster::{NodeBudget, Pool};
use spotwright_core::{Limits, NodePool, NodeSelector, Taint, names};

use super::identity::Key;
use super::node_class::unready;
use super::resource_list::ResourceList;
use super::value::given;
use super::{Class, ClusterSettings, selector};
use crate::crds::karpenter::{self, Budget, Disruption, NodePoolSpec};
use crate::error::Error;

/// A NodePool before its node class and the cluster's settings are known.
#[derive(Debug, Clone, PartialEq)]
pub struct UnresolvedPool {
    pub pool: Pool,
    /// Our claims copy its template.
    pub object: karpenter::NodePool,
    pub(crate) startup_taints: Vec<Taint>,
    caveats: Vec<String>,
    unready: Option<String>,
}

pub fn pool(object: &karpenter::NodePool) -> Result<UnresolvedPool, Error> {
    let karpenter::NodePool { metadata, spec, .. } = object;
    let template = &spec.template.spec;
    let mut node_class = template.node_class_ref.clone();
    if node_class.kind.is_empty() {
        node_class.kind = "EC2NodeClass".into();
    }
    let (mut plan, (limits, unplanned_limits)) = (NodePool::default(), limits(spec)?);
    plan.name = Key::of_cluster("NodePool", metadata)?.name;
    plan.weight = spec.weight.unwrap_or(0);
    plan.labels = selector::node_labels(&spec.template.metadata);
    if !node_class.group.is_empty() && !node_class.name.is_empty() {
        plan.labels.insert(node_class.label(), node_class.name.clone());
    }
    plan.requirements = selector::karpenter_requirements(&template.requirements)?;
    plan.taints = selector::taints(&template.taints)?;
    plan.limits = limits;

    let Disruption { consolidation_policy, consolidate_after, .. } = &spec.disruption;
    let after = consolidate_after.as_deref().unwrap_or("0s");
    let pool = Pool {
        name: plan.name.clone(),
        uid: object.uid().unwrap_or_default(),
        generation: metadata.generation.unwrap_or_default(),
        plan,
        unmodelled: Vec::new(),
        unplanned_limit: unplanned_limits.first().copied(),
        has_reservations: false,
        has_startup_taints: !template.startup_taints.is_empty(),
        node_class,
        hash_version: object.annotations().get(names::POOL_HASH_VERSION).cloned(),
        unusable: why_unusable(object),
        replaces_underutilized: consolidation_policy.as_deref() != Some("WhenEmpty")
            && after != "Never",
        consolidate_after: humantime::parse_duration(after).ok(),
        budgets: budgets(&spec.disruption),
    };
    Ok(UnresolvedPool {
        pool,
        object: object.clone(),
        startup_taints: selector::taints(&template.startup_taints)?,
        caveats: caveats(spec, &unplanned_limits),
        unready: unready("NodePool", &object.status),
    })
}

fn caveats(spec: &NodePoolSpec, unplanned_limits: &[&str]) -> Vec<String> {
    let unplanned = unplanned_limits.iter().map(|name| format!("limits.{name} is not planned for"));
    let mut caveats = Vec::from_iter(unplanned);
    if spec.replicas.is_some() {
        caveats.push("a static pool is planned as one with at most `replicas` nodes".into());
    }
    if spec.template.spec.rest.contains_key("kubelet") {
        let caveat =
            "kubelet is read from the EC2NodeClass, as in Karpenter v1, not from the NodePool";
        caveats.push(caveat.into());
    }
    caveats
}

/// With the names of those that plans do not count.
fn limits(spec: &NodePoolSpec) -> Result<(Limits, Vec<&'static str>), Error> {
    let (mut limits, mut list) = (Limits::default(), ResourceList::read(&spec.limits)?);
    (limits.cpu, limits.memory) = (list.take_cpu(), list.take_memory());
    limits.nodes = list.take("nodes").into_iter().chain(spec.replicas.map(u64::from)).min();
    let unplanned = ["pods", "ephemeral-storage"].into_iter();
    let unplanned = unplanned.filter(|name| list.take(name).is_some()).collect();
    limits.extended = list.into_amounts();
    Ok((limits, unplanned))
}

fn why_unusable(object: &karpenter::NodePool) -> Option<&'static str> {
    // Until Karpenter has seen an edit, the hash is that of the old template.
    let is_ready = object.status.conditions.holding("Ready").is_some_and(|ready| {
        ready.observed_generation.is_none_or(|seen| Some(seen) == object.metadata.generation)
    });
    if object.metadata.deletion_timestamp.is_some() {
        Some("is being deleted")
    } else if object.spec.replicas.is_some() {
        Some("is static")
    } else {
        (!is_ready || !object.annotations().contains_key(names::POOL_HASH))
            .then_some("is not ready")
    }
}

/// Those that apply to underutilized nodes.
fn budgets(disruption: &Disruption) -> Vec<NodeBudget> {
    let applies = |budget: &Budget| {
        budget.reasons.as_ref().is_none_or(|all| all.iter().any(|r| r == "Underutilized"))
    };
    let all = disruption.budgets.clone().unwrap_or_else(|| vec![Budget::default()]);
    let budgets = all.into_iter().filter(applies).map(|budget| NodeBudget {
        nodes: given(&budget.nodes).unwrap_or_else(|| "10%".into()),
        schedule: given(&budget.schedule),
        duration: budget.duration.and_then(|text| humantime::parse_duration(&text).ok()),
    });
    budgets.collect()
}

impl UnresolvedPool {
    /// The NodePool as plans take it, and what they assume or leave out. With no class, each instance type's defaults apply.
    pub fn resolve(&self, class: Option<&Class>, cluster: &ClusterSettings) -> (Pool, Vec<String>) {
        let mut pool = self.pool.clone();
        let class =
            class.cloned().or_else(|| pool.node_class.is_auto_mode().then(Class::auto_mode));
        let (class, plan) = (class.unwrap_or_default(), &mut pool.plan);
        plan.node_class = class.settings;
        plan.requirements.extend(class.requirements);
        plan.labels.extend(class.labels);
        cluster.apply_to_pool(plan);

        let mut caveats = [self.caveats.clone(), class.caveats].concat();
        if let Some(why) = class.unready.or(self.unready.clone()) {
            caveats.push(format!("no node is planned in it, since {why}"));
            // With no term, it selects no type.
            plan.node_class.launchable.insert(0, NodeSelector::new(why, Vec::new()));
        }
        (pool.unmodelled, pool.has_reservations) = (class.unmodelled, class.has_reservations);
        (pool, caveats)
    }

    /// Without what a cluster adds, so that a NodePool from a dump equals its manifest.
    pub(crate) fn without_bookkeeping(self) -> Self {
        let pool = Pool { uid: String::new(), hash_version: None, unusable: None, ..self.pool };
        Self { pool, object: Default::default(), ..self }
    }
}
