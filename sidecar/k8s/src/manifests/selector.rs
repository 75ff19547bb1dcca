//! Label selectors, node selector terms, taints and tolerations.

use spotwright_optimizer::{
    Labels, Operator, Pod, Requirement, Taint, TaintEffect, Toleration, label,
};

use crate::manifests::document::Field;
use crate::manifests::error::Error;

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
pub(crate) fn node_labels(labels: Field) -> Result<Labels, Error> {
    let mut labels = labels.labels()?;
    for (alias, standard) in ALIASES {
        if let Some(value) = labels.get(alias).cloned() {
            labels.entry(standard.into()).or_insert(value);
        }
    }
    Ok(labels)
}

/// A `nodeSelector` map as one term.
pub(crate) fn node_selector(selector: Field) -> Result<Vec<Requirement>, Error> {
    let equal =
        |(key, value): (String, _)| Requirement::new(standard_label(&key), Operator::In, [value]);
    Ok(selector.labels()?.into_iter().map(equal).collect())
}

/// The alternatives of a required node affinity.
pub(crate) fn node_terms(required: Field) -> Result<Vec<Vec<Requirement>>, Error> {
    required.only(&["nodeSelectorTerms"])?.get("nodeSelectorTerms")?.each(node_term)
}

pub(crate) fn node_term(term: Field) -> Result<Vec<Requirement>, Error> {
    term.only(&["matchExpressions", "matchFields"])?;
    let entries = term.get("matchExpressions")?.items()?.chain(term.get("matchFields")?.items()?);
    entries.map(|entry| requirement(entry, &OPERATORS[..6]).map(on_standard_label)).collect()
}

pub(crate) fn node_pool_requirement(entry: Field) -> Result<Requirement, Error> {
    let mut requirement = on_standard_label(requirement(entry, &OPERATORS)?);
    requirement.min_values = entry.without_slips(&["minValues"])?.get("minValues")?.count()?;
    Ok(requirement)
}

fn on_standard_label(mut requirement: Requirement) -> Requirement {
    requirement.key = standard_label(&requirement.key).into();
    requirement
}

/// `None` for an absent selector, which selects nothing, unlike an empty one.
pub(crate) fn label_selector(selector: Field) -> Result<Option<Vec<Requirement>>, Error> {
    let Some(selector) = selector.present() else { return Ok(None) };
    let labels =
        selector.only(&["matchLabels", "matchExpressions"])?.get("matchLabels")?.labels()?;
    let mut all = selector.get("matchExpressions")?.each(|e| requirement(e, &OPERATORS[..4]))?;
    all.extend(labels.into_iter().map(|(key, value)| Requirement::new(key, Operator::In, [value])));
    Ok(Some(all))
}

/// One of a ResourceQuota's `scopeSelector.matchExpressions`.
pub(crate) fn scope(entry: Field) -> Result<Requirement, Error> {
    let operator = entry.get("operator")?.choice(&OPERATORS[..4])?.unwrap_or(Operator::Exists);
    let values = entry.get("values")?.strings()?;
    Ok(Requirement::new(entry.get("scopeName")?.required_text()?, operator, values))
}

fn requirement(entry: Field, operators: &[(&str, Operator)]) -> Result<Requirement, Error> {
    let key = entry.get("key")?.required_text()?;
    let operator = entry.get("operator")?;
    let operator = operator.choice(operators)?.ok_or_else(|| operator.refuse("is missing"))?;
    let values = entry.get("values")?.strings()?;
    let need = match (operator, values.as_slice()) {
        (Operator::In | Operator::NotIn, []) => Some("at least one value"),
        (Operator::In | Operator::NotIn, _) | (Operator::Exists | Operator::DoesNotExist, []) => {
            None
        }
        (Operator::Exists | Operator::DoesNotExist, _) => Some("no values"),
        (_, [value]) if value.parse::<i64>().is_ok() => None,
        _ => Some("one whole number as its values"),
    };
    match need {
        Some(need) => Err(entry.error(format!("{key}: the operator {operator:?} takes {need}"))),
        None => Ok(Requirement::new(key, operator, values)),
    }
}

pub(crate) fn taint(entry: Field) -> Result<Taint, Error> {
    let effect = entry.get("effect")?;
    let mut taint = Taint::default();
    taint.key = entry.get("key")?.required_text()?.into();
    taint.value = entry.get("value")?.string()?.unwrap_or_default();
    taint.effect = effect.choice(&EFFECTS)?.ok_or_else(|| effect.refuse("is missing"))?;
    Ok(taint)
}

/// Whether none of `taints` keeps `pod` off a node.
pub(crate) fn tolerates_all(pod: &Pod, taints: &[Taint]) -> bool {
    let mut barriers = taints.iter().filter(|taint| taint.effect != TaintEffect::PreferNoSchedule);
    barriers.all(|taint| pod.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
}

/// `None` for the numeric operators `Gt` and `Lt`, which plans cannot express.
pub(crate) fn toleration(entry: Field) -> Result<Option<Toleration>, Error> {
    entry.without_slips(&["key", "operator", "value", "effect"])?;
    let operators = [("Equal", Some(true)), ("Exists", Some(false)), ("Gt", None), ("Lt", None)];
    let Some(equal) = entry.get("operator")?.choice(&operators)?.unwrap_or(Some(true)) else {
        return Ok(None);
    };
    let mut toleration = Toleration::default();
    toleration.key = entry.get("key")?.string()?;
    toleration.value = equal.then_some(entry.get("value")?.string()?.unwrap_or_default());
    toleration.effect = entry.get("effect")?.choice(&EFFECTS)?;
    Ok(Some(toleration))
}
