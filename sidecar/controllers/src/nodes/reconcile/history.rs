//! Reads and writes the history. Provisioning goes on without it when it cannot be had.

use std::time::Duration;

use spotwright_control::nodes::learning::{History, Unreadable};
use spotwright_k8s::StoredText;
use tokio::time::Instant;

/// A failing ConfigMap must not slow every round.
const RETRY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct StoredHistory {
    pub history: History,
    /// What the ConfigMap holds, once that is known.
    stored: Option<History>,
    /// A later release wrote it, and may come back for it.
    read_only: bool,
    failed: Option<Instant>,
}

impl StoredHistory {
    fn is_backing_off(&self) -> bool {
        self.read_only || self.failed.is_some_and(|at| at.elapsed() < RETRY)
    }

    /// Whether the ConfigMap holds what this process knows.
    pub fn is_saved(&self) -> bool {
        self.stored.as_ref() == Some(&self.history)
    }

    pub async fn load(&mut self, store: &StoredText) -> Result<(), String> {
        if self.stored.is_some() || self.is_backing_off() {
            return Ok(());
        }
        let text = store.load().await.inspect_err(|_| self.failed = Some(Instant::now()))?;
        let read = text.as_deref().map_or(Ok(History::default()), History::from_json);
        self.read_only = matches!(read, Err(Unreadable::Newer(_)));
        let stored = self.stored.insert(read.as_ref().cloned().unwrap_or_default());
        self.history.absorb(stored.clone());
        read.map(drop).map_err(|error| format!("learning starts afresh, since {error}"))
    }

    pub async fn save(&mut self, store: &StoredText) -> Result<(), String> {
        if self.stored.as_ref().is_none_or(|stored| *stored == self.history)
            || self.is_backing_off()
        {
            return Ok(());
        }
        let saved = store.save(self.history.to_json().map_err(|error| error.to_string())?).await;
        // After a failure the ConfigMap may hold anything, so it is read again.
        self.stored = saved.is_ok().then(|| self.history.clone());
        saved.inspect_err(|_| self.failed = Some(Instant::now()))
    }
}
