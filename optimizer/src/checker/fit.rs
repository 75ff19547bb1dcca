//! Pods fit their nodes: resources, pod slots, volumes and host ports.

use std::collections::{BTreeSet, HashMap};

use super::cluster::{Bought, Node, Origin};
use super::labels::canonical;
use super::{Cluster, Findings, ViolationKind as Kind};
use crate::{Bytes, HostPort, Millicores, Overhead, Resources, label};

pub(super) fn check(cluster: &Cluster, found: &mut Findings) {
    let Cluster { market, request, .. } = cluster;
    let mut observed: HashMap<&str, Bytes> = HashMap::new();
    for (node, running) in cluster.running().filter(|(_, running)| running.allocatable.memory.0 > 0)
    {
        if let Some(instance_type) = node.instance_type {
            let least = observed.entry(&instance_type.name).or_insert(running.allocatable.memory);
            *least = running.allocatable.memory.min(*least);
        }
    }
    for node in cluster.nodes.iter().filter(|node| !node.added.is_empty()) {
        match node.origin {
            Origin::Running(running) => {
                let has = request.allocatable(running, node.instance_type);
                check_resources(node, &has, &[], found);
            }
            Origin::New(bought) => {
                let assumed = &request.assumed_daemon_sets(market, bought.pool);
                let has = allocatable(cluster, node, bought, &observed);
                if bought.group.allocatable != has {
                    let stated = &bought.group.allocatable;
                    let problem = format!("has {has:?}, not {stated:?}");
                    found.add(Kind::Allocatable, node, problem);
                }
                let listed = &bought.group.daemon_sets;
                if listed.len() != node.daemon_sets.len() + assumed.len()
                    || node.daemon_sets.iter().any(|d| !listed.contains(&d.id))
                {
                    let problem = format!("runs other DaemonSets than {listed:?}");
                    found.add(Kind::Allocatable, node, problem);
                }
                check_resources(node, &has, assumed, found);
            }
        }
        check_ports(node, found);
    }
}

fn allocatable(
    cluster: &Cluster,
    node: &Node,
    bought: Bought,
    observed: &HashMap<&str, Bytes>,
) -> Resources {
    let (instance_type, policy) = (bought.instance_type, &cluster.request.policy);
    let mut has = instance_type.allocatable(cluster.request.class_of(bought.pool));
    let of_offering = |key: &str| {
        [label::ZONE, label::CAPACITY_TYPE].contains(&canonical(key))
            || cluster.market.zone_id_label.as_deref() == Some(key)
    };
    has.overlay(policy.overlays.iter().filter(|overlay| {
        overlay.requirements.iter().all(|rule| of_offering(&rule.key) || node.meets(rule))
    }));
    if policy.overhead == Overhead::None {
        (has.cpu, has.memory, has.pods) = (instance_type.cpu, instance_type.memory, None);
    } else if let Some(seen) = observed.get(instance_type.name.as_str()) {
        has.memory = has.memory.min(*seen);
    }
    has
}

fn check_resources(
    node: &Node,
    has: &Resources,
    assumed_daemons: &[(&String, Millicores)],
    found: &mut Findings,
) {
    let planned =
        Vec::from_iter(node.added.iter().map(|a| (a.workload.pod.planned_requests(), a.count)));
    // Sums are 128 bits wide, so that no input can overflow them.
    let mut compare = |name: &str, has: u64, held: u128, request: &dyn Fn(&Resources) -> u64| {
        let times = |amount: u64, count: u64| u128::from(amount) * u128::from(count);
        let added: u128 = planned.iter().map(|(each, n)| times(request(each), *n)).sum();
        // As in kube-scheduler, a resource that is overdrawn already stops only pods that ask for it.
        if added > 0 {
            let residents: u128 =
                node.residents().map(|(pod, n)| times(request(&pod.requests), n)).sum();
            let needed = added + residents + held;
            if needed > has.into() {
                let problem = format!("has {has} of {name}, but its pods need {needed}");
                found.add(Kind::Fit, node, problem);
            }
        }
    };
    let assumed_cpu = assumed_daemons.iter().map(|(_, cpu)| u128::from(cpu.0)).sum();
    compare("cpu", has.cpu.0, assumed_cpu, &|requests| requests.cpu.0);
    compare("memory", has.memory.0, 0, &|requests| requests.memory.0);
    compare("ephemeral-storage", has.ephemeral_storage.0, 0, &|requests| {
        requests.ephemeral_storage.0
    });
    if let Some(slots) = has.pods {
        compare("pods", slots.into(), assumed_daemons.len() as u128, &|_| 1);
    }
    if let Some(slots) = has.volumes {
        compare("volumes", slots.into(), 0, &|requests| requests.volumes.unwrap_or(0).into());
    }
    let extended: BTreeSet<_> = planned.iter().flat_map(|(each, _)| each.extended.keys()).collect();
    for name in extended {
        compare(name, has.extended(name), 0, &|requests| requests.extended(name));
    }
}

fn check_ports(node: &Node, found: &mut Findings) {
    if node.added.iter().all(|added| added.workload.pod.host_ports.is_empty()) {
        return;
    }
    let mut taken: HashMap<u16, Vec<&HostPort>> = HashMap::new();
    for port in node.residents().flat_map(|(pod, _)| &pod.host_ports) {
        taken.entry(port.port).or_default().push(port);
    }
    for added in &node.added {
        let ports = &added.workload.pod.host_ports;
        let is_taken = |port: &HostPort| {
            taken.get(&port.port).is_some_and(|all| all.iter().any(|t| t.clashes_with(port)))
        };
        if let Some(port) = ports.iter().find(|port| added.count > 1 || is_taken(port)) {
            let problem = format!("port {} is taken on {node}", port.port);
            found.add(Kind::HostPort, &added.workload.id, problem);
        }
        for port in ports {
            taken.entry(port.port).or_default().push(port);
        }
    }
}
