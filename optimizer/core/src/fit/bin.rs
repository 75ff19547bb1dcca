//! A node as the rules see it.

use std::cell::OnceCell;
use std::sync::Arc;

use super::marks::Marks;
use super::{FreeResources, TopologyKind, may_run};
use crate::{Labels, Pod, Resources, Taint, label};

#[derive(Debug, Clone)]
pub struct Bin<'a> {
    pub(super) labels: &'a Labels,
    /// From the labels. Most rules read it, of every bin.
    pub(super) zone: Option<&'a String>,
    pub(super) taints: &'a [Taint],
    pub(super) free: FreeResources,
    /// Allocatable millicores and bytes.
    pub(super) size: [u64; 2],
    /// The first `daemons` of them are those of DaemonSets.
    bound: Vec<&'a Pod>,
    daemons: usize,
    added: Vec<Arc<Pod>>,
    terminating: Vec<&'a Pod>,
    /// Of all residents, from when a rule first asks.
    marks: OnceCell<Marks>,
    /// Whether any resident has had anti-affinity. Few do, and the others' pods need not be read.
    pub(super) repels: bool,
    /// A bin that is closed takes no pod, but its zone and its pods still count for the others.
    pub is_open: bool,
}

impl<'a> Bin<'a> {
    /// Each of `pods` comes with whether it is terminating. Such a pod keeps its resources and its ports, and
    /// others away, but counts for no spread or affinity.
    pub fn new(
        labels: &'a Labels,
        taints: &'a [Taint],
        allocatable: &Resources,
        daemons: impl ExactSizeIterator<Item = &'a Pod>,
        pods: impl Iterator<Item = (&'a Pod, bool)>,
    ) -> Self {
        let mut bin = Self {
            labels,
            zone: labels.get(label::ZONE),
            taints,
            free: FreeResources::new(allocatable),
            size: [allocatable.cpu.0, allocatable.memory.0],
            bound: Vec::with_capacity(daemons.len() + pods.size_hint().1.unwrap_or(0)),
            daemons: daemons.len(),
            added: Vec::new(),
            terminating: Vec::new(),
            marks: OnceCell::new(),
            repels: false,
            is_open: true,
        };
        for (pod, is_terminating) in daemons.map(|daemon| (daemon, false)).chain(pods) {
            bin.make_room(pod);
            if is_terminating { &mut bin.terminating } else { &mut bin.bound }.push(pod);
        }
        bin
    }

    pub fn add(&mut self, pod: &Arc<Pod>) {
        self.make_room(pod);
        self.added.push(pod.clone());
        if let Some(marks) = self.marks.get_mut() {
            *marks = Marks::from_iter([*marks, Marks::of(pod)]);
        }
    }

    fn make_room(&mut self, pod: &Pod) {
        self.free.take(&pod.requests);
        self.repels |= !pod.anti_affinity.is_empty();
    }

    /// Takes its pods away and closes it, as a drain does.
    pub fn drain(&mut self) {
        self.bound.truncate(self.daemons);
        (self.added, self.terminating, self.is_open) = (Vec::new(), Vec::new(), false);
    }

    /// Whether the pod fits by the rules that concern this node alone.
    pub fn admits(&self, pod: &Pod) -> bool {
        let is_taken = |port| self.residents().any(|other| other.takes_port(port));
        self.is_open
            && self.free.holds(&pod.requests)
            && may_run(pod, self.labels, self.taints)
            && !pod.host_ports.iter().any(is_taken)
    }

    /// False only if no resident has all of `marks`.
    pub(super) fn may_have(&self, marks: Marks) -> bool {
        self.marks.get_or_init(|| self.residents().map(Marks::of).collect()).include(marks)
    }

    /// The pods that a rule of this kind may count.
    pub(super) fn countable(&self, kind: TopologyKind) -> impl Iterator<Item = &Pod> {
        let terminating =
            self.terminating.iter().filter(move |_| kind == TopologyKind::AntiAffinity);
        self.bound.iter().chain(terminating).copied().chain(self.added.iter().map(|pod| &**pod))
    }

    pub(super) fn residents(&self) -> impl Iterator<Item = &Pod> {
        self.countable(TopologyKind::AntiAffinity)
    }

    /// Those that stay, and are of no DaemonSet.
    pub(super) fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.bound[self.daemons..].iter().copied().chain(self.added.iter().map(|pod| &**pod))
    }
}
