//! The agent's metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use spotwright_control::risk::action_log::Entry;
use spotwright_control::risk::{Assessment, Thresholds};

use crate::Errors;
use crate::metrics::{Labelled, Register};

pub(super) struct Metrics {
    rounds: Counter,
    pub errors: Errors,
    pub records: Counter,
    pub has_model: Gauge,
    pods_over: Labelled<Gauge>,
    in_force: Labelled<Gauge>,
    pub advised_pools: Gauge,
    pub forecast_workloads: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let help = "Errors that the risk agent survived, by step";
        Self {
            rounds: registry.add("risk_rounds", "Rounds in which every pod was assessed"),
            errors: Errors::register(registry, "risk_errors", help, &[]),
            records: registry.add("risk_records", "Rows written to train on"),
            has_model: registry.add("risk_model_loaded", "1 once a model is in use"),
            pods_over: registry.add("risk_pods", "Pods at or over an action's threshold"),
            in_force: registry.add("risk_actions", "Actions in force"),
            advised_pools: registry
                .add("risk_advised_pools", "Pools whose pods fail more than their peers"),
            forecast_workloads: registry
                .add("risk_demand_workloads", "Workloads with a predicted demand"),
        }
    }

    pub fn assessed(&self, assessment: &Assessment, thresholds: &Thresholds) {
        for action in Thresholds::ACTIONS {
            let threshold = thresholds.of(action).unwrap_or(f64::INFINITY);
            let over = assessment.pods.iter().filter(|pod| pod.risk >= Some(threshold)).count();
            self.pods_over.get_or_create(&[("action", action.as_str())]).set(over as i64);
        }
        self.rounds.inc();
    }

    pub fn acted(&self, log: &[Entry]) {
        for action in Thresholds::ACTIONS {
            let count = log.iter().filter(|entry| entry.action() == action).count();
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
