//! What the controllers and the dashboard of one process share.
//!
//! The node controller posts what it sees and plans. Agents read that, post what should enter the next
//! plan, and ask the referee before they change anything.

mod forecasts;
mod referee;
pub(crate) mod referee_rules;

use std::collections::BTreeMap;
use std::sync::Arc;

use spotwright_control::nodes::view::{FleetView, PostedPlan, RebalancingView};
use spotwright_control::{Demand, Expectations};
use spotwright_core::OfferingKey;
use tokio::sync::watch;

pub use self::forecasts::{ForecastPoint, Forecasts, Outlook, ScalerHistory};
pub use self::referee::{Grant, SharedReferee};

/// Clones refer to the same state.
#[derive(Clone, Default)]
pub struct SharedState {
    /// Whether this process may act: it holds the Lease, or has no cluster.
    pub leader: watch::Sender<bool>,
    pub referee: SharedReferee,
    /// Renewed about once a second on the leader, and `None` elsewhere.
    pub view: watch::Sender<Option<Arc<FleetView>>>,
    /// The controller's last plan that needed a node.
    pub plan: watch::Sender<Option<Arc<PostedPlan>>>,
    /// Renewed with the view.
    pub rebalancing: watch::Sender<Arc<RebalancingView>>,
    /// From the risk agent, on the leader, while it acts and has a demand model.
    pub demand: watch::Sender<Option<Arc<Demand>>>,
    /// From the scalers, for the controller to launch nodes ahead.
    pub expected: watch::Sender<Expectations>,
    /// The recent history of each PredictiveScaler, on the leader.
    pub forecasts: Forecasts,
    /// Monthly risks from the risk agent. A plan takes the higher of this and what it knows.
    pub pool_risks: watch::Sender<BTreeMap<OfferingKey, f64>>,
}
