//! `market fetch --public` and the live market's fallback, on a local server.

use serde_json::json;
use spotwright_optimizer::{CapacityType, Market};
use spotwright_tests::cluster::wait_until;
use spotwright_tests::feeds::{ADVISOR, Feeds, LIST, LOCATIONS, SPOT};
use spotwright_tests::{Json, Run, Server, read_text, shared_data};

/// Fetches with each fault in turn. Each must be named, and leave the snapshot as it was.
fn assert_faults_lose_nothing(feeds: &Feeds, region: &str) {
    let (good, sound) = (feeds.cached(region), feeds.texts.lock().unwrap().clone());
    let list = sound.keys().find(|path| path.starts_with(LIST)).unwrap();
    let half = |path: &str| {
        Some(sound[path][..sound[path].floor_char_boundary(sound[path].len() / 2)].to_owned())
    };
    for (path, text, words) in [
        (SPOT, half(SPOT), "spot prices could not be read: the answer was unusable: it is cut off"),
        (SPOT, Some("<html>".into()), "not the feed's JSON"),
        (SPOT, Some(sound[SPOT].replace("USD", "EUR")), "no sound record"),
        (SPOT, Some(sound[SPOT].replace(region, "xx-none-1")), "does not list"),
        (SPOT, None, "HTTP 404"),
        (LOCATIONS, None, "on-demand prices could not be read"),
        (list, half(list), "cut off"),
        (list, Some(sound[list].replace("Instance Type", "Type")), "no sound record"),
    ] {
        let mut texts = sound.clone();
        texts.remove(path);
        texts.extend(text.map(|text| (path.into(), text)));
        *feeds.texts.lock().unwrap() = texts;
        feeds.spotwright("market fetch --public --region").arg(region).fails(1, words);
        assert!(feeds.cached(region) == good, "{words}");
    }
}

fn prices(market: &Market, name: &str, kind: CapacityType) -> Vec<f64> {
    market
        .instance_type(name)
        .unwrap()
        .offerings_of(kind)
        .map(|offering| offering.price.0)
        .collect()
}

#[test]
fn a_fetched_region_is_found_by_name_and_has_one_price_for_all_zones() {
    let feeds = Feeds::made_up();
    let plan = || {
        feeds.spotwright(
            "plan --pods=1 --cpu=1 --memory=1Gi --region=eu-central-1 --objective=cost -o json",
        )
    };
    plan().refuses("market fetch --public");
    feeds.spotwright("market fetch --public --region eu-central-1").succeeds();
    let market = feeds.cached("eu-central-1");
    assert_eq!(prices(&market, "m5.large", CapacityType::Spot), [0.04; 3]);
    assert_eq!(prices(&market, "r5.large", CapacityType::OnDemand), [0.152; 3]);
    assert!(prices(&market, "r5.large", CapacityType::Spot).is_empty());
    assert_eq!(market.instance_type("m5.large").unwrap().offerings[0].risk, Some(0.075));

    let plan = plan().json();
    assert_eq!(plan["hourlyCostUsd"].number(), 0.03);
    assert!(plan["market"]["sources"].to_string().contains("cheapest zone"));
    assert_faults_lose_nothing(&feeds, "eu-central-1");
}

#[test]
fn the_live_market_starts_on_the_feeds_with_no_credentials() {
    let feeds = Feeds::made_up();
    let mut serve = feeds.spotwright("serve --live --region=eu-central-1 --state-dir=spotwright");
    let _server = Server::on_free_ports(&mut serve, feeds.files.path("log").as_ref());
    wait_until("a market", || feeds.files.folder().join("spotwright/eu-central-1.json").exists());
    assert_eq!(prices(&feeds.cached("eu-central-1"), "c5.large", CapacityType::Spot), [0.03; 3]);
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_saved_feeds_give_a_whole_region() {
    let feeds = Feeds::serving(
        [
            (SPOT.into(), "feeds/spot_2026-08.json.gz"),
            (LOCATIONS.into(), "feeds/locations_2026-08.json"),
            (
                format!("{LIST}/US%20East%20(N.%20Virginia)/Linux/index.json"),
                "feeds/ondemand_us-east-1_2026-08-06.json.gz",
            ),
            (ADVISOR.into(), "availability/spot-advisor_2025-06.json.gz"),
        ]
        .map(|(path, file): (String, &str)| {
            (path, read_text(shared_data(&format!("market/{file}"))))
        }),
    );
    feeds.spotwright("market fetch --public --region us-east-1").succeeds();
    let market = feeds.cached("us-east-1");
    assert!(market.instance_types.len() > 1000 && !market.estimated());
    assert_eq!(prices(&market, "m8in.8xlarge", CapacityType::OnDemand)[0], 2.67328);

    let audit = feeds.spotwright("audit --example -o json --timeout=200ms").json();
    assert_eq!(
        (&audit["market"]["estimated"], &audit["today"]["unpricedNodes"]),
        (&json!(false), &json!(0))
    );
    assert_faults_lose_nothing(&feeds, "us-east-1");
}
