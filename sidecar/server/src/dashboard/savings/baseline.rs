//! The bill now, and the bill if Karpenter alone had bought nodes for the pods that run now.
//!
//! The baseline is a fresh packing. Real Karpenter keeps half-empty nodes as load falls, so the saving errs low.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Serialize;
use spotwright_control::nodes::view::{FleetView, PolicyPods};
use spotwright_optimizer::least_karpenter_cost;

/// A policy whose model takes longer goes uncompared.
const MODEL_TIMEOUT: Duration = Duration::from_secs(5);

/// By policy, the least that the model of Karpenter pays for its pods, in dollars an hour.
#[derive(Debug, Default)]
pub struct Baseline(BTreeMap<String, f64>);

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

impl Baseline {
    /// Solves, so it must run on a thread that may block.
    pub fn model(demands: &[PolicyPods]) -> Self {
        let cost = |PolicyPods { policy, market, request }: &PolicyPods| {
            let began = Instant::now();
            let stop = || began.elapsed() > MODEL_TIMEOUT;
            Some((policy.clone(), least_karpenter_cost(market, request, &stop).ok()??.0))
        };
        Self(demands.iter().filter_map(cost).collect())
    }

    pub fn rates(&self, view: &FleetView) -> Rates {
        let mut rates = Rates { nodes: view.nodes.len(), ..Rates::default() };
        let mut by_policy = BTreeMap::<_, Vec<_>>::new();
        view.nodes.iter().for_each(|node| by_policy.entry(&node.policy).or_default().push(node));
        for (policy, nodes) in by_policy {
            let cost: f64 = nodes.iter().filter_map(|node| Some(node.price?.0)).sum();
            let unpriced = nodes.iter().filter(|node| node.price.is_none()).count();
            // The model buys room for the pods of an unpriced node, which would then pass for a saving.
            let modelled =
                policy.as_ref().and_then(|name| self.0.get(name)).filter(|_| unpriced == 0);
            // Where Karpenter bought every node, nothing was saved, whatever the model says.
            let most =
                if nodes.iter().any(|node| node.claimed_by_spotwright) { f64::MAX } else { cost };
            rates.cost += cost;
            rates.modelled_cost += modelled.map_or(cost, |modelled| modelled.min(most));
            rates.compared_nodes += modelled.map_or(0, |_| nodes.len());
            rates.unpriced_nodes += unpriced;
        }
        rates
    }
}

#[cfg(test)]
mod tests {
    use spotwright_control::nodes::view::NodeView;
    use spotwright_optimizer::UsdPerHour;

    use super::*;

    fn node(price: f64, ours: bool) -> NodeView {
        NodeView {
            policy: Some("default".into()),
            price: Some(UsdPerHour(price)),
            claimed_by_spotwright: ours,
            ..NodeView::default()
        }
    }

    /// Against a baseline of $4 an hour.
    fn saving(nodes: impl Into<Vec<NodeView>>) -> f64 {
        let baseline = Baseline([("default".into(), 4.0)].into());
        let rates = baseline.rates(&FleetView { nodes: nodes.into(), ..FleetView::default() });
        rates.modelled_cost - rates.cost
    }

    #[test]
    fn an_idle_node_lowers_the_saving_by_its_price() {
        assert_eq!(saving([node(3.0, true)]), 1.0);
        assert_eq!(saving([node(3.0, true), node(2.0, true)]), -1.0);
    }

    #[test]
    fn replacing_a_wasteful_node_raises_the_saving_by_the_fall_in_the_bill() {
        assert_eq!(saving([node(9.0, false)]), -5.0);
        assert_eq!(saving([node(3.0, true)]), 1.0);
    }

    #[test]
    fn karpenters_own_nodes_are_no_saving() {
        assert_eq!(saving([node(3.0, false)]), 0.0);
        assert_eq!(saving([NodeView { policy: None, ..node(3.0, true) }]), 0.0);
    }

    #[test]
    fn a_node_with_no_price_is_not_taken_as_free() {
        assert_eq!(saving([node(1.0, true), NodeView { price: None, ..node(0.0, true) }]), 0.0);
    }
}
