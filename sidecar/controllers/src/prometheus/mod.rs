//! Asks Prometheus, or anything that speaks its HTTP API.

mod client;
mod error;
pub mod promql;
mod reply;

pub use self::client::Prometheus;
pub use self::error::Error;
pub use self::reply::{Labels, Sample, Series, parse_reply};

/// By the values of the labels that were asked for.
pub(crate) type Values = std::collections::HashMap<Vec<String>, f64>;
