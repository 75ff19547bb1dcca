//! Which new configuration to spend on next.
//!
//! Each pool in use proposes one of its `undecided` node counts: those whose score the answers so
//! far do not imply, up to what plans want of the pool. A proposal's `value` is the share of plans
//! that its answer could move, `weight × min(1, (highest − good) / nodes)`, summed over the zones.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use spotwright_optimizer::{InstanceType, Market};

use super::caps::CapBounds;
use super::ledger::{Configuration, Ledger, Refusal};
use super::usage::PoolUse;

/// The node counts that are asked about: SpotLake's, so that caps compare with its T3.
const NODE_COUNTS: [u32; 11] = [1, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50];
/// A first question tests the default cap of an unscored pool. A low answer to a larger one would
/// shut a pool that may well supply this many.
const FIRST_COUNT: u32 = 10;

/// The new configuration that is worth most to `uses`, if any would tell something.
pub(super) fn best(
    ledger: &Ledger,
    uses: &[PoolUse],
    markets: &[Market],
    now: DateTime<Utc>,
) -> Option<Configuration> {
    let mut by_type = BTreeMap::<_, Vec<_>>::new();
    for used in uses {
        by_type.entry((&used.region, &used.instance_type)).or_default().push(used);
    }
    let proposals = by_type.into_iter().filter_map(|((region, name), uses)| {
        let market = markets.iter().find(|market| market.region == *region)?;
        let most = most_nodes(ledger, market, market.instance_type(name)?, now);
        let pools: Vec<_> =
            uses.iter().filter_map(|u| Candidate::of(ledger, u, most, now)).collect();
        let value =
            |nodes| pools.iter().filter(|p| p.undecided.contains(&nodes)).map(|p| p.value).sum();
        let proposed = pools.iter().map(|pool| (value(pool.proposal), pool.proposal));
        let (value, nodes): (f64, _) = proposed.max_by(|a, b| f64::total_cmp(&a.0, &b.0))?;
        Some((value, Configuration { region: region.clone(), instance_type: name.clone(), nodes }))
    });
    proposals.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, configuration)| configuration)
}

/// What one pool could be asked next.
struct Candidate {
    undecided: Vec<u32>,
    proposal: u32,
    value: f64,
}

impl Candidate {
    fn of(ledger: &Ledger, used: &PoolUse, most: u32, now: DateTime<Utc>) -> Option<Self> {
        // Answers that are no longer refreshed would be charged anew, so they decide nothing here.
        let mut entries = ledger.of_type(&used.region, &used.instance_type);
        entries.retain(|entry| entry.free_to_repeat(now));
        let bounds = CapBounds::of(&entries, &used.zone, now);
        if bounds.since.is_none() && !entries.is_empty() {
            return None; // AWS does not score this zone.
        }
        let enough =
            NODE_COUNTS.into_iter().find(|count| *count >= used.wanted).unwrap_or(u32::MAX);
        let asked = |nodes| entries.iter().any(|entry| entry.configuration.nodes == nodes);
        let undecided: Vec<_> = (NODE_COUNTS.into_iter())
            .filter(|&count| {
                count <= enough.min(most) && bounds.leaves_open(count) && !asked(count)
            })
            .collect();
        let highest = *undecided.last()?;
        let proposal = match (bounds.since, bounds.low) {
            (None, _) => highest.min(FIRST_COUNT),
            // Bisects between the good and the low answer.
            (_, Some(low)) if low <= enough => *undecided.get(undecided.len() / 2)?,
            _ => highest,
        };
        let movable = f64::from(highest - bounds.good) / f64::from(used.nodes.max(1));
        Some(Self { undecided, proposal, value: used.weight_at(now) * movable.min(1.0) })
    }
}

/// The most nodes of `wanted` that AWS may agree to score. Its limit is on vCPUs, and is separate
/// for GPU types.
fn most_nodes(ledger: &Ledger, market: &Market, wanted: &InstanceType, now: DateTime<Utc>) -> u32 {
    let entries = ledger.entries.iter().filter(|e| e.configuration.region == market.region);
    let limits = entries.filter_map(|entry| {
        let Configuration { instance_type, nodes, .. } = &entry.configuration;
        match entry.refused(now)? {
            Refusal::Quota => None,
            Refusal::Invalid => (*instance_type == wanted.name).then_some(0),
            Refusal::TargetCapacity => {
                let refused = market.instance_type(instance_type)?;
                let too_much = refused.cpu.0.saturating_mul((*nodes).into());
                let most = too_much.saturating_sub(1).checked_div(wanted.cpu.0)?;
                (refused.gpu.is_some() == wanted.gpu.is_some()).then_some(most)
            }
        }
    });
    limits.min().and_then(|most| most.try_into().ok()).unwrap_or(u32::MAX)
}
