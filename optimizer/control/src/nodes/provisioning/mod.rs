//! From waiting pods to NodeClaims.
//!
//! A waiting pod is *seated* when a machine on its way is meant for it, and *loose* otherwise.
//! Only loose pods are planned for, which is what keeps anything from being bought twice.

mod batch;
mod launch_rate;
mod nominations;
mod purchase;
pub mod steering;
pub mod withdrawal;

pub use batch::Batch;
pub use launch_rate::LaunchRate;
pub use nominations::Seats;
pub use purchase::{Decision, Outcome, decide};
