//! Every pod that a watch has shown, with how long it waited for a node.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::{WatchStreamExt, watcher};
use tokio::task::AbortHandle;

use super::Api;
use crate::background::block_on;

/// By uid, when a pod was first seen and when it was first seen with a node.
type Seen = HashMap<String, (Instant, Option<Instant>)>;

/// Watches the namespace `default` until it is dropped.
pub struct PodLog {
    seen: Arc<Mutex<Seen>>,
    watch: AbortHandle,
}

impl PodLog {
    pub fn start(api: &Api) -> Self {
        let (seen, pods) = (Arc::<Mutex<Seen>>::default(), api.client());
        let log = seen.clone();
        let events = watcher(kube::Api::<Pod>::namespaced(pods, "default"), Default::default());
        let watch = events.default_backoff().applied_objects().for_each(move |pod| {
            if let Ok(Pod { metadata, spec, .. }) = pod {
                let (mut log, now) = (log.lock().expect("no reader has panicked"), Instant::now());
                let (_, bound) = log.entry(metadata.uid.unwrap_or_default()).or_insert((now, None));
                *bound = bound.or(spec.and_then(|spec| spec.node_name).map(|_| now));
            }
            async {}
        });
        Self { seen, watch: block_on(async { tokio::spawn(watch).abort_handle() }) }
    }

    /// How many pods have ever existed.
    pub fn created(&self) -> usize {
        self.seen().len()
    }

    /// The sum of the waits of those that got a node.
    pub fn waited(&self) -> Duration {
        self.seen().values().filter_map(|(first, bound)| Some((*bound)? - *first)).sum()
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().expect("the watch has not panicked")
    }
}

impl Drop for PodLog {
    fn drop(&mut self) {
        self.watch.abort();
    }
}
