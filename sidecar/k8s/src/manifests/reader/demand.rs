//! Joins the catalog's objects to each other, once all are read.

use std::collections::{BTreeMap, BTreeSet};

use spotwright_optimizer::{NodeOverlay, NodePool, Request, RunningNode, ZoneId, label};

use super::autoscaler::Autoscaler;
use super::catalog::Catalog;
use super::ownership::families;
use super::starting::lift_startup_taints;
use super::tally::Tally;
use super::warnings::Warnings;
use super::{Options, Reading, afresh};
use crate::manifests::cluster_settings::ClusterSettings;
use crate::manifests::context::Context;
use crate::manifests::error::Error;
use crate::manifests::node_class::Class;
use crate::manifests::node_overlay::Overlay;
use crate::manifests::node_pool::Pool;
use crate::manifests::object::Key;

const ZONE_ID: &str = "topology.k8s.aws/zone-id";

pub(super) fn total(catalog: Catalog, options: &Options) -> Result<Reading, Error> {
    let (mut warnings, mut operated) = (catalog.warnings, catalog.operated);
    let pods = catalog.pods.into_sorted(&mut warnings);
    let controllers = catalog.controllers.into_sorted(&mut warnings);
    let nodes = catalog.nodes.into_sorted(&mut warnings);
    let mut nodes: BTreeMap<_, _> = nodes.into_iter().map(|(key, node)| (key.name, node)).collect();
    for (key, slots) in catalog.volume_slots.into_sorted(&mut warnings) {
        nodes.entry(key.name).and_modify(|node| node.allocatable.volumes = slots);
    }
    let pools = catalog.pools.into_sorted(&mut warnings);
    nodes.values_mut().for_each(|node| lift_startup_taints(node, &pools));
    let quotas = catalog.quotas.into_sorted(&mut warnings);
    let ranges = ranges(catalog.autoscalers.into_sorted(&mut warnings));

    let mut context = Context::default();
    for (key, referent) in catalog.referents.into_sorted(&mut warnings) {
        context.insert(key, referent);
    }
    context.service_accounts = catalog.service_accounts;
    let host =
        |node: &RunningNode| Some((node.name.clone(), node.labels.get(label::HOSTNAME)?.clone()));
    context.host_names = nodes.values().filter_map(host).collect();
    let mut watched = BTreeSet::new();
    for draft in
        controllers.iter().map(|(_, c)| &c.template).chain(pods.iter().map(|(_, p)| &*p.draft))
    {
        context.note_namespace(&draft.pod.namespace);
        draft.watched_labels(&mut watched);
    }

    let owners = controllers
        .iter()
        .map(|(_, c)| &c.owner)
        .chain(pods.iter().map(|(_, p)| &p.standing.owner));
    for owner in owners.flatten() {
        operated.remove(owner);
    }
    for key in operated {
        warnings.add(
            &key,
            format!("the pods that an operator creates for this {} are not counted", key.kind),
        );
    }

    let classes: BTreeMap<_, _> = catalog.classes.into_sorted(&mut warnings).into_iter().collect();
    let settings = catalog.settings;
    let mut request = Request::default();
    request.node_pools = node_pools(pools, &classes, &mut warnings);
    request.zone_names = classes.values().flat_map(|class| class.zones.clone()).collect();
    let overlays = catalog.overlays.into_sorted(&mut warnings);
    request.policy.overlays = overlays_in_force(&overlays, &settings, &mut warnings);
    warnings.add_all("the cluster's settings", settings.unmodelled.clone());
    // A DaemonSet of kube-system beside nodes shows a listing of the whole cluster.
    let is_system = |key: &Key| key.kind == "DaemonSet" && key.namespace == "kube-system";
    request.daemon_sets_complete = controllers.iter().any(|(key, controller)| {
        (options.live && key.kind == "DaemonSet")
            || (is_system(key) && controller.is_live && !nodes.is_empty())
    });
    let in_zone = |node: &RunningNode| {
        Some((ZoneId(node.labels.get(ZONE_ID)?.clone()), node.labels.get(label::ZONE)?.clone()))
    };
    // Before any node is set apart as replaced.
    request.zone_names.extend(nodes.values().filter_map(in_zone).filter(|_| options.afresh));
    let mut replaced = Vec::new();
    if options.afresh {
        replaced = afresh::take_replaceable(
            &mut nodes,
            &pods,
            &request.node_pools,
            &context,
            &mut warnings,
        );
    }

    let mut tally = Tally {
        context,
        watched,
        nodes,
        ranges,
        request,
        warnings,
        replicas: options.replicas,
        templates: catalog.templates,
        charges: quotas.iter().map(|(key, _)| (key.namespace.clone(), Vec::new())).collect(),
    };
    for (key, family) in families(&controllers, &pods) {
        tally.add(key, &family);
    }
    for (key, quota) in &quotas {
        let charges = tally.charges.get(&key.namespace).map_or(&[][..], Vec::as_slice);
        let may_run_already = charges.iter().all(|charge| !charge.exists)
            && controllers.iter().any(|(own, c)| own.namespace == key.namespace && c.is_live);
        let has_defaults = !tally.context.default_requests(&key.namespace).is_empty();
        tally.warnings.add_all(key, quota.breaches(charges, may_run_already, has_defaults));
    }
    settings.apply_to(&mut tally.request);
    tally.finish(replaced)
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

fn node_pools(
    pools: Vec<(Key, Pool)>,
    classes: &BTreeMap<Key, Class>,
    warnings: &mut Warnings,
) -> Vec<NodePool> {
    let finish = |(key, pool): (Key, Pool)| {
        let class = pool.class.as_ref().and_then(|class| classes.get(class));
        if let Some(missing) =
            pool.class.as_ref().filter(|c| class.is_none() && c.kind == "EC2NodeClass")
        {
            warnings.add(
                &key,
                format!(
                    "{missing} is not in the input, so default kubelet and disk settings are used"
                ),
            );
        }
        let pool = pool.with(class);
        warnings.add_all(&key, pool.caveats.into_iter().chain(pool.unmodelled));
        pool.value
    };
    pools.into_iter().map(finish).collect()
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
