//! The bundled tables and the market commands, against published data.

mod commands;
mod estimates;
mod karpenter_table;
mod real_files;

use std::collections::BTreeMap;
use std::path::Path;

fn rows(path: &Path) -> Vec<BTreeMap<String, String>> {
    spotwright_tests::csv_rows(path)
}
