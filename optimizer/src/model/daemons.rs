//! The DaemonSets that each new node will run.

use std::collections::BTreeMap;

use super::candidates::{Candidate, CandidateSet, Candidates};
use super::label_keys::is_custom;
use super::rooms::tolerates;
use crate::{Bytes, LateLabels, Request, Resources, Workload};

pub(crate) struct Daemon {
    pub workload: Workload,
    /// The new candidates that run it.
    pub candidates: CandidateSet,
}

/// The request's own and the market's assumed ones, in order of id.
pub(super) fn daemons(
    request: &Request,
    candidates: &Candidates,
    warnings: &mut Vec<String>,
) -> Vec<Daemon> {
    let late = LateLabels::of(request);
    let mut daemons = assumed(request, candidates, warnings);
    for workload in &request.daemon_sets {
        let runs_on = |candidate: &Candidate| {
            let (template, instance_type) =
                (candidates.template_of(candidate), candidates.type_of(candidate));
            let pool = template.pool.map(|pool| pool.name.as_str());
            let label = |key: &str| {
                let gained = || late.get(pool, &instance_type.kubelet.capacity, key);
                candidates.label(candidate, key).or_else(gained)
            };
            tolerates(&workload.pod, template.taints())
                && workload.pod.node_selectors.iter().all(|selector| selector.selects(label))
        };
        let mut own = candidates.none();
        own.extend(
            (0..)
                .zip(&candidates.new)
                .filter(|(_, candidate)| runs_on(candidate))
                .map(|(at, _)| at),
        );
        if own.is_clear() {
            warnings.extend(unknown_label(workload, request, candidates));
        }
        daemons.push(Daemon { workload: workload.clone(), candidates: own });
    }
    daemons.sort_by(|a, b| a.workload.id.cmp(&b.workload.id));
    daemons
}

fn assumed(request: &Request, candidates: &Candidates, warnings: &mut Vec<String>) -> Vec<Daemon> {
    let mut templates_of: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    for (index, template) in (0..).zip(&candidates.templates) {
        for daemon in request.assumed_daemon_sets(candidates.market, template.pool) {
            templates_of.entry(daemon).or_default().push(index);
        }
    }
    if !templates_of.is_empty() {
        let names = templates_of.keys().map(|(name, cpu)| format!("{name} ({}m)", cpu.0));
        let names = names.collect::<Vec<_>>().join(" and ");
        warnings.push(if request.daemon_sets.is_empty() {
            format!("the input has no DaemonSets, so every node is assumed to run {names}")
        } else {
            format!("beside the input's DaemonSets, every node is assumed to run {names}")
        });
    }
    let daemon = |((name, cpu), templates): (_, Vec<u32>)| Daemon {
        workload: Workload::new(name, 1, Resources::new(cpu, Bytes(0))),
        candidates: candidates
            .select(|candidate| templates.contains(&candidate.template), |_| false),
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
