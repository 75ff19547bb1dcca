//! Internal to Spotwright: market snapshots, offer files, imports and the live market.

mod import;
pub mod live;
mod load;
mod offers;
mod scale;
mod snapshot;
mod soundness;
mod table;

pub use import::{Imported, import};
pub use load::{load, load_all};
pub use snapshot::Snapshot;
pub use spotwright_files::{Error, write_atomically};
