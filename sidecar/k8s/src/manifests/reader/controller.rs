//! Objects that hold a pod template and say how many pods to run.

use spotwright_optimizer::{MAX_PODS, NodeSelector, Operator, Requirement};

use super::stateful_set::ClaimTemplates;
use crate::manifests::annotations::is_ours;
use crate::manifests::document::Field;
use crate::manifests::error::Error;
use crate::manifests::object::{Key, Object};
use crate::manifests::pod::{Draft, Mistyped, SCHEDULING_FIELDS};
use crate::manifests::selector::NODE_NAME;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Controller {
    pub count: u32,
    pub template: Draft,
    pub owner: Option<Key>,
    pub claim_templates: ClaimTemplates,
    /// True for a suspended Job or CronJob.
    pub suspended: bool,
    /// True for one that was read from a cluster, where its pods may run.
    pub is_live: bool,
}

impl Controller {
    /// Also returns the mistyped annotations.
    pub fn read(object: Object) -> Result<(Self, Vec<Mistyped>), Error> {
        let own = object.at("spec")?;
        let spec = if object.kind == "CronJob" { own.at("jobTemplate.spec")? } else { own };
        spec.without_slips(&["replicas", "parallelism", "completions", "template"])?;
        let Some(template) = spec.get("template")?.present() else {
            return Err(spec.error(format!(
                "{} has no pod template; check the indentation, and apply patches first, as with `kustomize build`",
                object.key()?
            )));
        };
        let (mut draft, mistyped) = Draft::read(template, object.namespace()?)?;
        draft.caveats.extend(misplaced(object, spec, template)?);
        if let Some(node) = template.at("spec.nodeName")?.text()? {
            let named = vec![vec![Requirement::new(NODE_NAME, Operator::In, [node])]];
            draft.pod.node_selectors.push(NodeSelector::new("nodeName", named));
            draft
                .caveats
                .push(format!("nodeName ties the pods to {node}, so no new node can take them"));
        }

        let suspended = own.get("suspend")?.flag()?;
        let count = match object.kind {
            _ if suspended || object.is_being_deleted()? => 0,
            "DaemonSet" => {
                draft.tolerate_as_daemon();
                1
            }
            "Job" | "CronJob" => job_pods(spec, object.at("status")?)?,
            _ => pod_count(spec.get("replicas")?)?.unwrap_or(1),
        };
        let claim_templates = ClaimTemplates::read(spec)?;
        let (owner, is_live) = (object.owner()?, object.at("metadata.uid")?.exists());
        let controller =
            Self { count, template: draft, owner, claim_templates, suspended, is_live };
        Ok((controller, mistyped))
    }
}

fn pod_count(field: Field) -> Result<Option<u32>, Error> {
    field.integer(0, MAX_PODS as i64)
}

/// A Job runs `parallelism` pods at once, or as many as it still needs.
fn job_pods(spec: Field, status: Field) -> Result<u32, Error> {
    for condition in status.get("conditions")?.items()? {
        let ended = matches!(condition.get("type")?.text()?, Some("Complete" | "Failed"));
        if ended && condition.get("status")?.text()? == Some("True") {
            return Ok(0);
        }
    }
    let succeeded = status.get("succeeded")?.count()?.unwrap_or(0);
    let remaining = spec.get("completions")?.count()?.map(|all| all.saturating_sub(succeeded));
    Ok(pod_count(spec.get("parallelism")?)?.unwrap_or(1).min(remaining.unwrap_or(u32::MAX)))
}

/// Settings that stand one level too high, where Kubernetes does not pass them on to pods.
fn misplaced(object: Object, spec: Field, template: Field) -> Result<Vec<String>, Error> {
    let path =
        if object.kind == "CronJob" { "spec.jobTemplate.spec.template" } else { "spec.template" };
    let mut caveats = Vec::new();
    for holder in [object.at("metadata")?, object.at("spec.jobTemplate.metadata")?] {
        for entry in holder.get("annotations")?.entries()?.filter(|entry| is_ours(entry.name())) {
            if !template.at("metadata.annotations")?.get(entry.name())?.exists() {
                caveats.push(format!(
                    "{} has no effect on the {}'s own metadata; move it to {path}.metadata.annotations",
                    entry.key()?,
                    object.kind
                ));
            }
        }
    }
    for name in SCHEDULING_FIELDS {
        if spec.get(name)?.exists() || template.get(name)?.exists() {
            caveats.push(format!("{name} has no effect where it stands; move it to {path}.spec"));
        }
    }
    Ok(caveats)
}
