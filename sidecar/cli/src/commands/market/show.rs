//! `spotwright market show`.

use std::path::PathBuf;

use chrono::Utc;
use serde_json::json;
use spotwright_optimizer::Market;
use spotwright_server::failure::Failure;
use spotwright_server::{markets, terminal};

use super::report;
use super::summary::{Summary, is_called};
use crate::commands::format::Format;
use crate::report::Document;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A snapshot or a CSV of offers [default: the region's fetched snapshot, or the bundled market]
    #[arg(long, value_name = "FILE")]
    market: Option<PathBuf>,
    /// Only this region [default: all in the market]
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// Also list the offerings of this instance type or family; repeatable
    #[arg(long = "type", value_name = "NAME")]
    types: Vec<String>,
    /// How to print the result
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let cached = args.region.as_deref().and_then(markets::cached);
    let path = args.market.as_deref().or(cached.as_deref());
    let markets = match args.region.as_deref() {
        Some(region) => vec![spotwright_market::load(path, Some(region))?],
        None => spotwright_market::load_all(path)?,
    };
    let on_sale = |name: &str| {
        markets.iter().flat_map(|market| &market.instance_types).any(|t| is_called(t, name))
    };
    if let Some(name) = args.types.iter().find(|name| !on_sale(name)) {
        return Err(Failure::input(format!(
            "--type: the market has no instance type or family called {name:?}"
        )));
    }
    print(&markets, &args.types, args.format)
}

/// Prints each market's summary, with the offerings of `types`.
pub fn print(markets: &[Market], types: &[String], format: Format) -> Result<(), Failure> {
    let now = Utc::now();
    let summaries: Vec<_> = markets.iter().map(|market| Summary::new(market, types, now)).collect();
    match format {
        Format::Json => terminal::print_json(&json!({ "markets": summaries })),
        Format::Table => {
            let mut document = Document::default();
            summaries.iter().for_each(|summary| report::add(&mut document, summary, now));
            terminal::print(&document.to_text())?;
            markets.iter().flat_map(|market| &market.notes).for_each(|note| terminal::warn(note));
            Ok(())
        }
    }
}
