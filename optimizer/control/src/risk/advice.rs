//! What a model's predictions mean for the next plan and for placement.

use std::collections::HashMap;

use spotwright_core::OfferingKey;
use spotwright_optimizer::{Bytes, Millicores};

use super::assessment::Assessment;
use super::pools::PlacedRisk;
use crate::mean::Mean;
use crate::{Demand, PodDemand};

/// Nothing without a model of failure: plans know the published and the learned risks already.
pub fn placed_risks(assessment: &Assessment) -> Vec<PlacedRisk<'_, OfferingKey>> {
    let pods = assessment.pods.iter().filter(|_| assessment.is_modelled());
    pods.filter_map(|pod| {
        let node = assessment.node_of(pod);
        Some(PlacedRisk {
            pool: node.pool.as_ref()?,
            monthly_risk: node.monthly_risk?,
            workload: &pod.live.workload,
            risk: pod.risk?,
        })
    })
    .collect()
}

pub fn demand(assessment: &Assessment) -> Demand {
    let mut totals = HashMap::<_, [Mean; 2]>::new();
    // A namespace's bare pods share a name and nothing else.
    for pod in assessment.pods.iter().filter(|pod| !pod.live.workload.ends_with("/*")) {
        for (resource, predicted) in pod.demand.iter().enumerate() {
            if let Some(predicted) = predicted {
                totals.entry(pod.live.workload.clone()).or_default()[resource].add(*predicted);
            }
        }
    }
    let mean = |mean: Mean, unit: f64| mean.get().map(|mean| (mean * unit).round() as u64);
    let workloads = totals.into_iter().map(|(workload, [cpu, memory])| {
        let memory = mean(memory, Bytes::from_gib(1).0 as f64).map(Bytes);
        (workload, PodDemand { cpu: mean(cpu, 1000.0).map(Millicores), memory })
    });
    Demand { at: assessment.at, workloads: workloads.collect() }
}
