//! Where each source is read: in the account, or in AWS's public feeds.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::{DateTime, Utc};

use crate::live::download::download;
use crate::live::feeds::{public_prices, spot_advisor, spotlake};
use crate::live::records::Fetched;
use crate::live::scores::ledger::Configuration;
use crate::live::scores::round::Scores;
use crate::live::sdk::Aws;
use crate::live::{Endpoints, Failure, Source};

/// Whose prices are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Account,
    Public,
    /// The public ones stand in while the account has no credentials or no permission, and in a build with no SDK.
    AccountOrPublic,
}

pub struct Upstream {
    account: Option<Aws>,
    access: Access,
    endpoints: Endpoints,
    /// Once it has, a lapse keeps its last prices, which are by zone and so better than the feed's.
    has_answered: AtomicBool,
}

impl Upstream {
    /// Nothing is loaded or called yet. `home_region` is the one whose STS is used.
    pub fn new(home_region: &str, endpoints: Endpoints, access: Access) -> io::Result<Self> {
        let uses_account =
            access == Access::Account || (access != Access::Public && cfg!(feature = "aws"));
        let account = uses_account.then(|| Aws::new(home_region, endpoints.clone())).transpose()?;
        Ok(Self { account, access, endpoints, has_answered: AtomicBool::new(false) })
    }

    /// Those that it can read. SpotLake is among them only if it was opted into.
    pub fn sources(&self) -> Vec<Source> {
        let is_readable = |source: &Source| match source {
            Source::SpotLake => self.endpoints.spotlake_url.is_some(),
            Source::SpotPrices | Source::OnDemandPrices | Source::Interruptions => true,
            _ => self.account.is_some(),
        };
        Source::ALL.into_iter().filter(is_readable).collect()
    }

    /// Reads any source but the scores. The account's spot prices are read from `since`.
    pub(crate) async fn read(
        &self,
        source: Source,
        region: &str,
        since: DateTime<Utc>,
        now: DateTime<Utc>,
    ) -> Result<Fetched, Failure> {
        let Some(account) = self.account_for(source) else {
            return self.read_feed(source, region, now).await;
        };
        let has_feed = self.access == Access::AccountOrPublic && source.feed().is_some();
        match account.read(source, region, since).await {
            Err(own @ (Failure::NoCredentials | Failure::Denied(_)))
                if has_feed
                    && !(source == Source::SpotPrices
                        && self.has_answered.load(Ordering::Relaxed)) =>
            {
                let public = self.read_feed(source, region, now).await;
                public.map_err(|public| Failure::Both(own.into(), public.into()))
            }
            read => {
                self.has_answered
                    .fetch_or(source == Source::SpotPrices && read.is_ok(), Ordering::Relaxed);
                read
            }
        }
    }

    /// Whether `source` can be read, found with the smallest request and no score quota.
    pub async fn check(&self, source: Source, region: &str) -> Result<(), Failure> {
        match self.account_for(source) {
            Some(account) => account.check(source, region).await,
            None => self.read_feed(source, region, Utc::now()).await.map(drop),
        }
    }

    pub(crate) async fn scores(&self, asked: Configuration) -> Result<Scores, Failure> {
        self.account.as_ref().ok_or(Failure::NoCredentials)?.scores(asked).await
    }

    fn account_for(&self, source: Source) -> Option<&Aws> {
        self.account
            .as_ref()
            .filter(|_| !matches!(source, Source::Interruptions | Source::SpotLake))
    }

    async fn read_feed(
        &self,
        source: Source,
        region: &str,
        now: DateTime<Utc>,
    ) -> Result<Fetched, Failure> {
        let endpoints = &self.endpoints;
        let get = async |url: &str| download(&endpoints.mirrored(url), endpoints).await;
        match source {
            Source::SpotPrices => public_prices::spot(&get(public_prices::SPOT_URL).await?, region),
            Source::OnDemandPrices => {
                let location =
                    public_prices::location(&get(public_prices::LOCATIONS_URL).await?, region)?;
                public_prices::on_demand(
                    &get(&public_prices::on_demand_url(&location)).await?,
                    &location,
                )
            }
            Source::Interruptions => {
                let feed = match &endpoints.spot_advisor_url {
                    Some(url) => download(url, endpoints).await?,
                    None => get(spot_advisor::URL).await?,
                };
                spot_advisor::parse(&feed, region)
            }
            Source::SpotLake => {
                let url = endpoints.spotlake_url.as_deref().unwrap_or_default();
                spotlake::parse(&download(url, endpoints).await?, region, now)
            }
            _ => Err(Failure::NoCredentials),
        }
    }
}
