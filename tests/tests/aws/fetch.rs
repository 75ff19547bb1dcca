//! `market fetch` when AWS answers.

use serde_json::Value;
use spotwright_market::Snapshot;
use spotwright_optimizer::CapacityType::{OnDemand, Spot};
use spotwright_optimizer::{Offering, Score};
use spotwright_tests::aws::Quota;
use spotwright_tests::spotwright;

use crate::rig::*;

#[test]
fn collects_ireland_with_its_prices_bands_and_zone_names() {
    let rig = Rig::whole_region();
    rig.aws.account().stock.changes = 3;
    assert!(run(&mut rig.fetch(), 0).err.contains("no CPU score is known for"));
    let market = rig.market();
    let stock = rig.aws.account().stock.clone();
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
    let rig = Rig::whole_region();
    let market = rig.fetched();
    let account = rig.aws.account();
    assert_eq!(account.new_configurations.len(), 20);
    let mut scored = 0;
    for (name, pool) in offerings(&market, Spot) {
        let supply = account.stock.offer(name, &pool.zone.0).unwrap().t3;
        let was_asked = |nodes: &u32| {
            let parts = [format!("\"{name}\""), format!("\"TargetCapacity\": \"{nodes}\"")];
            account
                .new_configurations
                .iter()
                .any(|(_, c)| parts.iter().all(|part| c.contains(part)))
        };
        let expected = (1..=50).filter(was_asked).map(|n| if n <= supply { n } else { 0 }).max();
        assert_eq!(pool.cap, expected, "{name} in {}", pool.zone);
        scored += usize::from(expected.is_some());
    }
    assert!(scored >= 15, "{scored}");

    let mut plan = spotwright();
    plan.args("plan --pods 400 --cpu 1 --memory 2Gi --timeout 60s -o json --market".split(' '));
    let plan: Value = serde_json::from_str(&run(plan.arg(rig.snapshot()), 0).out).unwrap();
    let nodes = plan["nodes"].as_array().unwrap();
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
    let rig = Rig::small();
    run(rig.fetch().args(["--score-budget", "4"]), 0);
    rig.aws.account().stock.offers.iter_mut().for_each(|offer| offer.t3 = 0);
    let printed = run(rig.fetch().args(["--score-budget", "4"]), 0);
    assert!(printed.out.contains("4 of 4 used"), "{}", printed.out);
    assert_eq!(rig.aws.account().new_configurations.len(), 4);
    let caps: Vec<_> = offerings(&rig.market(), Spot).iter().filter_map(|(_, o)| o.cap).collect();
    assert!(!caps.is_empty() && caps.iter().all(|cap| *cap == 0), "{caps:?}");
}

#[test]
fn a_refusal_is_reported_and_leaves_pools_unknown() {
    let rig = Rig::small();
    rig.aws.account().quota = Quota::New(0);
    assert!(run(&mut rig.fetch(), 0).err.contains("AWS refused 1 of the requests"));
    assert_eq!(rig.aws.account().count(SCORES), 1);
    assert!(offerings(&rig.market(), Spot).iter().all(|(_, pool)| pool.cap.is_none()));
}

#[test]
fn several_regions_share_one_budget() {
    let rig = Rig::small();
    run(rig.fetch().args(["--region", "eu-north-1", "--score-budget", "6"]), 0);
    let markets = Snapshot::read(&rig.snapshot()).unwrap().markets;
    assert_eq!(markets.iter().map(|m| &*m.region).collect::<Vec<_>>(), ["eu-west-1", "eu-north-1"]);
    assert!(markets.iter().all(|market| as_of(market, "placement-scores").is_some()));
    let account = rig.aws.account();
    assert_eq!(account.new_configurations.len(), 6);
    let signed_for = |action, scope| {
        account.calls.iter().any(|c| c.action == action && c.signature.contains(scope))
    };
    assert!(
        signed_for(PRICES, "/eu-north-1/ec2/") && signed_for(PRODUCTS, "/eu-central-1/pricing/")
    );
}

#[test]
fn spotlake_is_read_only_when_asked_for() {
    let rig = Rig::small();
    run(rig.fetch().args(["--score-budget", "0"]), 0);
    let counts = ["/spotlake", SCORES].map(|action| rig.aws.account().count(action));
    assert_eq!(counts, [0, 0]);
    run(rig.fetch().args(["--spotlake-url", &format!("{}/spotlake", rig.aws.url)]), 0);
    let account = rig.aws.account();
    for (name, pool) in offerings(&rig.market(), Spot) {
        assert_eq!(pool.cap, Some(account.stock.offer(name, &pool.zone.0).unwrap().t3));
    }
}

#[test]
fn imported_scores_survive_a_fetch() {
    let rig = Rig::small();
    let mut market = rig.fetched();
    let scores = &mut market.instance_types[0].scores;
    scores.cpu = Some(Score::measured(12_345.0));
    scores.custom.insert("checkout".into(), Score::measured(120.0));
    Snapshot::new(vec![market.clone()]).write(&rig.snapshot()).unwrap();
    assert_eq!(rig.fetched().instance_types[0].scores, market.instance_types[0].scores);
}

#[test]
fn bad_usage_is_refused_before_any_call() {
    let rig = Rig::small();
    assert!(run(rig.fetch().args(["--region", "Ireland"]), 2).err.contains("\"Ireland\" is not"));
    let mut nowhere = rig.aws.command(&["market", "fetch"]);
    nowhere.arg("--output").arg(rig.folder.path().join("missing/market.json"));
    assert!(run(&mut nowhere, 2).err.contains("there is no folder"));
    assert!(rig.aws.account().calls.is_empty());
}
