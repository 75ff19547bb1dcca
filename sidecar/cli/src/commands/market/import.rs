//! `spotwright market import`.

use std::io::{self, Write};
use std::path::PathBuf;

use spotwright_server::failure::Failure;
use spotwright_server::terminal;

use super::show;
use crate::commands::format::Format;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Tables of offers, prices, machine sizes or scores, snapshots, and the JSON of `aws ec2 describe-spot-price-history`. Each is recognised by its content
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The snapshot to write; gzipped if its name ends in .gz
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// The market to add to [default: none, or the bundled one when the files hold only scores]
    #[arg(long, value_name = "FILE")]
    market: Option<PathBuf>,
    /// Keep only this region. It also names the region of a price table that does not
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// How to print the result
    #[arg(short = 'o', value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<(), Failure> {
    // Updating a snapshot in place is fine, but a table would be lost.
    let mut inputs = args.files.iter().chain(&args.market).flat_map(|file| file.canonicalize());
    if let Ok(output) = args.output.canonicalize()
        && inputs.any(|input| input == output)
        && spotwright_market::Snapshot::read(&output).is_err()
    {
        return Err(Failure::input(format!(
            "--output would overwrite the input {}; name another file",
            args.output.display()
        )));
    }
    let imported =
        spotwright_market::import(&args.files, args.market.as_deref(), args.region.as_deref())?;
    for line in &imported.read {
        // With standard error gone there is nobody left to tell.
        let _ = writeln!(io::stderr(), "read {}", terminal::plain(line));
    }
    imported.warnings.iter().for_each(|warning| terminal::warn(warning));
    imported.snapshot.write(&args.output)?;
    show::print(&imported.snapshot.markets, &[], args.format)
}
