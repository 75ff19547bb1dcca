//! Every change that the controller makes to nodes, pods, NodeClaims, the hold and status.

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::core::Request;
use kube::{Api, ResourceExt};
use serde_json::json;
use spotwright_control::nodes::guard::{self, Admission, Guard, Kind};
use spotwright_control::nodes::policy::LivePolicy;
use spotwright_core::cluster::{LivePod, Node};
use spotwright_core::label::HOSTNAME;
use spotwright_core::names::{ADMITTED, DO_NOT_DISRUPT, GUARD, HOLD, RESERVED, SPOTWRIGHT};
use spotwright_core::time::Time;
use spotwright_files::dates::rfc3339;
use spotwright_k8s::crds::karpenter::NodeClaim;
use spotwright_k8s::crds::manifest;
use spotwright_k8s::crds::spot_policy::{SpotPolicy, SpotPolicyStatus};
use spotwright_k8s::lease::Leadership;
use spotwright_k8s::writer::{WriteError, Writer};

/// The PriorityClass of guards, which is below that of any ordinary pod.
const GUARD_PRIORITY: &str = "spotwright-guard";

/// That of gates, which only a critical pod may preempt.
const GATE_PRIORITY: &str = "spotwright-gate";

pub(crate) struct Writes {
    pub writer: Writer,
    /// Where guards and the hold are.
    pub namespace: String,
    pub guard_image: String,
}

impl Writes {
    pub fn leadership(&self) -> &Leadership {
        &self.writer.leadership
    }

    /// Replaces every NodePool's deadline.
    pub async fn hold(&self, deadlines: &BTreeMap<String, Time>) -> Result<(), WriteError> {
        let data: BTreeMap<_, _> =
            deadlines.iter().map(|(pool, end)| (pool, rfc3339(*end))).collect();
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": HOLD}, "data": data});
        let (api, params) =
            (self.writer.api::<ConfigMap>(&self.namespace), PatchParams::apply(SPOTWRIGHT).force());
        self.writer.send(api.patch(HOLD, &params, &Patch::Apply(object))).await.map(drop)
    }

    /// Its node owns it, so Karpenter takes it for a static pod: one that needs no other node, and delays no drain.
    pub async fn create_guard(
        &self,
        Guard { node, claim, kind }: &Guard,
    ) -> Result<(), WriteError> {
        let life = format!("{}s", guard::LIFE.as_secs());
        let (keeps, requests) = match kind {
            Kind::Fill(cpu) => (None, Some(("cpu", format!("{}m", cpu.0)))),
            Kind::Keep | Kind::Gate => (Some((DO_NOT_DISRUPT, life)), None),
        };
        let is_gate = *kind == Kind::Gate;
        let outsiders = json!([
            {"key": ADMITTED, "operator": "NotIn", "values": [claim]},
            // Only a DaemonSet's pods have this label.
            {"key": "pod-template-generation", "operator": "DoesNotExist"},
        ]);
        let term = json!({"topologyKey": HOSTNAME, "namespaceSelector": {}, "labelSelector": {"matchExpressions": outsiders}});
        let gate =
            json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        let pod = json!({
            "metadata": {
                "generateName": "spotwright-guard-",
                "labels": {GUARD: <&str>::from(kind), "sidecar.istio.io/inject": "false"},
                "annotations": BTreeMap::from_iter(keeps),
                "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid, "controller": true}],
            },
            "spec": {
                "nodeName": node.name,
                "priorityClassName": if is_gate { GATE_PRIORITY } else { GUARD_PRIORITY },
                "affinity": is_gate.then_some(gate),
                "activeDeadlineSeconds": guard::LIFE.as_secs(),
                "terminationGracePeriodSeconds": 0,
                "restartPolicy": "Never",
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "tolerations": [{"operator": "Exists"}],
                "containers": [{
                    "name": "pause",
                    "image": self.guard_image,
                    "resources": {"requests": BTreeMap::from_iter(requests)},
                    "securityContext": {
                        "runAsNonRoot": true,
                        "runAsUser": 65535,
                        "allowPrivilegeEscalation": false,
                        "capabilities": {"drop": ["ALL"]},
                        "seccompProfile": {"type": "RuntimeDefault"},
                    },
                }],
            },
        });
        let pod = serde_json::from_value(pod)
            .map_err(|error| WriteError::Impossible(error.to_string()))?;
        self.writer
            .send(self.writer.api::<Pod>(&self.namespace).create(&PostParams::default(), &pod))
            .await
            .map(drop)
    }

    /// Lets a waiting pod through a node's gate.
    pub async fn admit(
        &self,
        Admission { pod, claim, needs_nudge }: &Admission,
    ) -> Result<(), WriteError> {
        let label = json!({"metadata": {"labels": {ADMITTED: claim}}});
        let (api, patch) = (self.writer.api::<Pod>(&pod.shape.namespace), Patch::Merge(label));
        let outcome =
            match self.writer.send(api.patch(&pod.name, &PatchParams::default(), &patch)).await {
                Ok(_) if *needs_nudge => self.nudge(pod).await,
                reply => reply.map(drop),
            };
        match outcome {
            // The chart's admission policy says so of a pod that was bound meanwhile.
            Err(WriteError::Refused { message, .. }) if message.contains("has a node already") => {
                Ok(())
            }
            Err(error) if error.is(404) => Ok(()),
            outcome => outcome,
        }
    }

    /// Adds a toleration that matches no taint.
    ///
    /// kube-scheduler 1.34 does not retry a pod for a new label. It does for a new toleration, if a taint has
    /// refused the pod anywhere, as that of a draining node has.
    async fn nudge(&self, pod: &LivePod) -> Result<(), WriteError> {
        let mut steps = vec![json!({"op": "test", "path": "/metadata/uid", "value": pod.uid})];
        if !pod.has_tolerations {
            steps.push(json!({"op": "add", "path": "/spec/tolerations", "value": []}));
        }
        let value = format!("gate-{}", pod.nudges);
        let toleration = json!({"key": RESERVED, "operator": "Equal", "value": value});
        steps.push(json!({"op": "add", "path": "/spec/tolerations/-", "value": toleration}));
        let path = format!("/api/v1/namespaces/{}/pods/{}", pod.shape.namespace, pod.name);
        match self.writer.json_patch(&path, steps.into()).await {
            // The test has failed: it is another pod of the same name, which the next round sees.
            Err(WriteError::Refused { code: 422, message })
                if !message.contains("ValidatingAdmissionPolicy") =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    pub async fn delete_guard(&self, name: &str) -> Result<(), WriteError> {
        let api = self.writer.api::<Pod>(&self.namespace);
        self.writer.send_opt(api.delete(name, &DeleteParams::default())).await.map(drop)
    }

    /// Those that ran out while nobody led, or that their kubelet refused. The watch does not show them.
    pub async fn delete_failed_guards(&self) -> Result<(), WriteError> {
        let failed = ListParams::default().labels(GUARD).fields("status.phase=Failed");
        let api = self.writer.api::<Pod>(&self.namespace);
        for pod in self.writer.send(api.list_metadata(&failed)).await? {
            self.delete_guard(&pod.name_any()).await?;
        }
        Ok(())
    }

    fn claims(&self) -> Api<NodeClaim> {
        Api::all(self.writer.client.clone())
    }

    /// The NodeClaims that exist at this moment, whatever the watch has shown.
    pub async fn claim_names(&self) -> Result<HashSet<String>, WriteError> {
        let list = self.writer.send(self.claims().list_metadata(&ListParams::default())).await?;
        Ok(list.iter().map(ResourceExt::name_any).collect())
    }

    pub async fn create_claim(&self, claim: &NodeClaim) -> Result<(), WriteError> {
        let mut body = manifest(claim);
        body["status"].take();
        let request = Request::new(self.claims().resource_url())
            .create(&PostParams::default(), body.to_string().into());
        let sent = async {
            self.writer.client.request_text(request.map_err(kube::Error::BuildRequest)?).await
        };
        self.writer.send(sent).await.map(drop)
    }

    pub async fn delete_claim(&self, name: &str) -> Result<(), WriteError> {
        self.writer.send(self.claims().delete(name, &DeleteParams::default())).await.map(drop)
    }

    pub async fn lift_taint(&self, node: &Node) -> Result<(), WriteError> {
        let Some(path) = node.reservation().map(|index| format!("/spec/taints/{index}")) else {
            return Ok(());
        };
        let steps = json!([
            {"op": "test", "path": format!("{path}/key"), "value": RESERVED},
            {"op": "remove", "path": path},
        ]);
        self.writer.json_patch(&format!("/api/v1/nodes/{}", node.name), steps).await
    }

    pub async fn set_status(
        &self,
        policy: &LivePolicy,
        status: &SpotPolicyStatus,
    ) -> Result<(), WriteError> {
        let object =
            json!({"apiVersion": "spotwright.io/v1alpha1", "kind": "SpotPolicy", "status": status});
        let (api, params) = (
            Api::<SpotPolicy>::all(self.writer.client.clone()),
            PatchParams::apply(SPOTWRIGHT).force(),
        );
        self.writer
            .send(api.patch_status(&policy.name, &params, &Patch::Apply(object)))
            .await
            .map(drop)
    }
}
