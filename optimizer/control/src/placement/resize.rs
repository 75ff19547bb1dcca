//! Whether to resize a pod now, given what the kubelet has made of the last resize.

use std::cmp::min_by_key;
use std::time::Duration;

use itertools::Itertools;
use spotwright_core::cluster::{Progress, Resizable, Resource, Size};

use super::sizer::{Sizer, Sizing};

/// After the kubelet has called a resize infeasible.
const LONG_BACKOFF: Duration = Duration::from_hours(1);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Resize {
    /// In the order of [`Resource::ALL`].
    pub sizes: [Size; 2],
    /// It takes an earlier resize back.
    pub undo: bool,
}

impl Resize {
    /// Whether it takes a request further below the one that the pod's successor would have.
    pub fn undercuts(&self, pod: &Resizable) -> bool {
        self.without_undercutting(pod) != Some(*self)
    }

    /// What is left of it where no request may go further below the original: growth, and taking growth back.
    pub fn without_undercutting(self, pod: &Resizable) -> Option<Self> {
        let sizes = std::array::from_fn(|at| {
            let least = min_by_key(pod.current[at], pod.original[at], |size| size.request);
            if self.undo || self.sizes[at].request >= least.request {
                self.sizes[at]
            } else {
                least
            }
        });
        (sizes == self.sizes || sizes != pod.current).then_some(Self { sizes, ..self })
    }

    /// For the decision log.
    pub fn describe(&self, pod: &Resizable, used: [Option<f64>; 2]) -> String {
        if self.sizes == pod.current {
            return "it has its original size".into();
        }
        let change = |at: usize| {
            let (resource, grain) = (Resource::ALL[at], Resource::ALL[at].grain());
            let [old, new] = [pod.current, self.sizes].map(|s| resource.quantity(s[at].request));
            let used = used[at].map_or("an unknown amount".into(), |used| {
                resource.quantity(((used / grain as f64).ceil() as u64).saturating_mul(grain))
            });
            format!("{} from {old} to {new}, using {used}", resource.name())
        };
        (0..2).filter(|at| self.sizes[*at] != pod.current[*at]).map(change).join("; ")
    }
}

/// What is remembered of one pod between rounds.
#[derive(Default)]
pub struct ResizeHistory {
    sizers: [Sizer; 2],
    pub backoff_until: Duration,
}

impl ResizeHistory {
    /// `used` is in each resource's own unit. `patience` is how long use must stay low before a request shrinks.
    pub fn decide(
        &mut self,
        pod: &Resizable,
        used: [Option<f64>; 2],
        patience: Duration,
        now: Duration,
    ) -> Option<Resize> {
        let mut sizes: [Size; 2] = std::array::from_fn(|at| {
            let sizing = Sizing {
                resource: Resource::ALL[at],
                original: pod.original[at],
                current: pod.current[at],
                bounds: pod.bounds[at],
                used: used[at],
            };
            self.sizers[at].decide(&sizing, patience, now).unwrap_or(sizing.current)
        });
        // A container can be killed between two scrapes, so no reading would ever ask for more.
        if pod.oom_killed {
            let ([cpu, memory], [_, original]) = (pod.current, pod.original);
            if memory.limit.zip(original.limit).is_some_and(|(now, before)| now < before) {
                return Some(Resize { sizes: [cpu, original], undo: true });
            }
            if pod.bounds[1].is_some() && sizes[1].request < memory.request {
                sizes[1] = memory;
            }
        }
        if let Progress::Infeasible(in_force) = pod.progress
            && pod.recorded.contains(&true)
            && in_force != pod.current
        {
            self.backoff_until = now + LONG_BACKOFF;
            return Some(Resize { sizes: in_force, undo: true });
        }
        let opted_out = pod.bounds == [None, None];
        let is_due = opted_out || (pod.progress == Progress::Settled && now >= self.backoff_until);
        let only_the_record_is_left = opted_out && sizes == pod.original;
        (is_due && (sizes != pod.current || only_the_record_is_left))
            .then_some(Resize { sizes, undo: opted_out })
    }
}

#[cfg(test)]
mod tests {
    use spotwright_core::cluster::Bounds;

    use super::*;

    const BUSY: [Option<f64>; 2] = [Some(1399.9), None];

    fn cpu(request: u64) -> [Size; 2] {
        [request, 0].map(|request| Size { request, limit: None })
    }

    fn resize(sizes: [Size; 2], undo: bool) -> Option<Resize> {
        Some(Resize { sizes, undo })
    }

    /// Grown from 500m to 1000m.
    fn grown(progress: Progress) -> Resizable {
        Resizable {
            resource_version: String::new(),
            container: "web".into(),
            original: cpu(500),
            recorded: [true, false],
            oom_killed: false,
            current: cpu(1000),
            bounds: [Some(Bounds { least: 100, most: 4000 }), None],
            progress,
        }
    }

    #[test]
    fn waits_for_the_kubelet_unless_the_pod_opts_out() {
        let decide =
            |pod| ResizeHistory::default().decide(&pod, BUSY, LONG_BACKOFF, Duration::ZERO);
        assert_eq!(decide(grown(Progress::Settled)), resize(cpu(2000), false));
        assert_eq!(decide(grown(Progress::Pending)), None);
        let opted_out = Resizable { bounds: [None, None], ..grown(Progress::Pending) };
        assert_eq!(decide(opted_out), resize(cpu(500), true));
    }

    #[test]
    fn where_a_pod_may_not_undercut_its_successor_it_still_grows_and_gives_growth_back() {
        let left = |current, wanted| {
            let pod = Resizable { current: cpu(current), ..grown(Progress::Settled) };
            let left = Resize { sizes: cpu(wanted), undo: false }.without_undercutting(&pod);
            left.map(|resize| resize.sizes[0].request)
        };
        assert_eq!([left(500, 200), left(300, 200)], [None, None]);
        let allowed = [left(1000, 200), left(1000, 700), left(300, 400)];
        assert_eq!(allowed, [Some(500), Some(700), Some(400)]);
    }

    #[test]
    fn gives_memory_back_for_good_after_a_kill() {
        let sized = |mib: u64| [cpu(500)[0], Size { request: mib << 20, limit: Some(mib << 20) }];
        let decide = |mib, oom_killed, used| {
            let bounds = [None, Some(Bounds { least: 1 << 20, most: 1 << 31 })];
            let (original, current) = (sized(1024), sized(mib));
            let pod =
                Resizable { original, current, bounds, oom_killed, ..grown(Progress::Settled) };
            ResizeHistory::default().decide(&pod, [None, used], Duration::ZERO, Duration::ZERO)
        };
        let little = Some(f64::from(100 << 20));
        assert_eq!(decide(1024, false, little), resize(sized(143), false));
        assert_eq!(decide(143, true, None), resize(sized(1024), true));
        assert_eq!(decide(1024, true, little), None);
    }

    #[test]
    fn takes_back_an_infeasible_resize_and_rests() {
        let mut memory = ResizeHistory::default();
        let mut decide = |progress, now| memory.decide(&grown(progress), BUSY, LONG_BACKOFF, now);
        assert_eq!(decide(Progress::Infeasible(cpu(700)), Duration::ZERO), resize(cpu(700), true));
        assert_eq!(decide(Progress::Settled, LONG_BACKOFF / 2), None);
        assert!(decide(Progress::Settled, LONG_BACKOFF).is_some());
    }
}
