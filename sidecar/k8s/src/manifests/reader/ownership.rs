//! Sorts controllers and pods into workloads, so that no pod is counted twice.
//!
//! A Deployment, its ReplicaSets and their Pods are one tree under the Deployment's id, and so
//! are a CronJob, its Jobs and their Pods. The outermost objects in the input say what the tree needs.

use std::collections::{BTreeMap, BTreeSet};

use super::controller::Controller;
use super::input::PodObject;
use crate::objects::identity::Key;

#[derive(Default)]
pub(super) struct OwnerTree<'a> {
    /// The object that the tree is named for. Several only with `generateName`.
    pub roots: Vec<&'a Controller>,
    /// ReplicaSets of a Deployment, or Jobs of a CronJob.
    pub children: Vec<(&'a Key, &'a Controller)>,
    /// Pods that are neither finished nor being deleted, by name.
    pub pods: Vec<(&'a Key, &'a PodObject)>,
}

pub(super) fn owner_trees<'a>(
    controllers: &'a [(Key, Controller)],
    pods: &'a [(Key, PodObject)],
) -> BTreeMap<&'a Key, OwnerTree<'a>> {
    let mut trees: BTreeMap<_, OwnerTree> = BTreeMap::new();
    let (mut root_of, mut suspended) = (BTreeMap::new(), BTreeSet::new());
    for (key, controller) in controllers {
        let parent = controller.owner.as_ref().filter(|owner| {
            matches!(
                (&*key.kind, &*owner.kind),
                ("ReplicaSet", "Deployment" | "Rollout") | ("Job", "CronJob")
            )
        });
        let tree = trees.entry(parent.unwrap_or(key)).or_default();
        match parent {
            Some(_) => tree.children.push((key, controller)),
            None => tree.roots.push(controller),
        }
        root_of.insert(key, parent.unwrap_or(key));
        if controller.suspended {
            suspended.insert(key);
        }
    }
    for (key, pod) in pods {
        let owner = pod.ownership.owner.as_ref();
        if pod.live.is_none() || owner.is_some_and(|owner| suspended.contains(owner)) {
            continue;
        }
        let known = owner.and_then(|owner| {
            root_of.get(owner).or_else(|| root_of.get(&cron_job(owner)?)).copied()
        });
        trees.entry(known.unwrap_or(&pod.ownership.workload)).or_default().pods.push((key, pod));
    }
    trees
}

/// The CronJob that would have made `job`: it adds the minutes since 1970 to its own name.
fn cron_job(job: &Key) -> Option<Key> {
    let (name, minutes) = job.name.rsplit_once('-')?;
    (job.kind == "Job" && minutes.parse::<u32>().is_ok()).then(|| job.sibling("CronJob", name))
}
