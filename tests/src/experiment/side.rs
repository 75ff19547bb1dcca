//! One cluster, set up as its owner would have it before an experiment.

use std::time::Duration;

use serde_json::{Value, json};
use spotwright_control::referee::Rules;
use spotwright_optimizer::Market;

use super::{Conditions, pod_metrics};
use crate::cluster::objects::{daemon_sets, deployment, node_pool, spot_policy};
use crate::cluster::{
    Api, Chart, ControlPlane, Karpenter, KarpenterSettings, Prometheus, Spotwright,
};

const HPA_SYNC_PERIOD: Duration = Duration::from_secs(15);
/// About a third of what a trace's nodes cost.
const LAUNCH_AHEAD_USD_PER_HOUR: f64 = 0.15;

/// A control plane with Karpenter, HPA, pod metrics and the NodePool `default`.
pub struct Side {
    // Fields drop in this order: clients before their cluster.
    controllers: Option<(Karpenter, Option<Spotwright>)>,
    prometheus: Option<Prometheus>,
    chart: Option<Chart>,
    /// For its API and its kubeconfig.
    pub cluster: ControlPlane,
}

impl Side {
    pub(super) fn start(conditions: &Conditions, market: &Market, spotwright: bool) -> Self {
        let mut cluster = ControlPlane::start();
        let api = cluster.api().clone();
        pod_metrics::serve(&api);
        let sync_period = HPA_SYNC_PERIOD / conditions.speed.unwrap_or(1);
        cluster.start_scheduler(None);
        cluster.start_controller_manager_with(&[
            "--controllers=horizontalpodautoscaling",
            &format!("--horizontal-pod-autoscaler-sync-period={}ms", sync_period.as_millis()),
        ]);
        cluster.start_kwok();
        api.create_all("/apis/apps/v1/namespaces/kube-system/daemonsets", daemon_sets());
        let listing = karpenter_listing(&karpenter_settings(conditions, spotwright));
        api.create("/apis/apps/v1/namespaces/kube-system/deployments", listing);

        let scaling = spotwright && conditions.speed.is_some();
        let prometheus = scaling.then(Prometheus::start);
        let mut values = Vec::new();
        if let Some(prometheus) = &prometheus {
            let api = api.clone();
            prometheus.export_with(move || pod_metrics::exposition(&api));
            values =
                vec!["scaling.enabled=true".into(), format!("prometheus.url={}", prometheus.url())];
        }
        let values: Vec<_> = values.iter().map(String::as_str).collect();
        let chart = spotwright.then(|| Chart::install(&cluster, &values));
        let mut side = Self { controllers: None, prometheus, chart, cluster };
        side.restart_controllers(conditions, market);

        api.create(Api::NODE_POOLS, general_purpose_pool(spotwright));
        if spotwright {
            // The market is a recording, on which a policy would otherwise only observe.
            let mut spec =
                json!({"nodePools": ["default"], "provisioning": {"maxPriceAge": "Never"}});
            if scaling {
                spec["provisioning"]["launchAheadBudget"] = json!(LAUNCH_AHEAD_USD_PER_HOUR);
            }
            api.create(Api::SPOT_POLICIES, spot_policy("default", spec));
        }
        side
    }

    pub(super) fn restart_controllers(&mut self, conditions: &Conditions, market: &Market) {
        self.controllers = None;
        let settings = karpenter_settings(conditions, self.chart.is_some());
        let karpenter = Karpenter::start(&self.cluster, market, settings);
        let spotwright = self.chart.as_ref().map(|chart| {
            let config_maps = format!("/api/v1/namespaces/{}/configmaps", Chart::NAMESPACE);
            self.cluster.api().delete_all(&config_maps);
            if let Some(speed) = conditions.speed {
                self.cluster.api().create(&config_maps, referee_rules(speed));
            }
            Spotwright::start(&self.cluster, chart, "spotwright-0", |serve| {
                if let Some(file) = &conditions.market_file {
                    serve.arg("--market").arg(file);
                }
                if let Some(prometheus) = &self.prometheus {
                    serve.args(["--scaling", "--prometheus-url", &prometheus.url()]);
                }
            })
        });
        self.controllers = Some((karpenter, spotwright));
    }
}

fn karpenter_settings(conditions: &Conditions, spotwright: bool) -> KarpenterSettings {
    let window =
        if spotwright { KarpenterSettings::recommended() } else { KarpenterSettings::default() };
    KarpenterSettings { boot_delay: conditions.boot_delay, ..window }
}

/// Karpenter runs as a process here. This shows its settings where they would be looked for.
fn karpenter_listing(settings: &KarpenterSettings) -> Value {
    let mut listing = deployment("karpenter", 0, "1", "1Gi");
    listing["metadata"]["labels"] = json!({"app.kubernetes.io/name": "karpenter"});
    listing["spec"]["template"]["spec"]["containers"][0]["env"] = json!([
        {"name": "BATCH_IDLE_DURATION", "value": format!("{}s", settings.batch_idle.as_secs())},
        {"name": "BATCH_MAX_DURATION", "value": format!("{}s", settings.batch_max.as_secs())},
    ]);
    listing
}

fn general_purpose_pool(spotwright: bool) -> Value {
    let rule = |key: &str, operator: &str, values: &[&str]| json!({"key": key, "operator": operator, "values": values});
    let requirements = json!([
        rule("karpenter.sh/capacity-type", "In", &["spot", "on-demand"]),
        rule("kubernetes.io/arch", "In", &["amd64"]),
        rule("karpenter.k8s.aws/instance-category", "In", &["c", "m", "r"]),
        rule("karpenter.k8s.aws/instance-generation", "Gt", &["2"]),
    ]);
    let mut pool = node_pool("default", requirements);
    pool["spec"]["disruption"] = if spotwright {
        json!({"consolidationPolicy": "WhenEmpty", "consolidateAfter": "30s"})
    } else {
        json!({"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "0s"})
    };
    pool
}

/// The referee's defaults, on the trace's clock.
fn referee_rules(speed: u32) -> Value {
    let usual = Rules::default();
    let played = |span: Duration| format!("{}ms", (span / speed).as_millis());
    let rate = (usual.scalings_per_minute * speed).to_string();
    let data = json!({"settle": played(usual.settle), "dwell": played(usual.dwell), "scalingsPerMinute": rate});
    json!({"metadata": {"name": "spotwright-referee"}, "data": data})
}
