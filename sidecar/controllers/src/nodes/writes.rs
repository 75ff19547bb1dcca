//! Every change that the controller makes to nodes, pods, NodeClaims and status.

use std::collections::HashSet;

use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::core::Request;
use kube::{Api, ResourceExt};
use serde_json::json;
use spotwright_control::nodes::policy::LivePolicy;
use spotwright_control::nodes::provisioning::steering::TolerationPatch;
use spotwright_core::cluster::Node;
use spotwright_core::names::{RESERVED, SPOTWRIGHT};
use spotwright_k8s::crds::karpenter::NodeClaim;
use spotwright_k8s::crds::manifest;
use spotwright_k8s::crds::spot_policy::{SpotPolicy, SpotPolicyStatus};
use spotwright_k8s::writer::{WriteError, Writer};

pub(crate) struct Writes(pub Writer);

impl Writes {
    fn claims(&self) -> Api<NodeClaim> {
        Api::all(self.0.client.clone())
    }

    /// The NodeClaims that exist at this moment, whatever the watch has shown.
    pub async fn claim_names(&self) -> Result<HashSet<String>, WriteError> {
        let list = self.0.send(self.claims().list_metadata(&ListParams::default())).await?;
        Ok(list.iter().map(ResourceExt::name_any).collect())
    }

    pub async fn create_claim(&self, claim: &NodeClaim) -> Result<(), WriteError> {
        let mut body = manifest(claim);
        body["status"].take();
        let request = Request::new(self.claims().resource_url())
            .create(&PostParams::default(), body.to_string().into());
        let sent =
            async { self.0.client.request_text(request.map_err(kube::Error::BuildRequest)?).await };
        self.0.send(sent).await.map(drop)
    }

    pub async fn delete_claim(&self, name: &str) -> Result<(), WriteError> {
        self.0.send(self.claims().delete(name, &DeleteParams::default())).await.map(drop)
    }

    pub async fn tolerate(&self, patch: &TolerationPatch) -> Result<(), WriteError> {
        let pod = &patch.pod;
        let any = patch.any.then(|| json!({"key": RESERVED, "operator": "Exists"}));
        let named = patch
            .nodes
            .iter()
            .map(|name| json!({"key": RESERVED, "operator": "Equal", "value": name}));
        let mut steps = vec![json!({"op": "test", "path": "/metadata/uid", "value": pod.uid})];
        if !pod.has_tolerations {
            steps.push(json!({"op": "add", "path": "/spec/tolerations", "value": []}));
        }
        let append =
            |toleration| json!({"op": "add", "path": "/spec/tolerations/-", "value": toleration});
        steps.extend(any.into_iter().chain(named).map(append));
        let path = format!("/api/v1/namespaces/{}/pods/{}", pod.shape.namespace, pod.name);
        match self.0.json_patch(&path, steps.into()).await {
            // The chart's admission policy says so of a pod that was bound meanwhile, and so needs no toleration.
            Err(WriteError::Refused { message, .. }) if message.contains("has a node already") => {
                Ok(())
            }
            outcome => outcome,
        }
    }

    pub async fn release(&self, node: &Node) -> Result<(), WriteError> {
        let Some(index) = node.reservation() else { return Ok(()) };
        let steps = vec![
            json!({"op": "test", "path": format!("/spec/taints/{index}/key"), "value": RESERVED}),
            json!({"op": "remove", "path": format!("/spec/taints/{index}")}),
        ];
        self.0.json_patch(&format!("/api/v1/nodes/{}", node.name), steps.into()).await
    }

    pub async fn set_status(
        &self,
        policy: &LivePolicy,
        status: &SpotPolicyStatus,
    ) -> Result<(), WriteError> {
        let object =
            json!({"apiVersion": "spotwright.io/v1alpha1", "kind": "SpotPolicy", "status": status});
        let (api, params) =
            (Api::<SpotPolicy>::all(self.0.client.clone()), PatchParams::apply(SPOTWRIGHT).force());
        self.0.send(api.patch_status(&policy.name, &params, &Patch::Apply(object))).await.map(drop)
    }
}
