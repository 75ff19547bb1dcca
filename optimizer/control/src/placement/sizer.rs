//! The size that a running container should have in one resource.
//!
//! A request grows as soon as use passes 90% of it, and shrinks once use has stayed under 50% for a
//! while. Either way use ends at 70%. So noise of up to 12% either way never turns a resize back.

use std::time::Duration;

use spotwright_core::cluster::{Bounds, Resource, Size};

const GROW_AT: f64 = 0.9;
const TARGET: f64 = 0.7;
const SHRINK_AT: f64 = 0.5;

#[derive(Debug, Clone, Copy)]
pub(super) struct Sizing {
    pub resource: Resource,
    /// What the user gave it.
    pub original: Size,
    pub current: Size,
    /// `None` asks for the original back.
    pub bounds: Option<Bounds>,
    /// `None` if no fresh metric shows it.
    pub used: Option<f64>,
}

/// Remembers how long one container has used little of one resource.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sizer {
    /// Since when, and its peak in that time.
    quiet: Option<(Duration, f64)>,
}

impl Sizer {
    /// The new size, if it should change. Call it for every reading, and for every missing one.
    pub fn decide(&mut self, sizing: &Sizing, patience: Duration, now: Duration) -> Option<Size> {
        let used = sizing.used.filter(|used| used.is_finite() && *used >= 0.0);
        let request = sizing.current.request as f64;
        self.quiet = used
            .filter(|used| *used < SHRINK_AT * request)
            .map(|used| self.quiet.map_or((now, used), |(since, peak)| (since, peak.max(used))));
        let (size, peak) = match (sizing.bounds, used) {
            (None, _) => (sizing.original, used),
            (Some(bounds), Some(used)) if used > GROW_AT * request => {
                let size = sizing.for_use(used, bounds);
                (size.filter(|size| size.request > sizing.current.request)?, Some(used))
            }
            (Some(bounds), _) => {
                let (_, peak) = self.quiet.filter(|(at, _)| now.saturating_sub(*at) >= patience)?;
                let smaller = sizing.for_use(peak, bounds).filter(|size| {
                    size.request < sizing.current.request && !sizing.starves(*size, Some(peak))
                });
                // Otherwise one old peak would hold the size for ever.
                self.quiet = self.quiet.filter(|_| smaller.is_some());
                (smaller?, Some(peak))
            }
        };
        (size != sizing.current && !sizing.starves(size, peak)).then_some(size)
    }
}

impl Sizing {
    /// A pod's QoS class depends on which requests are set and which equal their limit. Neither changes.
    fn for_use(&self, used: f64, Bounds { least, most }: Bounds) -> Option<Size> {
        let grain = self.resource.grain();
        let rounded = |amount: f64| ((amount / grain as f64).ceil() as u64).saturating_mul(grain);
        let Size { request: asked, limit } = self.original;
        let request = rounded(used / TARGET).max(least).min(most);
        let size = match limit {
            None => Size { request, limit },
            Some(limit) if limit == asked => Size { request, limit: Some(request) },
            // A limit reserves nothing, so lowering it would only add risk.
            Some(limit) => {
                let scaled = rounded(request as f64 * limit as f64 / asked as f64);
                let limit = scaled.min(most).max(limit);
                Size { request: request.min(limit.saturating_sub(grain)), limit: Some(limit) }
            }
        };
        (asked > 0 && size.request >= least.max(1)).then_some(size)
    }

    /// Whether `size` would lower memory to less than is used, with a margin, or without knowing the use.
    fn starves(&self, size: Size, used: Option<f64>) -> bool {
        let tight = |new: u64, old: u64| new < old && used.is_none_or(|u| u > GROW_AT * new as f64);
        let limits = size.limit.zip(self.current.limit);
        self.resource == Resource::Memory
            && (tight(size.request, self.current.request)
                || limits.is_some_and(|(new, old)| tight(new, old)))
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const PATIENCE: Duration = Duration::from_mins(3);
    const MIB: u64 = 1 << 20;

    fn sizing(resource: Resource, request: u64, limit: Option<u64>, bounds: [u64; 2]) -> Sizing {
        let (size, [least, most]) = (Size { request, limit }, bounds);
        let bounds = Some(Bounds { least, most });
        Sizing { resource, original: size, current: size, bounds, used: None }
    }

    /// Applies each decision, one reading a minute. Returns each change's old size, new size and use.
    fn follow(
        mut sizing: Sizing,
        uses: impl IntoIterator<Item = Option<f64>>,
    ) -> Vec<(Size, Size, Option<f64>)> {
        let mut sizer = Sizer::default();
        let changes = uses.into_iter().zip(0..).filter_map(|(used, minute)| {
            sizing.used = used;
            let size = sizer.decide(&sizing, PATIENCE, Duration::from_mins(minute))?;
            Some((std::mem::replace(&mut sizing.current, size), size, used))
        });
        changes.collect()
    }

    fn sizes(sizing: Sizing, uses: &[f64]) -> Vec<(u64, Option<u64>)> {
        let changes = follow(sizing, uses.iter().map(|used| Some(*used)));
        changes.iter().map(|(_, size, _)| (size.request, size.limit)).collect()
    }

    fn random_sizing(rng: &mut Rng) -> Sizing {
        let resource = Resource::ALL[rng.usize(..2)];
        let [request, more, least, span] = [(); 4].map(|()| rng.u64(1..2000) * resource.grain());
        let limit = [None, Some(request), Some(request + more)][rng.usize(..3)];
        sizing(resource, request, limit, [least / 4 + 1, least + span])
    }

    #[test]
    fn grows_at_once_and_shrinks_to_the_peak_of_a_quiet_spell() {
        let pod = sizing(Resource::Cpu, 500, Some(1000), [100, 3000]);
        assert_eq!(sizes(pod, &[440.0, 699.9]), [(1000, Some(2000))]);
        assert_eq!(sizes(pod, &[50.0, 139.9, 50.0, 50.0]), [(200, Some(1000))]);
        assert_eq!(sizes(pod, &[50.0, 50.0, 260.0, 50.0, 50.0, 50.0]), []);
        let after_a_peak = [[139.9].as_slice(), &[69.9; 9]].concat();
        assert_eq!(sizes(pod, &after_a_peak), [(200, Some(1000)), (100, Some(1000))]);
        assert_eq!(sizes(pod, &[9000.0]), [(2999, Some(3000))]);
    }

    #[test]
    fn a_gap_in_the_metrics_starts_the_wait_again() {
        let pod = sizing(Resource::Cpu, 500, None, [100, 3000]);
        let quiet = Some(10.0);
        assert_eq!(follow(pod, [quiet, quiet, Some(f64::NAN), quiet, None, quiet, quiet]), []);
    }

    #[test]
    fn leaves_a_container_that_requests_nothing() {
        assert_eq!(sizes(sizing(Resource::Cpu, 0, None, [100, 3000]), &[700.0]), []);
    }

    #[test]
    fn restores_memory_only_once_its_use_is_known_to_fit() {
        let grown = Size { request: 400 * MIB, limit: Some(400 * MIB) };
        let pod = sizing(Resource::Memory, 100 * MIB, Some(100 * MIB), [0, 0]);
        let pod = Sizing { current: grown, bounds: None, ..pod };
        let [high, low] = [200, 80].map(|mib| Some((mib * MIB) as f64));
        assert_eq!(follow(pod, [None, high, low, low]), [(grown, pod.original, low)]);
    }

    #[test]
    fn noise_around_any_level_never_turns_a_resize_back() {
        let (mut rng, mut resized) = (Rng::with_seed(1), 0);
        for _ in 0..3000 {
            let pod = random_sizing(&mut rng);
            // The two thresholds, and anywhere else.
            let share = [GROW_AT, SHRINK_AT, rng.f64() * 3.0][rng.usize(..3)];
            let level = share * pod.current.request as f64;
            let changes = follow(pod, (0..200).map(|_| Some(level * (0.88 + 0.24 * rng.f64()))));
            assert!(changes.len() <= 1, "{pod:?} around {level}: {changes:?}");
            resized += changes.len();
        }
        assert!(resized > 1000, "only {resized} cases resized at all");
    }

    #[test]
    fn any_use_keeps_the_bounds_the_qos_class_and_memory_above_use() {
        let (mut rng, mut resized) = (Rng::with_seed(2), 0);
        for _ in 0..2000 {
            let pod = random_sizing(&mut rng);
            let levels: Vec<_> = (0..20).map(|_| rng.f64().powi(3) * 6000.0).collect();
            let uses = levels.iter().flat_map(|l| [Some(l * pod.resource.grain() as f64); 5]);
            let Bounds { least, most } = pod.bounds.unwrap();
            for (old, new, used) in follow(pod, uses) {
                let case = format!("{pod:?}: {old:?} to {new:?} at {used:?}");
                assert!((least..=most).contains(&new.request), "{case}");
                assert!(new.limit <= pod.original.limit.map(|limit| limit.max(most)), "{case}");
                let class = |size: Size| size.limit.map(|limit| limit.cmp(&size.request));
                assert_eq!(class(new), class(pod.original), "{case}");
                if pod.resource == Resource::Memory && new.request < old.request {
                    assert!(new.request as f64 > used.unwrap(), "{case}");
                }
                resized += 1;
            }
        }
        assert!(resized > 2000, "only {resized} resizes");
    }
}
