//! Pods fit their nodes: resources, pod slots, volumes and host ports.

use std::collections::{BTreeSet, HashMap};

use super::labels::canonical;
use super::scene::{Bought, Candidate, Origin};
use super::{Findings, Scene, ViolationKind as Kind};
use crate::{Bytes, HostPort, Millicores, Overhead, Pod, Resources, label};

pub(super) fn check(scene: &Scene, found: &mut Findings) {
    let Scene { market, request, .. } = scene;
    let mut observed: HashMap<&str, Bytes> = HashMap::new();
    for (candidate, node) in scene.running().filter(|(_, node)| node.allocatable.memory.0 > 0) {
        if let Some(instance_type) = candidate.instance_type {
            let least = observed.entry(&instance_type.name).or_insert(node.allocatable.memory);
            *least = node.allocatable.memory.min(*least);
        }
    }
    for candidate in scene.candidates.iter().filter(|candidate| !candidate.added.is_empty()) {
        match candidate.origin {
            Origin::Running(node) => {
                check_room(
                    candidate,
                    &request.allocatable(node, candidate.instance_type),
                    &[],
                    found,
                );
            }
            Origin::New(bought) => {
                let assumed = &request.assumed_daemon_sets(market, bought.pool);
                let room = allocatable(scene, candidate, bought, &observed);
                if bought.group.allocatable != room {
                    let stated = &bought.group.allocatable;
                    found.add(
                        Kind::Allocatable,
                        candidate,
                        format!("has {room:?}, not {stated:?}"),
                    );
                }
                let listed = &bought.group.daemon_sets;
                if listed.len() != candidate.daemon_sets.len() + assumed.len()
                    || candidate.daemon_sets.iter().any(|d| !listed.contains(&d.id))
                {
                    found.add(
                        Kind::Allocatable,
                        candidate,
                        format!("runs other DaemonSets than {listed:?}"),
                    );
                }
                check_room(candidate, &room, assumed, found);
            }
        }
        check_ports(candidate, found);
    }
}

fn allocatable(
    scene: &Scene,
    candidate: &Candidate,
    bought: Bought,
    observed: &HashMap<&str, Bytes>,
) -> Resources {
    let (instance_type, policy) = (bought.machine.instance_type, &scene.request.policy);
    let mut room = instance_type.allocatable(scene.request.class_of(bought.pool));
    let of_offering = |key: &str| {
        [label::ZONE, label::CAPACITY_TYPE].contains(&canonical(key))
            || scene.market.zone_id_label.as_deref() == Some(key)
    };
    room.overlay(policy.overlays.iter().filter(|overlay| {
        overlay.requirements.iter().all(|rule| of_offering(&rule.key) || candidate.meets(rule))
    }));
    if policy.overhead == Overhead::None {
        (room.cpu, room.memory, room.pods) = (instance_type.cpu, instance_type.memory, None);
    } else if let Some(seen) = observed.get(instance_type.name.as_str()) {
        room.memory = room.memory.min(*seen);
    }
    room
}

fn check_room(
    candidate: &Candidate,
    room: &Resources,
    assumed_daemons: &[(&String, Millicores)],
    found: &mut Findings,
) {
    // Sums are 128 bits wide, so that no input can overflow them.
    let mut compare = |name: &str, has: u64, held: u128, request: &dyn Fn(&Pod, bool) -> u64| {
        let times = |amount: u64, count: u64| u128::from(amount) * u128::from(count);
        let added: u128 =
            candidate.added.iter().map(|a| times(request(&a.workload.pod, true), a.count)).sum();
        // As in kube-scheduler, a resource that is overdrawn already stops only pods that ask for it.
        if added > 0 {
            let settled: u128 =
                candidate.settled().map(|(pod, n)| times(request(pod, false), n)).sum();
            let needed = added + settled + held;
            if needed > has.into() {
                found.add(
                    Kind::Fit,
                    candidate,
                    format!("has {has} of {name}, but its pods need {needed}"),
                );
            }
        }
    };
    let assumed_cpu = assumed_daemons.iter().map(|(_, cpu)| u128::from(cpu.0)).sum();
    compare("cpu", room.cpu.0, assumed_cpu, &|pod, new| {
        if new && pod.has_no_requests() { Pod::DEFAULT_CPU.0 } else { pod.requests.cpu.0 }
    });
    compare("memory", room.memory.0, 0, &|pod, new| {
        if new && pod.has_no_requests() { Pod::DEFAULT_MEMORY.0 } else { pod.requests.memory.0 }
    });
    compare("ephemeral-storage", room.ephemeral_storage.0, 0, &|pod, _| {
        pod.requests.ephemeral_storage.0
    });
    if let Some(slots) = room.pods {
        compare("pods", slots.into(), assumed_daemons.len() as u128, &|_, _| 1);
    }
    if let Some(slots) = room.volumes {
        compare("volumes", slots.into(), 0, &|pod, _| pod.requests.volumes.unwrap_or(0).into());
    }
    let extended: BTreeSet<_> =
        candidate.added.iter().flat_map(|a| a.workload.pod.requests.extended.keys()).collect();
    for name in extended {
        compare(name, room.extended(name), 0, &|pod, _| pod.requests.extended(name));
    }
}

fn check_ports(candidate: &Candidate, found: &mut Findings) {
    if candidate.added.iter().all(|added| added.workload.pod.host_ports.is_empty()) {
        return;
    }
    let mut taken: HashMap<u16, Vec<&HostPort>> = HashMap::new();
    for port in candidate.settled().flat_map(|(pod, _)| &pod.host_ports) {
        taken.entry(port.port).or_default().push(port);
    }
    for added in &candidate.added {
        let ports = &added.workload.pod.host_ports;
        let is_taken = |port: &HostPort| {
            taken.get(&port.port).is_some_and(|all| all.iter().any(|t| t.clashes_with(port)))
        };
        if let Some(port) = ports.iter().find(|port| added.count > 1 || is_taken(port)) {
            found.add(
                Kind::HostPort,
                &added.workload.id,
                format!("port {} is taken on {candidate}", port.port),
            );
        }
        for port in ports {
            taken.entry(port.port).or_default().push(port);
        }
    }
}
