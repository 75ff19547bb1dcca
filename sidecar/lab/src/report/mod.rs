//! The reports of the lab's commands. Each is its JSON, and has a `document` for people.

mod cluster_replay;
mod experiment;
mod forecast;
mod market_replay;
mod placement_replay;
mod risk;
mod scaling_replay;
mod trace_span;

pub use self::cluster_replay::ClusterReplay;
pub use self::forecast::ForecastReport;
pub use self::market_replay::{Basis, MarketReplay};
pub use self::placement_replay::PlacementReplay;
pub use self::scaling_replay::ScalingReplay;
