//! A CSV of EC2 offers: one row for each instance type and zone.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use spotwright_benchmarks_data::{self as bundled, Spec};
use spotwright_files::wording::some_of;
use spotwright_files::{Column, Row, Table};
use spotwright_optimizer::{
    Bytes, CapacityType, InstanceType, Market, Millicores, Offering, Score, UsdPerHour, ZoneId,
};

use crate::Error;
use crate::scale::{self, Benchmark};
use crate::table::source_of;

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
    types: BTreeMap<String, Listed>,
}

#[derive(Default)]
struct Listed {
    /// Each figure with the line that first gave it.
    hardware: [Option<(f64, u64)>; 3],
    /// Each zone's offerings, with their line.
    zones: BTreeMap<String, (Vec<Offering>, u64)>,
}

/// Whether `table` has a column that only offers have.
pub(crate) fn are_in(table: &Table) -> bool {
    table.column(ZONE_COLUMNS).or(table.column(&["t3", "sps", "if"])).is_some()
}

/// One market for each region in `table`.
pub(crate) fn markets(table: &Table) -> Result<Vec<Market>, Error> {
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
        let listed = region.types.entry(name.clone()).or_default();
        listed.describe(&row, &columns)?;
        if let Some((_, line)) =
            listed.zones.insert(zone.clone(), (offerings(&row, &columns, &zone)?, row.line))
        {
            return Err(
                row.error(format!("{name} in {zone} is already on line {line}; keep one row"))
            );
        }
    }
    regions.into_iter().map(|(name, region)| market(table, &columns, &name, region)).collect()
}

fn offerings(row: &Row, columns: &Columns, zone: &str) -> Result<Vec<Offering>, Error> {
    let offering =
        |capacity_type, price| Offering::new(ZoneId(zone.into()), capacity_type, UsdPerHour(price));
    let known = |column, wanted, holds: fn(f64) -> bool| {
        Ok::<_, Error>(
            row.number(column, wanted, |n| n == MISSING || holds(n))?.filter(|n| *n != MISSING),
        )
    };
    let price = row.price(columns.spot_price)?;
    let price = price.ok_or_else(|| {
        row.refuse(columns.spot_price, "is empty; give a price or remove the row")
    })?;
    let mut spot = offering(CapacityType::Spot, price);
    let cap = known(columns.cap, "a cap; write a whole number of nodes from 0 up", |n| {
        n >= 0.0 && n.fract() == 0.0
    })?;
    spot.cap = cap.map(|nodes| nodes as u32);
    let score =
        known(columns.placement_score, "a placement score; write a whole number up to 10", |n| {
            (0.0..=10.0).contains(&n) && n.fract() == 0.0
        })?;
    spot.placement_score = score.map(|score| score as u8);
    let band = known(columns.band, "a band; write 3, 2.5, 2, 1.5 or 1, or -1 for unknown", |n| {
        [3.0, 2.5, 2.0, 1.5, 1.0].contains(&n)
    })?;
    spot.risk =
        band.and_then(|band| Offering::BAND_RISK.get(((3.0 - band) * 2.0) as usize).copied());

    let on_demand =
        row.price(columns.on_demand_price)?.map(|price| offering(CapacityType::OnDemand, price));
    Ok([spot].into_iter().chain(on_demand).collect())
}

impl Listed {
    fn describe(&mut self, row: &Row, columns: &Columns) -> Result<(), Error> {
        let [vcpus, gib, coremark] = columns.hardware;
        let figures = [row.size(vcpus)?, row.size(gib)?, row.positive(coremark)?];
        for ((known, column), figure) in self.hardware.iter_mut().zip(columns.hardware).zip(figures)
        {
            let Some((column, figure)) = column.zip(figure) else { continue };
            let (first, line) = *known.get_or_insert((figure, row.line));
            if first != figure {
                return Err(row.refuse(
                    column,
                    &format!("differs from {first} for the same type on line {line}"),
                ));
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
        built.offerings =
            self.zones.values().flat_map(|(offerings, _)| offerings).cloned().collect();
        Some(built)
    }
}

fn market(table: &Table, columns: &Columns, name: &str, region: Region) -> Result<Market, Error> {
    let mut market = bundled::aws_market(name);
    let mut sizeless = Vec::new();
    let mut coremarks = Vec::new();
    for (name, listed) in &region.types {
        match listed.instance_type(name) {
            Some(built) => {
                market.instance_types.push(built);
                let [.., coremark] = listed.hardware;
                coremarks.push(coremark.map(|(score, _)| Score::measured(score)));
            }
            None => sizeless.push(name),
        }
    }
    if !sizeless.is_empty() {
        let advice = format!(
            "the bundled tables lack {}; give vCPU and Memory (GiB) in the file",
            some_of(sizeless)
        );
        if market.instance_types.is_empty() {
            return Err(Error::in_file(&table.path, advice));
        }
        market.notes.push(format!("Some instance types are left out: {advice}."));
    }
    let offerings = || market.instance_types.iter().flat_map(|t| &t.offerings);
    market.zones = bundled::assumed_zones(offerings().map(|offering| offering.zone.0.as_str()));

    let given = [
        ("spot-prices", Some(columns.spot_price)),
        ("on-demand-prices", columns.on_demand_price),
        ("placement-scores", columns.cap),
        ("interruptions", columns.band),
    ];
    let sources = given
        .into_iter()
        .filter(|(_, column)| column.is_some())
        .map(|(name, _)| source_of(table, name, region.dated));
    market.sources.splice(..0, sources);
    market.as_of = source_of(table, "", region.dated).as_of;

    if coremarks.iter().any(Option::is_some) {
        scale::replace(&mut market, &Benchmark::Cpu, coremarks);
        market.cpu_benchmark = "CoreMark per vCPU, as the offers file gives it".into();
        scale::credit(&mut market, source_of(table, "cpu-scores", region.dated));
    }
    Ok(market)
}
