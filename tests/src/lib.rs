//! Internal to Spotwright: the harness of the end-to-end tests and benchmarks.

pub mod aws;
mod background;
mod browser;
pub mod cluster;
pub mod clusters;
mod command;
pub mod day;
pub mod experiment;
pub mod feeds;
pub mod figures;
mod json;
mod locations;
pub mod paper;
mod scratch;
mod server;
pub mod shapes;

pub use background::Background;
pub use browser::browser_tests;
pub use command::{Finished, Run, bash, flag, isolated, spotwright, spotwright_binary};
pub use json::{Json, merged};
pub use locations::{
    csv_rows, fixture, load_market, made_up_offers, read_text, repository, shared_data,
    small_offers, tool,
};
pub use scratch::{Scratch, temporary_file};
pub use server::Server;
