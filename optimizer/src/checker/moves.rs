//! Only movable nodes are deleted, and every pod of theirs is moved.

use std::borrow::Cow;
use std::collections::HashMap;

use itertools::Itertools;

use super::{Findings, ViolationKind as Kind};
use crate::evictions::after_deleting;
use crate::{Plan, Request};

/// The request without the deleted nodes, and with their pods among those that need a place.
pub(super) fn after<'a>(
    request: &'a Request,
    plan: &Plan,
    found: &mut Findings,
) -> Cow<'a, Request> {
    if plan.delete.is_empty() && plan.moves.is_empty() {
        return Cow::Borrowed(request);
    }
    let movable: HashMap<_, _> =
        request.running_nodes.iter().map(|node| (&node.name, node.movable)).collect();
    for name in plan.delete.iter().filter(|name| movable.get(name) != Some(&true)) {
        found.add(Kind::RunningNode, name, "is deleted, but is no movable running node");
    }
    let (after, moves) =
        after_deleting(request, &plan.delete.iter().cloned().sorted().collect_vec());
    if moves != plan.moves {
        found.add(Kind::PodCount, "moves", "are not the pods of the deleted nodes");
    }
    let waiting: HashMap<_, _> =
        request.workloads.iter().map(|pods| (&pods.id, pods.count)).collect();
    for pods in plan
        .unplaced
        .iter()
        .filter(|pods| pods.count > waiting.get(&pods.workload).copied().unwrap_or(0))
    {
        found.add(Kind::PodCount, &pods.workload, "loses its node and gets no other");
    }
    Cow::Owned(after)
}
