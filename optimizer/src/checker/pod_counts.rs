//! Every pod is placed once, or listed as unplaced.

use super::{Cluster, Findings, ViolationKind as Kind};

pub(super) fn check(cluster: &Cluster, found: &mut Findings) {
    let mut accounted = cluster.placed(|_| true);
    for unplaced in &cluster.plan.unplaced {
        match cluster.index.get(unplaced.workload.as_str()) {
            Some(&i) => accounted[i] = accounted[i].saturating_add(unplaced.count.into()),
            None => found.add(Kind::PodCount, &unplaced.workload, "is not in the request"),
        }
        if unplaced.reason.is_empty() {
            found.add(Kind::PodCount, &unplaced.workload, "is unplaced with no reason given");
        }
    }
    for (workload, accounted) in cluster.request.workloads.iter().zip(accounted) {
        if accounted != u64::from(workload.count) {
            let problem = format!("has {} pods, but the plan lists {accounted}", workload.count);
            found.add(Kind::PodCount, &workload.id, problem);
        }
    }
    for (node, _) in cluster.bought().filter(|(node, _)| node.count == 0 || node.added.is_empty()) {
        found.add(Kind::PodCount, node, "holds no pods");
    }
}
