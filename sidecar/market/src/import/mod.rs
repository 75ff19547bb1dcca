//! Builds markets from tables, each recognised by its columns.

mod cloud;
mod machines;
mod measurements;
mod prices;
mod reservations;
mod score_table;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cloud::Cloud;
pub(crate) use cloud::region_name;
use machines::Machines;
use measurements::Measurements;
use prices::Prices;
use spotwright_files::wording::some_of;
use spotwright_files::{Table, text};
use spotwright_optimizer::Market;

use crate::{Error, Snapshot, load, offers};

/// The result of [`import`].
#[derive(Debug)]
pub struct Imported {
    /// The markets.
    pub snapshot: Snapshot,
    /// What was taken from each file.
    pub read: Vec<String>,
    /// What was given but not used.
    pub warnings: Vec<String>,
}

#[derive(Default)]
struct Gathered {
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
    let mut gathered = Gathered::default();
    for path in files {
        gathered.read_file(path, region)?;
    }
    let place = some_of(files.iter().map(|path| path.to_string_lossy()));
    let mut markets: Vec<Market> =
        gathered.markets.into_values().map(|(market, _)| market).collect();
    for market in gathered.prices.markets(&gathered.machines)? {
        if markets.iter().any(|other| other.region == market.region) {
            return Err(Error::at(
                &place,
                format!("both offers and a price table are given for {}; keep one", market.region),
            ));
        }
        markets.push(market);
    }
    let only_scores = markets.is_empty();
    if only_scores && gathered.measurements.is_empty() {
        return Err(Error::at(
            &place,
            "there are no prices and no scores; add a table with the columns machine_type and spot_usd_per_hour, or InstanceType, AZ and SpotPrice",
        ));
    }

    let mut snapshot = Snapshot::default();
    if base.is_some() || only_scores {
        snapshot.markets = load::load_all(base)?;
    }
    markets.into_iter().for_each(|market| snapshot.insert(market));
    if region.is_some() {
        let chosen = load::choose(snapshot.markets, region)
            .map_err(|problem| Error::at("--region", problem))?;
        snapshot.markets = vec![chosen];
    }

    let mut any_applied = false;
    for measurements in &gathered.measurements {
        for market in &mut snapshot.markets {
            any_applied |= measurements.apply(market);
        }
        let warning = measurements
            .unused(&snapshot.markets)
            .filter(|warning| !gathered.warnings.contains(warning));
        gathered.warnings.extend(warning);
    }
    if only_scores && !any_applied {
        let regions = some_of(snapshot.markets.iter().map(|market| &market.region));
        return Err(Error::at(
            &place,
            format!(
                "no score is for a type in {regions}; add a price table, or name the market with --market"
            ),
        ));
    }
    Ok(Imported { snapshot, read: gathered.read, warnings: gathered.warnings })
}

/// Whether `table` holds regional prices of GCP or Azure machines.
pub(crate) fn is_of_another_cloud(table: &Table) -> bool {
    let first = table.rows().next().and_then(Result::ok);
    let cloud = first.and_then(|row| row.text(table.key_column).map(Cloud::of_type));
    !offers::are_in(table) && Prices::are_in(table) && cloud != Some(Cloud::Aws)
}

/// The markets of one price table, on the bundled sizes and benchmarks.
pub(crate) fn regional_markets(table: &Table, region: Option<&str>) -> Result<Vec<Market>, Error> {
    let mut gathered = Gathered::default();
    gathered.read_table(table, region)?;
    gathered.prices.markets(&gathered.machines)
}

impl Gathered {
    fn read_file(&mut self, path: &Path, region: Option<&str>) -> Result<(), Error> {
        let text = text::read(path)?;
        if Snapshot::is_json(&text) {
            return self.add(path, Snapshot::parse(path, &text)?.markets);
        }
        self.read_table(&crate::table::parse(path, text)?, region)
    }

    fn read_table(&mut self, table: &Table, region: Option<&str>) -> Result<(), Error> {
        let file = table.path.display();
        if offers::are_in(table) {
            return self.add(&table.path, offers::markets(table)?);
        }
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
                    Some(old) => old.pool(new),
                    None => self.measurements.push(new),
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, markets: Vec<Market>) -> Result<(), Error> {
        self.read.push(format!(
            "{}: offers in {}",
            path.display(),
            some_of(markets.iter().map(|market| &market.region))
        ));
        for market in markets {
            if let Some((old, first)) =
                self.markets.insert(market.region.clone(), (market, path.into()))
            {
                return Err(Error::in_file(
                    path,
                    format!("{} is already in {}; keep one", old.region, first.display()),
                ));
            }
        }
        Ok(())
    }
}
