//! Measures the resident memory of an idle `serve --live` with one region, on Linux.
//!
//! It runs `$SPOTWRIGHT_BINARY`, which needs the feature `aws`, against the local stand-in for AWS.
//! The argument is how many seconds to stay idle; over 300 takes in a refresh of the prices.

use std::time::Duration;

use spotwright_optimizer::CapacityType;
use spotwright_tests::aws::{FakeAws, Offer, Serve, Stock};
use spotwright_tests::figures::header;
use spotwright_tests::paper::ireland_offers;

fn main() {
    let idle = std::env::args().nth(1).map_or(10, |seconds| seconds.parse().expect("seconds"));
    header("Region | Pools | Start | Idle, MiB | Of which heap | Peak");
    std::thread::scope(|scope| {
        for (name, stock) in [
            ("Ireland offers", Stock::read(&ireland_offers(), "")),
            ("The size of us-east-1", largest()),
        ] {
            scope.spawn(move || measure(name, stock, Duration::from_secs(idle)));
        }
    });
}

/// The bundled market's types and zones, which are those of AWS's largest region.
fn largest() -> Stock {
    let market = spotwright_benchmarks_data::market();
    let offers = market.instance_types.iter().flat_map(|t| {
        let pools = t.offerings.iter().filter(|o| o.capacity_type == CapacityType::Spot);
        pools.map(|pool| Offer {
            instance_type: t.name.clone(),
            zone: pool.zone.0.clone(),
            spot_price: pool.price.0,
            ondemand_price: pool.price.0 * 3.0,
            t3: 20,
            interruption: 2.5,
        })
    });
    Stock::of(offers.collect())
}

fn measure(name: &str, mut stock: Stock, idle: Duration) {
    // Four price changes a day.
    stock.changes = 12;
    let pools = stock.offers.len();
    let (aws, state) = (FakeAws::start(None, stock), tempfile::tempdir().unwrap());
    for start in ["cold", "from a saved market"] {
        let mut command =
            aws.command(&["serve", "--live", "--state-dir", state.path().to_str().unwrap()]);
        let serve = Serve::start(command.env("SPOTWRIGHT_LOG", "debug"));
        serve.until_logged("placement-scores");
        serve.until("a plan", Serve::plan);
        std::thread::sleep(idle);
        let [resident, heap, peak] =
            ["VmRSS", "RssAnon", "VmHWM"].map(|field| serve.0.process.memory_mib(field).unwrap());
        println!("| {name} | {pools} | {start} | {resident:.1} | {heap:.1} | {peak:.1} |");
    }
}
