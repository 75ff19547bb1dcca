//! Objects that hold a pod template and say how many pods to run.

use k8s_openapi::api::apps::v1::StatefulSetOrdinals;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, PodTemplateSpec};
use kube::core::ObjectMeta;
use serde::Deserialize;
use spotwright_core::{MAX_PODS, NodeSelector, Operator, Requirement};

use super::stateful_set::ClaimTemplates;
use crate::crds::karpenter::Conditions;
use crate::error::Error;
use crate::manifests::document::Field;
use crate::objects::SCHEDULING_FIELDS;
use crate::objects::annotations::is_ours;
use crate::objects::identity::Key;
use crate::objects::selector::NODE_NAME;
use crate::objects::template::PodTemplate;
use crate::objects::value::{parse, whole_number};

/// The fields of a Deployment, a Job and the like, which mean the same in each kind that has them.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ControllerObject {
    pub metadata: ObjectMeta,
    pub spec: ControllerSpec,
    status: JobStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ControllerSpec {
    pub template: Option<PodTemplateSpec>,
    /// As text, so that any wrong value is told the range of a plan.
    replicas: String,
    parallelism: String,
    completions: Option<u32>,
    suspend: bool,
    job_template: Option<Box<ControllerObject>>,
    pub ordinals: StatefulSetOrdinals,
    pub volume_claim_templates: Vec<PersistentVolumeClaim>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JobStatus {
    conditions: Conditions,
    succeeded: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Controller {
    pub count: u32,
    pub template: PodTemplate,
    pub owner: Option<Key>,
    pub claim_templates: ClaimTemplates,
    /// True for a suspended Job or CronJob.
    pub suspended: bool,
    /// True for one that was read from a cluster, where its pods may run.
    pub is_live: bool,
}

impl Controller {
    /// `object` was decoded from `root`. Also returns where in that its template stands.
    pub fn read<'a>(
        object: &ControllerObject,
        root: Field<'a>,
        key: &Key,
    ) -> Result<(Self, Field<'a>), Error> {
        let none = ControllerSpec::default();
        let (spec, path) = match (key.kind.as_str(), &object.spec.job_template) {
            ("CronJob", job) => {
                (job.as_ref().map_or(&none, |job| &job.spec), "spec.jobTemplate.spec")
            }
            _ => (&object.spec, "spec"),
        };
        let given = spec.template.as_ref().ok_or_else(|| {
            root.at(path).error(format!(
                "{key} has no pod template; check the indentation, and apply patches first, as with `kustomize build`"
            ))
        })?;
        let place = root.at(path).get("template");
        let mut template = PodTemplate::of(given, &key.namespace).map_err(|e| place.locate(e))?;
        template.caveats.extend(gang_scheduling(place));
        template.caveats.extend(misplaced(root, &key.kind, path));
        if let Some(node) = given.spec.as_ref().and_then(|spec| spec.node_name.as_ref()) {
            let named = vec![vec![Requirement::new(NODE_NAME, Operator::In, [node])]];
            template.pod.node_selectors.push(NodeSelector::new("nodeName", named));
            let caveat = format!("nodeName ties the pods to {node}, so no new node can take them");
            template.caveats.push(caveat);
        }

        let count = match key.kind.as_str() {
            _ if object.spec.suspend || object.metadata.deletion_timestamp.is_some() => 0,
            "DaemonSet" => {
                template.tolerate_as_daemon();
                1
            }
            "Job" | "CronJob" => job_pods(spec, &object.status)?,
            _ => pod_count("replicas", &spec.replicas)?,
        };
        let controller = Self {
            count,
            template,
            owner: key.owner(&object.metadata)?,
            claim_templates: ClaimTemplates::read(spec)?,
            suspended: object.spec.suspend,
            is_live: object.metadata.uid.is_some(),
        };
        Ok((controller, place))
    }
}

fn pod_count(field: &str, text: &str) -> Result<u32, Error> {
    Ok(parse(field, text, |text| whole_number(text, 0, MAX_PODS as i64))?.unwrap_or(1) as u32)
}

/// A Job runs `parallelism` pods at once, or as many as it still needs.
fn job_pods(spec: &ControllerSpec, status: &JobStatus) -> Result<u32, Error> {
    if status.conditions.holding("Complete").or(status.conditions.holding("Failed")).is_some() {
        return Ok(0);
    }
    let remaining = spec.completions.map_or(u32::MAX, |all| all.saturating_sub(status.succeeded));
    Ok(pod_count("parallelism", &spec.parallelism)?.min(remaining))
}

/// These fields are newer than the oldest Kubernetes that Spotwright supports, and so than its types.
pub(super) fn gang_scheduling(pod: Field) -> Option<String> {
    let caveat = "gang scheduling is not planned for, so only part of a group may get a place";
    (pod.at("spec.workloadRef").exists() || pod.at("spec.schedulingGroup").exists())
        .then(|| caveat.into())
}

/// Settings that stand one level too high, where Kubernetes does not pass them on to pods.
fn misplaced(root: Field, kind: &str, path: &str) -> Vec<String> {
    let (spec, mut caveats) = (root.at(path), Vec::new());
    let holders =
        [root.at("metadata.annotations"), root.at("spec.jobTemplate.metadata.annotations")];
    for name in holders.into_iter().flat_map(Field::entries).map(|entry| entry.name) {
        if is_ours(name) && !spec.at("template.metadata.annotations").get(name).exists() {
            caveats.push(format!(
                "{} has no effect on the {kind}'s own metadata; move it to {path}.template.metadata.annotations",
                name.escape_debug()
            ));
        }
    }
    for name in SCHEDULING_FIELDS {
        if spec.get(name).exists() || spec.get("template").get(name).exists() {
            caveats.push(format!(
                "{name} has no effect where it stands; move it to {path}.template.spec"
            ));
        }
    }
    caveats
}
