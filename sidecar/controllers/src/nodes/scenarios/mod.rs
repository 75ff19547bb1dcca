//! Decisions under a clock that the test turns: hours pass, and races fall as the test says.

mod anticipation;
mod bystanders;
mod elasticity;
mod hold;
mod keeping;
mod learning;
mod limits;
mod provisioning;
mod rebalancing;
mod restless;
mod steering;
mod waves;
mod world;
