//! Model files: our own versioned JSON, or XGBoost's JSON or UBJSON. Any may be gzipped.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use spotwright_files::wording::quoted;
use spotwright_files::{Error, write_atomically};

use super::{Model, ubjson, xgboost};

const FORMAT: &str = "spotwright-risk-model";
const VERSION: u32 = 1;
/// The two limits keep the reading of any file within a pod's memory.
pub(super) const MAX_BYTES: usize = 64 << 20;
/// Over ten times what the default settings give.
const MAX_VALUES: usize = 4_000_000;

#[derive(Serialize)]
struct Stored<'a> {
    format: &'static str,
    version: u32,
    #[serde(flatten)]
    model: &'a Model,
}

/// Enough of a file to tell its kind.
#[derive(Deserialize)]
struct Head<'a> {
    format: Option<String>,
    #[serde(borrow)]
    version: Option<&'a RawValue>,
    learner: Option<IgnoredAny>,
}

impl Model {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let bytes = read(path).map_err(|error| format!("cannot be read: {error}"));
        bytes.and_then(|bytes| parse(&bytes)).map_err(|problem| Error::in_file(path, problem))
    }

    /// Gzipped if the name ends in `.gz`. The old file stays unless the new one is whole and loads.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let stored = Stored { format: FORMAT, version: VERSION, model: self };
        let json = serde_json::to_vec(&stored).map_err(|error| error.to_string());
        let json = json.and_then(|json| check_size(&json).and(self.check()).map(|()| json));
        let json =
            json.map_err(|problem| Error::in_file(path, format!("not written: {problem}")))?;
        write_atomically(path, |file| {
            if path.extension().is_none_or(|extension| extension != "gz") {
                return file.write_all(&json);
            }
            let mut packer = GzEncoder::new(file, Compression::default());
            packer.write_all(&json)?;
            packer.try_finish()
        })
    }
}

/// At most one byte over the limit.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    fn bounded(source: impl Read) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    }
    let bytes = bounded(File::open(path)?)?;
    if bytes.starts_with(&[0x1f, 0x8b]) {
        bounded(MultiGzDecoder::new(&bytes[..]))
    } else {
        Ok(bytes)
    }
}

fn check_size(bytes: &[u8]) -> Result<(), String> {
    if bytes.len() > MAX_BYTES || bytes.iter().filter(|byte| **byte == b',').count() > MAX_VALUES {
        let limits = format!("{} MiB or {MAX_VALUES} numbers", MAX_BYTES >> 20);
        return Err(format!(
            "the model is over the limit of {limits}; use fewer or shallower trees"
        ));
    }
    Ok(())
}

fn parse(bytes: &[u8]) -> Result<Model, String> {
    check_size(bytes)?;
    let corrupt = |problem: String| format!("the model is corrupt: {problem:.300}");
    let json = if ubjson::is_ubjson(bytes) {
        let json = ubjson::to_json(bytes).map_err(corrupt)?;
        check_size(json.as_bytes())?;
        json.into()
    } else {
        spotwright_files::text::decode(bytes)
    };
    let not_a_model =
        "is not a model of `spotwright risk train`, or of XGBoost's save_model as .json or .ubj";
    if !json.trim_start().starts_with('{') {
        return Err(not_a_model.into());
    }
    let head: Head = serde_json::from_str(&json).map_err(|error| corrupt(error.to_string()))?;
    let version = head.version.map_or("", RawValue::get);
    let model = match head.format.as_deref() {
        Some(FORMAT) if version == VERSION.to_string() => {
            serde_json::from_str(&json).map_err(|error| corrupt(error.to_string()))?
        }
        Some(FORMAT) => {
            let version = quoted(version);
            return Err(format!(
                "the model has version {version}, and this Spotwright reads version {VERSION}"
            ));
        }
        None if head.learner.is_some() => xgboost::convert(
            serde_json::from_str(&json).map_err(|error| corrupt(error.to_string()))?,
        )?,
        _ => return Err(not_a_model.into()),
    };
    Model::check(&model).map_err(corrupt)?;
    Ok(model)
}

#[cfg(test)]
mod tests {
    use super::*;

    const V1: &str = include_str!("../../../fixtures/model-v1.json");
    const XGBOOST: &str = r#"{"version":[1,5,2],"learner":{"attributes":{},"feature_names":["load"],
        "learner_model_param":{"base_score":"5E-1","num_class":"0","num_feature":"1"},
        "objective":{"name":"binary:logistic"},"gradient_booster":{"name":"gbtree","model":{"trees":[
        {"left_children":[1,-1,-1],"right_children":[2,-1,-1],"split_indices":[0,0,0],
        "split_conditions":[1.0,0.0,2.0],"default_left":[true,false,false],"loss_changes":[3,0,0]}]}}}}"#;

    fn refusal(text: &str, from: &str, to: &str) -> String {
        assert!(text.contains(from), "{from}");
        parse(text.replacen(from, to, 1).as_bytes()).unwrap_err()
    }

    #[test]
    fn opens_version_1_and_writes_it_back_gzipped() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.json.gz");
        parse(format!("\u{feff}{V1}").as_bytes()).unwrap().save(&path).unwrap();
        let model = Model::load(&path).unwrap();
        let predictions = |row: [f32; 2]| -> Vec<_> {
            model.predictors.iter().map(|p| (p.predict(&row).unwrap() * 1000.0).round()).collect()
        };
        assert_eq!(predictions([0.0, 2.0]), [47.0, 2444.0]);
        assert_eq!(predictions([5.0, 2.0]), [731.0, 2444.0]);
    }

    #[test]
    fn names_what_is_wrong_with_our_own_file() {
        for (from, to, problem) in [
            (r#""version": 1"#, r#""version": 2"#, "has version \"2\""),
            ("[0, 1.0, true]", "[9, 1.0, true]", "uses feature 9"),
            ("[0, 1.0, true]", "0.5", "after its last leaf"),
            (r#""restarts", "#, "", "list of features"),
            (r#""logistic""#, r#""identity""#, "wrong link"),
            (r#""format""#, r#""other""#, "is not a model"),
        ] {
            assert!(refusal(V1, from, to).contains(problem), "{}", refusal(V1, from, to));
        }
    }

    #[test]
    fn names_what_is_wrong_with_a_file_of_xgboosts() {
        let model = parse(XGBOOST.as_bytes()).unwrap();
        assert_eq!(model.predictors[0].predict(&[f32::NAN]), Some(0.5));
        for (from, to, problem) in [
            ("[2,-1,-1]", "[0,-1,-1]", "has a cycle"),
            ("[2,-1,-1]", "[99,-1,-1]", "node 99"),
            ("[2,-1,-1]", "[2]", "differ in length"),
            ("[0,0,0]", "[4,0,0]", "feature 4"),
            (r#""loss_changes""#, r#""split_type":[1,0,0],"loss_changes""#, "categorical"),
            ("binary:logistic", "multi:softprob", "objective \"multi:softprob\""),
            ("gbtree", "gblinear", "booster \"gblinear\""),
            ("5E-1", "1E0", "base_score"),
            (r#""num_feature":"1""#, r#""num_feature":"99999999999""#, "num_feature"),
            ("[1,5,2]", "[9,0,0]", "XGBoost 9"),
        ] {
            assert!(refusal(XGBOOST, from, to).contains(problem), "{}", refusal(XGBOOST, from, to));
        }
    }

    #[test]
    fn refuses_a_file_that_is_cut_short_or_huge() {
        for end in 0..V1.trim_end().len() {
            assert!(parse(&V1.as_bytes()[..end]).is_err(), "{end}");
        }
        assert!(parse(&vec![b','; MAX_VALUES + 1]).unwrap_err().contains("over the limit"));
        assert!(parse(&vec![b' '; MAX_BYTES + 1]).unwrap_err().contains("over the limit"));
    }
}
