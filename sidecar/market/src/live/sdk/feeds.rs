//! Downloading the public feeds, which need no credentials.

use chrono::{DateTime, Utc};

use super::errors::unreachable;
use crate::live::reading::Reading;
use crate::live::{Endpoints, Failure, feeds};

/// Several times the size of SpotLake's table, the larger feed.
const MAX_MIB: usize = 64;

pub(super) async fn spot_advisor(endpoints: &Endpoints, region: &str) -> Result<Reading, Failure> {
    feeds::spot_advisor::parse(&download(&endpoints.spot_advisor_url, endpoints).await?, region)
}

pub(super) async fn spotlake(
    endpoints: &Endpoints,
    region: &str,
    now: DateTime<Utc>,
) -> Result<Reading, Failure> {
    let url = endpoints.spotlake_url.as_deref().unwrap_or_default();
    feeds::spotlake::parse(&download(url, endpoints).await?, region, now)
}

async fn download(url: &str, endpoints: &Endpoints) -> Result<String, Failure> {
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
    Ok(String::from_utf8_lossy(&body).into_owned())
}
