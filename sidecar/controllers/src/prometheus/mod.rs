//! asks Prometheus, or anything that speaks its HTTP API.

mod client;
mod error;
pub mod promql;
mod reply;

pub use self::client::Prometheus;
pub use self::error::Error;
pub use self::reply::{Labels, Sample, Series, parse_reply};
