//! Two local clusters for `spotwright experiment`: real control planes, simulated machines.

pub(crate) mod pod_metrics;
mod side;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use spotwright_optimizer::Market;

pub use self::side::Side;
use crate::flag;

/// How both clusters are set up.
#[derive(Debug, Clone)]
pub struct Conditions {
    /// What the simulated cloud sells. `None` is the bundled market.
    pub market_file: Option<PathBuf>,
    /// From a launch until its node registers.
    pub boot_delay: Duration,
    /// For a trace: how many times faster than usual the autoscalers' timers run.
    pub speed: Option<u32>,
    /// Sets the experimental cluster up just as the baseline.
    pub control: bool,
}

/// Both clusters. They stop when this is dropped.
pub struct ClusterPair {
    /// Karpenter and HPA at their defaults.
    pub baseline: Side,
    /// With Spotwright and the settings that it recommends, unless this is a control.
    pub experimental: Side,
    conditions: Conditions,
    market: Market,
}

impl ClusterPair {
    /// Starts both at once.
    pub fn start(conditions: Conditions) -> Self {
        let market = spotwright_market::load(conditions.market_file.as_deref(), None);
        let market = market.unwrap_or_else(|error| panic!("{error}"));
        let (baseline, experimental) = std::thread::scope(|scope| {
            let baseline = scope.spawn(|| Side::start(&conditions, &market, false));
            let experimental = Side::start(&conditions, &market, !conditions.control);
            (baseline.join().expect("the baseline starts"), experimental)
        });
        Self { baseline, experimental, conditions, market }
    }

    /// Has Karpenter and Spotwright forget which pools were interrupted, so that seeds are independent.
    pub fn forget(&mut self) {
        let Self { baseline, experimental, conditions, market } = self;
        std::thread::scope(|scope| {
            scope.spawn(|| baseline.restart_controllers(conditions, market));
            experimental.restart_controllers(conditions, market);
        });
    }

    /// `spotwright experiment STIMULUS` on these clusters.
    pub fn command(&self, stimulus: &str) -> Command {
        let mut command = crate::spotwright();
        command.args(["experiment", stimulus]);
        command.arg("--baseline-kubeconfig").arg(self.baseline.cluster.kubeconfig());
        command.arg("--experimental-kubeconfig").arg(self.experimental.cluster.kubeconfig());
        command.args(self.conditions.market_file.iter().map(|file| flag("market", file)));
        command.args(self.conditions.speed.map(|speed| format!("--speed={speed}")));
        command.args(self.conditions.control.then_some("--control"));
        command
    }
}
