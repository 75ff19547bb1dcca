//! The calls to AWS.
//!
//! They run on a thread of their own. Parsing a region's XML then never holds up a query, and the
//! thread can be mute: at trace level the SDK logs signed requests and STS replies, which no log
//! filter should be able to turn on.

mod ec2;
mod errors;
mod pricing;
mod spec;

use std::sync::Arc;
use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::{Builder, Connector};
use chrono::{DateTime, Utc};
use tokio::runtime::{self, Handle, Runtime};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;
use tracing::Dispatch;

use crate::live::download::install_tls;
use crate::live::records::Fetched;
use crate::live::scores::ledger::Configuration;
use crate::live::scores::round::Scores;
use crate::live::{Endpoints, Failure, Source};

/// All pages of one fetch get this many timeouts together.
const TIMEOUTS_PER_FETCH: u32 = 20;

/// A connection to AWS through the standard credential chain.
pub struct Aws {
    session: Arc<Session>,
    thread: Handle,
    runtime: Option<Runtime>,
}

struct Session {
    endpoints: Endpoints,
    /// The region whose STS is used.
    home: String,
    config: Mutex<Option<SdkConfig>>,
}

impl Aws {
    /// Starts the thread. Nothing is loaded or called yet.
    pub fn new(home_region: &str, endpoints: Endpoints) -> std::io::Result<Self> {
        install_tls();
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("aws")
            .on_thread_start(|| {
                std::mem::forget(tracing::dispatcher::set_default(&Dispatch::none()))
            })
            .enable_all()
            .build()?;
        let session = Session { endpoints, home: home_region.into(), config: Mutex::default() };
        let thread = runtime.handle().clone();
        Ok(Self { session: session.into(), thread, runtime: Some(runtime) })
    }

    /// Reads any source of the account but the scores. Spot prices are read from `since`.
    pub(crate) async fn read(
        &self,
        source: Source,
        region: &str,
        since: DateTime<Utc>,
    ) -> Result<Fetched, Failure> {
        let (session, region) = (self.session.clone(), region.to_owned());
        let task = self.thread.spawn(async move {
            let ec2 = session.ec2(&region);
            match source {
                Source::Zones => ec2::zones(&ec2.await).await,
                Source::InstanceTypes => ec2::instance_types(&ec2.await).await,
                Source::Offerings => ec2::offerings(&ec2.await).await,
                Source::SpotPrices => ec2::spot_prices(&ec2.await, since).await,
                Source::OnDemandPrices => pricing::prices(&session.config().await, &region).await,
                _ => Err(Failure::Unusable(format!("{source} are not read so"))),
            }
        });
        self.wait_for(task).await
    }

    /// Spends quota unless AWS has seen `asked` within a day.
    pub(crate) async fn scores(&self, asked: Configuration) -> Result<Scores, Failure> {
        let session = self.session.clone();
        let call = async move { ec2::scores(&session.ec2(&asked.region).await, &asked).await };
        self.wait_for(self.thread.spawn(call)).await
    }

    /// Whether `source` can be read, found with the smallest request and no score quota.
    pub async fn check(&self, source: Source, region: &str) -> Result<(), Failure> {
        let (session, region) = (self.session.clone(), region.to_owned());
        let task = self.thread.spawn(async move {
            match source {
                Source::OnDemandPrices => pricing::check(&session.config().await, &region).await,
                _ => ec2::check(&session.ec2(&region).await, source).await,
            }
        });
        self.wait_for(task).await
    }

    /// Gives up on `task` after a time limit.
    async fn wait_for<T>(&self, task: JoinHandle<Result<T, Failure>>) -> Result<T, Failure> {
        let limit = self.session.endpoints.timeout.saturating_mul(TIMEOUTS_PER_FETCH);
        let result = match tokio::time::timeout(limit, AbortOnDropHandle::new(task)).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(Failure::Unusable("the SDK failed on it".into())),
            Err(_) => Err(Failure::TimedOut),
        };
        if matches!(result, Err(Failure::BadCredentials(_) | Failure::NoCredentials)) {
            // The SDK reads credential files once. Loading it anew picks up rotated keys.
            *self.session.config.lock().await = None;
        }
        result
    }
}

impl Drop for Aws {
    fn drop(&mut self) {
        // Waiting for the thread, as a plain drop would, is not allowed in async code.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Session {
    async fn config(&self) -> SdkConfig {
        let mut config = self.config.lock().await;
        match &*config {
            Some(loaded) => loaded.clone(),
            None => config.insert(load(&self.home, self.endpoints.timeout).await).clone(),
        }
    }

    async fn ec2(&self, region: &str) -> aws_sdk_ec2::Client {
        let config = aws_sdk_ec2::config::Builder::from(&self.config().await);
        aws_sdk_ec2::Client::from_conf(config.region(Region::new(region.to_owned())).build())
    }
}

async fn load(region: &str, timeout: Duration) -> SdkConfig {
    // As the SDK's default client, which obeys HTTPS_PROXY, but on ring, which needs no CMake.
    let http = Builder::new().build_with_connector_fn(|settings, components| {
        let mut connector = Connector::builder().proxy_config(ProxyConfig::from_env());
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        connector.tls_provider(Provider::Rustls(CryptoMode::Ring)).build()
    });
    aws_config::defaults(BehaviorVersion::latest())
        .http_client(http)
        .region(Region::new(region.to_owned()))
        .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(timeout).build())
        .load()
        .await
}
