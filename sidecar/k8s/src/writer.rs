//! Requests that change the cluster. None is made without the Lease.

use std::time::Duration;

use kube::Client;
use serde_json::Value;
use spotwright_core::names::SPOTWRIGHT;
use tokio::time::timeout;

use crate::lease::Leadership;

/// No longer than the Lease outlasts a leader's trust in it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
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

pub struct Writer {
    pub client: Client,
    pub leadership: Leadership,
}

impl Writer {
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
