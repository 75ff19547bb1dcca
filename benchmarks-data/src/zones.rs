//! AWS regions and zone names, for markets that were not read from an account.

use std::collections::BTreeSet;

use spotwright_optimizer::{Zone, ZoneId};

use crate::tables::ZONES;

/// The region of a zone id such as `euw1-az1` or a zone name such as `eu-west-1a`.
pub fn region_of_zone(zone: &str) -> Option<&str> {
    if let Some(region) = region_of_name(zone) {
        return Some(region);
    }
    let code = zone.get(..=zone.find('-')?)?;
    ZONES.iter().find(|row| row.zone_id.starts_with(code)).map(|row| row.region.as_str())
}

/// The ids of a region's zones, if the table has it.
pub fn zone_ids(region: &str) -> Vec<ZoneId> {
    ZONES.iter().filter(|row| row.region == region).map(|row| ZoneId(row.zone_id.clone())).collect()
}

fn region_of_name(zone: &str) -> Option<&str> {
    let region = zone.strip_suffix(|c: char| c.is_ascii_lowercase())?;
    let (place, number) = region.rsplit_once('-')?;
    (place.contains('-') && number.parse::<u8>().is_ok()).then_some(region)
}

/// The zones called `ids`, sorted. Each account names its zones differently, so the names are one account's, marked as assumed.
///
/// A zone name in place of an id, or an id that the table lacks, is its own name.
pub fn assumed_zones<'a>(ids: impl IntoIterator<Item = &'a str>) -> Vec<Zone> {
    let zone = |id: &str| {
        let mut zone = Zone::default();
        zone.id = ZoneId(id.into());
        zone.name =
            ZONES.iter().find(|row| row.zone_id == id).map_or(id, |row| &row.zone_name).into();
        zone.name_assumed = region_of_name(id).is_none() && region_of_zone(id).is_some();
        zone
    };
    let mut distinct = BTreeSet::new();
    distinct.extend(ids);
    distinct.into_iter().map(zone).collect()
}
