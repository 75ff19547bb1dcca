//! Counts each family's pods: those that run already, and those that need a node.

use std::collections::{BTreeMap, BTreeSet};

use spotwright_core::cluster::ContainerSizes;
use spotwright_optimizer::{MAX_PODS, Pod, Request, RunningNode, Workload};

use super::autoscaler::Autoscaler;
use super::catalog::PodObject;
use super::controller::Controller;
use super::ownership::Family;
use super::quota::Charge;
use super::warnings::Warnings;
use super::{Reading, Replicas, generated_labels};
use crate::manifests::context::Context;
use crate::manifests::error::Error;
use crate::manifests::live::{PodRole, workload};
use crate::manifests::object::Key;
use crate::manifests::pod::Draft;
use crate::manifests::selector::tolerates_all;

pub(super) struct Tally {
    pub context: Context,
    /// Keys of the pod labels that any rule in the input looks at.
    pub watched: BTreeSet<String>,
    pub nodes: BTreeMap<String, RunningNode>,
    /// Autoscalers whose target has not come up yet.
    pub ranges: BTreeMap<Key, Autoscaler>,
    pub replicas: Replicas,
    pub request: Request,
    pub warnings: Warnings,
    /// The templates that pods in the input were made from, where their controllers are not planned.
    pub templates: BTreeMap<Key, ContainerSizes>,
    /// The pods of each namespace that has a ResourceQuota.
    pub charges: BTreeMap<String, Vec<Charge>>,
}

impl Tally {
    pub fn add(&mut self, key: &Key, family: &Family) {
        let (residents, homeless): (Vec<_>, Vec<_>) =
            family.pods.iter().copied().partition(|(_, pod)| self.settle(key, pod));
        if key.kind == "DaemonSet" {
            return self.add_daemon_set(key, family);
        }
        let running: Vec<&str> = residents.iter().map(|(key, _)| key.name.as_str()).collect();
        let mut shapes = Vec::new();
        if family.heads.is_empty() && family.children.is_empty() {
            for (_, pod) in
                homeless.into_iter().filter(|(_, pod)| pod.standing.role == PodRole::Workload)
            {
                if let Some(node) = pod.standing.node.as_ref().filter(|_| !pod.draft.admitted) {
                    self.warnings.add(
                        key,
                        format!(
                            "nodeName is passed over, since the Node {node} is not in the input"
                        ),
                    );
                }
                let mut planned = self.admit(key, &pod.draft);
                self.charge(&pod.draft, &planned, 1);
                // A pod that had a node gets a new one only by being made anew, at its first size.
                let template = pod.standing.owner.as_ref().and_then(|o| self.templates.get(o));
                if let Some(more) =
                    pod.draft.sizes.regrowth(template).filter(|_| pod.standing.node.is_some())
                {
                    planned.requests.grow(&more);
                }
                shapes.push((planned, 1));
            }
        } else if family.heads.is_empty() {
            for (child_key, child) in &family.children {
                let own = residents
                    .iter()
                    .filter(|(_, pod)| pod.standing.owner.as_ref() == Some(child_key));
                let running: Vec<_> = own.map(|(key, _)| key.name.as_str()).collect();
                shapes.extend(self.replicas_of(key, child, child.count, &running, family));
            }
        }
        for head in &family.heads {
            // Runs of a CronJob can overlap, and go on after it is suspended.
            let runs = family.children.iter().filter(|_| key.kind == "CronJob");
            let count =
                runs.fold(0, |sum: u32, (_, job)| sum.saturating_add(job.count)).max(head.count);
            let count = self.autoscaled(key, count);
            shapes.extend(self.replicas_of(key, head, count, &running, family));
        }
        self.request.workloads.extend(numbered(key, shapes));
    }

    /// Puts a pod on its node, if that is in the input.
    fn settle(&mut self, family: &Key, pod: &PodObject) -> bool {
        let Some(name) = pod.standing.node.as_ref().filter(|name| self.nodes.contains_key(*name))
        else {
            return false;
        };
        let mut admitted = pod.draft.admit(&self.context).0;
        self.charge(&pod.draft, &admitted, 1);
        let Some(node) = self.nodes.get_mut(name) else { return false };
        generated_labels::drop_unwatched(&mut admitted, &self.watched);
        let list =
            if pod.standing.role == PodRole::Daemon { &mut node.daemons } else { &mut node.pods };
        let id = family.to_string();
        match list.last_mut().filter(|last| last.id == id && last.pod == admitted) {
            Some(alike) => alike.count += 1,
            None => list.push(workload(id, 1, admitted)),
        }
        true
    }

    fn add_daemon_set(&mut self, key: &Key, family: &Family) {
        if family.heads.is_empty() {
            self.warnings.add(key, "only its pods are in the input, so it takes no room on new nodes; add the DaemonSet");
        }
        let shapes =
            family.heads.iter().map(|head| (self.admit(key, &head.template), head.count)).collect();
        for daemon in numbered(key, shapes) {
            let lacks_it = |node: &&mut RunningNode| {
                node.daemons.iter().all(|running| running.id != daemon.id)
            };
            for node in
                self.nodes.values_mut().filter(lacks_it).filter(|node| runs_on(&daemon.pod, node))
            {
                node.daemons.push(daemon.clone());
            }
            self.request.daemon_sets.push(daemon);
        }
    }

    /// The pods of `controller` that need a node.
    fn replicas_of(
        &mut self,
        key: &Key,
        controller: &Controller,
        count: u32,
        running: &[&str],
        family: &Family,
    ) -> Vec<(Pod, u32)> {
        if controller.suspended && count == 0 {
            self.warnings.add(key, "suspended, so no pods are planned");
        }
        let mut template = controller.template.clone();
        generated_labels::add_watched(&mut template.pod, key, family, &self.watched);
        let shared = template
            .claims
            .values()
            .find(|claim| self.context.volumes.is_single_node(&key.namespace, claim));
        if let Some(claim) = shared.filter(|_| count > 1) {
            self.warnings.add(key, format!("the replicas share the ReadWriteOnce claim {claim}, but are not kept on one node"));
        }
        if count > 1 {
            // Block storage serves one node, so a claim that replicas share is most likely a file system.
            let volumes = &self.context.volumes;
            template.claims.retain(|_, claim| volumes.attaches(&key.namespace, claim).is_some());
        }
        let drafts = controller.claim_templates.pods(key, template, count, running, &self.context);
        let pods: Vec<_> = drafts
            .iter()
            .filter(|(_, n)| *n > 0)
            .map(|(draft, n)| {
                let pod = self.admit(key, draft);
                self.charge(draft, &pod, *n);
                (pod, *n)
            })
            .collect();

        if let (Some((planned, _)), Some((_, live))) = (pods.first(), family.pods.first()) {
            let (planned, live) = (&planned.requests, live.draft.admit(&self.context).0.requests);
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
            (Some(_), Replicas::Manifest) => {
                self.warnings.add(
                    key,
                    "its HPA is ignored; plan for its range with --replicas hpa-min or hpa-max",
                );
                count
            }
        }
    }

    fn admit(&mut self, key: &Key, draft: &Draft) -> Pod {
        let (mut pod, caveats) = draft.admit(&self.context);
        self.warnings.add_all(key, caveats);
        generated_labels::drop_unwatched(&mut pod, &self.watched);
        pod
    }

    fn charge(&mut self, draft: &Draft, pod: &Pod, count: u32) {
        if let Some(charges) = self.charges.get_mut(&pod.namespace) {
            charges.push(Charge::new(draft, pod, count));
        }
    }

    pub fn finish(mut self, replaced: Vec<RunningNode>) -> Result<Reading, Error> {
        for target in self.ranges.keys() {
            self.warnings
                .add(target, "its HPA is ignored, since the input lacks the object that it scales");
        }
        let pods: u64 = self.request.workloads.iter().map(|w| u64::from(w.count)).sum();
        if let Some(largest) =
            self.request.workloads.iter().max_by_key(|w| w.count).filter(|_| pods > MAX_PODS)
        {
            return Err(Error::new(format!(
                "the input asks for {pods} pods, over the limit of {MAX_PODS}; {} alone has {}",
                largest.id, largest.count
            )));
        }
        self.request.workloads.sort_by(|a, b| a.id.cmp(&b.id));
        self.request.daemon_sets.sort_by(|a, b| a.id.cmp(&b.id));
        self.request.running_nodes = self.nodes.into_values().collect();
        Ok(Reading { request: self.request, replaced, warnings: self.warnings.into_lines() })
    }
}

/// One workload for each distinct pod. The first has the family's id, and the rest add `#2`, `#3` and so on.
fn numbered(family: &Key, shapes: Vec<(Pod, u32)>) -> Vec<Workload> {
    let (mut workloads, mut index_of) = (Vec::<Workload>::new(), BTreeMap::new());
    for (pod, count) in shapes.into_iter().filter(|(_, count)| *count > 0) {
        // A pod has floats in it and so no order, but its debug text has.
        let index = *index_of.entry(format!("{pod:?}")).or_insert(workloads.len());
        match workloads.get_mut(index) {
            Some(alike) => alike.count = alike.count.saturating_add(count),
            None if index == 0 => workloads.push(workload(family.to_string(), count, pod)),
            None => workloads.push(workload(format!("{family}#{}", index + 1), count, pod)),
        }
    }
    workloads
}

fn runs_on(daemon: &Pod, node: &RunningNode) -> bool {
    daemon.node_selectors.iter().all(|selector| selector.matches(&node.labels))
        && tolerates_all(daemon, &node.taints)
}
