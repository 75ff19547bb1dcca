//! Internal to Spotwright: replays, the experiment and training. The image is built without it.

mod backtest;
pub mod commands;
pub mod experiment;
mod report;
mod risk;
pub mod simulator;
mod trace;
