//! The bundled tables and the market commands, against published data.

mod commands;
mod estimates;
mod feeds;
mod karpenter_table;
mod real_files;
mod spot_history;

/// A row of a CSV file, by column.
type Row = std::collections::BTreeMap<String, String>;
