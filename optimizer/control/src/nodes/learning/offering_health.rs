//! Turns the history into edits of the market.
//!
//! An interruption `age` ago counts `2^(-age / half_life)`. A pool's monthly rate of interruptions is
//!
//! ```text
//! rate = (published_rate × PRIOR + interruptions) / (PRIOR + node_months)
//! risk = max(published_risk, 1 − e^(−rate))
//! ```
//!
//! where `node_months` is what the pool's running nodes add up to under the same fading. So one loss
//! among thousands of nodes changes nothing, and the same loss among three nodes does.

use std::collections::BTreeMap;
use std::f64::consts::LN_2;
use std::time::Duration;

use spotwright_core::cluster::StateNode;
use spotwright_core::time::{Time, since};
use spotwright_core::{Catalog, OfferingKey};
use spotwright_optimizer::{Bytes, CapacityType, Market, ZoneId};

use super::History;
use super::closure::{self, Closure};

/// Node-months of experience that the published band is worth. One lone loss adds about one band.
const PRIOR: f64 = 20.0;
const MONTH: Duration = Duration::from_hours(730);
/// From this risk on a pool is not bought at all, whatever the objective makes of risk.
pub(in crate::nodes) const UNUSABLE_RISK: f64 = 0.5;
/// As long as Karpenter's AWS provider avoids an offering that had no capacity.
const FIRST_PAUSE: Duration = Duration::from_mins(3);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
/// The part of a half-life after a storm in which nothing new goes to spot.
const STORM_SHELTER: f64 = 0.25;

/// What one policy makes of the history at one moment.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct OfferingHealth {
    pub risks: BTreeMap<OfferingKey, f64>,
    /// Offerings that are not to be bought, with the reason.
    pub set_aside: BTreeMap<OfferingKey, &'static str>,
    pub closed: Vec<Closure>,
    pub memory: BTreeMap<String, Bytes>,
    /// The largest share of a workload's pods to put on spot while a storm fades.
    pub spot_share: Option<f64>,
}

impl OfferingHealth {
    pub fn of(
        history: &History,
        fleet: &[StateNode],
        catalog: &Catalog,
        node_pools: &[String],
        half_life: Duration,
        now: Time,
    ) -> Self {
        let half_lives = |then| since(then, now).div_duration_f64(half_life);
        let mut health = Self::default();

        let mut interruptions: BTreeMap<&OfferingKey, f64> = BTreeMap::new();
        for loss in &history.interruptions {
            *interruptions.entry(&loss.offering).or_default() += (-half_lives(loss.at)).exp2();
        }
        for (key, interruptions) in interruptions {
            let Some(offering) = catalog.offering(key) else { continue };
            let nodes = fleet.iter().filter(|node| node.offering.as_ref() == Some(key)).count();
            let node_months = nodes as f64 * half_life.div_duration_f64(MONTH) / LN_2;
            let published = offering.planned_risk();
            let rate = (-(-published).ln_1p() * PRIOR + interruptions) / (PRIOR + node_months);
            let risk = -(-rate).exp_m1();
            // Below a tenth of a point the interruptions have faded, and the published band stands again.
            if risk > published + 0.001 {
                health.risks.insert(key.clone(), risk);
                if risk >= UNUSABLE_RISK {
                    health.set_aside.insert(key.clone(), "interruptions");
                }
            }
        }

        let mut failures: BTreeMap<&OfferingKey, (u32, Time)> = BTreeMap::new();
        for loss in history.launch_failures.iter().filter(|l| since(l.at, now) < 2 * LONGEST_PAUSE)
        {
            let (count, last) = failures.entry(&loss.offering).or_insert((0, loss.at));
            (*count, *last) = (*count + 1, loss.at.max(*last));
        }
        for (key, (count, last)) in failures {
            let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(count - 1));
            if since(last, now) < pause.min(LONGEST_PAUSE) {
                health.set_aside.insert(key.clone(), "a failed launch");
            }
        }

        let recent =
            history.launch_failures.iter().filter(|loss| since(loss.at, now) < FIRST_PAUSE);
        health.closed = closure::of(recent.collect(), fleet);

        for seen in history.memory.iter().filter(|seen| node_pools.contains(&seen.node_pool)) {
            let least = health.memory.entry(seen.instance_type.clone()).or_insert(seen.bytes);
            *least = seen.bytes.min(*least);
        }

        let recovery =
            history.storm.map(|at| (half_lives(at) - STORM_SHELTER) / (1.0 - STORM_SHELTER));
        health.spot_share = recovery.filter(|share| *share < 1.0).map(|share| share.max(0.0));
        health
    }

    /// It also closes the pools that the market itself, or the risk agent, gives too high a risk.
    pub fn apply(&self, market: &mut Market) {
        let mut key = OfferingKey {
            instance_type: String::new(),
            zone: ZoneId::default(),
            capacity_type: CapacityType::Spot,
        };
        for instance_type in &mut market.instance_types {
            if let Some(bytes) = self.memory.get(&instance_type.name) {
                instance_type.kubelet.observed_memory = Some(*bytes);
            }
            for offering in &mut instance_type.offerings {
                key.instance_type.clone_from(&instance_type.name);
                key.zone.0.clone_from(&offering.zone.0);
                key.capacity_type = offering.capacity_type;
                if let Some(risk) = self.risks.get(&key) {
                    offering.risk = Some(*risk);
                }
                if offering.planned_risk() >= UNUSABLE_RISK
                    || self.set_aside.contains_key(&key)
                    || self.closed.iter().any(|closure| closure.covers(&key))
                {
                    offering.cap = Some(0);
                }
            }
        }
    }
}
