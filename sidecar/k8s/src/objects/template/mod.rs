//! A pod or a pod template, as far as it can be read without any other object.

mod admission;
mod requests;
mod sizes;
mod topology;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{self, PodSpec, PodStatus};
use kube::core::ObjectMeta;
use spotwright_core::{HostPort, NodeSelector, Operator, Pod, PreferredNodes, Requirement, label};

use self::requests::Requests;
pub use self::sizes::container_sizes;
use self::topology::Topology;
use super::annotations::{AnnotationError, parse_annotations};
use super::selector;
use super::value::{choice, count_within, given, text};
use super::volumes::{Claim, is_inline_block};
use crate::error::Error;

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

/// A pod before [`PodTemplate::admit`] brings in the objects that it refers to.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct PodTemplate {
    /// All that is final already.
    pub pod: Pod,
    /// True for a pod that an API server has accepted, and so has given its defaults and overhead.
    pub admitted: bool,
    /// The name of each volume's claim, by the volume's name.
    pub claims: BTreeMap<String, String>,
    /// Claims that are made anew for each pod, by the volume's name.
    pub new_claims: Vec<(String, Claim)>,
    /// Annotations that are mistyped, and were left out of `pod`.
    pub mistyped: Vec<AnnotationError>,
    /// What the plan cannot honour, each a clause that reads on from the workload's id and a colon.
    pub caveats: Vec<String>,
    pub requests: Requests,
    /// Block volumes that the pod names directly.
    inline_volumes: usize,
    /// `None` on the host's network, where a pod gets no security groups of its own.
    service_account: Option<String>,
    pub topology: Topology,
    runtime_class: Option<String>,
    pub priority_class: Option<String>,
    /// Whether it has `activeDeadlineSeconds`.
    pub has_deadline: bool,
    priority: Option<i32>,
}

impl PodTemplate {
    /// Of a pod that an API server has accepted.
    pub fn of_pod(pod: &v1::Pod) -> Result<Self, Error> {
        let namespace = pod.metadata.namespace.as_deref().unwrap_or("default");
        let template =
            Self::read(&pod.metadata, pod.spec.as_ref(), pod.status.as_ref(), namespace)?;
        Ok(Self { admitted: true, ..template })
    }

    pub fn of(template: &v1::PodTemplateSpec, namespace: &str) -> Result<Self, Error> {
        let metadata = template.metadata.clone().unwrap_or_default();
        Self::read(&metadata, template.spec.as_ref(), None, namespace)
    }

    fn read(
        metadata: &ObjectMeta,
        spec: Option<&PodSpec>,
        status: Option<&PodStatus>,
        namespace: &str,
    ) -> Result<Self, Error> {
        let spec = spec.filter(|spec| !spec.containers.is_empty()).ok_or_else(|| {
            let problem = "the pod has no containers; check the indentation, and apply patches first, as with `kustomize build`";
            Error::new(problem).at_field("spec")
        })?;
        let (mut pod, mut caveats) = (Pod::default(), unplanned_rules(spec));
        pod.namespace = namespace.into();
        pod.labels = metadata.labels.clone().unwrap_or_default();
        pod.host_ports = host_ports(spec)?;
        read_node_rules(spec, &mut pod)?;
        for toleration in spec.tolerations.iter().flatten() {
            match selector::toleration(toleration)? {
                Some(toleration) => pod.tolerations.push(toleration),
                None => caveats.push("a toleration with Gt or Lt is planned as absent".into()),
            }
        }
        let mistyped;
        (pod.hardware, mistyped) = parse_annotations(metadata.annotations.iter().flatten());

        let volumes = spec.volumes.iter().flatten();
        let claims = volumes.clone().filter_map(|volume| {
            let claim = &volume.persistent_volume_claim.as_ref()?.claim_name;
            let name = if volume.name.is_empty() { claim } else { &volume.name };
            (!claim.is_empty()).then(|| (name.clone(), claim.clone()))
        });
        let new_claims = volumes.clone().filter_map(|volume| {
            let template = volume.ephemeral.as_ref()?.volume_claim_template.as_ref()?;
            Some((volume.name.clone(), Claim::of(&template.spec)))
        });
        let account = given(&spec.service_account_name).unwrap_or_else(|| "default".into());
        Ok(Self {
            pod,
            admitted: false,
            claims: claims.collect(),
            new_claims: new_claims.collect(),
            mistyped,
            inline_volumes: volumes.filter(|volume| is_inline_block(volume)).count(),
            service_account: (spec.host_network != Some(true)).then_some(account),
            requests: Requests::read(spec, status, &mut caveats)?,
            topology: Topology::read(spec)?,
            runtime_class: given(&spec.runtime_class_name),
            priority_class: given(&spec.priority_class_name),
            has_deadline: spec.active_deadline_seconds.is_some(),
            priority: spec.priority,
            caveats,
        })
    }
}

fn read_node_rules(spec: &PodSpec, pod: &mut Pod) -> Result<(), Error> {
    let mut by_label = selector::node_selector(&spec.node_selector);
    if spec.os.as_ref().is_some_and(|os| os.name == "windows") {
        by_label.push(Requirement::new(label::OS, Operator::In, ["windows"]));
    }
    if !by_label.is_empty() {
        pod.node_selectors.push(NodeSelector::new("nodeSelector", vec![by_label]));
    }
    let affinity = spec.affinity.as_ref().and_then(|all| all.node_affinity.as_ref());
    let Some(affinity) = affinity else { return Ok(()) };
    if let Some(required) = &affinity.required_during_scheduling_ignored_during_execution {
        let terms = selector::node_terms(required)?;
        pod.node_selectors.push(NodeSelector::new("node affinity", terms));
    }
    for term in affinity.preferred_during_scheduling_ignored_during_execution.iter().flatten() {
        let mut preferred = PreferredNodes::default();
        preferred.weight = term.weight.max(1);
        preferred.requirements = selector::node_term(&term.preference)?;
        if !preferred.requirements.is_empty() {
            pod.preferred_nodes.push(preferred);
        }
    }
    Ok(())
}

/// The ports of containers and native sidecars. On the host's network every container port is one.
fn host_ports(spec: &PodSpec) -> Result<Vec<HostPort>, Error> {
    let mut containers = Vec::from_iter(&spec.containers);
    for container in spec.init_containers.iter().flatten() {
        containers.extend(requests::is_sidecar(container)?.then_some(container));
    }
    let number = |field, port| {
        count_within(field, port, 0, u16::MAX.into()).map(|port| port.filter(|port| *port > 0))
    };
    let mut ports = BTreeSet::new();
    for entry in containers.into_iter().flat_map(|container| container.ports.iter().flatten()) {
        let host_port = number("hostPort", entry.host_port)?;
        let number = match host_port {
            Some(number) => number,
            None if spec.host_network != Some(true) => continue,
            None => number("containerPort", Some(entry.container_port))?.ok_or_else(|| {
                Error::new("on the host's network each containerPort must be a number")
                    .at_field("ports")
            })?,
        };
        let protocols = ["TCP", "UDP", "SCTP"].map(|name| (name, name));
        let mut port = HostPort::default();
        port.port = number as u16;
        port.protocol =
            choice("protocol", text(&entry.protocol), &protocols)?.unwrap_or("TCP").into();
        port.ip = given(&entry.host_ip).filter(|ip| ip != "0.0.0.0");
        ports.insert(port);
    }
    Ok(ports.into_iter().collect())
}

fn unplanned_rules(spec: &PodSpec) -> Vec<String> {
    let mut caveats = Vec::new();
    if spec.resource_claims.as_ref().is_some_and(|claims| !claims.is_empty()) {
        caveats
            .push("resourceClaims are not planned for, so the nodes may lack the devices".into());
    }
    if let Some(name) = given(&spec.scheduler_name).filter(|name| name != "default-scheduler") {
        caveats.push(format!("planned by kube-scheduler's rules, though schedulerName is {name}"));
    }
    if spec.scheduling_gates.as_ref().is_some_and(|gates| !gates.is_empty()) {
        caveats.push("planned as if the scheduling gates were lifted".into());
    }
    caveats
}
