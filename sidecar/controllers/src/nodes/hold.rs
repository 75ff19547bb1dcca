//! Writes the deadlines of the hold, from a task of its own: Karpenter's window is shorter than a solve.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use spotwright_control::nodes::provisioning::hold::{HOLD_TIME, HoldIntent};
use spotwright_core::time::{Time, since};
use spotwright_k8s::cache::Cache;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::writes::Writes;
use crate::Errors;

/// A small part of Karpenter's window of 1 s.
const POLL: Duration = Duration::from_millis(50);
/// A deadline is moved on this often, so that two writes may fail before it passes.
const RENEWAL: Duration = Duration::from_secs(2);

/// Clones refer to the same state.
#[derive(Clone, Default)]
pub(super) struct Hold {
    pub intent: watch::Sender<Arc<HoldIntent>>,
    /// Why the last write failed.
    pub error: watch::Sender<Option<String>>,
}

impl Hold {
    /// Never ends.
    pub async fn run(self, cache: watch::Receiver<Cache>, writes: Writes, errors: Errors) {
        let mut deadlines = BTreeMap::<String, Time>::new();
        let (mut intents, mut changes, mut looked) = (self.intent.subscribe(), 0, Instant::now());
        loop {
            sleep(POLL).await;
            let is_stale = changes != cache.borrow().urgent_changes
                || intents.has_changed().unwrap_or(false)
                || looked.elapsed() >= RENEWAL / 2;
            if !is_stale || !writes.leadership().is_held() {
                continue;
            }
            let (intent, now) = (intents.borrow_and_update().clone(), Utc::now());
            let cluster = {
                let cache = cache.borrow();
                (changes, looked) = (cache.urgent_changes, Instant::now());
                cache.cluster.clone()
            };
            let pools = intent.pools(&cluster, now);
            drop(cluster);
            let is_fresh = |pool| {
                deadlines.get(pool).is_some_and(|end| since(now, *end) > HOLD_TIME - RENEWAL)
            };
            let is_retry =
                self.error.borrow().is_some() && deadlines.values().all(|end| *end <= now);
            if pools.iter().all(is_fresh) && !is_retry {
                continue;
            }
            deadlines.retain(|_, end| *end > now);
            deadlines.extend(pools.into_iter().map(|pool| (pool, now + HOLD_TIME)));
            let written = writes
                .hold(&deadlines)
                .await
                .map_err(|error| format!("cannot write the hold: {error}"));
            self.error.send_replace(written.as_ref().err().cloned());
            if errors.ok("hold", written).is_none() {
                sleep(RENEWAL).await;
            }
        }
    }
}
