//! Internal to Spotwright: replays, the experiment and training. The image is built without it.

pub mod commands;
pub mod experiment;
mod replay;
mod report;
mod risk;
pub mod simulator;
mod trace;
