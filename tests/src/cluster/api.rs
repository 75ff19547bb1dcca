//! A blocking JSON client for the API server, addressed by URL path.

use std::path::Path;
use std::sync::{LazyLock, mpsc};

use futures::StreamExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Request;
use kube::core::params::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Client, Config};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::wait::{PATIENCE, wait_for};

/// Runs `future` on a runtime of our own, so that it does not matter whether the caller is in one.
fn block_on<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime starts"));
    let (sender, receiver) = mpsc::channel();
    RUNTIME.spawn(async move { sender.send(future.await).ok() });
    receiver.recv().expect("the request does not panic")
}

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

    /// One object, or why it could not be read.
    pub fn try_get(&self, collection: &str, name: &str) -> Result<Value, String> {
        let request = Request::new(collection).get(name, &GetParams::default());
        let (client, request) = (self.client(), request.expect("the path is valid"));
        block_on(async move { client.request(request).await.map_err(|error| error.to_string()) })
    }

    /// One object.
    #[track_caller]
    pub fn get(&self, collection: &str, name: &str) -> Value {
        self.try_get(collection, name).expect("the object is readable")
    }

    /// Waits until an object's condition `kind` has this `reason`, and returns its message.
    #[track_caller]
    pub fn await_condition(
        &self,
        collection: &str,
        name: &str,
        kind: &str,
        reason: &str,
    ) -> String {
        wait_for(&format!("{kind} of {name} to be {reason}"), PATIENCE, || {
            let object = self.get(collection, name);
            let mut all = object["status"]["conditions"].as_array()?.iter();
            let found = all.find(|c| c["type"] == kind && c["reason"] == reason)?;
            found["message"].as_str().map(String::from)
        })
    }

    /// Every object of a collection.
    #[track_caller]
    pub fn list(&self, collection: &str) -> Vec<Value> {
        self.list_where(collection, ListParams::default())
    }

    /// The objects that `params` select.
    #[track_caller]
    pub fn list_where(&self, collection: &str, params: ListParams) -> Vec<Value> {
        let request = Request::new(collection).list(&params).expect("the path is valid");
        let client = self.client();
        let reply = block_on(async move { client.request::<Value>(request).await });
        serde_json::from_value(reply.expect("the collection is listed")["items"].take())
            .expect("a list has items")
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
        let request =
            Request::new(collection).patch(name, &PatchParams::default(), &Patch::Merge(patch));
        let (client, request) = (self.client(), request.expect("the path is valid"));
        block_on(async move { client.request(request).await }).expect("the object is patched")
    }

    /// Whether a merge patch of `name`, which may end in a subresource, would be let through. Nothing is stored.
    pub fn rehearse_patch(&self, collection: &str, name: &str, patch: Value) -> Result<(), String> {
        let params = PatchParams::default().dry_run();
        let (path, patch) = (Request::new(collection), Patch::Merge(patch));
        let request = match name.split_once('/') {
            Some((name, subresource)) => path.patch_subresource(subresource, name, &params, &patch),
            None => path.patch(name, &params, &patch),
        };
        let (client, request) = (self.client(), request.expect("the path is valid"));
        block_on(async move { client.request_text(request).await })
            .map(drop)
            .map_err(|e| e.to_string())
    }

    /// The same for a new object.
    pub fn rehearse_create(&self, collection: &str, object: Value) -> Result<(), String> {
        let params = PostParams { dry_run: true, ..PostParams::default() };
        let request = Request::new(collection).create(&params, object.to_string().into());
        let (client, request) = (self.client(), request.expect("the path is valid"));
        block_on(async move { client.request_text(request).await })
            .map(drop)
            .map_err(|e| e.to_string())
    }

    /// Asks for an object's deletion.
    #[track_caller]
    pub fn delete(&self, collection: &str, name: &str) {
        let request = Request::new(collection).delete(name, &DeleteParams::default());
        let (client, request) = (self.client(), request.expect("the path is valid"));
        block_on(async move { client.request_text(request).await }).expect("the object is deleted");
    }

    /// Asks for the deletion of a whole collection, with no grace period.
    #[track_caller]
    pub fn delete_all(&self, collection: &str) {
        let at_once = DeleteParams::default().grace_period(0);
        let request = Request::new(collection).delete_collection(&at_once, &ListParams::default());
        let (client, request) = (self.client(), request.expect("the path is valid"));
        block_on(async move { client.request_text(request).await }).expect("all are deleted");
    }
}
