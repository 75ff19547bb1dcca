//! Where the public feeds are. AWS's own endpoints come from the SDK's usual settings.

use std::time::Duration;

/// The feeds' addresses, and the patience for any server.
#[derive(Debug, Clone)]
pub struct Endpoints {
    /// The Spot Instance Advisor's feed.
    pub spot_advisor_url: String,
    /// SpotLake's latest table, if the user opts in.
    pub spotlake_url: Option<String>,
    /// For one attempt at one request.
    pub timeout: Duration,
}
