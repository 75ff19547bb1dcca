//! What a build without the SDK has in its place: a type with no values.

use chrono::{DateTime, Utc};

use crate::live::records::Fetched;
use crate::live::scores::ledger::Configuration;
use crate::live::scores::round::Scores;
use crate::live::{Endpoints, Failure, Source};

/// A connection to AWS, which this build cannot make.
pub enum Aws {}

impl Aws {
    /// Says how to get a build that can.
    pub fn new(_home_region: &str, _endpoints: Endpoints) -> std::io::Result<Self> {
        Err(std::io::Error::other(
            "this build cannot use an AWS account; run `market fetch --public`, use the container image, or build with `cargo build --release --features aws`",
        ))
    }

    pub async fn check(&self, _: Source, _: &str) -> Result<(), Failure> {
        match *self {}
    }

    pub(crate) async fn read(
        &self,
        _: Source,
        _: &str,
        _: DateTime<Utc>,
    ) -> Result<Fetched, Failure> {
        match *self {}
    }

    pub(crate) async fn scores(&self, _: Configuration) -> Result<Scores, Failure> {
        match *self {}
    }
}
