//! Kubernetes's HorizontalPodAutoscaler on a CPU target, with the documented default `behavior`.
//!
//! Follows `pkg/controller/podautoscaler` in Kubernetes. Its metrics have no delay here, which flatters it.

use std::collections::VecDeque;

use super::service::Model;

const TOLERANCE: f64 = 0.1;
/// Scaling down follows the highest recommendation of this many seconds. Scaling up follows the latest.
const STABILIZATION: f64 = 300.0;
/// Each period may add this many pods or double them, whichever is more.
const SCALE_UP_PODS: u32 = 4;

pub struct Hpa {
    target_percent: f64,
    /// With their times, oldest first.
    recommendations: VecDeque<(f64, u32)>,
}

/// The CPU use of the pods that were ready for the whole sample. Others count as unready.
#[derive(Clone, Copy)]
pub struct Metrics {
    pub cpu: f64,
    pub pods: u32,
}

impl Hpa {
    /// A new HPA counts the replicas that it finds as its first recommendation.
    pub fn new(target_percent: f64, replicas: u32) -> Self {
        Self { target_percent, recommendations: [(0.0, replicas)].into() }
    }

    pub fn decide(
        &mut self,
        now: f64,
        current: u32,
        metrics: Option<Metrics>,
        model: &Model,
    ) -> u32 {
        let Some(metrics) = metrics.filter(|metrics| metrics.pods > 0) else { return current };
        let recommended = self.recommend(current, metrics);
        while self.recommendations.pop_front_if(|(time, _)| *time <= now - STABILIZATION).is_some()
        {
        }
        self.recommendations.push_back((now, recommended));
        let highest = self.recommendations.iter().map(|(_, replicas)| *replicas).max();
        let stabilized = current.max(recommended).min(highest.unwrap_or(recommended));
        model.limit(stabilized.min(current.saturating_add(current.max(SCALE_UP_PODS))))
    }

    fn recommend(&self, current: u32, Metrics { cpu, pods }: Metrics) -> u32 {
        // Upstream cuts utilisation to a whole percent. The addend only undoes rounding.
        let ratio_of = |cpu: f64| (cpu * 100.0 + 1e-6).floor() / self.target_percent;
        let tolerated = |ratio: f64| (1.0 - TOLERANCE..=1.0 + TOLERANCE).contains(&ratio);
        let ratio = ratio_of(cpu);
        if ratio > 1.0 && pods < current {
            // When scaling up, unready pods count as idle.
            let ratio = ratio_of(cpu * f64::from(pods) / f64::from(current));
            if tolerated(ratio) || ratio < 1.0 {
                return current;
            }
            return (ratio * f64::from(current)).ceil() as u32;
        }
        if tolerated(ratio) { current } else { (ratio * f64::from(pods)).ceil() as u32 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(target: u32, current: u32, cpu: f64, pods: u32) -> u32 {
        let model = Model { max_replicas: 100, ..Model::default() };
        Hpa::new(target.into(), current).decide(15.0, current, Some(Metrics { cpu, pods }), &model)
    }

    #[test]
    fn scales_up_by_the_ratio_once_it_is_beyond_the_tolerance() {
        assert_eq!(first(75, 10, 0.82, 10), 10);
        assert_eq!(first(75, 10, 0.83, 10), 12);
    }

    #[test]
    fn counts_unready_pods_as_idle_when_scaling_up() {
        assert_eq!(first(50, 4, 1.0, 2), 4);
        assert_eq!(first(50, 4, 1.0, 3), 6);
    }

    #[test]
    fn adds_at_most_four_pods_or_as_many_as_it_has() {
        assert_eq!(first(5, 1, 1.0, 1), 5);
        assert_eq!(first(5, 10, 1.0, 10), 20);
    }

    #[test]
    fn scales_down_only_after_five_quiet_minutes_and_never_without_metrics() {
        let (mut hpa, model) = (Hpa::new(75.0, 8), Model::default());
        let quiet = Some(Metrics { cpu: 0.15, pods: 8 });
        for period in 1..20 {
            assert_eq!(hpa.decide(f64::from(period) * 15.0, 8, quiet, &model), 8);
        }
        assert_eq!(hpa.decide(300.0, 8, None, &model), 8);
        assert_eq!(hpa.decide(300.0, 8, quiet, &model), 2);
    }
}
