//! A blocking JSON client for the API server, addressed by URL path.

use std::path::Path;

use futures::StreamExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Request;
use kube::core::params::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Client, Config};
use serde_json::Value;

use crate::Json;
use crate::background::block_on;

/// Requests as the user of one kubeconfig. A `collection` is a path such as [`Api::NODES`].
///
/// Methods panic on any failure, unless they return one.
#[derive(Clone)]
pub struct Api(Client);

impl Api {
    /// Nodes.
    pub const NODES: &str = "/api/v1/nodes";
    /// Pods in the namespace `default`.
    pub const PODS: &str = "/api/v1/namespaces/default/pods";
    /// Events in every namespace.
    pub const EVENTS: &str = "/api/v1/events";
    /// Deployments in the namespace `default`.
    pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";
    /// PodDisruptionBudgets in the namespace `default`.
    pub const DISRUPTION_BUDGETS: &str = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
    /// ConfigMaps in the chart's namespace.
    pub const CONFIG_MAPS: &str = "/api/v1/namespaces/spotwright/configmaps";
    /// Karpenter's NodeClaims.
    pub const NODE_CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";
    /// Karpenter's NodePools.
    pub const NODE_POOLS: &str = "/apis/karpenter.sh/v1/nodepools";
    /// DaemonSets in the namespace `default`.
    pub const DAEMON_SETS: &str = "/apis/apps/v1/namespaces/default/daemonsets";
    /// DaemonSets in `kube-system`.
    pub const SYSTEM_DAEMON_SETS: &str = "/apis/apps/v1/namespaces/kube-system/daemonsets";
    /// Deployments in the chart's namespace.
    pub const CHART_DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/spotwright/deployments";
    /// HorizontalPodAutoscalers in the namespace `default`.
    pub const HPAS: &str = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers";
    /// CustomResourceDefinitions.
    pub const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    /// Our SpotPolicies.
    pub const SPOT_POLICIES: &str = "/apis/spotwright.io/v1alpha1/spotpolicies";
    /// Our PredictiveScalers in the namespace `default`.
    pub const PREDICTIVE_SCALERS: &str =
        "/apis/spotwright.io/v1alpha1/namespaces/default/predictivescalers";

    /// Connects on first use.
    pub fn new(kubeconfig: &Path) -> Self {
        let kubeconfig = Kubeconfig::read_from(kubeconfig).expect("the kubeconfig is readable");
        Self(block_on(async move {
            let options = KubeConfigOptions::default();
            let config = Config::from_custom_kubeconfig(kubeconfig, &options);
            let mut config = config.await.expect("the kubeconfig is valid");
            config.proxy_url = None;
            Client::try_from(config).expect("a client is built")
        }))
    }

    /// The same connection for typed and async use.
    pub fn client(&self) -> Client {
        self.0.clone()
    }

    fn send(
        &self,
        request: Result<axum::http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<Value, String> {
        let (client, request) = (self.client(), request.expect("the path is valid"));
        block_on(async move { client.request(request).await.map_err(|error| error.to_string()) })
    }

    /// One object, or why it could not be read.
    pub fn try_get(&self, collection: &str, name: &str) -> Result<Value, String> {
        self.send(Request::new(collection).get(name, &GetParams::default()))
    }

    /// One object.
    #[track_caller]
    pub fn get(&self, collection: &str, name: &str) -> Value {
        self.try_get(collection, name).expect("the object is readable")
    }

    /// Every object of a collection.
    #[track_caller]
    pub fn list(&self, collection: &str) -> Vec<Value> {
        self.list_where(collection, ListParams::default())
    }

    /// The objects that `params` select.
    #[track_caller]
    pub fn list_where(&self, collection: &str, params: ListParams) -> Vec<Value> {
        let list = self.send(Request::new(collection).list(&params));
        list.expect("the collection is listed")["items"].items().to_vec()
    }

    /// Creates an object and returns it as stored.
    #[track_caller]
    pub fn create(&self, collection: &str, object: Value) -> Value {
        self.create_all(collection, [object]).remove(0)
    }

    /// Creates many objects, several at a time.
    #[track_caller]
    pub fn create_all(
        &self,
        collection: &str,
        objects: impl IntoIterator<Item = Value>,
    ) -> Vec<Value> {
        let post = |object: Value| {
            let body = object.to_string().into_bytes();
            let request = Request::new(collection).create(&PostParams::default(), body);
            let (client, request) = (self.client(), request.expect("the path is valid"));
            async move { client.request::<Value>(request).await }
        };
        let posts: Vec<_> = objects.into_iter().map(post).collect();
        let replies: Vec<_> = block_on(futures::stream::iter(posts).buffered(16).collect());
        replies.into_iter().collect::<Result<_, _>>().expect("the objects are created")
    }

    /// Applies a JSON merge patch and returns the result.
    #[track_caller]
    pub fn patch(&self, collection: &str, name: &str, patch: Value) -> Value {
        let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
        self.send(Request::new(collection).patch(name, &params, &patch)).expect("it is patched")
    }

    /// Whether a merge patch of `name`, which may end in a subresource, would be let through. Nothing is stored.
    pub fn rehearse_patch(&self, collection: &str, name: &str, patch: Value) -> Result<(), String> {
        let params = PatchParams::default().dry_run();
        let (path, patch) = (Request::new(collection), Patch::Merge(patch));
        let request = match name.split_once('/') {
            Some((name, subresource)) => path.patch_subresource(subresource, name, &params, &patch),
            None => path.patch(name, &params, &patch),
        };
        self.send(request).map(drop)
    }

    /// The same for a new object.
    pub fn rehearse_create(&self, collection: &str, object: Value) -> Result<(), String> {
        let params = PostParams { dry_run: true, ..PostParams::default() };
        self.send(Request::new(collection).create(&params, object.to_string().into())).map(drop)
    }

    /// Asks for an object's deletion.
    #[track_caller]
    pub fn delete(&self, collection: &str, name: &str) {
        let request = Request::new(collection).delete(name, &DeleteParams::default());
        self.send(request).expect("the object is deleted");
    }

    /// Asks for the deletion of a whole collection, with no grace period.
    #[track_caller]
    pub fn delete_all(&self, collection: &str) {
        let at_once = DeleteParams::default().grace_period(0);
        let request = Request::new(collection).delete_collection(&at_once, &ListParams::default());
        self.send(request).expect("all are deleted");
    }
}
