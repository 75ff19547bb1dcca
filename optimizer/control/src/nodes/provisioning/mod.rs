//! From waiting pods to NodeClaims.
//!
//! A waiting pod is *nominated* when a node on its way is meant for it, and *pending* otherwise.
//! Only pending pods are planned for, which is what keeps anything from being bought twice.

mod batch;
pub mod hold;
mod launch_rate;
mod nominations;
mod purchase;
pub mod steering;
pub mod withdrawal;

pub use batch::Batch;
pub use launch_rate::LaunchRate;
pub use nominations::Nominations;
pub(super) use nominations::is_draining;
pub use purchase::{Allowance, Decision, Outcome, decide};
