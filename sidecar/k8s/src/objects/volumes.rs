//! Where a claim's volume lets a pod run, and whether it takes one of the node's attachments.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::api::core::v1::{self, PersistentVolume, PersistentVolumeClaimSpec};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::ResourceExt;
use spotwright_core::cluster::{Storage, VolumeClaim};
use spotwright_core::{NodeSelector, Operator, Requirement, label};

use super::identity::Key;
use super::selector::{node_labels, node_terms, standard_label};
use super::value::{given, text};
use crate::error::Error;
use crate::quantity::parse_bytes;

const CLAIM: &str = "PersistentVolumeClaim";
/// Drivers and provisioners of the clouds' block storage, of which a node can attach only so much.
const BLOCK_DRIVERS: [&str; 7] = [
    "disk.csi.azure.com",
    "ebs.csi.aws.com",
    "ebs.csi.eks.amazonaws.com",
    "kubernetes.io/aws-ebs",
    "kubernetes.io/azure-disk",
    "kubernetes.io/gce-pd",
    "pd.csi.storage.gke.io",
];

pub(crate) fn is_block_driver(name: &str) -> bool {
    BLOCK_DRIVERS.contains(&name)
}

/// Whether a pod names block storage directly, as it did before CSI.
pub(crate) fn is_inline_block(volume: &v1::Volume) -> bool {
    volume.aws_elastic_block_store.is_some()
        || volume.azure_disk.is_some()
        || volume.gce_persistent_disk.is_some()
}

pub fn volume(object: &PersistentVolume) -> Result<Storage, Error> {
    let spec = object.spec.clone().unwrap_or_default();
    let required = spec.node_affinity.and_then(|affinity| affinity.required);
    let mut terms = node_terms(&required.unwrap_or_default())?;
    // Volumes from before CSI carry their zones in a label, joined by two underscores.
    if let (Some(zones), []) = (node_labels(&object.metadata).get(label::ZONE), &*terms) {
        terms.push(vec![Requirement::new(label::ZONE, Operator::In, zones.split("__"))]);
    }
    let attaches = spec.csi.is_some_and(|csi| is_block_driver(&csi.driver))
        || spec.aws_elastic_block_store.is_some()
        || spec.azure_disk.is_some()
        || spec.gce_persistent_disk.is_some();
    Ok(Storage { terms, attaches, waits_for_pod: false })
}

pub fn storage_class(object: &StorageClass) -> Storage {
    let term = |term: &v1::TopologySelectorTerm| {
        let rules = term.match_label_expressions.iter().flatten();
        rules.map(|r| Requirement::new(standard_label(&r.key), Operator::In, &r.values)).collect()
    };
    Storage {
        terms: object.allowed_topologies.iter().flatten().map(term).collect(),
        attaches: is_block_driver(&object.provisioner),
        waits_for_pod: text(&object.volume_binding_mode) == "WaitForFirstConsumer",
    }
}

pub fn volume_claim(object: &v1::PersistentVolumeClaim) -> VolumeClaim {
    let Claim { volume, class, .. } = object.spec.as_ref().map(Claim::of).unwrap_or_default();
    VolumeClaim { volume, class }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum VolumeObject {
    Claim(Claim),
    Volume { storage: Storage, claim: Option<Key> },
    Class { storage: Storage, is_default: bool },
}

/// A claim or a claim template.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Claim {
    volume: Option<String>,
    class: Option<String>,
    /// True when only one node at a time can mount it.
    single_node: bool,
    /// True when many nodes can, which block storage seldom allows.
    many_nodes: bool,
    /// What it requests, for quotas.
    pub bytes: u64,
}

impl Claim {
    pub fn of(spec: &PersistentVolumeClaimSpec) -> Self {
        let modes = spec.access_modes.as_deref().unwrap_or_default();
        let size = spec.resources.as_ref().and_then(|own| own.requests.as_ref()?.get("storage"));
        let single_node = modes.iter().all(|mode| mode.starts_with("ReadWriteOnce"));
        Self {
            volume: given(&spec.volume_name),
            class: given(&spec.storage_class_name),
            single_node: single_node && !modes.is_empty(),
            many_nodes: !single_node,
            bytes: size.and_then(|size| parse_bytes(&size.0).ok()).unwrap_or_default().0,
        }
    }
}

impl VolumeObject {
    pub fn of_volume(object: &PersistentVolume) -> Result<Self, Error> {
        // A released volume still names its old claim, but a new claim of that name gets another.
        let is_released = object.status.as_ref().is_some_and(|own| text(&own.phase) == "Released");
        let reference = object.spec.as_ref().and_then(|spec| spec.claim_ref.as_ref());
        let claim = reference.filter(|_| !is_released).and_then(|to| {
            Some(Key::new(to.namespace.as_deref().unwrap_or("default"), CLAIM, to.name.as_ref()?))
        });
        Ok(Self::Volume { storage: volume(object)?, claim })
    }

    pub fn of_class(object: &StorageClass) -> Self {
        let mark = object.annotations().get("storageclass.kubernetes.io/is-default-class");
        Self::Class {
            storage: storage_class(object),
            is_default: mark.is_some_and(|m| m == "true"),
        }
    }
}

/// An object without which a volume's zone is unknown.
pub(crate) struct Missing {
    pub is_claim: bool,
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_claim { CLAIM } else { "bound PersistentVolume" };
        write!(f, "a {kind} is not in the input, so the volume's zone is not planned for")
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Volumes {
    claims: BTreeMap<Key, Claim>,
    volumes: BTreeMap<String, Storage>,
    classes: BTreeMap<String, Storage>,
    default_class: Option<String>,
    /// Volumes by the claim that they name.
    reserved: BTreeMap<Key, String>,
}

impl Volumes {
    pub fn insert(&mut self, key: Key, object: VolumeObject) {
        match object {
            VolumeObject::Claim(claim) => drop(self.claims.insert(key, claim)),
            VolumeObject::Class { storage, is_default } => {
                if is_default {
                    self.default_class = Some(key.name.clone());
                }
                self.classes.insert(key.name, storage);
            }
            VolumeObject::Volume { storage, claim } => {
                self.reserved.extend(claim.map(|claim| (claim, key.name.clone())));
                self.volumes.insert(key.name, storage);
            }
        }
    }

    /// The nodes that can mount `claim`, if not all can. Messages call it by the pod's name for the volume.
    pub fn nodes_for(
        &self,
        namespace: &str,
        claim: &str,
        volume: &str,
    ) -> Result<Option<NodeSelector>, Missing> {
        let key = Key::new(namespace, CLAIM, claim);
        let claim = self.claims.get(&key);
        let storage =
            match (claim.and_then(|c| c.volume.as_ref()).or(self.reserved.get(&key)), claim) {
                (Some(bound), _) => {
                    Some(self.volumes.get(bound).ok_or(Missing { is_claim: false })?)
                }
                (None, Some(claim)) => self.class_of(claim),
                (None, None) => return Err(Missing { is_claim: true }),
            };
        Ok(storage.and_then(|storage| storage.selector(volume)))
    }

    /// The nodes on which a volume can be made for a new claim, if not on all.
    pub fn nodes_for_new(&self, claim: &Claim, volume: &str) -> Option<NodeSelector> {
        self.class_of(claim)?.selector(volume)
    }

    fn class_of(&self, claim: &Claim) -> Option<&Storage> {
        self.classes.get(claim.class.as_ref().or(self.default_class.as_ref())?)
    }

    /// Whether the claim of this name takes an attachment. `None` if nothing in the input tells.
    pub fn attaches(&self, namespace: &str, claim: &str) -> Option<bool> {
        let key = Key::new(namespace, CLAIM, claim);
        let claim = self.claims.get(&key);
        let bound = claim.and_then(|claim| claim.volume.as_ref()).or(self.reserved.get(&key));
        let volume = bound.and_then(|name| self.volumes.get(name));
        volume.map(|volume| volume.attaches).or(claim.map(|claim| self.attaches_new(claim)))
    }

    /// Whether a new claim will. Where its class is unknown, its access modes decide.
    pub fn attaches_new(&self, claim: &Claim) -> bool {
        self.class_of(claim).map_or(!claim.many_nodes, |class| class.attaches)
    }

    pub fn is_single_node(&self, namespace: &str, claim: &str) -> bool {
        self.claims.get(&Key::new(namespace, CLAIM, claim)).is_some_and(|claim| claim.single_node)
    }

    /// The numbers that follow `prefix` in the names of claims.
    pub fn ordinals(&self, namespace: &str, prefix: &str) -> Vec<u32> {
        let first = Key::new(namespace, CLAIM, prefix);
        let shares_prefix = |key: &&Key| key.namespace == namespace && key.name.starts_with(prefix);
        let claims = self.claims.range(&first..).map(|(key, _)| key).take_while(shares_prefix);
        let reserved = self.reserved.range(&first..).map(|(key, _)| key).take_while(shares_prefix);
        claims
            .chain(reserved)
            .filter_map(|key| key.name.strip_prefix(prefix)?.parse().ok())
            .collect()
    }
}
