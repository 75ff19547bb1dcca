//! Keeps a pod from being shrunk where Karpenter's consolidation would then loop.
//!
//! Karpenter plans with the requests that pods have now, but an evicted pod comes back at its template's size. So it
//! would give up a node for shrunk pods, buy another for their successors, and start over once those were shrunk.
//! Our own rebalancing plans with the [successors](ClusterSnapshot::successor), and needs no such care.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use spotwright_core::cluster::{
    ClusterSnapshot, LivePod, Pin, PodPin, Size, StateNode, Topology, assemble,
};
use spotwright_core::fit::Bin;
use spotwright_core::{CapacityType, Catalog, Market};

/// By pod UID, the sizes that its resizable container is about to get.
pub type NewSizes = HashMap<Arc<str>, [Size; 2]>;

/// The nodes on which no pod may be shrunk below its template's size, of those on which `sizes` would shrink one.
///
/// Karpenter may later find room for a node's shrunk pods. That costs one eviction and is no loop, since the same
/// room then keeps their successors from being shrunk.
pub fn looping_nodes(cluster: &ClusterSnapshot, sizes: &NewSizes) -> BTreeSet<String> {
    if sizes.is_empty() {
        return BTreeSet::new();
    }
    let fleet = assemble(cluster, &[], &Catalog::new(&Market::default()));
    let bins: Vec<_> = fleet.iter().map(StateNode::bin).collect();
    let shrinking = cluster.pods.iter().filter(|pod| sizes.contains_key(&pod.uid));
    let shrinking: BTreeSet<_> = shrinking.filter_map(|pod| pod.node.as_deref()).collect();
    let looping = fleet.iter().enumerate().filter_map(|(at, node)| {
        let name = node.node_name().filter(|name| shrinking.contains(name))?;
        let loops = is_consolidated(node, cluster)
            && (is_replaceable(node, cluster) || fits_only_shrunk(node, at, &bins, cluster, sizes));
        loops.then(|| name.to_owned())
    });
    looping.collect()
}

/// A disruption budget that is spent, or a node that is starting, only puts consolidation off.
fn is_consolidated(node: &StateNode, cluster: &ClusterSnapshot) -> bool {
    let lasts = |pin: &Pin| {
        matches!(pin, Pin::Setting(_) | Pin::DoNotDisrupt | Pin::Pod(_, PodPin::DoNotDisrupt))
    };
    node.pool().is_some() && !cluster.pins(node).iter().any(lasts)
}

/// Whether Karpenter may swap the node, alone or with others, for a smaller one. Almost any shrinking can bring that about.
fn is_replaceable(node: &StateNode, cluster: &ClusterSnapshot) -> bool {
    // Where its Deployment is not in sight, as in EKS Auto Mode, neither is the feature gate.
    CapacityType::of_node(&node.labels) != CapacityType::Spot
        || cluster.karpenters.is_empty()
        || cluster.karpenters.iter().any(|karpenter| karpenter.spot_to_spot)
}

/// Whether the other nodes have room for the pods of the node in `bins[at]`, but not for their successors.
fn fits_only_shrunk(
    node: &StateNode,
    at: usize,
    bins: &[Bin<'_>],
    cluster: &ClusterSnapshot,
    sizes: &NewSizes,
) -> bool {
    let fit = |size: &dyn Fn(&Arc<LivePod>) -> Arc<LivePod>, topology| {
        let pods: Vec<_> = node.pods.iter().filter(|pod| !pod.terminating).map(size).collect();
        let mut others = bins.to_vec();
        others.remove(at);
        cluster.all_fit(&pods, &mut others, topology)
    };
    // Each errs towards a refusal.
    fit(&|pod| resized(pod, sizes), Topology::Trusted)
        && !fit(&|pod| cluster.successor(pod), Topology::Checked)
}

fn resized(pod: &Arc<LivePod>, sizes: &NewSizes) -> Arc<LivePod> {
    let Some((new, resizable)) = sizes.get(&pod.uid).zip(pod.options.resizable.as_ref()) else {
        return pod.clone();
    };
    let mut requests = pod.shape.requests.clone();
    let amounts = [&mut requests.cpu.0, &mut requests.memory.0];
    for ((amount, old), new) in amounts.into_iter().zip(resizable.current).zip(new) {
        *amount = amount.saturating_sub(old.request).saturating_add(new.request);
    }
    Arc::new(pod.requesting(requests))
}

#[cfg(test)]
mod tests {
    use spotwright_core::cluster::{AgentOptions, Karpenter, Node, Progress, Resizable};
    use spotwright_core::{Bytes, Millicores, Pod, Resources, label};

    use super::*;

    fn cpu(request: u64) -> [Size; 2] {
        [request, 0].map(|request| Size { request, limit: None })
    }

    fn pod(node: &str, millicores: u64) -> (String, LivePod) {
        let mut shape = Pod::default();
        shape.requests.cpu = Millicores(millicores);
        let resizable = Resizable {
            resource_version: String::new(),
            container: "web".into(),
            original: cpu(millicores),
            recorded: [false; 2],
            current: cpu(millicores),
            bounds: [None; 2],
            progress: Progress::Settled,
            oom_killed: false,
        };
        let options = AgentOptions { resizable: Some(resizable.into()), ..AgentOptions::default() };
        let pod = LivePod {
            uid: node.into(),
            node: Some(node.into()),
            shape: shape.into(),
            understood: true,
            options: options.into(),
            ..LivePod::default()
        };
        (node.into(), pod)
    }

    /// Two nodes of 4 vCPUs. The pod on `a` requests 3, and `b` has `room`.
    fn cluster(capacity_type: &str, room: u64) -> ClusterSnapshot {
        let node = |name: &'static str| {
            let labels = [(label::NODE_POOL, "default"), (label::CAPACITY_TYPE, capacity_type)];
            let node = Node {
                name: name.into(),
                labels: labels.map(|(key, value)| (key.into(), value.into())).into(),
                allocatable: Resources::new(Millicores(4000), Bytes::from_gib(8)),
                ready: true,
                registered: true,
                initialized: true,
                ..Node::default()
            };
            (name, node)
        };
        ClusterSnapshot {
            nodes: ["a", "b"].map(node).into_iter().collect(),
            pods: [pod("a", 3000), pod("b", 4000 - room)].into_iter().collect(),
            karpenters: vec![Karpenter { version: None, spot_to_spot: false }],
            ..ClusterSnapshot::default()
        }
    }

    /// If the pod on `a` is shrunk to 1 vCPU.
    fn loops(cluster: &ClusterSnapshot) -> bool {
        looping_nodes(cluster, &[("a".into(), cpu(1000))].into()).contains("a")
    }

    #[test]
    fn a_spot_node_loops_only_where_the_shrunk_pod_fits_elsewhere_and_its_successor_does_not() {
        let looping = [999, 1000, 2999, 3000].map(|room| loops(&cluster("spot", room)));
        assert_eq!(looping, [false, true, true, false]);
    }

    #[test]
    fn a_node_that_karpenter_may_swap_for_a_smaller_one_loops() {
        assert!(loops(&cluster("on-demand", 0)));
        for karpenters in [vec![], vec![Karpenter { version: None, spot_to_spot: true }]] {
            assert!(loops(&ClusterSnapshot { karpenters, ..cluster("spot", 0) }));
        }
    }

    #[test]
    fn a_node_that_karpenter_leaves_alone_does_not() {
        let edited = |edit: fn(&mut Node)| {
            let mut cluster = cluster("on-demand", 1000);
            let nodes = Arc::make_mut(&mut cluster.nodes.rows).values_mut();
            nodes.for_each(|node| edit(Arc::make_mut(node)));
            loops(&cluster)
        };
        assert!(!edited(|node| node.do_not_disrupt = true));
        assert!(!edited(|node| drop(node.labels.remove(label::NODE_POOL))));
    }
}
