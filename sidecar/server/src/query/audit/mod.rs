//! What a cluster costs, what it could cost, and what to change.
//!
//! The proposal is one solve of the whole cluster. Each option, each kind of rule and each part of the saving is
//! a [`Variant`] of that request, solved too, and the price of each is the difference between two bills.

mod blocked;
mod layout;
mod options;
mod right_size;
mod variants;

use std::collections::HashSet;

use spotwright_core::Catalog;
use spotwright_core::cluster::{Pin, PodsByNode, StateNode, WholeCluster};
use spotwright_k8s::manifests::Dump;
use spotwright_optimizer::{
    CapacityType, Market, Objective, Operator, Plan, Policy, Request, Requirement, UsdPerHour,
    Workload, label,
};
use spotwright_proto::v1::{AuditResponse, SavingPart};

use self::layout::Layout;
use self::variants::{Solved, Variant};
use super::figures::quantity;
use super::{Answer, Question, Stop, market, region};
use crate::failure::Failure;
use crate::shared::Markets;

/// A made-up cluster in the bundled market's region.
pub const EXAMPLE: &str = include_str!("../../../assets/example-cluster.yaml");

/// Gets all that an audit reads, and no Secret.
pub const DUMP_COMMAND: &str = "kubectl get nodes,pods,daemonsets,poddisruptionbudgets,horizontalpodautoscalers,\
namespaces,persistentvolumeclaims,persistentvolumes,storageclasses,csinodes,nodepools,ec2nodeclasses -A -o json";

/// What every part of an audit works from.
struct Audit<'a> {
    dump: &'a Dump,
    catalog: Catalog<'a>,
    /// Its running nodes are those of the dump's fleet, in order. One is movable if it has no pin.
    request: Request,
    pods: PodsByNode,
    /// For each node, what keeps it.
    pins: Vec<Vec<Pin>>,
}

pub fn audit(
    markets: &Markets,
    question: &Question,
    stop: Stop,
) -> Result<Answer<AuditResponse>, Failure> {
    let dump = question.dump.as_ref().ok_or_else(|| Failure::input("there is no dump to audit"))?;
    let mut warnings = check_input(dump, &question.request)?;
    let market = region::market(markets, question)?;
    let zones = question.request.zones(market);
    let audit = Audit::new(dump, &question.request, Catalog::new(market).with_zones(&zones));

    let today = audit.today()?;
    let (patches, resized) = right_size::recommend(&audit, &question.usage);
    let solved = variants::solve(&audit, &resized, question.timeout, stop)?;
    let plan = solved.proposal.clone();
    let before = Layout::today(&audit);
    let (after, moves) = before.after(&audit, &plan);
    let (today_bill, bill) = (paid(&today), paid(&plan).min(paid(&today)));

    let mut reply = AuditResponse {
        today: Some(before.bill(today_bill, None)),
        proposed: Some(after.bill(bill, Some(plan.gap))),
        monthly_saving_usd: UsdPerHour(today_bill - bill).monthly(),
        delete: plan.delete.clone(),
        savings: savings(&solved, [&before, &after], today_bill - bill),
        blocked: blocked::list(&audit, &solved, &after),
        options: options::list(&audit, &solved, &before, patches),
        market: Some(market::summary(market)),
        ..AuditResponse::default()
    };
    before.describe(&after, &moves, &mut reply);
    warnings.extend(before.price_warnings(market));
    warnings.extend([&question.warnings[..], &market.notes].concat());
    if solved.is_unfinished() {
        warnings.push("time ran out early in a search, so savings are understated or credited to the wrong part; raise --timeout".into());
    }
    let share = reply.proposed.as_ref().map_or(0.0, |bill| bill.largest_pool_share);
    if share > audit.request.policy.max_pool_share
        && audit.request.policy.max_pool_share != Policy::DEFAULT_POOL_SHARE
    {
        warnings.push(format!("a spot pool keeps {:.1}% of the pods, which is over the limit: an audit proposes only changes that save", share * 100.0));
    }
    reply.warnings = warnings;
    Ok(Answer { reply, region: market.region.clone(), plan })
}

/// What the whole cluster costs under `plan`.
fn paid(plan: &Plan) -> f64 {
    plan.running_cost.0 + plan.totals.bill().0
}

/// Refuses a dump that cannot be audited, and says what follows from the lack of anything else.
fn check_input(dump: &Dump, request: &Request) -> Result<Vec<String>, Failure> {
    let lacks = |kind: &str, effect: &str| {
        format!("the dump has no {kind}, so {effect}; `{DUMP_COMMAND}` gets all that is needed")
    };
    if dump.fleet.is_empty() {
        return Err(Failure::input(lacks("Nodes", "there is no bill to add up")));
    }
    if dump.cluster.pods.rows.is_empty() {
        return Err(Failure::input(lacks("Pods on its Nodes", "every node would look empty")));
    }
    let mut warnings = Vec::new();
    if request.node_pools.is_empty() {
        warnings.push(lacks("NodePools", "no node may move but under the option node-groups"));
    }
    if dump.cluster.disruption_budgets.rows.is_empty() {
        warnings
            .push("the dump has no PodDisruptionBudgets, so none is taken to hold a node".into());
    }
    if let waiting @ 1.. = Workload::total(&request.workloads) {
        warnings.push(format!("both bills leave out {} with no node", quantity(waiting, "pod")));
    }
    Ok(warnings)
}

impl<'a> Audit<'a> {
    fn new(dump: &'a Dump, asked: &Request, catalog: Catalog<'a>) -> Self {
        let Dump { cluster, fleet, .. } = dump;
        let WholeCluster { request: whole, pods } = cluster.whole(fleet, |_| true);
        let pins: Vec<_> = fleet.iter().map(|node| cluster.pins(node)).collect();
        let mut request = asked.clone();
        (request.workloads, request.running_nodes) = (Vec::new(), whole.running_nodes);
        for (node, pins) in request.running_nodes.iter_mut().zip(&pins) {
            node.movable = pins.is_empty();
            // At today's replica counts a faster node saves no pod.
            if request.policy.objective == Objective::Auto {
                node.pods.iter_mut().for_each(|pods| pods.elastic = None);
            }
        }
        // With no node class to name the subnets, only the zones in use are known to have one.
        let in_use = fleet.iter().filter_map(|node| node.labels.get(label::ZONE));
        let in_use =
            Requirement::new(label::ZONE, Operator::In, itertools::Itertools::unique(in_use));
        if request.zone_names.is_empty() && !in_use.values.is_empty() {
            request.node_pools.iter_mut().for_each(|pool| pool.requirements.push(in_use.clone()));
        }
        Self { dump, catalog, request, pods, pins }
    }

    fn market(&self) -> &'a Market {
        self.catalog.market
    }

    fn nodes(&self) -> impl Iterator<Item = (&'a StateNode, &[Pin])> {
        self.dump.fleet.iter().zip(self.pins.iter().map(Vec::as_slice))
    }

    /// The plan that changes nothing, for its bill under the commitments.
    fn today(&self) -> Result<Plan, Failure> {
        let mut request = self.request.clone();
        request.running_nodes.iter_mut().for_each(|node| node.movable = false);
        Ok(spotwright_optimizer::plan(self.market(), &request, &|| true)?)
    }
}

/// Each part is what one more freedom gains: to delete nodes, then to launch others, then to move pods to spot.
///
/// Commitments account for the rest of `saving`. `layouts` are today's and the proposal's.
fn savings(solved: &Solved, layouts: [&Layout; 2], saving: f64) -> Vec<SavingPart> {
    let [today, proposed] = layouts.map(Layout::cost);
    let [on_spot_today, on_spot] = layouts.map(|layout| {
        let spot = layout
            .nodes
            .iter()
            .filter(|node| CapacityType::of_node(&node.labels) == CapacityType::Spot);
        HashSet::<_>::from_iter(spot.flat_map(|node| &node.pods).map(|pod| pod.key()))
    });
    let step = |variant, from: f64| {
        solved.plan(variant).map_or(proposed, paid).max(proposed).min(from.max(proposed))
    };
    let packed = step(Variant::NoNewNodes, today);
    let retyped = if on_spot.is_subset(&on_spot_today) {
        proposed
    } else {
        step(Variant::NoMoreSpot, packed)
    };
    let parts = [
        ("packing", today - packed),
        ("instance-types", packed - retyped),
        ("spot", retyped - proposed),
        ("commitments", saving - (today - proposed)),
    ];
    // Below this, a part comes from the order of a sum.
    let exact = |usd: f64| if usd.abs() < 1e-9 { 0.0 } else { usd };
    parts.map(|(name, usd)| SavingPart { name: name.into(), hourly_saving_usd: exact(usd) }).into()
}
