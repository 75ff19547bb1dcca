//! Failure risk: what a model sees and predicts, how well it does, and what to do about it.

pub mod advice;
pub mod assessment;
pub mod features;
mod forest;
mod inputs;
mod pools;
mod recorder;
pub mod scores;
mod steward;

pub use self::forest::{Forest, Link, LinkedNode, Node, Tree, TreeError};
pub use self::inputs::{Failure, Predict, Scorer, Sight, Uses, WatchedPod};
pub use self::pools::{PlacedRisk, PoolAdvice};
pub use self::recorder::{Record, Recorder, Sighting};
pub use self::steward::{Case, Ending, InForce, PodRisk, Step, Steward, Thresholds};
