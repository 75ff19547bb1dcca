//! `market fetch --public` and the live market's fallback, on a local server.

use std::collections::HashMap;
use std::io::Write;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{StatusCode, Uri};
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use spotwright_market::Snapshot;
use spotwright_optimizer::{CapacityType, Market};
use spotwright_tests::cluster::wait_until;
use spotwright_tests::{Background, Json, Run, Scratch, Server, read_text, shared_data};

const SPOT: &str = "/spot.json";
const LOCATIONS: &str = "/locations/1.0/aws/current/locations.json";
const ADVISOR: &str = "/spot-advisor-data.json";
const LIST: &str = "/pricing/2.0/meteredUnitMaps/ec2/USD/current/ec2-ondemand-without-sec-sel";

/// Serves each text gzip-encoded, by its path.
struct Feeds {
    texts: Arc<Mutex<HashMap<String, String>>>,
    server: Background,
    files: Scratch,
}

impl Feeds {
    fn serving(texts: [(String, String); 4]) -> Self {
        let texts = Arc::new(Mutex::new(HashMap::from(texts)));
        let served = texts.clone();
        let answer = move |uri: Uri| {
            let packed = served.lock().unwrap().get(uri.path()).map(|text| {
                let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
                packed.write_all(text.as_bytes()).unwrap();
                ([("content-encoding", "gzip")], packed.finish().unwrap())
            });
            std::future::ready(packed.ok_or(StatusCode::NOT_FOUND))
        };
        Self {
            texts,
            server: Background::serve(Router::new().fallback(answer)),
            files: Scratch::with(&[]),
        }
    }

    /// Made-up prices for Frankfurt, in the feeds' form.
    fn made_up() -> Self {
        let size = |name, usd| json!({"size": name, "valueColumns": [{"name": "mswin", "prices": {"USD": "9"}}, {"name": "linux", "prices": {"USD": usd}}]});
        let sizes = [
            size("m5.large", "0.04"),
            size("m5.large", "0.04"),
            size("c5.large", "0.03"),
            size("r5.large", "N/A*"),
        ];
        let rate = |name, usd| json!({"Instance Type": name, "price": usd});
        let rates = json!({"a": rate("m5.large", "0.115"), "b": rate("c5.large", "0.097"), "c": rate("r5.large", "0.152")});
        Self::serving([
            (SPOT.into(), json!({"config": {"regions": [{"region": "eu-central-1", "instanceTypes": [{"sizes": sizes}]}]}})),
            (LOCATIONS.into(), json!({"Europe (Frankfurt)": {"name": "EU (Frankfurt)", "code": "eu-central-1"}})),
            (format!("{LIST}/EU%20(Frankfurt)/Linux/index.json"), json!({"regions": {"EU (Frankfurt)": rates}})),
            (ADVISOR.into(), json!({"spot_advisor": {"eu-central-1": {"Linux": {"m5.large": {"r": 1}}}}})),
        ].map(|(path, feed): (String, Value)| (path, feed.to_string())))
    }

    fn spotwright(&self, words: &str) -> Command {
        let mut command = self.files.spotwright(words);
        command
            .env("SPOTWRIGHT_FEEDS_URL", self.server.url())
            .env("AWS_ENDPOINT_URL", self.server.url());
        command.env("XDG_CACHE_HOME", self.files.folder());
        command
    }

    fn cached(&self, region: &str) -> Market {
        Snapshot::read(self.files.path(&format!("spotwright/{region}.json")).as_ref())
            .unwrap()
            .markets
            .remove(0)
    }

    /// Fetches with each fault in turn. Each must be named, and leave the snapshot as it was.
    fn assert_faults_lose_nothing(&self, region: &str) {
        let (good, sound) = (self.cached(region), self.texts.lock().unwrap().clone());
        let list = sound.keys().find(|path| path.starts_with(LIST)).unwrap();
        let half = |path: &str| {
            Some(sound[path][..sound[path].floor_char_boundary(sound[path].len() / 2)].to_owned())
        };
        for (path, text, words) in [
            (
                SPOT,
                half(SPOT),
                "spot prices could not be read: the answer was unusable: it is cut off",
            ),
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
            *self.texts.lock().unwrap() = texts;
            self.spotwright("market fetch --public --region").arg(region).fails(1, words);
            assert!(self.cached(region) == good, "{words}");
        }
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
    feeds.assert_faults_lose_nothing("eu-central-1");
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
    feeds.assert_faults_lose_nothing("us-east-1");
}
