use spotwright_k8s::manifests::Reading;

use crate::{APP, assert_warns, controller, live_pod, node, object, read, web};

const MOUNT: &str = "volumes: [{name: data, persistentVolumeClaim: {claimName: c}}]";

fn bound(claim: &str, zone: &str) -> String {
    let term = format!(
        "{{matchExpressions: [{{key: topology.ebs.csi.aws.com/zone, operator: In, values: [{zone}]}}]}}"
    );
    let volume = object(
        "PersistentVolume",
        &format!("pv-{claim}"),
        &format!("spec: {{nodeAffinity: {{required: {{nodeSelectorTerms: [{term}]}}}}}}"),
    );
    format!(
        "{volume}\n---\n{}",
        object("PersistentVolumeClaim", claim, &format!("spec: {{volumeName: pv-{claim}}}"))
    )
}

/// Each workload's count and the rules that its volumes set.
fn pinned(reading: &Reading) -> Vec<(u32, String)> {
    let describe = |w: &spotwright_optimizer::Workload| {
        let selectors = w.pod.node_selectors.iter().filter(|s| s.from_volume);
        (w.count, selectors.map(|s| format!("{}: {}", s.origin, s.terms[0][0])).collect())
    };
    reading.request.workloads.iter().map(describe).collect()
}

fn in_zone(count: u32, zones: &str) -> (u32, String) {
    (count, format!("volume data: topology.kubernetes.io/zone In [{zones}]"))
}

#[test]
fn a_bound_volume_holds_its_pod_in_its_zone() {
    assert_eq!(pinned(&read(&[web(MOUNT), bound("c", "a")])), [in_zone(1, "a")]);
    let legacy = object(
        "PersistentVolume",
        "pv, labels: {failure-domain.beta.kubernetes.io/zone: a__b}",
        "spec: {claimRef: {name: c}}",
    );
    assert_eq!(pinned(&read(&[web(MOUNT), legacy])), [in_zone(1, "a, b")]);
}

#[test]
fn a_volume_yet_to_be_made_follows_its_storage_class() {
    let class = object(
        "StorageClass",
        "gp3",
        "allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [b]}]}]",
    );
    let claim = object("PersistentVolumeClaim", "c", "spec: {storageClassName: gp3}");
    assert_eq!(pinned(&read(&[web(MOUNT), claim, class])), [in_zone(1, "b")]);
}

#[test]
fn each_ordinal_of_a_stateful_set_follows_its_own_claim() {
    let set = controller(
        "StatefulSet",
        "db",
        "replicas: 5, volumeClaimTemplates: [{metadata: {name: data}}]",
        APP,
    );
    let mut documents = vec![
        set,
        bound("data-db-0", "a"),
        bound("data-db-1", "b"),
        bound("data-db-2", "a"),
        bound("data-db-7", "c"),
    ];
    assert_eq!(pinned(&read(&documents)), [in_zone(2, "a"), in_zone(1, "b"), (2, String::new())]);
    documents.extend([node("n1", ""), live_pod("db-1", "StatefulSet/db", "", "nodeName: n1")]);
    assert_eq!(pinned(&read(&documents)), [in_zone(2, "a"), (2, String::new())]);
}

#[test]
fn an_unknown_zone_and_a_shared_claim_are_named() {
    assert_eq!(read(&[web(MOUNT)]).warnings, [""; 0]);
    assert_warns(
        &read(&[live_pod("p", "Job/j", "", MOUNT)]),
        "a PersistentVolumeClaim is not in the input",
    );
    let claim = object(
        "PersistentVolumeClaim",
        "c",
        "spec: {volumeName: pv, accessModes: [ReadWriteOnce]}",
    );
    let reading =
        read(&[controller("Deployment", "web", "replicas: 2", &format!("{APP}, {MOUNT}")), claim]);
    assert_warns(&reading, "a bound PersistentVolume is not in the input");
    assert_warns(&reading, "share the ReadWriteOnce claim c");
}
