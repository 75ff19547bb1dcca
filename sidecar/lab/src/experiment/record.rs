//! The measurements of an experiment, as `--save` stores them. Verdicts are worked out in `report`.

use std::path::Path;

use serde::{Deserialize, Serialize};
use spotwright_server::failure::Failure;

pub(crate) const VERSION: u32 = 1;

/// One value for each cluster.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Pair<T> {
    /// Karpenter and HPA alone.
    pub baseline: T,
    /// With Spotwright, unless the experiment is a control.
    pub experimental: T,
}

impl<T> Pair<T> {
    pub(crate) fn map<'a, U>(&'a self, mut change: impl FnMut(&'a T) -> U) -> Pair<U> {
        Pair { baseline: change(&self.baseline), experimental: change(&self.experimental) }
    }

    pub(crate) fn both(&self) -> [&T; 2] {
        [&self.baseline, &self.experimental]
    }

    /// Runs `task` for both at once. Neither is cut short when the other fails.
    pub(crate) async fn try_map<'a, U, F: Future<Output = Result<U, Failure>>>(
        &'a self,
        task: impl Fn(&'a T) -> F,
    ) -> Result<Pair<U>, Failure> {
        match tokio::join!(task(&self.baseline), task(&self.experimental)) {
            (Ok(baseline), Ok(experimental)) => Ok(Pair { baseline, experimental }),
            (Err(one), Err(other)) if one.to_string() != other.to_string() => {
                let both = format!("{one}\n{other}");
                Err(if matches!(one, Failure::Input(_)) {
                    Failure::Input(both)
                } else {
                    Failure::Failed(both)
                })
            }
            (Err(error), _) | (_, Err(error)) => Err(error),
        }
    }
}

/// The runs of one experiment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub(crate) version: u32,
    pub(crate) setup: Setup,
    pub(crate) runs: Vec<Run>,
}

/// What all runs of a record have in common.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Setup {
    pub stimulus: Kind,
    /// The name of the trace's file.
    pub trace: Option<String>,
    /// The longest that a run may last.
    pub seconds: f64,
    /// How many times faster than it was recorded the trace is played.
    pub speed: f64,
    /// True when Spotwright was added to neither side.
    pub control: bool,
    /// True when kwok plays the machines.
    pub simulated: bool,
    pub region: String,
    pub prices_as_of: Option<String>,
    pub prices_estimated: bool,
    pub benchmark: String,
    pub settings: Vec<Setting>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Burst,
    Trace,
    Storm,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setting {
    pub name: String,
    #[serde(flatten)]
    pub values: Pair<String>,
}

/// One seed on both clusters.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub seed: u32,
    /// RFC 3339.
    pub started: String,
    /// What the seed drew, in a sentence.
    pub script: String,
    /// A run that is under way is shown, and never judged or saved.
    pub finished: bool,
    #[serde(flatten)]
    pub sides: Pair<Side>,
}

/// One seed on one cluster.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Side {
    /// Taken at the same moments as the other side's.
    pub samples: Vec<Sample>,
    /// For each pod asked for during the run. One that got no node counts for as long as it waited.
    pub seconds_to_bind: Vec<f64>,
    /// Pods that ended because their node was taken away.
    pub displaced_pods: u32,
    pub nodes: Vec<Node>,
    #[serde(rename = "narrative")]
    pub event_log: Vec<Entry>,
}

/// A moment in the experiment's own namespace and NodePool. CPU is in vCPUs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Sample {
    pub second: f64,
    pub wanted_pods: u32,
    pub running_pods: u32,
    /// Wanted and not running, whether or not the pod exists.
    pub pending_pods: u32,
    pub restarts: u32,
    pub launched_nodes: u32,
    pub ready_nodes: u32,
    pub requested_cpu: f64,
    pub requested_gib: f64,
    pub used_cpu: Option<f64>,
    pub used_gib: Option<f64>,
    pub watts: Option<f64>,
    /// Unknown while a node is not in the market, as is work.
    pub hourly_cost_usd: Option<f64>,
    /// In vCPUs of the market's reference machine, as is demand.
    pub work: Option<f64>,
    /// Only a trace has one.
    pub demand: Option<f64>,
}

/// An instance that was launched.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Node {
    pub instance_type: String,
    pub zone: String,
    pub capacity_type: String,
    pub claimed_by: Agent,
    pub hourly_price_usd: Option<f64>,
    /// Its CPU score over the reference machine's.
    pub speed: Option<f64>,
    pub claimed_second: f64,
    pub deleted_second: Option<f64>,
}

/// A line of the event log. Its second is negative during the warm-up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub second: f64,
    pub agent: Agent,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Agent {
    Stimulus,
    Kubernetes,
    Karpenter,
    Hpa,
    Provisioner,
    Scaler,
}

impl Record {
    /// Reads a saved report. Its verdicts are left behind, to be worked out again.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let text = spotwright_files::text::read(path)?;
        Self::parse(&text)
            .map_err(|problem| Failure::Input(format!("{}: {problem}", path.display())))
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Stamp {
            version: u32,
        }
        let malformed = |error| format!("is not the JSON of an experiment: {error}");
        let Stamp { version } = serde_json::from_str(text).map_err(malformed)?;
        if version != VERSION {
            return Err(format!("has version {version}, and this release reads version {VERSION}"));
        }
        let record: Self = serde_json::from_str(text).map_err(malformed)?;
        for (index, run) in record.runs.iter().enumerate() {
            let seconds = run.sides.map(|side| side.samples.iter().map(|sample| sample.second));
            if !seconds.baseline.clone().is_sorted() || seconds.baseline.ne(seconds.experimental) {
                return Err(format!("runs[{index}]: both sides need the same seconds, in order"));
            }
        }
        Ok(record)
    }

    /// The seeds that ran to their end.
    pub fn seeds(&self) -> Vec<u32> {
        self.finished().map(|run| run.seed).collect()
    }

    pub(crate) fn finished(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| run.finished)
    }

    /// Takes over the runs of an earlier record of the same experiment, or says what differs.
    pub fn resume(&mut self, earlier: Self) -> Result<(), String> {
        let [now, then] = [&self.setup, &earlier.setup].map(|setup| serde_json::json!(setup));
        let mut fields = now.as_object().into_iter().flatten();
        if let Some((field, _)) = fields.find(|(field, value)| then[field] != **value) {
            return Err(format!("holds another experiment: its {field} is not this one's"));
        }
        self.runs = earlier.runs.into_iter().filter(|run| run.finished).collect();
        Ok(())
    }
}

/// To three decimals, which keeps saved files short.
pub(crate) fn rounded(value: f64) -> f64 {
    // Adding zero turns the −0 of an empty sum into 0.
    (value * 1000.0).round() / 1000.0 + 0.0
}
