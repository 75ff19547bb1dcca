//! The latencies of a whole run.
//!
//! Latency in an M/M/1 queue is exponential. So a run is a mixture of exponentials, one for each
//! step, weighted by its requests. Steps whose means are within about 1% share a bin.

use super::queue::Service;
use super::service::Model;

const BINS_PER_DOUBLING: f64 = 64.0;

pub struct Latencies {
    bins: Vec<Bin>,
    refused: f64,
    service_seconds: f64,
    timeout_seconds: f64,
}

#[derive(Clone, Copy, Default)]
struct Bin {
    requests: f64,
    seconds: f64,
}

impl Latencies {
    pub fn new(model: &Model) -> Self {
        Self {
            bins: Vec::new(),
            refused: 0.0,
            service_seconds: model.service_time.as_secs_f64(),
            timeout_seconds: model.timeout().as_secs_f64(),
        }
    }

    pub fn record(&mut self, requests: f64, service: &Service) {
        let at =
            ((service.mean_seconds / self.service_seconds).log2() * BINS_PER_DOUBLING) as usize;
        if self.bins.len() <= at {
            self.bins.resize(at + 1, Bin::default());
        }
        let served = requests * (1.0 - service.refused_share);
        self.bins[at].requests += served;
        self.bins[at].seconds += served * service.mean_seconds;
        self.refused += requests - served;
    }

    /// In seconds; 0 with no requests.
    pub fn mean(&self) -> f64 {
        let seconds: f64 = self.bins.iter().map(|bin| bin.seconds).sum();
        self.per_request(seconds + self.refused * self.timeout_seconds)
    }

    /// The share that is answered within `seconds`; 1 with no requests.
    pub fn share_within(&self, seconds: f64) -> f64 {
        let used = self.bins.iter().filter(|bin| bin.seconds > 0.0);
        let late: f64 =
            used.map(|bin| bin.requests * (-seconds * bin.requests / bin.seconds).exp()).sum();
        (1.0 - self.per_request(late + self.refused)).clamp(0.0, 1.0)
    }

    /// In seconds, and at most the timeout.
    pub fn quantile(&self, share: f64) -> f64 {
        let (mut low, mut high) = (0.0, self.timeout_seconds);
        for _ in 0..50 {
            let middle = f64::midpoint(low, high);
            if self.share_within(middle) < share { low = middle } else { high = middle }
        }
        low
    }

    fn per_request(&self, sum: f64) -> f64 {
        let requests = self.refused + self.bins.iter().map(|bin| bin.requests).sum::<f64>();
        if requests > 0.0 { sum / requests } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_steady_load_has_the_quantiles_of_an_exponential() {
        let mut latencies = Latencies::new(&Model::default());
        latencies.record(7.0, &Service { mean_seconds: 0.4, refused_share: 0.0, cpu: 0.75 });
        assert!((latencies.quantile(0.95) - 0.4 * 20_f64.ln()).abs() < 1e-9);
        assert!((latencies.share_within(1.0) - (1.0 - (-2.5_f64).exp())).abs() < 1e-9);
    }

    #[test]
    fn refused_requests_are_misses_as_slow_as_the_timeout() {
        let mut latencies = Latencies::new(&Model::default());
        latencies.record(2.0, &Service { mean_seconds: 0.1, refused_share: 0.5, cpu: 1.0 });
        assert!((latencies.mean() - 7.55).abs() < 1e-9);
        assert!((latencies.share_within(14.0) - 0.5).abs() < 1e-9);
    }
}
