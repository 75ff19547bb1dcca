//! Whether to resize a pod now, given what the kubelet has made of the last resize.

use std::time::Duration;

use super::{Bounds, Resource, Size, Sizer, Sizing};

/// What the kubelet has made of the last resize.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Progress {
    Settled,
    /// Under way, or waiting for room on the node.
    Pending,
    /// The node can never give it. These sizes are still in force.
    Infeasible([Size; 2]),
}

/// Arrays are in the order of [`Resource::ALL`].
#[derive(Debug, Clone, PartialEq)]
pub struct Resizable {
    pub resource_version: String,
    pub container: String,
    /// The recorded size, or else the current one.
    pub original: [Size; 2],
    pub recorded: [bool; 2],
    pub current: [Size; 2],
    pub bounds: [Option<Bounds>; 2],
    pub progress: Progress,
    /// The container last ended for lack of memory.
    pub oom_killed: bool,
}

/// After the kubelet has called a resize infeasible.
const LONG_REST: Duration = Duration::from_hours(1);

/// What is remembered of one pod between rounds.
#[derive(Default)]
pub struct ResizeHistory {
    sizers: [Sizer; 2],
    pub rests_until: Duration,
}

impl ResizeHistory {
    /// The sizes to write, and whether they undo a resize.
    pub fn decide(
        &mut self,
        pod: &Resizable,
        used: [Option<f64>; 2],
        patience: Duration,
        now: Duration,
    ) -> Option<([Size; 2], bool)> {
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
                return Some(([cpu, original], true));
            }
            if pod.bounds[1].is_some() && sizes[1].request < memory.request {
                sizes[1] = memory;
            }
        }
        if let Progress::Infeasible(in_force) = pod.progress
            && pod.recorded.contains(&true)
            && in_force != pod.current
        {
            self.rests_until = now + LONG_REST;
            return Some((in_force, true));
        }
        let opted_out = pod.bounds == [None, None];
        let is_due = opted_out || (pod.progress == Progress::Settled && now >= self.rests_until);
        let only_the_record_is_left = opted_out && sizes == pod.original;
        (is_due && (sizes != pod.current || only_the_record_is_left)).then_some((sizes, opted_out))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUSY: [Option<f64>; 2] = [Some(1399.9), None];

    fn cpu(request: u64) -> [Size; 2] {
        [request, 0].map(|request| Size { request, limit: None })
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
        let decide = |pod| ResizeHistory::default().decide(&pod, BUSY, LONG_REST, Duration::ZERO);
        assert_eq!(decide(grown(Progress::Settled)), Some((cpu(2000), false)));
        assert_eq!(decide(grown(Progress::Pending)), None);
        let opted_out = Resizable { bounds: [None, None], ..grown(Progress::Pending) };
        assert_eq!(decide(opted_out), Some((cpu(500), true)));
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
        assert_eq!(decide(1024, false, little), Some((sized(143), false)));
        assert_eq!(decide(143, true, None), Some((sized(1024), true)));
        assert_eq!(decide(1024, true, little), None);
    }

    #[test]
    fn takes_back_an_infeasible_resize_and_rests() {
        let mut memory = ResizeHistory::default();
        let mut decide = |progress, now| memory.decide(&grown(progress), BUSY, LONG_REST, now);
        assert_eq!(decide(Progress::Infeasible(cpu(700)), Duration::ZERO), Some((cpu(700), true)));
        assert_eq!(decide(Progress::Settled, LONG_REST / 2), None);
        assert!(decide(Progress::Settled, LONG_REST).is_some());
    }
}
