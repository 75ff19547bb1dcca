//! Downloading the public feeds, which need no credentials.

use super::errors::unreachable;
use crate::live::{Endpoints, Failure};

/// Several times the size of SpotLake's table, the larger feed.
const MAX_MIB: usize = 64;

pub(super) async fn download(url: &str, endpoints: &Endpoints) -> Result<String, Failure> {
    let failure = |error: reqwest::Error| {
        if error.is_timeout() { Failure::TimedOut } else { unreachable(&error) }
    };
    let client = reqwest::Client::builder()
        .user_agent(concat!("spotwright/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(endpoints.timeout)
        .read_timeout(endpoints.timeout);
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
