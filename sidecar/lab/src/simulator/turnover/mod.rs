//! Pods with recorded use that end at random and are made again, on equal nodes that stay.
//!
//! Each series of the trace is a workload, whose pods use what it recorded. Nothing is evicted or resized, and use does
//! not depend on where a pod runs. Pods have no rule but their requests, so they need none of a cluster's objects.

mod extender;
mod layout;
mod measures;

use std::collections::VecDeque;
use std::time::Duration;

use itertools::Itertools;
use spotwright_control::placement::{HORIZON, Load, PodLoad};

use self::extender::Extender;
pub use self::extender::Strategy;
use self::layout::Layout;
pub use self::layout::PODS_PER_NODE;
pub use self::measures::Measures;
use super::cluster::Cluster;
use super::models::scheduler::{Candidate, Scheduler};
use super::models::usage::Trace;
use super::replays::placement::Settings;

/// How often metrics are read, and the span that a reading averages.
pub(super) const READING: Duration = Duration::from_mins(1);
const MOST_PODS: u32 = 110;
/// Foresight judges by each pod's use over this many minutes to come.
const LOOKAHEAD_MINUTES: usize = 20;

pub(super) struct Turnover<'a> {
    trace: &'a Trace,
    layout: Layout,
    extender: Extender,
    /// Each pod's node.
    bindings: Vec<Option<usize>>,
    /// By node, what its pods request and how many they are.
    requested: Vec<Load>,
    pods: Vec<u32>,
    /// For each workload, its pods on each node.
    replicas: Vec<Vec<u16>>,
    /// What foresight knows: by workload, the sum of a pod's use in the steps to come.
    coming: Vec<Load>,
    /// The forecasts and the readings of the last minutes.
    past: VecDeque<(Vec<Load>, Vec<Load>)>,
    unscored_minutes: usize,
    pub scored: Vec<Measures>,
}

impl<'a> Turnover<'a> {
    /// Every strategy takes over the same nodes: filled by kube-scheduler, largest pod first.
    /// A pod that finds no room then stays pending under any of them.
    pub fn new(
        trace: &'a Trace,
        settings: &Settings,
        strategy: Strategy,
        cluster: &mut Cluster,
    ) -> Self {
        let (layout, nodes) = (Layout::new(trace, settings, cluster.scenario.seed), settings.nodes);
        let Layout { capacity, requests, pods, .. } = &layout;
        let size = |pod: &usize| {
            let share = requests[pods[*pod]].share_of(*capacity);
            share.cpu.max(share.memory)
        };
        let mut order: Vec<_> = (0..pods.len()).collect();
        order.sort_by(|a, b| size(b).total_cmp(&size(a)));
        let mut this = Self {
            trace,
            extender: Extender::new(strategy, nodes, *capacity, requests.len()),
            bindings: vec![None; pods.len()],
            requested: vec![Load::ZERO; nodes],
            pods: vec![0; nodes],
            replicas: vec![vec![0; nodes]; requests.len()],
            coming: Vec::new(),
            past: VecDeque::new(),
            unscored_minutes: settings.unscored_minutes(trace),
            scored: Vec::new(),
            layout,
        };
        for pod in order {
            let candidates = this.candidates(&mut cluster.scheduler, this.layout.pods[pod]);
            cluster.scheduler.choose(&candidates).inspect(|node| this.bind(pod, *node));
        }
        this
    }

    /// For a tick of one reading.
    pub fn advance(&mut self, cluster: &mut Cluster) {
        let (now, scheduler) = (cluster.elapsed(), &mut cluster.scheduler);
        let minute = (now.as_secs() / READING.as_secs()) as usize;
        let has_foresight = self.extender.strategy == Strategy::Foresight;
        let mut foreseen = has_foresight.then(|| self.foresee(minute));
        for pod in self.layout.ending() {
            let (workload, id) = (self.layout.pods[pod], pod as u64);
            let Some(old) = self.bindings[pod] else { continue };
            let (request, used) =
                (self.layout.requests[workload], self.extender.expected(workload));
            self.requested[old] = self.requested[old] - request;
            self.pods[old] -= 1;
            self.replicas[workload][old] -= 1;
            if let Some(forecast) = self.extender.nodes.get_mut(old) {
                forecast.remove(id, used, now);
            }
            let new = if let Some(loads) = &mut foreseen {
                loads[old].cpu -= self.coming[workload].cpu;
                let idlest = loads.iter().position_min_by(|a, b| a.cpu.total_cmp(&b.cpu));
                idlest.inspect(|node| loads[*node].cpu += self.coming[workload].cpu)
            } else {
                let (load, mut candidates) =
                    (PodLoad::new(used, request), self.candidates(scheduler, workload));
                self.extender.consult(&load, &mut candidates, &self.requested, now);
                scheduler.choose(&candidates)
            };
            self.bind(pod, new.unwrap_or(old));
            if let Some(forecast) = self.extender.nodes.get_mut(new.unwrap_or(old)) {
                forecast.place(id, used, now);
                forecast.start(id, now);
            }
        }
        let uses = self.trace.at(minute);
        let loads = self.loads(&uses);
        self.extender.observe(&loads, &uses, now + READING);

        let lead = (HORIZON.as_secs() / READING.as_secs()) as usize;
        let earlier = if self.past.len() == lead { self.past.pop_front() } else { None };
        if minute >= self.unscored_minutes {
            self.scored.push(Measures::of(&loads, earlier.as_ref(), self.layout.capacity));
        }
        self.past.extend(self.extender.forecasts().map(|forecasts| (forecasts, loads)));
    }

    fn candidates(&self, scheduler: &mut Scheduler, workload: usize) -> Vec<Candidate> {
        let (request, replicas) = (self.layout.requests[workload], &self.replicas[workload]);
        scheduler.search(self.pods.len(), |node| {
            let requested = (self.requested[node] + request).share_of(self.layout.capacity);
            let (siblings, has_room) = (replicas[node].into(), self.pods[node] < MOST_PODS);
            has_room.then(|| Candidate { node, requested, siblings, ..Candidate::default() })
        })
    }

    fn bind(&mut self, pod: usize, node: usize) {
        let workload = self.layout.pods[pod];
        self.bindings[pod] = Some(node);
        self.requested[node] += self.layout.requests[workload];
        self.pods[node] += 1;
        self.replicas[workload][node] += 1;
    }

    /// Each node's load, given the use of one pod of each workload.
    fn loads(&self, uses: &[Load]) -> Vec<Load> {
        let mut loads = vec![Load::ZERO; self.pods.len()];
        for (node, workload) in self.bindings.iter().zip(&self.layout.pods) {
            node.inspect(|node| loads[*node] += uses[*workload]);
        }
        loads
    }

    /// Each node's load in the steps to come, if its pods stay.
    fn foresee(&mut self, minute: usize) -> Vec<Load> {
        let (trace, step) = (self.trace, self.trace.step_minutes);
        if minute.is_multiple_of(step) {
            self.coming = trace.at(minute);
            let end = trace.minutes().min(minute + LOOKAHEAD_MINUTES);
            for later in (minute + step..end).step_by(step) {
                self.coming.iter_mut().zip(trace.at(later)).for_each(|(sum, used)| *sum += used);
            }
        }
        self.loads(&self.coming)
    }
}
