//! Label selectors, node selector terms, taints and tolerations.

use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use spotwright_core::{Labels, Operator, Requirement, Taint, TaintEffect, Toleration, label};

use super::value::{choice, given, text};
use crate::crds::karpenter;
use crate::error::Error;

/// Label selectors take the first four, node affinity the first six, and NodePools all.
const OPERATORS: [(&str, Operator); 8] = [
    ("In", Operator::In),
    ("NotIn", Operator::NotIn),
    ("Exists", Operator::Exists),
    ("DoesNotExist", Operator::DoesNotExist),
    ("Gt", Operator::Gt),
    ("Lt", Operator::Lt),
    ("Gte", Operator::Gte),
    ("Lte", Operator::Lte),
];

const EFFECTS: [(&str, TaintEffect); 3] = [
    ("NoSchedule", TaintEffect::NoSchedule),
    ("PreferNoSchedule", TaintEffect::PreferNoSchedule),
    ("NoExecute", TaintEffect::NoExecute),
];

/// Node labels that the kubelet or the EBS driver sets to the same value as a standard one.
const ALIASES: [(&str, &str); 6] = [
    ("beta.kubernetes.io/arch", label::ARCH),
    ("beta.kubernetes.io/os", label::OS),
    ("beta.kubernetes.io/instance-type", label::INSTANCE_TYPE),
    ("failure-domain.beta.kubernetes.io/region", label::REGION),
    ("failure-domain.beta.kubernetes.io/zone", label::ZONE),
    ("topology.ebs.csi.aws.com/zone", label::ZONE),
];

/// The key that a term's `matchFields` is held under until node names can be looked up.
pub(crate) const NODE_NAME: &str = "metadata.name";

/// The standard name of a node label.
pub(crate) fn standard_label(key: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, standard)| standard)
}

/// A node's labels, with the standard label added for each alias.
pub(crate) fn node_labels(metadata: &ObjectMeta) -> Labels {
    let mut labels = metadata.labels.clone().unwrap_or_default();
    for (alias, standard) in ALIASES {
        if let Some(value) = labels.get(alias).cloned() {
            labels.entry(standard.into()).or_insert(value);
        }
    }
    labels
}

/// A `nodeSelector` map as one term.
pub(crate) fn node_selector(selector: &Option<Labels>) -> Vec<Requirement> {
    let pairs = selector.iter().flatten();
    pairs.map(|(key, value)| Requirement::new(standard_label(key), Operator::In, [value])).collect()
}

/// The alternatives of a required node affinity.
pub(crate) fn node_terms(required: &v1::NodeSelector) -> Result<Vec<Vec<Requirement>>, Error> {
    required.node_selector_terms.iter().map(node_term).collect()
}

pub(crate) fn node_term(term: &v1::NodeSelectorTerm) -> Result<Vec<Requirement>, Error> {
    let read = |rule: &v1::NodeSelectorRequirement| {
        let values = rule.values.as_deref().unwrap_or_default();
        requirement(&rule.key, &rule.operator, values, &OPERATORS[..6]).map(on_standard_label)
    };
    term.match_expressions.iter().chain(&term.match_fields).flatten().map(read).collect()
}

/// Of a NodePool, an AMI or a NodeOverlay.
pub(crate) fn karpenter_requirements(
    rules: &[karpenter::Requirement],
) -> Result<Vec<Requirement>, Error> {
    let read = |rule: &karpenter::Requirement| {
        let mut requirement = requirement(&rule.key, &rule.operator, &rule.values, &OPERATORS)?;
        requirement.min_values = rule.min_values;
        Ok(on_standard_label(requirement))
    };
    rules.iter().map(read).collect()
}

fn on_standard_label(mut requirement: Requirement) -> Requirement {
    requirement.key = standard_label(&requirement.key).into();
    requirement
}

/// `None` for an absent selector, which selects nothing, unlike an empty one.
pub(crate) fn label_selector(
    selector: &Option<LabelSelector>,
) -> Result<Option<Vec<Requirement>>, Error> {
    let Some(LabelSelector { match_expressions, match_labels }) = selector else { return Ok(None) };
    let expressions = match_expressions.iter().flatten().map(|rule| {
        let values = rule.values.as_deref().unwrap_or_default();
        requirement(&rule.key, &rule.operator, values, &OPERATORS[..4])
    });
    let labels = match_labels.iter().flatten();
    let labels = labels.map(|(key, value)| Ok(Requirement::new(key, Operator::In, [value])));
    expressions.chain(labels).collect::<Result<_, _>>().map(Some)
}

/// One of a ResourceQuota's `scopeSelector.matchExpressions`.
pub(crate) fn scope(rule: &v1::ScopedResourceSelectorRequirement) -> Result<Requirement, Error> {
    let operator = choice("operator", &rule.operator, &OPERATORS[..4])?.unwrap_or(Operator::Exists);
    Ok(Requirement::new(&rule.scope_name, operator, rule.values.iter().flatten()))
}

fn requirement(
    key: &str,
    written: &str,
    values: &[String],
    operators: &[(&str, Operator)],
) -> Result<Requirement, Error> {
    let operator = choice("operator", written, operators)
        .map_err(|error| error.at_value("key", key))?
        .unwrap_or_default();
    let need = match (operator, values) {
        (Operator::In | Operator::NotIn, []) => "at least one value",
        (Operator::Exists | Operator::DoesNotExist, [_, ..]) => "no values",
        (Operator::Gt | Operator::Lt | Operator::Gte | Operator::Lte, _) if !matches!(values, [value] if value.parse::<i64>().is_ok()) => {
            "one whole number as its values"
        }
        _ => return Ok(Requirement::new(key, operator, values)),
    };
    let error = Error::new(format!("{key}: the operator {operator:?} takes {need}"));
    Err(error.at_value("key", key).at_value("operator", written))
}

pub(crate) fn taints(all: &[v1::Taint]) -> Result<Vec<Taint>, Error> {
    let read = |own: &v1::Taint| {
        let mut taint = Taint::default();
        (taint.key, taint.value) = (own.key.clone(), text(&own.value).into());
        taint.effect = choice("effect", &own.effect, &EFFECTS)?.unwrap_or_default();
        Ok(taint)
    };
    all.iter().map(read).collect()
}

/// `None` for the numeric operators `Gt` and `Lt`, which plans cannot express.
pub(crate) fn toleration(own: &v1::Toleration) -> Result<Option<Toleration>, Error> {
    let operators = [("Equal", Some(true)), ("Exists", Some(false)), ("Gt", None), ("Lt", None)];
    // Selectors have operators too.
    let beside_key =
        |error: Error| own.key.iter().fold(error, |error, key| error.at_value("key", key));
    let operator = choice("operator", text(&own.operator), &operators).map_err(beside_key)?;
    let Some(is_equal) = operator.unwrap_or(Some(true)) else { return Ok(None) };
    let mut toleration = Toleration::default();
    toleration.key = given(&own.key);
    toleration.value = is_equal.then(|| text(&own.value).into());
    toleration.effect = choice("effect", text(&own.effect), &EFFECTS)?;
    Ok(Some(toleration))
}
