//! Nodes for replicas that are only forecast.
//!
//! A forecast replica is a *forecast pod*: a copy of its workload's newest pod, which exists only in a plan.
//! A node bought for forecast pods is a *headroom node* until pods use it. It is an ordinary node with no taint and no
//! `do-not-disrupt`, so both our planner and Karpenter count its capacity when the real pods come, and
//! Karpenter removes it after `consolidateAfter` if they do not, even if we have died.

mod forecast_pods;
mod headroom;
mod purchase;
mod queue;

pub use forecast_pods::ForecastPods;
pub use headroom::to_release;
pub use purchase::{purchase, unsuitable};
pub use queue::ShortfallQueue;
