//! The flag `-o` of `forecast` and the replays.

use spotwright_cli::commands::format::Format;

#[derive(Debug, clap::Args)]
pub(super) struct Output {
    /// How to print the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
}
