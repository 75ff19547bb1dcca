//! `serve --cluster` beside real Karpenter, with no more rights than the chart gives it.

mod drills;
mod ec2;
mod environment;
mod guards;
mod learning;
mod provisioning;
mod rebalancing;
mod savings;
