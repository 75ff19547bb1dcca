//! What is asked of both halves: one Deployment, one NodePool and a node's usual DaemonSets.

use serde_json::{Value, json};
use spotwright_k8s::manifests::{Options, Reader};
use spotwright_optimizer::{Objective, Request};
use spotwright_tests::cluster::objects::{daemon_sets, deployment, node_pool, requirement};
use spotwright_tests::paper;

/// The instance types that the NodePool allows. Both are spot only, as in the paper.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Types {
    /// All but burstable types, which cannot sustain their score.
    Every,
    /// Categories c, m and r from generation 3 on, amd64, up to 64 vCPUs.
    Typical,
}

#[derive(Debug, Clone, Copy)]
pub struct Scenario {
    pub demand: paper::Scenario,
    pub types: Types,
}

impl Scenario {
    /// Each row of the paper's table under both NodePools, fewest pods first.
    pub fn all() -> Vec<Self> {
        let both = |demand| [Types::Every, Types::Typical].map(|types| Self { demand, types });
        paper::scenarios().into_iter().flat_map(both).collect()
    }

    pub fn name(&self) -> String {
        let types = match self.types {
            Types::Every => "every",
            Types::Typical => "cmr",
        };
        format!("{types}-{}x{}cpu{}gib", self.demand.pods, self.demand.cpu, self.demand.mem)
    }

    pub fn deployment(&self) -> Value {
        let paper::Scenario { pods, cpu, mem } = self.demand;
        deployment("work", pods, &cpu.to_string(), &format!("{mem}Gi"))
    }

    pub fn node_pool(&self) -> Value {
        let spot = requirement("karpenter.sh/capacity-type", "In", &["spot"]);
        let requirements = match self.types {
            Types::Every => json!([
                spot,
                requirement("kubernetes.io/arch", "In", &["amd64", "arm64"]),
                requirement("karpenter.k8s.aws/instance-category", "NotIn", &["t"]),
            ]),
            Types::Typical => json!([
                spot,
                requirement("kubernetes.io/arch", "In", &["amd64"]),
                requirement("karpenter.k8s.aws/instance-category", "In", &["c", "m", "r"]),
                requirement("karpenter.k8s.aws/instance-generation", "Gt", &["2"]),
                requirement("karpenter.k8s.aws/instance-cpu", "Lt", &["65"]),
            ]),
        };
        node_pool("default", requirements)
    }

    /// The same objects as `spotwright plan` would read them, under the settings of the cluster's policy.
    pub fn request(&self) -> Request {
        let mut reader = Reader::new(Options::default());
        for object in daemon_sets().into_iter().chain([self.node_pool(), self.deployment()]) {
            reader.object("scenario", &object).expect("the object is valid");
        }
        let mut request = reader.finish().expect("the objects are valid").request;
        request.policy.objective = Objective::WorkPerDollar;
        request.policy.drop_safety_rules();
        request
    }
}
