use crate::{controller, object, read};

/// The warnings about a quota, beside four pods that request 1 vCPU and are limited to 2.
fn warnings(quota: &str, pod: &str) -> Vec<String> {
    let containers = "containers: [{name: a, resources: {requests: {cpu: 1}, limits: {cpu: 2}}}]";
    let web = controller("Deployment", "web", "replicas: 4", &format!("{containers}, {pod}"));
    let mut warnings = read(&[object("ResourceQuota", "q", quota), web]).warnings;
    warnings.retain(|warning| warning.contains("ResourceQuota"));
    warnings
}

#[test]
fn a_quota_that_would_refuse_pods_is_named_with_its_figures() {
    assert_eq!(
        warnings("spec: {hard: {requests.cpu: 3500m, services: 0}}", ""),
        [
            "default/ResourceQuota/q: it would refuse some of the planned pods, since cpu would come to 4 and it allows 3.5"
        ]
    );
    for quota in [
        "spec: {hard: {pods: 3}}",
        "spec: {hard: {count/pods: 3}}",
        "spec: {hard: {limits.cpu: 7}}",
        "spec: {hard: {cpu: 5}}, status: {used: {cpu: 2}}",
    ] {
        assert_eq!(warnings(quota, "").len(), 1, "{quota}");
    }
    assert_eq!(warnings("spec: {hard: {cpu: 4, limits.cpu: 8, pods: 4}}", ""), [""; 0]);
}

#[test]
fn a_quota_counts_only_the_pods_in_its_scope() {
    let scoped = "spec: {hard: {pods: 1}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}}";
    assert_eq!(
        [warnings(scoped, "").len(), warnings(scoped, "priorityClassName: high").len()],
        [0, 1]
    );
    assert_eq!(warnings("spec: {hard: {pods: 1}, scopes: [BestEffort]}", ""), [""; 0]);
}

#[test]
fn a_quota_refuses_pods_that_leave_out_what_it_names_and_claims_beyond_its_storage() {
    assert!(
        warnings("spec: {hard: {limits.memory: 1Ti}}", "")[0].contains("state no limits.memory")
    );
    let claim = "replicas: 10, volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 100Gi}}}}]";
    let set = controller("StatefulSet", "db", claim, crate::APP);
    let quota = object(
        "ResourceQuota",
        "q",
        "spec: {hard: {persistentvolumeclaims: 2, requests.storage: 100Gi}}",
    );
    let reading = read(&[quota, set]);
    crate::assert_warns(&reading, "persistentvolumeclaims would come to 10");
    crate::assert_warns(&reading, "storage would come to 1000.00 GiB");
}
