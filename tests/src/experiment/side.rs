//! One cluster, set up as its owner would have it before an experiment.

use std::time::Duration;

use serde_json::{Value, json};
use spotwright_control::referee::Rules;
use spotwright_optimizer::Market;

use super::{Conditions, pod_metrics};
use crate::cluster::objects::{
    daemon_sets, karpenter_deployment, node_pool, requirement, spot_policy,
};
use crate::cluster::{Api, Chart, ControlPlane, Karpenter, KarpenterSettings, Prometheus};
use crate::{Background, Server, flag};

const HPA_SYNC_PERIOD: Duration = Duration::from_secs(15);
/// About a third of what a trace's nodes cost.
const LAUNCH_AHEAD_USD_PER_HOUR: f64 = 0.15;

/// A control plane with Karpenter, HPA, pod metrics and the NodePool `default`.
pub struct Side {
    // Fields drop in this order: clients before their cluster.
    controllers: Option<(Karpenter, Option<Server>)>,
    prometheus: Option<Prometheus>,
    has_spotwright: bool,
    /// For its API and its kubeconfig.
    pub cluster: ControlPlane,
    _pod_metrics: Background,
}

impl Side {
    pub(super) fn start(conditions: &Conditions, market: &Market, spotwright: bool) -> Self {
        let mut cluster = ControlPlane::start();
        let api = cluster.api().clone();
        let _pod_metrics = pod_metrics::serve(&api);
        let sync_period = HPA_SYNC_PERIOD / conditions.speed.unwrap_or(1);
        cluster.start_scheduler(None);
        cluster.start_controller_manager_with(&[
            "--controllers=horizontalpodautoscaling",
            &format!("--horizontal-pod-autoscaler-sync-period={}ms", sync_period.as_millis()),
        ]);
        cluster.start_kwok();
        api.create_all(Api::SYSTEM_DAEMON_SETS, daemon_sets());
        let karpenter = karpenter_deployment(json!([]));
        api.create("/apis/apps/v1/namespaces/kube-system/deployments", karpenter);

        let scaling = spotwright && conditions.speed.is_some();
        let prometheus = scaling.then(Prometheus::start);
        if let Some(prometheus) = &prometheus {
            let api = api.clone();
            prometheus.export_with(move || pod_metrics::exposition(&api));
            let url = format!("prometheus.url={}", prometheus.url());
            Chart::install(&cluster, &["scaling.enabled=true", &url]);
        } else if spotwright {
            Chart::install(&cluster, &[]);
        }
        let (controllers, has_spotwright) = (None, spotwright);
        let mut side = Self { controllers, prometheus, has_spotwright, cluster, _pod_metrics };
        side.restart_controllers(conditions, market);

        api.create(Api::NODE_POOLS, general_purpose_pool());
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
        let settings =
            KarpenterSettings { boot_delay: conditions.boot_delay, ..Default::default() };
        let karpenter = Karpenter::start(&self.cluster, market, settings);
        let spotwright = self.has_spotwright.then(|| {
            self.cluster.api().delete_all(Api::CONFIG_MAPS);
            if let Some(speed) = conditions.speed {
                self.cluster.api().create_referee_rules(referee_rules(speed));
            }
            self.cluster.serve_with("spotwright-0", |serve| {
                serve.args(conditions.market_file.iter().map(|file| flag("market", file)));
                serve.args(self.prometheus.iter().flat_map(|own| ["--scaling".into(), own.flag()]))
            })
        });
        self.controllers = Some((karpenter, spotwright));
    }
}

fn general_purpose_pool() -> Value {
    let requirements = json!([
        requirement("karpenter.sh/capacity-type", "In", &["spot", "on-demand"]),
        requirement("kubernetes.io/arch", "In", &["amd64"]),
        requirement("karpenter.k8s.aws/instance-category", "In", &["c", "m", "r"]),
        requirement("karpenter.k8s.aws/instance-generation", "Gt", &["2"]),
    ]);
    let mut pool = node_pool("default", requirements);
    pool["spec"]["disruption"] =
        json!({"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "0s"});
    pool
}

/// The referee's defaults, on the trace's clock.
fn referee_rules(speed: u32) -> Value {
    let usual = Rules::default();
    let played = |span: Duration| format!("{}ms", (span / speed).as_millis());
    let rate = (usual.scalings_per_minute * speed).to_string();
    json!({"settle": played(usual.settle), "dwell": played(usual.dwell), "scalingsPerMinute": rate})
}
