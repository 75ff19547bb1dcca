//! The simulator under every `replay` command. Everything here is a simulation.
//!
//! It has one clock and one loop. Each of the `replays` is a [`Scenario`] with the parts that it needs switched on.
//! Spotwright's side calls the product's own decisions. All else is a model, and is the same for every strategy.
//! Each tick runs these steps:
//!
//! | Step | In | Models | On for |
//! |---|---|---|---|
//! | prices, boots, interruptions | `cloud`, `billing`, `cluster` | EC2 | `cluster`, `market` |
//! | replicas and Jobs | `demand`, `service` | Traffic, autoscalers, and work that ends sooner on faster nodes | `cluster`, `scaling` |
//! | pods that end and are made again | `turnover` | Recorded use on equal nodes, under kube-scheduler and an extender | `placement` |
//! | evictions and bindings | `scheduler` | Drains under PodDisruptionBudgets, and kube-scheduler | `cluster` |
//! | purchases, waves and guards | `spotwright` | Only the loop around the decisions | `cluster` |
//! | purchases and consolidation | `karpenter`, `consolidation` | Karpenter | `cluster` |
//! | purchases of a whole fleet | `reviews` | A buyer that plans afresh every few days | `market` |

mod billing;
mod cloud;
mod cluster;
mod consolidation;
mod demand;
mod karpenter;
pub mod models;
mod outcome;
pub(crate) mod replays;
mod reviews;
mod scenario;
mod scheduler;
mod service;
mod spotwright;
mod turnover;

use std::time::Duration;

use spotwright_optimizer::Error;

use self::cloud::Cloud;
use self::cluster::Cluster;
use self::demand::Workloads;
use self::karpenter::Karpenter;
pub use self::outcome::{Outcome, Sample};
pub use self::replays::cluster::simulate;
use self::reviews::Reviewer;
pub use self::scenario::{Demand, Job, Part, Scenario, Strategy, Traffic};
use self::spotwright::Spotwright;
use self::turnover::Turnover;

/// The HorizontalPodAutoscaler's period, and the time for which Karpenter validates a consolidation.
const TICK: Duration = Duration::from_secs(15);
pub(crate) const DAY: Duration = Duration::from_hours(24);

/// One run of a scenario.
struct Simulation<'a> {
    /// With the clock, the cloud and the bill. It has no node or pod unless the scenario gives it some.
    cluster: Cluster<'a>,
    workloads: Workloads<'a>,
    turnover: Option<Turnover<'a>>,
    /// It runs only beside Karpenter.
    spotwright: Option<Spotwright<'a>>,
    karpenter: Option<Karpenter>,
    reviewer: Option<Reviewer<'a>>,
}

impl<'a> Simulation<'a> {
    /// With every part off.
    fn new(scenario: &'a Scenario) -> Result<Self, Error> {
        let cluster = Cluster::new(scenario, Cloud::new(scenario)?);
        let (turnover, spotwright, karpenter, reviewer) = Default::default();
        let workloads = Workloads::new(scenario);
        Ok(Self { cluster, workloads, turnover, spotwright, karpenter, reviewer })
    }

    /// Calls `progress` with the length of each tick that it has simulated.
    fn run(&mut self, progress: &dyn Fn(Duration)) -> Result<(), Error> {
        let Self { cluster, workloads, turnover, spotwright, karpenter, reviewer } = self;
        let Scenario { length, tick, .. } = *cluster.scenario;
        while cluster.elapsed() < length {
            cluster.follow_prices()?;
            let lost = cluster.boot_and_interrupt();
            workloads.advance(cluster);
            if let Some(turnover) = turnover {
                turnover.advance(cluster);
            }
            if let Some(karpenter) = karpenter {
                cluster.drain();
                let ceded = match spotwright {
                    Some(ours) => ours.round(cluster, lost, &workloads.expected)?,
                    None => {
                        cluster.bind();
                        cluster.needing_nodes()
                    }
                };
                karpenter.provision(cluster, &ceded)?;
                karpenter.consolidation.run(cluster);
            }
            if let Some(reviewer) = reviewer {
                reviewer.advance(cluster)?;
            }
            cluster.pass(tick);
            progress(tick);
        }
        Ok(())
    }
}
