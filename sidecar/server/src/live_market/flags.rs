//! The flags that `serve --live`, `market fetch` and `doctor` share.

use std::time::Duration;

use itertools::Itertools;
use spotwright_market::live::{Access, Endpoints, Upstream, is_region_name};

use crate::failure::Failure;
use crate::flags::duration;

/// Replaces the scheme and host of each of AWS's feeds, for mirrors and tests.
const MIRROR: &str = "SPOTWRIGHT_FEEDS_URL";

#[derive(Debug, clap::Args)]
pub struct SourceFlags {
    /// The Spot Instance Advisor's feed, which gives interruption rates [default: AWS's]
    #[arg(long, value_name = "URL", value_parser = url)]
    spot_advisor_url: Option<String>,
    /// Also take caps from SpotLake's latest table at this address; mind its terms of use
    #[arg(long, value_name = "URL", value_parser = url)]
    spotlake_url: Option<String>,
    /// How long to wait for one answer from AWS or a feed
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = timeout)]
    aws_timeout: Duration,
}

#[derive(Debug, clap::Args)]
pub struct BudgetFlag {
    /// New placement score configurations in any 24 hours; accounts report a quota of 28 to 50
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(..=500))]
    pub score_budget: u32,
}

impl SourceFlags {
    /// Connects for `regions`, and gives them back checked and without repeats.
    pub fn connect(
        &self,
        regions: &[String],
        access: Access,
    ) -> Result<(Upstream, Vec<String>), Failure> {
        let normal = |region: &String| region.trim().to_ascii_lowercase();
        if let Some(region) = regions.iter().find(|region| !is_region_name(&normal(region))) {
            let problem = format!("{region:?} is not an AWS region; write one such as eu-west-1");
            return Err(Failure::Input(problem));
        }
        let distinct = regions.iter().map(normal).unique().collect_vec();
        let home =
            distinct.first().ok_or_else(|| Failure::input("name an AWS region with --region"))?;
        let mirror =
            std::env::var(MIRROR).ok().filter(|text| !text.is_empty()).map(|text| url(&text));
        let endpoints = Endpoints {
            mirror: mirror
                .transpose()
                .map_err(|problem| Failure::input(format!("{MIRROR}: {problem}")))?,
            spot_advisor_url: self.spot_advisor_url.clone(),
            spotlake_url: self.spotlake_url.clone(),
            timeout: self.aws_timeout,
        };
        Ok((Upstream::new(home, endpoints, access).map_err(Failure::failed)?, distinct))
    }
}

fn url(text: &str) -> Result<String, &'static str> {
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    match scheme.as_deref() {
        Some("http" | "https") => Ok(text.into()),
        _ => Err("it must start with https:// or http://"),
    }
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let sensible = |timeout: &Duration| *timeout <= Duration::from_mins(2);
    duration(text).ok().filter(sensible).ok_or("write a time of up to 2m, such as 30s")
}
