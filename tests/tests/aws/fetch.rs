//! `market fetch` when AWS answers.

use serde_json::Value;
use spotwright_market::Snapshot;
use spotwright_optimizer::CapacityType::{OnDemand, Spot};
use spotwright_optimizer::{Offering, Score};
use spotwright_tests::aws::Quota;
use spotwright_tests::{Json, Run, spotwright};

use crate::environment::*;

#[test]
fn collects_ireland_with_its_prices_bands_and_zone_names() {
    let env = Environment::whole_region();
    env.aws.account().stock.changes = 3;
    assert!(env.fetch().exits(0).stderr.contains("no CPU score is known for"));
    let market = env.market();
    let stock = env.aws.account().stock.clone();
    assert_eq!(market.notes, [""; 0]);
    assert!(!market.estimated());
    assert_eq!([offerings(&market, Spot).len(), offerings(&market, OnDemand).len()], [731; 2]);
    for (name, pool) in offerings(&market, Spot) {
        let offer = stock.offer(name, &pool.zone.0).unwrap();
        assert_eq!(pool.price.0, offer.spot_price, "{name}");
        assert_eq!(pool.risk, offer.band().map(|band| Offering::BAND_RISK[band]), "{name}");
        assert!(pool.volatility.is_some_and(|v| (0.003..0.005).contains(&v)), "{name}: {pool:?}");
    }
    for (name, listed) in offerings(&market, OnDemand) {
        let price = stock.offer(name, &listed.zone.0).unwrap().ondemand_price;
        assert!((listed.price.0 - price).abs() < 1e-9, "{name}");
    }
    let zones: Vec<_> = market.zones.iter().map(|z| (&*z.id.0, &*z.name, z.name_assumed)).collect();
    assert_eq!(zones[0], ("euw1-az1", "eu-west-1c", false));
}

#[test]
fn plans_use_the_prices_served_and_caps_that_follow_from_the_scores() {
    let env = Environment::whole_region();
    let market = env.fetched();
    let account = env.aws.account();
    assert_eq!(account.new_configurations.len(), 20);
    let mut scored = 0;
    for (name, pool) in offerings(&market, Spot) {
        let supply = account.stock.offer(name, &pool.zone.0).unwrap().t3;
        let was_asked = |nodes: &u32| {
            let parts = [format!("\"{name}\""), format!("\"TargetCapacity\": \"{nodes}\"")];
            let mut asked = account.new_configurations.iter();
            asked.any(|(_, c)| parts.iter().all(|part| c.contains(part)))
        };
        let expected = (1..=50).filter(was_asked).map(|n| if n <= supply { n } else { 0 }).max();
        assert_eq!(pool.cap, expected, "{name} in {}", pool.zone);
        scored += usize::from(expected.is_some());
    }
    assert!(scored >= 15, "{scored}");

    let words = "plan --pods 400 --cpu 1 --memory 2Gi --timeout 60s -o json --market";
    let plan = spotwright().words(words).arg(env.snapshot()).json();
    let nodes = plan["nodes"].items();
    let mut on_scores = 0;
    for (name, pool) in offerings(&market, Spot) {
        let here = |n: &&Value| n["instanceType"] == name && n["zone"] == *pool.zone.0;
        let count: u64 = nodes.iter().filter(here).map(|n| n["count"].as_u64().unwrap()).sum();
        assert!(count <= pool.cap.unwrap_or(10).into(), "{count} of {name}");
        assert!(nodes.iter().filter(here).all(|n| n["hourlyPriceUsd"] == pool.price.0));
        on_scores += pool.cap.map_or(0, |_| count);
    }
    assert!(on_scores > 0, "no node is in a scored pool: {plan}");
}

#[test]
fn a_second_fetch_refreshes_scores_without_spending() {
    let env = Environment::small();
    env.fetch().args(["--score-budget", "4"]).succeeds();
    env.aws.account().stock.offers.iter_mut().for_each(|offer| offer.t3 = 0);
    let printed = env.fetch().args(["--score-budget", "4"]).succeeds();
    assert!(printed.contains("4 of 4 used"), "{printed}");
    assert_eq!(env.aws.account().new_configurations.len(), 4);
    let caps: Vec<_> = offerings(&env.market(), Spot).iter().filter_map(|(_, o)| o.cap).collect();
    assert!(!caps.is_empty() && caps.iter().all(|cap| *cap == 0), "{caps:?}");
}

#[test]
fn a_refusal_is_reported_and_leaves_pools_unknown() {
    let env = Environment::small();
    env.aws.account().quota = Quota::New(0);
    assert!(env.fetch().exits(0).stderr.contains("AWS refused 1 of the requests"));
    assert_eq!(env.aws.account().count(SCORES), 1);
    assert!(offerings(&env.market(), Spot).iter().all(|(_, pool)| pool.cap.is_none()));
}

#[test]
fn several_regions_share_one_budget() {
    let env = Environment::small();
    env.fetch().args(["--region", "eu-north-1", "--score-budget", "6"]).succeeds();
    let markets = Snapshot::read(&env.snapshot()).unwrap().markets;
    assert_eq!(markets.iter().map(|m| &*m.region).collect::<Vec<_>>(), ["eu-west-1", "eu-north-1"]);
    assert!(markets.iter().all(|market| as_of(market, "placement-scores").is_some()));
    let account = env.aws.account();
    assert_eq!(account.new_configurations.len(), 6);
    let signed_for = |action, scope| {
        account.calls.iter().any(|c| c.action == action && c.signature.contains(scope))
    };
    assert!(signed_for(PRICES, "/eu-north-1/ec2/"));
    assert!(signed_for(PRODUCTS, "/eu-central-1/pricing/"));
}

#[test]
fn spotlake_is_read_only_when_asked_for() {
    let env = Environment::small();
    env.fetch().args(["--score-budget", "0"]).succeeds();
    let counts = ["/spotlake", SCORES].map(|action| env.aws.account().count(action));
    assert_eq!(counts, [0, 0]);
    env.fetch().args(["--spotlake-url", &format!("{}/spotlake", env.aws.url)]).succeeds();
    let account = env.aws.account();
    for (name, pool) in offerings(&env.market(), Spot) {
        assert_eq!(pool.cap, Some(account.stock.offer(name, &pool.zone.0).unwrap().t3));
    }
}

#[test]
fn imported_scores_survive_a_fetch() {
    let env = Environment::small();
    let mut market = env.fetched();
    let scores = &mut market.instance_types[0].scores;
    scores.cpu = Some(Score::measured(12_345.0));
    scores.custom.insert("checkout".into(), Score::measured(120.0));
    Snapshot::new(vec![market.clone()]).write(&env.snapshot()).unwrap();
    assert_eq!(env.fetched().instance_types[0].scores, market.instance_types[0].scores);
}

#[test]
fn bad_usage_is_refused_before_any_call() {
    let env = Environment::small();
    env.fetch().args(["--region", "Ireland"]).refuses("\"Ireland\" is not");
    let mut nowhere = env.aws.command(&["market", "fetch"]);
    nowhere.arg("--output").arg(env.files.folder().join("missing/market.json"));
    nowhere.refuses("there is no folder");
    assert!(env.aws.account().calls.is_empty());
}
