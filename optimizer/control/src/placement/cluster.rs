//! Nodes, pods and their forecasts. Plain state: time is an argument.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::{
    Ewma, Load, Node, NodeForecast, NodeReading, Osd, OsdTrouble, OsdWatch, Outlook, Pod, PodLoad,
};
use crate::Demand;

/// What kube-scheduler's own scoring assumes of a pod that requests nothing.
const UNREQUESTED: Load = Load { cpu: 0.1, memory: 200.0 * 1024.0 * 1024.0, storage: 0.0 };
/// How long a workload's use is known after its last pod.
const MEMORY: Duration = Duration::from_hours(1);
/// A binding shows in the watch well within this, unless it has failed.
pub const PRESUMPTION: Duration = Duration::from_secs(10);
const MOST_PRESUMED: usize = 1024;

struct Host {
    node: Node,
    forecast: NodeForecast,
    requested: Load,
    osd: Option<OsdTrouble>,
}

struct Resident {
    pod: Arc<Pod>,
    /// What it was expected to use when it was bound.
    expected: Load,
    used: Ewma,
    /// From when a reading covers only time that it ran. `None` until it runs.
    measurable: Option<Duration>,
}

/// A pod that the scheduler is about to bind. It asks about the next pod before the watch shows that.
struct Presumed {
    pod: u64,
    node: String,
    at: Duration,
}

#[derive(Default)]
pub struct Cluster {
    window: Duration,
    hosts: HashMap<String, Host>,
    /// By `namespace/name`.
    residents: HashMap<String, Resident>,
    /// The mean use of each workload's pods, and when one was last measured.
    workloads: HashMap<String, (Load, Duration)>,
    osds: HashMap<String, OsdWatch>,
    presumed: VecDeque<Presumed>,
    nodes_listed: bool,
    pods_listed: bool,
}

impl Cluster {
    pub fn new(window: Duration) -> Self {
        Self { window, ..Self::default() }
    }

    pub fn is_listed(&self) -> bool {
        self.nodes_listed && self.pods_listed
    }

    pub fn pods(&self, select: impl Fn(&Pod) -> bool) -> Vec<Arc<Pod>> {
        let pods = self.residents.values().map(|resident| &resident.pod);
        pods.filter(|pod| select(pod)).cloned().collect()
    }

    pub fn outlook(&self, node: &str, now: Duration) -> Option<Outlook> {
        let Host { node, forecast, requested, osd } = self.hosts.get(node)?;
        let outlook = forecast.outlook(node.capacity, requested.share_of(node.allocatable), now)?;
        Some(Outlook { osd: *osd, ..outlook })
    }

    /// The higher of its workload's observed use and the demand model's prediction, or else its requests.
    pub fn expect(&self, pod: &Pod, demand: Option<&Demand>) -> PodLoad {
        let observed = self.workloads.get(&pod.workload).map(|(load, _)| *load);
        let modelled = demand.and_then(|demand| demand.workloads.get(pod.workload.as_str()));
        let cpu = modelled.and_then(|m| m.cpu).map(|cpu| cpu.vcpus());
        let memory = modelled.and_then(|m| m.memory).map(|memory| memory.0 as f64);
        let asked = pod.requests.zip(UNREQUESTED, |a, b| if a > 0.0 { a } else { b });
        let known = observed.unwrap_or(asked);
        let predicted =
            Load { cpu: cpu.unwrap_or(known.cpu), memory: memory.unwrap_or(known.memory), ..known };
        let expected = predicted.max(observed.unwrap_or_default());
        let load = PodLoad::new(expected, pod.requests);
        let guess = load.io_heavy || (observed.is_none() && pod.has_volume_claim);
        PodLoad { io_heavy: pod.io_heavy.unwrap_or(guess), ..load }
    }

    pub fn presume(&mut self, pod: u64, node: &str, load: Load, now: Duration) {
        self.withdraw(pod, now);
        if let Some(host) = self.hosts.get_mut(node).filter(|_| self.presumed.len() < MOST_PRESUMED)
        {
            host.forecast.place(pod, load, now);
            self.presumed.push_back(Presumed { pod, node: node.into(), at: now });
        }
    }

    /// Ends the presumption about `pod`, and any that is overdue.
    pub fn withdraw(&mut self, pod: u64, now: Duration) {
        self.presumed.retain(|presumed| {
            let stands = presumed.pod != pod && now.saturating_sub(presumed.at) < PRESUMPTION;
            if !stands && let Some(host) = self.hosts.get_mut(&presumed.node) {
                host.forecast.remove(presumed.pod, Load::ZERO, now);
            }
            stands
        });
    }

    /// All the nodes that there are, by name.
    pub fn list_nodes(&mut self, nodes: BTreeMap<Arc<str>, Node>) {
        self.hosts.retain(|name, _| nodes.contains_key(name.as_str()));
        nodes.into_values().for_each(|node| self.put_node(node));
        self.nodes_listed = true;
    }

    pub fn put_node(&mut self, node: Node) {
        match self.hosts.get_mut(&node.name) {
            Some(host) => host.node = node,
            None => {
                let (name, forecast) = (node.name.clone(), NodeForecast::new(self.window));
                self.hosts.insert(name, Host { node, forecast, requested: Load::ZERO, osd: None });
            }
        }
    }

    pub fn remove_node(&mut self, name: &str) {
        self.hosts.remove(name);
    }

    /// All the bound pods that there are, by `namespace/name`.
    pub fn list_pods(
        &mut self,
        pods: BTreeMap<Arc<str>, Pod>,
        demand: Option<&Demand>,
        now: Duration,
    ) {
        let gone: Vec<_> =
            self.residents.keys().filter(|key| !pods.contains_key(key.as_str())).cloned().collect();
        gone.iter().for_each(|key| self.remove_pod(key, now));
        pods.into_values().for_each(|pod| self.put_pod(pod, demand, now));
        self.pods_listed = true;
    }

    pub fn put_pod(&mut self, pod: Pod, demand: Option<&Demand>, now: Duration) {
        let (key, id, pod) = (pod.key(), pod.id(), Arc::new(pod));
        if self.residents.get(&key).is_some_and(|resident| resident.pod.uid != pod.uid) {
            self.remove_pod(&key, now);
        }
        self.withdraw(id, now);
        let expected = self.expect(&pod, demand).expected;
        let mut host = pod.node.as_ref().and_then(|node| self.hosts.get_mut(node));
        let resident = self.residents.entry(key).or_insert_with(|| {
            // What ran before we started is in the metrics already.
            let shown = pod.running && !self.pods_listed;
            if let Some(host) = host.as_mut().filter(|_| !shown) {
                host.forecast.place(id, expected, now);
                host.requested += pod.requests;
            }
            let measurable = shown.then_some(now);
            Resident { pod: pod.clone(), expected, used: Ewma::default(), measurable }
        });
        if pod.running && resident.measurable.is_none() {
            resident.measurable = Some(now + self.window);
            if let Some(host) = host {
                host.forecast.start(id, now);
            }
        }
        resident.pod = pod;
    }

    pub fn remove_pod(&mut self, key: &str, now: Duration) {
        if let Some(Resident { pod, expected, used, measurable }) = self.residents.remove(key)
            && let Some(host) = pod.node.as_ref().and_then(|node| self.hosts.get_mut(node))
        {
            // Of a pod that was never measured, take back only the guess that metrics have yet to replace.
            let guessed = measurable.is_some_and(|from| now < from);
            let load = used.value().unwrap_or(if guessed { expected } else { Load::ZERO });
            host.forecast.remove(pod.id(), load, now);
            host.requested = host.requested - pod.requests;
        }
    }

    pub fn observe_pods(&mut self, readings: &HashMap<String, Load>, now: Duration) {
        self.hosts.values_mut().for_each(|host| host.requested = Load::ZERO);
        let mut sums = HashMap::<&str, (Load, f64)>::new();
        for (key, Resident { pod, used, measurable, .. }) in &mut self.residents {
            if let Some(host) = pod.node.as_ref().and_then(|node| self.hosts.get_mut(node)) {
                host.requested += pod.requests;
            }
            if let Some(load) = readings.get(key).filter(|_| measurable.is_some_and(|at| at <= now))
            {
                used.observe(*load);
                let (sum, count) = sums.entry(&pod.workload).or_default();
                (*sum, *count) = (*sum + used.value().unwrap_or_default(), *count + 1.0);
            }
        }
        self.workloads.retain(|_, (_, at)| now.saturating_sub(*at) < MEMORY);
        let means = sums.into_iter().map(|(id, (sum, n))| (id.to_owned(), (sum * n.recip(), now)));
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
            if let Some(Host { node, forecast, .. }) = self.hosts.get_mut(*name) {
                forecast.observe(share.zip(node.capacity, |share, all| share * all), now);
            }
        }
        (shares.len(), self.hosts.len())
    }

    pub fn observe_osds(&mut self, osds: &[Osd], slow: Duration) {
        let (names, mut earlier) = (self.names(), std::mem::take(&mut self.osds));
        self.hosts.values_mut().for_each(|host| host.osd = None);
        for Osd { id, host, reading } in osds {
            let mut watch = earlier.remove(id).unwrap_or_default();
            let trouble = watch.observe(*reading, slow);
            self.osds.insert(id.clone(), watch);
            if let Some(host) = names.get(host).and_then(|name| self.hosts.get_mut(name.as_ref()?))
            {
                host.osd = host.osd.max(trouble);
            }
        }
    }

    /// The node that each name or address stands for. One that two nodes share stands for neither.
    fn names(&self) -> HashMap<String, Option<String>> {
        let mut names = HashMap::new();
        for (name, host) in &self.hosts {
            for alias in &host.node.aliases {
                let owner = names.entry(alias.clone()).or_insert_with(|| Some(name.clone()));
                owner.take_if(|owner| *owner != *name);
            }
        }
        names.extend(self.hosts.keys().map(|name| (name.clone(), Some(name.clone()))));
        names
    }
}
