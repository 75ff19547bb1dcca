//! Every change that the controller makes to nodes, pods, NodeClaims and status. None is made without the Lease.

use std::collections::HashSet;
use std::time::Duration;

use kube::api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use kube::core::Request;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::lease::Leadership;
use crate::names::{RESERVED, SPOTWRIGHT};
use crate::objects::{LivePolicy, Node};
use crate::provisioning::steering::Ticket;
use crate::spot_policy::{SpotPolicy, SpotPolicyStatus};
use crate::watches::resource;

/// No longer than the Lease outlasts a leader's trust in it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";

#[derive(Debug, thiserror::Error)]
pub(crate) enum WriteError {
    #[error("this replica no longer leads")]
    Deposed,
    #[error("{message}")]
    Refused { code: u16, message: String },
    /// The request may have taken effect.
    #[error("{0}")]
    Unanswered(String),
}

impl WriteError {
    pub fn is(&self, status: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == status)
    }
}

pub(crate) struct Writes {
    pub client: Client,
    pub leadership: Leadership,
}

impl Writes {
    /// The NodeClaims that exist at this moment, whatever the watch has shown.
    pub async fn claim_names(&self) -> Result<HashSet<String>, WriteError> {
        let claims = resource("karpenter.sh/v1", "NodeClaim");
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &claims);
        let list = self.send(api.list_metadata(&ListParams::default())).await?;
        Ok(list.iter().map(ResourceExt::name_any).collect())
    }

    pub async fn create_claim(&self, claim: &Value) -> Result<(), WriteError> {
        let request = Request::new(CLAIMS).create(&PostParams::default(), claim.to_string().into());
        self.send(async {
            self.client.request_text(request.map_err(kube::Error::BuildRequest)?).await
        })
        .await
        .map(drop)
    }

    pub async fn delete_claim(&self, name: &str) -> Result<(), WriteError> {
        let request = Request::new(CLAIMS).delete(name, &DeleteParams::default());
        self.send(async {
            self.client.request_text(request.map_err(kube::Error::BuildRequest)?).await
        })
        .await
        .map(drop)
    }

    pub async fn tolerate(&self, ticket: &Ticket) -> Result<(), WriteError> {
        let pod = &ticket.pod;
        let any = ticket.any.then(|| json!({"key": RESERVED, "operator": "Exists"}));
        let named = ticket
            .machines
            .iter()
            .map(|name| json!({"key": RESERVED, "operator": "Equal", "value": name}));
        let mut steps = vec![json!({"op": "test", "path": "/metadata/uid", "value": pod.uid})];
        if !pod.has_tolerations {
            steps.push(json!({"op": "add", "path": "/spec/tolerations", "value": []}));
        }
        let append =
            |toleration| json!({"op": "add", "path": "/spec/tolerations/-", "value": toleration});
        steps.extend(any.into_iter().chain(named).map(append));
        let pods = format!("/api/v1/namespaces/{}/pods", pod.shape.namespace);
        match self.json_patch(&pods, &pod.name, steps).await {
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
        self.json_patch("/api/v1/nodes", &node.name, steps).await
    }

    pub async fn set_status(
        &self,
        policy: &LivePolicy,
        status: &SpotPolicyStatus,
    ) -> Result<(), WriteError> {
        let object =
            json!({"apiVersion": "spotwright.io/v1alpha1", "kind": "SpotPolicy", "status": status});
        let (api, params) =
            (Api::<SpotPolicy>::all(self.client.clone()), PatchParams::apply(SPOTWRIGHT).force());
        self.send(api.patch_status(&policy.name, &params, &Patch::Apply(object))).await.map(drop)
    }

    /// Only a JSON patch can change one item of these lists without racing their other writers.
    async fn json_patch(
        &self,
        collection: &str,
        name: &str,
        steps: Vec<Value>,
    ) -> Result<(), WriteError> {
        let request =
            Request::new(collection).patch(name, &PatchParams::default(), &Patch::Merge(steps));
        let sent = self.send(async {
            let mut request = request.map_err(kube::Error::BuildRequest)?;
            let content_type = http::HeaderValue::from_static("application/json-patch+json");
            request.headers_mut().insert(http::header::CONTENT_TYPE, content_type);
            self.client.request_text(request).await
        });
        sent.await.map(drop)
    }

    async fn send<T>(
        &self,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, WriteError> {
        if !self.leadership.is_held() {
            return Err(WriteError::Deposed);
        }
        match timeout(REQUEST_TIMEOUT, request).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(kube::Error::Api(status))) if status.code < 500 => {
                Err(WriteError::Refused { code: status.code, message: status.message })
            }
            Ok(Err(error)) => Err(WriteError::Unanswered(error.to_string())),
            Err(_) => Err(WriteError::Unanswered("no answer from the API server".into())),
        }
    }
}
