//! A request as it is once some running nodes are emptied: their pods wait for a place like any others.

use std::collections::{HashMap, HashSet};

use crate::{Move, Request, RunningNode, Workload};

/// Takes the pods off the nodes that `is_emptied` accepts and adds them to the workloads, in order of node.
///
/// Pods join a workload of their id if they are the same as its pods. Otherwise they get that id with a number.
pub(crate) fn evict(request: &mut Request, is_emptied: impl Fn(&RunningNode) -> bool) -> Vec<Move> {
    let Request { workloads, running_nodes, .. } = request;
    let mut ids: HashSet<String> = workloads.iter().map(|workload| workload.id.clone()).collect();
    let mut by_id: HashMap<String, Vec<usize>> =
        (0..).zip(&*workloads).map(|(at, w)| (w.id.clone(), vec![at])).collect();
    let (mut nodes, mut moves) =
        (Vec::from_iter(running_nodes.iter_mut().filter(|node| is_emptied(node))), Vec::new());
    nodes.sort_by(|a, b| a.name.cmp(&b.name));
    for node in nodes {
        for pods in std::mem::take(&mut node.pods).into_iter().filter(|pods| pods.count > 0) {
            let (same_id, count) = (by_id.entry(pods.id.clone()).or_default(), pods.count);
            let at =
                same_id.iter().copied().find(|at| workloads[*at].pod == pods.pod).unwrap_or_else(
                    || {
                        let numbered =
                            (same_id.len() + 1..).map(|number| format!("{}#{number}", pods.id));
                        let mut free = [pods.id.clone()]
                            .into_iter()
                            .chain(numbered)
                            .filter(|id| !ids.contains(id));
                        let mut added = Workload::clone(&pods);
                        (added.id, added.count) = (free.next().unwrap_or_default(), 0);
                        ids.insert(added.id.clone());
                        same_id.push(workloads.len());
                        workloads.push(added);
                        workloads.len() - 1
                    },
                );
            workloads[at].count = workloads[at].count.saturating_add(count);
            moves.push(Move { from: node.name.clone(), workload: workloads[at].id.clone(), count });
        }
    }
    moves
}

/// `request` without the nodes named in `delete`, which must be in order, and the moves of their pods.
pub(crate) fn after_deleting(request: &Request, delete: &[String]) -> (Request, Vec<Move>) {
    let (mut after, is_deleted) =
        (request.clone(), |node: &RunningNode| delete.binary_search(&node.name).is_ok());
    let moves = evict(&mut after, is_deleted);
    after.running_nodes.retain(|node| !is_deleted(node));
    (after, moves)
}
