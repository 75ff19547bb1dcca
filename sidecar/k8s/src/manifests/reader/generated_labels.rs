//! Labels that controllers add to their pods. They matter only where a rule looks at them.

use std::collections::BTreeSet;

use spotwright_core::Pod;

use super::ownership::OwnerTree;
use crate::objects::identity::Key;
use crate::objects::pod::PER_POD_LABELS;

/// Labels that controllers give a revision's or a run's pods, by the controller's kind.
const GENERATED_LABELS: [(&str, &[&str]); 4] = [
    ("Deployment", &["pod-template-hash"]),
    ("StatefulSet", &["controller-revision-hash"]),
    ("Job", JOB_LABELS),
    ("CronJob", JOB_LABELS),
];
const JOB_LABELS: &[&str] = &[
    "job-name",
    "controller-uid",
    "batch.kubernetes.io/job-name",
    "batch.kubernetes.io/controller-uid",
];

/// Gives a template the `watched` labels that its pods will have: a live pod's values, or else ones of its own.
pub(super) fn add_watched(
    template: &mut Pod,
    key: &Key,
    tree: &OwnerTree,
    watched: &BTreeSet<String>,
) {
    let labels =
        GENERATED_LABELS.iter().filter(|(kind, _)| *kind == key.kind).flat_map(|(_, all)| *all);
    for label in labels.filter(|label| watched.contains(**label)) {
        let live = tree.pods.iter().find_map(|(_, pod)| pod.template.pod.labels.get(*label));
        template.labels.entry((*label).into()).or_insert_with(|| live.unwrap_or(&key.name).clone());
    }
}

/// Removes the labels that tell replicas apart, unless a rule looks at them, so that replicas stay one workload.
pub(super) fn drop_unwatched(pod: &mut Pod, watched: &BTreeSet<String>) {
    let generated = GENERATED_LABELS.iter().flat_map(|(_, labels)| *labels);
    for label in PER_POD_LABELS.iter().chain(generated).filter(|label| !watched.contains(**label)) {
        pod.labels.remove(*label);
    }
}
