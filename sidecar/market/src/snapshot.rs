//! The file that holds markets between runs: JSON, gzipped when its name ends in `.gz`.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use spotwright_benchmarks_data::complete;
use spotwright_files::text;
use spotwright_files::wording::quoted;
use spotwright_optimizer::Market;

use crate::{Error, validation, write_atomically};

const FORMAT: &str = "spotwright-market";
/// Rises only when an older release would misread the file. Added fields are ignored by older ones.
const VERSION: u64 = 1;
const NOT_A_SNAPSHOT: &str =
    "is not a market snapshot; `spotwright market fetch` and `market import` write one";

/// The markets of one or more regions.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Snapshot {
    /// At most one for each region.
    pub markets: Vec<Market>,
}

#[derive(Serialize, Deserialize)]
struct Stored<Markets> {
    format: String,
    version: u64,
    markets: Markets,
}

/// What every version starts with.
#[derive(Deserialize)]
struct Header {
    format: Option<String>,
    version: Option<u64>,
}

impl Snapshot {
    pub fn new(markets: Vec<Market>) -> Self {
        Self { markets }
    }

    /// Reads a snapshot and checks that it can be planned with.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(path, &text::read(path)?)
    }

    /// Writes it atomically. A snapshot that could not be read back is refused, and the old file stays.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        self.check().map_err(|problem| Error::in_file(path, format!("not written: {problem}")))?;
        let stored = Stored { format: FORMAT.into(), version: VERSION, markets: &self.markets };
        let json = |writer: &mut dyn Write| {
            let mut writer = BufWriter::new(writer);
            serde_json::to_writer(&mut writer, &stored).map_err(io::Error::from)?;
            writeln!(writer)?;
            writer.flush()
        };
        write_atomically(path, |file| {
            if path.extension().is_none_or(|extension| extension != "gz") {
                return json(file);
            }
            let mut packed = GzEncoder::new(file, Compression::default());
            json(&mut packed)?;
            packed.finish().map(drop)
        })
    }

    /// Adds `market`, in place of any of the same region.
    pub fn insert(&mut self, market: Market) {
        match self.markets.iter_mut().find(|old| old.region == market.region) {
            Some(old) => *old = market,
            None => self.markets.push(market),
        }
    }

    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        let refuse = |problem: String| Error::in_file(path, problem);
        let damaged = |error: serde_json::Error| {
            let state = if error.is_eof() { "cut short" } else { "corrupt" };
            refuse(format!("the snapshot is {state} ({error}); fetch or import it again"))
        };
        // The header is read apart only on failure, since that takes a second pass.
        let failure = match serde_json::from_str::<Stored<Vec<Market>>>(text) {
            Ok(stored) if stored.format == FORMAT && stored.version == VERSION => {
                let mut snapshot = Self::new(stored.markets);
                let on_aws = snapshot.markets.iter_mut().filter(|market| market.cloud == "aws");
                on_aws.flat_map(|market| &mut market.instance_types).for_each(complete);
                let corrupt = |problem| refuse(format!("the snapshot is corrupt: {problem}"));
                snapshot.check().map_err(corrupt)?;
                return Ok(snapshot);
            }
            other => other.err(),
        };
        let foreign = || refuse(NOT_A_SNAPSHOT.into());
        let header: Header = serde_json::from_str(text)
            .map_err(|error| if error.is_data() { foreign() } else { damaged(error) })?;
        Err(match (header.format.as_deref(), header.version, failure) {
            (Some(FORMAT), Some(version), _) if version > VERSION => refuse(format!(
                "the snapshot has version {version}, and this release reads version {VERSION}; upgrade Spotwright"
            )),
            (Some(FORMAT), _, Some(error)) => damaged(error),
            _ => foreign(),
        })
    }

    fn check(&self) -> Result<(), String> {
        if self.markets.is_empty() {
            return Err("it holds no market".into());
        }
        let mut regions = BTreeSet::new();
        self.markets.iter().try_for_each(|market| {
            let region = quoted(&market.region);
            if !regions.insert(&market.region) {
                return Err(format!("region {region} is listed twice"));
            }
            validation::check(market).map_err(|problem| format!("in region {region}, {problem}"))
        })
    }
}
