//! The pods of a service that is in no cluster. They take time to start, on nodes that take time to boot.
//!
//! Pods fill nodes in order. A node is launched when a pod needs it and given back as soon as none
//! does, as with Karpenter's default consolidation. The newest pods are removed first.

use super::service::Model;

/// Times are seconds from the start of the trace.
pub struct Deployment {
    /// When each pod is ready, oldest first, which is also soonest first.
    pods: Vec<f64>,
    /// When each node takes pods.
    nodes: Vec<f64>,
    pod_startup: f64,
    node_startup: f64,
    pods_per_node: usize,
    pub totals: Totals,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    /// Pods count from their creation, ready or not.
    pub replica_minutes: f64,
    /// Nodes count from their launch.
    pub node_minutes: f64,
    /// How often the number of replicas changed.
    pub scalings: u32,
}

impl Deployment {
    /// With `replicas` that have long been ready.
    pub fn new(model: &Model, replicas: u32) -> Self {
        let pods_per_node = model.pods_per_node.max(1) as usize;
        Self {
            pods: vec![f64::NEG_INFINITY; replicas as usize],
            nodes: vec![f64::NEG_INFINITY; (replicas as usize).div_ceil(pods_per_node)],
            pod_startup: model.pod_startup.as_secs_f64(),
            node_startup: model.node_startup.as_secs_f64(),
            pods_per_node,
            totals: Totals::default(),
        }
    }

    /// Sets the replicas, and keeps nodes for `reserved` pods if that is more.
    pub fn scale(&mut self, now: f64, replicas: u32, reserved: u32) {
        self.totals.scalings += u32::from(replicas != self.replicas());
        let nodes = (replicas.max(reserved) as usize).div_ceil(self.pods_per_node);
        self.nodes.resize(nodes, now + self.node_startup);
        self.pods.truncate(replicas as usize);
        for pod in self.pods.len()..replicas as usize {
            self.pods.push(self.nodes[pod / self.pods_per_node].max(now) + self.pod_startup);
        }
    }

    pub fn pass(&mut self, seconds: f64) {
        self.totals.replica_minutes += f64::from(self.replicas()) * seconds / 60.0;
        self.totals.node_minutes += self.nodes.len() as f64 * seconds / 60.0;
    }

    pub fn replicas(&self) -> u32 {
        self.pods.len() as u32
    }

    /// How many of the present pods were ready by `time`.
    pub fn ready_by(&self, time: f64) -> u32 {
        self.pods.partition_point(|ready| *ready <= time) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_with_no_room_waits_for_its_node_too() {
        let mut deployment = Deployment::new(&Model::default(), 3);
        deployment.scale(100.0, 5, 0);
        let ready = [129.0, 130.0, 189.0, 190.0].map(|time| deployment.ready_by(time));
        assert_eq!((ready, deployment.nodes.len()), ([3, 4, 4, 5], 2));
    }

    #[test]
    fn a_node_launched_early_spares_that_wait_and_goes_when_it_is_not_wanted() {
        let mut deployment = Deployment::new(&Model::default(), 4);
        deployment.scale(0.0, 4, 5);
        deployment.scale(60.0, 5, 5);
        assert_eq!(deployment.ready_by(90.0), 5);
        deployment.scale(120.0, 4, 4);
        assert_eq!(deployment.nodes.len(), 1);
    }
}
