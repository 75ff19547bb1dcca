//! Where the tests find outside programs and real data.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde::de::DeserializeOwned;
use spotwright_optimizer::Market;

/// The root of the checkout.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("the crate is inside the checkout")
        .to_owned()
}

/// A path under `tests/data`, whose README gives each file's source and licence.
pub fn fixture(relative: &str) -> PathBuf {
    let path = repository().join("tests/data").join(relative);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// An offers file for eu-west-1: real instance types with made-up spot prices, caps and bands.
pub fn made_up_offers() -> PathBuf {
    fixture("made-up/offers_eu-west-1_2026-01-01.csv")
}

/// Made-up prices for a few real types. `m5a.xlarge` is the cheapest, and `c7a` does the most for its price.
pub fn small_offers() -> PathBuf {
    repository().join("tests/tests/controller/offers.csv")
}

pub fn load_market(offers: &Path) -> Market {
    spotwright_market::load(Some(offers), None).expect("the offers load")
}

/// A path under `../shared/data`, which holds data that may not be redistributed.
///
/// A test that calls this is marked `#[ignore = "needs ../shared/data"]`. `tests/run` runs such tests where the folder is.
pub fn shared_data(relative: &str) -> PathBuf {
    let path = repository().join("../shared/data").join(relative);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// A file's text, which is gzipped if its name says so. A relative path is in the checkout.
pub fn read_text(path: impl AsRef<Path>) -> String {
    let path = repository().join(path);
    let file = File::open(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let gzipped = path.extension().is_some_and(|extension| extension == "gz");
    let bytes: Box<dyn Read> =
        if gzipped { Box::new(GzDecoder::new(file)) } else { Box::new(file) };
    std::io::read_to_string(bytes).expect("it is text")
}

/// The rows of a CSV file.
pub fn csv_rows<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    let text = read_text(path);
    csv::Reader::from_reader(text.as_bytes()).into_deserialize().map(Result::unwrap).collect()
}

/// A program installed by `tests/tools`.
pub fn tool(name: &str) -> PathBuf {
    let root =
        env::var_os("SPOTWRIGHT_TOOLS").map_or_else(|| repository().join(".tools"), PathBuf::from);
    let path = root.join("bin").join(name);
    assert!(path.exists(), "{} is missing; tests/run installs it", path.display());
    path
}
