//! What the optimizer answers.

use crate::model::Scales;
use crate::{
    Bytes, CapacityType, Elasticity, Labels, Millicores, Objective, Resources, Step, Taint,
    UsdPerHour, ZoneId,
};

/// Nodes to buy, the pods on each, and how good that is.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// Cost, work and risk of the new nodes.
    pub totals: Totals,
    /// What was optimised.
    pub objective: Objective,
    /// The value reached: risk-discounted work under each pod's preference, per dollar or in all, or the bill.
    /// Under [`Objective::Auto`] it is work per dollar, in which a pod that is not elastic does the same work on any type.
    /// Under the other objectives, where GPU pods and others are both planned, a work figure is that of the others.
    pub objective_value: f64,
    /// Proven distance from the optimum, relative to `objective_value`. 0 for a baseline, which claims no bound.
    pub gap: f64,
    /// What the workloads request.
    pub demand: Demand,
    /// New nodes.
    pub nodes: Vec<NodeGroup>,
    /// New pods that fit on running nodes.
    pub on_running_nodes: Vec<RunningPlacement>,
    /// The running nodes to delete, in order of name.
    pub delete: Vec<String>,
    /// Their pods. `nodes` and `on_running_nodes` say where those go.
    pub moves: Vec<Move>,
    /// What the running nodes that stay cost, as far as the market prices them.
    pub running_cost: UsdPerHour,
    /// The use of each of the policy's commitments.
    pub commitments: Vec<CommitmentUse>,
    /// The safety rules that the plan keeps, and what they cost.
    pub safety: Safety,
    /// Pods that have no place.
    pub unplaced: Vec<Unplaced>,
    /// True when even the cheapest plan found exceeds the budget, or a namespace's. The plan is then that one.
    pub over_budget: bool,
    /// Each workload's share of the cost.
    pub workload_costs: Vec<WorkloadCost>,
    /// The cheapest plan under the same rules.
    pub cheapest: Option<Totals>,
    /// The plan with `arm64` allowed too, when it is not and doing so would help.
    pub with_arm64: Option<Totals>,
    /// New nodes allowed per pool with no cap of its own: the policy's figure, or more if that was relaxed.
    pub unknown_cap: u32,
    /// How the plan was found.
    pub search: Search,
    /// Assumptions and advice.
    pub warnings: Vec<String>,
    /// What its work was counted on, so that a variant of it can be counted alike.
    pub(crate) scales: Scales,
}

impl Plan {
    pub(crate) fn unplaced_pods(&self) -> u64 {
        self.unplaced.iter().map(|pods| u64::from(pods.count)).sum()
    }
}

/// Pods that leave a node which is deleted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Move {
    /// The node's name.
    pub from: String,
    /// The id under which the plan places them: their own, with a `#` and a number where other pods have that id.
    pub workload: String,
    /// Number of pods.
    pub count: u32,
}

/// Where a commitment's money goes. The three parts add up to what it costs.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct CommitmentUse {
    /// Its name.
    pub name: String,
    /// The part that covers running nodes.
    pub running: UsdPerHour,
    /// The part that covers new nodes, and is in their prices.
    pub new: UsdPerHour,
    /// The part that covers nothing.
    pub unused: UsdPerHour,
}

/// The rules that keep one interruption from taking too much.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Safety {
    /// The largest share of the pods that one spot pool may hold, if there is a limit.
    pub max_pool_share: Option<f64>,
    /// True when no spot node holds every replica of a workload, but for those in `together`.
    pub spread_replicas: bool,
    /// The workloads for which that gave way.
    pub together: Vec<String>,
    /// An estimate of what the cheapest plan would save without both rules. `None` if neither applies, or time ran out.
    pub cost: Option<UsdPerHour>,
}

/// Sums over a plan's new nodes.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Totals {
    /// Number of nodes.
    pub nodes: u64,
    /// Their prices, node charges included.
    pub cost: UsdPerHour,
    /// The same nodes at on-demand list prices, when all have one.
    pub on_demand_cost: Option<UsdPerHour>,
    /// Requested vCPUs times the CPU score, undiscounted.
    pub work: f64,
    /// `work` over `cost`; 0 with no nodes.
    pub work_per_dollar: f64,
    /// Requested GPUs times the GPU score, undiscounted.
    pub gpu_work: f64,
    /// `gpu_work` over the GPU pods' share of the cost.
    pub gpu_work_per_dollar: f64,
    /// Expected share of the pods that are interrupted in a month.
    pub pod_interruption_share: f64,
    /// Expected number of nodes that are interrupted in a month.
    pub node_interruptions: f64,
    /// Share of the spot nodes in pools whose cap is measured; `None` with no spot nodes.
    pub measured_cap_share: Option<f64>,
    /// What is committed and covers nothing beside these nodes.
    pub unused_commitment: UsdPerHour,
}

impl Totals {
    /// What is paid beyond the running nodes: the new nodes, and the unused part of commitments.
    pub fn bill(&self) -> UsdPerHour {
        UsdPerHour(self.cost.0 + self.unused_commitment.0)
    }
}

/// Requests as written, without DaemonSets or assumed defaults.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Demand {
    /// Number of pods.
    pub pods: u64,
    /// CPU.
    pub cpu: Millicores,
    /// Memory.
    pub memory: Bytes,
    /// GPUs.
    pub gpus: u64,
    /// Pods that are on running nodes already, and so in none of the other figures.
    pub running_pods: u64,
}

/// Identical nodes that hold the same pods.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct NodeGroup {
    /// Instance type.
    pub instance_type: String,
    /// Zone.
    pub zone: ZoneId,
    /// Capacity type.
    pub capacity_type: CapacityType,
    /// The request's NodePool that they belong to, if it gave any.
    pub node_pool: Option<String>,
    /// The commitment that pays for them.
    pub commitment: Option<String>,
    /// The share of each node that is left to pay at the market's price, where the commitment runs out.
    pub uncovered_share: f64,
    /// Number of nodes.
    pub count: u32,
    /// Price of one node after discounts, with the node charge.
    pub price: UsdPerHour,
    /// Allocatable resources of one node, before DaemonSets.
    pub allocatable: Resources,
    /// Every label that such a node will carry, except its host name.
    pub labels: Labels,
    /// Its taints.
    pub taints: Vec<Taint>,
    /// Ids of the DaemonSets that it runs, assumed ones included.
    pub daemon_sets: Vec<String>,
    /// The pods on each node.
    pub pods: Vec<Placed>,
    /// CPU score per vCPU.
    pub cpu_score: f64,
    /// Monthly interruption risk.
    pub risk: f64,
    /// The offering's recent price volatility.
    pub volatility: Option<f64>,
    /// The offering's cap, measured or assumed.
    pub cap: Option<u32>,
    /// Which figures are not measured.
    pub assumed: Assumed,
}

/// For each figure of a node, true when it is estimated, inferred or assumed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assumed {
    /// The price.
    pub price: bool,
    /// Any score that the node's pods were valued by.
    pub score: bool,
    /// The interruption risk.
    pub risk: bool,
    /// The cap.
    pub cap: bool,
}

/// Pods of one workload on one node.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Placed {
    /// The workload's id.
    pub workload: String,
    /// Number of pods.
    pub count: u32,
}

/// New pods on one running node.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunningPlacement {
    /// The node's name.
    pub node: String,
    /// The pods.
    pub pods: Vec<Placed>,
}

/// Pods of one workload that have no place.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unplaced {
    /// The workload's id.
    pub workload: String,
    /// Number of pods.
    pub count: u32,
    /// The rule or limit in the way.
    pub reason: String,
}

/// A workload's part of the bill. A node's price is split by each pod's largest share of any resource.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct WorkloadCost {
    /// The workload's id.
    pub workload: String,
    /// Its namespace.
    pub namespace: String,
    /// Its pods on new nodes.
    pub pods: u32,
    /// Its share of their prices.
    pub cost: UsdPerHour,
    /// Its share of [`Totals::work`].
    pub work: f64,
    /// Why the plan pays for its speed. `None` unless the objective is [`Objective::Auto`].
    pub elastic: Option<Elasticity>,
}

/// The course of the search.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Search {
    /// The weight α of work against cost at which the plan is best: 0 is cost alone.
    pub weight: f64,
    /// Each solve, in order.
    pub steps: Vec<Step>,
    /// True when `stop` ended the search, so that another run may give another plan.
    pub stopped: bool,
}

/// A way to choose nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// [`plan`](crate::plan).
    Spotwright,
    /// The KubePACS paper's method, one pod shape at a time.
    Paper,
    /// The cheapest mix within the caps: the most that SpotKube's cost search could reach.
    Cheapest,
    /// The cheapest mix, ignoring caps.
    PriceOnly,
    /// SpotVerse: one well-scored pool, cheapest per node.
    SpotVerseNode,
    /// SpotVerse: one well-scored pool, cheapest per pod.
    SpotVersePod,
    /// A model of Karpenter's choice: its scheduling loop pod by pod, with each node the cheapest offering that holds its pods.
    KarpenterModel,
}

impl Strategy {
    /// Its name in output.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Spotwright => "spotwright",
            Self::Paper => "paper",
            Self::Cheapest => "cheapest",
            Self::PriceOnly => "price-only",
            Self::SpotVerseNode => "spotverse-node",
            Self::SpotVersePod => "spotverse-pod",
            Self::KarpenterModel => "karpenter-model",
        }
    }
}

/// One strategy's answer.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The strategy.
    pub strategy: Strategy,
    /// Its plan, valued by the request's objective. Its warnings hold the strategy's caveats.
    pub plan: Plan,
    /// False when it buys more of some pool than the cap, so that the market may not supply it.
    pub within_caps: bool,
    /// The least and the most that the strategy may pay, since Karpenter breaks ties at random.
    /// `None` when the model of Karpenter could not follow the request, and `plan` is only a rough guess.
    pub cost_range: Option<[UsdPerHour; 2]>,
}

impl Comparison {
    /// How far a cost may be from the plan's for the two to count as one.
    const TOLERANCE: f64 = 0.1;

    pub(crate) fn of(strategy: Strategy, plan: Plan) -> Self {
        Self { strategy, cost_range: Some([plan.totals.cost; 2]), plan, within_caps: true }
    }

    /// Whether its cost is known to within 10%. If not, no gain over it should be shown.
    pub fn is_reliable(&self) -> bool {
        let cost = self.plan.totals.cost.0;
        let is_near = |bound: &UsdPerHour| (bound.0 - cost).abs() <= Self::TOLERANCE * bound.0;
        self.cost_range.is_some_and(|range| range.iter().all(is_near))
    }
}

impl From<&NodeGroup> for spotwright_core::OfferingKey {
    fn from(group: &NodeGroup) -> Self {
        let (instance_type, zone) = (group.instance_type.clone(), group.zone.clone());
        Self { instance_type, zone, capacity_type: group.capacity_type }
    }
}
