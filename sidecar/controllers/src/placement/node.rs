//! The little that we keep of a Node.

use k8s_openapi::api::core::v1;
use kube::ResourceExt;
use spotwright_control::placement::{DISK_BYTES_PER_SECOND, Load, Resource};

use crate::placement::annotations::{Quantities, amount};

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
    pub fn read(object: &v1::Node) -> Option<Self> {
        let (name, status) = (object.metadata.name.as_deref()?, object.status.as_ref()?);
        let size = |list: &Quantities| {
            let amount = |resource| amount(list, resource).ok()?.filter(|n| *n > 0);
            Some(Load {
                cpu: amount(Resource::Cpu)? as f64 / 1000.0,
                memory: amount(Resource::Memory)? as f64,
                storage: DISK_BYTES_PER_SECOND,
            })
        };
        let addresses =
            status.addresses.iter().flatten().map(|address| Some(address.address.as_str()));
        let host = object.labels().get("kubernetes.io/hostname").map(String::as_str);
        let aliases = addresses.chain([host, name.split('.').next()]);
        let capacity = size(&status.capacity)?;
        Some(Self {
            name: name.into(),
            capacity,
            allocatable: size(&status.allocatable).unwrap_or(capacity),
            aliases: aliases.flatten().map(str::to_ascii_lowercase).collect(),
        })
    }
}
