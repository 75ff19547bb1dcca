//! What the API server would check in a manifest beyond its types, and what a plan need not.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::Field;
use crate::crds::karpenter::{CLAIM_FIELDS, EC2_FIELDS, OVERLAY_FIELDS};
use crate::error::{Error, is_slip, quoted};
use crate::objects::SCHEDULING_FIELDS;

/// Fields that no plan depends on. They are not decoded, so a placeholder in one refuses nothing.
static UNREAD: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let names = "\
        addresses automountServiceAccountToken cephfs command configMap description dnsConfig \
        downwardAPI emptyDir enableServiceLinks ephemeralContainers fc flexVolume generation \
        glusterfs hostAliases hostIPC hostPath hostPID image images imagePullSecrets iscsi \
        lastState lifecycle livenessProbe managedFields message nfs nodeInfo parameters projected \
        rbd readinessProbe readOnly secret securityContext shareProcessNamespace startupProbe \
        state stdin terminationGracePeriodSeconds tolerationSeconds tty volumeAttributes \
        volumeMounts";
    names.split(' ').collect()
});
/// Fields of free text, or that a plan depends on only in a few objects.
const LENIENT: [&str; 6] =
    ["activeDeadlineSeconds", "args", "containerPort", "env", "envFrom", "reason"];
/// Types whose fields the API has fixed. New releases add fields to the others.
const CLOSED: &str = "\
    Affinity LabelSelector NodeAffinity NodeSelector NodeSelectorTerm PodAffinity PodAntiAffinity \
    PolicyFile PreferredSchedulingTerm ResourceRequirements WeightedPodAffinityTerm";
/// The types of a SpotPolicy's spec. They are closed too, and an empty value is no way to leave a setting out.
const SETTINGS: [&str; 3] = ["CommitmentSetting", "DiscountSetting", "PlanSettings"];
/// With [`SCHEDULING_FIELDS`], the fields that change a plan, so that a slip for one must not pass as a new field.
const WATCHED_FOR_SLIPS: &str = "\
    annotations blockDeviceMappings completions effect evictionHard hard key kubelet kubeReserved \
    labels labelSelector limits matchLabelKeys maxPods minDomains minValues namespaces \
    namespaceSelector operator parallelism podSelector podsPerCore replicas requirements scopes \
    scopeSelector serviceAccountSelector systemReserved taints template value weight \
    whenUnsatisfiable";
/// Fields of a SpotPolicy that only the controller reads.
const OF_THE_CONTROLLER: [&str; 5] =
    ["nodePools", "mode", "provisioning", "rebalancing", "learning"];

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|own| own == name)
}

/// k8s-openapi reads a required field that is absent as empty.
fn required(of_type: &str) -> &'static [&'static str] {
    match of_type {
        "LabelSelectorRequirement" | "NodeSelectorRequirement" | "Requirement" => {
            &["key", "operator"]
        }
        "PodAffinityTerm" => &["topologyKey"],
        "ScopedResourceSelectorRequirement" => &["scopeName"],
        "Taint" => &["key", "effect"],
        "TopologySelectorLabelRequirement" => &["key"],
        "TopologySpreadConstraint" => &["topologyKey", "maxSkew"],
        "WeightedPodAffinityTerm" => &["podAffinityTerm"],
        _ => &[],
    }
}

/// The entries of `map` to decode as the type `of_type`, each under the right spelling of its field.
pub(super) fn entries<'a>(
    map: Field<'a>,
    of_type: &str,
    fields: &'static [&'static str],
) -> Result<Vec<(&'static str, Field<'a>)>, Error> {
    // An object's own kind has been read already, in any letter case and under any version.
    let is_header = |name| ["apiVersion", "kind"].contains(&name) && fields.contains(&"metadata");
    let mut known: Vec<(&str, Field)> = Vec::new();
    for entry in map.entries() {
        match spelled(entry, fields) {
            Some(name) if is_header(name) || UNREAD.contains(name) => {}
            Some(_) if SETTINGS.contains(&of_type) && has_blank(entry) => {
                return Err(entry.refuse("is missing"));
            }
            Some(name) => {
                known.retain(|(earlier, _)| *earlier != name);
                known.extend(entry.exists().then(|| (name, with_leniency(entry))));
            }
            None if map.is_lenient => {}
            None => check_unknown(entry, map.name, of_type, fields)?,
        }
    }
    let mut needed = required(of_type).iter().map(|name| map.get(name));
    match needed.find(|field| !field.exists() || field.scalar() == Some("")) {
        Some(missing) => Err(missing.refuse("is missing")),
        None => Ok(known),
    }
}

fn has_blank(value: Field) -> bool {
    value.items().chain([value]).any(|own| own.scalar() == Some(""))
}

fn spelled(entry: Field, fields: &[&'static str]) -> Option<&'static str> {
    fields.iter().copied().find(|name| name.eq_ignore_ascii_case(entry.name))
}

fn check_unknown(
    entry: Field,
    parent: &str,
    of_type: &str,
    fields: &[&'static str],
) -> Result<(), Error> {
    let others: &[&str] = if of_type == "PlanSettings" { &OF_THE_CONTROLLER } else { &[] };
    let holds_resources = matches!(of_type, "Container" | "PodSpec");
    if holds_resources && entry.exists() && spelled(entry, &["requests", "limits"]).is_some() {
        return Err(entry.refuse("belongs under resources; indent it"));
    }
    if (is_among(CLOSED, of_type) || SETTINGS.contains(&of_type))
        && spelled(entry, others).is_none()
    {
        let mut choices = [fields, others].concat();
        // k8s-openapi's order is the alphabet's, and this is the one that is most often meant.
        choices.sort_by_key(|name| *name != "requests");
        let (name, choices) = (quoted(entry.name), choices.join(", "));
        return Err(
            entry.error(format!("{name} is not a field of {parent}; choose from {choices}"))
        );
    }
    check_for_slip(entry, fields)
}

fn check_for_slip(entry: Field, fields: &[&str]) -> Result<(), Error> {
    let is_watched = |name| SCHEDULING_FIELDS.contains(name) || is_among(WATCHED_FOR_SLIPS, name);
    match fields.iter().find(|name| is_slip(entry.name, name) && is_watched(name)) {
        Some(meant) => {
            Err(entry.error(format!("{} is not a field; write {meant}", quoted(entry.name))))
        }
        None => Ok(()),
    }
}

/// serde does not tell the fields of a struct that keeps its unknown ones, so they come from a list.
pub(super) fn field_of_open_struct(entry: Field) -> Result<Option<&'static str>, Error> {
    let fields = [&CLAIM_FIELDS[..], &EC2_FIELDS, &OVERLAY_FIELDS].concat();
    let name = spelled(entry, &fields);
    if name.is_none() { check_for_slip(entry, &fields).map(|()| None) } else { Ok(name) }
}

/// The entries of a map, or of a struct that keeps its unknown fields, which is always a `spec`.
pub(super) fn map_entries(map: Field) -> Vec<Field> {
    let mut entries = Vec::from_iter(map.entries());
    if spelled(map, &["annotations"]).is_some() {
        entries.iter_mut().for_each(|entry| entry.is_lenient = true);
    } else if spelled(map, &["spec"]).is_some() {
        let mut seen = HashSet::new();
        entries.reverse();
        entries.retain(|entry| seen.insert(entry.name.to_ascii_lowercase()));
    }
    entries
}

fn with_leniency(mut entry: Field) -> Field {
    entry.is_lenient |= spelled(entry, &LENIENT).is_some();
    entry
}

/// Settings of a SpotPolicy that may be written with the sign.
pub(super) fn is_in_percent(field: &str) -> bool {
    ["maxPremium", "percentOff"].iter().any(|name| name.eq_ignore_ascii_case(field))
}

/// Lists in a SpotPolicy. As with a repeatable flag, one value may stand alone.
pub(super) fn needs_no_brackets(field: &str) -> bool {
    let lists =
        ["arch", "capacityType", "commitments", "discounts", "exclude", "include", "instanceTypes"];
    lists.iter().any(|name| name.eq_ignore_ascii_case(field))
}
