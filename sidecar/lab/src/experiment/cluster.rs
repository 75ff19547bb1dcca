//! One of the two clusters, reached through the kubeconfig that names it and no other.

use std::path::Path;
use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DynamicObject, ListParams, ObjectList, Patch};
use kube::config::Kubeconfig;
use kube::core::{Request, request};
use kube::{Client, Config, Resource};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use spotwright_k8s::informers::Kind;
use spotwright_server::failure::{Failure, root_cause};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Cluster {
    /// `baseline` or `experimental`.
    pub role: &'static str,
    pub client: Client,
}

/// The objects of one kind, in a namespace or in the whole cluster. Errors name the kind and the cluster.
pub(crate) struct Collection<'a> {
    cluster: &'a Cluster,
    resource: ApiResource,
    path: Request,
}

/// What the conditions of Kubernetes, Karpenter and Spotwright have in common.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Condition {
    r#type: String,
    pub status: String,
    pub message: Option<String>,
}

impl Cluster {
    pub async fn open(role: &'static str, kubeconfig: &Path) -> Result<Self, Failure> {
        let refuse = |problem: String| {
            Failure::Input(format!("--{role}-kubeconfig {}: {problem}", kubeconfig.display()))
        };
        if is_default(kubeconfig) {
            return Err(refuse(
                "this is the default kubeconfig, whose context any command may change; save one \
                 cluster's with `kubectl config view --minify --flatten --context NAME > FILE`"
                    .into(),
            ));
        }
        let file = Kubeconfig::read_from(kubeconfig).map_err(|error| refuse(error.to_string()))?;
        let config = Config::from_custom_kubeconfig(file, &Default::default()).await;
        let client = Client::try_from(config.map_err(|error| refuse(error.to_string()))?);
        Ok(Self { role, client: client.map_err(|error| refuse(error.to_string()))? })
    }

    /// Tells clusters apart, however many addresses and users lead to one.
    pub async fn identity(&self) -> Result<Option<String>, Failure> {
        let system: Option<Namespace> = self.all::<Namespace>().get("kube-system").await?;
        Ok(system.and_then(|namespace| namespace.metadata.uid))
    }

    /// `None` when the cluster has no such kind.
    pub async fn list<K: Kind>(&self, labels: &str) -> Result<Option<Vec<K>>, Failure> {
        self.all::<K>().list(labels).await
    }

    pub fn all<K: Kind>(&self) -> Collection<'_> {
        self.collection(ApiResource::erase::<K>(&()), None)
    }

    pub fn collection(&self, resource: ApiResource, namespace: Option<&str>) -> Collection<'_> {
        let path = Request::new(DynamicObject::url_path(&resource, namespace));
        Collection { cluster: self, resource, path }
    }
}

fn is_default(kubeconfig: &Path) -> bool {
    let default =
        std::env::home_dir().and_then(|home| home.join(".kube/config").canonicalize().ok());
    default.is_some() && default == kubeconfig.canonicalize().ok()
}

impl Collection<'_> {
    async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Failure> {
        self.send("get", self.path.get(name, &Default::default())).await
    }

    /// The condition of this type in an object's status.
    pub async fn condition(&self, name: &str, kind: &str) -> Result<Condition, Failure> {
        let object: Value = self.get(name).await?.unwrap_or_default();
        let all = Vec::<Condition>::deserialize(&object["status"]["conditions"]);
        Ok(all.into_iter().flatten().find(|found| found.r#type == kind).unwrap_or_default())
    }

    /// `None` when the cluster has no such kind.
    pub async fn list<T: Clone + DeserializeOwned>(
        &self,
        labels: &str,
    ) -> Result<Option<Vec<T>>, Failure> {
        let list = self.send("list", self.path.list(&ListParams::default().labels(labels))).await?;
        Ok(list.map(|list: ObjectList<T>| list.items))
    }

    /// Adds the `apiVersion` and `kind`. It never takes over an object that exists.
    pub async fn create(&self, mut object: Value) -> Result<(), Failure> {
        object["apiVersion"] = self.resource.api_version.as_str().into();
        object["kind"] = self.resource.kind.as_str().into();
        let request = self.path.create(&Default::default(), object.to_string().into());
        let created = self.send::<IgnoredAny>("create", request).await?;
        created.map(drop).ok_or_else(|| self.failure("create", "the cluster has no such kind"))
    }

    /// A JSON merge patch. An object that has gone needs none.
    pub async fn patch(&self, name: &str, patch: Value) -> Result<(), Failure> {
        let request = self.path.patch(name, &Default::default(), &Patch::Merge(patch));
        self.send::<IgnoredAny>("patch", request).await.map(drop)
    }

    pub async fn delete(&self, name: &str) -> Result<(), Failure> {
        let request = self.path.delete(name, &Default::default());
        self.send::<IgnoredAny>("delete", request).await.map(drop)
    }

    /// Returns how many objects have these labels, those that were being deleted already included.
    pub async fn delete_selected(&self, labels: &str) -> Result<usize, Failure> {
        let found: Vec<DynamicObject> = self.list(labels).await?.unwrap_or_default();
        let live = found.iter().filter(|object| object.metadata.deletion_timestamp.is_none());
        for name in live.filter_map(|object| object.metadata.name.as_ref()) {
            self.delete(name).await?;
        }
        Ok(found.len())
    }

    /// `None` for "not found".
    async fn send<T: DeserializeOwned>(
        &self,
        verb: &str,
        request: Result<http::Request<Vec<u8>>, request::Error>,
    ) -> Result<Option<T>, Failure> {
        let request = request.map_err(|error| self.failure(verb, &error.to_string()))?;
        match tokio::time::timeout(REQUEST_TIMEOUT, self.cluster.client.request(request)).await {
            Ok(Ok(reply)) => Ok(Some(reply)),
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => Ok(None),
            Ok(Err(kube::Error::Api(status))) => Err(self.failure(verb, &status.message)),
            Ok(Err(error)) => Err(self.failure(verb, &root_cause(&error))),
            Err(_) => Err(self.failure(verb, "no answer")),
        }
    }

    fn failure(&self, verb: &str, cause: &str) -> Failure {
        let (plural, role) = (&self.resource.plural, self.cluster.role);
        Failure::Failed(format!("cannot {verb} {plural} in the {role} cluster: {cause}"))
    }
}
