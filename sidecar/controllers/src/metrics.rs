//! What the controllers' metrics have in common.

use prometheus_client::metrics::family::Family;
use prometheus_client::registry::{Metric, Registry};

/// Metrics with one label, whose values are our own words.
pub(crate) type Labelled<M> = Family<[(&'static str, &'static str); 1], M>;

pub(crate) trait Register {
    /// Registers a new metric, and returns a handle to it.
    fn add<M: Metric + Clone + Default>(&mut self, name: &str, help: &str) -> M;
}

impl Register for Registry {
    fn add<M: Metric + Clone + Default>(&mut self, name: &str, help: &str) -> M {
        let metric = M::default();
        self.register(name, help, metric.clone());
        metric
    }
}
