//! Which nodes to skip for a pod, and how well it would balance each of the others.
//!
//! Load is most even when the sum of its squares over the nodes is least. So a node's `cost` is what
//! the pod would add to that sum: for each resource, `pod × (node + pod / 2)`, in shares of a node.
//!
//! That alone sends idle pods to the idlest node until its requests are used up, and busy pods can no
//! longer follow. So requests have a cost too, which is nothing until a node's are nearly all taken.

use std::fmt;

use super::{Load, OsdTrouble};

/// The scheduler's weight for the extender. A higher one would overrule pods' own preferences.
pub const EXTENDER_WEIGHT: i64 = 1;
/// Leaves room for the forecast's error, and for the kubelet's reserve.
pub const DEFAULT_OVERLOAD: f64 = 0.85;
/// Bytes a second.
const IO_HEAVY: f64 = 5.0 * 1024.0 * 1024.0;
/// A busier CPU slows every pod on it, while memory and disks do little harm short of the filter's limit.
const WEIGHTS: Load = Load { cpu: 1.0, memory: 0.1, storage: 0.1 };
const CROWDING_WEIGHT: f64 = 0.1;
/// At 80% requested a node bears a tenth of the crowding cost.
const CROWDING_POWER: i32 = 10;
/// Costs that differ by less, relative to the mean CPU load squared, are left to the scheduler's own scores.
const NEGLIGIBLE: f64 = 1e-3;
const TOP_SCORE: f64 = 10.0;
/// Most often a node that has just joined.
const UNKNOWN_NODE_SCORE: u8 = 5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PodLoad {
    pub expected: Load,
    pub requests: Load,
    pub io_heavy: bool,
}

impl PodLoad {
    pub fn new(expected: Load, requests: Load) -> Self {
        Self { expected, requests, io_heavy: expected.storage >= IO_HEAVY }
    }
}

/// A node without the pod.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Outlook {
    pub capacity: Load,
    pub now: Load,
    /// In five minutes.
    pub ahead: Load,
    /// The share of its allocatable resources that pods request.
    pub requested: Load,
    pub osd: Option<OsdTrouble>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Objection {
    Overload { resource: &'static str, share: f64 },
    Osd(OsdTrouble),
}

impl Objection {
    /// It could end pods or stop writes.
    fn is_grave(self) -> bool {
        matches!(self, Self::Overload { resource: "memory", .. } | Self::Osd(OsdTrouble::Full))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Overload { resource, .. } => resource,
            Self::Osd(OsdTrouble::Busy) => "osd-busy",
            Self::Osd(OsdTrouble::Slow) => "osd-slow",
            Self::Osd(OsdTrouble::Full) => "osd-full",
        }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Overload { resource, share } => {
                write!(f, "{resource} would reach {:.0}% within five minutes", share * 100.0)
            }
            Self::Osd(OsdTrouble::Busy) => f.write_str("a Ceph OSD is busy"),
            Self::Osd(OsdTrouble::Slow) => f.write_str("a Ceph OSD is slow"),
            Self::Osd(OsdTrouble::Full) => f.write_str("a Ceph OSD is nearly full"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Verdict {
    /// Why to skip the node. Never set on every node, since a hot node is better than none.
    pub skip: Option<Objection>,
    /// From 0 to 10.
    pub score: u8,
}

/// One verdict for each node. `None` stands for a node with no fresh metrics, which is never skipped.
pub fn judge(pod: &PodLoad, nodes: &[Option<Outlook>], overload: f64) -> Vec<Verdict> {
    let verdict = |node: &Option<Outlook>| Verdict {
        skip: node.as_ref().and_then(|node| objection(pod, node, overload)),
        score: 0,
    };
    let mut verdicts: Vec<_> = nodes.iter().map(verdict).collect();
    // With no node left, those that would only slow the pod come back first.
    for even_grave in [false, true] {
        if verdicts.iter().all(|verdict| verdict.skip.is_some()) {
            for verdict in &mut verdicts {
                verdict.skip = verdict.skip.filter(|why| why.is_grave() && !even_grave);
            }
        }
    }
    let open = nodes.iter().zip(&verdicts).filter(|(_, verdict)| verdict.skip.is_none());
    let open: Vec<_> = open.filter_map(|(node, _)| node.as_ref()).collect();
    let mut scores = scores(pod, &open).into_iter();
    for (node, verdict) in nodes.iter().zip(&mut verdicts).filter(|(_, v)| v.skip.is_none()) {
        verdict.score = node.and_then(|_| scores.next()).unwrap_or(UNKNOWN_NODE_SCORE);
    }
    verdicts
}

fn objection(pod: &PodLoad, node: &Outlook, overload: f64) -> Option<Objection> {
    let peak = (node.now.max(node.ahead) + pod.expected).share_of(node.capacity);
    let storage = if pod.io_heavy { peak.storage } else { 0.0 };
    let over = |resource, share: f64| {
        (share > overload).then_some(Objection::Overload { resource, share })
    };
    over("memory", peak.memory)
        .or_else(|| node.osd.filter(|_| pod.io_heavy).map(Objection::Osd))
        .or_else(|| over("cpu", peak.cpu))
        .or_else(|| over("storage", storage))
}

/// The cheapest node gets 10, and one of average cost or more gets 0.
fn scores(pod: &PodLoad, nodes: &[&Outlook]) -> Vec<u8> {
    let each = 1.0 / nodes.len().max(1) as f64;
    // Measured against each node's own size, the pod would look smaller on large nodes and crowd them.
    let typical = nodes.iter().map(|node| node.capacity).sum::<Load>() * each;
    let (size, claim) = (pod.expected.share_of(typical), pod.requests.share_of(typical));
    let mean_cpu: f64 = nodes.iter().map(|n| n.ahead.share_of(n.capacity).cpu * each).sum();
    let scale = mean_cpu * mean_cpu;
    let cost = |node: &&Outlook| {
        let midway = (node.ahead + pod.expected * 0.5).share_of(node.capacity);
        let crowding = (node.requested + claim * 0.5)
            .zip(claim, |taken, claim| claim * taken.min(1.0).powi(CROWDING_POWER));
        let imbalance = size.zip(midway, |pod, node| pod * node).zip(WEIGHTS, |cost, w| cost * w);
        let Load { cpu, memory, storage } = imbalance + crowding * (CROWDING_WEIGHT * scale);
        cpu + memory + storage
    };
    let costs: Vec<_> = nodes.iter().map(cost).collect();
    let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
    let mean = costs.iter().sum::<f64>() * each;
    let range = (mean - least).max(NEGLIGIBLE * scale).max(f64::MIN_POSITIVE);
    costs.iter().map(|cost| (TOP_SCORE * (1.0 - (cost - least) / range) + 0.5) as u8).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(now: f64, ahead: f64) -> Outlook {
        let (now, ahead) = (Load::cpu(now), Load::cpu(ahead));
        Outlook { capacity: Load::all(10.0), now, ahead, requested: Load::ZERO, osd: None }
    }

    fn judged(pod: PodLoad, nodes: &[Option<Outlook>]) -> Vec<(Option<&'static str>, u8)> {
        let verdicts = judge(&pod, nodes, DEFAULT_OVERLOAD);
        verdicts.iter().map(|verdict| (verdict.skip.map(Objection::name), verdict.score)).collect()
    }

    fn one_core() -> PodLoad {
        PodLoad::new(Load::cpu(1.0), Load::cpu(1.0))
    }

    #[test]
    fn skips_a_node_that_is_idlest_now_but_would_be_overloaded_in_five_minutes() {
        let nodes = [node(2.0, 8.0), node(4.0, 4.0), node(6.0, 6.0), node(8.0, 1.0)].map(Some);
        let expected = [(Some("cpu"), 0), (None, 10), (None, 0), (Some("cpu"), 0)];
        assert_eq!(judged(one_core(), &nodes), expected);
    }

    #[test]
    fn passes_and_ranks_every_node_when_all_would_be_overloaded() {
        let nodes = [node(9.5, 9.5), node(9.0, 9.0)].map(Some);
        assert_eq!(judged(one_core(), &nodes), [(None, 0), (None, 10)]);
    }

    #[test]
    fn prefers_a_hot_node_to_one_out_of_memory_or_with_a_full_osd() {
        let swollen = Outlook { now: Load { memory: 9.8, ..Load::cpu(1.0) }, ..node(1.0, 1.0) };
        let full = Outlook { osd: Some(OsdTrouble::Full), ..node(1.0, 1.0) };
        let pod = PodLoad { io_heavy: true, ..one_core() };
        assert_eq!(
            judged(pod, &[swollen, full, node(8.6, 8.6)].map(Some)),
            [(Some("memory"), 0), (Some("osd-full"), 0), (None, 10)]
        );
        assert!(judged(pod, &[swollen, full].map(Some)).iter().all(|(skip, _)| skip.is_none()));
    }

    #[test]
    fn never_skips_a_node_without_metrics() {
        assert_eq!(
            judged(one_core(), &[None, Some(node(9.0, 9.0))]),
            [(None, 5), (Some("cpu"), 0)]
        );
        assert_eq!(judged(one_core(), &[]), []);
    }

    #[test]
    fn only_io_heavy_pods_mind_osds_and_disks() {
        let slow = Outlook { osd: Some(OsdTrouble::Slow), ..node(1.0, 1.0) };
        let thrashing = Outlook { now: Load { storage: 9.0, ..Load::cpu(1.0) }, ..node(1.0, 1.0) };
        let nodes = [slow, thrashing, node(5.0, 5.0)].map(Some);
        assert_eq!(judged(one_core(), &nodes), [(None, 10), (None, 10), (None, 0)]);
        assert_eq!(
            judged(PodLoad { io_heavy: true, ..one_core() }, &nodes),
            [(Some("osd-slow"), 0), (Some("storage"), 0), (None, 10)]
        );
    }

    #[test]
    fn evens_out_shares_and_not_cores() {
        let large = Outlook { capacity: Load::all(100.0), ..node(60.0, 60.0) };
        assert_eq!(judged(one_core(), &[large, node(2.0, 2.0)].map(Some)), [(None, 0), (None, 10)]);
    }

    #[test]
    fn keeps_the_last_room_of_an_idle_node_for_a_busy_pod() {
        let crowded = Outlook { requested: Load::cpu(0.9), ..node(3.0, 3.0) };
        let nodes = [crowded, node(4.0, 4.0)].map(Some);
        assert_eq!(
            judged(PodLoad::new(Load::cpu(0.001), Load::cpu(1.0)), &nodes),
            [(None, 0), (None, 10)]
        );
        assert_eq!(judged(one_core(), &nodes), [(None, 10), (None, 0)]);
    }
}
