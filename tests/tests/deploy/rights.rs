//! What the chart's identity may and may not change, tried on a real API server.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use spotwright_tests::cluster::objects::{deployment, hpa, node_pool, provisioning_policy};
use spotwright_tests::cluster::{Api, Chart, ControlPlane, Karpenter, wait_until};
use spotwright_tests::{Json, Run, merged};

const ORIGINAL: &str = "placement.spotwright.io/original";
const AS_US: &str = "--as=system:serviceaccount:spotwright:spotwright";
const RESERVED: &str = "spotwright.io/reserved";
const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

/// A cluster with a node, three pods, a Deployment and its HPA.
fn populated() -> ControlPlane {
    let cluster = ControlPlane::start();
    Karpenter::install_crds(&cluster);
    let api = cluster.api();
    let taints = [RESERVED, "gpu"].map(|key| json!({"key": key, "effect": "NoSchedule"}));
    let node =
        json!({"metadata": {"name": "node", "labels": {"team": "a"}}, "spec": {"taints": taints}});
    api.create(Api::NODES, node);
    let resources = json!({"requests": {"cpu": "1"}, "limits": {"cpu": "2"}});
    for (name, node, annotations) in [
        ("waiting", None, json!({})),
        ("bound", Some("node"), json!({})),
        ("willing", Some("node"), json!({"placement.spotwright.io/cpu": "100m-2"})),
    ] {
        let spec = json!({"nodeName": node, "containers": [{"name": "main", "image": "a", "resources": resources}]});
        let metadata = json!({"name": name, "annotations": annotations});
        api.create(Api::PODS, json!({"metadata": metadata, "spec": spec}));
    }
    api.create(Api::DEPLOYMENTS, deployment("web", 2, "1", "1Gi"));
    api.create(Api::HPAS, hpa("web", "web", 5));
    cluster
}

#[track_caller]
fn assert_refused(outcome: Result<(), String>, words: &str) {
    let error = outcome.expect_err(words);
    assert!(error.contains(words), "no {words:?} in {error}");
}

/// Waits until a new policy is in force, which takes the API server a moment.
fn await_refusal(words: &str, attempt: impl Fn() -> Result<(), String>) {
    wait_until(words, || attempt().is_err_and(|error| error.contains(words)));
}

fn image(name: &str) -> Value {
    let resources = json!({"requests": {"cpu": "1"}, "limits": {"cpu": "2"}});
    json!({"spec": {"containers": [{"name": "main", "image": name, "resources": resources}]}})
}

/// The patch that adds a toleration to those that the API server gave the pod.
fn tolerating(admin: &Api, pod: &str, toleration: Value) -> Value {
    let mut all = admin.get(Api::PODS, pod)["spec"]["tolerations"].take();
    all.as_array_mut().unwrap().push(toleration);
    json!({"spec": {"tolerations": all}})
}

/// The patch that leaves the node with these of its taints, and `more`.
fn tainted(admin: &Api, keep: impl Fn(&str) -> bool, more: Option<Value>) -> Value {
    let mut all = admin.get(Api::NODES, "node")["spec"]["taints"].items().to_vec();
    all.retain(|taint| keep(taint["key"].text()));
    all.extend(more);
    json!({"spec": {"taints": all}})
}

fn claim(labels: Value, owners: Value) -> Value {
    let class = json!({"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"});
    json!({
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodeClaim",
        "metadata": {"name": "a", "labels": labels, "ownerReferences": owners},
        "spec": {"nodeClassRef": class, "requirements": []},
    })
}

fn annotated(key: &str) -> Value {
    json!({"metadata": {"annotations": {key: "a"}}})
}

#[test]
fn each_right_reaches_only_as_far_as_its_use() {
    let cluster = populated();
    let (admin, ours) = (cluster.api(), Api::new(&Chart::install(&cluster, &[]).kubeconfig));
    let pod = |name, patch| ours.rehearse_patch(Api::PODS, name, patch);
    let node = |patch| ours.rehearse_patch(Api::NODES, "node", patch);
    let relabel = || json!({"metadata": {"labels": {"team": "b"}}});
    let own = || json!({"key": RESERVED, "operator": "Exists"});
    let at_risk = |effect| Some(json!({"key": "risk.spotwright.io/at-risk", "effect": effect}));

    await_refusal("nothing in a pod's spec", || pod("waiting", image("b")));
    assert_refused(pod("waiting", relabel()), "labels");
    let admitted = || json!({"metadata": {"labels": {"spotwright.io/admitted-to": "a"}}});
    pod("waiting", admitted()).unwrap();
    assert_refused(pod("bound", admitted()), "has a node already");
    assert_refused(pod("willing", annotated(ORIGINAL)), "may annotate only");
    let everything = json!({"operator": "Exists"});
    assert_refused(pod("waiting", tolerating(admin, "waiting", everything)), "no toleration but");
    assert_refused(pod("bound", tolerating(admin, "bound", own())), "has a node already");
    pod("waiting", tolerating(admin, "waiting", own())).unwrap();

    await_refusal("nothing on a node", || node(relabel()));
    assert_refused(node(json!({"metadata": {"labels": {"team": null}}})), "nothing on a node");
    assert_refused(node(json!({"spec": {"unschedulable": true}})), "nothing on a node");
    assert_refused(node(tainted(admin, |key| key != "gpu", None)), "only its own taints");
    assert_refused(node(tainted(admin, |_| true, at_risk("PreferNoSchedule"))), "no taint but");
    let opened = json!({"key": RESERVED, "value": "a", "effect": "NoSchedule"});
    assert_refused(node(tainted(admin, |key| key != RESERVED, Some(opened))), "no taint but");
    node(tainted(admin, |key| key != RESERVED, None)).unwrap();

    await_refusal("a NodePool as its owner", || {
        ours.rehearse_create(Api::NODE_CLAIMS, claim(json!({}), json!([])))
    });
    let labels = json!({"spotwright.io/policy": "a", "karpenter.sh/nodepool": "p"});
    let owners =
        json!([{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "name": "p", "uid": "1"}]);
    ours.rehearse_create(Api::NODE_CLAIMS, claim(labels, owners)).unwrap();
    let mut pinned = claim(json!({}), json!([]));
    pinned["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"});
    admin.create(Api::NODE_CLAIMS, pinned);
    let refusal = cluster.kubectl("delete nodeclaim/a --dry-run=server").arg(AS_US).run().stderr;
    assert!(refusal.contains("marked do-not-disrupt"), "{refusal}");
    let state = |name| ours.rehearse_create(Api::CONFIG_MAPS, json!({"metadata": {"name": name}}));
    await_refusal("its own Lease and state", || state("spotwright-referee"));
    state("spotwright-state").unwrap();

    Chart::install(&cluster, &[Chart::EVERY_AGENT]);
    let resized = |request: &str, limit: &str| {
        let resources = json!({"requests": {"cpu": request}, "limits": {"cpu": limit}});
        json!({"spec": {"containers": [{"name": "main", "resources": resources}]}})
    };
    await_refusal("annotations allow it", || pod("bound/resize", resized("500m", "2")));
    assert_refused(pod("bound/resize", resized("1", "1500m")), "annotations allow it");
    let unlimited =
        json!([{"name": "main", "image": "a", "resources": {"requests": {"cpu": "1"}}}]);
    admin.create(Api::PODS, json!({"metadata": {"name": "free"}, "spec": {"nodeName": "node", "containers": unlimited}}));
    assert_refused(pod("free/resize", resized("1", "2")), "annotations allow it");
    // As when a throttle is lifted.
    pod("bound/resize", resized("1", "3")).unwrap();
    pod("willing/resize", resized("500m", "2")).unwrap();
    wait_until("the agents' rights", || pod("willing", annotated(ORIGINAL)).is_ok());
    assert_refused(pod("bound", annotated(ORIGINAL)), "may annotate only");
    assert_refused(pod("willing", annotated("other")), "may annotate only");
    assert_refused(pod("willing", image("b")), "nothing in a pod's spec");
    wait_until("the risk agent's taint", || {
        node(tainted(admin, |_| true, at_risk("PreferNoSchedule"))).is_ok()
    });
    assert_refused(node(tainted(admin, |_| true, at_risk("NoExecute"))), "no taint but");

    let scale = |replicas| {
        ours.rehearse_patch(Api::DEPLOYMENTS, "web/scale", json!({"spec": {"replicas": replicas}}))
    };
    await_refusal("to zero", || scale(0));
    scale(3).unwrap();
    let webhook = |change: Value| {
        let mut hook = admin.get(WEBHOOKS, "spotwright-floor")["webhooks"][0].take();
        hook["clientConfig"]["caBundle"] = json!("YQ==");
        json!({"webhooks": [merged(hook, change)]})
    };
    for change in [
        json!({"failurePolicy": "Fail"}),
        json!({"matchConditions": []}),
        json!({"clientConfig": {"service": {"name": "other"}}}),
    ] {
        await_refusal("but the caBundle", || {
            ours.rehearse_patch(WEBHOOKS, "spotwright-floor", webhook(change.clone()))
        });
    }
    ours.patch(WEBHOOKS, "spotwright-floor", webhook(json!({})));
    Chart::install(&cluster, &[Chart::EVERY_AGENT]);
    let upgraded = admin.get(WEBHOOKS, "spotwright-floor");
    assert_eq!(upgraded["webhooks"][0]["clientConfig"]["caBundle"], "YQ==");
    let autoscaler = |spec| ours.rehearse_patch(Api::HPAS, "web", json!({"spec": spec}));
    await_refusal("but minReplicas", || autoscaler(json!({"scaleTargetRef": {"name": "other"}})));
    autoscaler(json!({"minReplicas": 3})).unwrap();
    let evict = |namespace: &str, name: &str| {
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction");
        ours.rehearse_create(&path, eviction)
    };
    await_refusal("no pod of kube-system", || evict("kube-system", "dns"));
    evict("default", "bound").unwrap();
    let scheduler = Api::new(&cluster.kubeconfig_of(Chart::NAMESPACE, "spotwright-scheduler"));
    await_refusal("only a pod's status", || {
        scheduler.rehearse_patch(Api::PODS, "bound/status", relabel())
    });
    let nomination = json!({"status": {"nominatedNodeName": "node"}});
    scheduler.rehearse_patch(Api::PODS, "waiting/status", nomination).unwrap();

    // Others are not held to any of it.
    admin.rehearse_patch(Api::PODS, "waiting", image("b")).unwrap();
    admin.rehearse_patch(Api::NODES, "node", relabel()).unwrap();
}

#[test]
fn a_read_only_release_writes_nothing_but_its_own_and_only_observes() {
    let cluster = populated();
    let admin = cluster.api();
    Chart::install(&cluster, &[Chart::EVERY_AGENT, "readOnly=true"]);
    let rights = cluster.kubectl("auth can-i --list --no-headers").arg(AS_US).succeeds();
    let verbs = ["create", "update", "patch", "delete", "*]"];
    let may_write =
        |line: &&str| verbs.iter().any(|verb| line.rsplit('[').next().unwrap().contains(verb));
    let kinds = rights.lines().filter(may_write).filter_map(|line| line.split(' ').next());
    let mut writes: Vec<_> = kinds.filter(|kind| !kind.starts_with("selfsubject")).collect();
    writes.sort_unstable();
    let own = [
        "events.events.k8s.io",
        "predictivescalers.spotwright.io/status",
        "spotpolicies.spotwright.io/status",
    ];
    assert_eq!(writes, own);
    assert_eq!(admin.list(WEBHOOKS), [Value::Null; 0]);

    let deployments = admin.list(Api::CHART_DEPLOYMENTS);
    assert_eq!(deployments.len(), 1, "a second scheduler would bind pods");
    let flags = deployments[0]["spec"]["template"]["spec"]["containers"][0]["args"].to_string();
    assert!(flags.contains("--read-only") && !flags.contains("=act"), "{flags}");

    let mut pool = node_pool("default", json!([]));
    pool["metadata"]["annotations"] = json!({"karpenter.sh/nodepool-hash": "1"});
    admin.create(Api::NODE_POOLS, pool);
    admin.set_node_pool_ready();
    admin.create(Api::SPOT_POLICIES, provisioning_policy("default", json!({})));
    let _replica = cluster.serve("spotwright-0", &["--read-only"]);
    let why = || admin.await_condition(Api::SPOT_POLICIES, "default", "Provisioning", "Paused");
    wait_until("the policy to say so", || why().contains("read-only"));
}

#[test]
fn a_sidecar_gives_karpenter_no_way_to_change_a_pod_and_takes_none_of_its_rights() {
    let cluster = populated();
    let install = "install --create-namespace --set=mode=sidecar spotwright";
    cluster.helm().words(install).arg(Chart::path()).succeeds();
    let admin = cluster.api();
    let account = json!({"metadata": {"name": "karpenter"}});
    admin.create("/api/v1/namespaces/spotwright/serviceaccounts", account);
    let karpenter = Api::new(&cluster.kubeconfig_of(Chart::NAMESPACE, "karpenter"));
    let relabel = || {
        karpenter.rehearse_patch(Api::NODES, "node", json!({"metadata": {"labels": {"team": "b"}}}))
    };
    await_refusal("nothing in a pod's spec", || {
        karpenter.rehearse_patch(Api::PODS, "bound", image("b"))
    });
    assert_refused(relabel(), "cannot patch");

    // As Karpenter's own chart grants.
    for words in [
        "create clusterrole karpenter --verb=patch --resource=nodes",
        "create clusterrolebinding karpenter --clusterrole=karpenter --serviceaccount=spotwright:karpenter",
    ] {
        cluster.kubectl(words).succeeds();
    }
    wait_until("Karpenter's own right", || relabel().is_ok());
    karpenter.rehearse_create(Api::NODE_CLAIMS, claim(json!({}), json!([]))).unwrap();
}

#[test]
fn the_second_scheduler_outlives_an_uninstall_and_the_release_is_protected() {
    let cluster = ControlPlane::start();
    let digest = format!("sha256:{}", "0".repeat(64));
    Chart::install(&cluster, &[Chart::EVERY_AGENT, &format!("image.digest={digest}")]);
    let get = |group: &str, kind: &str, name: &str| {
        cluster.api().try_get(&format!("/{group}/namespaces/spotwright/{kind}"), name)
    };
    let pod = |name| {
        get("apis/apps/v1", "deployments", name)
            .map(|mut own| own["spec"]["template"]["spec"].take())
    };
    let own = pod("spotwright").unwrap();
    assert_eq!(own["containers"][0]["image"], format!("spotwright@{digest}"));
    get("apis/policy/v1", "poddisruptionbudgets", "spotwright").unwrap();
    let ingress = get("apis/networking.k8s.io/v1", "networkpolicies", "spotwright").unwrap()["spec"]["ingress"].take();
    let ports: Vec<_> = ingress.items().iter().map(|rule| &rule["ports"][0]["port"]).collect();
    assert_eq!(ports, [8480, 9443, 8481]);
    assert!(ingress[2]["from"].to_string().contains("spotwright-scheduler"));

    cluster.helm().words("uninstall spotwright").succeeds();
    assert!(pod("spotwright").is_err());
    let scheduler = pod("spotwright-scheduler").unwrap();
    assert_eq!(scheduler["priorityClassName"], "system-cluster-critical");
    assert_eq!(scheduler["topologySpreadConstraints"][0]["topologyKey"], "kubernetes.io/hostname");
    get("api/v1", "configmaps", scheduler["volumes"][0]["configMap"]["name"].text()).unwrap();
    get("api/v1", "secrets", scheduler["volumes"][1]["secret"]["secretName"].text()).unwrap();
    let its_own = Api::new(&cluster.kubeconfig_of(Chart::NAMESPACE, "spotwright-scheduler"));
    assert_eq!(its_own.list(Api::PODS), [Value::Null; 0]);
}

#[test]
fn a_hold_refuses_only_others_claims_in_its_node_pool_and_only_for_ten_seconds() {
    let cluster = populated();
    let (admin, ours) = (cluster.api(), Api::new(&Chart::install(&cluster, &[]).kubeconfig));
    let attempt = |labels: Value| admin.rehearse_create(Api::NODE_CLAIMS, claim(labels, json!([])));
    let karpenters = || attempt(json!({"karpenter.sh/nodepool": "p"}));
    ours.create(Api::CONFIG_MAPS, json!({"metadata": {"name": "spotwright-hold"}}));
    let write = |deadline: &str| {
        ours.patch(Api::CONFIG_MAPS, "spotwright-hold", json!({"data": {"p": deadline}}));
    };
    let after = |seconds| (Utc::now() + TimeDelta::seconds(seconds)).to_rfc3339();
    let hold = || {
        await_refusal("Spotwright is planning", || {
            write(&after(8));
            karpenters()
        });
    };
    for harmless in [after(-1), after(3600), "soon".into()] {
        hold();
        attempt(json!({"karpenter.sh/nodepool": "other"})).unwrap();
        attempt(json!({"karpenter.sh/nodepool": "p", "spotwright.io/policy": "a"})).unwrap();
        write(&harmless);
        wait_until("a claim to be admitted", || karpenters().is_ok());
    }
}

#[test]
fn no_pod_but_a_guard_can_be_created() {
    let cluster = populated();
    let ours = Api::new(&Chart::install(&cluster, &["guard.image=pause"]).kubeconfig);
    let create = |change: Value| {
        let container = json!({"name": "pause", "image": "pause", "securityContext": {"allowPrivilegeEscalation": false}});
        let guard = json!({
            "metadata": {"name": "a", "labels": {"spotwright.io/guard": "keep"}},
            "spec": {"nodeName": "node", "priorityClassName": "spotwright-guard", "activeDeadlineSeconds": 180,
                "automountServiceAccountToken": false, "containers": [container]},
        });
        ours.rehearse_create("/api/v1/namespaces/spotwright/pods", merged(guard, change))
    };
    for spec in [
        json!({"hostNetwork": true}),
        json!({"activeDeadlineSeconds": 3600}),
        json!({"automountServiceAccountToken": true}),
        json!({"volumes": [{"name": "root", "hostPath": {"path": "/"}}]}),
        json!({"containers": [{"name": "pause", "image": "shell"}]}),
    ] {
        await_refusal("a guard is a pause container", || create(json!({"spec": spec})));
    }
    create(json!({})).unwrap();
}
