//! Our own writes to NodeClaims that the watch has yet to show.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{Claim, ClusterSnapshot};
use spotwright_core::time::{Time, since};

use super::learning::LifecycleObserver;

/// A claim that has not shown up by then was never made. If it was, the list before each purchase finds it.
const CREATION_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct PendingWrites {
    created: Vec<Arc<Claim>>,
    deleted: HashMap<String, Time>,
}

impl PendingWrites {
    pub fn create(&mut self, claim: Claim) {
        self.created.push(Arc::new(claim));
    }

    pub fn is_created(&self, name: &str) -> bool {
        self.created.iter().any(|claim| claim.name == name)
    }

    pub fn delete(&mut self, name: &str, now: Time) {
        self.deleted.insert(name.into(), now);
    }

    pub fn is_waiting(&self) -> bool {
        !self.created.is_empty() || !self.deleted.is_empty()
    }

    pub fn deletions(&self) -> usize {
        self.deleted.len()
    }

    /// Claims to use beside, or in place of, those of `cache`.
    pub fn remaining(
        &mut self,
        cache: &ClusterSnapshot,
        observer: &mut LifecycleObserver,
        now: Time,
    ) -> Vec<Arc<Claim>> {
        let as_deleted = |claim: &Claim, at| Arc::new(Claim { deleted: Some(at), ..claim.clone() });
        let mut remaining = Vec::new();
        self.created.retain(|claim| {
            if cache.claims.get(&claim.name).is_some() {
                return false;
            }
            if let Some(gone) = cache.departed_claims.iter().find(|gone| gone.name == claim.name) {
                remaining.push(as_deleted(gone, now));
                return false;
            }
            if since(claim.created, now) > CREATION_TIMEOUT {
                observer.ignore_end_of(&claim.name);
                return false;
            }
            remaining.push(claim.clone());
            true
        });
        self.deleted.retain(|name, at| {
            let stale = cache.claims.get(name).filter(|claim| claim.deleted.is_none());
            remaining.extend(stale.map(|claim| as_deleted(claim, *at)));
            stale.is_some()
        });
        remaining
    }
}
