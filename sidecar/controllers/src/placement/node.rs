//! The little that we keep of a Node.

use k8s_openapi::api::core::v1;
use kube::ResourceExt;
use spotwright_control::placement::{DISK_BYTES_PER_SECOND, Load, Node, Resource};

use crate::placement::annotations::{Quantities, amount};

/// `None` until the kubelet has reported its size.
pub(crate) fn read_node(object: &v1::Node) -> Option<Node> {
    let (name, status) = (object.metadata.name.as_deref()?, object.status.as_ref()?);
    let size = |list: &Quantities| {
        let amount = |resource| amount(list, resource).ok()?.filter(|n| *n > 0);
        Some(Load {
            cpu: amount(Resource::Cpu)? as f64 / 1000.0,
            memory: amount(Resource::Memory)? as f64,
            storage: DISK_BYTES_PER_SECOND,
        })
    };
    let addresses = status.addresses.iter().flatten().map(|address| Some(address.address.as_str()));
    let host = object.labels().get("kubernetes.io/hostname").map(String::as_str);
    let aliases = addresses.chain([host, name.split('.').next()]);
    let capacity = size(&status.capacity)?;
    Some(Node {
        name: name.into(),
        capacity,
        allocatable: size(&status.allocatable).unwrap_or(capacity),
        aliases: aliases.flatten().map(str::to_ascii_lowercase).collect(),
    })
}
