//! The PredictiveScaler controller.
//!
//! Every replica keeps a [`Directory`] of the scalers and their targets, and answers KEDA from it. The
//! leader also runs one task per scaler, which each interval measures, calls the decision code that the
//! replay calls, scales with the referee's leave, and reports.

mod directory;
pub mod keda;
mod measurement;
mod metrics;
mod nodes;
mod queries;
mod report;
mod runner;
mod supervisor;
mod watches;
mod writes;

pub use self::directory::Directory;
pub use self::supervisor::Scalers;
