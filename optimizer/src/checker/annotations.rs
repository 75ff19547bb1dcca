//! The `spotwright.io/` annotations that rule nodes out.

use std::collections::HashMap;

use super::scene::Candidate;
use super::supply::SHARE_ROUNDING;
use super::{Findings, Scene, ViolationKind as Kind};
use crate::Market;

pub(super) fn check(scene: &Scene, found: &mut Findings) {
    let mut family_scores = HashMap::new();
    for candidate in &scene.candidates {
        for added in &candidate.added {
            let pod = &added.workload.pod;
            let mut breaks = |annotation: &str| {
                found.add(
                    Kind::Annotation,
                    &added.workload.id,
                    format!("{annotation} rules out {candidate}"),
                );
            };
            if let Some(limit) = pod.hardware.max_interruption
                && candidate.is_spot()
                && !risk(candidate).is_some_and(|risk| risk <= limit + SHARE_ROUNDING)
            {
                breaks("max-interruption");
            }
            let Some(instance_type) = candidate.instance_type else { continue };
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
                    .or_insert_with(|| family_score(scene.market, family));
                let measured = instance_type.scores.cpu.filter(|score| !score.inferred);
                if !measured.zip(least).is_some_and(|(score, least)| score.value >= least) {
                    breaks("min-cpu-score");
                }
            }
        }
    }
    check_spot_shares(scene, found);
}

fn risk(candidate: &Candidate) -> Option<f64> {
    candidate.offering?.find(candidate.instance_type?)?.risk
}

fn family_score(market: &Market, family: &str) -> Option<f64> {
    let members = market.instance_types.iter().filter(|t| t.family.eq_ignore_ascii_case(family));
    members.filter_map(|t| t.scores.cpu).map(|score| score.value).reduce(f64::min)
}

fn check_spot_shares(scene: &Scene, found: &mut Findings) {
    let workloads = &scene.request.workloads;
    if workloads.iter().all(|w| w.pod.hardware.max_spot_share.is_none()) {
        return;
    }
    let added_on_spot = scene.placed(|candidate| candidate.is_spot());
    let (mut running, mut running_on_spot) =
        (vec![0.0; workloads.len()], vec![0.0; workloads.len()]);
    for (candidate, node) in scene.running() {
        for pods in &node.pods {
            let Some(&i) = scene.index.get(pods.id.as_str()) else { continue };
            running[i] += f64::from(pods.count);
            if candidate.is_spot() {
                running_on_spot[i] += f64::from(pods.count);
            }
        }
    }
    for (i, workload) in workloads.iter().enumerate().filter(|(i, _)| added_on_spot[*i] > 0) {
        let Some(share) = workload.pod.hardware.max_spot_share else { continue };
        let most = (share * (f64::from(workload.count) + running[i]) + SHARE_ROUNDING).floor();
        let on_spot = added_on_spot[i] as f64 + running_on_spot[i];
        if on_spot > most {
            let problem = format!("has {on_spot} pods on spot, but max-spot-share allows {most}");
            found.add(Kind::Annotation, &workload.id, problem);
        }
    }
}
