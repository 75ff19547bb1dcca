//! Credits each node with the gain of the plan that bought it.
//!
//! A plan's `gain` is its work per dollar over that of the model of Karpenter, so at the model's
//! rate a node's work would cost `price * gain`. Any node without such a gain counts at its own
//! price: others' nodes, empty ones, a rebalance's, and those from before this process led.

use std::collections::{BTreeMap, HashMap, VecDeque};

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use spotwright_board::{OfferingKey, PostedPlan, Survey, SurveyedNode};

const MOST_PLANS: usize = 100;
/// A claim is surveyed within seconds of its plan. One that turns up later is not that plan's.
const CLAIMED_WITHIN: TimeDelta = TimeDelta::minutes(2);

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanRecord {
    at: DateTime<Utc>,
    policy: String,
    outcome: &'static str,
    pods: u64,
    nodes: u64,
    hourly_cost_usd: f64,
    /// Over the model of Karpenter.
    gain: Option<f64>,
    /// Its nodes that no survey has shown yet.
    #[serde(skip)]
    unseen: BTreeMap<OfferingKey, u64>,
}

impl From<&PostedPlan> for PlanRecord {
    fn from(posted: &PostedPlan) -> Self {
        let PostedPlan { at, outcome, plan, .. } = posted;
        let mut unseen = BTreeMap::new();
        for group in &plan.nodes {
            *unseen.entry(OfferingKey::from(group)).or_default() += u64::from(group.count);
        }
        Self {
            at: *at,
            policy: posted.policy.clone(),
            outcome,
            pods: plan.demand.pods,
            nodes: plan.totals.nodes,
            hourly_cost_usd: plan.totals.cost.0,
            // A rebalance's gain is over the nodes that it replaces.
            gain: posted.gain.filter(|_| *outcome != "Rebalanced"),
            unseen,
        }
    }
}

/// Dollars an hour, and the nodes behind them.
#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rates {
    pub cost: f64,
    pub modelled_cost: f64,
    nodes: usize,
    compared_nodes: usize,
    unpriced_nodes: usize,
}

#[derive(Default)]
pub struct Attribution {
    /// Newest first.
    plans: VecDeque<PlanRecord>,
    /// By claim. Settled when the claim is first seen, and forgotten when it goes.
    gains: HashMap<String, Option<f64>>,
}

impl Attribution {
    pub fn plans(&self) -> &VecDeque<PlanRecord> {
        &self.plans
    }

    pub fn planned(&mut self, plan: PlanRecord) {
        self.plans.push_front(plan);
        self.plans.truncate(MOST_PLANS);
    }

    pub fn rates(&mut self, survey: &Survey) -> Rates {
        let mut known = std::mem::take(&mut self.gains);
        let mut rates = Rates { nodes: survey.nodes.len(), ..Rates::default() };
        for node in &survey.nodes {
            let claim = node.claim.as_ref().filter(|_| node.claimed_by_spotwright);
            let gain = claim.filter(|_| node.pool.is_some()).and_then(|claim| {
                let first_seen = || (claim.clone(), self.gain_of(node, survey.at));
                let (claim, gain) = known.remove_entry(claim).unwrap_or_else(first_seen);
                self.gains.insert(claim, gain);
                gain.filter(|_| !node.pods.is_empty())
            });
            let Some(price) = node.price else {
                rates.unpriced_nodes += 1;
                continue;
            };
            rates.cost += price.0;
            rates.modelled_cost += price.0 * gain.unwrap_or(1.0);
            rates.compared_nodes += usize::from(gain.is_some());
        }
        rates
    }

    /// A plan answers for no more nodes than it asked for.
    fn gain_of(&mut self, node: &SurveyedNode, now: DateTime<Utc>) -> Option<f64> {
        let (policy, pool) = node.policy.as_ref().zip(node.pool.as_ref())?;
        let could_have_bought_it = |plan: &&mut PlanRecord| {
            matches!(plan.outcome, "Claimed" | "RateLimited" | "Rebalanced" | "LaunchedAhead")
                && (plan.at < now && now - plan.at <= CLAIMED_WITHIN)
                && plan.policy == *policy
        };
        self.plans.iter_mut().filter(could_have_bought_it).find_map(|plan| {
            let unseen = plan.unseen.get_mut(pool)?;
            *unseen = unseen.checked_sub(1)?;
            Some(plan.gain)
        })?
    }
}

#[cfg(test)]
mod tests {
    use spotwright_board::SurveyedPod;
    use spotwright_optimizer::{CapacityType, UsdPerHour, ZoneId};

    use super::*;

    fn at(second: i64) -> DateTime<Utc> {
        DateTime::from_timestamp(second, 0).unwrap()
    }

    fn pool() -> OfferingKey {
        let (zone, capacity_type) = (ZoneId("a".into()), CapacityType::Spot);
        OfferingKey { instance_type: "large".into(), zone, capacity_type }
    }

    fn plan(second: i64, outcome: &'static str, gain: Option<f64>) -> PlanRecord {
        let (at, policy, unseen) = (at(second), "default".into(), [(pool(), 2)].into());
        PlanRecord { at, policy, outcome, pods: 1, nodes: 1, hourly_cost_usd: 1.0, gain, unseen }
    }

    /// One of ours, at a dollar an hour, with a pod.
    fn node(claim: &str) -> SurveyedNode {
        let pod = SurveyedPod {
            name: "web-0".into(),
            uid: "0".into(),
            workload: "default/Deployment/web".into(),
            shape: Default::default(),
            created: None,
            terminating: false,
            movable: true,
        };
        SurveyedNode {
            claim: Some(claim.into()),
            policy: Some("default".into()),
            claimed_by_spotwright: true,
            pool: Some(pool()),
            price: Some(UsdPerHour(1.0)),
            pods: vec![pod],
            ..SurveyedNode::default()
        }
    }

    fn saving(attribution: &mut Attribution, second: i64, nodes: Vec<SurveyedNode>) -> f64 {
        let rates = attribution.rates(&Survey { at: at(second), nodes, ..Survey::default() });
        rates.modelled_cost - rates.cost
    }

    #[test]
    fn a_node_keeps_the_gain_or_loss_of_its_own_plan_until_it_goes() {
        let mut attribution = Attribution::default();
        attribution.planned(plan(0, "Claimed", Some(1.5)));
        assert_eq!(saving(&mut attribution, 1, vec![node("a")]), 0.5);
        attribution.planned(plan(500, "Claimed", Some(0.75)));
        assert_eq!(saving(&mut attribution, 501, vec![node("a"), node("b")]), 0.25);
        assert_eq!(saving(&mut attribution, 9000, vec![node("b")]), -0.25);
        assert_eq!(attribution.gains.len(), 1);
    }

    #[test]
    fn claims_nothing_for_nodes_that_no_compared_plan_bought() {
        let mut attribution = Attribution::default();
        assert_eq!(saving(&mut attribution, 0, vec![node("older")]), 0.0);
        attribution.planned(plan(1, "Claimed", Some(2.0)));
        let nodes = vec![
            node("older"),
            SurveyedNode { claimed_by_spotwright: false, ..node("karpenter's") },
            SurveyedNode { policy: Some("other".into()), ..node("another policy's") },
            SurveyedNode { pods: Vec::new(), ..node("empty") },
            SurveyedNode { price: None, ..node("unpriced") },
        ];
        assert_eq!(saving(&mut attribution, 2, nodes), 0.0);

        attribution.planned(plan(3, "Rebalanced", None));
        attribution.planned(plan(4, "Observed", Some(2.0)));
        assert_eq!(saving(&mut attribution, 5, vec![node("replacement")]), 0.0);
        attribution.planned(plan(6, "Claimed", Some(2.0)));
        assert_eq!(saving(&mut attribution, 600, vec![node("late")]), 0.0);
    }

    #[test]
    fn a_plan_is_credited_with_no_more_nodes_than_it_bought() {
        let mut attribution = Attribution::default();
        attribution.planned(plan(0, "Claimed", Some(2.0)));
        assert_eq!(saving(&mut attribution, 1, ["a", "b", "c"].map(node).into()), 2.0);
    }

    #[test]
    fn keeps_only_the_newest_plans() {
        let mut attribution = Attribution::default();
        (0..500).for_each(|second| attribution.planned(plan(second, "Observed", None)));
        assert_eq!((attribution.plans.len(), attribution.plans[0].at), (MOST_PLANS, at(499)));
    }
}
