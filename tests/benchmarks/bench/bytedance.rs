//! ByteDance's cluster M3 (Service-Affinity-Scheduling, Apache-2.0): 547 services on 96 machines.

use std::collections::HashMap;

use serde_json::Value;
use spotwright_optimizer::*;
use spotwright_tests::{Json, clusters, read_text, shared_data};

/// The file gives resources as shares of the whole cluster. This is an assumption: the vCPUs and GiB of its largest machine.
const LARGEST_MACHINE: [f64; 2] = [96.0, 768.0];

/// Its containers with no nodes, and where they run today, each machine the cheapest on-demand type that is as large.
pub fn requests(market: &Market) -> [Request; 2] {
    let file: Value =
        serde_json::from_str(&read_text(shared_data("traces/bytedance_M3.json"))).unwrap();
    let machines = file["MachineList"].items();
    let largest = ["TotalCPU", "TotalMem"]
        .map(|key| machines.iter().map(|m| m[key].number()).fold(0.0, f64::max));
    let resources = |object: &Value, keys: [&str; 2]| {
        let [vcpus, gib] =
            [0, 1].map(|at| object[keys[at]].number() / largest[at] * LARGEST_MACHINE[at]);
        Resources::new(
            Millicores((vcpus * 1e3).ceil() as u64),
            Bytes::from_mib((gib * 1024.0).ceil() as u64),
        )
    };
    let (mut afresh, mut today, mut service_of) =
        (Request::default(), Request::default(), HashMap::new());
    for (at, service) in file["ServiceList"].items().iter().enumerate() {
        let containers = service["ContainerList"].items();
        service_of.extend(containers.iter().map(|name| (name.text(), at)));
        let requests = resources(service, ["RequestCPU", "RequestMem"]);
        afresh.workloads.push(clusters::service(at, containers.len() as u32, requests));
    }
    for (at, machine) in machines.iter().enumerate() {
        let (size, zone) = (
            resources(machine, ["TotalCPU", "TotalMem"]),
            &market.zones[at % market.zones.len()].id.0,
        );
        let large = market
            .instance_types
            .iter()
            .filter(|t| t.arch == "amd64" && t.cpu >= size.cpu && t.memory >= size.memory);
        let offers =
            large.filter_map(|sold| Some((sold, sold.offering(zone, CapacityType::OnDemand)?)));
        let (sold, offering) = offers.min_by(|a, b| a.1.price.0.total_cmp(&b.1.price.0)).unwrap();
        let mut node = clusters::node(market, format!("machine-{at:02}"), sold, offering);
        for container in machine["InitialDeployingContainers"].items() {
            node.pods.push(afresh.workloads[service_of[container.text()]].clone());
            node.pods.last_mut().unwrap().count = 1;
        }
        node.movable = true;
        today.running_nodes.push(node);
    }
    [afresh, today]
}
