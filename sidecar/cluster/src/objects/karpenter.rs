use std::time::Duration;

use serde_json::Value;
use spotwright_manifests::ClusterSettings;

use super::{cluster_settings, items};

/// Karpenter's own Deployment, as its chart writes it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Karpenter {
    /// Major and minor.
    pub version: Option<(u32, u32)>,
    pub batch_idle: Duration,
    pub batch_max: Duration,
    pub spot_to_spot: bool,
    pub settings: ClusterSettings,
}

impl Karpenter {
    pub const SELECTOR: &str = "app.kubernetes.io/name=karpenter";

    pub fn read(deployment: &Value) -> Self {
        let containers = &deployment["spec"]["template"]["spec"]["containers"];
        let setting = |name: &str| {
            let mut variables = items(containers).flat_map(|container| items(&container["env"]));
            variables.find(|variable| variable["name"] == name)?["value"].as_str()
        };
        let span = |name, default| {
            let span = setting(name).and_then(|text| humantime::parse_duration(text).ok());
            span.unwrap_or(Duration::from_secs(default))
        };
        let gates = setting("FEATURE_GATES").unwrap_or_default().replace(' ', "");
        let version = deployment["metadata"]["labels"]["app.kubernetes.io/version"].as_str();
        Self {
            version: version.and_then(|version| {
                let mut numbers =
                    version.trim_start_matches('v').split('.').map(|n| n.parse().ok());
                numbers.next()?.zip(numbers.next()?)
            }),
            settings: cluster_settings(deployment),
            batch_idle: span("BATCH_IDLE_DURATION", 1),
            batch_max: span("BATCH_MAX_DURATION", 10),
            spot_to_spot: gates.split(',').any(|gate| gate == "SpotToSpotConsolidation=true"),
        }
    }
}
