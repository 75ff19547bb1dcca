//! What is free at each candidate: allocatable less DaemonSets on a new node, less every pod on a running one.

use std::collections::BTreeSet;
use std::rc::Rc;

use spotwright_solver::{Room, Size, TagUse};

use super::candidates::{Candidate, CandidateSet, Candidates};
use super::daemons::{Daemon, daemons};
use super::host_rules::HostRules;
use super::label_keys::Facet;
use super::members::Member;
use crate::{Bytes, Overhead, Pod, Request, Resources, Taint, TaintEffect};

/// A resource that pods compete for. CPU and memory come first, as the solver expects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Resource<'a> {
    Cpu,
    Memory,
    Pods,
    Storage,
    Volumes,
    Extended(&'a str),
}

impl Resource<'_> {
    fn requested(self, requests: &Resources) -> u64 {
        match self {
            Self::Pods => 1,
            Self::Volumes => requests.volumes.unwrap_or(0).into(),
            _ => self.of(requests),
        }
    }

    fn of(self, resources: &Resources) -> u64 {
        match self {
            Self::Cpu => resources.cpu.0,
            Self::Memory => resources.memory.0,
            Self::Pods => resources.pods.unwrap_or(u32::MAX).into(),
            Self::Storage => resources.ephemeral_storage.0,
            Self::Volumes => resources.volumes.unwrap_or(u32::MAX).into(),
            Self::Extended(name) => resources.extended(name),
        }
    }

    pub fn describe(self, amount: u64) -> String {
        match self {
            Self::Cpu => format!("{} vCPUs", crate::Millicores(amount).vcpus()),
            Self::Memory => format!("{:.2} GiB of memory", Bytes(amount).gib()),
            Self::Pods => "a pod beside the DaemonSets".into(),
            Self::Storage => format!(
                "{:.2} GiB of ephemeral-storage (a node class or --disk sets the disk's size)",
                Bytes(amount).gib()
            ),
            Self::Volumes => format!("{amount} attached volumes"),
            Self::Extended(name) => format!("{amount} {name}"),
        }
    }
}

pub(crate) struct Rooms<'a> {
    pub resources: Vec<Resource<'a>>,
    pub daemons: Vec<Daemon>,
    /// Each room with the number of consecutive candidates that have it.
    spans: Vec<(Rc<Room>, usize)>,
    /// By candidate, its span.
    span_of: Vec<u32>,
    request: &'a Request,
    /// By type, the least allocatable memory that its running nodes report.
    observed: Vec<Option<Bytes>>,
}

impl<'a> Rooms<'a> {
    pub fn new(
        request: &'a Request,
        members: &[Member<'a>],
        candidates: &Candidates,
        rules: &HostRules,
        warnings: &mut Vec<String>,
    ) -> Self {
        let mut resources = BTreeSet::from([Resource::Cpu, Resource::Memory, Resource::Pods]);
        for requests in members
            .iter()
            .map(|member| &member.pod.requests)
            .chain(request.daemon_sets.iter().map(|daemon| &daemon.pod.requests))
        {
            resources.extend((requests.ephemeral_storage.0 > 0).then_some(Resource::Storage));
            resources.extend((requests.volumes > Some(0)).then_some(Resource::Volumes));
            resources.extend(
                requests
                    .extended
                    .iter()
                    .filter(|(_, amount)| **amount > 0)
                    .map(|(name, _)| Resource::Extended(name)),
            );
        }
        let mut observed = vec![None; candidates.types.len()];
        for (kind, node) in candidates
            .running
            .iter()
            .filter(|node| node.allocatable.memory.0 > 0)
            .filter_map(|node| Some((candidates.kind_of(node)?, node)))
        {
            observed[kind] =
                Some(node.allocatable.memory.min(observed[kind].unwrap_or(Bytes(u64::MAX))));
        }
        let mut rooms = Self {
            resources: resources.into_iter().collect(),
            daemons: daemons(request, candidates, warnings),
            spans: Vec::new(),
            span_of: Vec::with_capacity(candidates.len()),
            request,
            observed,
        };

        let sizes: Vec<Size> = rooms
            .daemons
            .iter()
            .map(|d| rooms.size(&d.workload.pod.requests, rules.of_other(&d.workload.pod)))
            .collect();
        for (index, candidate) in candidates.new.iter().enumerate() {
            let same_daemons = || {
                rooms
                    .daemons
                    .iter()
                    .all(|daemon| daemon.candidates[index] == daemon.candidates[index - 1])
            };
            if index == 0 || !candidate.same_run(&candidates.new[index - 1]) || !same_daemons() {
                let mut room = rooms.empty(&rooms.allocatable(candidates, candidate));
                for (_, size) in
                    rooms.daemons.iter().zip(&sizes).filter(|(daemon, _)| daemon.candidates[index])
                {
                    if size.needs.iter().any(|&(resource, amount)| room.free[resource] < amount) {
                        room.free.fill(0);
                    }
                    room.add(size, 1);
                }
                rooms.spans.push((Rc::new(room), 0));
            }
            rooms.extend_last_span();
        }
        for node in &candidates.running {
            let instance_type = candidates.kind_of(node).map(|kind| candidates.types[kind]);
            let mut room = rooms.empty(&request.allocatable(node, instance_type));
            for workload in node.pods.iter().chain(&node.daemons) {
                room.add(
                    &rooms.size(&workload.pod.requests, rules.of_other(&workload.pod)),
                    workload.count,
                );
            }
            rooms.spans.push((Rc::new(room), 0));
            rooms.extend_last_span();
        }
        rooms
    }

    fn extend_last_span(&mut self) {
        let last = self.spans.len() - 1;
        self.spans[last].1 += 1;
        self.span_of.push(last as u32);
    }

    /// Before DaemonSets.
    pub fn allocatable(&self, candidates: &Candidates, candidate: &Candidate) -> Resources {
        let instance_type = candidates.type_of(candidate);
        let (policy, pool) = (&self.request.policy, candidates.template_of(candidate).pool);
        let mut allocatable = instance_type.allocatable(self.request.class_of(pool));
        // Karpenter gives an overlay's resources to a whole type, in every zone and capacity type.
        allocatable.overlay(policy.overlays.iter().filter(|overlay| {
            overlay.requirements.iter().all(|rule| {
                Facet::of(&rule.key, candidates.market).varies_by_offering()
                    || rule.allows(candidates.label(candidate, &rule.key))
            })
        }));
        match policy.overhead {
            Overhead::Karpenter => {
                allocatable.memory = allocatable
                    .memory
                    .min(self.observed[candidate.kind as usize].unwrap_or(allocatable.memory))
            }
            _ => {
                (allocatable.cpu, allocatable.memory, allocatable.pods) =
                    (instance_type.cpu, instance_type.memory, None)
            }
        }
        allocatable
    }

    fn empty(&self, allocatable: &Resources) -> Room {
        Room {
            free: self.resources.iter().map(|resource| resource.of(allocatable)).collect(),
            tags: Vec::new(),
        }
    }

    pub fn size(&self, requests: &Resources, tags: Vec<TagUse>) -> Size {
        let needs = self.resources.iter().map(|resource| resource.requested(requests)).enumerate();
        Size { needs: needs.filter(|(_, amount)| *amount > 0).collect(), tags }
    }

    pub fn at(&self, candidate: usize) -> &Rc<Room> {
        &self.spans[self.span_of[candidate] as usize].0
    }

    /// The candidates with room for `size`.
    pub fn holding(&self, size: &Size) -> CandidateSet {
        let (mut set, mut start) = (CandidateSet::with_capacity(self.span_of.len()), 0);
        for (room, len) in &self.spans {
            set.set_range(start..start + len, room.most(size) > 0);
            start += len;
        }
        set
    }
}

/// Whether the pod may be scheduled despite `taints`.
pub(crate) fn tolerates(pod: &Pod, taints: &[Taint]) -> bool {
    let mut binding = taints.iter().filter(|taint| taint.effect != TaintEffect::PreferNoSchedule);
    binding.all(|taint| pod.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
}
