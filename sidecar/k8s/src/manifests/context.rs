//! The objects that pods refer to.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use spotwright_optimizer::{Labels, Operator, Pod, Requirement, Toleration};

use crate::manifests::error::{Error, some_of};
use crate::manifests::object::{Key, Object};
use crate::manifests::resource_list::ResourceList;
use crate::manifests::security_groups::SecurityGroupPolicy;
use crate::manifests::selector;
use crate::manifests::volumes::{VolumeObject, Volumes};

/// The label that the API server gives every namespace.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// Namespaces, volumes and classes, against which [`Context::pod`] and [`Context::daemon_set`] convert.
///
/// A live pod needs only Namespaces, PersistentVolumeClaims, PersistentVolumes and StorageClasses:
/// admission has applied the rest.
#[derive(Debug, Clone, Default)]
pub struct Context {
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

/// What one object adds to a [`Context`].
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Referent {
    Namespace(Labels),
    LimitRange(ResourceList),
    RuntimeClass(RuntimeClass),
    PriorityClass { value: i32, is_default: bool },
    SecurityGroupPolicy(SecurityGroupPolicy),
    Volume(VolumeObject),
}

impl Referent {
    /// `None` for a kind that pods do not refer to.
    pub fn read(object: Object) -> Result<Option<(Key, Self)>, Error> {
        let referent = match object.kind {
            _ if !object.known => return Ok(None),
            "Namespace" => Self::Namespace(object.at("metadata.labels")?.labels()?),
            "LimitRange" => {
                return Ok(Some((object.key()?, Self::LimitRange(limit_range(object)?))));
            }
            "SecurityGroupPolicy" => {
                let policy = SecurityGroupPolicy::read(object)?;
                return Ok(Some((object.key()?, Self::SecurityGroupPolicy(policy))));
            }
            "RuntimeClass" => {
                let tolerations =
                    object.at("scheduling.tolerations")?.each(selector::toleration)?;
                Self::RuntimeClass(RuntimeClass {
                    overhead: ResourceList::read_requested(object.at("overhead.podFixed")?)?,
                    nodes: selector::node_selector(object.at("scheduling.nodeSelector")?)?,
                    tolerations: tolerations.into_iter().flatten().collect(),
                })
            }
            "PriorityClass" => Self::PriorityClass {
                value: object.at("value")?.int32()?.unwrap_or(0),
                is_default: object.at("globalDefault")?.flag()?,
            },
            _ => return Ok(VolumeObject::read(object)?.map(|(key, v)| (key, Self::Volume(v)))),
        };
        Ok(Some((object.cluster_key()?, referent)))
    }
}

/// A container's default request. The API server falls back on the default limit, the maximum and the minimum.
fn limit_range(object: Object) -> Result<ResourceList, Error> {
    let mut defaults = ResourceList::default();
    for limit in object.at("spec.limits")?.items()? {
        if limit.get("type")?.text()?.is_some_and(|t| t.eq_ignore_ascii_case("Container")) {
            for key in ["defaultRequest", "default", "max", "min"] {
                defaults = defaults.or(&ResourceList::read_requested(limit.get(key)?)?);
            }
        }
    }
    Ok(defaults)
}

impl Context {
    /// Takes in one object, which must state its `kind`. Kinds that pods do not refer to are passed over.
    pub fn add(&mut self, object: &Value) -> Result<(), Error> {
        if let Some((key, referent)) = Object::with_json(object, "", Referent::read)? {
            self.insert(key, referent);
        }
        Ok(())
    }

    pub(crate) fn insert(&mut self, key: Key, referent: Referent) {
        match referent {
            Referent::Namespace(labels) => drop(self.namespaces.insert(key.name, Some(labels))),
            // Which of several LimitRanges applies is not defined, so plan for the largest.
            Referent::LimitRange(defaults) => {
                let known = self.default_requests.entry(key.namespace).or_default();
                *known = defaults.max(known);
            }
            Referent::RuntimeClass(class) => drop(self.runtime_classes.insert(key.name, class)),
            Referent::PriorityClass { value, is_default } => {
                self.priorities.insert(key.name, value);
                if is_default {
                    self.default_priority =
                        Some(self.default_priority.map_or(value, |p| p.min(value)));
                }
            }
            Referent::SecurityGroupPolicy(policy) => {
                self.security_groups.entry(key.namespace).or_default().push(policy);
            }
            Referent::Volume(object) => self.volumes.insert(key, object),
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
