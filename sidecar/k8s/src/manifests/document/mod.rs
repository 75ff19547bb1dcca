//! YAML and JSON as trees that remember their lines.

mod builder;
mod field;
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
