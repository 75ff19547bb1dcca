//! What a scaler answers.

use std::fmt;
use std::time::Duration;

use super::Unusable;
use crate::forecast::Forecast;

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    /// What the workload should ask for now.
    pub replicas: u32,
    /// What it is expected to ask for one node start-up from now. Never below `replicas`.
    pub replicas_ahead: u32,
    /// What the load alone calls for, within the limits: `replicas` without any reason to keep those that run.
    pub needed: u32,
    /// Requests a second for when a pod created now is ready. `None` while the rate is unusable.
    pub forecast: Option<Forecast>,
    /// The share of its CPU request that each pod is meant to use.
    pub target_cpu: f64,
    /// How long fewer replicas must have been enough before any is removed.
    pub cooldown: Duration,
    pub reason: Reason,
}

/// What settled the number of replicas. It displays as a sentence without a full stop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Reason {
    ScaleUp,
    ScaleDown,
    Steady,
    CoolingDown,
    AtMinimum,
    AtMaximum,
    /// Fewer replicas would do, but some are not ready.
    PodsNotReady,
    /// Someone set the workload to 0 replicas, which also stops an HPA.
    Suspended,
    /// Too little load has been seen, so the CPU that one takes is unknown.
    FollowingCpu,
    UnusableRequests(Unusable),
    UnusableCpu(Unusable),
}

impl Reason {
    /// One word, for a condition, an Event or a metric's label.
    pub fn code(self) -> &'static str {
        self.into()
    }

    pub fn unusable(self) -> Option<Unusable> {
        match self {
            Self::UnusableRequests(why) | Self::UnusableCpu(why) => Some(why),
            _ => None,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ScaleUp => "the forecast needs more replicas",
            Self::ScaleDown => "fewer replicas have been enough for the whole cooldown",
            Self::Steady => "the replicas fit the forecast",
            Self::CoolingDown => "fewer replicas would do, but the cooldown has not passed",
            Self::AtMinimum => "the forecast needs fewer replicas than the minimum",
            Self::AtMaximum => "the forecast needs more replicas than the maximum",
            Self::PodsNotReady => "fewer replicas would do, but too few of them are ready",
            Self::Suspended => "the workload was set to 0 replicas, and stays there",
            Self::FollowingCpu => {
                "too little load has been seen to size a request, so the replicas follow CPU use"
            }
            Self::UnusableRequests(why) => {
                return write!(f, "not scaling down, since the request rate is unusable: {why}");
            }
            Self::UnusableCpu(why) => {
                return write!(f, "not scaling down, since CPU use is unusable: {why}");
            }
        })
    }
}
