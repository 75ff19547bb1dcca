//! Why a query has no answer.

use std::time::Duration;

/// No variant holds a token or a URL's password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is not a URL such as http://prometheus.monitoring:9090: {0}")]
    Url(String),
    #[error("the token in {path} cannot be used: {cause}")]
    Token { path: String, cause: String },
    #[error("Prometheus at {address} cannot be reached: {cause}")]
    Unreachable { address: String, cause: String },
    #[error("Prometheus did not answer within {0:?}")]
    TimedOut(Duration),
    #[error("Prometheus answered HTTP {0}{advice}", advice = advice(*.0))]
    Status(u16),
    /// Prometheus's own words, most often about the query's syntax.
    #[error("Prometheus refused the query: {0}")]
    Refused(String),
    #[error("Prometheus's reply is over {0} MiB; select fewer series, or a longer step")]
    TooLarge(usize),
    #[error("it is not a reply of Prometheus's query API: {0}")]
    Malformed(String),
    /// Thanos and the like answer from the stores that are up, and warn of the others.
    #[error("Prometheus answered from part of its data: {0}")]
    Partial(String),
}

fn advice(status: u16) -> &'static str {
    match status {
        300..=399 => "; give the URL that it redirects to",
        401 | 403 => "; check the bearer token",
        404 => "; give the URL without /api/v1",
        _ => "",
    }
}
