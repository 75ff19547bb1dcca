//! `market import` of what `aws ec2 describe-spot-price-history` prints.

use serde_json::json;
use spotwright_market::Snapshot;
use spotwright_optimizer::CapacityType;
use spotwright_tests::{Run, Scratch, shared_data};

#[test]
fn the_newest_linux_price_of_each_pool_joins_the_list_prices_of_a_base() {
    let record = |product, usd, at| {
        json!({"AvailabilityZone": "us-east-1a", "AvailabilityZoneId": "use1-az6", "InstanceType": "m5.large",
            "ProductDescription": product, "SpotPrice": usd, "Timestamp": format!("2026-01-0{at}T00:00:00+00:00")})
    };
    let records = [
        record("Linux/UNIX", "0.05", 1),
        record("Linux/UNIX (Amazon VPC)", "0.04", 2),
        record("Windows", "0.2", 3),
    ];
    let history = json!({"SpotPriceHistory": records}).to_string();
    let files = Scratch::with(&[
        ("history.json", &history),
        ("history.txt", "SPOTPRICEHISTORY\tus-east-1a"),
    ]);
    Snapshot::new(vec![spotwright_benchmarks_data::market()])
        .write(files.path("base.json").as_ref())
        .unwrap();

    files
        .spotwright("market import history.json --output=out.json")
        .fails(0, "has no on-demand prices");
    files.spotwright("market import history.json --market=base.json --output=out.json").succeeds();
    let market = Snapshot::read(files.path("out.json").as_ref()).unwrap().markets.remove(0);
    let price = |name, kind| {
        market.instance_type(name)?.offering("use1-az6", kind).map(|offering| offering.price.0)
    };
    assert_eq!(
        [price("m5.large", CapacityType::Spot), price("m5.large", CapacityType::OnDemand)],
        [Some(0.04), Some(0.096)]
    );
    assert_eq!(
        [price("c5.large", CapacityType::Spot), price("c5.large", CapacityType::OnDemand)],
        [None, Some(0.085)]
    );
    assert_eq!(
        (&*market.zones[0].name, market.as_of.as_deref()),
        ("us-east-1a", Some("2026-01-02T00:00:00Z"))
    );

    files.spotwright("market import history.txt --output=out.json").refuses("--output json");
    files.write("history.json", history.replace("0.04", "cheap"));
    files
        .spotwright("market import history.json --output=out.json")
        .refuses("SpotPriceHistory[1].SpotPrice");
    files.write("history.json", &history[..100]);
    files
        .spotwright("market import history.json --output=out.json")
        .refuses("not the whole output");
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_real_history_with_no_zone_ids_goes_by_the_names() {
    let market = spotwright_tests::load_market(&shared_data(
        "market/api/describe-spot-price-history_m5.large.json",
    ));
    let offering = market.instance_types[0].offering("us-east-1f", CapacityType::Spot).unwrap();
    assert_eq!(
        (&*market.region, offering.price.0, &market.zone_id_label),
        ("us-east-1", 0.0437, &None)
    );
}
