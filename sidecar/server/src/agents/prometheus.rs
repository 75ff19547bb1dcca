//! The Prometheus that every agent reads.

use std::path::PathBuf;

use spotwright_controllers::prometheus::{Error, Prometheus};

use crate::failure::Failure;

/// Flags of `serve`.
#[derive(Debug, clap::Args)]
#[group(id = "prometheus")]
pub struct Args {
    /// The Prometheus that the agents read, such as http://prometheus.monitoring:9090
    #[arg(long, value_name = "URL")]
    prometheus_url: Option<String>,
    /// A file with a bearer token for Prometheus, read again for each query
    #[arg(long, value_name = "FILE", requires = "prometheus_url")]
    prometheus_token_file: Option<PathBuf>,
}

impl Args {
    /// With `--prometheus-url`, a client that has made no request yet.
    pub fn client(&self) -> Result<Option<Prometheus>, Failure> {
        let Some(url) = &self.prometheus_url else { return Ok(None) };
        let client = Prometheus::new(url, self.prometheus_token_file.clone());
        client.map(Some).map_err(|error| match error {
            Error::Token { .. } => Failure::input(format!("--prometheus-token-file: {error}")),
            _ => Failure::input(format!("--prometheus-url: {error}")),
        })
    }
}
