//! The scalers' Prometheus metrics.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use spotwright_control::scaling::Decision;

use crate::Errors;
use crate::metrics::{Labelled, Register};

const STEPS: [&str; 7] = ["decide", "events", "floor", "query", "scale", "status", "watch"];

/// By `namespace/name` in one label, since a label `namespace` would collide with the scrape target's.
type Gauges = Family<[(&'static str, String); 1], Gauge<f64, AtomicU64>>;

pub(crate) struct Metrics {
    forecast: Gauges,
    desired: Gauges,
    usable: Gauges,
    decisions: Labelled<Counter>,
    pub errors: Errors,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let help = "Requests a second for when a pod created now is ready; absent on bad data";
        let forecast = registry.add("scaler_forecast", help);
        let desired = registry.add("scaler_desired_replicas", "The replicas that a scaler wants");
        let usable = registry.add("scaler_data_usable", "1 while a scaler trusts its measurements");
        let decisions = registry.add("scaler_decisions", "Scalers' decisions, by reason");
        let help = "Errors and panics that scalers survived";
        let errors = Errors::register(registry, "scaler_errors", help, &STEPS);
        Self { forecast, desired, usable, decisions, errors }
    }

    pub fn decided(&self, scaler: &str, decision: &Decision) {
        let labels = [("scaler", scaler.to_owned())];
        let usable = decision.reason.unusable().is_none();
        self.decisions.get_or_create(&[("reason", decision.reason.code())]).inc();
        self.desired.get_or_create(&labels).set(decision.replicas.into());
        self.usable.get_or_create(&labels).set(usable.into());
        if let Some(forecast) = &decision.forecast {
            self.forecast.get_or_create(&labels).set(forecast.value);
        } else {
            self.forecast.remove(&labels);
        }
    }

    pub fn forget(&self, scaler: &str) {
        let labels = [("scaler", scaler.to_owned())];
        for gauges in [&self.forecast, &self.desired, &self.usable] {
            gauges.remove(&labels);
        }
    }
}
