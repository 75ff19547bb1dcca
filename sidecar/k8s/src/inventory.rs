//! One read-only listing of everything that a plan for a whole cluster depends on.

use std::time::Duration;

use kube::Client;
use kube::core::Request;
use kube::core::params::ListParams;
use serde_json::Value;

use crate::manifests::{Options, Reader};
use crate::objects::{KARPENTER, UNFINISHED};

/// kubectl's page size. A page is dropped once it is read, so memory follows the pods' rules, not their text.
const PAGE: u32 = 500;
/// The API server gives up on a list after a minute itself.
const PAGE_TIMEOUT: Duration = Duration::from_secs(70);

/// What to do when the user may not list a kind.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// Fail: without it the plan would be of some other cluster.
    Essential,
    /// Go on, and say so.
    Helpful,
}

/// Each kind, its API and its resource name. Nodes come after pods, so that every pod's node is listed.
const LISTS: [(&str, &str, &str, Need); 20] = [
    ("Pod", "api/v1", "pods", Need::Essential),
    ("Node", "api/v1", "nodes", Need::Essential),
    ("DaemonSet", "apis/apps/v1", "daemonsets", Need::Essential),
    ("NodePool", "apis/karpenter.sh/v1", "nodepools", Need::Helpful),
    ("EC2NodeClass", "apis/karpenter.k8s.aws/v1", "ec2nodeclasses", Need::Helpful),
    ("NodeClass", "apis/eks.amazonaws.com/v1", "nodeclasses", Need::Helpful),
    ("NodeOverlay", "apis/karpenter.sh/v1alpha1", "nodeoverlays", Need::Helpful),
    ("CSINode", "apis/storage.k8s.io/v1", "csinodes", Need::Helpful),
    ("Deployment", "apis/apps/v1", "deployments", Need::Helpful),
    ("ReplicaSet", "apis/apps/v1", "replicasets", Need::Helpful),
    ("StatefulSet", "apis/apps/v1", "statefulsets", Need::Helpful),
    ("PersistentVolumeClaim", "api/v1", "persistentvolumeclaims", Need::Helpful),
    ("PersistentVolume", "api/v1", "persistentvolumes", Need::Helpful),
    ("StorageClass", "apis/storage.k8s.io/v1", "storageclasses", Need::Helpful),
    ("Namespace", "api/v1", "namespaces", Need::Helpful),
    ("LimitRange", "api/v1", "limitranges", Need::Helpful),
    ("RuntimeClass", "apis/node.k8s.io/v1", "runtimeclasses", Need::Helpful),
    ("PriorityClass", "apis/scheduling.k8s.io/v1", "priorityclasses", Need::Helpful),
    ("HorizontalPodAutoscaler", "apis/autoscaling/v2", "horizontalpodautoscalers", Need::Helpful),
    ("PredictiveScaler", "apis/spotwright.io/v1alpha1", "predictivescalers", Need::Helpful),
];

/// What only an audit lists.
const AUDIT_LISTS: [(&str, &str, &str, Need); 2] = [
    ("PodDisruptionBudget", "apis/policy/v1", "poddisruptionbudgets", Need::Essential),
    (
        "VerticalPodAutoscaler",
        "apis/autoscaling.k8s.io/v1",
        "verticalpodautoscalers",
        Need::Helpful,
    ),
];

/// Why a cluster could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no usable kubeconfig.
    #[error("no cluster to read; choose one with `kubectl config use-context` or KUBECONFIG: {0}")]
    Context(String),
    /// A request failed.
    #[error("cannot list {resource} at {server}: {cause}")]
    List {
        /// What was asked for.
        resource: &'static str,
        /// The API server's address.
        server: String,
        /// What went wrong.
        cause: String,
    },
}

/// A cluster's objects.
pub struct Inventory {
    /// It has read them all.
    pub reader: Reader,
    /// What could not be read.
    pub warnings: Vec<String>,
}

/// Reads the cluster of the current context: for an `audit`, or else to plan its pods afresh.
pub async fn read(audit: bool) -> Result<Inventory, Error> {
    let config = kube::Config::infer().await.map_err(|e| Error::Context(causes(&e)))?;
    let server = config.cluster_url.to_string();
    let client = Client::try_from(config).map_err(|e| Error::Context(causes(&e)))?;

    let options = Options { live: true, afresh: !audit, audit, ..Options::default() };
    let mut listing = Listing { client, reader: Reader::new(options), unread: Vec::new() };
    let mut forbidden = Vec::new();
    for (kind, api, resource, need) in
        LISTS.into_iter().chain(AUDIT_LISTS.into_iter().filter(|_| audit))
    {
        let cause = match listing.list(kind, &format!("/{api}/{resource}")).await {
            Ok(()) => continue,
            // A CRD that is not installed.
            Err(Refusal::Status(404, _)) if need == Need::Helpful => continue,
            Err(Refusal::Status(403, _)) if need == Need::Helpful => {
                forbidden.push(resource);
                continue;
            }
            Err(Refusal::Status(_, cause) | Refusal::Transport(cause)) => cause,
        };
        return Err(Error::List { resource, server, cause });
    }

    let mut warnings = Vec::new();
    if !forbidden.is_empty() {
        let resources = forbidden.join(", ");
        warnings.push(format!("planned without {resources}, which you may not list"));
    }
    if let Some(first) = listing.unread.first() {
        let count = listing.unread.len();
        warnings.push(format!("objects left out as unreadable: {count}; the first is {first}"));
    }
    Ok(Inventory { reader: listing.reader, warnings })
}

enum Refusal {
    Status(u16, String),
    Transport(String),
}

struct Listing {
    client: Client,
    reader: Reader,
    /// One odd object, which the user may not own, should not stop the plan for all the rest.
    unread: Vec<crate::Error>,
}

impl Listing {
    async fn list(&mut self, kind: &str, path: &str) -> Result<(), Refusal> {
        let mut params = ListParams::default().limit(PAGE);
        if kind == "Pod" {
            params = params.fields(UNFINISHED);
        } else if kind == "Deployment" {
            params = params.labels(KARPENTER);
        }
        loop {
            let mut page = self.page(path, &params).await?;
            let items = page.get_mut("items").and_then(Value::as_array_mut);
            for item in items.into_iter().flatten().filter(|item| item.is_object()) {
                item["kind"] = kind.into();
                let parts = [
                    item["metadata"]["namespace"].as_str(),
                    Some(kind),
                    item["metadata"]["name"].as_str(),
                ];
                let name = parts.into_iter().flatten().collect::<Vec<_>>().join("/");
                let read = match kind {
                    "Deployment" | "ReplicaSet" | "StatefulSet" => {
                        self.reader.reference(&name, item)
                    }
                    _ => self.reader.object(&name, item),
                };
                self.unread.extend(read.err());
            }
            match page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()) {
                Some(token) => params = params.continue_token(token),
                None => return Ok(()),
            }
        }
    }

    async fn page(&self, path: &str, params: &ListParams) -> Result<Value, Refusal> {
        let request =
            Request::new(path).list(params).map_err(|e| Refusal::Transport(causes(&e)))?;
        match tokio::time::timeout(PAGE_TIMEOUT, self.client.request(request)).await {
            Ok(Ok(page)) => Ok(page),
            Ok(Err(kube::Error::Api(status))) => {
                Err(Refusal::Status(status.code, status.message.clone()))
            }
            Ok(Err(error)) => Err(Refusal::Transport(causes(&error))),
            Err(_) => Err(Refusal::Transport(format!("no answer in {} s", PAGE_TIMEOUT.as_secs()))),
        }
    }
}

/// An error with the causes that its own text leaves out, such as a refused connection.
fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(error.source(), |cause| cause.source());
    chain.map(ToString::to_string).fold(error.to_string(), |text, cause| {
        if text.contains(&cause) { text } else { format!("{text}: {cause}") }
    })
}
