//! The agent's metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use spotwright_control::risk::Thresholds;
use spotwright_control::risk::assessment::Assessment;

use super::ledger::ActionLog;
use crate::Errors;

type Label = [(&'static str, &'static str); 1];

#[derive(Default)]
pub(super) struct Metrics {
    rounds: Counter,
    pub errors: Errors,
    pub records: Counter,
    pub has_model: Gauge,
    pods_over: Family<Label, Gauge>,
    in_force: Family<Label, Gauge>,
    pub advised_pools: Gauge,
    pub forecast_workloads: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let m = Self::default();
        registry.register(
            "risk_rounds",
            "Rounds in which every pod was assessed",
            m.rounds.clone(),
        );
        let errors = Errors::register(
            registry,
            "risk_errors",
            "Errors that the risk agent survived, by step",
            &[],
        );
        registry.register("risk_records", "Rows written to train on", m.records.clone());
        registry.register("risk_model_loaded", "1 once a model is in use", m.has_model.clone());
        registry.register(
            "risk_pods",
            "Pods at or over an action's threshold",
            m.pods_over.clone(),
        );
        registry.register("risk_actions", "Actions in force", m.in_force.clone());
        registry.register(
            "risk_advised_pools",
            "Pools whose pods fail more than their peers",
            m.advised_pools.clone(),
        );
        registry.register(
            "risk_demand_workloads",
            "Workloads with a predicted demand",
            m.forecast_workloads.clone(),
        );
        Self { errors, ..m }
    }

    pub fn assessed(&self, assessment: &Assessment, thresholds: &Thresholds) {
        for action in Thresholds::ACTIONS {
            let threshold = thresholds.of(action).unwrap_or(f64::INFINITY);
            let over = assessment.pods.iter().filter(|pod| pod.risk >= Some(threshold)).count();
            self.pods_over.get_or_create(&[("action", action.as_str())]).set(over as i64);
        }
        self.rounds.inc();
    }

    pub fn acted(&self, ledger: &ActionLog) {
        for action in Thresholds::ACTIONS {
            let count =
                ledger.entries().iter().filter(|entry| entry.change.action() == action).count();
            self.in_force.get_or_create(&[("action", action.as_str())]).set(count as i64);
        }
    }

    /// The next leader reports these.
    pub fn step_down(&self) {
        self.pods_over.clear();
        self.in_force.clear();
        self.advised_pools.set(0);
        self.forecast_workloads.set(0);
    }
}
