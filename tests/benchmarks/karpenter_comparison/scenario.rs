//! What is asked of both halves: one Deployment, one NodePool and a node's usual DaemonSets.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use spotwright_k8s::manifests::{Options, Reader};
use spotwright_optimizer::Request;
use spotwright_tests::cluster::objects::{daemon_sets, deployment, node_pool};

/// The instance types that the NodePool allows. Both are spot only, as in the paper.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Types {
    /// All but burstable types, which cannot sustain their score.
    Every,
    /// Categories c, m and r from generation 3 on, amd64, up to 64 vCPUs.
    Typical,
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Pods {
    #[serde(rename = "pods")]
    pub count: u32,
    pub cpu: u32,
    #[serde(rename = "mem")]
    pub gib: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct Scenario {
    pub pods: Pods,
    pub types: Types,
}

impl Scenario {
    /// Each row of the paper's table under both NodePools, fewest pods first.
    pub fn read(path: &Path) -> Vec<Self> {
        let mut table = csv::Reader::from_path(path).expect("the scenarios open");
        let mut rows: Vec<Pods> =
            table.deserialize().map(|row| row.expect("a row is a scenario")).collect();
        rows.sort_by_key(|pods| pods.count);
        rows.into_iter()
            .flat_map(|pods| [Types::Every, Types::Typical].map(|types| Self { pods, types }))
            .collect()
    }

    pub fn name(&self) -> String {
        let types = match self.types {
            Types::Every => "every",
            Types::Typical => "cmr",
        };
        format!("{types}-{}x{}cpu{}gib", self.pods.count, self.pods.cpu, self.pods.gib)
    }

    pub fn deployment(&self) -> Value {
        let Pods { count, cpu, gib } = self.pods;
        deployment("work", count, &cpu.to_string(), &format!("{gib}Gi"))
    }

    pub fn node_pool(&self) -> Value {
        let rule = |key: &str, operator: &str, values: &[&str]| json!({"key": key, "operator": operator, "values": values});
        let spot = rule("karpenter.sh/capacity-type", "In", &["spot"]);
        let requirements = match self.types {
            Types::Every => json!([
                spot,
                rule("kubernetes.io/arch", "In", &["amd64", "arm64"]),
                rule("karpenter.k8s.aws/instance-category", "NotIn", &["t"]),
            ]),
            Types::Typical => json!([
                spot,
                rule("kubernetes.io/arch", "In", &["amd64"]),
                rule("karpenter.k8s.aws/instance-category", "In", &["c", "m", "r"]),
                rule("karpenter.k8s.aws/instance-generation", "Gt", &["2"]),
                rule("karpenter.k8s.aws/instance-cpu", "Lt", &["65"]),
            ]),
        };
        node_pool("default", requirements)
    }

    /// The same objects as `spotwright plan` would read them.
    pub fn request(&self) -> Request {
        let mut reader = Reader::new(Options::default());
        for object in daemon_sets().into_iter().chain([self.node_pool(), self.deployment()]) {
            reader.object("scenario", &object).expect("the object is valid");
        }
        reader.finish().expect("the objects are valid").request
    }
}
