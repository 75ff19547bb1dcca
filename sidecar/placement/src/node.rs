//! The little that we keep of a Node.

use serde_json::Value;
use spotwright_agents::placement::{DISK_BYTES_PER_SECOND, Load, Resource};

use crate::annotations::quantity;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Node {
    pub name: String,
    /// The whole machine, which is what node-exporter measures.
    pub capacity: Load,
    pub allocatable: Load,
    /// What else metrics may call it: its addresses and host names, in lower case.
    pub aliases: Vec<String>,
}

impl Node {
    /// `None` until the kubelet has reported its size.
    pub fn read(object: &Value) -> Option<Self> {
        let (metadata, status) = (&object["metadata"], &object["status"]);
        let size = |list: &Value| {
            let amount =
                |r: Resource| quantity(r, list[r.name()].as_str()?).ok().filter(|n| *n > 0);
            Some(Load {
                cpu: amount(Resource::Cpu)? as f64 / 1000.0,
                memory: amount(Resource::Memory)? as f64,
                storage: DISK_BYTES_PER_SECOND,
            })
        };
        let name = metadata["name"].as_str()?;
        let addresses = status["addresses"].as_array().into_iter().flatten();
        let aliases = addresses
            .map(|address| address["address"].as_str())
            .chain([metadata["labels"]["kubernetes.io/hostname"].as_str(), name.split('.').next()]);
        let capacity = size(&status["capacity"])?;
        Some(Self {
            name: name.into(),
            capacity,
            allocatable: size(&status["allocatable"]).unwrap_or(capacity),
            aliases: aliases.flatten().map(str::to_ascii_lowercase).collect(),
        })
    }
}
