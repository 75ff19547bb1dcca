//! The controller's Prometheus metrics.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use spotwright_control::nodes::policy::LivePolicy;
use spotwright_control::nodes::rebalancing::Wave;

use crate::Errors;
use crate::metrics::Register;

const STEPS: [&str; 14] = [
    "anticipate",
    "events",
    "guard",
    "hold",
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
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

pub(super) fn labels(policy: &LivePolicy) -> Labels {
    vec![("policy", policy.name.clone())]
}

pub(super) fn labels_with(policy: &LivePolicy, key: &'static str, value: &str) -> Labels {
    vec![("policy", policy.name.clone()), (key, value.into())]
}

/// Handles to the metrics. Clones refer to the same ones.
#[derive(Debug, Clone)]
pub struct Metrics {
    pub(crate) leader: Gauge,
    pub(crate) errors: Errors,
    pub(crate) karpenter_claims: Counter,
    pub(crate) searches: Counter,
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
    pub(crate) best_cost: Gauges,
    pub(crate) idle_cost: Gauges,
    /// Sums over waves, which may fall since a wave for speed or safety can cost more.
    predicted: Gauges,
    realised: Gauges,
    waves: Counters,
    pub(crate) budget: Gauges,
    pub(crate) gain: Gauges,
    pub(crate) breaches: Gauges,
}

impl Metrics {
    /// Adds the metrics to `registry`.
    pub fn register(registry: &mut Registry) -> Self {
        let latency: fn() -> Histogram =
            || Histogram::new([0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 20.0, 60.0]);
        let claim_latency = Family::new_with_constructor(latency);
        registry.register(
            "claim_latency_seconds",
            "From the first refused pod of a batch until its last NodeClaim was created",
            claim_latency.clone(),
        );
        let help = "Errors that the controller survived, by step";
        Self {
            searches: registry
                .add("rebalancing_looks", "Looks at the whole cluster"),
            leader: registry.add("controller_leader", "1 on the replica that holds the Lease"),
            errors: Errors::register(registry, "controller_errors", help, &STEPS),
            karpenter_claims: registry.add(
                "karpenter_node_claims",
                "NodeClaims that Karpenter made itself in opted-in NodePools",
            ),
            invalid_annotations: registry.add(
                "invalid_annotations",
                "Mistyped spotwright.io annotations, counted once per workload",
            ),
            created: registry.add("node_claims_created", "NodeClaims created"),
            deleted: registry.add("node_claims_deleted", "NodeClaims deleted"),
            launch_failures: registry
                .add("launch_failures", "Our NodeClaims that ended without launching"),
            interruptions: registry.add("interruptions", "Spot nodes interrupted"),
            claim_latency,
            provisioning: registry.add("provisioning", "1 while the policy creates NodeClaims"),
            blocked: registry
                .add("provisioning_blocked", "1 while a policy that should provision cannot"),
            nodes: registry.add("nodes", "Nodes of the policy's NodePools"),
            cost: registry.add("hourly_cost_usd", "What the nodes of the policy's NodePools cost"),
            best_cost: registry.add("best_hourly_cost_usd", "What those nodes would cost under the best plan for the whole cluster"),
            idle_cost: registry.add("idle_hourly_cost_usd", "The idle cost of wasteful nodes that no wave takes, as something blocks them or the plan keeps them"),
            predicted: registry.add("wave_predicted_saving_usd", "The hourly saving that waves were begun for, summed since the start"),
            realised: registry.add("wave_realised_saving_usd", "The hourly saving that waves ended with, summed since the start"),
            waves: registry.add("waves", "Waves that have ended"),
            budget: registry.add("budget_usd", "The policy's hourly budget"),
            gain: registry.add(
                "plan_gain_ratio",
                "The last plan's work per dollar over a model of Karpenter's choice",
            ),
            breaches: registry.add("breaches", "Workloads and budgets whose rule is not met"),
        }
    }

    /// Starts a policy's counters at 0, since a rate misses the step from no series to 1.
    pub(crate) fn start_counters(&self, policy: &LivePolicy) {
        for reason in ["provisioning", "rebalancing", "forecast"] {
            self.created.get_or_create(&labels_with(policy, "reason", reason)).inc_by(0);
        }
        for reason in ["unused", "stuck", "duplicate", "replaced", "abandoned"] {
            self.deleted.get_or_create(&labels_with(policy, "reason", reason)).inc_by(0);
        }
        for state in ["Done", "Abandoned"] {
            self.waves.get_or_create(&labels_with(policy, "state", state)).inc_by(0);
        }
        self.launch_failures.get_or_create(&labels(policy)).inc_by(0);
        self.interruptions.get_or_create(&labels(policy)).inc_by(0);
        drop(self.claim_latency.get_or_create(&labels(policy)));
    }

    /// `waited` is how long the first pod of their batch has been unschedulable.
    pub(crate) fn claimed(
        &self,
        policy: &LivePolicy,
        reason: &str,
        claims: u64,
        waited: Option<Duration>,
    ) {
        self.created.get_or_create(&labels_with(policy, "reason", reason)).inc_by(claims);
        if let Some(waited) = waited.filter(|_| claims > 0) {
            self.claim_latency.get_or_create(&labels(policy)).observe(waited.as_secs_f64());
        }
    }

    pub(crate) fn wave_began(&self, policy: &LivePolicy, wave: &Wave) {
        self.predicted.get_or_create(&labels(policy)).inc_by(wave.predicted_saving);
    }

    pub(crate) fn wave_ended(&self, policy: &LivePolicy, state: &str, realised_saving: f64) {
        self.waves.get_or_create(&labels_with(policy, "state", state)).inc();
        self.realised.get_or_create(&labels(policy)).inc_by(realised_saving);
    }

    /// Drops the gauges that describe policies, which only the leader may report.
    pub(crate) fn clear_gauges(&self) {
        let Self { provisioning, blocked, nodes, cost, budget, gain, breaches, .. } = self;
        [
            provisioning,
            blocked,
            nodes,
            cost,
            budget,
            gain,
            breaches,
            &self.best_cost,
            &self.idle_cost,
        ]
        .into_iter()
        .for_each(Family::clear);
        self.invalid_annotations.set(0);
    }
}
