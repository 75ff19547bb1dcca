//! What must hold of a stored market, which may have been damaged or edited.

use std::collections::BTreeSet;

use chrono::DateTime;
use itertools::chain;
use spotwright_files::wording::{is_name, quoted};
use spotwright_optimizer::{InstanceType, Market, Offering, Scores, ZoneId};

pub(crate) fn check(market: &Market) -> Result<(), String> {
    let zones = market.zones.iter().flat_map(|zone| [&zone.id.0, &zone.name]);
    let types = market.instance_types.iter().map(|t| &t.name);
    if let Some(name) = chain!([&market.region], zones, types).find(|name| !is_name(name)) {
        return Err(format!("{} is not a name", quoted(name)));
    }
    // These are printed, so they must not be able to steer a terminal.
    let sources = market.sources.iter().flat_map(|source| [&source.name, &source.origin]);
    let types = market.instance_types.iter();
    let hardware = types.flat_map(|t| chain!([&t.family, &t.arch], t.scores.custom.keys()));
    let own = [&market.cloud, &market.cpu_benchmark, &market.gpu_benchmark];
    let mut prose = chain!(own, &market.notes, sources, hardware);
    if let Some(text) = prose.find(|text| text.contains(char::is_control)) {
        return Err(format!("{} holds a control character", quoted(text)));
    }
    let mut times =
        market.sources.iter().map(|source| &source.as_of).chain([&market.as_of]).flatten();
    if let Some(time) = times.find(|time| DateTime::parse_from_rfc3339(time).is_err()) {
        return Err(format!("asOf {} is not an RFC 3339 time", quoted(time)));
    }
    if market.instance_types.iter().all(|t| t.offerings.is_empty()) {
        return Err("nothing is on sale".into());
    }
    scores(&market.reference).map_err(|problem| format!("the reference {problem}"))?;

    let zones = market.zones.iter().map(|zone| &zone.id).collect();
    let mut names = BTreeSet::new();
    market.instance_types.iter().try_for_each(|t| {
        let checked = if names.insert(&t.name) {
            instance_type(t, &zones)
        } else {
            Err("is listed twice".into())
        };
        checked.map_err(|problem| format!("{} {problem}", t.name))
    })
}

fn instance_type(instance_type: &InstanceType, zones: &BTreeSet<&ZoneId>) -> Result<(), String> {
    if instance_type.cpu.0 == 0 || instance_type.memory.0 == 0 {
        return Err("has no cpu or no memory".into());
    }
    scores(&instance_type.scores)?;
    let mut seen = BTreeSet::new();
    for Offering { zone, capacity_type, price, risk, volatility, .. } in &instance_type.offerings {
        let problem = if !zones.contains(zone) {
            "a zone that the market does not list".into()
        } else if !seen.insert((zone, capacity_type)) {
            "two offerings".into()
        } else if !is_positive(price.0) {
            format!("the price {}, which must be above 0", price.0)
        } else if risk.is_some_and(|risk| !(0.0..=1.0).contains(&risk)) {
            "a risk outside 0 to 1".into()
        } else if volatility.is_some_and(|share| share != 0.0 && !is_positive(share)) {
            "a volatility that is not a number from 0 up".into()
        } else {
            continue;
        };
        return Err(format!("has {problem} ({} in {})", capacity_type.as_str(), quoted(&zone.0)));
    }
    Ok(())
}

fn scores(scores: &Scores) -> Result<(), String> {
    let standard =
        [&scores.cpu, &scores.memory_bandwidth, &scores.network, &scores.disk, &scores.gpu];
    let mut all = standard.into_iter().flatten().chain(scores.custom.values());
    match all.find(|score| !is_positive(score.value)) {
        Some(score) => Err(format!("has the score {}, which must be above 0", score.value)),
        None => Ok(()),
    }
}

fn is_positive(number: f64) -> bool {
    number.is_finite() && number > 0.0
}
