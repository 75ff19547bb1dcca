//! Internal to Spotwright: files and delimited tables as people save them.

mod atomic_file;
pub mod dates;
mod error;
pub mod number;
mod table;
pub mod text;
pub mod wording;

pub use atomic_file::write_atomically;
pub use error::Error;
pub use table::{Column, Heading, Row, Table, key};
