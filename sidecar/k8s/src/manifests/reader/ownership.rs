//! Sorts controllers and pods into workloads, so that no pod is counted twice.
//!
//! A Deployment, its ReplicaSets and their Pods are one family under the Deployment's id, and so
//! are a CronJob, its Jobs and their Pods. The outermost objects in the input say what the family needs.

use std::collections::{BTreeMap, BTreeSet};

use super::catalog::PodObject;
use super::controller::Controller;
use crate::manifests::live::PodRole;
use crate::manifests::object::Key;

#[derive(Default)]
pub(super) struct Family<'a> {
    /// The object that the family is named for. Several only with `generateName`.
    pub heads: Vec<&'a Controller>,
    /// ReplicaSets of a Deployment, or Jobs of a CronJob.
    pub children: Vec<(&'a Key, &'a Controller)>,
    /// Pods that are neither finished nor being deleted, by name.
    pub pods: Vec<(&'a Key, &'a PodObject)>,
}

pub(super) fn families<'a>(
    controllers: &'a [(Key, Controller)],
    pods: &'a [(Key, PodObject)],
) -> BTreeMap<&'a Key, Family<'a>> {
    let mut families: BTreeMap<_, Family> = BTreeMap::new();
    let (mut family_of, mut suspended) = (BTreeMap::new(), BTreeSet::new());
    for (key, controller) in controllers {
        let parent = controller.owner.as_ref().filter(|owner| {
            matches!(
                (&*key.kind, &*owner.kind),
                ("ReplicaSet", "Deployment" | "Rollout") | ("Job", "CronJob")
            )
        });
        let family = families.entry(parent.unwrap_or(key)).or_default();
        match parent {
            Some(_) => family.children.push((key, controller)),
            None => family.heads.push(controller),
        }
        family_of.insert(key, parent.unwrap_or(key));
        if controller.suspended {
            suspended.insert(key);
        }
    }
    for (key, pod) in pods {
        let owner = pod.standing.owner.as_ref();
        if matches!(pod.standing.role, PodRole::Finished | PodRole::Terminating)
            || owner.is_some_and(|owner| suspended.contains(owner))
        {
            continue;
        }
        let known = owner.and_then(|owner| {
            family_of.get(owner).or_else(|| family_of.get(&cron_job(owner)?)).copied()
        });
        families
            .entry(known.unwrap_or(pod.standing.workload(key)))
            .or_default()
            .pods
            .push((key, pod));
    }
    families
}

/// The CronJob that would have made `job`: it adds the minutes since 1970 to its own name.
fn cron_job(job: &Key) -> Option<Key> {
    let (name, minutes) = job.name.rsplit_once('-')?;
    (job.kind == "Job" && minutes.parse::<u32>().is_ok()).then(|| job.sibling("CronJob", name))
}
