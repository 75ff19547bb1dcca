//! One of the two clusters, reached through the kubeconfig that names it and no other.

use std::error::Error as _;
use std::path::Path;
use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::GroupVersionKind;
use kube::{Api, Client, Config};
use serde_json::{Value, json};

use crate::experiment::Error;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// A kind of object: its group, version and plural name.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Resource(&'static str, &'static str, &'static str);

pub(crate) const NAMESPACES: Resource = Resource("", "v1", "namespaces");
pub(crate) const PODS: Resource = Resource("", "v1", "pods");
pub(crate) const EVENTS: Resource = Resource("", "v1", "events");
pub(crate) const CONFIG_MAPS: Resource = Resource("", "v1", "configmaps");
pub(crate) const DEPLOYMENTS: Resource = Resource("apps", "v1", "deployments");
pub(crate) const HPAS: Resource = Resource("autoscaling", "v2", "horizontalpodautoscalers");
pub(crate) const POD_METRICS: Resource = Resource("metrics.k8s.io", "v1beta1", "pods");
pub(crate) const NODE_POOLS: Resource = Resource("karpenter.sh", "v1", "nodepools");
pub(crate) const NODE_CLAIMS: Resource = Resource("karpenter.sh", "v1", "nodeclaims");
pub(crate) const SPOT_POLICIES: Resource = Resource("spotwright.io", "v1alpha1", "spotpolicies");
pub(crate) const SCALERS: Resource = Resource("spotwright.io", "v1alpha1", "predictivescalers");

pub(crate) struct Cluster {
    /// `baseline` or `experimental`.
    pub role: &'static str,
    pub client: Client,
}

/// The objects of one kind, in a namespace or in the whole cluster.
pub(crate) struct Objects {
    pub api: Api<DynamicObject>,
    role: &'static str,
    plural: &'static str,
}

impl Cluster {
    pub async fn open(role: &'static str, kubeconfig: &Path) -> Result<Self, Error> {
        let refuse = |problem: String| {
            Error::Input(format!("--{role}-kubeconfig {}: {problem}", kubeconfig.display()))
        };
        if is_default(kubeconfig) {
            return Err(refuse(
                "this is the default kubeconfig, whose context any command may change; save one \
                 cluster's with `kubectl config view --minify --flatten --context NAME > FILE`"
                    .into(),
            ));
        }
        let file = Kubeconfig::read_from(kubeconfig).map_err(|error| refuse(error.to_string()))?;
        let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        let client = Client::try_from(config.map_err(|error| refuse(error.to_string()))?);
        Ok(Self { role, client: client.map_err(|error| refuse(error.to_string()))? })
    }

    /// Tells clusters apart, however many addresses and users lead to one.
    pub async fn identity(&self) -> Result<Value, Error> {
        let system = self.all(NAMESPACES).get("kube-system").await?;
        Ok(system.unwrap_or_default()["metadata"]["uid"].clone())
    }

    pub fn all(&self, resource: Resource) -> Objects {
        let api = Api::all_with(self.client.clone(), &resource.described());
        Objects { api, role: self.role, plural: resource.2 }
    }

    pub fn within(&self, namespace: &str, resource: Resource) -> Objects {
        let api = Api::namespaced_with(self.client.clone(), namespace, &resource.described());
        Objects { api, role: self.role, plural: resource.2 }
    }
}

fn is_default(kubeconfig: &Path) -> bool {
    let default =
        std::env::home_dir().and_then(|home| home.join(".kube/config").canonicalize().ok());
    default.is_some() && default == kubeconfig.canonicalize().ok()
}

impl Resource {
    fn described(self) -> ApiResource {
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(self.0, self.1, ""), self.2)
    }
}

impl Objects {
    pub async fn get(&self, name: &str) -> Result<Option<Value>, Error> {
        Ok(self.attempt("get", self.api.get(name)).await?.map(|object| json!(object)))
    }

    /// `None` when the cluster has no such kind.
    pub async fn list(&self, labels: &str) -> Result<Option<Vec<Value>>, Error> {
        let list =
            self.attempt("list", self.api.list(&ListParams::default().labels(labels))).await?;
        Ok(list.map(|list| list.items.iter().map(|object| json!(object)).collect()))
    }

    /// Never takes over an object that exists.
    pub async fn create(&self, object: Value) -> Result<(), Error> {
        let object = serde_json::from_value(object).map_err(|e| self.failure("create", e))?;
        let created = self.attempt("create", self.api.create(&Default::default(), &object)).await?;
        created.map(drop).ok_or_else(|| self.failure("create", "the cluster has no such kind"))
    }

    /// A JSON merge patch. An object that has gone needs none.
    pub async fn patch(&self, name: &str, patch: Value) -> Result<(), Error> {
        let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
        self.attempt("patch", self.api.patch(name, &params, &patch)).await.map(drop)
    }

    pub async fn delete(&self, name: &str) -> Result<(), Error> {
        self.attempt("delete", self.api.delete(name, &Default::default())).await.map(drop)
    }

    /// `None` for "not found".
    async fn attempt<T>(
        &self,
        verb: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<Option<T>, Error> {
        match tokio::time::timeout(REQUEST_TIMEOUT, request).await {
            Ok(Ok(reply)) => Ok(Some(reply)),
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => Ok(None),
            Ok(Err(kube::Error::Api(status))) => Err(self.failure(verb, &status.message)),
            Ok(Err(error)) => {
                let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
                Err(self.failure(verb, root.unwrap_or(&error)))
            }
            Err(_) => Err(self.failure(verb, "no answer")),
        }
    }

    fn failure(&self, verb: &str, cause: impl std::fmt::Display) -> Error {
        Error::Failed(format!(
            "cannot {verb} {} in the {} cluster: {cause}",
            self.plural, self.role
        ))
    }
}

/// The elements of what may not be an array.
pub(crate) fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// The condition of this type in an object's status.
pub(crate) fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).find(|condition| condition["type"] == kind)
}

pub(crate) fn holds(object: &Value, kind: &str) -> bool {
    condition(object, kind).is_some_and(|condition| condition["status"] == "True")
}
