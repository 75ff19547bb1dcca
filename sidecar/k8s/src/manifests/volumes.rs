//! Where a claim's volume lets a pod run, and whether it takes one of the node's attachments.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;
use spotwright_core::cluster::Storage;
use spotwright_optimizer::{NodeSelector, Operator, Requirement, label};

use crate::manifests::document::Field;
use crate::manifests::error::Error;
use crate::manifests::object::{Key, Object};
use crate::manifests::quantity::parse_bytes;
use crate::manifests::selector::{node_labels, node_terms, standard_label};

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
/// The same storage, as volume sources from before CSI.
pub(crate) const BLOCK_SOURCES: [&str; 3] =
    ["awsElasticBlockStore", "azureDisk", "gcePersistentDisk"];

pub(crate) fn is_block_driver(name: &str) -> bool {
    BLOCK_DRIVERS.contains(&name)
}

/// Converts a PersistentVolume or a StorageClass.
pub fn storage(object: &Value) -> Result<Storage, Error> {
    Object::with_json(object, "PersistentVolume", read_storage)
}

fn read_storage(object: Object) -> Result<Storage, Error> {
    let terms = match object.kind {
        "StorageClass" => object.at("allowedTopologies")?.each(topology_term)?,
        _ => volume_terms(object)?,
    };
    let waits_for_pod = object.at("volumeBindingMode")?.scalar() == Some("WaitForFirstConsumer");
    Ok(Storage { terms, attaches: is_block_storage(object)?, waits_for_pod })
}

fn is_block_storage(object: Object) -> Result<bool, Error> {
    let driver = object.at("spec.csi.driver")?.text()?.or(object.at("provisioner")?.text()?);
    let spec = object.at("spec")?;
    Ok(driver.is_some_and(is_block_driver)
        || BLOCK_SOURCES.iter().any(|source| spec.get(source).is_ok_and(Field::exists)))
}

/// Alternatives of which a node must meet one. With none, any node will do.
type Terms = Vec<Vec<Requirement>>;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum VolumeObject {
    Claim(Claim),
    Volume { storage: Storage, claim: Option<Key> },
    Class { storage: Storage, is_default: bool },
}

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
    /// Reads the `spec` of a claim or of a claim template.
    pub fn read(spec: Field) -> Result<Self, Error> {
        let modes = spec.get("accessModes")?.strings()?;
        let size = spec.at("resources.requests.storage")?.scalar();
        let single_node = modes.iter().all(|mode| mode.starts_with("ReadWriteOnce"));
        Ok(Self {
            volume: spec.get("volumeName")?.string()?,
            class: spec.get("storageClassName")?.string()?,
            single_node: single_node && !modes.is_empty(),
            many_nodes: !single_node,
            bytes: size.and_then(|size| parse_bytes(size).ok()).unwrap_or_default().0,
        })
    }
}

impl VolumeObject {
    pub fn read(object: Object) -> Result<Option<(Key, Self)>, Error> {
        Ok(Some(match object.kind {
            CLAIM => (object.key()?, Self::Claim(Claim::read(object.at("spec")?)?)),
            "PersistentVolume" => {
                let reference = object.at("spec.claimRef")?;
                // A released volume still names its old claim, but a new claim of that name gets another.
                let released = object.at("status.phase")?.text()? == Some("Released");
                let namespace = reference.get("namespace")?.text()?.unwrap_or("default");
                let name = reference.get("name")?.text()?.filter(|_| !released);
                let claim = name.map(|name| Key::new(namespace, CLAIM, name));
                let storage = read_storage(object)?;
                (object.cluster_key()?, Self::Volume { storage, claim })
            }
            "StorageClass" => {
                let storage = read_storage(object)?;
                let mark = object
                    .at("metadata.annotations")?
                    .get("storageclass.kubernetes.io/is-default-class")?;
                (
                    object.cluster_key()?,
                    Self::Class { storage, is_default: mark.scalar() == Some("true") },
                )
            }
            _ => return Ok(None),
        }))
    }
}

fn volume_terms(volume: Object) -> Result<Terms, Error> {
    let terms = node_terms(volume.at("spec.nodeAffinity.required")?)?;
    // Volumes from before CSI carry their zones in a label, joined by two underscores.
    Ok(match node_labels(volume.at("metadata.labels")?)?.get(label::ZONE) {
        Some(zones) if terms.is_empty() => {
            vec![vec![Requirement::new(label::ZONE, Operator::In, zones.split("__"))]]
        }
        _ => terms,
    })
}

fn topology_term(term: Field) -> Result<Vec<Requirement>, Error> {
    term.get("matchLabelExpressions")?.each(|entry| {
        let key = standard_label(entry.get("key")?.required_text()?);
        Ok(Requirement::new(key, Operator::In, entry.get("values")?.strings()?))
    })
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
