//! Asks Prometheus, and says what is wrong with each answer.

use spotwright_control::scaling::{Measurement, Reading, Unusable};
use spotwright_k8s::crds::predictive_scaler::Queries;

use crate::prometheus::{Error, Prometheus, Series};
use crate::scaling::queries::{audit, counters};

/// One query at a time, so that a Prometheus that hangs holds one connection per scaler.
pub(crate) async fn measure(prometheus: &Prometheus, queries: &Queries) -> Measurement {
    let mut asking = Asking { prometheus, error: None, is_down: false };
    let (of_requests, of_cpu) = (queries.requests.as_deref(), queries.cpu.as_deref());
    let mut requests = Reading::of(single(asking.ask(of_requests.unwrap_or_default()).await));
    let mut cpu = match of_cpu {
        Some(query) => Some(Reading::of(single(asking.ask(query).await))),
        None => None,
    };

    let mut audited = Vec::new();
    let mut readings =
        [("requests", of_requests, Some(&mut requests)), ("cpu", of_cpu, cpu.as_mut())];
    for (name, query, reading) in &mut readings {
        let (Some(query), Some(reading)) = (*query, reading) else { continue };
        for counter in counters(query) {
            reading.range = reading.range.max(counter.range);
            audited.extend(reading.value.is_ok().then_some((*name, counter)));
        }
    }
    if !audited.is_empty() {
        let findings = asking.ask(&audit(&audited)).await;
        for (name, _, reading) in readings {
            if let Some(reading) = reading.filter(|_| audited.iter().any(|(of, _)| *of == name)) {
                note(reading, name, findings.as_deref());
            }
        }
    }
    Measurement { requests, cpu, error: asking.error }
}

struct Asking<'a> {
    prometheus: &'a Prometheus,
    error: Option<String>,
    is_down: bool,
}

impl Asking<'_> {
    async fn ask(&mut self, query: &str) -> Option<Vec<Series>> {
        if self.is_down {
            return None;
        }
        let reply = self.prometheus.query(query).await;
        if let Err(error) = &reply {
            self.is_down = matches!(error, Error::Unreachable { .. } | Error::TimedOut(_));
            self.error.get_or_insert_with(|| error.to_string());
        }
        reply.ok()
    }
}

fn single(reply: Option<Vec<Series>>) -> Result<f64, Unusable> {
    match reply.as_deref().ok_or(Unusable::Unavailable)? {
        [] => Err(Unusable::Empty),
        [series] => match series.value() {
            None => Err(Unusable::NotANumber),
            Some(value) if value < 0.0 => Err(Unusable::Negative),
            Some(value) => Ok(value),
        },
        _ => Err(Unusable::ManySeries),
    }
}

fn note(reading: &mut Reading, name: &str, findings: Option<&[Series]>) {
    let Some(findings) = findings else {
        reading.value = Err(Unusable::Unavailable);
        return;
    };
    for finding in findings.iter().filter(|finding| finding.label("of") == Some(name)) {
        match (finding.label("check"), finding.value()) {
            (Some("resets"), Some(resets)) => reading.reset |= resets > 0.0,
            (Some("reporting"), Some(share)) => reading.reporting = reading.reporting.min(share),
            (Some("sources"), Some(count)) => {
                reading.sources = Some(reading.sources.unwrap_or(u32::MAX).min(count as u32));
            }
            _ => {}
        }
    }
}
