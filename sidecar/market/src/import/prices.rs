//! Price tables with no zones: one price for a whole region, or a dated series of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use chrono::{DateTime, TimeDelta, Utc};
use spotwright_files::wording::{is_name, quoted, some_of};
use spotwright_files::{Column, Row, Table, key};
use spotwright_optimizer::{CapacityType, Market, Offering, Source, UsdPerHour, Zone, ZoneId};

use super::cloud::{Cloud, region_in_file_name, region_name, type_key};
use super::machines::Machines;
use super::table::source_of;
use crate::Error;
use crate::builder::MarketBuilder;

const SPOT_COLUMNS: &[&str] = &["spotusdperhour", "spotprice"];
const ON_DEMAND_COLUMNS: &[&str] = &["ondemandusdperhour", "ondemandprice"];
/// A price whose capacity type only the file's name tells.
const PLAIN_COLUMNS: &[&str] = &["usdperhour"];
/// The part of a spot series that counts. A type with no price in it is no longer on sale.
const RECENT: TimeDelta = TimeDelta::days(7);

/// Every price list so far, by cloud and region, then capacity type.
#[derive(Default)]
pub(super) struct Prices(BTreeMap<(Cloud, String), BTreeMap<CapacityType, PriceList>>);

struct PriceList {
    path: PathBuf,
    source: Source,
    /// By [`type_key`].
    offerings: BTreeMap<String, Offering>,
}

/// One type's prices by date, each with its line.
type Series = BTreeMap<Option<DateTime<Utc>>, (f64, u64)>;

impl Prices {
    pub(super) fn are_in(table: &Table) -> bool {
        table.column(&[SPOT_COLUMNS, ON_DEMAND_COLUMNS, PLAIN_COLUMNS].concat()).is_some()
    }

    /// Returns a description of what it took.
    pub(super) fn read(&mut self, table: &Table, region: Option<&str>) -> Result<String, Error> {
        let columns = price_columns(table)?;
        let (region_column, tier) = (table.column(&["region"]), table.column(&["instancetier"]));
        let region = region_in_file_name(&table.path).or(region.map(Into::into));
        let mut lists = BTreeMap::<_, BTreeMap<String, Series>>::new();
        for row in table.rows() {
            let row = row?;
            // Azure's Basic machines and dedicated hosts ("FXmds Type1") share names with Standard ones, and AKS runs on neither.
            if row.text(tier).is_some_and(|tier| key(tier) == "basic" || key(tier).contains("type"))
            {
                continue;
            }
            let name = row.name(table.key_column)?;
            let cloud = Cloud::of_type(name);
            let region = row_region(&row, cloud, row.text(region_column).or(region.as_deref()))?;
            let date = row.date()?;
            for (capacity_type, column) in &columns {
                let Some(price) = row.price(*column)? else { continue };
                let list = lists.entry((cloud, region.clone(), *capacity_type)).or_default();
                let series = list.entry(type_key(name)).or_default();
                if let Some((_, line)) = series.insert(date, (price, row.line)) {
                    return Err(row.error(format!(
                        "{name} in {region} is already on line {line}; keep one row"
                    )));
                }
            }
        }
        if lists.is_empty() {
            return Err(table.header_error("no row has a price".into()));
        }
        let mut described = Vec::new();
        for ((cloud, region, capacity_type), series) in lists {
            let kind = capacity_type.as_str();
            let list = PriceList::new(table, &region, capacity_type, series);
            described.push(format!("{} {kind} prices in {region}", list.offerings.len()));
            let lists = self.0.entry((cloud, region.clone())).or_default();
            if let Some(earlier) = lists.insert(capacity_type, list) {
                let first = earlier.path.display();
                let problem = format!("{kind} prices of {region} are already in {first}; keep one");
                return Err(Error::in_file(&table.path, problem));
            }
        }
        Ok(some_of(described))
    }

    pub(super) fn markets(self, machines: &Machines) -> Result<Vec<Market>, Error> {
        self.0.iter().map(|((cloud, name), lists)| market(*cloud, name, lists, machines)).collect()
    }
}

fn price_columns(table: &Table) -> Result<Vec<(CapacityType, Column)>, Error> {
    let named = [(CapacityType::Spot, SPOT_COLUMNS), (CapacityType::OnDemand, ON_DEMAND_COLUMNS)];
    let named: Vec<_> =
        named.into_iter().filter_map(|(kind, keys)| Some((kind, table.column(keys)?))).collect();
    let Some(plain) = table.column(PLAIN_COLUMNS).filter(|_| named.is_empty()) else {
        return Ok(named);
    };
    let file = key(&table.path.file_name().unwrap_or_default().to_string_lossy());
    match (file.contains("spot"), file.contains("ondemand")) {
        (true, false) => Ok(vec![(CapacityType::Spot, plain)]),
        (false, true) => Ok(vec![(CapacityType::OnDemand, plain)]),
        _ => Err(table.header_error("nothing tells spot from on-demand; call the column spot_usd_per_hour or ondemand_usd_per_hour".into())),
    }
}

fn row_region(row: &Row, cloud: Cloud, text: Option<&str>) -> Result<String, Error> {
    let text = text.ok_or_else(|| {
        row.error("the region is unknown; pass --region, or add a Region or AZ column".into())
    })?;
    Some(region_name(cloud.as_str(), text))
        .filter(|name| is_name(name))
        .ok_or_else(|| row.error(format!("{} is not a region's name", quoted(text))))
}

impl PriceList {
    fn new(
        table: &Table,
        region: &str,
        capacity_type: CapacityType,
        series: BTreeMap<String, Series>,
    ) -> Self {
        let newest = series.values().filter_map(|series| *series.last_key_value()?.0).max();
        let since = newest.and_then(|newest| newest.checked_sub_signed(RECENT));
        let offerings = series.into_iter().filter_map(|(name, series)| {
            let (last, _) = *series.last_key_value()?.1;
            let mut offering =
                Offering::new(ZoneId(region.into()), capacity_type, UsdPerHour(last));
            if capacity_type == CapacityType::Spot {
                let recent = series.iter().filter(|(date, _)| date.is_none() || **date > since);
                let recent: Vec<f64> = recent.map(|(_, (price, _))| *price).collect();
                let count = Some(recent.len()).filter(|count| *count > 0)? as f64;
                let mean = recent.iter().sum::<f64>() / count;
                let variance =
                    recent.iter().map(|price| (price - mean).powi(2)).sum::<f64>() / count;
                // A spike counts at once, and a dip only as it lasts.
                offering.price = UsdPerHour(last.max(mean));
                offering.volatility = (count > 1.0).then(|| variance.sqrt() / mean);
            }
            Some((name, offering))
        });
        let source = source_of(table, &format!("{}-prices", capacity_type.as_str()), newest);
        Self { path: table.path.clone(), source, offerings: offerings.collect() }
    }
}

fn market(
    cloud: Cloud,
    region: &str,
    lists: &BTreeMap<CapacityType, PriceList>,
    machines: &Machines,
) -> Result<Market, Error> {
    let sources = lists.values().map(|list| list.source.clone()).collect();
    let mut builder = MarketBuilder::new(cloud.as_str(), region, sources);
    let mut zone = Zone::default();
    (zone.id, zone.name, zone.name_assumed) = (ZoneId(region.into()), region.into(), true);
    builder.market.zones.push(zone);
    builder.market.notes.push(format!("These prices are for all of {region}, so it is planned as one zone, with no known interruption rates or caps."));

    let names: BTreeSet<_> = lists.values().flat_map(|list| list.offerings.keys()).collect();
    for name in names {
        let offerings = lists.values().filter_map(|list| list.offerings.get(name).cloned());
        builder.add(name, machines.instance_type(cloud, name), offerings.collect());
    }
    let advice = match cloud {
        Cloud::Aws => "",
        _ => "; import a table with the columns instance_type, vcpus and memory_gib",
    };
    let built = builder.build(|names| format!("no size is known for {}{advice}", some_of(names)));
    let file = some_of(lists.values().take(1).map(|list| list.path.to_string_lossy()));
    let mut market = built.map_err(|problem| Error::at(file, problem))?;
    if cloud != Cloud::Aws {
        machines.add_bundled_scores(&mut market);
    }
    Ok(market)
}
