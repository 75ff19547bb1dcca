//! Every pod is placed once, or listed as unplaced.

use super::{Findings, Scene, ViolationKind as Kind};

pub(super) fn check(scene: &Scene, found: &mut Findings) {
    let mut accounted = scene.placed(|_| true);
    for unplaced in &scene.plan.unplaced {
        match scene.index.get(unplaced.workload.as_str()) {
            Some(&i) => accounted[i] = accounted[i].saturating_add(unplaced.count.into()),
            None => found.add(Kind::PodCount, &unplaced.workload, "is not in the request"),
        }
        if unplaced.reason.is_empty() {
            found.add(Kind::PodCount, &unplaced.workload, "is unplaced with no reason given");
        }
    }
    for (workload, accounted) in scene.request.workloads.iter().zip(accounted) {
        if accounted != u64::from(workload.count) {
            let problem = format!("has {} pods, but the plan lists {accounted}", workload.count);
            found.add(Kind::PodCount, &workload.id, problem);
        }
    }
    for (candidate, _) in
        scene.bought().filter(|(candidate, _)| candidate.nodes == 0 || candidate.added.is_empty())
    {
        found.add(Kind::PodCount, candidate, "holds no pods");
    }
}
