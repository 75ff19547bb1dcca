//! A trained model: its trees, what they predict, and what they were trained on.

mod file;
mod provenance;
mod ubjson;
mod xgboost;

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spotwright_control::risk::features::changed;
use spotwright_control::risk::{Forest, Link};
use spotwright_files::key;
use spotwright_files::wording::some_of;

pub use self::provenance::{Job, Resource, Settings, Source};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub trained_on: Provenance,
    /// Empty for a model of XGBoost's that names none.
    pub features: Vec<String>,
    pub predictors: Vec<Predictor>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Provenance {
    pub source: Source,
    pub files: Vec<String>,
    /// The UID of each cluster's namespace `kube-system`.
    pub clusters: Vec<String>,
    /// The first row's time, in seconds.
    pub from: Option<f64>,
    /// Nothing later was trained on.
    pub split_at: Option<f64>,
    pub settings: Option<Settings>,
}

impl Provenance {
    pub fn valid_for(&self) -> String {
        match self.source {
            Source::Records => {
                format!("the cluster that was recorded ({})", some_of(&self.clusters))
            }
            Source::Table => "wherever the table comes from".into(),
            Source::Xgboost => "unknown: the file does not say what it was trained on".into(),
            _ => "the Borg trace only; not for your cluster, and `serve` refuses it".into(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Target {
    /// With no horizon, failure as the data defined it.
    Failure { horizon_seconds: Option<u32> },
    /// Use five minutes on.
    Demand { resource: Resource },
}

impl Target {
    /// A horizon as models state it.
    pub fn seconds(horizon: Duration) -> u32 {
        horizon.as_secs_f64().ceil() as u32
    }

    pub fn horizon(self) -> Option<u32> {
        match self {
            Self::Failure { horizon_seconds } => horizon_seconds,
            Self::Demand { .. } => None,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Failure { horizon_seconds: Some(seconds) } => {
                let horizon = humantime::format_duration(Duration::from_secs(seconds.into()));
                write!(f, "failure within {horizon}")
            }
            Self::Failure { .. } => f.write_str("failure"),
            Self::Demand { resource: Resource::Cpu } => f.write_str("CPU demand"),
            Self::Demand { resource: Resource::Memory } => f.write_str("memory demand"),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Predictor {
    pub target: Target,
    /// How many it was trained on.
    pub rows: Option<usize>,
    /// The feature whose relative change the forest predicts. Without one it predicts the target itself.
    pub change_from: Option<usize>,
    /// One for each feature.
    pub gains: Vec<f32>,
    /// Those it was trained on, if known.
    pub jobs: BTreeSet<Job>,
    pub forest: Forest,
}

impl Predictor {
    /// `features` are in the model's order.
    pub fn predict(&self, features: &[f32]) -> Option<f64> {
        let value = match self.change_from {
            Some(now) => changed((*features.get(now)?).into(), self.forest.predict(features)),
            None => self.forest.predict(features),
        };
        value.is_finite().then_some(value)
    }
}

impl Model {
    /// Where each of the model's features is among `names`.
    pub fn columns_in(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>, String> {
        if self.features.is_empty() && self.width() == names.len() {
            return Ok((0..names.len()).collect());
        } else if self.features.is_empty() {
            let (wanted, given) = (self.width(), names.len());
            return Err(format!(
                "the model takes {wanted} unnamed features, and there are {given}"
            ));
        }
        let keys: Vec<_> = names.iter().map(|name| key(name.as_ref())).collect();
        let find = |feature: &String| {
            let wanted = key(feature);
            keys.iter().position(|name| *name == wanted)
        };
        self.features.iter().map(find).collect::<Option<_>>().ok_or_else(|| {
            let missing = some_of(self.features.iter().filter(|feature| find(feature).is_none()));
            format!(
                "the model's features do not match: it needs {missing}, but there are only {}",
                some_of(names)
            )
        })
    }

    fn width(&self) -> usize {
        self.predictors.first().map_or(0, |predictor| predictor.gains.len())
    }

    fn check(&self) -> Result<(), String> {
        let width = self.width();
        let named = self.features.len() == width
            || self.features.is_empty() && self.trained_on.source == Source::Xgboost;
        if width == 0 || !named || self.predictors.iter().any(|p| p.gains.len() != width) {
            return Err("its list of features does not match its trees".into());
        }
        for predictor in &self.predictors {
            let (target, forest) = (predictor.target, &predictor.forest);
            if let Some(at) = forest.features().chain(predictor.change_from).find(|at| *at >= width)
            {
                return Err(format!("{target} uses feature {at}, and there are only {width}"));
            }
            let fits = match target {
                Target::Failure { .. } => {
                    forest.link == Link::Logistic && predictor.change_from.is_none()
                }
                Target::Demand { .. } => forest.link == Link::Identity,
            };
            let numbers = predictor.gains.iter().chain([&forest.base]);
            if !fits || !numbers.copied().all(f32::is_finite) {
                return Err(format!("{target} has the wrong link, or a number that is not finite"));
            }
        }
        Ok(())
    }
}
