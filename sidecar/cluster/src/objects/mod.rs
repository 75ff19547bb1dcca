//! The little that we keep of each watched object. Whole objects would take ten times the memory.

mod claim;
mod daemon_set;
mod disruption_budget;
mod interruption;
mod karpenter;
mod node;
mod pod;
mod policy;
mod pool;
mod volume;

use serde_json::Value;
use spotwright_manifests::ClusterSettings;
use spotwright_optimizer::Labels;

pub(crate) use self::claim::{Ahead, Claim, Order};
pub(crate) use self::daemon_set::DaemonSet;
pub(crate) use self::disruption_budget::DisruptionBudget;
pub(crate) use self::interruption::Interruption;
pub(crate) use self::karpenter::Karpenter;
pub(crate) use self::node::Node;
pub(crate) use self::pod::{LivePod, Owner, PodReader};
pub(crate) use self::policy::LivePolicy;
pub(crate) use self::pool::{NodeBudget, Pool};
pub(crate) use self::volume::VolumeObject;
use crate::time::{self, Time};

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

fn metadata(object: &Value, field: &str) -> String {
    text(&object["metadata"][field]).unwrap_or_default()
}

/// What Karpenter's Deployment or aws-node says. One that cannot be read stops provisioning.
fn cluster_settings(object: &Value) -> ClusterSettings {
    ClusterSettings::of(object).unwrap_or_else(|error| {
        let mut unknown = ClusterSettings::default();
        unknown.unmodelled.push(error.to_string());
        unknown
    })
}

fn instant(value: &Value) -> Option<Time> {
    time::parse(value.as_str()?)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn strings(value: &Value) -> Labels {
    let entries = value.as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect()
}

fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).find(|condition| condition["type"] == kind)
}

/// The condition of that type, if its status is `True`.
fn holds<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    condition(object, kind).filter(|condition| condition["status"] == "True")
}
