//! What to optimise, and within which limits.

use std::collections::BTreeMap;

use super::{CapacityType, Millicores, NodeOverlay, Preference, UsdPerHour};

/// What a plan is best at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Objective {
    /// The most work for each dollar for [elastic](crate::Elasticity) pods, and the lowest bill for the rest.
    /// Interruption risk counts for both.
    #[default]
    Auto,
    /// The most risk-discounted work for each dollar.
    WorkPerDollar,
    /// The lowest cost.
    Cost,
    /// The most risk-discounted work within the budget.
    Work,
}

impl Objective {
    /// Its name on the command line.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::WorkPerDollar => "work-per-dollar",
            Self::Cost => "cost",
            Self::Work => "work",
        }
    }
}

/// How much of a node pods can use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overhead {
    /// Allocatable as Karpenter computes it, less DaemonSets.
    #[default]
    Karpenter,
    /// Advertised vCPUs and memory with no pod limit, less only the DaemonSets in the request.
    None,
}

/// The settings of a plan. The default is that of the command line.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Policy {
    /// What to optimise.
    pub objective: Objective,
    /// The most that new nodes may cost.
    pub budget: Option<UsdPerHour>,
    /// The most that the plan may cost over the cheapest one: 0.1 is 10%.
    pub max_premium: Option<f64>,
    /// Work is discounted by this weight times the monthly risk.
    pub availability_weight: f64,
    /// No spot pool holds more than this share of the pods, rounded up, running pods included.
    /// 1 is no limit, and [`Policy::DEFAULT_POOL_SHARE`] leaves it to the planner.
    pub max_pool_share: f64,
    /// Whether no spot node may hold every replica of a workload that has two or more.
    /// `None` is yes, unless that would buy on-demand nodes or leave pods out.
    pub spread_replicas: Option<bool>,
    /// What evicting one pod is taken to cost, spread over the hours in which a move must pay for itself.
    pub move_cost: UsdPerHour,
    /// True to leave out what arm64 would gain and what the safety rules cost, which each take a further plan.
    pub omits_what_ifs: bool,
    /// New nodes per pool that has no cap of its own.
    pub unknown_cap: u32,
    /// Architectures for pods and NodePools that have no rule of their own.
    pub architectures: Vec<String>,
    /// Instance type patterns with `*` and `?`. Empty is every type.
    pub include: Vec<String>,
    /// Patterns of types to leave out.
    pub exclude: Vec<String>,
    /// Charge on every node beyond its price.
    pub node_cost: UsdPerHour,
    /// Capacity types that may be bought.
    pub capacity_types: Vec<CapacityType>,
    /// How much of a node pods can use.
    pub overhead: Overhead,
    /// Whether burstable types may be bought.
    pub allow_burstable: bool,
    /// For pods that state no preference.
    pub prefer: Preference,
    /// The account's prices. The first discount that matches an offering applies.
    pub discounts: Vec<Discount>,
    /// NodeOverlays, the heaviest first. The first price that matches a node applies, in place of any discount.
    pub overlays: Vec<NodeOverlay>,
    /// Capacity that is paid for whether it is used or not.
    pub commitments: Vec<Commitment>,
    /// The most that each namespace's share of the new nodes may cost.
    pub namespace_budgets: BTreeMap<String, UsdPerHour>,
}

impl Policy {
    /// As `max_pool_share`: a third of the pods once they request over 16 vCPUs, unless that would buy
    /// on-demand nodes or leave pods out. It is above every share, since it is no hard limit.
    pub const DEFAULT_POOL_SHARE: f64 = f64::INFINITY;

    /// The share of the pods that one spot pool may hold before anything gives way, where all pods request `cpu`.
    pub fn pool_share(&self, cpu: Millicores) -> Option<f64> {
        match self.max_pool_share {
            Self::DEFAULT_POOL_SHARE => (cpu > Millicores::from_vcpus(16)).then_some(1.0 / 3.0),
            share => (share < 1.0).then_some(share),
        }
    }

    /// Turns off the pool share and the spreading of replicas.
    pub fn drop_safety_rules(&mut self) {
        (self.max_pool_share, self.spread_replicas) = (1.0, Some(false));
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            objective: Objective::default(),
            budget: None,
            max_premium: None,
            availability_weight: 1.0,
            max_pool_share: Self::DEFAULT_POOL_SHARE,
            spread_replicas: None,
            // A tenth of a cent for the restart, to be won back within six hours.
            move_cost: UsdPerHour(0.001 / 6.0),
            omits_what_ifs: false,
            unknown_cap: 10,
            architectures: vec!["amd64".into()],
            include: Vec::new(),
            exclude: Vec::new(),
            node_cost: UsdPerHour(0.0),
            capacity_types: vec![CapacityType::Spot, CapacityType::OnDemand],
            overhead: Overhead::default(),
            allow_burstable: false,
            prefer: Preference::default(),
            discounts: Vec::new(),
            overlays: Vec::new(),
            commitments: Vec::new(),
            namespace_budgets: BTreeMap::new(),
        }
    }
}

/// A price other than the market's.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Rate {
    /// This share off the market's price, from 0 to below 1.
    Off(f64),
    /// This price for a node.
    Price(UsdPerHour),
}

impl Default for Rate {
    fn default() -> Self {
        Self::Off(0.0)
    }
}

impl Rate {
    pub fn applied_to(self, price: UsdPerHour) -> UsdPerHour {
        match self {
            Self::Off(share) => UsdPerHour(price.0 * (1.0 - share)),
            Self::Price(price) => price,
        }
    }
}

/// A negotiated price on any number of nodes.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Discount {
    /// Instance type patterns. Empty is every type.
    pub instance_types: Vec<String>,
    /// `None` is both.
    pub capacity_type: Option<CapacityType>,
    /// The price.
    pub rate: Rate,
}

/// A Savings Plan or a reservation. It is paid in full, and covers the on-demand nodes on which it saves the most.
///
/// Running nodes that match use it up first. Spend and vCPUs can cover part of a node.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Commitment {
    /// What plans call it. Must be unique.
    pub name: String,
    /// Instance type patterns. Empty is every type.
    pub instance_types: Vec<String>,
    /// A zone's id or name, for a zonal reservation.
    pub zone: Option<String>,
    /// How much it covers.
    pub covers: Coverage,
    /// The amortised rate, against the on-demand list price.
    pub rate: Rate,
}

/// The size of a commitment.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Coverage {
    /// A number of nodes.
    Nodes(u32),
    /// Advertised vCPUs.
    Cpu(Millicores),
    /// Spend at the commitment's rate.
    Spend(UsdPerHour),
}

impl Default for Coverage {
    fn default() -> Self {
        Self::Nodes(0)
    }
}
