//! A table of prices by instance type and date.

use std::collections::HashMap;
use std::path::Path;

use chrono::{Datelike, NaiveDate};
use spotwright_files::{Error, Heading, Table};
use spotwright_optimizer::CapacityType;
use spotwright_server::failure::Failure;

use crate::simulator::models::Prices;

const HEADING: Heading = Heading {
    keys: &["instancetype", "machinetype", "vmsize"],
    name: "an instance_type",
    advice: "Prices need the columns instance_type, date and usd_per_hour",
};
/// Every day between the first and the last is replayed, so a mistyped year must not pass.
const MAX_YEARS: i32 = 20;

pub fn read(
    path: &Path,
    region: &str,
    kind: CapacityType,
    warnings: &mut Vec<String>,
) -> Result<Prices, Failure> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let is_aws_region = |part: &&str| {
        part.split('-').count() == 3
            && part.rsplit('-').next().is_some_and(|n| n.parse::<u8>().is_ok())
    };
    let named = name
        .split(['_', '.', ' '])
        .filter(|part| part.starts_with(char::is_alphabetic))
        .find(is_aws_region);
    if let Some(other) = named.filter(|named| *named != region) {
        warnings.push(format!("{} is named for {other}, but --region is {region}", path.display()));
    }
    parse(path, region, kind).map_err(Failure::input)
}

fn parse(path: &Path, region: &str, kind: CapacityType) -> Result<Prices, Error> {
    let table = Table::read(path, &HEADING)?;
    let price_keys = match kind {
        CapacityType::Spot => ["spotusdperhour", "spotprice", "usdperhour"],
        _ => ["ondemandusdperhour", "ondemandprice", "usdperhour"],
    };
    let price = table.required(&price_keys, "usd_per_hour")?;
    let date = table.date_column.map_or_else(|| table.required(&["day"], "date"), Ok)?;
    let region_column = table.column(&["region"]);

    let mut by_type = HashMap::<String, Vec<(NaiveDate, f64)>>::new();
    // Each date comes once for every type, and parsing it would be most of the work.
    let mut days = HashMap::<String, NaiveDate>::new();
    let mut years = None;
    for row in table.rows() {
        let row = row?;
        if row.text(region_column).is_some_and(|own| !own.eq_ignore_ascii_case(region)) {
            continue;
        }
        let Some(usd) = row.price(price)? else { continue };
        let text = row.text(date).unwrap_or_default();
        let day = match days.get(text) {
            Some(day) => *day,
            None => {
                let day = row.time(date)?.date_naive();
                let (first, last) = years.get_or_insert((day.year(), day.year()));
                (*first, *last) = (day.year().min(*first), day.year().max(*last));
                if *last - *first > MAX_YEARS {
                    let problem =
                        format!("is over {MAX_YEARS} years from another row's, which is the limit");
                    return Err(row.refuse(date, &problem));
                }
                days.insert(text.into(), day);
                day
            }
        };
        let name = row.name(table.key_column)?;
        match by_type.get_mut(name) {
            Some(points) => points.push((day, usd)),
            None => _ = by_type.insert(name.into(), vec![(day, usd)]),
        }
    }
    if by_type.is_empty() {
        return Err(table.header_error(format!("no row has a price in {region}")));
    }
    Ok(Prices::new(by_type))
}
