//! The sources of the live market, and when each is read.

use std::fmt;
use std::time::Duration;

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

/// Soon enough to ride out a blip, and long after the SDK's own retries.
const FIRST_RETRY: Duration = Duration::from_secs(15);
/// A permission granted or an outage ended is noticed within this time.
const LONGEST_RETRY: Duration = Duration::from_mins(30);

impl Source {
    /// Every source.
    pub const ALL: [Self; 8] = [
        Self::Zones,
        Self::InstanceTypes,
        Self::Offerings,
        Self::SpotPrices,
        Self::OnDemandPrices,
        Self::Interruptions,
        Self::SpotLake,
        Self::PlacementScores,
    ];

    /// Its name in a market's sources.
    pub fn name(self) -> &'static str {
        match self {
            Self::Zones => "zones",
            Self::InstanceTypes => "instance-types",
            Self::Offerings => "offerings",
            Self::SpotPrices => "spot-prices",
            Self::OnDemandPrices => "on-demand-prices",
            Self::Interruptions => "interruptions",
            Self::SpotLake => "spotlake",
            Self::PlacementScores => "placement-scores",
        }
    }

    /// The IAM action that reading it needs, or for a public feed its publisher.
    pub fn origin(self) -> &'static str {
        match self {
            Self::Zones => "ec2:DescribeAvailabilityZones",
            Self::InstanceTypes => "ec2:DescribeInstanceTypes",
            Self::Offerings => "ec2:DescribeInstanceTypeOfferings",
            Self::SpotPrices => "ec2:DescribeSpotPriceHistory",
            Self::OnDemandPrices => "pricing:GetProducts",
            Self::Interruptions => "AWS Spot Instance Advisor",
            Self::SpotLake => "SpotLake",
            Self::PlacementScores => "ec2:GetSpotPlacementScores",
        }
    }

    fn interval(self) -> Duration {
        match self {
            Self::SpotPrices | Self::PlacementScores => Duration::from_mins(5),
            Self::Offerings | Self::SpotLake => Duration::from_hours(1),
            Self::Interruptions => Duration::from_hours(6),
            Self::Zones | Self::InstanceTypes | Self::OnDemandPrices => Duration::from_hours(12),
        }
    }

    /// The wait before the next reading, after `failures` in a row. `jitter`, from 0 to 1, takes
    /// off up to a fifth, so that replicas do not ask in step.
    pub(crate) fn wait(self, failures: u32, jitter: f64) -> Duration {
        let full = match failures.checked_sub(1) {
            None => self.interval(),
            Some(doublings) => FIRST_RETRY
                .saturating_mul(2u32.saturating_pow(doublings))
                .min(LONGEST_RETRY)
                .min(self.interval()),
        };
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
