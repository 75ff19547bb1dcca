//! Internal to Spotwright: the commands that plan and that handle markets, and their reports.

mod client;
pub mod commands;
mod download;
pub mod report;

pub use download::download;
