//! `-o`, for commands that print a table or JSON.

use serde::Serialize;
use spotwright_server::failure::Failure;
use spotwright_server::terminal;

use crate::report::Document;

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
}

impl Format {
    /// Prints `result` as JSON, or its `document` as text.
    pub fn print<T: Serialize>(
        self,
        result: &T,
        document: fn(&T) -> Document,
    ) -> Result<(), Failure> {
        match self {
            Self::Table => terminal::print(&document(result).to_text()),
            Self::Json => terminal::print_json(result),
        }
    }
}
