//! Builds markets from tables, each recognised by its columns.

mod cloud;
mod machines;
mod measurements;
mod offers;
mod prices;
mod reservations;
mod scale;
mod score_table;
mod spot_history;
mod table;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cloud::Cloud;
pub(crate) use cloud::region_name;
use itertools::Itertools;
use machines::Machines;
use measurements::Measurements;
pub(crate) use offers::UNKNOWN_REGION;
use prices::Prices;
use spotwright_files::wording::some_of;
use spotwright_files::{Table, text};
use spotwright_optimizer::Market;

use crate::{Error, Snapshot, load};

/// The result of [`import`].
#[derive(Debug)]
pub struct Imported {
    pub snapshot: Snapshot,
    /// What was taken from each file.
    pub read: Vec<String>,
    /// What was given but not used.
    pub warnings: Vec<String>,
}

enum Contents {
    /// A snapshot or a table of offers, which need no other file.
    Markets(Vec<Market>),
    /// Regional prices, machine sizes or scores.
    Part(Box<Table>),
}

/// What the files so far have given.
#[derive(Default)]
struct Importer {
    /// Whole markets by region, each with its file.
    markets: BTreeMap<String, (Market, PathBuf)>,
    prices: Prices,
    machines: Machines,
    measurements: Vec<Measurements>,
    read: Vec<String>,
    warnings: Vec<String>,
}

/// Adds the markets in `files` to those of `base`, then applies the scores in `files` to all of them.
///
/// Scores alone, with no `base`, go on the bundled market. `region` keeps only that region, and
/// names it for a price table that does not.
pub fn import(
    files: &[PathBuf],
    base: Option<&Path>,
    region: Option<&str>,
) -> Result<Imported, Error> {
    let mut importer = Importer::default();
    for path in files {
        match open(path)? {
            Contents::Markets(markets) => importer.add_markets(path, markets)?,
            Contents::Part(table) => importer.add_part(&table, region)?,
        }
    }
    let Importer { markets, prices, machines, measurements, read, mut warnings } = importer;
    let place = some_of(files.iter().map(|path| path.to_string_lossy()));
    let refuse = |problem: String| Err(Error::at(&place, problem));
    let priced = prices.markets(&machines)?;
    let regions = markets.keys().chain(priced.iter().map(|market| &market.region));
    if let Some(region) = regions.duplicates().next() {
        return refuse(format!("both offers and a price table are given for {region}; keep one"));
    }
    let only_scores = markets.is_empty() && priced.is_empty();
    if only_scores && measurements.is_empty() {
        return refuse("there are no prices and no scores; add a table with the columns machine_type and spot_usd_per_hour, or InstanceType, AZ and SpotPrice".into());
    }

    let mut snapshot = Snapshot::default();
    if base.is_some() || only_scores {
        snapshot.markets = load::load_all(base)?;
    }
    let mut markets: Vec<_> = markets.into_values().map(|(market, _)| market).collect();
    let has_only_spot = |market: &&mut Market| {
        let is_history = market.sources.iter().any(|own| own.origin == spot_history::ORIGIN);
        is_history && market.sources.iter().all(|own| own.name != "on-demand-prices")
    };
    for market in markets.iter_mut().filter(has_only_spot) {
        match snapshot.markets.iter().find(|base| base.region == market.region) {
            Some(base) => spot_history::complete(market, base),
            None => warnings.push(format!(
                "{0} has no on-demand prices and no interruption bands; add --market with a snapshot from `spotwright market fetch --public --region {0} --output FILE`",
                market.region
            )),
        }
    }
    let markets = markets.into_iter();
    markets.chain(priced).for_each(|market| snapshot.insert(market));
    if region.is_some() {
        let chosen = load::choose(snapshot.markets, region);
        snapshot.markets = vec![chosen.map_err(|problem| Error::at("--region", problem))?];
    }

    let mut any_applied = false;
    for measurements in &measurements {
        for market in &mut snapshot.markets {
            any_applied |= measurements.apply(market);
        }
        let unused = measurements.unused(&snapshot.markets);
        warnings.extend(unused.filter(|warning| !warnings.contains(warning)));
    }
    if only_scores && !any_applied {
        let regions = some_of(snapshot.markets.iter().map(|market| &market.region));
        return refuse(format!(
            "no score is for a type in {regions}; add a price table, or name the market with --market"
        ));
    }
    Ok(Imported { snapshot, read, warnings })
}

/// The markets of one file alone. `region` names a price table's region when the table does not.
pub(crate) fn markets_in(path: &Path, region: Option<&str>) -> Result<Vec<Market>, Error> {
    let table = match open(path)? {
        Contents::Markets(markets) => return Ok(markets),
        Contents::Part(table) => table,
    };
    let first = table.rows().next().and_then(Result::ok);
    let cloud = first.and_then(|row| row.text(table.key_column).map(Cloud::of_type));
    if !Prices::are_in(&table) || cloud == Some(Cloud::Aws) {
        // It fails, and names the column that offers need.
        return offers::markets(&table);
    }
    let mut importer = Importer::default();
    importer.add_part(&table, region)?;
    importer.prices.markets(&importer.machines)
}

fn open(path: &Path) -> Result<Contents, Error> {
    let text = text::read(path)?;
    if spot_history::is_in(&text) && !text.contains("\"spotwright-market\"") {
        return spot_history::markets(path, &text).map(Contents::Markets);
    }
    if text.trim_start().starts_with(['{', '[']) {
        return Ok(Contents::Markets(Snapshot::parse(path, &text)?.markets));
    }
    let table = table::parse(path, text)?;
    if offers::are_in(&table) {
        return offers::markets(&table).map(Contents::Markets);
    }
    Ok(Contents::Part(table.into()))
}

impl Importer {
    fn add_part(&mut self, table: &Table, region: Option<&str>) -> Result<(), Error> {
        let file = table.path.display();
        let (has_prices, has_sizes) = (Prices::are_in(table), Machines::are_in(table));
        if has_prices {
            self.read.push(format!("{file}: {}", self.prices.read(table, region)?));
        }
        if has_sizes {
            match self.machines.read(table)? {
                0 => self.warnings.push(format!(
                    "{file}: no size is used, since none is of a GCP or Azure machine"
                )),
                count => self.read.push(format!("{file}: sizes of {count} GCP and Azure machines")),
            }
        }
        if !has_prices && !has_sizes {
            for new in score_table::read(table, &mut self.warnings)? {
                self.read.push(format!("{file}: {new}"));
                match self.measurements.iter_mut().find(|old| old.scale == new.scale) {
                    Some(old) => old.merge(new),
                    None => self.measurements.push(new),
                }
            }
        }
        Ok(())
    }

    fn add_markets(&mut self, path: &Path, markets: Vec<Market>) -> Result<(), Error> {
        let regions = some_of(markets.iter().map(|market| &market.region));
        self.read.push(format!("{}: offers in {regions}", path.display()));
        for market in markets {
            let earlier = self.markets.insert(market.region.clone(), (market, path.into()));
            if let Some((old, first)) = earlier {
                let problem = format!("{} is already in {}; keep one", old.region, first.display());
                return Err(Error::in_file(path, problem));
            }
        }
        Ok(())
    }
}
