use std::fmt;

/// One way in which a plan is wrong.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{subject}: {problem}")]
#[non_exhaustive]
pub struct Violation {
    /// The kind of rule that is broken.
    pub kind: ViolationKind,
    /// The nodes, workload, pool or commitment at fault.
    pub subject: String,
    /// What is wrong with it.
    pub problem: String,
}

/// What a [`Violation`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ViolationKind {
    /// A pod is lost, counted twice or unknown, or a node is empty.
    PodCount,
    /// The offering is not for sale, or its score or risk is misstated.
    Offering,
    /// A running node is unknown, takes no new pods, or may not be deleted.
    RunningNode,
    /// A node's labels or taints are not those it would have.
    Labels,
    /// The policy rules out the type, its architecture or the capacity type.
    Policy,
    /// The NodePool is unknown, or its requirements are not met.
    NodePool,
    /// A pod's node selector, node affinity or volume rules out the node.
    Selector,
    /// A pod does not tolerate a taint.
    Taint,
    /// Allocatable resources or DaemonSets are misstated.
    Allocatable,
    /// The pods request more than the node has.
    Fit,
    /// Two pods take the same port.
    HostPort,
    /// A `spotwright.io/` annotation is not met.
    Annotation,
    /// Required pod affinity.
    Affinity,
    /// Required pod anti-affinity.
    AntiAffinity,
    /// Required topology spread.
    Spread,
    /// More nodes of an offering than its cap.
    Cap,
    /// More pods in a spot pool than its share.
    PoolShare,
    /// A NodePool's limits.
    Limit,
    /// A commitment does not cover the nodes, or is used beyond its size.
    Commitment,
    /// A node's price is misstated.
    Price,
    /// The budget, a namespace's budget or the largest premium.
    Budget,
    /// A total is not the sum of its parts.
    Totals,
    /// One spot node holds every replica of a workload.
    Replicas,
}

#[derive(Default)]
pub(super) struct Findings(Vec<Violation>);

impl Findings {
    pub fn add(
        &mut self,
        kind: ViolationKind,
        subject: impl fmt::Display,
        problem: impl Into<String>,
    ) {
        self.0.push(Violation { kind, subject: subject.to_string(), problem: problem.into() });
    }

    pub fn into_result(self) -> Result<(), Vec<Violation>> {
        if self.0.is_empty() { Ok(()) } else { Err(self.0) }
    }
}
