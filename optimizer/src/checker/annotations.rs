//! The `spotwright.io/` annotations that rule nodes out.

use std::collections::HashMap;

use super::supply::SHARE_ROUNDING;
use super::{Cluster, Findings, ViolationKind as Kind};
use crate::Market;

pub(super) fn check(cluster: &Cluster, found: &mut Findings) {
    let mut family_scores = HashMap::new();
    for node in &cluster.nodes {
        for added in &node.added {
            let (id, pod) = (&added.workload.id, &added.workload.pod);
            let mut breaks =
                |name: &str| found.add(Kind::Annotation, id, format!("{name} rules out {node}"));
            if let Some(limit) = pod.hardware.max_interruption
                && node.is_spot()
                && !node
                    .sold_as()
                    .and_then(|o| o.risk)
                    .is_some_and(|risk| risk <= limit + SHARE_ROUNDING)
            {
                breaks("max-interruption");
            }
            let Some(instance_type) = node.instance_type else { continue };
            if let Some(least) = pod.hardware.min_gpu_memory
                && instance_type.gpu.as_ref().and_then(|gpu| gpu.memory).is_none_or(|m| m < least)
            {
                breaks("min-gpu-memory");
            }
            if let Some(family) = &pod.hardware.min_cpu_score
                && !family.eq_ignore_ascii_case(&instance_type.family)
            {
                let least = *family_scores
                    .entry(family)
                    .or_insert_with(|| family_score(cluster.market, family));
                let measured = instance_type.scores.cpu.filter(|score| !score.inferred);
                if !measured.zip(least).is_some_and(|(score, least)| score.value >= least) {
                    breaks("min-cpu-score");
                }
            }
        }
    }
    check_spot_shares(cluster, found);
}

fn family_score(market: &Market, family: &str) -> Option<f64> {
    let members = market.instance_types.iter().filter(|t| t.family.eq_ignore_ascii_case(family));
    members.filter_map(|t| t.scores.cpu).map(|score| score.value).reduce(f64::min)
}

fn check_spot_shares(cluster: &Cluster, found: &mut Findings) {
    let workloads = &cluster.request.workloads;
    if workloads.iter().all(|w| w.pod.hardware.max_spot_share.is_none()) {
        return;
    }
    let added_on_spot = cluster.placed(|node| node.is_spot());
    // By workload, its running pods and those of them on spot.
    let mut running = vec![(0.0, 0.0); workloads.len()];
    for (node, own) in cluster.running() {
        for pods in &own.pods {
            let Some(&i) = cluster.index.get(pods.id.as_str()) else { continue };
            running[i].0 += f64::from(pods.count);
            running[i].1 += if node.is_spot() { f64::from(pods.count) } else { 0.0 };
        }
    }
    for (i, workload) in workloads.iter().enumerate().filter(|(i, _)| added_on_spot[*i] > 0) {
        let Some(share) = workload.pod.hardware.max_spot_share else { continue };
        let most = (share * (f64::from(workload.count) + running[i].0) + SHARE_ROUNDING).floor();
        let on_spot = added_on_spot[i] as f64 + running[i].1;
        if on_spot > most {
            let problem = format!("has {on_spot} pods on spot, but max-spot-share allows {most}");
            found.add(Kind::Annotation, &workload.id, problem);
        }
    }
}
