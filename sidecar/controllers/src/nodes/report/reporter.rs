//! Turns what a round has decided and seen into statuses, gauges and Events.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use spotwright_control::nodes::breaches::RULES;
use spotwright_control::nodes::learning::LifecycleEvent;
use spotwright_control::nodes::policy::LivePolicy;
use spotwright_control::nodes::rebalancing::Wave;
use spotwright_control::nodes::view::RebalancingView;
use spotwright_control::nodes::{PolicyStatus, ReconcileContext, ResolvedPolicy, rounded};
use spotwright_control::{Blocker, Condition};
use spotwright_core::CapacityType;
use spotwright_core::cluster::{StateNode, Table};
use spotwright_core::time::{Time, since};
use spotwright_k8s::conditions::conditions;
use spotwright_k8s::crds::spot_policy::{LastPlan, SpotPolicyStatus};
use spotwright_k8s::events::{Events, Notice};
use spotwright_k8s::objects::WatchedPolicy;

use super::metrics::{labels, labels_with};
use super::{Metrics, waves};

/// Events expire after an hour, so a lasting trouble is published again before that.
const REPUBLISH: Duration = Duration::from_mins(30);

pub(crate) struct Reporter {
    pub metrics: Metrics,
    events: Events,
    /// By policy uid.
    plans: HashMap<String, LastPlan>,
    published: HashMap<String, Time>,
    pub steering_error: Option<String>,
    pub hold_error: Option<String>,
    pub rebalancing: Arc<RebalancingView>,
}

impl Reporter {
    pub fn new(metrics: Metrics, events: Events) -> Self {
        let (plans, published, steering_error, hold_error, rebalancing) = Default::default();
        Self { metrics, events, plans, published, steering_error, hold_error, rebalancing }
    }

    pub fn publish(&self, notice: Notice) {
        self.events.publish(notice, self.metrics.errors.sink("events"));
    }

    /// Warns of a lasting trouble, unless that was done lately.
    pub fn warn_once(&mut self, trouble: String, now: Time, notice: Notice) {
        if self.published.get(&trouble).is_none_or(|at| since(*at, now) >= REPUBLISH) {
            self.published.insert(trouble, now);
            self.publish(notice.warning());
        }
    }

    pub fn planned(
        &mut self,
        policy: &LivePolicy,
        outcome: &'static str,
        plan: LastPlan,
        now: Time,
    ) {
        let notice = Notice::on_policy(policy, outcome, &plan.summary);
        match outcome {
            "Observed" | "Claimed" | "Rebalanced" | "LaunchedAhead" => self.publish(notice),
            _ => self.warn_once(format!("{} {}", policy.uid, plan.summary), now, notice),
        }
        self.plans.insert(policy.uid.clone(), plan);
    }

    /// Tells of a wave that a policy which only observes would run.
    pub fn proposed(&mut self, policy: &LivePolicy, wave: &Wave, now: Time) {
        let key = format!(
            "{} {:?}",
            policy.uid,
            Vec::from_iter(wave.old.iter().map(|old| &old.node_claim))
        );
        if let Entry::Vacant(untold) = self.published.entry(key) {
            untold.insert(now);
            self.publish(Notice::on_policy(
                policy,
                "WaveProposed",
                format!("In the mode Provision, {wave}"),
            ));
        }
    }

    pub fn wave_ended(&self, policy: &LivePolicy, wave: &Wave) {
        let Some(end) = &wave.end else { return };
        let (predicted, realised) = (wave.predicted_saving, rounded(end.realised_saving, 6));
        let saving = format!("It saves ${realised:.4} an hour, of a predicted ${predicted:.4}");
        self.metrics.wave_ended(policy, waves::state(wave), realised);
        self.publish(match &end.abandoned {
            None => {
                Notice::on_policy(policy, "WaveDone", format!("Wave {} is done. {saving}", wave.id))
            }
            Some(why) => Notice::on_policy(
                policy,
                "WaveAbandoned",
                format!("Wave {} was given up, since {why}. {saving}", wave.id),
            )
            .warning(),
        });
    }

    pub fn deleted(&self, policy: &LivePolicy, claim: &str, reason: &str, why: &str) {
        self.metrics.deleted.get_or_create(&labels_with(policy, "reason", reason)).inc();
        let note = format!("Deleted NodeClaim {claim}: {why}");
        self.publish(Notice::on_policy(policy, "NodeClaimDeleted", note));
    }

    pub fn observed(&mut self, context: &ReconcileContext, event: LifecycleEvent) {
        let metrics = &self.metrics;
        let (pool, counter, reason, note) = match event {
            LifecycleEvent::KarpenterClaimed => {
                metrics.karpenter_claims.inc();
                return;
            }
            LifecycleEvent::Interrupted { node_pool, loss } => {
                let note = format!("A node of {} was interrupted", loss.offering);
                (node_pool, Some(&metrics.interruptions), "Interrupted", note)
            }
            LifecycleEvent::LaunchFailed { node_pool, loss } => {
                let note = format!("{} did not launch, and is set aside", loss.offering);
                (node_pool, Some(&metrics.launch_failures), "LaunchFailed", note)
            }
            LifecycleEvent::Undone { node_pool, claim, how } => {
                let note = format!("NodeClaim {claim} was new, and Karpenter {how}");
                (node_pool, None, "Undone", note)
            }
        };
        let Some(policy) = context.policies.iter().find(|policy| policy.names(&pool)) else {
            return;
        };
        if let Some(counter) = counter {
            counter.get_or_create(&labels(policy)).inc();
        }
        self.warn_once(note.clone(), context.now, Notice::on_policy(policy, reason, note));
    }

    /// Sets the gauges, and returns the statuses that have changed.
    pub fn statuses(
        &mut self,
        context: &ReconcileContext,
        watched: &Table<WatchedPolicy>,
        fleet: &[StateNode],
        able: &[ResolvedPolicy],
        unable: &[(Arc<LivePolicy>, Blocker)],
    ) -> Vec<(Arc<LivePolicy>, SpotPolicyStatus)> {
        let now = context.now;
        self.published.retain(|_, at| since(*at, now) < REPUBLISH);
        self.plans.retain(|uid, _| context.policies.iter().any(|policy| policy.uid == *uid));
        // The slow part comes first, so that the gauges are absent for no longer than it takes to set them.
        let errors = [self.steering_error.as_deref(), self.hold_error.as_deref()];
        let status_of = |resolved| PolicyStatus::of(context, resolved, fleet, errors);
        let statuses: Vec<_> = able.iter().map(status_of).collect();
        let mistyped = self.warn_of_mistyped(context);
        let metrics = self.metrics.clone();
        metrics.clear_gauges();
        metrics.invalid_annotations.set(mistyped as i64);

        let mut all = Vec::new();
        for (resolved, own) in able.iter().zip(statuses) {
            self.measure(resolved, &own, now);
            let mut status = SpotPolicyStatus {
                nodes: Some(own.nodes.len() as u32),
                hourly_cost_usd: Some(rounded(own.cost, 4)),
                learned: own.learned,
                ..SpotPolicyStatus::default()
            };
            waves::describe(&self.rebalancing, &resolved.policy, &mut status, &metrics);
            all.push((&resolved.policy, status, own.conditions, resolved.blocker.as_ref()));
        }
        for (policy, blocker) in unable {
            let not_ready = Condition::not_ready("Provisioning", blocker);
            all.push((policy, SpotPolicyStatus::default(), not_ready, Some(blocker)));
        }
        let mut changed = Vec::new();
        for (policy, mut status, new, blocker) in all {
            let Some(written) = watched.get(&policy.name).map(|own| &own.status) else { continue };
            metrics.start_counters(policy);
            status.conditions = conditions(&new, &written.conditions, policy.generation, now);
            status.last_plan = self.plans.get(&policy.uid).or(written.last_plan.as_ref()).cloned();
            metrics.provisioning.get_or_create(&labels(policy)).set(blocker.is_none().into());
            let observes = policy.settings.as_ref().is_ok_and(|settings| settings.observes);
            if let Some(Blocker { reason, message }) = blocker.filter(|_| !observes) {
                metrics.blocked.get_or_create(&labels_with(policy, "reason", reason)).set(1.0);
                // A NodePool is not ready for a moment after each edit, and that is no news.
                if written.conditions.iter().any(|condition| condition.reason == *reason) {
                    let notice = Notice::on_policy(policy, reason, message);
                    self.warn_once(format!("{} {reason}", policy.uid), now, notice);
                }
            }
            let provisioned = status.last_plan.as_ref().filter(|plan| plan.outcome != "Rebalanced");
            if let Some(percent) = provisioned.and_then(|plan| plan.gain_percent) {
                metrics.gain.get_or_create(&labels(policy)).set(1.0 + percent / 100.0);
            }
            if status != *written {
                changed.push((policy.clone(), status));
            }
        }
        changed
    }

    /// Sets the gauges of a policy that can plan, and warns of its breaches.
    fn measure(&mut self, resolved: &ResolvedPolicy, status: &PolicyStatus, now: Time) {
        let (policy, metrics) = (&resolved.policy, &self.metrics);
        for rule in RULES {
            let count = status.breaches.iter().filter(|breach| breach.rule == rule).count();
            metrics.breaches.get_or_create(&labels_with(policy, "rule", rule)).set(count as f64);
        }
        for kind in [CapacityType::Spot, CapacityType::OnDemand] {
            let count = status.nodes.iter().filter(|own| **own == Some(kind)).count();
            let labels = labels_with(policy, "capacity_type", kind.as_str());
            metrics.nodes.get_or_create(&labels).set(count as f64);
        }
        metrics.cost.get_or_create(&labels(policy)).set(status.cost);
        if let Some(budget) = resolved.settings.plan.budget {
            metrics.budget.get_or_create(&labels(policy)).set(budget.0);
        }
        for breach in &status.breaches {
            let notice = match &breach.pod {
                Some(pod) => Notice::on_pod(pod, "AnnotationBreached", &breach.message),
                None => Notice::on_policy(policy, "BudgetBreached", &breach.message),
            };
            self.warn_once(
                format!("{} {} {}", policy.uid, breach.rule, breach.subject),
                now,
                notice,
            );
        }
    }

    /// Returns the number of distinct mistakes.
    fn warn_of_mistyped(&mut self, context: &ReconcileContext) -> usize {
        let mut mistakes = BTreeMap::new();
        for pod in context.cluster.pods.iter() {
            mistakes.extend(pod.mistyped.iter().map(|mistake| ((&pod.workload, mistake), pod)));
        }
        for ((workload, mistake), pod) in &mistakes {
            let notice = Notice::on_pod(pod, "InvalidAnnotation", *mistake);
            self.warn_once(format!("{workload} {mistake}"), context.now, notice);
        }
        mistakes.len()
    }
}
