//! Internal to Spotwright: what the controller, the agents and the dashboard of one process share.
//!
//! The controller posts what it sees and plans. Agents read that, post what should enter the next
//! plan, and ask the referee before they change anything. None of them knows the others.
//! They count their [`Errors`] and write their [`conditions()`] in one way.

mod conditions;
mod demand;
mod errors;
mod expectation;
mod forecasts;
mod offering_key;
mod referee;
mod survey;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;

pub use self::conditions::{Finding, Obstacle, conditions, stamp};
pub use self::demand::{Demand, PodDemand};
pub use self::errors::Errors;
pub use self::expectation::{Expectation, Expectations};
pub use self::forecasts::{ForecastPoint, Forecasts, Outlook, ScalerHistory};
pub use self::offering_key::OfferingKey;
pub use self::referee::{Grant, SharedReferee};
pub use self::survey::{PolicyPods, PostedPlan, Survey, SurveyedNode, SurveyedPod};

/// Clones refer to the same state.
#[derive(Clone, Default)]
pub struct Board {
    /// Whether this process may act: it holds the Lease, or has no cluster.
    pub leader: watch::Sender<bool>,
    pub referee: SharedReferee,
    /// Renewed about once a second on the leader, and `None` elsewhere.
    pub survey: watch::Sender<Option<Arc<Survey>>>,
    /// The controller's last plan that needed a node.
    pub plan: watch::Sender<Option<Arc<PostedPlan>>>,
    /// From the risk agent, on the leader, while it acts and has a demand model.
    pub demand: watch::Sender<Option<Arc<Demand>>>,
    /// From the scalers, for the controller to launch nodes ahead.
    pub expected: watch::Sender<Expectations>,
    /// The recent history of each PredictiveScaler, on the leader.
    pub forecasts: Forecasts,
    /// Monthly risks from the risk agent. A plan takes the higher of this and what it knows.
    pub pool_risks: watch::Sender<BTreeMap<OfferingKey, f64>>,
}
