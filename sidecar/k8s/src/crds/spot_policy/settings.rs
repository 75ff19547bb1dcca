//! A SpotPolicy's spec, checked and parsed.

use std::time::Duration;

use spotwright_control::nodes::policy::{Rebalancing, Settings};
use spotwright_optimizer::{Overhead, Policy, UsdPerHour};

use super::{Mode, SpotPolicySpec};

/// As on the command line.
const TIMEOUT: Duration = Duration::from_secs(2);
/// Nothing else is looked after during a solve, so it must not outlast a stuck claim's patience by much.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);

impl SpotPolicySpec {
    pub fn settings(&self) -> Result<Settings, String> {
        let (provisioning, rebalancing) = (&self.provisioning, &self.rebalancing);
        let mut plan = Policy::default();
        self.plan.apply_to(&mut plan).map_err(|error| error.to_string())?;
        if plan.overhead == Overhead::None && self.mode == Mode::Provision {
            return Err(
                "overhead: with none, the pods would not fit real nodes; leave it out".into()
            );
        }
        let timeout = self.plan.timeout().map_err(|error| error.to_string())?.unwrap_or(TIMEOUT);
        if timeout > LONGEST_TIMEOUT {
            return Err(format!(
                "timeout: in a cluster the most is {}s",
                LONGEST_TIMEOUT.as_secs()
            ));
        }
        let max_price_age = match provisioning.max_price_age.as_str() {
            "Never" => None,
            text => Some(span("provisioning.maxPriceAge", text)?),
        };
        let after = span("rebalancing.after", &rebalancing.after)?;
        Ok(Settings {
            observes: self.mode == Mode::Observe,
            plan,
            timeout,
            batch_idle: span("provisioning.batchIdle", &provisioning.batch_idle)?,
            batch_max: span("provisioning.batchMax", &provisioning.batch_max)?,
            max_nodes_per_minute: provisioning.max_nodes_per_minute as usize,
            launch_timeout: span("provisioning.launchTimeout", &provisioning.launch_timeout)?,
            max_price_age,
            hold: provisioning.hold,
            steering: provisioning.steering,
            allow_untested_karpenter: provisioning.allow_untested_karpenter,
            launch_ahead_budget: (provisioning.launch_ahead_budget)
                .filter(|budget| *budget > 0.0)
                .map(UsdPerHour),
            rebalancing: (rebalancing.enabled != Some(false)).then(|| Rebalancing {
                overrules_when_empty: rebalancing.enabled == Some(true),
                min_gain: rebalancing.min_gain / 100.0,
                after,
                max_nodes: rebalancing.max_nodes as usize,
                pod_move_cost: rebalancing.pod_move_cost,
            }),
            half_life: span("learning.halfLife", &self.learning.half_life)?,
        })
    }
}

fn span(field: &str, text: &str) -> Result<Duration, String> {
    let span = humantime::parse_duration(text).ok().filter(|span| !span.is_zero());
    span.ok_or_else(|| {
        format!("{field}: {text:?} is not a duration above zero; write \"30s\" or \"1h\"")
    })
}
