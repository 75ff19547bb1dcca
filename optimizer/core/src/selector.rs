//! Labels, selectors and taints, with Kubernetes's matching rules.

use std::collections::BTreeMap;
use std::fmt;

/// Labels of a node or a pod.
pub type Labels = BTreeMap<String, String>;

/// Node labels that every cloud has.
pub mod label {
    /// CPU architecture.
    pub const ARCH: &str = "kubernetes.io/arch";
    /// Operating system.
    pub const OS: &str = "kubernetes.io/os";
    /// The node's name.
    pub const HOSTNAME: &str = "kubernetes.io/hostname";
    /// Instance type.
    pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
    /// Region.
    pub const REGION: &str = "topology.kubernetes.io/region";
    /// Zone name.
    pub const ZONE: &str = "topology.kubernetes.io/zone";
    /// `spot` or `on-demand`.
    pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
    /// The NodePool's name.
    pub const NODE_POOL: &str = "karpenter.sh/nodepool";
}

/// How a [`Requirement`] compares a label.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Operator {
    /// Equal to one of the values.
    #[default]
    In,
    /// Absent, or equal to none of the values.
    NotIn,
    /// Present.
    Exists,
    /// Absent.
    DoesNotExist,
    /// An integer above the value.
    Gt,
    /// An integer below the value.
    Lt,
    /// An integer at or above the value. NodePools only.
    Gte,
    /// An integer at or below the value. NodePools only.
    Lte,
}

/// One condition on one label.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Requirement {
    /// The label.
    pub key: String,
    /// The comparison.
    pub operator: Operator,
    /// What it is compared with.
    pub values: Vec<String>,
    /// On a NodePool: the fewest distinct values that a pod's possible types must have.
    pub min_values: Option<u32>,
}

impl Requirement {
    /// A requirement with no `min_values`.
    pub fn new<V: Into<String>>(
        key: impl Into<String>,
        operator: Operator,
        values: impl IntoIterator<Item = V>,
    ) -> Self {
        Self {
            key: key.into(),
            operator,
            values: values.into_iter().map(Into::into).collect(),
            min_values: None,
        }
    }

    /// Whether a label with this value, or an absent one, meets the requirement.
    pub fn allows(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|v| self.values.iter().any(|w| w == v));
        let order = || {
            let (have, bound): (i64, i64) =
                (value?.parse().ok()?, self.values.first()?.parse().ok()?);
            Some(have.cmp(&bound))
        };
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(|o| o.is_gt()),
            Operator::Lt => order().is_some_and(|o| o.is_lt()),
            Operator::Gte => order().is_some_and(|o| o.is_ge()),
            Operator::Lte => order().is_some_and(|o| o.is_le()),
        }
    }

    /// Whether `labels` meet the requirement.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.allows(labels.get(&self.key).map(String::as_str))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.key, self.operator)?;
        if self.values.is_empty() { Ok(()) } else { write!(f, " [{}]", self.values.join(", ")) }
    }
}

/// Nodes that meet every requirement of at least one term.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct NodeSelector {
    /// What to call the rule in messages: `nodeSelector`, `node affinity`, `volume data-0`.
    pub origin: String,
    /// Alternatives. As in Kubernetes, an empty term selects no node.
    pub terms: Vec<Vec<Requirement>>,
    /// True for a bound volume's zone. Topology spread counts nodes that such a selector rules out.
    pub from_volume: bool,
}

impl NodeSelector {
    /// A selector of the pod's own.
    pub fn new(origin: impl Into<String>, terms: Vec<Vec<Requirement>>) -> Self {
        Self { origin: origin.into(), terms, from_volume: false }
    }

    /// Whether a node with `labels` is selected.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.selects(|key| labels.get(key).map(String::as_str))
    }

    /// Whether a node is selected, given each of its labels.
    pub fn selects<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        Self::any_term_selects(&self.terms, label)
    }

    pub(crate) fn any_term_selects<'a>(
        terms: &[Vec<Requirement>],
        label: impl Fn(&str) -> Option<&'a str>,
    ) -> bool {
        let holds = |rule: &Requirement| rule.allows(label(&rule.key));
        terms.iter().any(|term| !term.is_empty() && term.iter().all(holds))
    }
}

/// Pods by namespace and label.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct PodSelector {
    /// `None` is every namespace, and an empty list selects no pod.
    pub namespaces: Option<Vec<String>>,
    /// All must hold.
    pub requirements: Vec<Requirement>,
}

impl PodSelector {
    /// Whether a pod in `namespace` with `labels` is selected.
    pub fn matches(&self, namespace: &str, labels: &Labels) -> bool {
        self.namespaces.as_ref().is_none_or(|all| all.iter().any(|n| n == namespace))
            && self.requirements.iter().all(|r| r.matches(labels))
    }
}

/// What a taint does to pods that do not tolerate it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum TaintEffect {
    /// They are not scheduled.
    #[default]
    NoSchedule,
    /// They are scheduled only when nothing else fits.
    PreferNoSchedule,
    /// They are not scheduled, and are evicted.
    NoExecute,
}

/// A mark that keeps pods off a node.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Taint {
    /// The key.
    pub key: String,
    /// The value, possibly empty.
    pub value: String,
    /// The effect.
    pub effect: TaintEffect,
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{:?}", self.key, self.value, self.effect)
    }
}

/// A pod's leave to run despite a taint. The default tolerates everything.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Toleration {
    /// `None` is any key.
    pub key: Option<String>,
    /// `None` is any value, as with the operator `Exists`.
    pub value: Option<String>,
    /// `None` is any effect.
    pub effect: Option<TaintEffect>,
}

impl Toleration {
    /// Whether it covers `taint`.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.key.as_ref().is_none_or(|k| *k == taint.key)
            && self.value.as_ref().is_none_or(|v| *v == taint.value)
            && self.effect.is_none_or(|e| e == taint.effect)
    }
}
