//! Counts each workload's pods: those that run already, and those that need a node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use spotwright_core::cluster::{ClusterSnapshot, ContainerSizes, LivePod};
use spotwright_core::{Pod, Workload};

use super::autoscaler::Autoscaler;
use super::controller::Controller;
use super::input::PodObject;
use super::ownership::OwnerTree;
use super::quota::Charge;
use super::warnings::Warnings;
use super::{Replicas, generated_labels};
use crate::objects::References;
use crate::objects::identity::Key;
use crate::objects::template::PodTemplate;
use crate::objects::workloads::workload;

pub(super) struct ReplicaCounter {
    /// It gains the pods that run, and the DaemonSets.
    pub cluster: ClusterSnapshot,
    /// The pods that need a node.
    pub pending: Vec<Workload>,
    pub references: References,
    /// Keys of the pod labels that any rule in the input looks at.
    pub watched: BTreeSet<String>,
    /// Autoscalers whose target has not come up yet.
    pub ranges: BTreeMap<Key, Autoscaler>,
    pub replicas: Replicas,
    pub warnings: Warnings,
    /// The templates that pods in the input were made from, where their controllers are not planned.
    pub templates: BTreeMap<Key, ContainerSizes>,
    /// The pods of each namespace that has a ResourceQuota.
    pub charges: BTreeMap<String, Vec<Charge>>,
    /// The last pod's shape and its id, which the next one most often has too.
    pub shape: (u64, Arc<Pod>),
}

impl ReplicaCounter {
    pub fn add(&mut self, key: &Key, tree: &OwnerTree) {
        let (bound, unbound): (Vec<_>, Vec<_>) =
            tree.pods.iter().copied().partition(|(_, pod)| self.bind(key, pod));
        if key.kind == "DaemonSet" {
            return self.add_daemon_set(key, tree);
        }
        let running: Vec<&str> = bound.iter().map(|(key, _)| key.name.as_str()).collect();
        let mut shapes = Vec::new();
        if tree.roots.is_empty() && tree.children.is_empty() {
            let pods = unbound.into_iter().filter(|(_, pod)| !pod.ownership.is_daemon);
            shapes.extend(pods.map(|(_, pod)| (self.successor(key, pod), 1)));
        } else if tree.roots.is_empty() {
            for (child_key, child) in &tree.children {
                let own =
                    bound.iter().filter(|(_, pod)| pod.ownership.owner.as_ref() == Some(child_key));
                let running: Vec<_> = own.map(|(key, _)| key.name.as_str()).collect();
                shapes.extend(self.replicas_of(key, child, child.count, &running, tree));
            }
        }
        for root in &tree.roots {
            // Runs of a CronJob can overlap, and go on after it is suspended.
            let runs = tree.children.iter().filter(|_| key.kind == "CronJob");
            let count =
                runs.fold(0, |sum: u32, (_, job)| sum.saturating_add(job.count)).max(root.count);
            let count = self.autoscaled(key, count);
            shapes.extend(self.replicas_of(key, root, count, &running, tree));
        }
        self.pending.extend(numbered(key, shapes));
    }

    /// Adds a pod to the cluster, if its node is there.
    fn bind(&mut self, workload: &Key, pod: &PodObject) -> bool {
        let has_node = pod.node().is_some_and(|name| self.cluster.nodes.get(name).is_some());
        let Some(live) = pod.live.clone().filter(|_| has_node) else { return false };
        let mut admitted = pod.template.admit(&self.references).0;
        self.charge(&pod.template, &admitted, 1);
        generated_labels::drop_unwatched(&mut admitted, &self.watched);
        if *self.shape.1 != admitted {
            self.shape = (self.shape.0 + 1, admitted.into());
        }
        let ((shape_id, shape), pods) = (self.shape.clone(), &mut self.cluster.pods.rows);
        let mut key = format!("{}/{}", shape.namespace, live.name);
        // Pods with `generateName` share their prefix.
        if pods.contains_key(&*key) {
            key = format!("{key}#{}", pods.len());
        }
        // Its shape has the rules of its volumes already.
        let (workload, volumes) = (workload.to_string().into(), Vec::new());
        let live = LivePod { workload, shape_id, shape, volumes, ..live };
        Arc::make_mut(pods).insert(key.into(), live.into());
        true
    }

    /// What to plan for a pod that has no node in the input, and no controller there either.
    fn successor(&mut self, workload: &Key, pod: &PodObject) -> Pod {
        if let Some(node) = pod.node().filter(|_| !pod.template.admitted) {
            let clause =
                format!("nodeName is passed over, since the Node {node} is not in the input");
            self.warnings.add(workload, clause);
        }
        let mut planned = self.admit(workload, &pod.template);
        self.charge(&pod.template, &planned, 1);
        // A pod that had a node gets a new one only by being made anew, at its first size.
        let template = pod.ownership.owner.as_ref().and_then(|owner| self.templates.get(owner));
        let bound = pod.live.as_ref().filter(|live| live.node.is_some());
        if let Some(more) = bound.and_then(|live| live.sizes.regrowth(template)) {
            planned.requests.grow(&more);
        }
        planned
    }

    fn add_daemon_set(&mut self, key: &Key, tree: &OwnerTree) {
        if tree.roots.is_empty() {
            self.warnings.add(key, "only its pods are in the input, so it takes no room on new nodes; add the DaemonSet");
        }
        let shapes =
            tree.roots.iter().map(|root| (self.admit(key, &root.template), root.count)).collect();
        self.cluster.daemon_sets.extend(numbered(key, shapes));
    }

    /// The pods of `controller` that need a node.
    fn replicas_of(
        &mut self,
        key: &Key,
        controller: &Controller,
        count: u32,
        running: &[&str],
        tree: &OwnerTree,
    ) -> Vec<(Pod, u32)> {
        if controller.suspended && count == 0 {
            self.warnings.add(key, "suspended, so no pods are planned");
        }
        let mut template = controller.template.clone();
        generated_labels::add_watched(&mut template.pod, key, tree, &self.watched);
        let shared = template
            .claims
            .values()
            .find(|claim| self.references.volumes.is_single_node(&key.namespace, claim));
        if let Some(claim) = shared.filter(|_| count > 1) {
            self.warnings.add(key, format!("the replicas share the ReadWriteOnce claim {claim}, but are not kept on one node"));
        }
        if count > 1 {
            // Block storage serves one node, so a claim that replicas share is most likely a file system.
            let volumes = &self.references.volumes;
            template.claims.retain(|_, claim| volumes.attaches(&key.namespace, claim).is_some());
        }
        let templates =
            controller.claim_templates.pods(key, template, count, running, &self.references);
        let pods: Vec<_> = templates
            .iter()
            .filter(|(_, n)| *n > 0)
            .map(|(template, n)| {
                let pod = self.admit(key, template);
                self.charge(template, &pod, *n);
                (pod, *n)
            })
            .collect();

        if let (Some((planned, _)), Some((_, live))) = (pods.first(), tree.pods.first()) {
            let (planned, live) =
                (&planned.requests, live.template.admit(&self.references).0.requests);
            if live.cpu > planned.cpu || live.memory > planned.memory {
                self.warnings.add(key, "planned from its template, though its pods request more, as with an injected sidecar");
            }
        }
        pods
    }

    fn autoscaled(&mut self, key: &Key, count: u32) -> u32 {
        match (self.ranges.remove(key), self.replicas) {
            (None, _) => count,
            (Some(range), Replicas::HpaMin) => range.least,
            (Some(range), Replicas::HpaMax) => range.most,
            (Some(range), Replicas::Manifest) => {
                // An autoscaler raises any count but 0 to its minimum. One above its maximum is still started when applied.
                let count = if count == 0 { 0 } else { count.max(range.least) };
                let Autoscaler { least, most, .. } = range;
                let clause = format!(
                    "planned at {count} of its autoscaler's {least} to {most} replicas; --replicas hpa-max plans for the most"
                );
                self.warnings.add_all(key, (count < most).then_some(clause));
                count
            }
        }
    }

    fn admit(&mut self, key: &Key, template: &PodTemplate) -> Pod {
        let (mut pod, caveats) = template.admit(&self.references);
        self.warnings.add_all(key, caveats);
        generated_labels::drop_unwatched(&mut pod, &self.watched);
        pod
    }

    fn charge(&mut self, template: &PodTemplate, pod: &Pod, count: u32) {
        if let Some(charges) = self.charges.get_mut(&pod.namespace) {
            charges.push(Charge::new(template, pod, count));
        }
    }
}

/// One workload for each distinct pod. The first has the workload's id, and the rest add `#2`, `#3` and so on.
fn numbered(key: &Key, shapes: Vec<(Pod, u32)>) -> Vec<Workload> {
    let (mut workloads, mut index_of) = (Vec::<Workload>::new(), BTreeMap::new());
    for (pod, count) in shapes.into_iter().filter(|(_, count)| *count > 0) {
        // A pod has floats in it and so no order, but its debug text has.
        let index = *index_of.entry(format!("{pod:?}")).or_insert(workloads.len());
        match workloads.get_mut(index) {
            Some(alike) => alike.count = alike.count.saturating_add(count),
            None if index == 0 => workloads.push(workload(key.to_string(), count, pod)),
            None => workloads.push(workload(format!("{key}#{}", index + 1), count, pod)),
        }
    }
    workloads
}
