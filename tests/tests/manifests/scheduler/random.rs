//! Seeded manifests that mix every kind of rule.

use fastrand::Rng;
use serde_json::{Value, json};
use spotwright_optimizer::{Market, Objective, Request, label};

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const CATEGORY: &str = "karpenter.k8s.aws/instance-category";
/// From this seed on, rules between pods are twice as common, and more often about other apps.
pub const TANGLED: u64 = 1000;

/// Objects that every case may refer to. They are the same for all, so the cluster gets them once.
pub fn shared_objects(market: &Market) -> Vec<Value> {
    let mut objects = vec![
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"team": "shop"}}}),
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "batch"}}),
        json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "defaults", "namespace": "batch"},
            "spec": {"limits": [{"type": "Container", "defaultRequest": {"cpu": "700m"}, "default": {"memory": "9Gi"}}]}}),
        json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "sandbox"}, "handler": "kata",
            "overhead": {"podFixed": {"cpu": "600m", "memory": "1Gi"}}, "scheduling": {"nodeSelector": {CATEGORY: "m"}}}),
        json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 1000}),
    ];
    for (namespace, zone) in ["shop", "batch"].into_iter().zip(&market.zones) {
        let in_zone = json!({"matchExpressions": [{"key": "topology.ebs.csi.aws.com/zone", "operator": "In", "values": [zone.name]}]});
        objects.push(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": namespace}, "spec": {
            "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteMany"], "hostPath": {"path": "/data"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
        }}));
        objects.push(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {"name": "data", "namespace": namespace, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            "spec": {"volumeName": namespace, "accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}}));
    }
    objects
}

pub fn vary_policy(seed: u64, request: &mut Request) {
    if seed.is_multiple_of(2) {
        request.policy.objective = Objective::Cost;
    }
    if seed.is_multiple_of(5) {
        request.policy.max_pool_share = 0.5;
    }
}

pub fn manifests(seed: u64, market: &Market) -> Vec<Value> {
    let mut rng = Rng::with_seed(seed);
    let zones = market.zones.iter().take(3).map(|zone| zone.name.as_str()).collect();
    let mut case = Case {
        has_pools: rng.bool(),
        apps: rng.usize(2..=5),
        tangled: seed >= TANGLED,
        rng,
        zones,
    };
    let mut objects: Vec<_> = (0..case.apps).map(|app| case.deployment(app)).collect();
    for index in 0..case.rng.usize(0..=2) {
        objects.push(case.daemon_set(index));
    }
    if case.has_pools {
        objects.extend(case.node_pools());
    }
    // Where a DaemonSet would go on a running node is the reader's own guess, so those cases have none.
    if objects.iter().all(|object| object["kind"] != "DaemonSet") {
        for index in 0..case.rng.usize(0..=3) {
            objects.extend(case.running_node(index));
        }
    }
    objects
}

struct Case<'a> {
    rng: Rng,
    zones: Vec<&'a str>,
    apps: usize,
    has_pools: bool,
    tangled: bool,
}

impl Case<'_> {
    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn relates(&mut self, n: u32) -> bool {
        self.one_in(if self.tangled { n.div_ceil(2) } else { n })
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }

    fn zone(&mut self) -> String {
        self.zones[self.rng.usize(..self.zones.len())].into()
    }

    fn container(&mut self, name: &str) -> Value {
        let amounts = json!({"cpu": self.pick(["100m", "450m", "0.9", "1900m", "3"]), "memory": self.pick(["128Mi", "1G", "3Gi", "7Gi"])});
        let resources = match self.rng.u32(..10) {
            0 => json!({}),
            1 => json!({"limits": amounts}),
            2 => json!({"requests": {"cpu": "250m", "ephemeral-storage": "4Gi"}}),
            _ => json!({"requests": amounts}),
        };
        json!({"name": name, "image": "pause", "resources": resources})
    }

    fn node_requirement(&mut self) -> Value {
        let choices = [
            (label::ZONE, "In", json!([self.zone(), self.zone()])),
            (label::ZONE, "NotIn", json!([self.zone()])),
            (label::CAPACITY_TYPE, "In", json!([self.pick(["spot", "on-demand"])])),
            ("beta.kubernetes.io/arch", "In", json!(["arm64"])),
            (CATEGORY, "NotIn", json!(["c", "t"])),
            ("karpenter.k8s.aws/instance-generation", "Gt", json!(["5"])),
            ("karpenter.k8s.aws/instance-cpu", "Lt", json!(["33"])),
            (
                "karpenter.k8s.aws/instance-local-nvme",
                self.pick(["Exists", "DoesNotExist"]),
                Value::Null,
            ),
            ("rack", self.pick(["In", "NotIn"]), json!(["r1"])),
        ];
        let (key, operator, values) = self.pick(choices);
        json!({"key": key, "operator": operator, "values": values})
    }

    /// The pods that a rule of `app` is about: its own, another app's, or a whole tier.
    fn peers(&mut self, app: usize) -> Value {
        match self.rng.u32(..if self.tangled { 4 } else { 5 }) {
            0 => {
                json!({"labelSelector": {"matchLabels": {"app": format!("app-{}", self.rng.usize(..self.apps))}}})
            }
            1 => {
                json!({"labelSelector": {"matchExpressions": [{"key": "tier", "operator": "In", "values": [tier(app)]}]}})
            }
            2 => {
                json!({"labelSelector": {"matchLabels": {"tier": tier(app)}}, "matchLabelKeys": ["pod-template-hash"]})
            }
            _ => json!({"labelSelector": {"matchLabels": {"app": format!("app-{app}")}}}),
        }
    }

    fn affinity(&mut self, app: usize, topology_key: &str) -> Value {
        let mut term = self.peers(app);
        term["topologyKey"] = json!(topology_key);
        match self.rng.u32(..6) {
            0 => term["namespaceSelector"] = json!({"matchLabels": {"team": "shop"}}),
            1 => term["namespaces"] = json!(["shop", "batch"]),
            _ => {}
        }
        if self.one_in(5) {
            json!({PREFERRED: [{"weight": 1, "podAffinityTerm": term}]})
        } else {
            json!({REQUIRED: [term]})
        }
    }

    fn spread(&mut self, app: usize, topology_key: &str) -> Value {
        let mut rule = self.peers(app);
        rule["topologyKey"] = json!(topology_key);
        rule["maxSkew"] = json!(self.pick([1, 1, 2]));
        rule["whenUnsatisfiable"] =
            json!(self.pick(["DoNotSchedule", "DoNotSchedule", "ScheduleAnyway"]));
        match self.rng.u32(..8) {
            0 => rule["nodeAffinityPolicy"] = json!("Ignore"),
            1 => rule["nodeTaintsPolicy"] = json!("Honor"),
            2 if rule["whenUnsatisfiable"] == "DoNotSchedule" => rule["minDomains"] = json!(2),
            _ => {}
        }
        rule
    }

    fn pod_spec(&mut self) -> Value {
        let mut spec = json!({"containers": [self.container("app")]});
        if self.one_in(4) {
            let mut sidecar = self.container("sidecar");
            sidecar["restartPolicy"] = json!("Always");
            spec["initContainers"] = json!([sidecar, self.container("setup")]);
        } else if self.one_in(10) {
            spec["resources"] = json!({"requests": {"cpu": "3500m", "memory": "10Gi"}});
        } else if self.one_in(12) {
            spec["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] = json!(1);
        }
        if self.one_in(5) {
            let port = self.pick([80, 443]);
            spec["hostNetwork"] = json!(self.rng.bool());
            spec["containers"][0]["ports"] = json!([{"containerPort": port, "hostPort": if spec["hostNetwork"] == true { 0 } else { port }}]);
        }
        let extras = [
            ("runtimeClassName", json!("sandbox")),
            ("priorityClassName", json!("high")),
            ("volumes", json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])),
            ("nodeSelector", json!({label::CAPACITY_TYPE: "on-demand"})),
        ];
        for (field, value) in extras {
            if self.one_in(8) {
                spec[field] = value;
            }
        }
        if self.one_in(3) {
            spec["tolerations"] = json!([self.pick([
                json!({"operator": "Exists"}),
                json!({"key": "dedicated", "value": "heavy"})
            ])]);
        }
        spec
    }

    fn deployment(&mut self, app: usize) -> Value {
        let mut spec = self.pod_spec();
        if self.one_in(3) {
            let terms: Vec<_> = (0..self.rng.u32(1..=2))
                .map(|_| json!({"matchExpressions": [self.node_requirement()]}))
                .collect();
            spec["affinity"]["nodeAffinity"][REQUIRED] = json!({"nodeSelectorTerms": terms});
        }
        if self.one_in(6) {
            spec["affinity"]["nodeAffinity"][PREFERRED] = json!([{"weight": 5, "preference": {"matchExpressions": [self.node_requirement()]}}]);
        }
        if self.relates(4) {
            let key = self.pick([label::HOSTNAME, label::HOSTNAME, label::ZONE]);
            spec["affinity"]["podAntiAffinity"] = self.affinity(app, key);
        }
        if self.relates(5) {
            let key = self.pick([label::HOSTNAME, label::ZONE, label::ZONE]);
            spec["affinity"]["podAffinity"] = self.affinity(app, key);
        }
        let mut spread = Vec::new();
        for (key, odds) in
            [(label::ZONE, 3), (label::HOSTNAME, 6), (label::CAPACITY_TYPE, 8), ("rack", 8)]
        {
            if self.relates(odds) && (key != "rack" || self.has_pools) {
                spread.push(self.spread(app, key));
            }
        }
        if !spread.is_empty() {
            spec["topologySpreadConstraints"] = spread.into();
        }
        let name = format!("app-{app}");
        json!({"kind": "Deployment", "metadata": {"name": name, "namespace": self.pick(["shop", "shop", "batch"])}, "spec": {
            "replicas": self.rng.u32(1..=7),
            "template": {"metadata": {"labels": {"app": name, "tier": tier(app)}}, "spec": spec},
        }})
    }

    fn daemon_set(&mut self, index: usize) -> Value {
        let requests = json!({"cpu": self.pick(["50m", "500m"]), "memory": "200Mi"});
        let mut spec = json!({"containers": [{"name": "agent", "image": "pause", "resources": {"requests": requests}}]});
        if self.rng.bool() {
            spec["tolerations"] = json!([{"operator": "Exists"}]);
        }
        if self.rng.bool() {
            spec["affinity"]["nodeAffinity"][REQUIRED] =
                json!({"nodeSelectorTerms": [{"matchExpressions": [self.node_requirement()]}]});
            if index == 0 && self.rng.bool() {
                spec["containers"][0]["ports"] = json!([{"containerPort": 443, "hostPort": 443}]);
            }
        }
        json!({"kind": "DaemonSet", "metadata": {"name": format!("agent-{index}"), "namespace": "shop"}, "spec": {"template": {"spec": spec}}})
    }

    fn node_pools(&mut self) -> [Value; 3] {
        let racks = json!({"key": "rack", "operator": "In", "values": ["r1", "r2"]});
        let kinds = json!({"key": CATEGORY, "operator": "In", "values": ["c", "m", "r", "g"], "minValues": 1});
        let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "tight"});
        let kubelet = json!({"maxPods": self.pick([6, 110]), "systemReserved": {"cpu": "300m", "memory": "500Mi"}});
        [
            json!({"kind": "NodePool", "metadata": {"name": "general"}, "spec": {
                "template": {"spec": {"nodeClassRef": class, "requirements": [racks, kinds]}},
            }}),
            json!({"kind": "NodePool", "metadata": {"name": "heavy"}, "spec": {
                "weight": self.pick([0, 50]), "limits": {"cpu": self.pick([16, 1000])},
                "template": {"metadata": {"labels": {"rack": "r3"}}, "spec": {
                    "requirements": [{"key": label::ZONE, "operator": "In", "values": [self.zone(), self.zone()]}],
                    "taints": [{"key": "dedicated", "value": "heavy", "effect": self.pick(["NoSchedule", "NoExecute"])}],
                }},
            }}),
            json!({"kind": "EC2NodeClass", "metadata": {"name": "tight"}, "spec": {"amiFamily": "AL2023", "kubelet": kubelet}}),
        ]
    }

    /// A node with one pod on it, which the new pods' rules may be about, and which may have a rule about them.
    fn running_node(&mut self, index: usize) -> [Value; 2] {
        let (name, zone, app) =
            (format!("running-{index}"), self.zone(), self.rng.usize(..self.apps));
        let labels = json!({
            label::HOSTNAME: name, label::ZONE: zone, "topology.ebs.csi.aws.com/zone": zone, label::OS: "linux", CATEGORY: "m",
            label::ARCH: "amd64", label::INSTANCE_TYPE: "m6i.xlarge", label::CAPACITY_TYPE: self.pick(["spot", "on-demand"]),
        });
        let room =
            json!({"cpu": "3920m", "memory": "14Gi", "ephemeral-storage": "17Gi", "pods": 58});
        let mut spec = json!({"nodeName": name, "containers": [self.container("app")]});
        if self.one_in(3) {
            let peers =
                json!({"matchLabels": {"app": format!("app-{}", self.rng.usize(..self.apps))}});
            let term = json!({"labelSelector": peers, "topologyKey": self.pick([label::HOSTNAME, label::ZONE])});
            spec["affinity"] = json!({"podAntiAffinity": {REQUIRED: [term]}});
        }
        let pod_labels = json!({"app": format!("app-{app}"), "tier": tier(app)});
        [
            json!({"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": {"allocatable": room}}),
            json!({"kind": "Pod", "metadata": {"name": format!("old-{app}-{index}"), "namespace": "shop", "labels": pod_labels}, "spec": spec}),
        ]
    }
}

fn tier(app: usize) -> &'static str {
    ["front", "back"][app % 2]
}
