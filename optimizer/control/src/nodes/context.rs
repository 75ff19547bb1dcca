//! What every decision of a round is made from.

use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::{ClusterSnapshot, StateNode};
use spotwright_core::time::Time;
use spotwright_core::{Catalog, Policy};

use super::learning::History;
use super::policy::LivePolicy;

/// Starts a timeout, and returns the optimizer's `stop` function for it.
pub type Timer = fn(Duration) -> Box<dyn Fn() -> bool>;

#[derive(Clone, Copy)]
pub struct ReconcileContext<'a> {
    pub cluster: &'a ClusterSnapshot,
    pub policies: &'a [Arc<LivePolicy>],
    pub catalog: &'a Catalog<'a>,
    pub history: &'a History,
    pub timer: Timer,
    pub now: Time,
}

impl ReconcileContext<'_> {
    /// Dollars an hour. A node that the market has no price for counts as free.
    pub fn price(&self, node: &StateNode, policy: &Policy) -> f64 {
        self.catalog.price(&node.labels, policy).map_or(0.0, |price| price.hourly.0)
    }
}
