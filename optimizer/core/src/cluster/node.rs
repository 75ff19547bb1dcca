//! A Node.

use crate::{Labels, Resources, Taint, names};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Node {
    pub name: String,
    pub uid: String,
    pub provider_id: Option<String>,
    /// Its IP addresses and host names.
    pub addresses: Vec<String>,
    pub labels: Labels,
    /// In the order of `spec.taints`.
    pub taints: Vec<Taint>,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub ready: bool,
    pub cordoned: bool,
    pub deleting: bool,
    /// By Karpenter's labels.
    pub registered: bool,
    pub initialized: bool,
    pub do_not_disrupt: bool,
}

impl Node {
    /// The index of our taint.
    pub fn reservation(&self) -> Option<usize> {
        self.taints.iter().position(|taint| taint.key == names::RESERVED)
    }
}
