//! Internal to Spotwright: market snapshots, offer files, imports and the live market.
//!
//! Prices come from a table in a file (`import`) or from an API or a feed ([`live`]). Each hands
//! its offerings to the `builder`, and the rest of Spotwright sees only the resulting market.

mod builder;
mod import;
pub mod live;
mod load;
mod snapshot;
mod validation;

pub use import::{Imported, import};
pub use load::{is_of_region, load, load_all};
pub use snapshot::Snapshot;
pub use spotwright_files::{Error, write_atomically};
