//! How many replicas a workload should have. The controller and the replay both call [`Scaler::decide`].
//!
//! The request rate is forecast and turned into load, in pods, by the CPU that a request takes. The
//! method sets the headroom on that load and the cooldown. Replicas are added at once, and removed only
//! when every measurement was usable and fewer were enough for the whole cooldown. Beside an HPA, a
//! decision sets a [`Floor`] instead.

mod bursts;
mod cooldown;
mod decision;
mod fleet;
mod fleet_stats;
mod floor;
mod guard;
mod headroom;
mod lare;
mod measurement;
mod needs;
mod observation;
mod ownership;
mod request_cost;
pub mod speed_check;
mod stored;

use std::cmp::Ordering;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use self::bursts::Bursts;
use self::cooldown::RecentNeeds;
pub use self::decision::{Decision, Reason};
use self::fleet::Fleet;
pub use self::fleet_stats::{FleetStats, WorkloadStats};
pub use self::floor::Floor;
pub use self::guard::{GuardedScaler, TargetPods};
use self::lare::Lare;
pub use self::measurement::{Measurement, Reading, Target};
use self::needs::{Leads, Needs};
pub use self::observation::{Observation, Settings, Unusable};
pub use self::ownership::{LiveHpa, LiveScaler};
use self::request_cost::RequestCost;
pub use self::stored::StateError;
use crate::forecast::Forecaster;
pub use crate::forecast::Method;

/// A decision this many intervals after the last one follows a gap.
const GAP_INTERVALS: f64 = 2.5;
/// Pods that use this share of their CPU request may be throttled.
const SATURATED: f64 = 0.95;
/// In intervals, for the default method. It can be short because a running pod is kept on easier terms.
const COOLDOWN: usize = 1;

/// What has been learned about one workload. [`Scaler::save`] and [`Scaler::restore`] carry it over a restart.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scaler {
    state: Option<State>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct State {
    /// When the last interval was counted, since 1970.
    decided_ms: Option<i64>,
    forecaster: Forecaster,
    request_cost: RequestCost,
    recent_needs: RecentNeeds,
    bursts: Bursts,
    lare: Option<Lare>,
}

impl Scaler {
    /// Learns from `seen` and decides. Call it once an interval; a call within half an interval of
    /// the last one decides without learning.
    pub fn decide(
        &mut self,
        seen: &Observation,
        now: DateTime<Utc>,
        settings: &Settings,
    ) -> Decision {
        let (method, interval) = (settings.method, settings.interval);
        self.state.take_if(|state| !state.forecaster.is_for(method, interval));
        let state = self.state.get_or_insert_with(|| State {
            decided_ms: None,
            forecaster: Forecaster::new(method, interval, &[]),
            request_cost: RequestCost::default(),
            recent_needs: RecentNeeds::default(),
            bursts: Bursts::default(),
            lare: (method == Method::Lare).then(Lare::new),
        });
        state.decide(seen, now, settings)
    }
}

impl State {
    fn decide(&mut self, seen: &Observation, now: DateTime<Utc>, settings: &Settings) -> Decision {
        let elapsed = self.decided_ms.map(|last| {
            now.timestamp_millis().saturating_sub(last) as f64
                / 1000.0
                / settings.interval_seconds()
        });
        let is_new_interval = elapsed.is_none_or(|intervals| intervals.abs() >= 0.5);
        let follows_gap =
            elapsed.is_some_and(|intervals| !(-0.5..GAP_INTERVALS).contains(&intervals));
        let fleet = Fleet::of(seen);
        let requests = Unusable::check(seen.requests);
        let load = Unusable::check(seen.busy_pods).map(|busy| busy * fleet.speed);
        let leads = Leads::of(settings);
        self.forecaster.set_horizons(&[1, leads.pod, leads.node]);
        if is_new_interval {
            self.decided_ms = Some(now.timestamp_millis());
            if let Ok(rate) = requests {
                self.learn(now, rate, load.ok(), &fleet, settings);
            }
        }

        let needs = self.needs(requests.ok(), load.ok(), &leads, &fleet, settings);
        let doubt = match (requests, load) {
            (Err(why), _) => Some(Reason::UnusableRequests(why)),
            (_, Err(why)) if settings.capacity().is_none() => Some(Reason::UnusableCpu(why)),
            _ => follows_gap.then_some(Reason::UnusableRequests(Unusable::Gap)),
        };
        // Whatever is unknown may have needed every replica, so a whole cooldown must follow it.
        let unknown = doubt.is_some() || elapsed.is_none();
        let needed = if unknown { needs.now.max(seen.replicas) } else { needs.now };
        if is_new_interval {
            self.recent_needs.push(needed);
        } else {
            self.recent_needs.raise(needed);
        }

        let cooldown = self.lare.as_ref().map_or(COOLDOWN, Lare::cooldown);
        let held = self.recent_needs.most(cooldown);
        let (replicas, reason) = settle(seen, &needs, held, doubt, settings);
        if reason == Reason::PodsNotReady {
            // When the pods return, the last interval's rate is still that of the outage.
            self.recent_needs.raise(seen.replicas);
        }
        let ahead = if replicas == 0 { 0 } else { settings.limit(needs.ahead).max(replicas) };
        Decision {
            replicas,
            replicas_ahead: ahead,
            needed: settings.limit(needs.now),
            forecast: needs.forecast,
            target_cpu: needs.target_cpu,
            cooldown: settings.interval.saturating_mul(cooldown as u32),
            reason,
        }
    }

    fn learn(
        &mut self,
        now: DateTime<Utc>,
        rate: f64,
        load: Option<f64>,
        fleet: &Fleet,
        settings: &Settings,
    ) {
        let ready_capacity = fleet.ready_capacity() * headroom::full_use(settings.target());
        let expected = self.forecaster.forecast(1);
        self.forecaster.observe(now, rate);
        if let Some(lare) = &mut self.lare {
            lare.learn(rate);
        } else if let Some(expected) = expected.filter(|_| self.forecaster.follows_on()) {
            let time = now.timestamp_millis() as f64 / 1000.0;
            self.bursts.learn(time, settings.interval_seconds(), rate, expected);
        }
        if let Some(load) = load.filter(|_| ready_capacity > 0.0) {
            self.request_cost.learn(rate, load, load >= SATURATED * ready_capacity);
        }
    }
}

/// Applies the limits and every reason not to scale down. `held` is the most needed within the cooldown.
fn settle(
    seen: &Observation,
    needs: &Needs,
    held: u32,
    doubt: Option<Reason>,
    settings: &Settings,
) -> (u32, Reason) {
    let current = seen.replicas;
    let wanted = settings.limit(needs.now);
    if current == 0 {
        return (0, Reason::Suspended);
    }
    if let Some(doubt) = doubt {
        return (wanted.max(current), doubt);
    }
    let replicas = wanted.max(settings.limit(held.min(current)));
    // With hardly a pod ready, requests fail before they are counted, and the rate says too little.
    if replicas < current && seen.ready_replicas < replicas {
        return (settings.limit(current), Reason::PodsNotReady);
    }
    let reason = match replicas.cmp(&current) {
        _ if replicas > wanted && replicas == current => Reason::CoolingDown,
        _ if needs.now > wanted => Reason::AtMaximum,
        _ if needs.now < wanted && replicas == wanted => Reason::AtMinimum,
        _ if needs.follows_cpu => Reason::FollowingCpu,
        Ordering::Greater => Reason::ScaleUp,
        Ordering::Less => Reason::ScaleDown,
        Ordering::Equal => Reason::Steady,
    };
    (replicas, reason)
}
