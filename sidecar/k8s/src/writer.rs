//! Requests that change the cluster. None is made without the Lease.

use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource};
use serde_json::Value;
use spotwright_core::names::SPOTWRIGHT;
use tokio::time::timeout;

use crate::lease::Leadership;

/// No longer than the Lease outlasts a leader's trust in it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("this replica no longer leads")]
    NotLeader,
    /// The change is not possible, so no request was made.
    #[error("{0}")]
    Impossible(String),
    #[error("{message}")]
    Refused { code: u16, message: String },
    /// The request may have taken effect.
    #[error("{0}")]
    Unanswered(String),
}

impl From<&str> for WriteError {
    fn from(why: &str) -> Self {
        Self::Impossible(why.into())
    }
}

impl WriteError {
    pub fn is(&self, status: u16) -> bool {
        matches!(self, Self::Refused { code, .. } if *code == status)
    }
}

pub struct Writer {
    pub client: Client,
    pub leadership: Leadership,
}

impl Writer {
    /// Its requests are to be passed to [`Self::send`].
    pub fn api<K>(&self, namespace: &str) -> Api<K>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// Only a JSON patch can test a value first, or change one item of a list without racing its other writers.
    pub async fn json_patch(&self, path: &str, steps: Value) -> Result<(), WriteError> {
        let request = http::Request::patch(format!("{path}?fieldManager={SPOTWRIGHT}"))
            .header(http::header::CONTENT_TYPE, "application/json-patch+json")
            .body(steps.to_string().into_bytes());
        let sent =
            async { self.client.request_text(request.map_err(kube::Error::HttpError)?).await };
        self.send(sent).await.map(drop)
    }

    pub async fn send<T>(
        &self,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, WriteError> {
        if !self.leadership.is_held() {
            return Err(WriteError::NotLeader);
        }
        within(REQUEST_TIMEOUT, request).await
    }

    /// `None` if the object, or its kind, does not exist.
    pub async fn send_opt<T>(
        &self,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<Option<T>, WriteError> {
        match self.send(request).await {
            Err(error) if error.is(404) => Ok(None),
            reply => reply.map(Some),
        }
    }
}

/// A request with a time limit. It needs no Lease.
pub async fn within<T>(
    limit: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, WriteError> {
    match timeout(limit, request).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(kube::Error::Api(status))) if status.code < 500 => {
            Err(WriteError::Refused { code: status.code, message: status.message })
        }
        Ok(Err(error)) => Err(WriteError::Unanswered(error.to_string())),
        Err(_) => Err(WriteError::Unanswered("no answer from the API server".into())),
    }
}
