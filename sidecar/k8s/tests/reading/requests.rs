use spotwright_optimizer::{Bytes, Millicores};

use crate::{assert_warns, controller, object, only_pod, read, web};

fn pod(spec: &str) -> String {
    controller("Deployment", "web", "", spec)
}

fn cpu(amount: &str) -> String {
    format!("resources: {{requests: {{cpu: {amount}}}}}")
}

#[test]
fn an_init_container_runs_beside_the_sidecars_before_it() {
    let init = format!(
        "[{{{}}}, {{restartPolicy: Always, {}}}, {{{}}}]",
        cpu("2"),
        cpu("0.5"),
        cpu("1.8")
    );
    let spec =
        format!("initContainers: {init}, containers: [{{{}}}], overhead: {{cpu: 250m}}", cpu("1"));
    assert_eq!(only_pod(&[pod(&spec)]).requests.cpu, Millicores(2550));
}

#[test]
fn a_limit_stands_in_for_a_missing_request_but_not_for_zero() {
    let limits = "limits: {cpu: 2, memory: 1Gi, nvidia.com/gpu: 2, hugepages-2Mi: 4Mi, ephemeral-storage: 3Gi}";
    let requests = only_pod(&[pod(&format!(
        "containers: [{{resources: {{requests: {{cpu: 0}}, {limits}}}}}]"
    ))])
    .requests;
    assert_eq!(
        (requests.cpu, requests.memory, requests.gpus()),
        (Millicores(0), Bytes::from_gib(1), 2)
    );
    assert_eq!(
        (requests.extended["hugepages-2Mi"], requests.ephemeral_storage),
        (4 << 20, Bytes::from_gib(3))
    );
}

#[test]
fn pod_level_requests_replace_the_containers_and_pod_level_limits_only_fill_in() {
    let requests =
        only_pod(&[web("resources: {requests: {cpu: 3}, limits: {memory: 8Gi}}")]).requests;
    assert_eq!((requests.cpu, requests.memory), (Millicores(3000), Bytes::from_gib(1)));
    let requests =
        only_pod(&[pod("containers: [{}], resources: {limits: {memory: 8Gi}}")]).requests;
    assert_eq!(requests.memory, Bytes::from_gib(8));
}

#[test]
fn a_limit_range_fills_in_each_container_of_its_own_namespace() {
    let limits = "spec: {limits: [{type: Container, defaultRequest: {cpu: 200m}, default: {cpu: 1, memory: 64Mi}}]}";
    let two = pod(&format!("containers: [{{}}, {{{}}}]", cpu("1")));
    let requests = only_pod(&[two.clone(), object("LimitRange", "a", limits)]).requests;
    assert_eq!((requests.cpu, requests.memory), (Millicores(1200), Bytes::from_mib(128)));
    assert_eq!(
        only_pod(&[two, object("LimitRange", "a, namespace: other", limits)]).requests.cpu,
        Millicores(1000)
    );
}

#[test]
fn a_runtime_class_adds_overhead_and_rules_once() {
    let rules = "overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {kata: 'true'}, tolerations: [{key: kata}]}";
    let class = object("RuntimeClass", "kata", rules);
    let pod = only_pod(&[web("runtimeClassName: kata"), class.clone()]);
    assert_eq!((pod.requests.cpu, pod.tolerations.len()), (Millicores(1250), 1));
    assert_eq!(pod.node_selectors[0].origin, "RuntimeClass kata");
    assert_eq!(
        only_pod(&[web("runtimeClassName: kata, overhead: {cpu: 250m}"), class]).requests.cpu,
        Millicores(1250)
    );
}

#[test]
fn a_pod_that_is_shrinking_counts_at_what_it_still_holds() {
    let body = format!(
        "spec: {{containers: [{{name: a, {}}}]}}, status: {{containerStatuses: [{{name: a, {}}}]}}",
        cpu("1"),
        cpu("2")
    );
    assert_eq!(only_pod(&[object("Pod", "web", &body)]).requests.cpu, Millicores(2000));
}

#[test]
fn memory_in_thousandths_of_a_byte_is_pointed_out() {
    let memory = |amount| {
        read(&[pod(&format!("containers: [{{resources: {{requests: {{memory: {amount}}}}}}}]"))])
    };
    assert_warns(&memory("512m"), "mebibytes are Mi");
    assert_eq!(memory("1288490188800m").warnings, [""; 0]);
}
