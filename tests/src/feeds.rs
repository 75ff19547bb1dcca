//! AWS's public price feeds, on a local server.

use std::collections::HashMap;
use std::io::Write;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{StatusCode, Uri};
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use spotwright_market::Snapshot;
use spotwright_optimizer::Market;

use crate::{Background, Scratch};

pub const SPOT: &str = "/spot.json";
pub const LOCATIONS: &str = "/locations/1.0/aws/current/locations.json";
pub const ADVISOR: &str = "/spot-advisor-data.json";
pub const LIST: &str = "/pricing/2.0/meteredUnitMaps/ec2/USD/current/ec2-ondemand-without-sec-sel";

/// Serves each text gzip-encoded, by its path.
pub struct Feeds {
    pub texts: Arc<Mutex<HashMap<String, String>>>,
    server: Background,
    /// The cache, and the folder that commands run in.
    pub files: Scratch,
}

impl Feeds {
    pub fn serving(texts: [(String, String); 4]) -> Self {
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
    pub fn made_up() -> Self {
        let size = |name, usd| json!({"size": name, "valueColumns": [{"name": "mswin", "prices": {"USD": "9"}}, {"name": "linux", "prices": {"USD": usd}}]});
        let sizes = [
            size("m5.large", "0.04"),
            size("m5.large", "0.04"),
            size("m5.4xlarge", "0.32"),
            size("c5.large", "0.03"),
            size("r5.large", "N/A*"),
        ];
        let rate = |name, usd| json!({"Instance Type": name, "price": usd});
        let rates = json!({"a": rate("m5.large", "0.115"), "b": rate("c5.large", "0.097"), "c": rate("r5.large", "0.152"), "d": rate("m5.4xlarge", "0.92")});
        Self::serving([
            (SPOT.into(), json!({"config": {"regions": [{"region": "eu-central-1", "instanceTypes": [{"sizes": sizes}]}]}})),
            (LOCATIONS.into(), json!({"Europe (Frankfurt)": {"name": "EU (Frankfurt)", "code": "eu-central-1"}})),
            (format!("{LIST}/EU%20(Frankfurt)/Linux/index.json"), json!({"regions": {"EU (Frankfurt)": rates}})),
            (ADVISOR.into(), json!({"spot_advisor": {"eu-central-1": {"Linux": {"m5.large": {"r": 1}}}}})),
        ].map(|(path, feed): (String, Value)| (path, feed.to_string())))
    }

    /// The variables that send every request for prices here.
    pub fn variables(&self) -> [(&'static str, String); 2] {
        ["SPOTWRIGHT_FEEDS_URL", "AWS_ENDPOINT_URL"].map(|name| (name, self.server.url()))
    }

    pub fn spotwright(&self, words: &str) -> Command {
        let mut command = self.files.spotwright(words);
        command.envs(self.variables()).env("XDG_CACHE_HOME", self.files.folder());
        command
    }

    pub fn cached(&self, region: &str) -> Market {
        Snapshot::read(self.files.path(&format!("spotwright/{region}.json")).as_ref())
            .unwrap()
            .markets
            .remove(0)
    }
}
