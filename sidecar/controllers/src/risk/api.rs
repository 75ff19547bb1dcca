//! Requests to the API server, as JSON by path. None is made without the Lease.

use http::Method;
use http::header::CONTENT_TYPE;
use serde_json::Value;
use spotwright_k8s::writer::{WriteError, Writer};

const JSON: &str = "application/json";

#[derive(Debug, thiserror::Error)]
pub(super) enum Trouble {
    /// Nothing was changed.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    NotFound(String),
    /// The request may have taken effect.
    #[error("{0}")]
    Unanswered(String),
}

impl From<&str> for Trouble {
    fn from(why: &str) -> Self {
        Self::Refused(why.into())
    }
}

/// Whether a change is only tried, to learn if the API server would accept it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Run {
    Dry,
    Real,
}

pub(super) struct Api(pub Writer);

impl Api {
    pub async fn get(&self, path: &str) -> Result<Option<Value>, Trouble> {
        match self.send(Method::GET, path, JSON, None, Run::Real).await {
            Err(Trouble::NotFound(_)) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Nothing for a kind that the cluster lacks.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>, Trouble> {
        Ok(items(&self.get(path).await?.unwrap_or_default()["items"]).cloned().collect())
    }

    pub async fn post(&self, path: &str, body: &Value, run: Run) -> Result<Value, Trouble> {
        self.send(Method::POST, path, JSON, Some(body), run).await
    }

    /// Changes `spec`, unless the object has changed since it was `read`.
    pub async fn patch(
        &self,
        path: &str,
        read: &Value,
        spec: Value,
        run: Run,
    ) -> Result<(), Trouble> {
        let version = &read["metadata"]["resourceVersion"];
        let body = serde_json::json!({"metadata": {"resourceVersion": version}, "spec": spec});
        // Only a strategic patch merges containers by name, and custom resources take none.
        let kind = match read["kind"].as_str() {
            Some("Pod") => "application/strategic-merge-patch+json",
            _ => "application/merge-patch+json",
        };
        self.send(Method::PATCH, path, kind, Some(&body), run).await.map(drop)
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
        run: Run,
    ) -> Result<Value, Trouble> {
        let uri = if run == Run::Dry { format!("{path}?dryRun=All") } else { path.into() };
        let request =
            http::Request::builder().method(method).uri(uri).header(CONTENT_TYPE, content_type);
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into_bytes());
        let request = request.map_err(|error| Trouble::Refused(error.to_string()))?;
        match self.0.send(self.0.client.request_text(request)).await {
            Ok(text) => serde_json::from_str(&text).map_err(|e| Trouble::Unanswered(e.to_string())),
            Err(WriteError::Refused { code: 404, message }) => Err(Trouble::NotFound(message)),
            Err(WriteError::Unanswered(cause)) => Err(Trouble::Unanswered(cause)),
            Err(refusal) => Err(Trouble::Refused(refusal.to_string())),
        }
    }
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
