//! The DaemonSets that each new node will run.

use std::collections::BTreeMap;

use itertools::Itertools;
use spotwright_core::fit::filters;

use super::candidates::{CandidateSet, Candidates};
use super::labels::is_custom;
use crate::{Bytes, LateLabels, Request, Resources, Workload};

pub(crate) struct Daemon {
    pub workload: Workload,
    /// The new candidates that run it.
    pub candidates: CandidateSet,
}

/// The request's own and the market's assumed ones, in order of id.
pub(super) fn daemons(
    request: &Request,
    all: &Candidates,
    warnings: &mut Vec<String>,
) -> Vec<Daemon> {
    let (late, mut daemons) = (LateLabels::of(request), assumed(request, all, warnings));
    for workload in &request.daemon_sets {
        let candidates = all.select_by_label(|new, label| {
            let (pool, capacity) =
                (new.pool.map(|pool| &*pool.name), &new.instance_type.kubelet.capacity);
            let label = |key: &str| label(key).or_else(|| late.get(pool, capacity, key));
            filters(&workload.pod).all(|(_, filter)| filter.passes(label, new.taints()))
        });
        if candidates.is_clear() {
            warnings.extend(unknown_label(workload, request, all));
        }
        daemons.push(Daemon { workload: workload.clone(), candidates });
    }
    daemons.sort_by(|a, b| a.workload.id.cmp(&b.workload.id));
    daemons
}

fn assumed(request: &Request, candidates: &Candidates, warnings: &mut Vec<String>) -> Vec<Daemon> {
    let mut templates_of: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, template) in candidates.templates.iter().enumerate() {
        for daemon in request.assumed_daemon_sets(candidates.market, template.pool) {
            templates_of.entry(daemon).or_default().push(index);
        }
    }
    if !templates_of.is_empty() {
        let names =
            templates_of.keys().map(|(name, cpu)| format!("{name} ({}m)", cpu.0)).join(" and ");
        let given = match request.daemon_sets.len() {
            0 => "the input has no DaemonSets, so",
            _ => "beside the input's DaemonSets,",
        };
        warnings.push(format!("{given} every node is assumed to run {names}"));
    }
    let daemon = |((name, cpu), templates): (_, Vec<usize>)| Daemon {
        workload: Workload::new(name, 1, Resources::new(cpu, Bytes(0))),
        candidates: candidates.select_by_type(|new| templates.contains(&new.template)),
    };
    templates_of.into_iter().map(daemon).collect()
}

/// A label that nothing in the input gives may yet be added by a program in the cluster.
fn unknown_label(daemon: &Workload, request: &Request, candidates: &Candidates) -> Option<String> {
    let wants_gpus = request.workloads.iter().any(|workload| workload.pod.requests.gpus() > 0);
    let mut needed = daemon.pod.required_on_node().filter(|rule| !rule.allows(None));
    let rule = needed.find(|rule| {
        let of_gpus = rule.key.contains("nvidia") || rule.key.contains("10de");
        (wants_gpus || !of_gpus)
            && is_custom(&rule.key, candidates.market)
            && candidates.labels(&rule.key).all(|value| value.is_none())
    })?;
    Some(format!(
        "{}: counted on no new node, since none starts with the label {}; if nodes gain it later, add some to the input",
        daemon.id, rule.key
    ))
}
