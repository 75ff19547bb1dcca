//! The scalers' Prometheus metrics.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use spotwright_control::scaling::Decision;

use crate::Errors;

const STEPS: [&str; 6] = ["decide", "events", "query", "scale", "status", "watch"];

/// By `namespace/name` in one label, since a label `namespace` would collide with the scrape target's.
type Gauges = Family<[(&'static str, String); 1], Gauge<f64, AtomicU64>>;
type Counters = Family<[(&'static str, &'static str); 1], Counter>;

#[derive(Clone, Default)]
pub(crate) struct Metrics {
    forecast: Gauges,
    desired: Gauges,
    usable: Gauges,
    decisions: Counters,
    pub errors: Errors,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let Self { forecast, desired, usable, decisions, .. } = metrics.clone();
        let help = "Requests a second for when a pod created now is ready; absent on bad data";
        registry.register("scaler_forecast", help, forecast);
        registry.register("scaler_desired_replicas", "The replicas that a scaler wants", desired);
        registry.register("scaler_data_usable", "1 while a scaler trusts its measurements", usable);
        registry.register("scaler_decisions", "Scalers' decisions, by reason", decisions);
        let errors = Errors::register(
            registry,
            "scaler_errors",
            "Errors and panics that scalers survived",
            &STEPS,
        );
        Self { errors, ..metrics }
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
