//! Every object that matters, reduced to what a plan needs and filed under its key.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;

use spotwright_core::cluster::ContainerSizes;
use spotwright_optimizer::{Labels, RunningNode};

use super::autoscaler::Autoscaler;
use super::controller::Controller;
use super::quota::Quota;
use super::warnings::Warnings;
use super::{Options, operators};
use crate::manifests::cluster_settings::ClusterSettings;
use crate::manifests::context::{Context, Referent};
use crate::manifests::error::{Error, Place, some_of};
use crate::manifests::live::Standing;
use crate::manifests::node;
use crate::manifests::node_class::Class;
use crate::manifests::node_overlay::Overlay;
use crate::manifests::node_pool::Pool;
use crate::manifests::object::{Key, Object};
use crate::manifests::pod::{Draft, Mistyped};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct PodObject {
    /// Shared with the previous pod when they are alike, as replicas in a listing are.
    pub draft: Arc<Draft>,
    pub standing: Standing,
}

#[derive(Default)]
pub(super) struct Catalog {
    pub pods: Shelf<PodObject>,
    pub controllers: Shelf<Controller>,
    pub autoscalers: Shelf<Autoscaler>,
    pub referents: Shelf<Referent>,
    pub nodes: Shelf<RunningNode>,
    pub pools: Shelf<Pool>,
    pub classes: Shelf<Class>,
    pub overlays: Shelf<Overlay>,
    pub quotas: Shelf<Quota>,
    /// From CSINodes.
    pub volume_slots: Shelf<Option<u32>>,
    pub service_accounts: BTreeMap<Key, Labels>,
    /// The templates of controllers that are read only for their pods' sake.
    pub templates: BTreeMap<Key, ContainerSizes>,
    pub settings: ClusterSettings,
    /// Custom resources whose pods an operator creates.
    pub operated: BTreeSet<Key>,
    pub warnings: Warnings,
    previous_pod: Option<Arc<Draft>>,
}

impl Catalog {
    pub fn add(&mut self, object: Object, options: &Options) -> Result<(), Error> {
        match object.kind {
            "Provisioner" if object.group == Some("karpenter.sh") => {
                self.warnings.add(object.cluster_key()?, "not obeyed; only NodePools are read");
            }
            "ServiceAccount" if matches!(object.group, None | Some("")) => {
                if let Ok(key) = object.key() {
                    let labels = object.at("metadata.labels")?.labels()?;
                    self.service_accounts.entry(key).or_default().extend(labels);
                }
            }
            _ if !object.known => {
                if operators::creates_pods(object) {
                    let name = object.name().unwrap_or("(unnamed)");
                    self.operated.insert(Key::new(object.namespace()?, object.kind, name));
                }
            }
            "Pod" => self.add_pod(object, options)?,
            "Deployment"
            | "ReplicaSet"
            | "ReplicationController"
            | "StatefulSet"
            | "DaemonSet"
            | "Job"
            | "CronJob" => {
                let (controller, mistyped) = Controller::read(object)?;
                let key = object.key()?;
                self.settings.merge(&ClusterSettings::read(object)?);
                self.report(&key, mistyped, options)?;
                let (pod, _) = controller.template.admit(&Context::default());
                let size = [pod.requests.cpu.0, pod.requests.memory.0]
                    .map(|r| r.saturating_mul(controller.count.into()));
                self.controllers.put(object, key, controller, size)?;
            }
            "HorizontalPodAutoscaler" | "ScaledObject" => {
                let autoscaler = Autoscaler::read(object)?;
                let size = [autoscaler.most.into(), autoscaler.least.into()];
                self.autoscalers.put(object, object.key()?, autoscaler, size)?;
            }
            "Node" => self.nodes.put(object, object.cluster_key()?, node::read(object)?, [0; 2])?,
            "NodePool" => {
                self.pools.put(object, object.cluster_key()?, Pool::read(object)?, [0; 2])?
            }
            "EC2NodeClass" | "NodeClass" => {
                self.classes.put(object, object.cluster_key()?, Class::read(object)?, [0; 2])?
            }
            "NodeOverlay" => {
                self.overlays.put(object, object.cluster_key()?, Overlay::read(object)?, [0; 2])?
            }
            "ResourceQuota" => {
                self.quotas.put(object, object.key()?, Quota::read(object)?, [0; 2])?
            }
            "CSINode" => {
                let slots = node::read_volume_slots(object)?;
                self.volume_slots.put(object, object.cluster_key()?, slots, [0; 2])?
            }
            "SpotPolicy" => {
                self.warnings.add(
                    object.root.place().source.escape_debug(),
                    "a SpotPolicy among manifests is not applied; pass it with --policy",
                );
            }
            _ => {
                if let Some((key, referent)) = Referent::read(object)? {
                    self.referents.put(object, key, referent, [0; 2])?;
                }
            }
        }
        Ok(())
    }

    /// Takes what a controller says about other pods and about nodes, and plans none of its own.
    pub fn add_reference(&mut self, object: Object) -> Result<(), Error> {
        self.settings.merge(&ClusterSettings::read(object)?);
        self.templates
            .insert(object.key()?, crate::manifests::pod::read_sizes(object.at("spec.template")?)?);
        Ok(())
    }

    /// Takes from `other` what describes new nodes, in place of its own objects of the same names.
    pub fn adopt_node_pools(&mut self, other: Self) {
        self.pools.adopt(other.pools);
        self.classes.adopt(other.classes);
        self.overlays.adopt(other.overlays);
        self.settings.merge(&other.settings);
    }

    fn add_pod(&mut self, object: Object, options: &Options) -> Result<(), Error> {
        let (key, standing) = (object.key()?, Standing::read(object)?);
        let (mut draft, mistyped) = Draft::read(object.root, &key.namespace)?;
        draft.admitted = object.at("metadata.uid")?.exists() || object.at("status.phase")?.exists();
        self.report(standing.workload(&key), mistyped, options)?;
        let draft = self
            .previous_pod
            .take()
            .filter(|previous| **previous == draft)
            .unwrap_or_else(|| draft.into());
        self.previous_pod = Some(draft.clone());
        self.pods.put(object, key, PodObject { draft, standing }, [0; 2])
    }

    fn report(
        &mut self,
        workload: &Key,
        mistyped: Vec<Mistyped>,
        options: &Options,
    ) -> Result<(), Error> {
        for Mistyped { annotation, place } in mistyped {
            if !options.live {
                return Err(place.error(annotation));
            }
            self.warnings.add(workload, annotation.to_string());
        }
        Ok(())
    }
}

/// Objects of one sort. Of two with one key, the same one is kept whichever came first.
pub(super) struct Shelf<T> {
    named: BTreeMap<Key, Filed<T>>,
    /// Objects with `generateName`: each is a new one, whatever its prefix.
    generated: Vec<(Key, T)>,
}

struct Filed<T> {
    value: T,
    size: [u64; 2],
    /// Where it is defined, the kept definition first.
    places: Vec<Place>,
    conflicting: bool,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self { named: BTreeMap::new(), generated: Vec::new() }
    }
}

impl<T: Debug + PartialEq> Shelf<T> {
    /// Of two different definitions, the one with the larger `size` is kept.
    fn put(&mut self, object: Object, key: Key, value: T, size: [u64; 2]) -> Result<(), Error> {
        if object.has_generated_name()? {
            self.generated.push((key, value));
            return Ok(());
        }
        let place = object.root.place();
        let filed = match self.named.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Filed { value, size, places: vec![place], conflicting: false });
                return Ok(());
            }
        };
        let last = filed.places.len();
        filed.places.push(place);
        if filed.value != value {
            filed.conflicting = true;
            if (size, format!("{value:?}")) > (filed.size, format!("{:?}", filed.value)) {
                (filed.value, filed.size) = (value, size);
                filed.places.swap(0, last);
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.named.is_empty() && self.generated.is_empty()
    }

    fn adopt(&mut self, other: Self) {
        self.named.extend(other.named);
        self.generated.extend(other.generated);
    }

    /// The objects, sorted by key and then by content. Each repeated definition is reported.
    pub fn into_sorted(self, warnings: &mut Warnings) -> Vec<(Key, T)> {
        let mut all = self.generated;
        all.sort_by_cached_key(|entry| format!("{entry:?}"));
        for (key, filed) in self.named {
            match filed.places.as_slice() {
                [kept, others @ ..] if filed.conflicting => warnings.add(
                    &key,
                    format!(
                        "defined in different ways; the one at {kept} is used, not {}",
                        some_of(others.iter())
                    ),
                ),
                [_, _, ..] => warnings.add(&key, "defined more than once, and counted once"),
                _ => {}
            }
            all.push((key, filed.value));
        }
        all.sort_by(|(a, _), (b, _)| a.cmp(b));
        all
    }
}
