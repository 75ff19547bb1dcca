//! The record of a search, which a plan shows.

use spotwright_core::UsdPerHour;

/// One solve at one weight.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The part of the search.
    pub phase: Phase,
    /// The weight α.
    pub weight: f64,
    /// Cost of the mix found.
    pub cost: UsdPerHour,
    /// Its risk-discounted work.
    pub work: f64,
    /// True when the mix was allowed fractions of nodes.
    pub relaxed: bool,
}

/// A part of the search.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// The cheapest mix.
    #[default]
    Cheapest,
    /// Golden-section search over the weight.
    GoldenSection,
    /// Re-solving at the best ratio until nothing improves.
    Closing,
}

impl Phase {
    /// Its name in output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cheapest => "cheapest",
            Self::GoldenSection => "golden-section",
            Self::Closing => "closing",
        }
    }
}
