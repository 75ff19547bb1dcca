//! The KubePACS paper's setting: its Ireland offers, its 20 scenarios and its flags.

use std::path::PathBuf;

use serde::Deserialize;
use spotwright_optimizer::{
    Bytes, CapacityType, Market, Millicores, Objective, Overhead, Request, Resources, Workload,
};

use crate::{load_market, made_up_offers, shared_data};

/// A number of pods of one shape.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub struct Scenario {
    pub pods: u32,
    /// vCPUs of a pod.
    pub cpu: u64,
    /// GiB of a pod.
    pub mem: u64,
}

impl Scenario {
    /// These pods for the most work per dollar and with no safety rules, as the paper plans them.
    pub fn request(self) -> Request {
        let shape = Resources::new(Millicores::from_vcpus(self.cpu), Bytes::from_gib(self.mem));
        let mut request = Request::default();
        request.workloads.push(Workload::new("default/Deployment/pods", self.pods, shape));
        request.policy.objective = Objective::WorkPerDollar;
        request.policy.drop_safety_rules();
        request
    }

    /// The flags of `plan` for these pods.
    pub fn flags(self) -> [String; 3] {
        let Self { pods, cpu, mem } = self;
        [format!("--pods={pods}"), format!("--cpu={cpu}"), format!("--memory={mem}Gi")]
    }

    /// The same, with `--overhead none --capacity-type spot --arch amd64 --arch arm64`.
    pub fn request_as_in_paper(self) -> Request {
        let mut request = self.request();
        request.policy.overhead = Overhead::None;
        request.policy.capacity_types = vec![CapacityType::Spot];
        request.policy.architectures = vec!["amd64".into(), "arm64".into()];
        request
    }
}

/// Kim et al., arXiv 2604.24027: a grid of five counts and three shapes, and five irregular cases.
pub fn scenarios() -> Vec<Scenario> {
    let grid = [10, 50, 100, 400, 1000].map(|pods| [(pods, 1, 2), (pods, 1, 4), (pods, 2, 2)]);
    let irregular = [(17, 7, 7), (75, 3, 5), (115, 4, 2), (287, 1, 6), (439, 1, 9)];
    let mut all = [grid.as_flattened(), &irregular].concat();
    all.sort_unstable();
    all.into_iter().map(|(pods, cpu, mem)| Scenario { pods, cpu, mem }).collect()
}

pub fn ireland_offers() -> PathBuf {
    shared_data("market/kubepacs/offers_eu-west-1_2026-02-21.csv")
}

pub fn ireland() -> Market {
    load_market(&ireland_offers())
}

/// The market of [`made_up_offers`], which has the same columns as the paper's.
pub fn made_up_ireland() -> Market {
    load_market(&made_up_offers())
}
