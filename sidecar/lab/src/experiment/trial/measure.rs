//! From a ledger to the figures of a record.

use spotwright_optimizer::{Market, label};
use tokio::time::Instant;

use super::ledger::{Ledger, Pod};
use super::load::loads;
use super::narrative;
use super::quote::{quote, value, zone_id};
use crate::experiment::record::{Entry, Node, Sample, Side, rounded};
use crate::experiment::stimulus::Script;

/// Cloud Carbon Footprint's averages for AWS: 3.5 W for a busy vCPU, less 0.74 W for an idle one.
const DYNAMIC_WATTS_PER_VCPU: f64 = 3.5 - 0.74;
/// Pods and claims are watched apart, so a pod can be seen to end just before its node does.
const WATCH_SKEW_SECONDS: f64 = 1.0;

pub(super) struct Scene<'a> {
    pub ledger: &'a Ledger,
    pub script: &'a Script,
    pub market: &'a Market,
    pub start: Instant,
    pub now: Instant,
}

impl Scene<'_> {
    pub fn add_to(&self, side: &mut Side) {
        side.samples.push(self.sample());
        side.seconds_to_bind = self.seconds_to_bind();
        side.displaced_pods = count(self.ledger.pods.values().filter(|pod| self.displaced(pod)));
        side.nodes = self.nodes();
        let notes = self.ledger.notes.iter().map(|note| Entry {
            second: self.second(note.at),
            agent: note.agent,
            text: note.text.clone(),
        });
        side.narrative = narrative::tell(notes, &side.nodes);
    }

    fn second(&self, at: Instant) -> f64 {
        rounded((at - self.start).as_secs_f64() - (self.start - at).as_secs_f64())
    }

    /// Outside a trace this is the script's number, so scaling down or refusing pods clears nothing.
    fn wanted(&self) -> u32 {
        if self.script.window.is_some() { self.ledger.replicas } else { self.script.most_replicas }
    }

    fn existing(&self) -> u32 {
        count(self.ledger.pods.values().filter(|pod| pod.ended.is_none()))
    }

    fn sample(&self) -> Sample {
        let Self { ledger, script, market, .. } = *self;
        let elapsed = self.now - self.start;
        let running_pods = count(ledger.running());
        let paid = || ledger.claims.values().filter(|claim| !claim.gone && claim.labels.is_some());
        let prices = paid().map(|claim| quote(market, claim.labels.as_ref()?).hourly_price_usd);
        let work = loads(ledger, script, market, elapsed).into_iter().map(|load| load.work);
        Sample {
            second: self.second(self.now),
            wanted_pods: self.wanted(),
            running_pods,
            pending_pods: self.wanted().saturating_sub(running_pods),
            restarts: ledger.pods.values().fold(0, |sum, pod| pod.restarts.saturating_add(sum)),
            launched_nodes: count(paid()),
            ready_nodes: count(paid().filter(|claim| claim.ready && claim.deleted.is_none())),
            requested_cpu: f64::from(self.existing()) * script.cpu.vcpus(),
            requested_gib: f64::from(self.existing()) * script.memory.gib(),
            used_cpu: ledger.usage.map(|(vcpus, _)| rounded(vcpus)),
            used_gib: ledger.usage.map(|(_, gib)| rounded(gib)),
            watts: ledger.usage.map(|(vcpus, _)| rounded(vcpus * DYNAMIC_WATTS_PER_VCPU)),
            hourly_cost_usd: prices.sum::<Option<f64>>().map(|usd| (usd * 1e6).round() / 1e6 + 0.0),
            work: work.sum::<Option<f64>>().map(rounded),
            demand: script.window.as_ref().map(|window| rounded(window.at(elapsed))),
        }
    }

    fn seconds_to_bind(&self) -> Vec<f64> {
        let asked_for = self.ledger.pods.values().filter(|pod| pod.created >= self.start);
        let waits = asked_for.map(|pod| {
            let until = pod.bound.as_ref().map(|(at, _)| *at).or(pod.ended).unwrap_or(self.now);
            // A burst's pods are all asked for at once, however slowly they are admitted.
            until - if self.script.warm_replicas == 0 { self.start } else { pod.created }
        });
        let fixed = self.script.window.is_none();
        let missing = if fixed { self.wanted().saturating_sub(self.existing()) } else { 0 };
        let never_admitted = std::iter::repeat_n(self.now - self.start, missing as usize);
        waits.chain(never_admitted).map(|wait| rounded(wait.as_secs_f64())).collect()
    }

    fn displaced(&self, pod: &Pod) -> bool {
        let node_deleted = self.ledger.claim_under(pod).and_then(|claim| claim.deleted);
        pod.ended.zip(node_deleted).is_some_and(|(ended, deleted)| {
            ended >= self.start && self.second(deleted) <= self.second(ended) + WATCH_SKEW_SECONDS
        })
    }

    fn nodes(&self) -> Vec<Node> {
        let launched = self.ledger.claims.values().filter_map(|claim| {
            let labels = claim.labels.as_ref()?;
            let quote = quote(self.market, labels);
            Some(Node {
                instance_type: value(labels, label::INSTANCE_TYPE).into(),
                zone: zone_id(self.market, labels),
                capacity_type: value(labels, label::CAPACITY_TYPE).into(),
                claimed_by: claim.claimed_by,
                hourly_price_usd: quote.hourly_price_usd,
                speed: quote.speed.map(rounded),
                claimed_second: self.second(claim.created),
                deleted_second: claim.deleted.map(|at| self.second(at)),
            })
        });
        let mut nodes: Vec<_> = launched.collect();
        nodes.sort_by(|one, other| one.claimed_second.total_cmp(&other.claimed_second));
        nodes
    }
}

fn count<T>(things: impl Iterator<Item = T>) -> u32 {
    things.count().try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};
    use spotwright_optimizer::{CapacityType, InstanceType, Offering, Score, UsdPerHour, ZoneId};

    use super::*;
    use crate::experiment::{Stimulus, Trace};

    const MINUTE: Duration = Duration::from_mins(1);

    /// One node, twice as fast as the reference, that runs `pods` from the tenth second on.
    fn measured(stimulus: &Stimulus, pods: u32, then: impl Fn(&mut Ledger, Instant)) -> Side {
        let mut machine = InstanceType::default();
        machine.name = "fast".into();
        machine.scores.cpu = Some(Score::measured(200.0));
        machine.offerings =
            vec![Offering::new(ZoneId("a".into()), CapacityType::Spot, UsdPerHour(0.5))];
        let mut market = Market::default();
        market.instance_types = vec![machine];
        market.reference.cpu = Some(Score::measured(100.0));

        let (mut ledger, start) = (Ledger::default(), Instant::now());
        ledger.see_claim("claim", Some(&claim("fast")), start);
        let ready = json!({"spec": {"nodeName": "node"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        for pod in 0..pods {
            ledger.see_pod(&pod.to_string(), Some(&ready), start + Duration::from_secs(10));
        }
        ledger.replicas = pods;
        then(&mut ledger, start + Duration::from_secs(20));
        let (script, mut side) = (stimulus.script(1, MINUTE).unwrap(), Side::default());
        Scene { ledger: &ledger, script: &script, market: &market, start, now: start + MINUTE }
            .add_to(&mut side);
        side
    }

    fn claim(instance_type: &str) -> Value {
        let labels = json!({label::INSTANCE_TYPE: instance_type, label::ZONE: "a", label::CAPACITY_TYPE: "spot"});
        json!({"metadata": {"labels": labels}, "status": {"providerID": "i-1", "nodeName": "node"}})
    }

    #[test]
    fn pods_that_were_refused_or_scaled_away_stay_in_the_backlog() {
        let side = measured(&Stimulus::Burst, 4, |ledger, now| ledger.see_pod("0", None, now));
        assert_eq!((side.samples[0].running_pods, side.samples[0].pending_pods), (3, 127));
        assert_eq!(side.seconds_to_bind.iter().filter(|wait| **wait == 60.0).count(), 127);
        assert_eq!(side.displaced_pods, 0);
    }

    #[test]
    fn a_pod_that_ends_with_its_node_is_displaced_and_the_node_is_no_longer_paid_for() {
        let side = measured(&Stimulus::Storm, 2, |ledger, now| {
            ledger.see_claim("claim", None, now);
            ledger.see_pod("0", None, now);
        });
        assert_eq!((side.displaced_pods, side.samples[0].hourly_cost_usd), (1, Some(0.0)));
    }

    #[test]
    fn a_trace_earns_work_for_demand_that_is_served_and_none_for_idle_pods() {
        let trace = Trace { name: "t".into(), interval: MINUTE, requests: vec![7.0], speed: 1 };
        let work =
            |pods| measured(&Stimulus::Trace(trace.clone()), pods, |_, _| {}).samples[0].work;
        assert_eq!([work(4), work(10), work(50)], [Some(8.0), Some(20.0), Some(20.0)]);
    }

    #[test]
    fn a_node_that_the_market_lacks_makes_cost_and_work_unknown_and_not_zero() {
        let unlisted =
            |ledger: &mut Ledger, now| ledger.see_claim("claim", Some(&claim("new")), now);
        let sample = measured(&Stimulus::Burst, 1, unlisted).samples[0];
        assert_eq!((sample.hourly_cost_usd, sample.work), (None, None));
    }
}
