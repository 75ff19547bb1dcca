//! A cluster over days, under Karpenter alone or with Spotwright.

use std::time::Duration;

use spotwright_optimizer::Error;

use crate::simulator::{Karpenter, Outcome, Scenario, Simulation, Spotwright, Strategy};

/// A pod that has had no node for this long is not just waiting for a boot.
const LONG_WAIT: Duration = Duration::from_mins(10);

/// Calls `progress` with the length of each tick that it has simulated.
pub fn simulate(
    scenario: &Scenario,
    strategy: Strategy,
    progress: &dyn Fn(Duration),
) -> Result<Outcome, Error> {
    let (mut simulation, is_ours) = (Simulation::new(scenario)?, strategy == Strategy::Spotwright);
    simulation.spotwright =
        is_ours.then(|| Spotwright::new(scenario, &simulation.cluster)).transpose()?;
    simulation.karpenter = Some(Karpenter::new(strategy == Strategy::KarpenterBalanced));
    simulation.workloads.serve_traffic(&simulation.cluster, is_ours && scenario.forecasts);
    simulation.run(progress)?;

    let Simulation { cluster, workloads, spotwright, .. } = simulation;
    let long_ago = Some(cluster.now - LONG_WAIT);
    Ok(Outcome {
        name: strategy,
        slo_miss_share: 1.0 - workloads.slo_attainment(),
        waves: spotwright.map_or(0, |ours| ours.waves),
        pods_waiting: cluster.waiting.values().filter(|pod| pod.created < long_ago).count(),
        ..cluster.outcome
    })
}
