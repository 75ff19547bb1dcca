//! Failure risk: what a model sees and predicts, how well it does, and what to do about it.

pub mod action_log;
pub mod advice;
mod assessment;
mod failures;
pub mod features;
mod forest;
mod mitigation;
mod pools;
mod recorder;
mod replicas;
pub mod scores;
mod selector;
#[cfg(test)]
mod tests;

pub use self::assessment::{AssessedPod, Assessment, Predict, Scorer, Uses};
pub use self::failures::FailureLog;
pub use self::forest::{Forest, Link, LinkedNode, Node, Tree, TreeError};
pub use self::mitigation::{ACTIONS_ANNOTATION, Mitigator, Review, throttled_limit};
pub use self::pools::PoolAdvice;
pub use self::recorder::{Record, Recorder, Sighting};
pub use self::replicas::{ReplicaChange, ReplicaSetting, ScalerKind};
pub use self::selector::Thresholds;
