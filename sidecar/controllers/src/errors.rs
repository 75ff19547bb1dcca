//! The errors that a long-running part survives: each is counted, and the log is not flooded.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;

use crate::metrics::{Labelled, Register};

/// A lasting error is logged this often.
const REPEAT: Duration = Duration::from_mins(1);
/// Different errors of one step that are logged in that time, even if a thousand scalers each meet one.
const MOST_PER_STEP: usize = 10;

/// Clones refer to the same state.
#[derive(Debug, Clone)]
pub struct Errors {
    /// Tells the parts apart in the log.
    metric: &'static str,
    counts: Labelled<Counter>,
    logged: Arc<Mutex<Logged>>,
}

/// The step, text and time of each error that was logged lately.
#[derive(Debug, Default)]
struct Logged(Vec<(&'static str, String, Instant)>);

impl Errors {
    /// The counters of `steps` start at 0, since a rate misses the step from no series to 1.
    pub fn register(
        registry: &mut Registry,
        metric: &'static str,
        help: &str,
        steps: &[&'static str],
    ) -> Self {
        let errors = Self { metric, counts: registry.add(metric, help), logged: Arc::default() };
        for step in steps {
            errors.counts.get_or_create(&[("step", *step)]).inc_by(0);
        }
        errors
    }

    pub fn add(&self, step: &'static str, error: impl Display) {
        self.counts.get_or_create(&[("step", step)]).inc();
        let text = error.to_string();
        if self.logged.lock().admit(step, &text, Instant::now()) {
            tracing::warn!(metric = self.metric, step, "{text}");
        }
    }

    /// For errors of `step` that are met elsewhere.
    pub fn sink(&self, step: &'static str) -> impl Fn(String) + Send + Sync + use<> {
        let errors = self.clone();
        move |error| errors.add(step, error)
    }

    /// `None` for an error, which is counted.
    pub fn ok<T>(&self, step: &'static str, outcome: Result<T, impl Display>) -> Option<T> {
        outcome.map_err(|error| self.add(step, error)).ok()
    }

    /// `None` if `work` panics, which counts as an error of `step`.
    pub async fn survive<T>(&self, step: &'static str, work: impl Future<Output = T>) -> Option<T> {
        let outcome = AssertUnwindSafe(work).catch_unwind().await;
        if outcome.is_err() {
            self.add(step, "internal error, please report it with the panic message above");
        }
        outcome.ok()
    }
}

impl Logged {
    /// Whether to log this error now.
    fn admit(&mut self, step: &'static str, text: &str, now: Instant) -> bool {
        self.0.retain(|(.., at)| now - *at < REPEAT);
        let of_step = || self.0.iter().filter(|(other, ..)| *other == step);
        let is_news =
            of_step().count() < MOST_PER_STEP && of_step().all(|(_, other, _)| other != text);
        if is_news {
            self.0.push((step, text.into(), now));
        }
        is_news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_logged_once_a_minute_and_a_flood_silences_only_its_own_step() {
        let (mut logged, now) = (Logged::default(), Instant::now());
        assert!(logged.admit("watch", "forbidden", now));
        assert!(!logged.admit("watch", "forbidden", now + REPEAT / 2));

        let flood = (0..1000).filter(|n| logged.admit("query", &n.to_string(), now)).count();
        assert_eq!(flood, MOST_PER_STEP);
        assert!(logged.admit("watch", "no answer", now));
        assert!(logged.admit("watch", "forbidden", now + REPEAT));
    }
}
