//! Internal to Spotwright: bundled instance specs, benchmark scores and prices.
//!
//! The tables under `tables/` are written by `cargo run --example import` and embedded here.
//! `README.md` gives each table's source, date and licence.

mod allocation;
mod labels;
mod offline_market;
mod scores;
mod spec;
pub mod tables;
mod zones;

pub use allocation::reserved_cpu;
pub use offline_market::{REGION, aws_market, market, may_be_sold};
pub use scores::{REFERENCE_TYPE, gpu_score};
pub use spec::{Spec, complete, instance_type, kebab_case, spec};
pub use zones::{assumed_zones, region_of_zone, zone_ids};
