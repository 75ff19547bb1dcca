//! How much recent plans use each spot pool.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use spotwright_optimizer::{CapacityType, NodeGroup, Plan, RunningNode, ZoneId, label};

use super::ledger::WANTED_FOR;

/// Yesterday's plans count half as much as today's.
const HALF_LIFE: TimeDelta = TimeDelta::days(1);
/// More than a week's budget could score.
const MAX_POOLS: usize = 500;

/// Plans that the next round of scoring has yet to hear of. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct RecentPlans(Arc<Mutex<PoolUsage>>);

impl RecentPlans {
    /// Notes the pools of a plan made beside `running` nodes, which use up caps too. It spends nothing.
    pub fn record_beside(
        &self,
        region: &str,
        plan: &Plan,
        running: &[RunningNode],
        now: DateTime<Utc>,
    ) {
        let used = PoolUsage::of(region, plan, running, now);
        self.0.lock().merge(used, now);
    }

    pub(crate) fn take(&self) -> PoolUsage {
        std::mem::take(&mut self.0.lock())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PoolUse {
    pub region: String,
    pub instance_type: String,
    pub zone: ZoneId,
    /// The pool's shares of plans' cost, summed as of `at`.
    pub weight: f64,
    /// The most nodes that a plan had there, running ones included.
    pub nodes: u32,
    /// The most that a plan might have had there, but for the cap.
    pub wanted: u32,
    pub at: DateTime<Utc>,
}

impl PoolUse {
    pub fn weight_at(&self, now: DateTime<Utc>) -> f64 {
        let age = (now - self.at).as_seconds_f64().max(0.0);
        self.weight * 0.5f64.powf(age / HALF_LIFE.as_seconds_f64())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PoolUsage(pub(super) Vec<PoolUse>);

impl PoolUsage {
    /// The spot pools of one plan, made beside `running` nodes.
    pub fn of(region: &str, plan: &Plan, running: &[RunningNode], now: DateTime<Utc>) -> Self {
        let total = |of: fn(&NodeGroup) -> f64| -> f64 {
            plan.nodes.iter().map(|group| of(group) * f64::from(group.count)).sum()
        };
        let (cost, vcpus) = (total(|g| g.price.0), total(|g| g.allocatable.cpu.vcpus()));
        let mut pools = BTreeMap::new();
        for group in plan.nodes.iter().filter(|g| g.capacity_type == CapacityType::Spot) {
            let key = (&group.instance_type, &group.zone);
            let (_, count) = pools.entry(key).or_insert((group, 0u32));
            *count = count.saturating_add(group.count);
        }
        let uses = pools.into_values().map(|(group, count)| {
            let held = running.iter().filter(|node| in_pool(node, group)).count();
            let held = u32::try_from(held).unwrap_or(u32::MAX);
            let nodes = count.saturating_add(held);
            // An assumed cap limits new nodes only.
            let capped = if group.assumed.cap { count } else { nodes };
            let whole_plan = (vcpus / group.allocatable.cpu.vcpus()).ceil() as u32;
            let at_cap = group.cap.is_some_and(|cap| capped >= cap);
            PoolUse {
                region: region.into(),
                instance_type: group.instance_type.clone(),
                zone: group.zone.clone(),
                weight: group.price.0 * f64::from(count) / cost,
                nodes,
                wanted: if at_cap { whole_plan.max(count).saturating_add(held) } else { nodes },
                at: now,
            }
        });
        Self(uses.filter(|used| used.weight.is_finite()).collect())
    }

    pub fn merge(&mut self, newer: Self, now: DateTime<Utc>) {
        for new in newer.0 {
            let same = |old: &&mut PoolUse| {
                (&old.instance_type, &old.zone, &old.region)
                    == (&new.instance_type, &new.zone, &new.region)
            };
            match self.0.iter_mut().find(same) {
                Some(old) => {
                    (old.weight, old.at) = (old.weight_at(new.at) + new.weight, new.at);
                    (old.nodes, old.wanted) =
                        (old.nodes.max(new.nodes), old.wanted.max(new.wanted));
                }
                None => self.0.push(new),
            }
        }
        self.0.retain(|used| now - used.at < WANTED_FOR);
        if self.0.len() > MAX_POOLS {
            self.0.sort_by(|a, b| b.weight_at(now).total_cmp(&a.weight_at(now)));
            self.0.truncate(MAX_POOLS);
        }
    }

    pub fn last_use(&self, region: &str, name: &str) -> Option<DateTime<Utc>> {
        self.0.iter().filter(|u| u.instance_type == name && u.region == region).map(|u| u.at).max()
    }
}

fn in_pool(node: &RunningNode, group: &NodeGroup) -> bool {
    [label::INSTANCE_TYPE, label::ZONE, label::CAPACITY_TYPE]
        .iter()
        .all(|key| node.labels.get(*key).is_some_and(|value| group.labels.get(*key) == Some(value)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::samples::{REGION, hour, plan};

    #[test]
    fn a_pool_at_its_cap_is_wanted_for_the_whole_plan() {
        let plan = plan(&[("a.large", 6, 10), ("a.large", 4, 10), ("b.large", 30, 50)]);
        let uses = PoolUsage::of(REGION, &plan, &[], hour(0)).0;
        let seen: Vec<_> = uses.iter().map(|u| (u.weight, u.nodes, u.wanted)).collect();
        assert_eq!(seen, [(0.25, 10, 40), (0.75, 30, 30)]);
    }

    #[test]
    fn running_nodes_count_towards_the_cap() {
        let (mut plan, mut node) = (plan(&[("a.large", 2, 5)]), RunningNode::default());
        for key in [label::INSTANCE_TYPE, label::ZONE, label::CAPACITY_TYPE] {
            node.labels.insert(key.into(), "same".into());
        }
        plan.nodes[0].labels = node.labels.clone();
        let running = [node.clone(), node.clone(), node, RunningNode::default()];
        assert_eq!(PoolUsage::of(REGION, &plan, &running, hour(0)).0[0].nodes, 5);
    }

    #[test]
    fn older_plans_fade() {
        let plan = plan(&[("a.large", 1, 10)]);
        let mut usage = PoolUsage::of(REGION, &plan, &[], hour(0));
        usage.merge(PoolUsage::of(REGION, &plan, &[], hour(24)), hour(24));
        assert_eq!(usage.0[0].weight_at(hour(48)), 0.75);
    }
}
