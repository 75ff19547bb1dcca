//! One text in a ConfigMap, safe against two writers.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::PostParams;
use tokio::sync::Mutex;

use crate::writer::within;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// A key of a ConfigMap in the controller's namespace. Errors are sentences for the log.
pub struct StoredText {
    api: Api<ConfigMap>,
    name: &'static str,
    key: &'static str,
    /// As last read or written. Its resource version makes a stale write fail.
    known: Mutex<ConfigMap>,
}

impl StoredText {
    pub fn new(api: Api<ConfigMap>, name: &'static str, key: &'static str) -> Self {
        Self { api, name, key, known: Mutex::default() }
    }

    /// The text, or `None` if none was ever saved.
    pub async fn load(&self) -> Result<Option<String>, String> {
        let mut known = self.known.lock().await;
        *known = self.ask("read", self.api.get_opt(self.name)).await?.unwrap_or_default();
        Ok(known.data.as_ref().and_then(|data| data.get(self.key)).cloned())
    }

    /// Replaces the text. Fails if another process has written since the last load or save.
    pub async fn save(&self, text: String) -> Result<(), String> {
        let mut known = self.known.lock().await;
        let mut next = known.clone();
        next.metadata.name = Some(self.name.into());
        next.data.get_or_insert_default().insert(self.key.into(), text);
        let params = PostParams::default();
        *known = match next.metadata.resource_version {
            Some(_) => self.ask("write", self.api.replace(self.name, &params, &next)).await?,
            None => self.ask("create", self.api.create(&params, &next)).await?,
        };
        Ok(())
    }

    async fn ask<T>(
        &self,
        verb: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, String> {
        let reply = within(REQUEST_TIMEOUT, request).await;
        reply.map_err(|error| format!("cannot {verb} the ConfigMap {}: {error}", self.name))
    }
}
