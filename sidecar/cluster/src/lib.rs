//! Internal to Spotwright: reads a cluster and has Karpenter launch the plan.
//!
//! The [`Controller`] watches the cluster into a slim cache. Each round of its leader joins that into a
//! fleet of machines, and hands it to decisions, which are plain functions of values and the time.
//! Only `reconcile` and `writes` act on what they return.

mod advised_market;
mod anticipation;
mod breaches;
mod cache;
mod catalog;
mod controller;
mod fleet;
pub mod inventory;
mod karpenter_check;
mod learning;
mod lease;
mod names;
mod node_claim;
mod objects;
mod outfit;
mod planner;
mod provisioning;
mod rebalancing;
mod reconcile;
mod referee_rules;
mod report;
mod room;
#[cfg(test)]
mod scenarios;
mod scene;
mod spend;
mod spot_policy;
mod standing;
mod stored_text;
mod survey;
mod time;
mod watches;
mod writes;

pub use controller::{Controller, Host};
pub use report::Metrics;
pub use stored_text::StoredText;
