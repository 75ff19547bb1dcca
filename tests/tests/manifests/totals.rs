//! Every published manifest gives the totals that were worked out for it independently.

use std::collections::BTreeMap;
use std::path::Path;

use spotwright_k8s::manifests::{Options, Reader, Reading};
use spotwright_optimizer::Workload;
use spotwright_tests::{csv_rows, fixture};

type Row = BTreeMap<String, String>;

fn numbers<const N: usize>(row: &Row, columns: [&str; N]) -> [u64; N] {
    columns.map(|column| row[column].parse().unwrap())
}

fn read(paths: &[&Path]) -> Reading {
    let mut reader = Reader::new(Options::default());
    paths.iter().for_each(|path| reader.path(path).unwrap());
    reader.finish().unwrap()
}

/// Pods, millicores, bytes and GPUs.
fn sums<'a>(workloads: impl IntoIterator<Item = &'a Workload>) -> [u64; 4] {
    workloads.into_iter().fold([0; 4], |sums, workload| {
        let requests = &workload.pod.requests;
        let each = [1, requests.cpu.0, requests.memory.0, requests.gpus()];
        std::array::from_fn(|i| sums[i] + each[i] * u64::from(workload.count))
    })
}

#[test]
fn every_file_gives_its_expected_totals() {
    let folder = fixture("manifests");
    let expected = csv_rows::<Row>(&folder.join("expected.csv"));
    assert!(expected.len() >= 18);
    for row in expected {
        let file = &row["file"];
        let Reading { request, warnings, .. } = read(&[&folder.join(file)]);
        let pods = numbers(&row, ["pods", "cpu_milli", "memory_bytes", "gpus"]);
        assert_eq!(sums(&request.workloads), pods, "{file}");
        let daemons =
            numbers(&row, ["daemonsets", "daemonset_cpu_milli", "daemonset_memory_bytes"]);
        assert_eq!(sums(&request.daemon_sets)[..3], daemons, "{file}");
        let is_bare = |w: &&Workload| w.pod.requests.cpu.0 + w.pod.requests.memory.0 == 0;
        let bare = request.workloads.iter().filter(is_bare);
        assert_eq!(
            [sums(bare)[0], request.node_pools.len() as u64],
            numbers(&row, ["pods_without_requests", "nodepools"]),
            "{file}"
        );
        let operated = warnings.iter().filter(|w| w.contains("an operator creates"));
        let kinds: Vec<_> = operated.filter_map(|w| w.split('/').nth(1)).collect();
        assert_eq!(kinds.join(" "), row["custom_resources_not_counted"], "{file}");
    }
}

#[test]
fn every_workload_has_its_expected_requests() {
    let folder = fixture("manifests");
    let expected = csv_rows::<Row>(&folder.join("expected_workloads.csv"));
    // Live pods are listed one by one there, and are checked below.
    for row in expected.iter().filter(|row| row["kind"] != "Pod") {
        let request = read(&[&folder.join(&row["file"])]).request;
        let namespace = if row["namespace"].is_empty() { "default" } else { &row["namespace"] };
        let id = format!("{namespace}/{}/{}", row["kind"], row["name"]);
        let among =
            if row["class"] == "daemonset" { request.daemon_sets } else { request.workloads };
        assert_eq!(sums(among.iter().filter(|w| w.id == id)), row_sums([row]), "{id}");
    }
}

#[test]
fn live_pods_settle_on_their_live_nodes() {
    let folder = fixture("manifests");
    let request =
        read(&[&folder.join("live-pods-kube-system.json"), &folder.join("live-nodes.json")])
            .request;
    let expected = csv_rows::<Row>(&folder.join("expected_workloads.csv"));
    let (pods, set_apart): (Vec<_>, Vec<_>) = expected
        .iter()
        .filter(|row| row["kind"] == "Pod")
        .partition(|row| row["class"] == "workload");
    assert_eq!((request.workloads.len(), request.running_nodes.len(), set_apart.len()), (0, 3, 13));
    assert_eq!(sums(request.running_nodes.iter().flat_map(|node| &node.pods)), row_sums(pods));
    assert_eq!(
        sums(request.running_nodes.iter().flat_map(|node| &node.daemons)),
        row_sums(set_apart)
    );
    assert_eq!(request.running_nodes[0].pods[0].id, "kube-system/Deployment/coredns");
}

fn row_sums<'a>(rows: impl IntoIterator<Item = &'a Row>) -> [u64; 4] {
    rows.into_iter().fold([0; 4], |sums, row| {
        let [pods, cpu, memory, gpus] =
            numbers(row, ["pods", "pod_cpu_milli", "pod_memory_bytes", "pod_gpus"]);
        [sums[0] + pods, sums[1] + pods * cpu, sums[2] + pods * memory, sums[3] + pods * gpus]
    })
}
