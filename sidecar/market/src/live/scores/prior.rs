//! The pools that plans are likely to use, for when there are no plans to go by.

use chrono::{DateTime, Utc};
use spotwright_optimizer::{CapacityType, Market, NodeClass, Policy};

use super::usage::PoolUse;

/// GiB per vCPU of compute-heavy, ordinary and memory-heavy pods.
const SHAPES: [f64; 3] = [2.0, 4.0, 8.0];
/// The vCPUs that a middling cluster asks for.
const DEMAND: f64 = 100.0;
/// Pools per shape: more than a day's budget can score.
const DEPTH: usize = 40;

/// The pools with the most risk-discounted work per dollar under the default policy, weighted by
/// the inverse of their rank.
pub(super) fn likely_pools(market: &Market, now: DateTime<Utc>) -> Vec<PoolUse> {
    let architectures = Policy::default().architectures;
    let types = (market.instance_types.iter())
        .filter(|t| !t.burstable && t.gpu.is_none() && architectures.contains(&t.arch));
    let mut uses = Vec::new();
    for shape in SHAPES {
        let mut ranked = Vec::new();
        for t in types.clone() {
            let Some(score) = t.scores.cpu else { continue };
            let room = t.allocatable(&NodeClass::default());
            let vcpus = room.cpu.vcpus().min(room.memory.gib() / shape);
            let pools = t.offerings.iter().filter(|o| o.capacity_type == CapacityType::Spot);
            ranked.extend(pools.map(|pool| {
                let work = vcpus * score.value * (1.0 - pool.planned_risk());
                (work / pool.price.0, t, pool, (DEMAND / vcpus).ceil() as u32)
            }));
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        uses.extend((1..).zip(ranked).take(DEPTH).map(|(rank, (_, t, pool, nodes))| PoolUse {
            region: market.region.clone(),
            instance_type: t.name.clone(),
            zone: pool.zone.clone(),
            weight: 1.0 / f64::from(rank),
            nodes,
            wanted: nodes,
            at: now,
        }));
    }
    uses
}
