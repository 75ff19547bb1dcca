//! Collects the live market from AWS.
//!
//! A [`Source`] is fetched by `sdk/`, parsed into `records`, and merged into its [`Region`].
//! Every decision is a plain function with time as an argument. Only `sdk/` needs the feature `aws`.
// Without the SDK nothing calls the parsers, but they still build and their tests run.
#![cfg_attr(not(feature = "aws"), allow(dead_code))]

mod collector;
mod failure;
mod feeds;
mod paging;
mod price_history;
mod records;
mod region;
#[cfg(test)]
mod samples;
mod scores;
#[cfg_attr(not(feature = "aws"), path = "no_sdk.rs")]
mod sdk;
mod source;

pub use collector::{Attempt, Collector, Scoring};
pub use failure::Failure;
pub use feeds::spot_advisor::spot_advisor_risks;
pub use region::{Region, is_region_name, unscored_families};
pub use scores::{LedgerFile, LedgerStore, Pace, RecentPlans};
pub use sdk::Aws;
pub use source::{Endpoints, Source};
