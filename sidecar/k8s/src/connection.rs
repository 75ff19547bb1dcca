//! One process's connection to its cluster, which all its controllers share.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use kube::{Api, Client};

use crate::StoredText;
use crate::events::Events;
use crate::informers::Informers;
use crate::lease::Election;
use crate::writer::Writer;

/// Clones refer to the same state.
#[derive(Clone)]
pub struct Connection {
    pub client: Client,
    /// Where the Lease and the ConfigMaps are.
    pub namespace: String,
    pub informers: Informers,
    pub events: Events,
    pub election: Arc<Election>,
}

impl Connection {
    /// Reads the kubeconfig or the pod's credentials, and asks the API server nothing yet.
    ///
    /// With no `namespace` it is the context's. No two running replicas may share an `identity`;
    /// one that restarts under the same takes its Lease back at once.
    pub async fn new(namespace: Option<String>, identity: Option<String>) -> kube::Result<Self> {
        let client = Client::try_default().await?;
        let namespace = namespace.unwrap_or_else(|| client.default_namespace().into());
        let identity =
            identity.unwrap_or_else(|| format!("{:016x}", RandomState::new().hash_one(())));
        let events = Events::start(client.clone(), identity.clone());
        let election = Election::new(Api::namespaced(client.clone(), &namespace), identity).into();
        Ok(Self { client, namespace, informers: Informers::default(), events, election })
    }

    pub fn writer(&self) -> Writer {
        Writer { client: self.client.clone(), leadership: self.election.leadership() }
    }

    /// The `key` of the ConfigMap `name`.
    pub fn stored(&self, name: &'static str, key: &'static str) -> StoredText {
        StoredText::new(Api::namespaced(self.client.clone(), &self.namespace), name, key)
    }
}
