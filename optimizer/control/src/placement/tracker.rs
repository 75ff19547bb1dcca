//! The load of each node and the use of each workload, from snapshots of the cluster and readings of metrics.

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use itertools::{EitherOrBoth, Itertools};
use spotwright_core::cluster::{ClusterSnapshot, LivePod, Node, Owner};
use spotwright_core::label;

use super::osd::OsdWatch;
use super::{
    DISK_BYTES_PER_SECOND, Ewma, Load, NodeForecast, Osd, OsdTrouble, Outlook, PodLoad, Verdict,
    judge,
};
use crate::Demand;

/// What kube-scheduler's own scoring assumes of a pod that requests nothing.
const UNREQUESTED: Load = Load { cpu: 0.1, memory: 200.0 * 1024.0 * 1024.0, storage: 0.0 };
/// How long a workload's use is known after its last pod.
const USE_KEPT_FOR: Duration = Duration::from_hours(1);
/// A binding shows in the watch well within this, unless it has failed.
const ASSUMED_FOR: Duration = Duration::from_secs(10);
const MOST_ASSUMED: usize = 1024;

pub struct NodeReading {
    /// Names or addresses, the surest first.
    pub names: Vec<String>,
    pub shares: Load,
}

struct NodeLoad {
    node: Arc<Node>,
    forecast: NodeForecast,
    requested: Load,
    osd: Option<OsdTrouble>,
}

impl NodeLoad {
    /// The whole machine, which is what node-exporter measures.
    fn capacity(&self) -> Load {
        Load { storage: DISK_BYTES_PER_SECOND, ..Load::of(&self.node.capacity) }
    }
}

struct BoundPod {
    pod: Arc<LivePod>,
    /// What it was expected to use when it was bound.
    expected: Load,
    used: Ewma,
    /// From when a reading covers only time that it ran. `None` until it runs.
    measurable: Option<Duration>,
}

/// A pod that the scheduler is about to bind. It asks about the next pod before the watch shows that.
struct AssumedPod {
    pod: u64,
    node: String,
    at: Duration,
}

/// Times are durations since any one moment.
#[derive(Default)]
pub struct LoadTracker {
    /// The span that a reading averages.
    window: Duration,
    nodes: HashMap<String, NodeLoad>,
    /// By `namespace/name`.
    pods: BTreeMap<Arc<str>, BoundPod>,
    /// The mean use of each workload's pods, and when one was last measured.
    workloads: HashMap<String, (Load, Duration)>,
    osds: HashMap<String, OsdWatch>,
    assumed: VecDeque<AssumedPod>,
    is_synced: bool,
}

fn hash(pod: &LivePod) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((&pod.uid, &pod.name))
}

/// A bare pod is a workload of its own here, since its use says nothing about another's.
fn workload(pod: &LivePod) -> Cow<'_, str> {
    if pod.owner == Owner::Nobody { pod.id().into() } else { Cow::from(&*pod.workload) }
}

impl LoadTracker {
    pub fn new(window: Duration) -> Self {
        Self { window, ..Self::default() }
    }

    /// False until it has seen all nodes and pods.
    pub fn is_synced(&self) -> bool {
        self.is_synced
    }

    /// Takes in the nodes and the bound pods that have come, changed or gone since the last snapshot.
    pub fn sync(&mut self, cluster: &ClusterSnapshot, demand: Option<&Demand>, now: Duration) {
        if !cluster.nodes.listed || !cluster.pods.listed {
            return;
        }
        self.nodes.retain(|name, _| cluster.nodes.get(name).is_some());
        // A node has no size until its kubelet has reported.
        for node in cluster.nodes.iter().filter(|n| n.capacity.cpu.0 > 0 && n.capacity.memory.0 > 0)
        {
            if let Some(known) = self.nodes.get_mut(&node.name) {
                known.node = node.clone();
            } else {
                let forecast = NodeForecast::new(self.window);
                let new =
                    NodeLoad { node: node.clone(), forecast, requested: Load::ZERO, osd: None };
                self.nodes.insert(node.name.clone(), new);
            }
        }
        let bound = cluster.pods.rows.iter().filter(|(_, pod)| pod.node.is_some());
        let pairs = self.pods.iter().merge_join_by(bound, |old, new| old.0.cmp(new.0));
        let changes = pairs.filter_map(|pair| match pair {
            EitherOrBoth::Both((_, old), (_, new)) if Arc::ptr_eq(&old.pod, new) => None,
            EitherOrBoth::Both(_, (key, new)) | EitherOrBoth::Right((key, new)) => {
                Some((key.clone(), Some(new)))
            }
            EitherOrBoth::Left((key, _)) => Some((key.clone(), None)),
        });
        for (key, pod) in changes.collect_vec() {
            match pod {
                Some(pod) => self.put_pod(key, pod, demand, now),
                None => self.remove_pod(&key, now),
            }
        }
        self.is_synced = true;
    }

    /// A verdict on each of `nodes`, and the best of them. `None` if none has fresh metrics.
    ///
    /// If the scheduler `will_follow` the verdicts, the pod is assumed to run on the best until its binding shows.
    pub fn rank<'a>(
        &mut self,
        pod: &LivePod,
        nodes: &'a [String],
        demand: Option<&Demand>,
        overload: f64,
        will_follow: bool,
        now: Duration,
    ) -> Option<(Vec<Verdict>, &'a str)> {
        self.forget_assumed(hash(pod), now);
        let load = self.expect(pod, demand);
        let outlooks: Vec<_> = nodes.iter().map(|name| self.outlook(name, now)).collect();
        outlooks.iter().flatten().next()?;
        let verdicts = judge(&load, &outlooks, overload);
        let passing = nodes.iter().zip(&verdicts).filter(|(_, verdict)| verdict.skip.is_none());
        let (best, _) = passing.min_by_key(|(_, verdict)| Reverse(verdict.score))?;
        if will_follow {
            self.assume(hash(pod), best, load.expected, now);
        }
        Some((verdicts, best))
    }

    fn outlook(&self, node: &str, now: Duration) -> Option<Outlook> {
        let load = self.nodes.get(node)?;
        let requested = load.requested.share_of(Load::of(&load.node.allocatable));
        Some(Outlook { osd: load.osd, ..load.forecast.outlook(load.capacity(), requested, now)? })
    }

    /// The higher of its workload's observed use and the demand model's prediction, or else its requests.
    fn expect(&self, pod: &LivePod, demand: Option<&Demand>) -> PodLoad {
        let observed = self.workloads.get(&*workload(pod)).map(|(load, _)| *load);
        let modelled = demand.and_then(|demand| demand.workloads.get(&pod.workload));
        let cpu = modelled.and_then(|m| m.cpu).map(|cpu| cpu.vcpus());
        let memory = modelled.and_then(|m| m.memory).map(|memory| memory.0 as f64);
        let requests = Load::of(&pod.shape.requests);
        let known =
            observed.unwrap_or(requests.zip(UNREQUESTED, |a, b| if a > 0.0 { a } else { b }));
        let predicted =
            Load { cpu: cpu.unwrap_or(known.cpu), memory: memory.unwrap_or(known.memory), ..known };
        let load = PodLoad::new(predicted.max(observed.unwrap_or_default()), requests);
        let guess = load.io_heavy || (observed.is_none() && !pod.volumes.is_empty());
        PodLoad { io_heavy: pod.options.io_heavy.unwrap_or(guess), ..load }
    }

    fn assume(&mut self, pod: u64, node: &str, load: Load, now: Duration) {
        if let Some(host) = self.nodes.get_mut(node).filter(|_| self.assumed.len() < MOST_ASSUMED) {
            host.forecast.place(pod, load, now);
            self.assumed.push_back(AssumedPod { pod, node: node.into(), at: now });
        }
    }

    /// Stops assuming `pod`, and any pod whose binding is overdue.
    fn forget_assumed(&mut self, pod: u64, now: Duration) {
        self.assumed.retain(|assumed| {
            let stands = assumed.pod != pod && now.saturating_sub(assumed.at) < ASSUMED_FOR;
            if !stands && let Some(host) = self.nodes.get_mut(&assumed.node) {
                host.forecast.remove(assumed.pod, Load::ZERO, now);
            }
            stands
        });
    }

    fn put_pod(
        &mut self,
        key: Arc<str>,
        pod: &Arc<LivePod>,
        demand: Option<&Demand>,
        now: Duration,
    ) {
        if self.pods.get(&key).is_some_and(|known| known.pod.uid != pod.uid) {
            self.remove_pod(&key, now);
        }
        self.forget_assumed(hash(pod), now);
        let expected = self.expect(pod, demand).expected;
        let mut host = pod.node.as_ref().and_then(|node| self.nodes.get_mut(node));
        let known = self.pods.entry(key).or_insert_with(|| {
            // What ran before we started is in the metrics already.
            let shown = pod.status.running && !self.is_synced;
            if let Some(host) = host.as_mut().filter(|_| !shown) {
                host.forecast.place(hash(pod), expected, now);
                host.requested += Load::of(&pod.shape.requests);
            }
            let measurable = shown.then_some(now);
            BoundPod { pod: pod.clone(), expected, used: Ewma::default(), measurable }
        });
        if pod.status.running && known.measurable.is_none() {
            known.measurable = Some(now + self.window);
            if let Some(host) = host {
                host.forecast.start(hash(pod), now);
            }
        }
        known.pod = pod.clone();
    }

    fn remove_pod(&mut self, key: &str, now: Duration) {
        if let Some(BoundPod { pod, expected, used, measurable }) = self.pods.remove(key)
            && let Some(host) = pod.node.as_ref().and_then(|node| self.nodes.get_mut(node))
        {
            // Of a pod that was never measured, take back only the guess that metrics have yet to replace.
            let guessed = measurable.is_some_and(|from| now < from);
            let load = used.value().unwrap_or(if guessed { expected } else { Load::ZERO });
            host.forecast.remove(hash(&pod), load, now);
            host.requested = host.requested - Load::of(&pod.shape.requests);
        }
    }

    /// `readings` are by `namespace/name`.
    pub fn observe_pods(&mut self, readings: &HashMap<String, Load>, now: Duration) {
        self.nodes.values_mut().for_each(|host| host.requested = Load::ZERO);
        let mut sums = HashMap::<_, (Load, f64)>::new();
        for (key, BoundPod { pod, used, measurable, .. }) in &mut self.pods {
            if let Some(host) = pod.node.as_ref().and_then(|node| self.nodes.get_mut(node)) {
                host.requested += Load::of(&pod.shape.requests);
            }
            if let Some(load) =
                readings.get(&**key).filter(|_| measurable.is_some_and(|at| at <= now))
            {
                used.observe(*load);
                let (sum, count) = sums.entry(workload(pod)).or_default();
                (*sum, *count) = (*sum + used.value().unwrap_or_default(), *count + 1.0);
            }
        }
        self.workloads.retain(|_, (_, at)| now.saturating_sub(*at) < USE_KEPT_FOR);
        let means =
            sums.into_iter().map(|(id, (sum, n))| (id.into_owned(), (sum * n.recip(), now)));
        self.workloads.extend(means);
    }

    /// Returns how many nodes had a reading, and how many there are.
    pub fn observe_nodes(&mut self, readings: &[NodeReading], now: Duration) -> (usize, usize) {
        let names = self.names();
        let mut shares = HashMap::<&str, Load>::new();
        for reading in readings {
            if let Some(name) = reading.names.iter().find_map(|name| names.get(name)?.as_deref()) {
                let most = shares.entry(name).or_default();
                *most = most.max(reading.shares);
            }
        }
        for (name, share) in &shares {
            if let Some(host) = self.nodes.get_mut(*name) {
                let used = share.zip(host.capacity(), |share, all| share * all);
                host.forecast.observe(used, now);
            }
        }
        (shares.len(), self.nodes.len())
    }

    pub fn observe_osds(&mut self, osds: &[Osd], slow: Duration) {
        let (names, mut earlier) = (self.names(), std::mem::take(&mut self.osds));
        self.nodes.values_mut().for_each(|host| host.osd = None);
        for Osd { id, host, reading } in osds {
            let mut watch = earlier.remove(id).unwrap_or_default();
            let trouble = watch.observe(*reading, slow);
            self.osds.insert(id.clone(), watch);
            if let Some(host) = names.get(host).and_then(|name| self.nodes.get_mut(name.as_ref()?))
            {
                host.osd = host.osd.max(trouble);
            }
        }
    }

    /// The node that each name or address stands for. One that two nodes share stands for neither.
    fn names(&self) -> HashMap<String, Option<String>> {
        let mut names = HashMap::new();
        for (name, NodeLoad { node, .. }) in &self.nodes {
            let aliases = node.addresses.iter().chain(node.labels.get(label::HOSTNAME));
            for alias in aliases.map(String::as_str).chain(name.split('.').next()) {
                let owner =
                    names.entry(alias.to_ascii_lowercase()).or_insert_with(|| Some(name.clone()));
                owner.take_if(|owner| *owner != *name);
            }
        }
        names.extend(self.nodes.keys().map(|name| (name.clone(), Some(name.clone()))));
        names
    }
}
