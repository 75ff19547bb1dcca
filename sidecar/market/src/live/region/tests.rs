use spotwright_optimizer::{Offering, Score};

use super::*;
use crate::live::samples::{REGION, hour, pool};
use crate::live::scores::ledger::{Configuration, Ledger};

const ZONE: &str = "euw1-az1";
const TYPES: [&str; 4] = ["c5.large", "m5.large", "m5.xlarge", "r5.large"];

fn valid(records: Records) -> Result<Fetched, Failure> {
    Ok(Fetched { records, malformed: 0 })
}

fn prices(types: &[&str], usd: f64, at: i64) -> Result<Fetched, Failure> {
    let change = |name: &&str| {
        (((*name).into(), ZoneRef::Id(ZoneId(ZONE.into()))), vec![(hour(at), UsdPerHour(usd))])
    };
    valid(Records::SpotPrices(types.iter().map(change).collect()))
}

fn priced(last_good: Option<Market>, types: &[&str], usd: f64, at: i64) -> Region {
    let mut region = Region::new(REGION, last_good);
    region.record(Source::SpotPrices, prices(types, usd, at), hour(at)).unwrap();
    region
}

fn market(region: &Region, at: i64) -> Market {
    region.market(&Ledger::default(), hour(at)).unwrap()
}

/// A market of hour 0 in which m5.large has a list price, a band and a cap of 10.
fn complete() -> Market {
    let mut region = priced(None, &TYPES, 0.04, 0);
    let list = Records::OnDemandPrices([("m5.large".into(), UsdPerHour(0.107))].into());
    region.record(Source::OnDemandPrices, valid(list), hour(0)).unwrap();
    let risks = Records::Interruptions([("m5.large".into(), 0.075)].into());
    region.record(Source::Interruptions, valid(risks), hour(0)).unwrap();
    let asked =
        Configuration { region: REGION.into(), instance_type: "m5.large".into(), nodes: 10 };
    let mut ledger = Ledger::default();
    ledger.charge(&asked, hour(0));
    ledger.entries[0].accept([(ZoneId(ZONE.into()), 3)].into(), hour(0));
    region.market(&ledger, hour(0)).unwrap()
}

fn offering<'a>(market: &'a Market, name: &str, kind: CapacityType) -> Option<&'a Offering> {
    market.instance_type(name)?.offerings.iter().find(|o| o.capacity_type == kind)
}

fn as_of(market: &Market, source: Source) -> Option<DateTime<Utc>> {
    source.entry_in(market)?.as_of.as_ref()?.parse().ok()
}

#[test]
fn there_is_no_market_before_any_price() {
    assert_eq!(Region::new(REGION, None).market(&Ledger::default(), hour(0)), None);
}

#[test]
fn failed_sources_keep_their_figures_and_their_dates() {
    let mut region = priced(Some(complete()), &TYPES, 0.05, 5);
    for source in [Source::OnDemandPrices, Source::Interruptions] {
        region.record(source, Err(Failure::Throttled), hour(5)).unwrap_err();
    }
    let market = market(&region, 5);
    let spot = offering(&market, "m5.large", CapacityType::Spot).unwrap();
    assert_eq!((spot.price.0, spot.risk, spot.cap), (0.05, Some(0.075), Some(10)));
    assert_eq!(offering(&market, "m5.large", CapacityType::OnDemand).unwrap().price.0, 0.107);
    assert_eq!(as_of(&market, Source::SpotPrices), Some(hour(5)));
    for source in [Source::OnDemandPrices, Source::Interruptions, Source::PlacementScores] {
        assert_eq!(as_of(&market, source), Some(hour(0)), "{source}");
    }
    assert!(!market.estimated());
    assert!(market.notes[0].ends_with("throttling requests. Using those of 2026-01-01T00:00:00Z."));
}

#[test]
fn a_failed_reading_does_not_make_prices_look_newer() {
    let mut region = priced(None, &TYPES, 0.04, 0);
    region.record(Source::SpotPrices, Err(Failure::TimedOut), hour(9)).unwrap_err();
    let market = market(&region, 9);
    assert_eq!(as_of(&market, Source::SpotPrices), Some(hour(0)));
    assert_eq!(offering(&market, "m5.large", CapacityType::Spot).unwrap().price.0, 0.04);
}

#[test]
fn a_carried_cap_lapses() {
    let market = market(&priced(Some(complete()), &TYPES, 0.04, 72), 72);
    assert_eq!(offering(&market, "m5.large", CapacityType::Spot).unwrap().cap, None);
    assert_eq!(as_of(&market, Source::PlacementScores), None);
}

#[test]
fn a_listing_that_lost_most_pools_is_doubted_for_a_day() {
    for mut region in [priced(None, &TYPES, 0.04, 0), Region::new(REGION, Some(complete()))] {
        let mut few =
            |at| region.record(Source::SpotPrices, prices(&TYPES[..1], 0.9, at), hour(at));
        assert!(few(23).unwrap_err().to_string().contains("1 pools, down from 4"));
        assert_eq!(few(24), Ok(()));
    }
}

#[test]
fn a_pool_missing_after_a_restart_keeps_its_price_for_an_hour() {
    let price = |at| {
        let market = market(&priced(Some(complete()), &TYPES[..3], 0.05, at), at);
        offering(&market, "r5.large", CapacityType::Spot).map(|o| o.price.0)
    };
    assert_eq!([price(1), price(2)], [Some(0.04), None]);
}

#[test]
fn a_pool_that_is_no_longer_offered_goes_unless_its_record_may_be_malformed() {
    for (malformed, kept) in [(0, false), (1, true)] {
        let mut region = priced(Some(complete()), &TYPES, 0.04, 1);
        let records = Records::Offerings(TYPES[..3].iter().map(|name| pool(name, ZONE)).collect());
        region.record(Source::Offerings, Ok(Fetched { records, malformed }), hour(1)).unwrap();
        assert_eq!(market(&region, 1).instance_type("r5.large").is_some(), kept);
    }
}

#[test]
fn estimated_list_prices_are_marked_and_never_undercut_spot() {
    let market = market(&priced(None, &TYPES, 0.15, 0), 0);
    let list = |name| offering(&market, name, CapacityType::OnDemand).unwrap();
    assert_eq!([list("m5.large").price.0, list("m5.xlarge").price.0], [0.15, 0.192]);
    assert!(list("m5.large").price_estimated && market.zones[0].name_assumed);
    assert!(market.notes[0].contains("estimates"));
}

fn with_imported_scores() -> Market {
    let mut market = complete();
    market.cpu_benchmark = "our own".into();
    market.instance_types.retain(|t| t.name == "m5.large");
    let scores = &mut market.instance_types[0].scores;
    scores.cpu = Some(Score::measured(7.0));
    scores.custom.insert("checkout".into(), Score::measured(120.0));
    market
}

#[test]
fn imported_scores_survive_and_are_never_mixed_with_the_bundled_scale() {
    let mut overlaid = Region::new(REGION, Some(complete()));
    overlaid.use_scores_of(&with_imported_scores());
    for mut region in [Region::new(REGION, Some(with_imported_scores())), overlaid] {
        let specs = TYPES.map(|name| spotwright_benchmarks_data::spec(name).unwrap().clone());
        region
            .record(Source::InstanceTypes, valid(Records::InstanceTypes(specs.into())), hour(1))
            .unwrap();
        region.record(Source::SpotPrices, prices(&TYPES, 0.04, 1), hour(1)).unwrap();
        let market = market(&region, 1);
        let scores = |name| &market.instance_type(name).unwrap().scores;
        assert_eq!(market.cpu_benchmark, "our own");
        assert_eq!(scores("m5.large").cpu, Some(Score::measured(7.0)));
        assert_eq!(scores("m5.large").custom["checkout"].value, 120.0);
        assert_eq!(scores("m5.xlarge").cpu, Some(Score::inferred(7.0)));
        assert_eq!(unscored_families(&market), ["c5", "r5"].into());
    }
}

#[test]
fn an_earlier_release_s_bundled_scores_give_way_but_a_user_s_do_not() {
    for (origin, kept) in [(None, false), (Some("scores.csv"), true)] {
        let mut old = complete();
        old.instance_types[0].scores.cpu = Some(Score::measured(7.0));
        let source = old.sources.iter_mut().find(|s| s.name == "cpu-scores").unwrap();
        source.as_of = Some("2020-01-01T00:00:00Z".into());
        source.origin = origin.map_or(source.origin.clone(), Into::into);
        let market = market(&priced(Some(old), &TYPES, 0.04, 1), 1);
        assert_eq!(market.instance_types[0].scores.cpu.unwrap().value == 7.0, kept);
    }
}

#[test]
fn a_type_newer_than_the_bundled_tables_is_sold_and_reported() {
    let mut region = priced(None, &["m5.large", "z99.large"], 0.04, 0);
    assert!(market(&region, 0).notes.iter().any(|note| note.ends_with("specs are unknown: 1.")));
    let specs = Records::InstanceTypes(vec![Spec::assumed("z99.large", 2, 8192)]);
    region.record(Source::InstanceTypes, valid(specs), hour(0)).unwrap();
    assert_eq!(unscored_families(&market(&region, 0)), ["z99"].into());
}

#[test]
fn only_the_form_of_a_region_is_a_region_s_name() {
    assert!(["eu-west-1", "us-gov-east-1", "eusc-de-east-1"].into_iter().all(is_region_name));
    assert!(!["", "ireland", "eu-west-1a", "../a-b-1", "a.b-c-1"].into_iter().any(is_region_name));
}
