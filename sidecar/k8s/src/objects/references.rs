//! The objects that pods refer to.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::LimitRangeSpec;
use k8s_openapi::api::node::v1 as node;
use spotwright_core::{Labels, Operator, Pod, Requirement, Toleration};

use super::identity::Key;
use super::resource_list::ResourceList;
use super::security_groups::SecurityGroupPolicy;
use super::selector;
use super::volumes::{VolumeObject, Volumes};
use crate::error::{Error, some_of};

/// The label that the API server gives every namespace.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// Namespaces, volumes and classes, in which a pod's names are looked up.
///
/// A live pod needs only Namespaces, since admission has applied the rest.
#[derive(Debug, Clone, Default)]
pub struct References {
    /// `None` for a namespace that is known only because pods are in it.
    namespaces: BTreeMap<String, Option<Labels>>,
    default_requests: BTreeMap<String, ResourceList>,
    runtime_classes: BTreeMap<String, RuntimeClass>,
    priorities: BTreeMap<String, i32>,
    default_priority: Option<i32>,
    /// By namespace.
    security_groups: BTreeMap<String, Vec<SecurityGroupPolicy>>,
    /// Each ServiceAccount's labels.
    pub(crate) service_accounts: BTreeMap<Key, Labels>,
    pub(crate) volumes: Volumes,
    /// Each node's host name label, by the node's name.
    pub(crate) host_names: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RuntimeClass {
    pub overhead: ResourceList,
    pub nodes: Vec<Requirement>,
    pub tolerations: Vec<Toleration>,
}

/// What one object adds to a [`References`].
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Referenced {
    Namespace(Labels),
    LimitRange(ResourceList),
    RuntimeClass(RuntimeClass),
    PriorityClass { value: i32, is_default: bool },
    SecurityGroupPolicy(SecurityGroupPolicy),
    Volume(VolumeObject),
}

impl Referenced {
    pub fn runtime_class(object: &node::RuntimeClass) -> Result<Self, Error> {
        let (overhead, scheduling) = (object.overhead.clone(), object.scheduling.clone());
        let node::Scheduling { node_selector, tolerations } = scheduling.unwrap_or_default();
        let tolerations = tolerations.iter().flatten().map(selector::toleration);
        Ok(Self::RuntimeClass(RuntimeClass {
            overhead: ResourceList::read_requested(&overhead.and_then(|own| own.pod_fixed))?,
            nodes: selector::node_selector(&node_selector),
            tolerations: tolerations.filter_map(Result::transpose).collect::<Result<_, _>>()?,
        }))
    }

    /// A container's default request. The API server falls back on the default limit, the maximum and the minimum.
    pub fn limit_range(spec: &LimitRangeSpec) -> Result<Self, Error> {
        let mut defaults = ResourceList::default();
        for limit in spec.limits.iter().filter(|own| own.type_.eq_ignore_ascii_case("Container")) {
            for list in [&limit.default_request, &limit.default, &limit.max, &limit.min] {
                defaults = defaults.or(&ResourceList::read_requested(list)?);
            }
        }
        Ok(Self::LimitRange(defaults))
    }
}

impl References {
    /// Of a cluster with these namespaces, each with its labels.
    pub fn of_namespaces(all: impl Iterator<Item = (String, Labels)>) -> Self {
        let namespaces = all.map(|(name, labels)| (name, Some(labels))).collect();
        Self { namespaces, ..Self::default() }
    }

    pub(crate) fn insert(&mut self, key: Key, object: Referenced) {
        match object {
            Referenced::Namespace(labels) => drop(self.namespaces.insert(key.name, Some(labels))),
            // Which of several LimitRanges applies is not defined, so plan for the largest.
            Referenced::LimitRange(defaults) => {
                let known = self.default_requests.entry(key.namespace).or_default();
                *known = defaults.max(known);
            }
            Referenced::RuntimeClass(class) => drop(self.runtime_classes.insert(key.name, class)),
            Referenced::PriorityClass { value, is_default } => {
                self.priorities.insert(key.name, value);
                if is_default {
                    self.default_priority =
                        Some(self.default_priority.map_or(value, |p| p.min(value)));
                }
            }
            Referenced::SecurityGroupPolicy(policy) => {
                self.security_groups.entry(key.namespace).or_default().push(policy);
            }
            Referenced::Volume(object) => self.volumes.insert(key, object),
        }
    }

    pub(crate) fn note_namespace(&mut self, name: &str) {
        self.namespaces.entry(name.into()).or_default();
    }

    pub(crate) fn default_requests(&self, namespace: &str) -> ResourceList {
        self.default_requests.get(namespace).cloned().unwrap_or_default()
    }

    pub(crate) fn has_security_groups(&self, pod: &Pod, account: &str) -> bool {
        self.security_groups.get(&pod.namespace).is_some_and(|policies| {
            let account = Key::new(&pod.namespace, "ServiceAccount", account);
            // Every namespace has the account `default`, which is seldom labelled.
            let unlabelled = (account.name == "default").then(Labels::new);
            let labels = self.service_accounts.get(&account).or(unlabelled.as_ref());
            policies.iter().any(|policy| policy.selects(&pod.labels, labels))
        })
    }

    pub(crate) fn runtime_class(&self, name: &str) -> Option<&RuntimeClass> {
        self.runtime_classes.get(name)
    }

    pub(crate) fn priority(&self, class: Option<&str>) -> Option<i32> {
        match class {
            None => self.default_priority,
            Some("system-cluster-critical") => Some(2_000_000_000),
            Some("system-node-critical") => Some(2_000_001_000),
            Some(name) => self.priorities.get(name).copied(),
        }
    }

    /// The namespaces that `wanted` selects. One whose labels are unknown counts if `unknown_matches`.
    pub(crate) fn namespaces(
        &self,
        wanted: &[Requirement],
        own: &str,
        unknown_matches: bool,
        caveats: &mut Vec<String>,
    ) -> BTreeSet<String> {
        let (by_name, by_label): (Vec<_>, Vec<_>) =
            wanted.iter().partition(|r| r.key == NAMESPACE_NAME);
        let listed = by_name.iter().filter(|r| r.operator == Operator::In).flat_map(|r| &r.values);
        let all = self.namespaces.keys().chain(listed).map(String::as_str).chain([own]);
        let (mut selected, mut unknown) = (BTreeSet::new(), BTreeSet::new());
        for name in all.filter(|name| by_name.iter().all(|r| r.allows(Some(name)))) {
            let matches = match self.namespaces.get(name) {
                Some(Some(labels)) => by_label.iter().all(|r| r.matches(labels)),
                _ if by_label.is_empty() => true,
                _ => {
                    unknown.insert(name);
                    unknown_matches
                }
            };
            if matches {
                selected.insert(name.into());
            }
        }
        if !unknown.is_empty() {
            caveats.push(format!(
                "a namespaceSelector is taken {} {}, since no Namespace object gives the labels",
                if unknown_matches { "to match" } else { "not to match" },
                some_of(unknown.iter())
            ));
        }
        selected
    }
}
