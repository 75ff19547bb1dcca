//! Replaces running nodes when others would do their work for less.
//!
//! A move launches its new nodes first. Once all are initialized the old NodeClaims are deleted, and
//! Karpenter drains them. If we die in between, Karpenter removes the new nodes as empty.

mod node_value;
mod proposal;
mod termination;

pub use proposal::{CandidateSearch, Move};
pub use termination::{abandoned, dispensable, to_terminate};
