//! Availability traces in the form of SkyPilot's spot-traces, named `ZONE_TYPE.json`.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use spotwright_files::text;
use spotwright_optimizer::{Market, ZoneId};
use spotwright_server::failure::Failure;
use walkdir::WalkDir;

use crate::simulator::models::Recordings;

/// What that collection calls the types that it probed, by its README.
const ALIASES: [(&str, &str); 6] = [
    ("v100_1", "p3.2xlarge"),
    ("v100_8", "p3.16xlarge"),
    ("k80_1", "p2.xlarge"),
    ("k80_8", "p2.8xlarge"),
    ("intel_64", "r5.16xlarge"),
    ("c3-88", "c3-highcpu-88"),
];

#[derive(Deserialize)]
struct Trace {
    metadata: Metadata,
    data: Vec<u32>,
}

#[derive(Deserialize)]
struct Metadata {
    gap_seconds: NonZero<u32>,
}

/// The traces of the market's pools. Several of one pool follow one another, in order of path.
pub fn read(
    paths: &[PathBuf],
    market: &Market,
    warnings: &mut Vec<String>,
) -> Result<Recordings, Failure> {
    let mut recordings = Recordings::new();
    for root in paths {
        let mut used = false;
        for entry in WalkDir::new(root).sort_by_file_name() {
            let entry = entry.map_err(Failure::input)?;
            let Some(pool) = pool_of(entry.path(), market) else { continue };
            let Trace { metadata, data } = parse(entry.path())?;
            if recordings.entry(pool).or_default().extend(metadata.gap_seconds, &data) == 0 {
                return Err(Failure::input(format!(
                    "{}: a trace needs probes for a whole day or more, and at least one a day",
                    entry.path().display()
                )));
            }
            used = true;
        }
        if !used {
            warnings.push(format!(
                "{}: no trace is of a zone and a type of {}; name each as ZONE_TYPE.json",
                root.display(),
                market.region
            ));
        }
    }
    Ok(recordings)
}

fn pool_of(path: &Path, market: &Market) -> Option<(String, ZoneId)> {
    let name = path.file_name()?.to_str()?.to_ascii_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name).strip_suffix(".json")?;
    let (zone, probed) = name.split_once('_')?;
    let probed =
        ALIASES.iter().find(|(alias, _)| *alias == probed).map_or(probed, |(_, name)| name);
    let zone = market.zones.iter().find(|known| known.id.0 == zone || known.name == zone)?;
    let sold = market.instance_types.iter().find(|t| t.name.eq_ignore_ascii_case(probed))?;
    Some((sold.name.clone(), zone.id.clone()))
}

fn parse(path: &Path) -> Result<Trace, Failure> {
    serde_json::from_str(&text::read(path).map_err(Failure::input)?).map_err(|error| {
        Failure::input(format!(
            r#"{}:{}:{}: this is not a trace; write {{"metadata": {{"gap_seconds": 300}}, "data": [1, 1, 0]}}, with whole numbers"#,
            path.display(),
            error.line(),
            error.column()
        ))
    })
}
