//! Leader election on a Lease, by the same rules as client-go.
//!
//! A candidate times the holder by its own clock, from when it last saw the Lease change, so clocks
//! need not agree.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::PostParams;
use spotwright_core::names::SPOTWRIGHT;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::writer::within;

/// How long others wait for a silent leader.
const DURATION: Duration = Duration::from_secs(15);
/// How long a leader acts after a renewal. The rest of the duration lets its last writes land.
const TRUSTED_FOR: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// Whether this process leads.
#[derive(Debug, Clone)]
pub struct Leadership(watch::Receiver<LeaseState>);

#[derive(Debug, Clone, Copy, Default)]
struct LeaseState {
    until: Option<Instant>,
    transitions: i32,
}

impl Leadership {
    /// True until the last renewal is too old to act on, even if the election has stalled.
    pub fn is_held(&self) -> bool {
        self.0.borrow().until.is_some_and(|until| Instant::now() < until)
    }

    /// Differs from its earlier value if another process has led in between.
    pub fn transitions(&self) -> i32 {
        self.0.borrow().transitions
    }
}

pub struct Election {
    api: Api<Lease>,
    identity: String,
    state: watch::Sender<LeaseState>,
}

impl Election {
    pub fn new(api: Api<Lease>, identity: String) -> Self {
        Self { api, identity, state: watch::Sender::default() }
    }

    pub fn leadership(&self) -> Leadership {
        Leadership(self.state.subscribe())
    }

    pub async fn run(&self, failed: impl Fn(String)) {
        let mut last_change = None;
        loop {
            let outcome = within(REQUEST_TIMEOUT, self.acquire_or_renew(&mut last_change)).await;
            // A conflict is another candidate that was faster.
            if let Some(error) = outcome.err().filter(|error| !error.is(409)) {
                failed(format!("cannot hold the Lease {SPOTWRIGHT}: {error}"));
            }
            sleep(RETRY).await;
        }
    }

    async fn acquire_or_renew(
        &self,
        last_change: &mut Option<(Option<String>, Instant)>,
    ) -> kube::Result<()> {
        let asked = Instant::now();
        let mut lease = self.api.get_opt(SPOTWRIGHT).await?.unwrap_or_default();
        let version = lease.metadata.resource_version.clone();
        let changed = match last_change {
            Some((seen, at)) if *seen == version => *at,
            _ => last_change.insert((version.clone(), Instant::now())).1,
        };
        let spec = lease.spec.get_or_insert_default();
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        if holder != self.identity {
            self.state.send_modify(|state| state.until = None);
            if !holder.is_empty() && changed.elapsed() < DURATION {
                return Ok(());
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(MicroTime(Timestamp::now()));
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.renew_time = Some(MicroTime(Timestamp::now()));
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
        let transitions = spec.lease_transitions.unwrap_or_default();
        lease.metadata.name = Some(SPOTWRIGHT.into());
        match version {
            Some(_) => self.api.replace(SPOTWRIGHT, &PostParams::default(), &lease).await?,
            None => self.api.create(&PostParams::default(), &lease).await?,
        };
        self.state.send_replace(LeaseState { until: Some(asked + TRUSTED_FOR), transitions });
        Ok(())
    }

    /// Lets another replica take over without waiting.
    pub async fn release(&self) -> kube::Result<()> {
        if self.state.send_replace(LeaseState::default()).until.is_none() {
            return Ok(());
        }
        let mut lease = self.api.get(SPOTWRIGHT).await?;
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.take().as_ref() == Some(&self.identity) {
            self.api.replace(SPOTWRIGHT, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }
}
