//! Internal to Spotwright: answers questions about plans, and runs `spotwright serve`.
//!
//! [`query`] turns a question into a reply, for gRPC, the dashboard and the command line alike.

mod agents;
mod controller;
mod dashboard;
pub mod failure;
pub mod flags;
pub mod live_market;
pub mod markets;
pub mod prometheus;
pub mod query;
pub mod runtime;
pub mod serve;
pub mod server;
mod shared;
pub mod signals;
pub mod terminal;
pub mod token;

pub use dashboard::{Report, ReportFormat, Reporter};
pub use server::{MAX_REPLY_BYTES, MAX_REQUEST_BYTES};
