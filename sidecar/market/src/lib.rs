//! Internal to Spotwright: market snapshots, offer files and imports.

mod import;
mod load;
mod offers;
mod scale;
mod snapshot;
mod soundness;
mod table;

pub use import::{Imported, import};
pub use load::{load, load_all};
pub use snapshot::Snapshot;
pub use spotwright_tables::{Error, write_atomically};
