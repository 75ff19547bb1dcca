//! Where the tests find the binary, outside programs and real data.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::read::GzDecoder;
use serde::de::DeserializeOwned;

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

/// A path under `../shared/data`, which holds data that may not be redistributed.
///
/// A test that calls this is marked `#[ignore = "needs ../shared/data"]`. `tests/run` runs such tests where the folder is.
pub fn shared_data(relative: &str) -> PathBuf {
    let path = repository().join("../shared/data").join(relative);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// The rows of a CSV file, which is gzipped if its name says so.
pub fn csv_rows<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    let file = File::open(path).unwrap();
    let gzipped = path.extension().is_some_and(|extension| extension == "gz");
    let text: Box<dyn Read> = if gzipped { Box::new(GzDecoder::new(file)) } else { Box::new(file) };
    csv::Reader::from_reader(text).into_deserialize().map(Result::unwrap).collect()
}

/// A program installed by `tests/tools`.
pub fn tool(name: &str) -> PathBuf {
    let root =
        env::var_os("SPOTWRIGHT_TOOLS").map_or_else(|| repository().join(".tools"), PathBuf::from);
    let path = root.join("bin").join(name);
    assert!(path.exists(), "{} is missing; tests/run installs it", path.display());
    path
}

/// The built `spotwright`, cut off from the user's own kubeconfig and AWS settings.
///
/// `SPOTWRIGHT_BINARY` names another build, such as a release one for benchmarks.
pub fn spotwright() -> Command {
    let target =
        env::var_os("CARGO_TARGET_DIR").map_or_else(|| repository().join("target"), PathBuf::from);
    let binary = env::var_os("SPOTWRIGHT_BINARY")
        .map_or_else(|| target.join("debug/spotwright"), PathBuf::from);
    assert!(binary.exists(), "{} is missing; run `cargo build -p spotwright`", binary.display());
    let mut command = Command::new(binary);
    command
        .env_clear()
        .env("KUBECONFIG", "/dev/null")
        .env("AWS_CONFIG_FILE", "/dev/null")
        .env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")
        .env("AWS_EC2_METADATA_DISABLED", "true");
    command
}
