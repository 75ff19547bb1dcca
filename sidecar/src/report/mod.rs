//! Replies for people: one [`Document`], written as terminal text or as Markdown.

mod change;
mod compare;
mod document;
mod experiment;
mod explanation;
mod figures;
mod forecast;
mod markdown;
mod market_replay;
mod nodes;
mod placement_replay;
mod plan;
mod risk;
mod scaling_replay;
mod sources;
mod summary;
mod text;
mod trace_span;

pub use self::change::rise;
pub use self::compare::compare;
pub use self::document::Document;
pub use self::experiment::experiment;
pub use self::figures::{hourly, percent, quantity, unplaced_pods};
pub use self::forecast::ForecastReport;
pub use self::market_replay::{Basis, MarketReplay};
pub use self::placement_replay::PlacementReplay;
pub use self::plan::plan;
pub use self::risk::risk;
pub use self::scaling_replay::ScalingReplay;
pub use self::summary::facts as plan_facts;
