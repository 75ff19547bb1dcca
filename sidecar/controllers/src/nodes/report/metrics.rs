//! The controller's Prometheus metrics.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::Errors;

const STEPS: [&str; 12] = [
    "anticipate",
    "events",
    "learn",
    "lease",
    "provision",
    "rebalance",
    "release",
    "report",
    "round",
    "steer",
    "watch",
    "withdraw",
];

/// Values are names of objects or our own words, so none needs escaping.
pub(crate) type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
pub(crate) type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

/// Handles to the metrics. Clones refer to the same ones.
#[derive(Debug, Clone)]
pub struct Metrics {
    pub(crate) leader: Gauge,
    pub(crate) errors: Errors,
    pub(crate) karpenter_claims: Counter,
    pub(crate) looks: Counter,
    pub(crate) invalid_annotations: Gauge,
    pub(crate) created: Counters,
    pub(crate) deleted: Counters,
    pub(crate) launch_failures: Counters,
    pub(crate) interruptions: Counters,
    pub(crate) claim_latency: Family<Labels, Histogram, fn() -> Histogram>,
    pub(crate) provisioning: Gauges,
    pub(crate) blocked: Gauges,
    pub(crate) nodes: Gauges,
    pub(crate) cost: Gauges,
    pub(crate) budget: Gauges,
    pub(crate) gain: Gauges,
    pub(crate) breaches: Gauges,
}

impl Metrics {
    /// Adds the metrics to `registry`.
    pub fn register(registry: &mut Registry) -> Self {
        fn add<M: prometheus_client::registry::Metric + Clone + Default>(
            registry: &mut Registry,
            name: &str,
            help: &str,
        ) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let latency: fn() -> Histogram =
            || Histogram::new([0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 20.0, 60.0]);
        let claim_latency = Family::new_with_constructor(latency);
        registry.register(
            "claim_latency_seconds",
            "From the first refused pod of a batch until its last NodeClaim was created",
            claim_latency.clone(),
        );
        let r = registry;
        Self {
            looks: add(r, "rebalancing_looks", "Searches for nodes that are worth replacing"),
            leader: add(r, "controller_leader", "1 on the replica that holds the Lease"),
            errors: Errors::register(
                r,
                "controller_errors",
                "Errors that the controller survived, by step",
                &STEPS,
            ),
            karpenter_claims: add(
                r,
                "karpenter_node_claims",
                "NodeClaims that Karpenter made itself in opted-in NodePools",
            ),
            invalid_annotations: add(
                r,
                "invalid_annotations",
                "Mistyped spotwright.io annotations, counted once per workload",
            ),
            created: add(r, "node_claims_created", "NodeClaims created"),
            deleted: add(r, "node_claims_deleted", "NodeClaims deleted"),
            launch_failures: add(
                r,
                "launch_failures",
                "Our NodeClaims that ended without launching",
            ),
            interruptions: add(r, "interruptions", "Spot nodes interrupted"),
            claim_latency,
            provisioning: add(r, "provisioning", "1 while the policy creates NodeClaims"),
            blocked: add(
                r,
                "provisioning_blocked",
                "1 while a policy that should provision cannot",
            ),
            nodes: add(r, "nodes", "Nodes of the policy's NodePools"),
            cost: add(r, "hourly_cost_usd", "What the nodes of the policy's NodePools cost"),
            budget: add(r, "budget_usd", "The policy's hourly budget"),
            gain: add(
                r,
                "plan_gain_ratio",
                "The last plan's work per dollar over a model of Karpenter's choice",
            ),
            breaches: add(r, "breaches", "Workloads and budgets whose rule is not met"),
        }
    }

    /// Starts a policy's counters at 0, since a rate misses the step from no series to 1.
    pub(crate) fn start_counters(&self, policy: &str) {
        let labels = |reason: Option<&str>| {
            let reason = reason.map(|reason| ("reason", reason.to_owned()));
            [("policy", policy.to_owned())].into_iter().chain(reason).collect::<Labels>()
        };
        let counters = [
            (&self.created, Some("provisioning")),
            (&self.created, Some("rebalancing")),
            (&self.created, Some("forecast")),
            (&self.deleted, Some("unused")),
            (&self.deleted, Some("stuck")),
            (&self.deleted, Some("duplicate")),
            (&self.deleted, Some("replaced")),
            (&self.deleted, Some("abandoned")),
            (&self.launch_failures, None),
            (&self.interruptions, None),
        ];
        for (family, reason) in counters {
            family.get_or_create(&labels(reason)).inc_by(0);
        }
        drop(self.claim_latency.get_or_create(&labels(None)));
    }

    /// Drops the gauges that describe policies, which only the leader may report.
    pub(crate) fn clear_gauges(&self) {
        let Self { provisioning, blocked, nodes, cost, budget, gain, breaches, .. } = self;
        [provisioning, blocked, nodes, cost, budget, gain, breaches]
            .into_iter()
            .for_each(Family::clear);
        self.invalid_annotations.set(0);
    }
}
