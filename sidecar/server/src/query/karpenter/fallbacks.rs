//! Finds the types to fall back on by planning again without the ones found so far.
//!
//! Every fallback therefore obeys the same rules as the plan, and the best come first.

use std::time::Duration;

use spotwright_optimizer::{Operator, Request, Requirement, label};

use super::pool::{Pool, Pools};
use crate::failure::Failure;
use crate::query::Stop;

/// A search finds at least one type for each pool, and `minValues` is at most 50.
const MAX_SEARCHES: usize = 60;
/// The searches need good types, not a proof, so each gets this part of the timeout.
const SEARCHES_PER_TIMEOUT: u32 = 8;
/// A fallback that costs more than this many times the plan is a surprise on the bill, not a help.
const MAX_COST_RATIO: f64 = 3.0;

pub fn add(pools: &mut Pools, timeout: Duration, stop: Stop) -> Result<(), Failure> {
    for _ in 0..MAX_SEARCHES {
        if stop.is_due() || !pools.iter().any(wants_more) {
            break;
        }
        let stop = stop.within(timeout / SEARCHES_PER_TIMEOUT)?;
        let plan = spotwright_optimizer::plan(pools.market, &next_request(pools), &stop)?;
        for (pool, nodes) in pools.with_nodes_of(&plan).filter(|(pool, _)| wants_more(pool)) {
            let cost: f64 = nodes.iter().map(|node| node.price.0 * f64::from(node.count)).sum();
            let wanted = cost <= pool.cost * MAX_COST_RATIO || pool.unmet_min_values().is_some();
            let added = nodes.iter().filter(|node| wanted && pool.allow(node)).count();
            pool.exhausted = added == 0;
        }
    }
    Ok(())
}

fn wants_more(pool: &Pool) -> bool {
    !pool.exhausted && (!pool.is_diverse() || pool.unmet_min_values().is_some())
}

fn next_request(pools: &Pools) -> Request {
    let mut request = pools.request.clone();
    // The exclusions below would trip it; `Pool::unmet_min_values` watches it instead.
    for requirement in request.node_pools.iter_mut().flat_map(|pool| &mut pool.requirements) {
        requirement.min_values = None;
    }
    for pool in pools.iter().filter(|pool| wants_more(pool)) {
        let original = pool.original.map(|original| &original.name);
        let Some(given) = request.node_pools.iter_mut().find(|p| Some(&p.name) == original) else {
            request.policy.exclude.extend(pool.types.keys().cloned());
            continue;
        };
        let known = pool.types.keys();
        given.requirements.push(Requirement::new(label::INSTANCE_TYPE, Operator::NotIn, known));
        if let Some((unmet, values)) = pool.unmet_min_values().filter(|(_, v)| !v.is_empty()) {
            given.requirements.push(Requirement::new(&unmet.key, Operator::NotIn, values));
        }
    }
    request
}
