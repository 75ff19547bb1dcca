use spotwright_optimizer::{Labels, Operator, Pod, Requirement, TaintEffect, label};

use crate::{APP, assert_warns, controller, node, object, only_pod, read, web};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

fn selects(pod: &Pod, labels: &[(&str, &str)]) -> bool {
    let labels: Labels = labels.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
    pod.node_selectors.iter().all(|selector| selector.matches(&labels))
}

fn term(kind: &str, fields: &str) -> String {
    web(&format!("affinity: {{{kind}: {{{REQUIRED}: [{{topologyKey: zone, {fields}}}]}}}}"))
}

#[test]
fn a_node_must_meet_the_selector_and_one_affinity_term() {
    let terms = "[{matchExpressions: [{key: gen, operator: Gt, values: ['5']}]}, {matchExpressions: [{key: ssd, operator: Exists}]}, {}]";
    let preferred =
        "[{weight: 7, preference: {matchExpressions: [{key: a, operator: NotIn, values: [b]}]}}]";
    let affinity = format!(
        "affinity: {{nodeAffinity: {{{REQUIRED}: {{nodeSelectorTerms: {terms}}}, {PREFERRED}: {preferred}}}}}"
    );
    let pod =
        only_pod(&[web(&format!("nodeSelector: {{beta.kubernetes.io/arch: arm64}}, {affinity}"))]);
    assert!(
        selects(&pod, &[(label::ARCH, "arm64"), ("gen", "6")])
            && selects(&pod, &[(label::ARCH, "arm64"), ("ssd", "")])
    );
    assert!(
        !selects(&pod, &[(label::ARCH, "arm64"), ("gen", "5")]) && !selects(&pod, &[("gen", "6")])
    );
    assert_eq!(pod.preferred_nodes[0].weight, 7);
    assert_eq!(
        pod.preferred_nodes[0].requirements,
        [Requirement::new("a", Operator::NotIn, ["b"])]
    );
}

#[test]
fn a_rule_on_a_nodes_name_finds_it_by_its_host_name() {
    let by_field = "{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}";
    for rule in [
        format!("affinity: {{nodeAffinity: {{{REQUIRED}: {{nodeSelectorTerms: [{by_field}]}}}}}}"),
        "nodeName: n1".into(),
    ] {
        let pod = only_pod(&[web(&rule), node("n1", "kubernetes.io/hostname: host-1")]);
        assert!(
            selects(&pod, &[(label::HOSTNAME, "host-1")])
                && !selects(&pod, &[(label::HOSTNAME, "host-2")])
        );
    }
}

#[test]
fn tolerations_tell_any_value_from_an_empty_one() {
    let pod = only_pod(&[web(
        "tolerations: [{operator: Exists}, {key: a}, {key: b, value: c, effect: NoExecute}]",
    )]);
    let read: Vec<_> =
        pod.tolerations.iter().map(|t| (t.key.as_deref(), t.value.as_deref(), t.effect)).collect();
    assert_eq!(
        read,
        [
            (None, None, None),
            (Some("a"), Some(""), None),
            (Some("b"), Some("c"), Some(TaintEffect::NoExecute))
        ]
    );
}

#[test]
fn on_the_hosts_network_every_port_is_a_host_port() {
    let ports = |network| {
        let main = "containers: [{ports: [{containerPort: 80}, {containerPort: 53, hostPort: 53, protocol: UDP, hostIP: 0.0.0.0}]}]";
        let init = "initContainers: [{ports: [{hostPort: 1}]}, {restartPolicy: Always, ports: [{hostPort: 2, hostIP: 10.0.0.1}]}]";
        let pod = only_pod(&[controller(
            "Deployment",
            "web",
            "",
            &format!("hostNetwork: {network}, {main}, {init}"),
        )]);
        pod.host_ports
            .iter()
            .map(|p| format!("{}:{}/{}", p.ip.as_deref().unwrap_or(""), p.port, p.protocol))
            .collect::<Vec<_>>()
    };
    assert_eq!(ports("no"), ["10.0.0.1:2/TCP", ":53/UDP"]);
    assert_eq!(ports("true"), ["10.0.0.1:2/TCP", ":53/UDP", ":80/TCP"]);
}

#[test]
fn priority_comes_from_the_class_or_the_default_class() {
    let classes = [
        object("PriorityClass", "high", "value: 900"),
        object("PriorityClass", "low", "value: -5, globalDefault: true"),
    ];
    for (rule, priority) in [
        ("priorityClassName: high", 900),
        ("", -5),
        ("priorityClassName: system-cluster-critical", 2_000_000_000),
    ] {
        assert_eq!(only_pod(&[&web(rule), &classes[0], &classes[1]]).priority, priority);
    }
}

#[test]
fn a_spread_constraint_keeps_every_setting() {
    let rule = "{maxSkew: 2, minDomains: 3, topologyKey: failure-domain.beta.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway, nodeAffinityPolicy: Ignore, nodeTaintsPolicy: Honor, labelSelector: {}}";
    let pod = only_pod(&[web(&format!("topologySpreadConstraints: [{rule}]"))]);
    let spread = &pod.spread[0];
    assert_eq!(
        (spread.max_skew, spread.min_domains, spread.topology_key.as_str()),
        (2, Some(3), label::ZONE)
    );
    assert!(spread.preferred && spread.ignore_node_affinity && spread.honor_taints);
    assert!(
        spread.selector.matches("default", &Labels::new())
            && !spread.selector.matches("other", &Labels::new())
    );
}

#[test]
fn a_term_without_a_label_selector_selects_no_pod() {
    let pod = only_pod(&[term("podAntiAffinity", "")]);
    assert!(!pod.anti_affinity[0].selector.matches("default", &pod.labels));
}

#[test]
fn label_keys_take_the_pods_own_values() {
    let pod = only_pod(&[term(
        "podAffinity",
        "labelSelector: {}, mismatchLabelKeys: [app], matchLabelKeys: [absent]",
    )]);
    assert_eq!(
        pod.affinity[0].selector.requirements,
        [Requirement::new("app", Operator::NotIn, ["web"])]
    );
}

#[test]
fn the_template_hash_keeps_two_deployments_with_equal_labels_apart() {
    let spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [pod-template-hash]}]";
    let workloads =
        read(&[controller("Deployment", "canary", "", APP), web(spread)]).request.workloads;
    let selector = &workloads[1].pod.spread[0].selector;
    assert!(
        selector.matches("default", &workloads[1].pod.labels)
            && !selector.matches("default", &workloads[0].pod.labels)
    );
}

#[test]
fn a_namespace_selector_is_resolved_against_the_namespaces_in_the_input() {
    let namespaces = |selector: &str| {
        let rule = term(
            "podAffinity",
            &format!("labelSelector: {{}}, namespaces: [listed], namespaceSelector: {selector}"),
        );
        let known =
            [object("Namespace", "a, labels: {team: x}", ""), object("Namespace", "default", "")];
        only_pod(&[&rule, &known[0], &known[1]])
            .affinity
            .remove(0)
            .selector
            .namespaces
            .map(|all| all.join(" "))
    };
    assert_eq!(namespaces("{}"), None);
    assert_eq!(namespaces("{matchLabels: {team: x}}").unwrap(), "a listed");
    assert_eq!(namespaces("{matchLabels: {kubernetes.io/metadata.name: b}}").unwrap(), "b listed");
}

#[test]
fn unknown_namespace_labels_make_each_rule_its_strictest() {
    let fields = "labelSelector: {}, namespaceSelector: {matchLabels: {team: x}}";
    assert_eq!(
        only_pod(&[term("podAffinity", fields)]).affinity[0].selector.namespaces,
        Some(vec![])
    );
    assert_eq!(
        only_pod(&[term("podAntiAffinity", fields)]).anti_affinity[0].selector.namespaces,
        Some(vec!["default".into()])
    );
    assert_warns(
        &read(&[term("podAffinity", fields)]),
        "a namespaceSelector is taken not to match default",
    );
}

#[test]
fn a_rule_that_cannot_be_honoured_is_named() {
    let cases = [
        ("resourceClaims: [{name: gpu}]", "resourceClaims"),
        ("schedulerName: volcano", "schedulerName is volcano"),
        ("schedulingGates: [{name: quota}]", "scheduling gates"),
        ("nodeName: n1", "nodeName ties the pods to n1"),
        ("runtimeClassName: kata", "RuntimeClass kata is not in the input"),
        ("priorityClassName: high", "PriorityClass high is not in the input"),
        ("tolerations: [{key: sla, operator: Gt, value: '9'}]", "Gt or Lt"),
    ];
    for (rule, words) in cases {
        assert_warns(&read(&[web(rule)]), words);
    }
    assert_warns(
        &read(&[controller("Deployment", "web", "nodeSelector: {a: b}", APP)]),
        "move it to spec.template.spec",
    );
}
