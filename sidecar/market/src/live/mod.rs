//! Collects the live market from AWS.
//!
//! A [`Source`] is fetched from its [`Upstream`], parsed into `records`, and merged into its [`Region`].
//! Every decision is a plain function with time as an argument. Only `sdk/` needs the feature `aws`.
// Without the SDK nothing calls the parsers, but they still build and their tests run.
#![cfg_attr(not(feature = "aws"), allow(dead_code))]

mod collector;
mod download;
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
mod upstream;

pub use collector::{Attempt, Collector, Scoring};
pub use failure::Failure;
pub use feeds::spot_advisor::spot_advisor_risks;
pub(crate) use price_history::parse_price;
pub(crate) use records::identifier;
pub use region::{Region, is_region_name, unscored_families};
pub use scores::{LedgerFile, LedgerStore, Pace, RecentPlans};
pub use source::{Endpoints, Source};
pub use upstream::{Access, Upstream};
