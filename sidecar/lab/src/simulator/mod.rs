//! A cluster over days, under Karpenter alone or with Spotwright. Everything here is a simulation.
//!
//! Spotwright's side calls the controller's own decisions. All else is a model, and is the same for every
//! [`Strategy`]. Each tick runs these steps:
//!
//! | Step | In | Models |
//! |---|---|---|
//! | prices, boots, interruptions | `cloud`, `cluster` | EC2 |
//! | replicas and Jobs | `demand`, `service` | Traffic, the HorizontalPodAutoscaler, and work that ends sooner on faster nodes |
//! | evictions and bindings | `scheduler` | Drains under PodDisruptionBudgets, and kube-scheduler |
//! | purchases, waves and guards | `spotwright` | Only the loop around the decisions |
//! | purchases and consolidation | `karpenter`, `consolidation` | Karpenter |

mod cloud;
mod cluster;
mod consolidation;
mod demand;
mod karpenter;
pub mod models;
mod outcome;
mod scenario;
mod scheduler;
mod service;
mod spotwright;

use std::time::Duration;

use spotwright_optimizer::Error;

use self::cloud::Cloud;
use self::cluster::Cluster;
use self::demand::Workloads;
use self::karpenter::Karpenter;
pub use self::outcome::{Outcome, Sample};
pub use self::scenario::{Demand, Job, Part, Scenario, Strategy, Traffic};
use self::spotwright::Spotwright;

/// The HorizontalPodAutoscaler's period, and the time for which Karpenter validates a consolidation.
const TICK: Duration = Duration::from_secs(15);
/// A pod that has had no node for this long is not just waiting for a boot.
const LONG_WAIT: Duration = Duration::from_mins(10);

/// Calls `progress` with the length of each tick that it has simulated.
pub fn simulate(
    scenario: &Scenario,
    strategy: Strategy,
    progress: &dyn Fn(Duration),
) -> Result<Outcome, Error> {
    let mut cluster = Cluster::new(scenario, Cloud::new(scenario)?, strategy);
    let mut ours = match strategy {
        Strategy::Spotwright => Some(Spotwright::new(scenario, &cluster)?),
        _ => None,
    };
    let forecasts = ours.is_some() && scenario.forecasts;
    let mut workloads = Workloads::new(scenario, &cluster, forecasts);
    let mut karpenter = Karpenter::new(strategy == Strategy::KarpenterBalanced);

    while cluster.elapsed() < scenario.length {
        cluster.follow_prices()?;
        let lost = cluster.boot_and_interrupt();
        workloads.advance(&mut cluster);
        cluster.drain();
        let ceded = match &mut ours {
            Some(ours) => ours.round(&mut cluster, lost, &workloads.expected)?,
            None => {
                cluster.bind();
                cluster.needing_nodes()
            }
        };
        karpenter.provision(&mut cluster, &ceded)?;
        karpenter.consolidation.run(&mut cluster);
        cluster.pass(TICK);
        progress(TICK);
    }
    let waves = ours.map_or(0, |ours| ours.waves);
    let pods_waiting =
        cluster.waiting.values().filter(|pod| pod.created < Some(cluster.now - LONG_WAIT)).count();
    Ok(Outcome {
        slo_miss_share: workloads.slo_miss_share(),
        waves,
        pods_waiting,
        ..cluster.outcome
    })
}
