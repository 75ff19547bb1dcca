//! The sources of the live market, and when each is read.

use std::fmt;
use std::time::Duration;

use spotwright_optimizer::Market;

/// One kind of figure, read on a schedule of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// Zone names by zone id.
    Zones,
    /// Hardware of each instance type.
    InstanceTypes,
    /// Which type is sold in which zone.
    Offerings,
    /// Spot price history.
    SpotPrices,
    /// List prices.
    OnDemandPrices,
    /// The Spot Advisor's interruption bands.
    Interruptions,
    /// Caps that SpotLake publishes.
    SpotLake,
    /// The account's own Spot Placement Scores.
    PlacementScores,
}

/// Where the public feeds are. AWS's own endpoints come from the SDK's usual settings.
#[derive(Debug, Clone)]
pub struct Endpoints {
    /// A scheme and host, and perhaps a path, that stand in for those of each of AWS's feeds.
    pub mirror: Option<String>,
    /// In place of the Spot Advisor's own address, and of the mirror's.
    pub spot_advisor_url: Option<String>,
    /// SpotLake's latest table, if the user opts in.
    pub spotlake_url: Option<String>,
    /// For one attempt at one request, to any server.
    pub timeout: Duration,
}

impl Endpoints {
    pub(crate) fn mirrored(&self, url: &str) -> String {
        match (&self.mirror, url.splitn(4, '/').nth(3)) {
            (Some(mirror), Some(path)) => format!("{}/{path}", mirror.trim_end_matches('/')),
            _ => url.into(),
        }
    }
}

/// Soon enough to ride out a blip, and long after the SDK's own retries.
const FIRST_RETRY: Duration = Duration::from_secs(15);
/// A permission granted or an outage ended is noticed within this time.
const LONGEST_RETRY: Duration = Duration::from_mins(30);

impl Source {
    pub(crate) const ALL: [Self; 8] = [
        Self::Zones,
        Self::InstanceTypes,
        Self::Offerings,
        Self::SpotPrices,
        Self::OnDemandPrices,
        Self::Interruptions,
        Self::SpotLake,
        Self::PlacementScores,
    ];

    /// Its name, its origin and the minutes between two fetches.
    fn about(self) -> (&'static str, &'static str, u64) {
        match self {
            Self::Zones => ("zones", "ec2:DescribeAvailabilityZones", 12 * 60),
            Self::InstanceTypes => ("instance-types", "ec2:DescribeInstanceTypes", 12 * 60),
            Self::Offerings => ("offerings", "ec2:DescribeInstanceTypeOfferings", 60),
            Self::SpotPrices => ("spot-prices", "ec2:DescribeSpotPriceHistory", 5),
            Self::OnDemandPrices => ("on-demand-prices", "pricing:GetProducts", 12 * 60),
            Self::Interruptions => ("interruptions", "AWS Spot Instance Advisor", 6 * 60),
            Self::SpotLake => ("spotlake", "SpotLake", 60),
            Self::PlacementScores => ("placement-scores", "ec2:GetSpotPlacementScores", 5),
        }
    }

    /// Its name in a market's sources.
    pub fn name(self) -> &'static str {
        self.about().0
    }

    /// The IAM action that reading it needs, or for a public feed its publisher.
    pub(crate) fn origin(self) -> &'static str {
        self.about().1
    }

    /// The origin of the public feed that can stand in for it, if one can.
    pub(crate) fn feed(self) -> Option<&'static str> {
        match self {
            Self::SpotPrices => {
                Some("AWS's public spot feed, which gives the region's cheapest zone")
            }
            Self::OnDemandPrices => Some("AWS's public price list"),
            _ => None,
        }
    }

    /// What `market` says about where these figures came from.
    pub(crate) fn entry_in(self, market: &Market) -> Option<&spotwright_optimizer::Source> {
        market.sources.iter().find(|entry| entry.name == self.name())
    }

    /// What a market is like with no figures from it.
    pub(crate) fn fallback(self) -> &'static str {
        match self {
            Self::Zones => "Zone names are assumed, and may not be this account's.",
            Self::InstanceTypes => "Using the bundled specs.",
            Self::Offerings => "A type counts as sold wherever it has a spot price.",
            Self::Interruptions => "Every pool counts as in the worst band.",
            Self::PlacementScores => "Pools with no score take the assumed cap.",
            Self::SpotPrices | Self::OnDemandPrices | Self::SpotLake => "",
        }
    }

    /// The wait before the next fetch, after `failures` in a row. `jitter`, from 0 to 1, takes
    /// off up to a fifth, so that replicas do not ask in step.
    pub(crate) fn wait(self, failures: u32, jitter: f64) -> Duration {
        let interval = Duration::from_mins(self.about().2);
        let backoff = |doublings| FIRST_RETRY.saturating_mul(2u32.saturating_pow(doublings));
        let retry = failures.checked_sub(1).map(|doublings| backoff(doublings).min(LONGEST_RETRY));
        let full = retry.map_or(interval, |retry| retry.min(interval));
        full.mul_f64(1.0 - jitter / 5.0)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backs_off_by_doubling_up_to_a_limit() {
        let waits = |source: Source| [0, 1, 2, 3, u32::MAX].map(|n| source.wait(n, 0.0).as_secs());
        assert_eq!(waits(Source::SpotPrices), [300, 15, 30, 60, 300]);
        assert_eq!(waits(Source::OnDemandPrices), [43_200, 15, 30, 60, 1800]);
    }

    #[test]
    fn jitter_only_shortens_a_wait() {
        assert_eq!(Source::SpotPrices.wait(0, 1.0).as_secs(), 240);
    }
}
