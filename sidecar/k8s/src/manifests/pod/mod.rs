//! A pod or a pod template, as far as it can be read without any other object.

mod admission;
mod requests;
mod sizes;
mod topology;

use std::collections::{BTreeMap, BTreeSet};

use spotwright_core::cluster::ContainerSizes;
use spotwright_optimizer::{
    HostPort, NodeSelector, Operator, Pod, PreferredNodes, Requirement, label,
};

pub(crate) use self::requests::Requests;
pub use self::sizes::container_sizes;
pub(crate) use self::sizes::read_sizes;
use self::topology::Topology;
use crate::manifests::annotations::{AnnotationError, is_ours, parse_annotations};
use crate::manifests::document::Field;
use crate::manifests::error::{Error, Place};
use crate::manifests::selector;
use crate::manifests::volumes::{BLOCK_SOURCES, Claim};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// Fields of a pod's spec that change a plan, and so must not be mistyped or misplaced.
pub(crate) const SCHEDULING_FIELDS: [&str; 10] = [
    "affinity",
    "containers",
    "hostNetwork",
    "initContainers",
    "nodeSelector",
    "priorityClassName",
    "resources",
    "runtimeClassName",
    "tolerations",
    "topologySpreadConstraints",
];

/// A pod before [`Draft::admit`] brings in the objects that it refers to.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Draft {
    /// All that is final already.
    pub pod: Pod,
    /// True for a pod that an API server has accepted, and so has given its defaults and overhead.
    pub admitted: bool,
    /// The name of each volume's claim, by the volume's name.
    pub claims: BTreeMap<String, String>,
    /// Claims that are made anew for each pod, by the volume's name.
    pub new_claims: Vec<(String, Claim)>,
    pub sizes: ContainerSizes,
    /// What the plan cannot honour, each a clause that reads on from the workload's id and a colon.
    pub caveats: Vec<String>,
    pub requests: Requests,
    /// Block volumes that the pod names directly.
    inline_volumes: usize,
    /// `None` on the host's network, where a pod gets no security groups of its own.
    service_account: Option<String>,
    topology: Topology,
    runtime_class: Option<String>,
    pub priority_class: Option<String>,
    /// Whether it has `activeDeadlineSeconds`.
    pub has_deadline: bool,
    priority: Option<i32>,
}

/// A mistyped annotation and where it stands.
pub(crate) struct Mistyped {
    pub annotation: AnnotationError,
    pub place: Place,
}

impl Draft {
    /// Reads the `metadata` and `spec` of a pod or a template. Mistyped annotations are left out and returned.
    pub fn read(template: Field, namespace: &str) -> Result<(Self, Vec<Mistyped>), Error> {
        let metadata = template.get("metadata")?.without_slips(&["labels", "annotations"])?;
        let spec = template.get("spec")?.without_slips(&SCHEDULING_FIELDS)?;
        let affinity =
            spec.get("affinity")?.only(&["nodeAffinity", "podAffinity", "podAntiAffinity"])?;
        let mut caveats = unplanned_rules(spec)?;

        let mut pod = Pod::default();
        pod.namespace = namespace.into();
        pod.labels = metadata.get("labels")?.labels()?;
        pod.host_ports = host_ports(spec)?;
        read_node_rules(spec, affinity, &mut pod)?;
        for toleration in spec.get("tolerations")?.each(selector::toleration)? {
            match toleration {
                Some(toleration) => pod.tolerations.push(toleration),
                None => caveats.push("a toleration with Gt or Lt is planned as absent".into()),
            }
        }
        let mistyped = read_annotations(metadata.get("annotations")?, &mut pod)?;

        let (mut new_claims, mut inline_volumes) = (Vec::new(), 0);
        for volume in spec.get("volumes")?.items()? {
            if let Some(claim) = volume.at("ephemeral.volumeClaimTemplate.spec")?.present() {
                new_claims.push((volume.get("name")?.required_text()?.into(), Claim::read(claim)?));
            }
            let is_block = |source: &&str| volume.get(source).is_ok_and(Field::exists);
            inline_volumes += BLOCK_SOURCES.into_iter().filter(is_block).count();
        }
        let account = spec.get("serviceAccountName")?.text()?.unwrap_or("default");
        let draft = Self {
            pod,
            admitted: false,
            claims: claims(spec)?,
            new_claims,
            inline_volumes,
            service_account: (!spec.get("hostNetwork")?.flag()?).then(|| account.into()),
            requests: Requests::read(spec, template.get("status")?, &mut caveats)?,
            sizes: crate::manifests::pod::read_sizes(template)?,
            topology: Topology::read(spec, affinity)?,
            runtime_class: spec.get("runtimeClassName")?.string()?,
            priority_class: spec.get("priorityClassName")?.string()?,
            has_deadline: spec.get("activeDeadlineSeconds")?.exists(),
            priority: spec.get("priority")?.int32()?,
            caveats,
        };
        Ok((draft, mistyped))
    }

    /// Adds the keys of the pod labels that its rules look at.
    pub fn watched_labels(&self, keys: &mut BTreeSet<String>) {
        self.topology.watched_labels(keys);
    }
}

fn read_annotations(all: Field, pod: &mut Pod) -> Result<Vec<Mistyped>, Error> {
    let ours: Vec<_> = all.entries()?.filter(|entry| is_ours(entry.name())).collect();
    let (hardware, errors) =
        parse_annotations(ours.iter().map(|e| (e.name(), e.scalar().unwrap_or(""))));
    pod.hardware = hardware;
    // Both lists are in the order of the text.
    let mut entries = ours.into_iter();
    let place = |annotation: AnnotationError| {
        let place = entries.find(|entry| entry.name() == annotation.key).unwrap_or(all).place();
        Mistyped { annotation, place }
    };
    Ok(errors.into_iter().map(place).collect())
}

fn read_node_rules(spec: Field, affinity: Field, pod: &mut Pod) -> Result<(), Error> {
    let mut by_label = selector::node_selector(spec.get("nodeSelector")?)?;
    if spec.at("os.name")?.text()? == Some("windows") {
        by_label.push(Requirement::new(label::OS, Operator::In, ["windows"]));
    }
    if !by_label.is_empty() {
        pod.node_selectors.push(NodeSelector::new("nodeSelector", vec![by_label]));
    }
    let node_affinity = affinity.get("nodeAffinity")?.only(&[REQUIRED, PREFERRED])?;
    if let Some(required) = node_affinity.get(REQUIRED)?.present() {
        pod.node_selectors
            .push(NodeSelector::new("node affinity", selector::node_terms(required)?));
    }
    for entry in node_affinity.get(PREFERRED)?.items()? {
        let mut preferred = PreferredNodes::default();
        preferred.weight =
            entry.only(&["weight", "preference"])?.get("weight")?.int32()?.unwrap_or(1);
        preferred.requirements = selector::node_term(entry.get("preference")?)?;
        if !preferred.requirements.is_empty() {
            pod.preferred_nodes.push(preferred);
        }
    }
    Ok(())
}

/// The ports of containers and native sidecars. On the host's network every container port is one.
fn host_ports(spec: Field) -> Result<Vec<HostPort>, Error> {
    let host_network = spec.get("hostNetwork")?.flag()?;
    let mut containers: Vec<_> = spec.get("containers")?.items()?.collect();
    for container in spec.get("initContainers")?.items()? {
        if requests::is_sidecar(container)? {
            containers.push(container);
        }
    }
    let mut ports = BTreeSet::new();
    for container in containers {
        for entry in container.get("ports")?.items()? {
            let number = |key| Ok(entry.get(key)?.integer(0, u16::MAX.into())?.filter(|n| *n > 0));
            let own: Option<u16> = if host_network { number("containerPort")? } else { None };
            let Some(number) = number("hostPort")?.or(own) else { continue };
            let protocols = ["TCP", "UDP", "SCTP"].map(|name| (name, name));
            let mut port = HostPort::default();
            port.port = number;
            port.protocol = entry.get("protocol")?.choice(&protocols)?.unwrap_or("TCP").into();
            port.ip = entry.get("hostIP")?.string()?.filter(|ip| ip != "0.0.0.0");
            ports.insert(port);
        }
    }
    Ok(ports.into_iter().collect())
}

fn claims(spec: Field) -> Result<BTreeMap<String, String>, Error> {
    let mut claims = BTreeMap::new();
    for volume in spec.get("volumes")?.items()? {
        if let Some(claim) = volume.at("persistentVolumeClaim.claimName")?.string()? {
            claims.insert(volume.get("name")?.string()?.unwrap_or_else(|| claim.clone()), claim);
        }
    }
    Ok(claims)
}

fn unplanned_rules(spec: Field) -> Result<Vec<String>, Error> {
    let mut caveats = Vec::new();
    if spec.get("resourceClaims")?.items()?.next().is_some() {
        caveats
            .push("resourceClaims are not planned for, so the nodes may lack the devices".into());
    }
    if let Some(name) =
        spec.get("schedulerName")?.text()?.filter(|name| *name != "default-scheduler")
    {
        caveats.push(format!("planned by kube-scheduler's rules, though schedulerName is {name}"));
    }
    if spec.get("schedulingGates")?.items()?.next().is_some() {
        caveats.push("planned as if the scheduling gates were lifted".into());
    }
    if spec.get("workloadRef")?.exists() || spec.get("schedulingGroup")?.exists() {
        caveats.push(
            "gang scheduling is not planned for, so only part of a group may get a place".into(),
        );
    }
    Ok(caveats)
}
