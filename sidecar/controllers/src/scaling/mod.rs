//! The PredictiveScaler controller.
//!
//! Every replica has the scalers in its cache, and answers KEDA and the API server from it.
//! The leader also runs one task per scaler, which each interval measures, calls the decision code that the
//! replay calls, scales if the referee grants it, and reports.

mod ca_bundle;
pub mod keda;
mod measurement;
mod metrics;
mod queries;
mod report;
mod runner;
pub mod speed_check;
mod supervisor;
pub mod webhook;
mod writes;

pub use self::supervisor::Scalers;

/// The cache that KEDA and the webhook are answered from.
pub type Directory = tokio::sync::watch::Receiver<spotwright_k8s::cache::Cache>;
