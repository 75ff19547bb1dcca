//! Downloading the public feeds, which need no credentials.

use reqwest::Url;

use crate::live::failure::unreachable;
use crate::live::{Endpoints, Failure};

/// Several times the size of SpotLake's table, the largest feed.
const MAX_MIB: usize = 64;

/// Chooses the TLS provider. An error only means that the process has chosen one already.
pub(super) fn install_tls() {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with cargo alone"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub(super) async fn download(url: &str, endpoints: &Endpoints) -> Result<String, Failure> {
    let failure = |error: reqwest::Error| match error {
        _ if error.is_timeout() => Failure::TimedOut,
        _ if error.is_body() || error.is_decode() => Failure::Unusable("it was cut off".into()),
        _ => unreachable(&error),
    };
    let url = Url::parse(url).map_err(|error| Failure::Unreachable(error.to_string()))?;
    install_tls();
    let mut client = reqwest::Client::builder()
        .user_agent(concat!("spotwright/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(endpoints.timeout)
        .read_timeout(endpoints.timeout);
    if url.scheme() == "http" {
        // Plain HTTP needs no roots, and so works on a machine that has none.
        client = client.tls_certs_only([]);
    }
    let mut response = client.build().map_err(failure)?.get(url).send().await.map_err(failure)?;
    if !response.status().is_success() {
        return Err(Failure::Rejected(format!("HTTP {}", response.status().as_u16())));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_MIB << 20 {
            return Err(Failure::Unusable(format!("it is over {MAX_MIB} MiB")));
        }
    }
    Ok(spotwright_files::text::decode(&body).into_owned())
}
