//! The bundled tables and the market commands, against published data.

mod commands;
mod estimates;
mod karpenter_table;
mod real_files;

/// A row of a CSV file, by column.
type Row = std::collections::BTreeMap<String, String>;
