//! The requests in the pods, as a fluid.
//!
//! Requests are spread evenly at random, as kube-proxy does, and each pod serves one at a time: an
//! M/M/1 queue. Its mean content x follows the pointwise stationary fluid flow approximation,
//!
//! ```text
//! dx/dt = (load − x / (1 + x)) / service_time
//! ```
//!
//! where `load` is the share of the pod's capacity that is asked for, and x / (1 + x) is its CPU use.
//! A steady load below 1 settles at the M/M/1 mean, load / (1 − load); above 1 a backlog grows. An
//! arriving request takes service_time × (1 + x) on average.

use super::service::{Model, STEP};

pub struct Queue {
    /// In all pods together. A backlog is shared evenly when pods come or go.
    requests: f64,
    service_seconds: f64,
    /// The most that one pod holds.
    max_content: f64,
}

/// What the requests of one step met.
pub struct Service {
    pub mean_seconds: f64,
    pub refused_share: f64,
    /// Of each ready pod, from 0 to 1.
    pub cpu: f64,
}

impl Queue {
    pub fn new(model: &Model) -> Self {
        let service_seconds = model.service_time.as_secs_f64();
        let max_content = (model.timeout().as_secs_f64() / service_seconds - 1.0).max(1.0);
        Self { requests: 0.0, service_seconds, max_content }
    }

    /// Advances one step under `load`, in pods.
    pub fn serve(&mut self, load: f64, ready: u32) -> Service {
        let pods = f64::from(ready.max(1));
        let services = STEP / self.service_seconds;
        let arrivals = load / pods * services;
        let offered = self.requests / pods + arrivals;
        // A backward Euler step, which is stable however short the service time: a quadratic in x.
        let half = (offered - 1.0 - services) / 2.0;
        let content = (half + (half * half + offered).sqrt()).clamp(0.0, self.max_content);
        let cpu = content / (1.0 + content);
        self.requests = content * pods;
        let refused =
            if content < self.max_content { 0.0 } else { offered - content - cpu * services };
        Service {
            mean_seconds: self.service_seconds * (1.0 + content),
            refused_share: if refused > 0.0 { (refused / arrivals).min(1.0) } else { 0.0 },
            cpu,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::latency::Latencies;
    use super::*;

    #[test]
    fn a_steady_load_settles_at_the_textbook_latency() {
        let mut queue = Queue::new(&Model::default());
        let service = (0..100).map(|_| queue.serve(3.0, 4)).last().unwrap();
        assert!((service.mean_seconds - 0.1 / (1.0 - 0.75)).abs() < 1e-9);
        assert!((service.cpu - 0.75).abs() < 1e-9);
    }

    #[test]
    fn a_lasting_overload_is_refused_at_the_timeout() {
        let mut queue = Queue::new(&Model::default());
        let service = (0..100).map(|_| queue.serve(2.0, 1)).last().unwrap();
        assert!((service.mean_seconds - 15.0).abs() < 1e-9);
        assert!((service.refused_share - 0.5).abs() < 0.01);
    }

    #[test]
    fn agrees_with_a_simulation_of_single_requests_through_overloads() {
        let minutes = [0.3, 0.5, 0.7, 0.6, 1.1, 0.5, 0.4, 0.85, 0.6, 0.5].repeat(500);
        let model = Model::default();
        let (mut queue, mut fluid) = (Queue::new(&model), Latencies::new(&model));
        let mut random = fastrand::Rng::with_seed(1);
        let mut exponential = |mean: f64| -mean * (1.0 - random.f64()).ln();
        let (mut free_at, mut exact) = (0.0_f64, Vec::new());
        for (minute, load) in minutes.into_iter().enumerate() {
            (0..12).for_each(|_| fluid.record(load, &queue.serve(load, 1)));
            let mut now = minute as f64 * 60.0 + exponential(0.1 / load);
            while now < (minute + 1) as f64 * 60.0 {
                free_at = free_at.max(now) + exponential(0.1);
                exact.push(free_at - now);
                now += exponential(0.1 / load);
            }
        }
        exact.sort_by(f64::total_cmp);
        let count = exact.len() as f64;
        for (name, modelled, simulated) in [
            ("mean", fluid.mean(), exact.iter().sum::<f64>() / count),
            ("p95", fluid.quantile(0.95), exact[exact.len() * 95 / 100]),
            (
                "SLO",
                fluid.share_within(1.0),
                exact.partition_point(|time| *time <= 1.0) as f64 / count,
            ),
        ] {
            println!("{name}: {modelled:.3} for {simulated:.3}");
            assert!((modelled / simulated - 1.0).abs() < 0.15, "{name}");
        }
    }
}
