//! Joins the objects to each other once all are read, into a snapshot of the cluster and the pods that need a node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use spotwright_core::cluster::{ClusterSnapshot, Node, Pool, StateNode, Table, assemble};
use spotwright_core::{
    Catalog, Elasticity, MAX_PODS, Market, NodeOverlay, Workload, ZoneId, label,
};

use super::autoscaler::Autoscaler;
use super::dump::{Dump, DumpInput, ScalingRange};
use super::input::Input;
use super::ownership::owner_trees;
use super::replicas::ReplicaCounter;
use super::starting::lift_startup_taints;
use super::warnings::Warnings;
use super::{Options, Reading, afresh};
use crate::error::Error;
use crate::objects::identity::Key;
use crate::objects::{Class, ClusterSettings, Overlay, References, UnresolvedPool};

const ZONE_ID: &str = "topology.k8s.aws/zone-id";

pub(super) fn reading(input: Input, options: &Options) -> Result<Reading, Error> {
    let (mut warnings, mut operated, settings) = (input.warnings, input.operated, input.settings);
    let pods = input.pods.into_sorted(&mut warnings);
    let controllers = input.controllers.into_sorted(&mut warnings);
    let pools = input.pools.into_sorted(&mut warnings);
    let classes = BTreeMap::from_iter(input.classes.into_sorted(&mut warnings));
    let overlays = input.overlays.into_sorted(&mut warnings);
    let quotas = input.quotas.into_sorted(&mut warnings);
    let autoscalers = input.autoscalers.into_sorted(&mut warnings);
    let scalers = input.scalers.into_sorted(&mut warnings);
    let slots = input.volume_slots.into_sorted(&mut warnings).into_iter();
    let mut cluster = ClusterSnapshot {
        nodes: nodes(input.nodes.into_sorted(&mut warnings), &pools),
        node_pools: node_pools(&pools, &classes, &settings, &mut warnings),
        overlays: overlays_in_force(&overlays, &settings, &mut warnings),
        autoscaled: Arc::new(autoscaled(&autoscalers, &scalers)),
        volume_slots: slots.filter_map(|(key, slots)| Some((key.name, slots?))).collect(),
        zone_names: classes.values().flat_map(|class| class.zones.clone()).collect(),
        ignores_preferences: settings.ignores_preferences,
        ..ClusterSnapshot::default()
    };
    warnings.add_all("the cluster's settings", settings.unmodelled.clone());

    let mut references = References::default();
    for (key, object) in input.referenced.into_sorted(&mut warnings) {
        references.insert(key, object);
    }
    references.service_accounts = input.service_accounts;
    let labelled = |key| cluster.nodes.iter().filter_map(move |n| Some((n, n.labels.get(key)?)));
    references.host_names =
        labelled(label::HOSTNAME).map(|(node, host)| (node.name.clone(), host.clone())).collect();
    let DumpInput { mut dump, budgets } = input.audit;
    let of_budgets = budgets.values().flat_map(|budget| &budget.selector.requirements);
    let mut watched = BTreeSet::from_iter(of_budgets.map(|rule| rule.key.clone()));
    cluster.disruption_budgets = budgets.into_iter().collect();
    for (_, own) in &autoscalers {
        let Autoscaler { least, most, cpu_target, .. } = *own;
        let range = ScalingRange { least, most, cpu_target };
        let known = dump.ranges.entry(own.target.to_string()).or_insert(range);
        known.cpu_target = known.cpu_target.or(cpu_target);
        let scales = dump.scaled_on.iter_mut().zip([own.scales_on_cpu, own.scales_on_memory]);
        scales.for_each(|(workloads, does)| workloads.extend(does.then(|| own.target.to_string())));
    }
    let of_controllers = controllers.iter().map(|(_, own)| (&own.template, &own.owner));
    let of_pods = pods.iter().map(|(_, pod)| (&*pod.template, &pod.ownership.owner));
    for (template, owner) in of_controllers.chain(of_pods) {
        references.note_namespace(&template.pod.namespace);
        template.topology.watched_labels(&mut watched);
        owner.iter().for_each(|owner| _ = operated.remove(owner));
    }
    for key in operated {
        let clause =
            format!("the pods that an operator creates for this {} are not counted", key.kind);
        warnings.add(key, clause);
    }

    // A DaemonSet of kube-system beside nodes shows a listing of the whole cluster.
    let mut daemon_sets = controllers.iter().filter(|(key, _)| key.kind == "DaemonSet");
    let has_nodes = !cluster.nodes.rows.is_empty();
    let has_all_daemon_sets = daemon_sets.any(|(key, set)| {
        options.live || (key.namespace == "kube-system" && set.is_live && has_nodes)
    });
    let mut replaced = ClusterSnapshot::default();
    if options.afresh {
        // The nodes that are replaced still tell the account's names for zones.
        let zones = labelled(ZONE_ID).filter_map(|(node, id)| {
            Some((ZoneId(id.clone()), node.labels.get(label::ZONE)?.clone()))
        });
        let zones = Vec::from_iter(zones);
        cluster.zone_names.extend(zones);
        replaced = afresh::take_replaceable(&mut cluster, &pods, &references, &mut warnings);
    }

    let mut counter = ReplicaCounter {
        cluster,
        pending: Vec::new(),
        references,
        watched,
        ranges: if options.audit { BTreeMap::new() } else { ranges(autoscalers) },
        replicas: options.replicas,
        warnings,
        templates: input.templates,
        charges: quotas.iter().map(|(key, _)| (key.namespace.clone(), Vec::new())).collect(),
        shape: Default::default(),
    };
    for (key, tree) in owner_trees(&controllers, &pods) {
        counter.add(key, &tree);
    }
    let ReplicaCounter { mut cluster, mut pending, mut warnings, .. } = counter;
    for (key, quota) in &quotas {
        let charges = counter.charges.get(&key.namespace).map_or(&[][..], Vec::as_slice);
        let may_run_already = charges.iter().all(|charge| !charge.exists)
            && controllers.iter().any(|(own, c)| own.namespace == key.namespace && c.is_live);
        let has_defaults = !counter.references.default_requests(&key.namespace).is_empty();
        warnings.add_all(key, quota.breaches(charges, may_run_already, has_defaults));
    }
    // A cluster is planned by its pods, so no range is expected to apply there.
    for target in counter.ranges.keys().filter(|_| !options.live) {
        let why = "since the input lacks the object that it scales";
        warnings.add(target, format!("the range of its HPA is ignored, {why}"));
    }
    check_count(&pending)?;
    pending.sort_by(|a, b| a.id.cmp(&b.id));
    cluster.daemon_sets.sort_by(|a, b| a.id.cmp(&b.id));

    let running = fleet(&cluster);
    let mut request = cluster.request(pending, &running);
    request.daemon_sets_complete = has_all_daemon_sets;
    settings.apply_to_class(&mut request.node_class);
    let replaced = fleet(&replaced).iter().map(StateNode::running_node).collect();
    let dump = options.audit.then_some(Dump { cluster, fleet: running, ..dump });
    Ok(Reading { request, replaced, dump, warnings: warnings.into_lines() })
}

/// Only a NodeClaim that has yet to launch needs a market, to tell its size.
fn fleet(cluster: &ClusterSnapshot) -> Vec<StateNode> {
    let mut fleet = assemble(cluster, &[], &Catalog::new(&Market::default()));
    // The controller lifts its own taint in time, but here nothing says that it still runs.
    for state in &mut fleet {
        state.taints = state.node.iter().flat_map(|node| node.taints.clone()).collect();
    }
    fleet
}

/// Files have no NodeClaims and often no conditions, so every node counts as one that runs and keeps its pods.
fn nodes(nodes: Vec<(Key, Node)>, pools: &[(Key, UnresolvedPool)]) -> Table<Node> {
    let running = |(key, mut node): (Key, Node)| {
        lift_startup_taints(&mut node, pools);
        let (cordoned, provider_id) = (node.cordoned || node.deleting, None);
        (
            key.name,
            Node { ready: true, registered: true, deleting: false, cordoned, provider_id, ..node },
        )
    };
    nodes.into_iter().map(running).collect()
}

fn node_pools(
    pools: &[(Key, UnresolvedPool)],
    classes: &BTreeMap<Key, Class>,
    settings: &ClusterSettings,
    warnings: &mut Warnings,
) -> Table<Pool> {
    let resolve = |(key, unresolved): &(Key, UnresolvedPool)| {
        let reference = &unresolved.pool.node_class;
        let class = Key::new("", &reference.kind, &reference.name);
        if class.kind == "EC2NodeClass" && !class.name.is_empty() && !classes.contains_key(&class) {
            let effect = "so default kubelet and disk settings are used";
            warnings.add(key, format!("{class} is not in the input, {effect}"));
        }
        let (pool, caveats) = unresolved.resolve(classes.get(&class), settings);
        warnings.add_all(key, caveats.into_iter().chain(pool.unmodelled.clone()));
        (key.name.clone(), pool)
    };
    pools.iter().map(resolve).collect()
}

fn overlays_in_force(
    overlays: &[(Key, Overlay)],
    settings: &ClusterSettings,
    warnings: &mut Warnings,
) -> Vec<NodeOverlay> {
    for (key, overlay) in overlays {
        if settings.ignores_overlays {
            warnings.add(key, "not applied, since Karpenter's feature gate NodeOverlay is off");
        } else if overlay.rejected {
            warnings.add(key, "not applied, since it failed Karpenter's validation");
        }
    }
    let overlays = overlays.iter().map(|(_, overlay)| overlay);
    Overlay::in_force(overlays.filter(|_| !settings.ignores_overlays))
}

fn check_count(pending: &[Workload]) -> Result<(), Error> {
    let pods: u64 = pending.iter().map(|workload| u64::from(workload.count)).sum();
    match pending.iter().max_by_key(|workload| workload.count).filter(|_| pods > MAX_PODS) {
        Some(Workload { id, count, .. }) => Err(Error::new(format!(
            "the input asks for {pods} pods, over the limit of {MAX_PODS}; {id} alone has {count}"
        ))),
        None => Ok(()),
    }
}

/// The workloads whose number of pods follows their speed.
fn autoscaled(
    autoscalers: &[(Key, Autoscaler)],
    scalers: &[(Key, Key)],
) -> BTreeMap<String, Elasticity> {
    let on_cpu = autoscalers.iter().filter(|(_, own)| own.scales_on_cpu);
    let on_cpu = on_cpu.map(|(_, own)| (own.target.to_string(), Elasticity::CpuAutoscaler));
    let predicted = scalers.iter().map(|(_, own)| (own.to_string(), Elasticity::PredictiveScaler));
    predicted.chain(on_cpu).collect()
}

/// Each target's range. KEDA makes an HPA for each ScaledObject, so a target can have two autoscalers.
fn ranges(autoscalers: Vec<(Key, Autoscaler)>) -> BTreeMap<Key, Autoscaler> {
    let mut ranges = BTreeMap::new();
    for (_, autoscaler) in autoscalers {
        let range = ranges.entry(autoscaler.target.clone()).or_insert(autoscaler.clone());
        (range.least, range.most) =
            (range.least.max(autoscaler.least), range.most.max(autoscaler.most));
    }
    ranges
}
