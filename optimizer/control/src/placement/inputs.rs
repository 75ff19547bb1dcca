//! What placement knows of nodes and pods, and reads of their use.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Load, OsdReading, Resizable};

#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub name: String,
    /// The whole machine, which is what node-exporter measures.
    pub capacity: Load,
    pub allocatable: Load,
    /// What else metrics may call it: its addresses and host names, in lower case.
    pub aliases: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// Such as `default/Deployment/web`. A bare pod is its own.
    pub workload: String,
    pub node: Option<String>,
    pub requests: Load,
    pub running: bool,
    /// Its annotation.
    pub io_heavy: Option<bool>,
    pub has_volume_claim: bool,
    pub resizable: Option<Box<Resizable>>,
    /// What is wrong with its annotations.
    pub mistakes: Vec<String>,
}

impl Pod {
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// As the decision log names it.
    pub fn subject(&self) -> String {
        format!("{}/Pod/{}", self.namespace, self.name)
    }

    pub fn id(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.uid, &self.name).hash(&mut hasher);
        hasher.finish()
    }
}

pub struct NodeReading {
    /// Names or addresses, the surest first.
    pub names: Vec<String>,
    pub shares: Load,
}

pub struct Osd {
    pub id: String,
    pub host: String,
    pub reading: OsdReading,
}
