//! YAML and JSON as typed values, with errors that keep their lines.
//!
//! An object says what it is only in its `kind`, which may come last. So each is parsed into a
//! [`Tree`], and then decoded into the type of its kind.

mod builder;
mod decode;
mod field;
mod schema;
mod tree;
mod yaml;

pub(crate) use field::Field;
pub(crate) use tree::Tree;
pub(crate) use yaml::{Piece, parse};

/// Deepest nesting of maps and lists. The schemas inside CRDs reach about 40.
const MAX_DEPTH: usize = 128;

fn too_deep() -> String {
    format!("maps and lists are nested deeper than the limit of {MAX_DEPTH} levels")
}
