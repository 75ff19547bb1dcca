//! Internal to Spotwright: what the end-to-end tests and benchmarks stand on.

pub mod aws;
mod browser;
pub mod cluster;
pub mod experiment;
mod locations;
pub mod paper;
mod server;
pub mod shapes;

pub use browser::browser_tests;
pub use locations::{csv_rows, fixture, made_up_offers, repository, shared_data, spotwright, tool};
pub use server::Server;
