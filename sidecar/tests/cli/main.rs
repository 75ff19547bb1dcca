//! `plan` and `compare`, run as a user runs them.
//!
//! The market is two types that hold one 3-vCPU pod each: m6i.xlarge costs 10% more than
//! m5a.xlarge and is 25% faster.

mod bad_input;
mod baseline;
mod case_files;
mod commitments;
mod compare;
mod defaults;
mod experiment;
mod karpenter;
mod notices;
mod plan;
mod replay_cluster;
mod sandbox;
