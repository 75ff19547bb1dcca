//! From forecasts to the replicas that they call for.

use std::time::Duration;

use super::bursts::Burst;
use super::fleet::Fleet;
use super::headroom::Outlook;
use super::lare::Lare;
use super::{Settings, State};
use crate::forecast::{Forecast, bounded};

/// Start-up times beyond this many intervals count as this many, which bounds the stored state.
const MAX_LEAD: usize = 60;

impl State {
    pub(super) fn needs(
        &self,
        rate: Option<f64>,
        load: Option<f64>,
        leads: &Leads,
        fleet: &Fleet,
        settings: &Settings,
    ) -> Needs {
        let target_cpu = self.lare.as_ref().and_then(Lare::target_cpu).unwrap_or(settings.target());
        let lead = if self.lare.is_some() { 1 } else { leads.pod };
        let forecast = rate.and(self.forecaster.forecast(lead));
        let cost = settings.capacity().map(f64::recip).or(self.request_cost.get());
        let (Some(rate), Some(cost)) = (rate, cost) else {
            let now = fleet.replicas_for(load.unwrap_or_default() / target_cpu);
            return Needs { now, ahead: now, forecast, target_cpu, follows_cpu: true };
        };
        // CPU that the requests do not explain, such as a backlog's or a slower release's, is taken to stay.
        // CPU is often averaged over two intervals, so the one before may explain it too.
        let explained = cost * rate.max(self.forecaster.value_before_last());
        let other = load.map_or(0.0, |load| (load - explained).max(0.0));
        let load_in = |steps| {
            let rates = self.forecaster.forecast(steps);
            let rates = rates.unwrap_or(Forecast { value: rate, low: rate, high: rate });
            let load = |rate: f64| bounded(cost * rate + other);
            Forecast { value: load(rates.value), low: load(rates.low), high: load(rates.high) }
        };
        if self.lare.is_some() {
            let replicas = |steps| fleet.replicas_for(load_in(steps).value / target_cpu);
            let (now, ahead) = (replicas(1), replicas(leads.node));
            return Needs { now, ahead, forecast, target_cpu, follows_cpu: false };
        }
        let time = self.decided_ms.unwrap_or_default() as f64 / 1000.0;
        let outlook = |first, last, warning| {
            let burst = self.bursts.within(time, settings.interval_seconds(), warning);
            let burst = burst.map(|burst| Burst { rise: bounded(cost * burst.rise), ..burst });
            Outlook { first: load_in(first), last: load_in(last), burst }
        };
        // The many pods that a burst takes will need new nodes, so they get a node's warning.
        let soon = outlook(1, leads.pod, leads.node);
        let later = outlook(leads.node, leads.node, 2 * leads.node - leads.pod);
        let [now, ahead] = [&soon, &later]
            .map(|outlook| outlook.replicas(target_cpu, fleet, settings.max_replicas));
        let planned = soon.likely_load() / fleet.capacity(now);
        let target_cpu = if planned > 0.0 { planned.min(target_cpu) } else { target_cpu };
        Needs { now, ahead, forecast, target_cpu, follows_cpu: false }
    }
}

/// The replicas that the load calls for, before limits and the cooldown.
pub(super) struct Needs {
    pub now: u32,
    /// One node start-up later.
    pub ahead: u32,
    pub forecast: Option<Forecast>,
    pub target_cpu: f64,
    pub follows_cpu: bool,
}

/// The last interval that a decision must provide for, since the next decision comes too late for it.
pub(super) struct Leads {
    pub pod: usize,
    pub node: usize,
}

impl Leads {
    pub fn of(settings: &Settings) -> Self {
        let after = |delay: Duration| {
            let intervals = (delay.as_secs_f64() / settings.interval_seconds()).ceil();
            (intervals as usize).min(MAX_LEAD) + 1
        };
        let both = settings.pod_startup.saturating_add(settings.node_startup);
        Self { pod: after(settings.pod_startup), node: after(both) }
    }
}
