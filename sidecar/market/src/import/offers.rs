//! A CSV of EC2 offers: one row for each instance type and zone.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use spotwright_benchmarks_data::{self as bundled, Spec};
use spotwright_files::wording::some_of;
use spotwright_files::{Column, Row, Table};
use spotwright_optimizer::{
    Bytes, CapacityType, InstanceType, Market, Millicores, Offering, Score, UsdPerHour, ZoneId,
};

use super::scale::{self, Benchmark};
use super::table::source_of;
use crate::Error;
use crate::builder::MarketBuilder;

/// Every pool of every AWS region together comes to about 60,000.
const MAX_ROWS: usize = 100_000;
/// SpotLake's mark for a figure that it lacks.
const MISSING: f64 = -1.0;
/// The region of a file whose zones do not show one.
pub(crate) const UNKNOWN_REGION: &str = "unknown";

const ZONE_COLUMNS: &[&str] =
    &["az", "azid", "zoneid", "zone", "availabilityzoneid", "availabilityzone"];

struct Columns {
    zone: Column,
    spot_price: Column,
    on_demand_price: Option<Column>,
    region: Option<Column>,
    cap: Option<Column>,
    placement_score: Option<Column>,
    band: Option<Column>,
    /// vCPU, Memory and CoreMark, which describe the type and so must agree between its rows.
    hardware: [Option<Column>; 3],
}

#[derive(Default)]
struct Region {
    dated: Option<DateTime<Utc>>,
    types: BTreeMap<String, TypeRows>,
}

/// What the rows of one instance type say.
#[derive(Default)]
struct TypeRows {
    /// Each figure with the line that first gave it.
    hardware: [Option<(f64, u64)>; 3],
    /// Each zone's offerings, with their line.
    zones: BTreeMap<String, (Vec<Offering>, u64)>,
}

/// Whether `table` has a column that only offers have.
pub(super) fn are_in(table: &Table) -> bool {
    table.column(ZONE_COLUMNS).or(table.column(&["t3", "sps", "if"])).is_some()
}

/// One market for each region in `table`.
pub(super) fn markets(table: &Table) -> Result<Vec<Market>, Error> {
    let columns = Columns {
        zone: table.required(ZONE_COLUMNS, "AZ")?,
        spot_price: table.required(&["spotprice"], "SpotPrice")?,
        on_demand_price: table.column(&["ondemandprice"]),
        region: table.column(&["region"]),
        cap: table.column(&["t3"]),
        placement_score: table.column(&["sps"]),
        band: table.column(&["if"]),
        hardware: [&["vcpu", "vcpus"][..], &["memory", "memorygib"], &["coremark"]]
            .map(|keys| table.column(keys)),
    };
    let mut regions = BTreeMap::<String, Region>::new();
    for (count, row) in table.rows().enumerate() {
        let row = row?;
        if count == MAX_ROWS {
            return Err(row.error(format!("the file is over the limit of {MAX_ROWS} offers")));
        }
        let name = row.name(table.key_column)?.to_ascii_lowercase();
        let zone = row.name(columns.zone)?.to_ascii_lowercase();
        let region = match columns.region.filter(|column| row.text(*column).is_some()) {
            Some(column) => row.name(column)?,
            None => bundled::region_of_zone(&zone).unwrap_or(UNKNOWN_REGION),
        };
        let region = regions.entry(region.to_ascii_lowercase()).or_default();
        region.dated = region.dated.max(row.date()?);
        let rows = region.types.entry(name.clone()).or_default();
        rows.read_hardware(&row, &columns)?;
        let offerings = offerings(&row, &columns, &zone)?;
        if let Some((_, line)) = rows.zones.insert(zone.clone(), (offerings, row.line)) {
            let problem = format!("{name} in {zone} is already on line {line}; keep one row");
            return Err(row.error(problem));
        }
    }
    regions.into_iter().map(|(name, region)| market(table, &columns, &name, region)).collect()
}

fn offerings(row: &Row, columns: &Columns, zone: &str) -> Result<Vec<Offering>, Error> {
    /// SpotLake's figures for the interruption bands, from the calmest.
    const BANDS: [f64; 5] = [3.0, 2.5, 2.0, 1.5, 1.0];
    let offering = |kind, price| Offering::new(ZoneId(zone.into()), kind, UsdPerHour(price));
    let known = |column, wanted, holds: fn(f64) -> bool| {
        let number = row.number(column, wanted, |n| n == MISSING || holds(n));
        number.map(|number| number.filter(|n| *n != MISSING))
    };
    let price = row.price(columns.spot_price)?;
    let price = row.filled(columns.spot_price, price, "give a price or remove the row")?;
    let mut spot = offering(CapacityType::Spot, price);

    let wanted = "a cap; write a whole number of nodes from 0 up";
    spot.cap = known(columns.cap, wanted, is_count)?.map(|nodes| nodes as u32);
    let wanted = "a placement score; write a whole number up to 10";
    let score = known(columns.placement_score, wanted, |n| is_count(n) && n <= 10.0)?;
    spot.placement_score = score.map(|score| score as u8);
    let wanted = "a band; write 3, 2.5, 2, 1.5 or 1, or -1 for unknown";
    let band = known(columns.band, wanted, |n| BANDS.contains(&n))?;
    spot.risk = BANDS.iter().position(|b| Some(*b) == band).map(|at| Offering::BAND_RISK[at]);

    let on_demand = row.price(columns.on_demand_price)?;
    let on_demand = on_demand.map(|price| offering(CapacityType::OnDemand, price));
    Ok([spot].into_iter().chain(on_demand).collect())
}

fn is_count(number: f64) -> bool {
    number >= 0.0 && number.fract() == 0.0
}

impl TypeRows {
    fn read_hardware(&mut self, row: &Row, columns: &Columns) -> Result<(), Error> {
        let [vcpus, gib, coremark] = columns.hardware;
        let figures = [row.size(vcpus)?, row.size(gib)?, row.positive(coremark)?];
        for ((known, column), figure) in self.hardware.iter_mut().zip(columns.hardware).zip(figures)
        {
            let Some((column, figure)) = column.zip(figure) else { continue };
            let (first, line) = *known.get_or_insert((figure, row.line));
            if first != figure {
                let problem = format!("differs from {first} for the same type on line {line}");
                return Err(row.refuse(column, &problem));
            }
        }
        Ok(())
    }

    /// `None` when neither the file nor the bundled tables give the type's size.
    fn instance_type(&self, name: &str) -> Option<InstanceType> {
        let [vcpus, gib, _] = self.hardware.map(|figure| figure.map(|(value, _)| value));
        let known = bundled::spec(name);
        let cpu = vcpus.map(|vcpus| Millicores((vcpus * 1000.0).round() as u64));
        let cpu = cpu.or(known.map(|spec| Millicores::from_vcpus(spec.vcpus.into())))?;
        let memory = gib.map(|gib| Bytes((gib * Bytes::from_gib(1).0 as f64).round() as u64));
        let memory = memory.or(known.map(|spec| Bytes::from_mib(spec.memory_mib)))?;

        let (vcpus, memory_mib) = (cpu.vcpus().ceil() as u32, memory.0 >> 20);
        let spec = known.map_or_else(
            || Spec::assumed(name, vcpus, memory_mib),
            |spec| Spec { vcpus, memory_mib, ..spec.clone() },
        );
        let mut built = spec.instance_type();
        (built.cpu, built.kubelet.capacity.cpu, built.memory) = (cpu, cpu, memory);
        Some(built)
    }
}

fn market(table: &Table, columns: &Columns, name: &str, region: Region) -> Result<Market, Error> {
    let given = [
        ("spot-prices", Some(columns.spot_price)),
        ("on-demand-prices", columns.on_demand_price),
        ("placement-scores", columns.cap),
        ("interruptions", columns.band),
    ];
    let source = |name| source_of(table, name, region.dated);
    let sources = given.into_iter().filter_map(|(name, column)| column.map(|_| source(name)));
    let mut builder = MarketBuilder::new("aws", name, sources.collect());
    let mut coremarks = Vec::new();
    for (name, rows) in region.types {
        let (hardware, [.., coremark]) = (rows.instance_type(&name), rows.hardware);
        if hardware.is_some() {
            coremarks.push(coremark.map(|(score, _)| Score::measured(score)));
        }
        builder.add(&name, hardware, rows.zones.into_values().flat_map(|(sold, _)| sold).collect());
    }
    let built = builder.build(|names| {
        format!(
            "the bundled tables lack {}; give vCPU and Memory (GiB) in the file",
            some_of(names)
        )
    });
    let mut market = built.map_err(|problem| Error::in_file(&table.path, problem))?;
    let offerings = market.instance_types.iter().flat_map(|t| &t.offerings);
    market.zones = bundled::assumed_zones(offerings.map(|offering| offering.zone.0.as_str()));

    if coremarks.iter().any(Option::is_some) {
        scale::replace(&mut market, &Benchmark::Cpu, coremarks);
        market.cpu_benchmark = "CoreMark per vCPU, as the offers file gives it".into();
        scale::credit(&mut market, source("cpu-scores"));
    }
    Ok(market)
}
