//! Lowers the bill of a running cluster, in waves.
//!
//! 1. A [`Look`] solves the whole cluster, and cuts the nodes that the plan deletes into sets.
//! 2. For each set, `proposal` plans the new nodes. Where a `replay` of kube-scheduler would not land the pods,
//!    they are steered to their [`places`], or else the nodes get more headroom.
//!    A set becomes a [`Wave`] if its `worth` covers its overlap and restarts.
//! 3. The wave launches its nodes, and then drains the old ones as the budgets allow: see [`progress`].
//!
//! A scale-up may buy room for the pods of dear nodes too, which is an `enlargement`.
//!
//! If we die in between, the guards expire and Karpenter removes the new nodes that are empty.

mod enlargement;
mod keeper;
mod look;
mod movable;
mod node_value;
mod pace;
pub mod places;
pub mod progress;
mod proposal;
mod replay;
mod safety;
mod swing;
mod wave;
mod worth;

pub(super) use enlargement::enlarge;
pub use keeper::Keeper;
pub use look::{IdleNode, Look};
pub use pace::Pace;
pub use proposal::Proposed;
pub(super) use replay::is_emptying;
pub use safety::Breach;
pub use wave::{End, Purpose, Wave, WaveNode};
