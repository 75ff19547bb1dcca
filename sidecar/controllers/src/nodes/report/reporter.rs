//! Works out each policy's status and gauges, and which Events are news.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use spotwright_control::nodes::breaches;
use spotwright_control::nodes::breaches::RULES;
use spotwright_control::nodes::context::ReconcileContext;
use spotwright_control::nodes::gain::rounded;
use spotwright_control::nodes::learning::{LifecycleEvent, OfferingHealth};
use spotwright_control::nodes::planner::offering_health;
use spotwright_control::nodes::policy::LivePolicy;
use spotwright_control::nodes::resolved_policy::ResolvedPolicy;
use spotwright_control::nodes::spend::{Spend, kept};
use spotwright_control::{Finding, Obstacle};
use spotwright_core::cluster::{StateNode, Table};
use spotwright_core::time::{Time, since};
use spotwright_k8s::conditions::conditions;
use spotwright_k8s::crds::spot_policy::{LastPlan, SpotPolicyStatus};
use spotwright_k8s::events::{Events, Notice};
use spotwright_k8s::objects::WatchedPolicy;
use spotwright_optimizer::CapacityType;

use super::metrics::{Gauges, Labels};
use super::{Metrics, findings};

/// Events expire after an hour, so a lasting trouble is told again before that.
const RETELL: Duration = Duration::from_mins(30);
const MOST_LEARNED: usize = 20;

pub(crate) struct Reporter {
    pub metrics: Metrics,
    notices: Events,
    /// By policy uid.
    plans: HashMap<String, LastPlan>,
    told: HashMap<String, Time>,
    pub steering_error: Option<String>,
}

fn labelled(policy: &LivePolicy, more: Option<(&'static str, &str)>) -> Labels {
    let more = more.map(|(key, value)| (key, value.to_owned()));
    [("policy", policy.name.clone())].into_iter().chain(more).collect()
}

impl Reporter {
    pub fn new(metrics: Metrics, notices: Events) -> Self {
        Self { metrics, notices, plans: HashMap::new(), told: HashMap::new(), steering_error: None }
    }

    pub fn tell(&self, notice: Notice) {
        self.notices.publish(notice, self.metrics.errors.sink("events"));
    }

    /// Tells of a lasting trouble, unless that was done lately.
    pub fn tell_once(&mut self, trouble: String, now: Time, notice: impl FnOnce() -> Notice) {
        if self.told.get(&trouble).is_none_or(|at| since(*at, now) >= RETELL) {
            self.told.insert(trouble, now);
            self.tell(notice());
        }
    }

    pub fn planned(
        &mut self,
        policy: &LivePolicy,
        (outcome, plan): (&'static str, LastPlan),
        now: Time,
    ) {
        let notice = Notice::on_policy(policy, outcome, &plan.summary);
        match outcome {
            "Observed" | "Claimed" | "Rebalanced" | "LaunchedAhead" => self.tell(notice),
            _ => {
                self.tell_once(format!("{} {}", policy.uid, plan.summary), now, || notice.warning())
            }
        }
        self.plans.insert(policy.uid.clone(), plan);
    }

    pub fn created(
        &self,
        policy: &LivePolicy,
        reason: &str,
        claims: usize,
        waited: Option<Duration>,
    ) {
        let labels = labelled(policy, Some(("reason", reason)));
        self.metrics.created.get_or_create(&labels).inc_by(claims as u64);
        if let Some(waited) = waited.filter(|_| claims > 0) {
            self.metrics
                .claim_latency
                .get_or_create(&labelled(policy, None))
                .observe(waited.as_secs_f64());
        }
    }

    pub fn deleted(&self, policy: &LivePolicy, claim: &str, reason: &str, why: &str) {
        self.metrics.deleted.get_or_create(&labelled(policy, Some(("reason", reason)))).inc();
        self.tell(Notice::on_policy(
            policy,
            "NodeClaimDeleted",
            format!("Deleted NodeClaim {claim}: {why}"),
        ));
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
            LifecycleEvent::Undone { node_pool, claim, how } => (
                node_pool,
                None,
                "Undone",
                format!("NodeClaim {claim} was new, and Karpenter {how}"),
            ),
        };
        let Some(policy) = context.policies.iter().find(|policy| policy.names(&pool)) else {
            return;
        };
        if let Some(counter) = counter {
            counter.get_or_create(&labelled(policy, None)).inc();
        }
        self.tell_once(note.clone(), context.now, || {
            Notice::on_policy(policy, reason, note).warning()
        });
    }

    /// Sets the gauges, and returns the statuses that have changed.
    pub fn statuses(
        &mut self,
        context: &ReconcileContext,
        watched: &Table<WatchedPolicy>,
        fleet: &[StateNode],
        able: &[ResolvedPolicy],
        unable: &[(Arc<LivePolicy>, Obstacle)],
    ) -> Vec<(Arc<LivePolicy>, SpotPolicyStatus)> {
        let now = context.now;
        self.told.retain(|_, at| since(*at, now) < RETELL);
        self.plans.retain(|uid, _| context.policies.iter().any(|policy| policy.uid == *uid));
        let mut gauges = Vec::new();
        let mut statuses = Vec::new();
        for resolved in able {
            let (status, findings) = self.status_of(context, resolved, fleet, &mut gauges);
            statuses.push((&resolved.policy, status, findings, resolved.obstacle.as_ref()));
        }
        for (policy, obstacle) in unable {
            statuses.push((
                policy,
                SpotPolicyStatus::default(),
                findings::of_unable(obstacle),
                Some(obstacle),
            ));
        }

        let metrics = self.metrics.clone();
        let mut changed = Vec::new();
        for (policy, mut status, findings, obstacle) in statuses {
            let Some(written) = watched.get(&policy.name).map(|own| &own.status) else { continue };
            metrics.start_counters(&policy.name);
            status.conditions = conditions(&findings, &written.conditions, policy.generation, now);
            status.last_plan = self.plans.get(&policy.uid).or(written.last_plan.as_ref()).cloned();
            gauges.push((
                metrics.provisioning.clone(),
                labelled(policy, None),
                f64::from(obstacle.is_none()),
            ));
            let observes = policy.settings.as_ref().is_ok_and(|settings| settings.observes);
            if let Some(Obstacle { reason, message }) = obstacle.filter(|_| !observes) {
                gauges.push((
                    metrics.blocked.clone(),
                    labelled(policy, Some(("reason", reason))),
                    1.0,
                ));
                // A NodePool is not ready for a moment after each edit, and that is no news.
                if written.conditions.iter().any(|condition| condition.reason == *reason) {
                    let notice = || Notice::on_policy(policy, reason, message).warning();
                    self.tell_once(format!("{} {reason}", policy.uid), now, notice);
                }
            }
            let provisioned = status.last_plan.as_ref().filter(|plan| plan.outcome != "Rebalanced");
            if let Some(percent) = provisioned.and_then(|plan| plan.gain_percent) {
                gauges.push((metrics.gain.clone(), labelled(policy, None), 1.0 + percent / 100.0));
            }
            if status != *written {
                changed.push((policy.clone(), status));
            }
        }
        let mistyped = self.tell_mistyped(context);
        metrics.clear_gauges();
        metrics.invalid_annotations.set(mistyped as i64);
        for (family, labels, value) in gauges {
            family.get_or_create(&labels).set(value);
        }
        changed
    }

    fn status_of(
        &mut self,
        context: &ReconcileContext,
        resolved: &ResolvedPolicy,
        fleet: &[StateNode],
        gauges: &mut Vec<(Gauges, Labels, f64)>,
    ) -> (SpotPolicyStatus, Vec<Finding>) {
        let (policy, metrics) = (&resolved.policy, self.metrics.clone());
        let spend = Spend::of(resolved, fleet, context.catalog);
        let over_budget = breaches::of_budgets(resolved, &spend);
        let findings = findings::of_able(
            context,
            resolved,
            fleet,
            &over_budget,
            self.steering_error.as_deref(),
        );

        let mut breaches = over_budget;
        breaches.extend(breaches::of_annotations(resolved, fleet, context.catalog));
        for rule in RULES {
            let count = breaches.iter().filter(|breach| breach.rule == rule).count();
            gauges.push((
                metrics.breaches.clone(),
                labelled(policy, Some(("rule", rule))),
                count as f64,
            ));
        }
        for breach in breaches {
            let trouble = format!("{} {} {}", policy.uid, breach.rule, breach.subject);
            self.tell_once(trouble, context.now, || match &breach.pod {
                Some(pod) => Notice::on_pod(pod, "AnnotationBreached", breach.message).warning(),
                None => Notice::on_policy(policy, "BudgetBreached", breach.message).warning(),
            });
        }
        for kind in [CapacityType::Spot, CapacityType::OnDemand] {
            let of_kind =
                |m: &&StateNode| m.offering.as_ref().is_some_and(|o| o.capacity_type == kind);
            let count = kept(resolved, fleet).filter(of_kind).count();
            let labels = labelled(policy, Some(("capacity_type", kind.as_str())));
            gauges.push((metrics.nodes.clone(), labels, count as f64));
        }
        gauges.push((metrics.cost, labelled(policy, None), spend.total));
        if let Some(budget) = resolved.settings.plan.budget {
            gauges.push((metrics.budget, labelled(policy, None), budget.0));
        }
        let status = SpotPolicyStatus {
            nodes: Some(kept(resolved, fleet).count() as u32),
            hourly_cost_usd: Some(rounded(spend.total, 4)),
            learned: learned(&offering_health(context, resolved, fleet), spend.unpriced),
            ..SpotPolicyStatus::default()
        };
        (status, findings)
    }

    /// Returns the number of distinct mistakes.
    fn tell_mistyped(&mut self, context: &ReconcileContext) -> usize {
        let mut mistakes = BTreeMap::new();
        for pod in context.cluster.pods.iter() {
            mistakes.extend(pod.mistyped.iter().map(|mistake| ((&pod.workload, mistake), pod)));
        }
        for ((workload, mistake), pod) in &mistakes {
            let notice = || Notice::on_pod(pod, "InvalidAnnotation", *mistake).warning();
            self.tell_once(format!("{workload} {mistake}"), context.now, notice);
        }
        mistakes.len()
    }
}

/// Figures go in steps, so that fading does not rewrite the status every second.
fn learned(offering_health: &OfferingHealth, unpriced: usize) -> Vec<String> {
    let storm = offering_health.spot_share.map(|share| {
        let percent = (share * 10.0).floor() * 10.0;
        format!("interruptions hit most pools, so about {percent}% of new pods may go to spot")
    });
    let set_aside = offering_health
        .set_aside
        .iter()
        .map(|(key, why)| format!("{key} is set aside after {why}"));
    let risks = (offering_health
        .risks
        .iter()
        .filter(|(key, _)| !offering_health.set_aside.contains_key(key)))
    .map(|(key, risk)| format!("{key} has a monthly risk of {:.0}%", risk * 100.0));
    let unpriced = (unpriced > 0)
        .then(|| format!("{unpriced} nodes have no price in the market, and count as free"));
    storm.into_iter().chain(unpriced).chain(set_aside).chain(risks).take(MOST_LEARNED).collect()
}
